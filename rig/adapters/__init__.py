"""The built-in connectors: one package for each store, with a reader that shares no code with them.

Logic that several stores need is in the modules whose names start with an underscore.
"""

from rig.adapters._polling import InputLost

__all__ = ["InputLost"]
