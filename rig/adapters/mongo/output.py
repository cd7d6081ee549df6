"""A pipeline's output in MongoDB: a collection, whose `_id` is not compared."""

from collections.abc import Sequence

import pymongo
from bson import Int64

from rig.adapters._output import READ_SECONDS, BaseOutput
from rig.oracle import Row
from rig.servers.recipes.mongo import connect


class Output(BaseOutput):
    def create(self) -> None:
        with connect(self.namespace.direct_url) as client:
            collection = client.get_default_database().create_collection(self.name)
            if self.shape.keyed:
                collection.create_index(list(self.shape.key), unique=True)
        self._client = connect(self.namespace.direct_url)

    def read(self) -> Sequence[Row]:
        with pymongo.timeout(READ_SECONDS):
            found = self._client.get_default_database()[self.name].find()
            # A cursor may meet a document twice if it is deleted and written again meanwhile.
            documents = {repr(document.pop("_id")): document for document in found}
        return [
            # The driver gives a 64-bit integer a class of its own.
            {name: int(v) if isinstance(v, Int64) else v for name, v in document.items()}
            for document in documents.values()
        ]

    def close(self) -> None:
        self._client.close()
