"""A pipeline's output in S3: objects of JSON Lines under a prefix.

By the convention of Hadoop and its heirs, a name that starts with _ or . is not yet published.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import cast

from rig.adapters._output import BaseOutput
from rig.oracle import Row
from rig.servers.recipes.s3 import S3Namespace, connect


class Output(BaseOutput):
    def create(self) -> None:
        self._bucket = cast(S3Namespace, self.namespace).bucket
        self._client = connect(self.namespace.direct_url, **self.namespace.options)
        self._lines: dict[tuple[str, str], list[bytes]] = {}

    def read(self) -> Sequence[Row]:
        paginator = self._client.get_paginator("list_objects_v2")
        listed = [
            (item["Key"], item["ETag"])
            for page in paginator.paginate(Bucket=self._bucket, Prefix=self.name)
            for item in page.get("Contents", [])
            if "/_" not in item["Key"] and "/." not in item["Key"]
        ]
        for key, tag in listed:
            if (key, tag) not in self._lines:
                with suppress(self._client.exceptions.NoSuchKey):
                    body = self._client.get_object(Bucket=self._bucket, Key=key)["Body"].read()
                    self._lines[key, tag] = list(filter(bytes.strip, body.splitlines()))
        self._lines = {
            version: self._lines[version] for version in listed if version in self._lines
        }
        return [line for lines in self._lines.values() for line in lines]

    def environment(self, url: str) -> dict[str, str]:
        return self.namespace.environment(url)

    def close(self) -> None:
        self._client.close()
