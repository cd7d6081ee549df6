"""Finds the collections in a MongoDB command."""

from collections.abc import Mapping
from typing import Any

from bson.codec_options import DatetimeConversion
from bson.raw_bson import DEFAULT_RAW_BSON_OPTIONS, RawBSONDocument

# Nested documents stay undecoded, and no value that the server takes may stop the proxy.
_LENIENT = DEFAULT_RAW_BSON_OPTIONS.with_options(
    unicode_decode_error_handler="replace", datetime_conversion=DatetimeConversion.DATETIME_MS
)
_ON_A_COLLECTION = {
    *("insert", "update", "delete", "findAndModify", "findandmodify", "mapReduce"),
    *("find", "aggregate", "count", "distinct", "listIndexes", "collStats"),
    *("create", "drop", "createIndexes", "dropIndexes", "collMod"),
}


def parse(document: bytes) -> dict[str, Any]:
    return dict(RawBSONDocument(document, _LENIENT))


def collections_of(name: str, command: Mapping[str, Any]) -> list[str]:
    if name == "bulkWrite":
        return _without_database([entry.get("ns") for entry in command["nsInfo"]])
    if name == "renameCollection":
        return _without_database([command[name], command.get("to")])
    if name == "getMore":
        return _texts([command.get("collection")])
    return _texts([command[name]]) if name in _ON_A_COLLECTION else []


def outputs_of(command: Mapping[str, Any]) -> list[str]:
    """Return the collection that an aggregation writes, which only its last stage can do."""
    match command.get("pipeline"):
        case [*_, {"$out": target} | {"$merge": {"into": target}} | {"$merge": target}]:
            return _texts([target.get("coll") if isinstance(target, Mapping) else target])
    return []


def _texts(values: list[Any]) -> list[str]:
    return [value for value in values if isinstance(value, str)]


def _without_database(namespaces: list[Any]) -> list[str]:
    return [namespace.partition(".")[2] for namespace in _texts(namespaces)]
