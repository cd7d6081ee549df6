"""The built-in connectors in the shared suites: one file for each store."""
