"""S3 over HTTP/1.1, with the bucket in the path. Requests have the names of the API."""

import re
from collections import deque
from collections.abc import Callable
from urllib.parse import parse_qs

from rig.faults.wire.conversation import REFUSED, Call, Conversation
from rig.faults.wire.request import Role
from rig.faults.wire.stream import Stream, Unreadable, checked

_REQUEST_LINE = re.compile(rb"([A-Z]+) (?:http://[^/]*)?/[^/?]*/?([^?]*)\??(.*) HTTP/1\.[01]")
_MAX_HEADERS = 1000
_COPY = "x-amz-copy-source"

# By method and whether there is a key; then the first whose marks the request has is its name.
_OPERATIONS: dict[tuple[bytes, bool], list[tuple[set[str], str, Role]]] = {
    (b"PUT", True): [
        ({"uploadId", _COPY}, "UploadPartCopy", Role.WRITE),
        ({"uploadId"}, "UploadPart", Role.WRITE),
        ({"tagging"}, "PutObjectTagging", Role.COMMIT),
        ({_COPY}, "CopyObject", Role.COMMIT),
        (set(), "PutObject", Role.COMMIT),
    ],
    (b"POST", True): [
        ({"uploads"}, "CreateMultipartUpload", Role.WRITE),
        ({"uploadId"}, "CompleteMultipartUpload", Role.COMMIT),
    ],
    (b"DELETE", True): [
        ({"uploadId"}, "AbortMultipartUpload", Role.WRITE),
        ({"tagging"}, "DeleteObjectTagging", Role.COMMIT),
        (set(), "DeleteObject", Role.COMMIT),
    ],
    (b"GET", True): [
        ({"uploadId"}, "ListParts", Role.READ),
        ({"tagging"}, "GetObjectTagging", Role.READ),
        (set(), "GetObject", Role.READ),
    ],
    (b"HEAD", True): [(set(), "HeadObject", Role.READ)],
    (b"PUT", False): [(set(), "PutBucket", Role.WRITE)],
    (b"POST", False): [({"delete"}, "DeleteObjects", Role.COMMIT)],
    (b"DELETE", False): [(set(), "DeleteBucket", Role.WRITE)],
    (b"GET", False): [
        ({"uploads"}, "ListMultipartUploads", Role.READ),
        ({"versions"}, "ListObjectVersions", Role.READ),
        ({"location"}, "GetBucketLocation", Role.BACKGROUND),
        ({"list-type"}, "ListObjectsV2", Role.READ),
        (set(), "ListObjects", Role.READ),
    ],
    (b"HEAD", False): [(set(), "HeadBucket", Role.BACKGROUND)],
}


def _read_headers(stream: Stream) -> dict[bytes, bytes]:
    headers: dict[bytes, bytes] = {}
    for _ in range(_MAX_HEADERS):
        if not (line := stream.line()):
            return headers
        name, _colon, value = line.lower().partition(b":")
        headers[name] = value.strip()
    raise Unreadable("the headers do not end")


def _read_body(stream: Stream, headers: dict[bytes, bytes], skip: Callable[[int], None]) -> None:
    if b"chunked" in headers.get(b"transfer-encoding", b""):
        while size := checked(int(stream.line().partition(b";")[0], 16)):
            skip(size + 2)
        _read_headers(stream)
    elif (length := int(headers.get(b"content-length", 0))) < 0:
        raise Unreadable("a body has a negative length")
    else:
        skip(length)


class Dialect(Conversation):
    operations = ("Other", *(name for kinds in _OPERATIONS.values() for _, name, _ in kinds))

    def begin(self) -> None:
        self._waiting: deque[Call] = deque()

    def read_request(self) -> Call:
        requests = self.requests
        if not requests.peek(1).isupper() or not (line := _REQUEST_LINE.fullmatch(requests.line())):
            raise Unreadable("a request is not HTTP/1")
        method, key, query = line.groups()
        headers = _read_headers(requests)
        if headers.get(b"expect") == b"100-continue":
            # The server cannot say so, since it hears nothing until the request is whole.
            self.replies.send(b"HTTP/1.1 100 Continue\r\n\r\n")
        _read_body(requests, headers, requests.skip)

        marks = set(parse_qs(query.decode(), keep_blank_values=True))
        if _COPY.encode() in headers:
            marks.add(_COPY)
        kinds = _OPERATIONS.get((method, bool(key)), [])
        _, name, role = next((k for k in kinds if k[0] <= marks), (None, "Other", Role.WRITE))
        call = Call(name, role, refusable=role >= Role.WRITE, note=method)
        self._waiting.append(call)
        return call

    def read_reply(self) -> None:
        replies = self.replies
        status = int(replies.line().split()[1])
        headers = _read_headers(replies)
        if status == 100:
            replies.take()
            return
        if not self._waiting:
            return
        call = self._waiting.popleft()
        if call.note != b"HEAD" and status not in (204, 304):
            if b"content-length" not in headers and b"transfer-encoding" not in headers:
                self.answer(call)  # The body runs until the server hangs up.
                raise EOFError
            _read_body(replies, headers, replies.relay)
        self.answer(call)

    def refuse(self, call: Call, request: bytes, transient: bool) -> bytes:
        # Not a 5xx, which the SDKs would retry without the connector ever hearing of it.
        body = b"<Error><Code>AccessDenied</Code><Message>" + REFUSED + b"</Message></Error>"
        head = b"HTTP/1.1 403 Forbidden\r\nContent-Type: application/xml\r\nContent-Length: %d"
        call.refusal = head % len(body) + b"\r\n\r\n" + body
        return b"OPTIONS * HTTP/1.1\r\nHost: localhost\r\n\r\n"
