"""What a read-committed outsider sees in a topic."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rig.adapters.kafka.readback import Tail
from rig.adapters.kafka.source import to_record
from rig.connector import Record


@contextmanager
def reading(url: str, topic: str) -> Iterator[Callable[[], list[Record]]]:
    """Give `read_records` as a function that fetches only what is new since its last call."""
    records: list[Record] = []

    def read() -> list[Record]:
        for messages in tail.drain_messages():
            records.extend(map(to_record, messages))
        return list(records)

    with Tail(url, topic) as tail:
        yield read


def read_records(url: str, topic: str) -> list[Record]:
    """Read to a proven end. Raises TimeoutError if a transaction stays open."""
    with reading(url, topic) as read:
        return read()
