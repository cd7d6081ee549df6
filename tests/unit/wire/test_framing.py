"""However TCP cuts a stream up, a dialect finds the same requests and forwards the same bytes."""

import struct
import tracemalloc
from collections import deque
from contextlib import suppress
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rig.faults.wire.conversation import Shared
from rig.faults.wire.stream import CHUNK, Stream, Unreadable
from rig.servers.discovery import find, names
from tests.unit.wire import dialogues
from tests.unit.wire.dialogues import DIALOGUES

DIALECTS = "rig.faults.wire.dialects"
each_dialogue = pytest.mark.parametrize("protocol", DIALOGUES)
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=40)


class Side:
    def __init__(self):
        self.chunks, self.sent = deque(), bytearray()
        self.stream = Stream(
            lambda _: self.chunks.popleft() if self.chunks else b"", self.sent.extend
        )

    def feed(self, chunks, read):
        self.chunks.extend(chunk for chunk in chunks if chunk)
        self.sent.clear()
        found = []
        with suppress(EOFError):
            while True:
                found.append(read())
                self.stream.accept()
        return [call for call in found if call]


class Talk:
    def __init__(self, protocol, route=lambda host, port: port):
        self.client, self.server = Side(), Side()
        dialect = find(DIALECTS, protocol.partition("-")[0]).Dialect
        self.dialect = dialect(
            self.client.stream, self.server.stream, Shared(route), lambda _: None
        )

    def ask(self, *chunks):
        return self.client.feed(chunks, self.dialect.read_request)

    def tell(self, *chunks):
        self.server.feed(chunks, self.dialect.read_reply)
        return bytes(self.server.sent)


def play(protocol, payload, cut):
    talk = Talk(protocol)
    for request, reply, expected in DIALOGUES[protocol](payload):
        calls = talk.ask(*cut(request))
        assert [call.operation for call in calls] == expected.split()
        assert talk.client.sent == request
        assert not calls or not calls[-1].answered
        assert talk.tell(*cut(reply)) == reply
        assert all(call.answered for call in calls)


def every(size):
    return lambda data: [data[at : at + size] for at in range(0, len(data), size)]


def test_every_dialect_has_a_dialogue():
    assert set(names(DIALECTS)) <= DIALOGUES.keys()


@each_dialogue
def test_a_split_at_any_byte_changes_nothing(protocol):
    payload = b"\r\n\0Z\xfe\xff"
    longest = max(len(data) for turn in DIALOGUES[protocol](payload) for data in turn[:2])
    for at in range(longest):
        play(protocol, payload, lambda data, at=at: [data[:at], data[at:]])
    play(protocol, payload, every(1))


@each_dialogue
@seeded
@given(payload=st.binary(max_size=300), cuts=st.sets(st.integers(1, 700)))
def test_any_payload_survives_any_splits(protocol, payload, cuts):
    edges = [0, *sorted(cuts), None]
    play(protocol, payload, lambda data: [data[start:end] for start, end in pairwise(edges)])


@pytest.mark.parametrize("protocol", names(DIALECTS))
@pytest.mark.parametrize("size", [CHUNK - 1, CHUNK + 1, 3 * CHUNK])
def test_messages_longer_than_a_read_survive(protocol, size):
    play(protocol, bytes(size)[: 60_000 if protocol == "mysql" else None], every(CHUNK // 3))


@each_dialogue
def test_a_request_is_not_answered_before_the_last_byte_of_its_reply(protocol):
    turns = DIALOGUES[protocol](b"payload")
    for last, (request, reply, expected) in enumerate(turns):
        talk = Talk(protocol)
        for earlier_request, earlier_reply, _ in turns[:last]:
            talk.ask(earlier_request)
            talk.tell(earlier_reply)
        calls = talk.ask(request)
        talk.tell(reply[:-1])
        if expected and expected != "hello":  # Its dialogue has a second, unasked reply.
            assert not all(call.answered for call in calls), expected


@each_dialogue
@seeded
@given(noise=st.binary(max_size=60), turns=st.integers(0, 2), size=st.integers(1, 9))
def test_noise_passes_untouched(protocol, noise, turns, size):
    talk = Talk(protocol)
    for request, reply, _ in DIALOGUES[protocol](b"")[:turns]:
        talk.ask(request)
        talk.tell(reply)
    with suppress(Exception):
        talk.ask(*every(size)(noise))
    talk.client.stream.pass_rest()
    assert talk.client.sent == noise


ABSURD = 2**31 - 1


def frames_claiming(length):
    return {
        "postgres": struct.pack("!ii", 8, 3 << 16) + b"Q" + struct.pack("!i", length),
        "kafka": struct.pack("!ihh", length, 0, 7),
        "mongo": struct.pack("<iiii", length, 1, 0, 2013),
        "cassandra": struct.pack("!BBhBi", 4, 0, 0, 7, length),
        "redis": b"*1\r\n$%d\r\n" % length,
        "s3": b"PUT /b/k HTTP/1.1\r\nHost: h\r\nContent-Length: %d\r\n\r\n" % length,
    }


@pytest.mark.parametrize("protocol", frames_claiming(0))
def test_a_length_is_never_allocated_and_an_absurd_one_is_refused(protocol):
    find(DIALECTS, protocol)
    tracemalloc.start()
    try:
        for length in (ABSURD, -5):
            with pytest.raises(Unreadable):
                Talk(protocol).ask(frames_claiming(length)[protocol])
        Talk(protocol).ask(frames_claiming(200_000_000)[protocol], b"a start")
        assert tracemalloc.get_traced_memory()[1] < 20_000_000
    finally:
        tracemalloc.stop()


def test_a_line_that_never_ends_is_refused():
    with pytest.raises(Unreadable):
        Talk("redis").ask(*[b"x" * 10_000] * 10)


def test_cassandra_requests_that_share_a_segment_are_parted():
    talk = Talk("cassandra")
    talk.ask(dialogues.cassandra_frame(5, 0, 1))
    frames = [dialogues.cassandra_frame(5, stream, 13, b"rows") for stream in (1, 2)]
    assert len(talk.ask(dialogues.cassandra_segment(b"".join(frames)))) == 2
    assert talk.client.sent == b"".join(map(dialogues.cassandra_segment, frames))
