"""What an outsider sees in MongoDB."""

from typing import Any

from pymongo import MongoClient

from rig.connector import Record


def read_collection(url: str, collection: str) -> list[Record]:
    return [Record(found["key"], found["value"]) for found in _find(url, collection, {})]


def read_upserts(url: str, collection: str) -> list[Record]:
    """Return the keys that have not been deleted."""
    documents = _find(url, collection, {"latest.value": {"$ne": None}})
    return [Record(found["_id"], found["latest"]["value"]) for found in documents]


def _find(url: str, collection: str, query: dict[str, Any]) -> list[Any]:
    client: MongoClient[Any]
    with MongoClient(url) as client:
        return list(client.get_default_database()[collection].find(query))
