"""Runs in Quix Streams' own environment: writes each batch that arrives, and replies in seconds."""

import json
import sys
import time

from quixstreams.sinks.community.postgresql import PostgreSQLSink

# At least once, and writing the same two columns as ours.
sink = PostgreSQLSink(**json.loads(input()), include_metadata=False)
sink.start()
for line in sys.stdin:
    pairs = json.loads(line)
    start = time.perf_counter()
    for offset, (key, value) in enumerate(pairs):
        sink.add({"key": key, "value": value}, None, 0, [], "input", 0, offset)
    sink.flush()
    print(time.perf_counter() - start, flush=True)
