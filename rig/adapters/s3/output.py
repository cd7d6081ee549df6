"""A pipeline's output in S3: the objects under a prefix."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from typing import Any, cast

from rig.adapters._folder_output import FolderOutput, Version
from rig.adapters._output import Shape
from rig.servers import Namespace
from rig.servers.recipes.s3 import S3Namespace, connect


class Output(FolderOutput):
    def __init__(self, namespace: Namespace, shape: Shape) -> None:
        super().__init__(namespace, shape)
        self._bucket = cast(S3Namespace, namespace).bucket
        self._client = connect(namespace.direct_url, **namespace.options)

    @classmethod
    def places(cls, namespace: Namespace) -> Iterable[str]:
        with closing(connect(namespace.direct_url, **namespace.options)) as client:
            keys = [
                item["Key"] for item in _listed(client, cast(S3Namespace, namespace).bucket, "")
            ]
        return {key.partition("/")[0] for key in keys if "/" in key}

    def create(self) -> None:
        """A prefix comes to be with its first object."""

    def files(self) -> dict[str, Version]:
        prefix = f"{self.name}/"
        return {
            item["Key"].removeprefix(prefix): Version(
                item["LastModified"].timestamp(), item["ETag"]
            )
            for item in _listed(self._client, self._bucket, prefix)
        }

    def content(self, name: str) -> bytes:
        try:
            found = self._client.get_object(Bucket=self._bucket, Key=f"{self.name}/{name}")
        except self._client.exceptions.NoSuchKey:
            raise FileNotFoundError(name) from None
        return bytes(found["Body"].read())

    @property
    def location(self) -> str:
        return f"s3://{self._bucket}/{self.name}"

    def delta_options(self) -> Mapping[str, str]:
        login = self.namespace.options
        return {
            "aws_endpoint_url": self.namespace.direct_url,
            "aws_access_key_id": login["aws_access_key_id"],
            "aws_secret_access_key": login["aws_secret_access_key"],
            "aws_region": login["region_name"],
            "allow_http": "true",
        }

    def iceberg_properties(self) -> Mapping[str, str]:
        login = self.namespace.options
        return {
            "s3.endpoint": self.namespace.direct_url,
            "s3.access-key-id": login["aws_access_key_id"],
            "s3.secret-access-key": login["aws_secret_access_key"],
            "s3.region": login["region_name"],
        }

    def close(self) -> None:
        self._client.close()


def _listed(client: Any, bucket: str, prefix: str) -> Iterator[dict[str, Any]]:
    for page in client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix):
        yield from page.get("Contents", [])
