"""From a run's folder to its verdict. This needs no server, and runs none of the user's code."""

from rig.qualify.judge.run import judge

__all__ = ["judge"]
