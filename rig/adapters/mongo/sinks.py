"""Output to a collection, in the database that the URL names."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from pymongo import MongoClient, ReturnDocument, UpdateOne
from pymongo.database import Database

from rig.adapters._upsert import VERSIONS_PER_OPEN, VersionedSink, upsert_claim
from rig.connector import Capabilities, Context, Guarantee, Record, Sink


def _database(url: str, resources: ExitStack) -> Database[Any]:
    # A weaker write concern acknowledges what a crash or an election can still undo.
    client: MongoClient[Any] = MongoClient(url, w="majority", journal=True)
    return resources.enter_context(client).get_default_database()


class MongoSink(Sink):
    """Inserts a document for each record, so a replay adds it again."""

    capabilities = Capabilities("mongo", Guarantee.AT_LEAST_ONCE)

    def __init__(self, url: str, collection: str) -> None:
        self._url, self._name = url, collection
        self._resources = ExitStack()

    def open(self, context: Context) -> None:
        self._collection = _database(self._url, self._resources)[self._name]

    def write(self, records: Sequence[Record]) -> None:
        if records:
            self._collection.insert_many({"key": r.key, "value": r.value} for r in records)

    def flush(self) -> None:
        """Nothing is buffered."""

    def close(self) -> None:
        self._resources.close()


class MongoUpsertSink(VersionedSink):
    """Keeps `{_id: key, latest: {version, value}}`. A deleted key stays, with a null value."""

    capabilities = upsert_claim("mongo-upsert")

    def __init__(self, url: str, collection: str) -> None:
        super().__init__()
        self._url, self._name = url, collection

    def connect(self) -> int:
        database = _database(self._url, self.resources)
        self._collection = database[self._name]
        counter: Any = database["rig_opens"].find_one_and_update(
            {"_id": self._name},
            {"$inc": {"opens": 1}},
            upsert=True,
            return_document=ReturnDocument.AFTER,
        )
        return int(counter["opens"]) * VERSIONS_PER_OPEN

    def upsert(self, values: dict[str, str | None], version: int) -> None:
        # $max compares documents field by field, so the version decides.
        updates = [
            UpdateOne(
                {"_id": key}, {"$max": {"latest": {"version": version, "value": value}}}, True
            )
            for key, value in values.items()
        ]
        self._collection.bulk_write(updates, ordered=False)
