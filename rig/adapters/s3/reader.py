"""What an outsider sees in a bucket."""

import json
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import cache
from typing import Any

from rig.connector import Record
from rig.servers.recipes.s3 import connect


def _objects(s3: Any, bucket: str, prefix: str) -> Iterator[tuple[str, str]]:
    for page in s3.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix):
        yield from ((found["Key"], found["ETag"]) for found in page.get("Contents", []))


def _records(s3: Any, bucket: str, key: str) -> list[Record]:
    body = s3.get_object(Bucket=bucket, Key=key)["Body"].read()
    return [Record(**json.loads(line)) for line in body.splitlines()]


@contextmanager
def reading(
    url: str, bucket: str, prefix: str = "", **options: Any
) -> Iterator[Callable[[], list[Record]]]:
    """Give `read_objects` as a function that fetches only the objects that are new or changed."""
    with closing(connect(url, **options)) as s3:
        fetch = cache(lambda key, etag: _records(s3, bucket, key))
        yield lambda: [row for found in _objects(s3, bucket, prefix) for row in fetch(*found)]


def stream_objects(url: str, bucket: str, prefix: str = "", **options: Any) -> Iterator[Record]:
    with closing(connect(url, **options)) as s3:
        for key, _ in _objects(s3, bucket, prefix):
            yield from _records(s3, bucket, key)


def read_objects(url: str, bucket: str, prefix: str = "", **options: Any) -> list[Record]:
    return list(stream_objects(url, bucket, prefix, **options))
