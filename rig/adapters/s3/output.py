"""A pipeline's output in S3: objects of JSON Lines, compressed or not, under `output/`."""

from collections.abc import Sequence
from contextlib import suppress
from io import BytesIO
from typing import cast

from rig.adapters._output import BaseOutput
from rig.oracle import BadInput, Row
from rig.oracle.files import decompressed, is_published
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
            for page in paginator.paginate(Bucket=self._bucket, Prefix=f"{self.name}/")
            for item in page.get("Contents", [])
            if all(map(is_published, item["Key"].split("/")))
        ]
        for key, tag in listed:
            if (key, tag) not in self._lines:
                with suppress(self._client.exceptions.NoSuchKey):
                    body = self._client.get_object(Bucket=self._bucket, Key=key)["Body"].read()
                    self._lines[key, tag] = _lines(key, body)
        self._lines = {
            version: self._lines[version] for version in listed if version in self._lines
        }
        return [line for lines in self._lines.values() for line in lines]

    def environment(self, url: str) -> dict[str, str]:
        return self.namespace.environment(url)

    def close(self) -> None:
        self._client.close()


def _lines(key: str, body: bytes) -> list[bytes]:
    try:
        text = b"".join(decompressed(BytesIO(body), key))
    except BadInput as error:
        return [str(error).encode()]  # A damaged object is the pipeline's fault: a foreign row.
    return list(filter(bytes.strip, text.splitlines()))
