"""One recipe for each kind of server. A third party adds one by an entry point of this name."""
