"""Deterministic tests of operators, functions and pipelines, on the engine's own code.

The Hypothesis strategies are in `rig.harness.strategies`.
"""

from rig.engine import PipelineFailure
from rig.harness.assertions import (
    CheckResult,
    contains_value,
    values_are,
    values_are_unordered,
    watermarks_are_monotonic,
)
from rig.harness.base import HarnessSnapshot, LifecycleError
from rig.harness.capture import OutputCapture
from rig.harness.cluster import TestCluster
from rig.harness.connectors import CollectSink, FailingSink, TestSource, TransactionalTestSink
from rig.harness.environment import LocalTestEnvironment
from rig.harness.failures import FailurePlan, FailurePoint, InjectedFailure
from rig.harness.operators import (
    KeyedOneInputOperatorHarness,
    KeyedTwoInputOperatorHarness,
    OneInputOperatorHarness,
    TwoInputOperatorHarness,
    keyed_co_process_function_harness,
    keyed_process_function_harness,
    process_function_harness,
)
from rig.harness.sequence import TestSequence, deterministic_shuffle, recovers_at_every_cut

__all__ = [
    "CheckResult",
    "CollectSink",
    "FailingSink",
    "FailurePlan",
    "FailurePoint",
    "HarnessSnapshot",
    "InjectedFailure",
    "KeyedOneInputOperatorHarness",
    "KeyedTwoInputOperatorHarness",
    "LifecycleError",
    "LocalTestEnvironment",
    "OneInputOperatorHarness",
    "OutputCapture",
    "PipelineFailure",
    "TestCluster",
    "TestSequence",
    "TestSource",
    "TransactionalTestSink",
    "TwoInputOperatorHarness",
    "contains_value",
    "deterministic_shuffle",
    "keyed_co_process_function_harness",
    "keyed_process_function_harness",
    "process_function_harness",
    "recovers_at_every_cut",
    "values_are",
    "values_are_unordered",
    "watermarks_are_monotonic",
]
