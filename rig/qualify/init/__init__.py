"""`rig init`: runs a pipeline without faults, and drafts its rig.toml from what it does."""
