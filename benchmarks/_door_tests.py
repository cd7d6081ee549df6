"""What `doors` runs under pytest. SCALE multiplies the size of each."""

import os
from functools import partial

import pytest

from rig import Record
from rig.adapters.postgres import PostgresSink, read_table
from rig.contracts import SinkContract, SinkSubject
from rig.engine import ProcessFunction
from rig.harness import keyed_process_function_harness

SCALE = int(os.environ.get("SCALE", 1))


class TestContract(SinkContract):
    capabilities = PostgresSink.capabilities
    large_batch = SinkContract.large_batch * SCALE

    def records(self, count):
        return [Record(f"{n:0200}", f"{n:010}" * 100) for n in range(count)]

    @pytest.fixture
    def subject(self, postgres):
        return SinkSubject(
            partial(PostgresSink, postgres.url, "output"),
            partial(read_table, postgres.direct_url, "output"),
        )


class Reminder(ProcessFunction):
    def process(self, value, ctx, out):
        ctx.register_event_timer(value)

    def on_event_timer(self, timestamp, ctx, out):
        out.emit(timestamp)


def test_harness():
    size, key = 100_000 * SCALE, "k" * 200
    with keyed_process_function_harness(Reminder(), lambda value: key) as harness:
        for value in range(size):
            harness.process_element(value)
        harness.process_watermark(size)
        assert len(harness.output_values) == size
