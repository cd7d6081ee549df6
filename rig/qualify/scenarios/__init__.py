"""Recovery scenarios: real processes die at chosen steps, and the oracle judges what is left."""

from rig.qualify.scenarios.matrix import MATRIX, FaultMatrix
from rig.qualify.scenarios.scenario import Outcome, Scenario, scenario

__all__ = ["MATRIX", "FaultMatrix", "Outcome", "Scenario", "scenario"]
