"""SQLite as a store for stream-rig. A URL here is the path of a database file."""
