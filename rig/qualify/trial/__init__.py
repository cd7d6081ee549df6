"""Runs one trial and records it. It knows no store and no fault by name."""
