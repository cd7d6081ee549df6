"""Answers as AWS does where the rig's MinIO does not, lest a sink that is right there fail here.

The proxy looks at the store with the namespace's credentials, on connections of its own.
"""

import socket
from contextlib import closing
from functools import cached_property
from threading import Lock
from typing import Any, NamedTuple

from rig.faults.wire.dialects._http import HttpRequest, read_response
from rig.faults.wire.dialects._memory import Recent
from rig.faults.wire.dialects._s3_xml import error, texts, upload_listing
from rig.faults.wire.stream import Stream
from rig.servers.recipes.s3 import S3Namespace, connect, own_uploads

_WRITES = ("PutObject", "CopyObject", "CompleteMultipartUpload", "DeleteObject")

# These two span proxies, since each instance of a pipeline may have a proxy of its own.
_bucket_locks: dict[str, Lock] = {}
_completed: Recent[tuple[bytes, str, bytes]] = Recent()
"""By upload id: the list of parts, the object's ETag, and the reply."""


def bucket_and_key(request: HttpRequest) -> tuple[str, str]:
    bucket, _, key = request.path.removeprefix("/").partition("/")
    return bucket, key


def differs_from_aws(operation: str, request: HttpRequest) -> bool:
    if operation in ("CompleteMultipartUpload", "ListMultipartUploads"):
        return True
    if operation == "CopyObject" and "if-none-match" in request.headers:
        return True
    return operation in _WRITES and "if-match" in request.headers


class _Reply(NamedTuple):
    status: int
    body: bytes
    whole: bytes


class AsAws:
    def __init__(self, namespace: S3Namespace) -> None:
        self._namespace = namespace

    def carry_out(self, operation: str, request: HttpRequest, message: bytes) -> bytes:
        """Return the reply. If the server has gone, raise EOFError, as its own connection would."""
        from botocore.exceptions import BotoCoreError, ClientError

        bucket, _ = bucket_and_key(request)
        try:
            if bucket != self._namespace.bucket:
                return self._forward(request, message).whole
            # No other conditional write may come between a look and the write that depends on it.
            with _bucket_locks.setdefault(bucket, Lock()):
                if operation == "ListMultipartUploads":
                    return self._list_uploads(request, message)
                if unmet := self._unmet_condition(request):
                    return unmet
                if operation == "CompleteMultipartUpload":
                    return self._complete(request, message)
                return self._forward(request, message).whole
        except OSError, BotoCoreError, ClientError:
            raise EOFError from None

    def _forward(self, request: HttpRequest, message: bytes) -> _Reply:
        with socket.create_connection((self._namespace.host, self._namespace.port)) as server:
            server.sendall(message)
            replies, status = Stream(server.recv, server.sendall), 0
            while status < 200:
                status, body = read_response(replies, request.method)
                whole = replies.take()
            return _Reply(status, body, whole)

    @cached_property
    def _client(self) -> Any:
        """Closing it drops its connections, and it can then be used again."""
        return connect(self._namespace.direct_url, **self._namespace.options)

    def _etag(self, request: HttpRequest) -> str | None:
        bucket, key = bucket_and_key(request)
        with closing(self._client) as client:
            try:
                return str(client.head_object(Bucket=bucket, Key=key)["ETag"]).strip('"')
            except client.exceptions.ClientError as failure:
                if failure.response["Error"]["Code"] != "404":
                    raise
                return None

    def _unmet_condition(self, request: HttpRequest) -> bytes | None:
        wanted, unwanted = map(request.headers.get, ("if-match", "if-none-match"))
        if not wanted and not unwanted:
            return None
        etag = self._etag(request)
        if wanted and etag is None:
            return error(404, "NoSuchKey", "The specified key does not exist.")
        if (wanted and wanted.strip('"') not in ("*", etag)) or (unwanted == "*" and etag):
            return error(412, "PreconditionFailed", "A condition of the request does not hold.")
        return None

    def _complete(self, request: HttpRequest, message: bytes) -> bytes:
        upload, parts = request.query["uploadId"], b"".join(request.body)
        status, body, reply = self._forward(request, message)
        if etags := texts(body, "{*}ETag"):
            _completed.put(upload, (parts, etags[0].strip('"'), reply))
        elif status == 404 and (first := _completed.get(upload)):
            first_parts, first_etag, first_reply = first
            if (parts, self._etag(request)) == (first_parts, first_etag):
                return first_reply
        return reply

    def _list_uploads(self, request: HttpRequest, message: bytes) -> bytes:
        if (reply := self._forward(request, message)).status != 200:
            return reply.whole
        bucket, query = self._namespace.bucket, request.query
        with closing(self._client) as client:
            uploads = list(own_uploads(client, bucket, query.get("prefix", "")))
        return upload_listing(bucket, query, uploads)
