"""A pipeline's output in MongoDB: a collection, whose `_id` is not compared."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import pymongo
from bson.codec_options import CodecOptions, TypeDecoder, TypeRegistry
from bson.decimal128 import Decimal128

from rig.adapters._output import READ_SECONDS, BaseOutput
from rig.oracle import Row
from rig.servers.recipes.mongo import connect


class _DecimalDecoder(TypeDecoder):
    bson_type = Decimal128

    def transform_bson(self, value: Decimal128) -> Decimal:
        return value.to_decimal()


_EXACT_DECIMALS: "CodecOptions[Any]" = CodecOptions(type_registry=TypeRegistry([_DecimalDecoder()]))


class Output(BaseOutput):
    def create(self) -> None:
        with connect(self.namespace.direct_url) as client:
            collection = client.get_default_database().create_collection(self.name)
            if self.shape.keyed:
                collection.create_index(list(self.shape.key), unique=True)
        self._client = connect(self.namespace.direct_url)

    def read(self) -> Sequence[Row]:
        with pymongo.timeout(READ_SECONDS):
            database = self._client.get_default_database(codec_options=_EXACT_DECIMALS)
            found = database[self.name].find()
            # A cursor may meet a document twice if it is deleted and written again meanwhile.
            documents = {repr(document.pop("_id")): document for document in found}
        return list(documents.values())

    def close(self) -> None:
        self._client.close()
