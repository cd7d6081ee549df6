"""Scenarios and campaigns, on the reference engine or on any command."""
