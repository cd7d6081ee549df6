"""Workloads with known answers, and the exact comparison. Shares no code with what it judges."""

from rig.oracle.comparison import compare
from rig.oracle.feed import DISORDER_MS, Event, Feed
from rig.oracle.findings import DEFECTS, Comparison, Example, printable
from rig.oracle.rows import BadInput, Row, Rows, as_line, write_lines
from rig.oracle.workloads import WORKLOADS, Changes, Copy, Latest, RunningTotal, WindowSum, Workload

__all__ = [
    "DEFECTS",
    "DISORDER_MS",
    "WORKLOADS",
    "BadInput",
    "Changes",
    "Comparison",
    "Copy",
    "Event",
    "Example",
    "Feed",
    "Latest",
    "Row",
    "Rows",
    "RunningTotal",
    "WindowSum",
    "Workload",
    "as_line",
    "compare",
    "printable",
    "write_lines",
]
