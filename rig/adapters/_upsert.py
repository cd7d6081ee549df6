"""What the upsert sinks share: collapsing a batch, and outranking a dead predecessor."""

from abc import abstractmethod
from collections.abc import Sequence
from contextlib import ExitStack

from rig.connector import Capabilities, Context, Guarantee, Record, Sink

BATCH_KEYS = 10_000
VERSIONS_PER_OPEN = 2**32


def upsert_claim(name: str) -> Capabilities:
    return Capabilities(
        name, Guarantee.EFFECTIVELY_ONCE, idempotency_key="key", deletes=True, fenced=True
    )


class VersionedSink(Sink):
    """Writes each key's last value with a version, and the store keeps the highest.

    A plain upsert lets a request that was delayed, or sent by a zombie, bring an old value back.
    Here an instance's versions are above those of every instance opened before it. A delete has
    to leave its version behind for the same reason.
    """

    def __init__(self) -> None:
        self.resources = ExitStack()
        self._latest: dict[str, str | None] = {}

    @abstractmethod
    def connect(self) -> int:
        """Connect, and return a version above all that earlier instances will ever use."""

    @abstractmethod
    def upsert(self, values: dict[str, str | None], version: int) -> None:
        """Durably set each key, unless it holds a higher version."""

    def open(self, context: Context) -> None:
        self._version = self.connect()

    def write(self, records: Sequence[Record]) -> None:
        # One change for each key, so the order in which the store applies them cannot matter.
        self._latest.update({record.key: record.value for record in records})
        if len(self._latest) >= BATCH_KEYS:
            self.flush()

    def flush(self) -> None:
        if self._latest:
            self._version += 1
            self.upsert(self._latest, self._version)
            self._latest = {}

    def close(self) -> None:
        self.resources.close()
