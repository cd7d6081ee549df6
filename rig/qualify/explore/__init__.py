"""Decides which trials to run, and runs them side by side."""
