"""What the rig relies on in kafka-python's private parts. Each check needs a fresh process."""

import subprocess
import sys

RACE = """
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import rig.servers.recipes._kafka_python
from kafka.protocol.schemas.fields.struct import StructField
from kafka.protocol.metadata import MetadataResponse

emit, together, met = StructField.emit_decode_from, Barrier(2), []

def emit_beside_another(self, *arguments, **options):
    if not together.broken and not met:
        try:
            met.append(together.wait(0.2))
        except RuntimeError:
            pass
    return emit(self, *arguments, **options)

StructField.emit_decode_from = emit_beside_another
replies = [MetadataResponse[version]().encode() for version in (0, 1)]
with ThreadPoolExecutor() as threads:
    list(threads.map(MetadataResponse.decode, replies, (0, 1)))
assert together.broken and not met, "Two threads compiled one schema at once."
"""
HEAD_START = """
from contextlib import suppress

from rig.adapters.kafka.head_start import DECODED, ENCODED
from kafka.protocol.schemas.fields import struct

struct.CodegenContext = lambda: exit("A codec was compiled again.")
for schema, versions in ENCODED.items():
    for version in versions:
        assert schema[version]().encode() is not None
for schema, versions in DECODED.items():
    for version in versions:
        with suppress(Exception):  # The bytes are no message, but the decoder is fetched first.
            schema.decode(b"", version)
"""


def run(script):
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_no_two_threads_compile_a_decoder_at_once_whoever_starts_them():
    run(RACE)


def test_the_codecs_of_the_head_start_are_those_that_messages_use():
    run(HEAD_START)
