"""What a read-committed outsider sees in a topic."""

from rig.adapters.kafka.readback import Tail
from rig.connector import Record


def read_records(url: str, topic: str) -> list[Record]:
    """Read to a proven end. Raises TimeoutError if a transaction stays open."""
    with Tail(url, topic) as tail:
        pairs = [(m.key() or b"", m.value()) for batch in tail.drain_messages() for m in batch]
    return [Record(key.decode(), None if value is None else value.decode()) for key, value in pairs]
