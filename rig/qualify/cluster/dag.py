"""The oracle's workloads, as jobs for the reference engine.

The job's functions are local ones, which are pickled by value. A worker then has no need to import
this package, and pytest with it, each time that it restarts.
"""

from collections.abc import Callable
from functools import partial
from operator import itemgetter
from typing import Any

from msgspec.json import decode, encode

from rig.adapters.kafka.source import KafkaSource
from rig.connector import Record
from rig.engine import Batch, Dag, Emitter, EventTime, Operator, Pane, Stream
from rig.oracle import DISORDER_MS, Copy, WindowSum, Workload


def build_dag(
    workload: Workload, url: str, topic: str, partitions: int, sink: Callable[[], Any]
) -> Dag:
    """Read the feed from Kafka, and write each row as a Record whose value is a JSON object."""
    dag = Dag()
    events = dag.source(
        partial(KafkaSource, url, topic, wait=0, decode=lambda m: decode(m.value() or b"")),
        name="events",
        splits=partitions,
        event_time=EventTime(itemgetter("ts"), lag=DISORDER_MS),
    ).key_by(itemgetter("account"))
    if isinstance(workload, WindowSum):
        rows = _window_sums(events, workload.window_ms)
    elif isinstance(workload, Copy):
        rows = _untimed(events)
    else:
        raise ValueError(f"The engine runs window-sum and copy, not {workload.name}.")
    key = workload.key

    def record(row: dict[str, Any]) -> Record:
        return Record("/".join(str(row[column]) for column in key), encode(row).decode())

    rows.map(record).sink(sink, name="sink")
    return dag


def _window_sums(events: Stream, size: int) -> Stream:
    def add(sums: tuple[int, int], event: dict[str, Any]) -> tuple[int, int]:
        return sums[0] + 1, sums[1] + event["amount"]

    def row(pane: Pane) -> dict[str, Any]:
        count, total = pane.value
        return {"account": pane.key, "window_start": pane.start, "events": count, "total": total}

    return events.window(size, lambda: (0, 0), add, name="window").map(row)


def _untimed(events: Stream) -> Stream:
    class DropTimestamps(Operator):
        def on_batch(self, batch: Batch, out: Emitter) -> None:
            out.emit_batch(Batch.of(batch.values))

    return events.apply(DropTimestamps)
