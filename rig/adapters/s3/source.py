"""Replayable input from S3."""

import io
from contextlib import closing
from typing import Any

from rig.adapters._objects import Batches, ObjectSource, Offsets, from_json_lines
from rig.adapters._polling import source_claim
from rig.servers.recipes.s3 import connect


class S3Source(ObjectSource):
    """Reads the JSON Lines objects under a prefix. New ones may appear, but none may change."""

    capabilities = source_claim("s3-source")

    def __init__(
        self, url: str, bucket: str, prefix: str = "", *, bounded: bool = True, **options: Any
    ) -> None:
        super().__init__(bounded)
        self._url, self._bucket, self._prefix, self._options = url, bucket, prefix, options

    def connect(self, position: Offsets | None) -> Offsets:
        self._s3 = self.resources.enter_context(closing(connect(self._url, **self._options)))
        return super().connect(position)

    def sizes(self) -> Offsets:
        listing = self._s3.get_paginator("list_objects_v2")
        pages = listing.paginate(Bucket=self._bucket, Prefix=self._prefix)
        return {found["Key"]: found["Size"] for page in pages for found in page.get("Contents", [])}

    def read(self, name: str, offset: int) -> Batches:
        reply = self._s3.get_object(Bucket=self._bucket, Key=name, Range=f"bytes={offset}-")
        with io.BufferedReader(reply["Body"]) as lines:
            yield from from_json_lines(name, lines, offset)
