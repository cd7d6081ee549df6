"""What an outsider sees in a bucket."""

import json
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from rig.connector import Record
from rig.servers.recipes.s3 import connect


def stream_objects(url: str, bucket: str, prefix: str = "", **options: Any) -> Iterator[Record]:
    with closing(connect(url, **options)) as s3:
        pages = s3.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix)
        for key in filter(None, pages.search("Contents[].Key")):
            for line in s3.get_object(Bucket=bucket, Key=key)["Body"].read().splitlines():
                yield Record(**json.loads(line))


def read_objects(url: str, bucket: str, prefix: str = "", **options: Any) -> list[Record]:
    return list(stream_objects(url, bucket, prefix, **options))
