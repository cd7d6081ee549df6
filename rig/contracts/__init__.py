"""The shared suites."""
