"""Runs a job on a coordinator and workers that can each die and be replaced.

Read it in this order: job, store, messages, link, slot, worker, coordinator, recovery, processes.
"""
