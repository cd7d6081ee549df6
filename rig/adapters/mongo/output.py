"""A pipeline's output in MongoDB: a collection, whose `_id` is compared only if it is a key."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

import pymongo
from bson import ObjectId
from bson.codec_options import CodecOptions, TypeDecoder, TypeRegistry
from bson.decimal128 import Decimal128

from rig.adapters._output import READ_SECONDS, BaseOutput, Shape
from rig.oracle import Row
from rig.servers import Namespace
from rig.servers.recipes.mongo import connect


class _DecimalDecoder(TypeDecoder):
    bson_type = Decimal128

    def transform_bson(self, value: Decimal128) -> Decimal:
        return value.to_decimal()


_EXACT_DECIMALS: CodecOptions[Any] = CodecOptions(type_registry=TypeRegistry([_DecimalDecoder()]))


class Output(BaseOutput):
    def __init__(self, namespace: Namespace, shape: Shape) -> None:
        super().__init__(namespace, shape)
        self._client = connect(namespace.direct_url)

    @classmethod
    def places(cls, namespace: Namespace) -> Iterable[str]:
        with connect(namespace.direct_url) as client:
            return client.get_default_database().list_collection_names()

    def create(self) -> None:
        collection = self._client.get_default_database().create_collection(self.name)
        if self.shape.keyed:
            collection.create_index(list(self.shape.key), unique=True)

    def read(self) -> Sequence[Row]:
        with pymongo.timeout(READ_SECONDS):
            database = self._client.get_default_database(codec_options=_EXACT_DECIMALS)
            found = database[self.name].find()
            # A cursor may meet a document twice if it is deleted and written again meanwhile.
            documents = {repr(document["_id"]): document for document in found}
        for document in () if "_id" in self.shape.key else documents.values():
            # Where no columns are expected, an id of the pipeline's own tells what the row is.
            if self.shape.columns or isinstance(document["_id"], ObjectId):
                del document["_id"]
        return list(documents.values())

    def close(self) -> None:
        self._client.close()
