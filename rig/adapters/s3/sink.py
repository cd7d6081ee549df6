"""Exactly-once output to S3: a multipart upload is invisible until it is completed."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from typing import Any

from rig.adapters._objects import to_json_lines
from rig.adapters._staging import Handle, StagingSink, two_phase_claim
from rig.connector import Record, StagedDataLost
from rig.servers.recipes.s3 import connect, uploads

PART_BYTES = 5 * 2**20
"""The least that S3 takes for any part but the last."""
_PARTS_AT_ONCE = 4


class S3Sink(StagingSink):
    """Publishes one JSON Lines object for each checkpoint. `options` go to `boto3.client`."""

    capabilities = two_phase_claim("s3")

    def __init__(self, url: str, bucket: str, prefix: str = "", **options: Any) -> None:
        super().__init__(prefix)
        self._url, self._bucket, self._prefix, self._options = url, bucket, prefix, options

    def connect(self) -> None:
        self._s3 = self.resources.enter_context(closing(connect(self._url, **self._options)))

    def stage(self, name: str, records: Sequence[Record]) -> Handle:
        body, target = to_json_lines(records), self._object(name)
        upload = self._s3.create_multipart_upload(**target)["UploadId"]

        def send(start: int) -> dict[str, object]:
            number, part = start // PART_BYTES + 1, body[start : start + PART_BYTES]
            reply = self._s3.upload_part(**target, UploadId=upload, PartNumber=number, Body=part)
            return {"PartNumber": number, "ETag": reply["ETag"]}

        with ThreadPoolExecutor(_PARTS_AT_ONCE) as senders:
            parts = list(senders.map(send, range(0, len(body), PART_BYTES)))
        return {"name": name, "upload": upload, "parts": parts}

    def staged(self) -> Iterator[Handle]:
        # The whole bucket, because MinIO takes a prefix here for an exact key.
        for key, upload in uploads(self._s3, self._bucket):
            if key.startswith(self._prefix):
                name = key.removeprefix(self._prefix).removesuffix(".jsonl")
                yield {"name": name, "upload": upload}

    def commit(self, handle: Handle) -> None:
        target = self._object(handle["name"])
        try:
            self._s3.complete_multipart_upload(
                **target, UploadId=handle["upload"], MultipartUpload={"Parts": handle["parts"]}
            )
        except self._s3.exceptions.NoSuchUpload as error:
            # Completed or aborted. No other upload has this key, so the object tells which.
            if not self._s3.list_objects_v2(Bucket=self._bucket, Prefix=target["Key"])["KeyCount"]:
                raise StagedDataLost(f"The upload of {target['Key']} was aborted.") from error

    def abort(self, handle: Handle) -> None:
        target = self._object(handle["name"])
        with suppress(self._s3.exceptions.NoSuchUpload):
            self._s3.abort_multipart_upload(**target, UploadId=handle["upload"])

    def _object(self, name: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": f"{self._prefix}{name}.jsonl"}
