"""Replayable input from a Redis stream."""

from typing import Any

from redis import Redis

from rig.adapters._polling import BATCH_RECORDS, InputLost, PollingSource, source_claim
from rig.connector import Json, Record

NO_STREAM = {"entries-added": 0, "length": 0, "last-generated-id": "0-0", "first-entry": None}


class RedisStreamSource(PollingSource):
    """Reads entries with a `key` field and, unless they are deletes, a `value` field.

    Redis does not say which ids it has trimmed, so the position counts the entries that it has
    passed, to compare with the number removed. Subtask 0 reads the whole stream.
    """

    capabilities = source_claim("redis-stream", detects_loss=True)

    def __init__(self, url: str, stream: str, *, bounded: bool = False) -> None:
        super().__init__(bounded)
        self._url, self._stream = url, stream

    def connect(self, position: Json) -> Json:
        if not self.context.owns(0):
            return {}
        self._redis = self.resources.enter_context(Redis.from_url(self._url, decode_responses=True))
        if position:
            return position
        info, _ = self._read("0-0", 1)
        return {"id": "0-0", "passed": info["entries-added"] - info["length"]}

    def fetch(self, position: Json) -> tuple[list[Record] | None, Json]:
        if not self.context.owns(0):
            return None, position
        info, entries = self._read(position["id"], BATCH_RECORDS)
        if info["entries-added"] < position["passed"]:
            raise InputLost(f"Stream {self._stream} was deleted after entry {position['id']}.")
        nothing_older = info["first-entry"] in (None, *entries[:1])
        if nothing_older and info["entries-added"] - info["length"] > position["passed"]:
            raise InputLost(f"Stream {self._stream} was trimmed past entry {position['id']}.")
        if not entries:
            return None, {"id": info["last-generated-id"], "passed": info["entries-added"]}
        records = [self._record(*entry) for entry in entries]
        return records, {"id": entries[-1][0], "passed": position["passed"] + len(entries)}

    def _read(self, after: str, count: int) -> tuple[dict[str, Any], list[Any]]:
        """Return the stream's counters and some entries, as of one moment."""
        with self._redis.pipeline(transaction=True) as together:
            together.exists(self._stream).xinfo_stream(self._stream)
            together.xrange(self._stream, f"({after}", count=count)
            exists, info, entries = together.execute(raise_on_error=False)
        if not exists:
            return NO_STREAM, []
        for reply in (info, entries):
            if isinstance(reply, Exception):
                raise reply
        return info, entries

    def _record(self, entry_id: str, fields: dict[str, str]) -> Record:
        if "key" not in fields:
            raise ValueError(f'Entry {entry_id} of stream {self._stream} has no "key" field.')
        return Record(fields["key"], fields.get("value"))
