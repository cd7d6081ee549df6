"""S3 over HTTP/1.1, with the bucket in the path. Requests have the names of the API."""

from functools import partial

from rig.faults.wire.conversation import REFUSED, Call
from rig.faults.wire.dialects._http import STAND_IN, HttpConversation, HttpRequest
from rig.faults.wire.dialects._s3_as_aws import AsAws, bucket_and_key, differs_from_aws
from rig.faults.wire.dialects._s3_deletion import delete_all_but_one
from rig.faults.wire.dialects._s3_xml import error, texts
from rig.faults.wire.request import Action, Role
from rig.servers.recipes.s3 import S3Namespace

_COPY = "x-amz-copy-source"

# By method and whether there is a key; then the first whose marks the request has is its name.
_OPERATIONS: dict[tuple[str, bool], list[tuple[set[str], str, Role]]] = {
    ("PUT", True): [
        ({"uploadId", _COPY}, "UploadPartCopy", Role.WRITE),
        ({"uploadId"}, "UploadPart", Role.WRITE),
        ({"tagging"}, "PutObjectTagging", Role.COMMIT),
        ({_COPY}, "CopyObject", Role.COMMIT),
        (set(), "PutObject", Role.COMMIT),
    ],
    ("POST", True): [
        ({"uploads"}, "CreateMultipartUpload", Role.WRITE),
        ({"uploadId"}, "CompleteMultipartUpload", Role.COMMIT),
    ],
    ("DELETE", True): [
        ({"uploadId"}, "AbortMultipartUpload", Role.WRITE),
        ({"tagging"}, "DeleteObjectTagging", Role.COMMIT),
        (set(), "DeleteObject", Role.COMMIT),
    ],
    ("GET", True): [
        ({"uploadId"}, "ListParts", Role.READ),
        ({"tagging"}, "GetObjectTagging", Role.READ),
        (set(), "GetObject", Role.READ),
    ],
    ("HEAD", True): [(set(), "HeadObject", Role.READ)],
    ("PUT", False): [(set(), "PutBucket", Role.WRITE)],
    ("POST", False): [({"delete"}, "DeleteObjects", Role.COMMIT)],
    ("DELETE", False): [(set(), "DeleteBucket", Role.WRITE)],
    ("GET", False): [
        ({"uploads"}, "ListMultipartUploads", Role.READ),
        ({"versions"}, "ListObjectVersions", Role.READ),
        ({"location"}, "GetBucketLocation", Role.BACKGROUND),
        ({"list-type"}, "ListObjectsV2", Role.READ),
        (set(), "ListObjects", Role.READ),
    ],
    ("HEAD", False): [(set(), "HeadBucket", Role.BACKGROUND)],
}
_WITHIN_AN_UPLOAD = ("UploadPart", "UploadPartCopy")


def _operation(request: HttpRequest) -> tuple[str, Role]:
    marks = request.query.keys() | (request.headers.keys() & {_COPY})
    _, key = bucket_and_key(request)
    for needed, name, role in _OPERATIONS.get((request.method, bool(key)), []):
        if needed <= marks:
            return name, role
    return "Other", Role.WRITE


class Dialect(HttpConversation):
    operations = ("Other", *(name for kinds in _OPERATIONS.values() for _, name, _ in kinds))

    def wants_body(self, request: HttpRequest) -> bool:
        return _operation(request)[0] in ("DeleteObjects", "CompleteMultipartUpload")

    def describe(self, request: HttpRequest) -> Call:
        name, role = _operation(request)
        call = Call(name, role, refusable=role is not Role.BACKGROUND)
        # Parts are invisible, and a crash leaves the same unfinished upload whatever their number.
        call.lingers = role is Role.WRITE and name not in _WITHIN_AN_UPLOAD
        call.special_errors = (Action.SLOW_DOWN,) if call.refusable else ()
        bucket, key = bucket_and_key(request)
        namespace = self.shared.namespace
        if name == "DeleteObjects":
            keys = texts(document := b"".join(request.body), "{*}Object/{*}Key")
            if isinstance(namespace, S3Namespace) and bucket == namespace.bucket and keys[1:]:
                call.special_errors += (Action.PARTIAL_ERROR,)
                self._delete_part = partial(delete_all_but_one, namespace, document)
        else:
            keys = [key or request.query.get("prefix", "")]
        call.touches = {self.shared.fold.key(key) for key in keys if key}
        # A user's own server is left to answer in its own way.
        if (
            isinstance(namespace, S3Namespace)
            and namespace.server.controllable
            and differs_from_aws(name, request)
        ):
            as_aws = self.shared.memory.setdefault("as AWS", AsAws(namespace))
            # It is carried out when the server answers the stand-in, so that a fault which
            # delays or drops the one does the same to the other.
            call.note = partial(as_aws.carry_out, name, request, self.requests.take())
            self.requests.replace(STAND_IN)
        return call

    def keeps_reply_back(self, call: Call) -> bool:
        return bool(call.note) or super().keeps_reply_back(call)

    def answer(self, call: Call) -> None:
        if call.note and not call.refusal:
            self.replies.replace(call.note())
        super().answer(call)

    def refuse(self, call: Call, request: bytes, transient: bool) -> bytes:
        # Not a 5xx, which the SDKs would retry without the connector ever hearing of it.
        return self._deny(call, 403, "AccessDenied")

    def give(self, call: Call, request: bytes, error: Action) -> bytes:
        return self._deny(call, 503, "SlowDown")

    def refuse_part(self, call: Call, request: bytes) -> bytes:
        delete_part = self._delete_part  # It is that of the latest request, which is this one.
        call.amend = lambda _: delete_part()
        return STAND_IN

    def _deny(self, call: Call, status: int, code: str) -> bytes:
        refusal = error(status, code, REFUSED.decode())
        head = refusal[: refusal.index(b"\r\n\r\n") + 4]
        call.refusal = head if call.operation == "HeadObject" else refusal
        return STAND_IN
