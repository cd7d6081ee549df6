"""A pipeline's input in S3: objects under a prefix."""

from typing import cast

from rig.adapters._folder_input import FolderInput
from rig.servers.recipes.s3 import S3Namespace, connect


class Input(FolderInput):
    def create(self) -> None:
        self._client = connect(self.namespace.direct_url, **self.namespace.options)

    def publish(self, name: str, content: bytes) -> None:
        bucket = cast(S3Namespace, self.namespace).bucket
        self._client.put_object(Bucket=bucket, Key=f"{self.name}/{name}", Body=content)
