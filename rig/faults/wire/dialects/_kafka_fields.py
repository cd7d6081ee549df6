"""Steps through Kafka's headers, and through the two messages that carry records.

Decoding those by their schemas would copy every record, and only their topics are wanted.
"""

from collections.abc import Iterator
from uuid import UUID

from rig.faults.wire.stream import Unreadable

type Topic = str | UUID
"""Newer versions of a message give a topic's id in place of its name."""


class Fields:
    """A position in a message. A flexible version has compact lengths and tagged fields."""

    def __init__(self, data: bytes, at: int, flexible: bool) -> None:
        self.data = data
        self.at = at
        self.flexible = flexible

    def skip(self, size: int) -> None:
        self.at += size
        if self.at > len(self.data):
            raise Unreadable("a field runs past the end of its message")

    def fixed(self, size: int) -> bytes:
        self.skip(size)
        return self.data[self.at - size : self.at]

    def integer(self, size: int) -> int:
        return int.from_bytes(self.fixed(size), signed=True)

    def varint(self) -> int:
        value = 0
        for shift in range(0, 35, 7):
            byte = self.data[self.at]
            self.at += 1
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
        raise Unreadable("a number does not end")

    def length(self, classic_size: int) -> int:
        """Read the length of a string or an array. Null counts as empty."""
        return max(self.varint() - 1 if self.flexible else self.integer(classic_size), 0)

    def text(self) -> str:
        return self.fixed(self.length(2)).decode()

    def topic(self, by_id: bool) -> Topic:
        return UUID(bytes=self.fixed(16)) if by_id else self.text()

    def records(self) -> bool:
        """Skip some batches of records, and return whether there were any."""
        self.skip(size := self.length(4))
        return size > 0

    def tags(self) -> None:
        for _ in range(self.varint() if self.flexible else 0):
            self.varint()
            self.skip(self.varint())

    def structures(self) -> Iterator[None]:
        """Stop at each item of an array, whose untagged fields the caller must then read."""
        for _ in range(self.length(4)):
            yield
            self.tags()


def read_produce_request(fields: Fields, version: int) -> tuple[str, int, list[Topic]]:
    """Return the transactional id, the number of acks, and the topic of each partition."""
    transactional_id = fields.text() if version >= 3 else ""
    acks = fields.integer(2)
    fields.skip(4)  # The timeout.
    topics = []
    for _ in fields.structures():
        topic = fields.topic(by_id=version >= 13)
        for _ in fields.structures():
            topics.append(topic)
            fields.skip(4)  # The partition.
            fields.records()
    return transactional_id, acks, topics


def read_fetch_reply(fields: Fields, version: int) -> list[tuple[Topic, int]]:
    """Return the partitions that have records, and stop before the reply's own tags."""
    # The throttle time, and then the error code and the session id.
    fields.skip(4 * (version >= 1) + 6 * (version >= 7))
    filled = []
    for _ in fields.structures():
        topic = fields.topic(by_id=version >= 13)
        for _ in fields.structures():
            partition = fields.integer(4)
            # The error code and the high watermark, and then the last stable and first offsets.
            fields.skip(10 + 8 * (version >= 4) + 8 * (version >= 5))
            if version >= 4:
                for _ in fields.structures():
                    fields.skip(16)  # An aborted transaction.
            fields.skip(4 * (version >= 11))  # The preferred replica.
            if fields.records():
                filled.append((topic, partition))
    return filled
