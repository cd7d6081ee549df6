"""A pipeline's input in MongoDB: a collection, which it may poll, empty or watch."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pymongo import DeleteOne, InsertOne, ReplaceOne
from pymongo.errors import PyMongoError

from rig.adapters._input import ABORTED_INPUT, LATE_COMMITS, Message
from rig.adapters._queued_input import QueuedInput, RolledBack, Writer
from rig.servers.recipes.mongo import connect


class Input(QueuedInput):
    features = (ABORTED_INPUT, LATE_COMMITS)
    has_rows = True
    read_through = ("$cmd.aggregate",)
    largest_batch = 1000

    def create(self) -> None:
        with connect(self.namespace.direct_url) as client:
            database = client.get_default_database()
            if self.name not in database.list_collection_names():
                database.create_collection(self.name)

    def connect(self, number: int) -> Writer:
        return _Writer(self.namespace.direct_url, self.name, self.feeding.shape.key)


class _Writer(Writer):
    def __init__(self, url: str, name: str, key: Sequence[str]) -> None:
        self._client, self._key = connect(url), key
        self._collection = self._client.get_default_database()[name]
        self._session = self._client.start_session()

    def stage(self, messages: Sequence[Message]) -> None:
        self._session.start_transaction()
        changes = [change for message in messages for change in self._changes(message)]
        self._collection.bulk_write(changes, session=self._session)

    def commit(self, messages: Sequence[Message]) -> None:
        try:
            self._session.commit_transaction()
        except PyMongoError as error:
            if error.has_error_label("TransientTransactionError"):
                raise RolledBack(str(error)) from error
            raise

    def close(self) -> None:
        self._session.end_session()
        self._client.close()

    def _changes(self, message: Message) -> Iterator[Any]:
        document = json.loads(message.value) if message.value else None
        if document and self._key:
            # A change stream gives only the `_id` of a document that is deleted.
            document = {"_id": self._id(document), **document}
        old = {"_id": self._id(message.replaces)} if message.replaces else None
        if old and document and old["_id"] == document["_id"]:
            yield ReplaceOne(old, document)
            return
        if old:
            yield DeleteOne(old)
        if document is not None:
            yield InsertOne(document)

    def _id(self, row: Mapping[str, Any]) -> object:
        key = {name: row[name] for name in self._key}
        return key if len(key) > 1 else key[self._key[0]]
