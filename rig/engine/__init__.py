"""A small stream engine, made to put connectors through real checkpoints and real crashes.

Read it in this order: elements, state, runtime, operators, tasks, sources, sinks, dag, subtask,
local; then the `cluster` package, and replay.
"""

from rig.engine.dag import Dag, Stream
from rig.engine.elements import (
    END_OF_TIME,
    START_OF_TIME,
    Barrier,
    Batch,
    Element,
    Emitter,
    Idle,
    Timed,
    Watermark,
)
from rig.engine.functions import CoProcessFunction, ProcessFunction
from rig.engine.operators import CoOperator, FlatMap, Map, Operator
from rig.engine.runtime import ManualClock, Runtime, ValueState
from rig.engine.sources import EventTime
from rig.engine.state import Timer, UnserialisableState
from rig.engine.subtask import Checkpoint, PipelineFailure
from rig.engine.window import Pane, TumblingWindow

__all__ = [
    "END_OF_TIME",
    "START_OF_TIME",
    "Barrier",
    "Batch",
    "Checkpoint",
    "CoOperator",
    "CoProcessFunction",
    "Dag",
    "Element",
    "Emitter",
    "EventTime",
    "FlatMap",
    "Idle",
    "ManualClock",
    "Map",
    "Operator",
    "Pane",
    "PipelineFailure",
    "ProcessFunction",
    "Runtime",
    "Stream",
    "Timed",
    "Timer",
    "TumblingWindow",
    "UnserialisableState",
    "ValueState",
    "Watermark",
]
