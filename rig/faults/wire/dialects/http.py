"""An HTTP API. A request is named by its method and its path."""

from http import HTTPStatus

from rig.faults.wire.conversation import REFUSED, Call
from rig.faults.wire.dialects._http import STAND_IN, HttpConversation, HttpRequest, response
from rig.faults.wire.request import Role

_READS = ("GET", "HEAD", "OPTIONS")
_WRITES = ("POST", "PUT", "PATCH", "DELETE")


class Dialect(HttpConversation):
    operations = (*_READS, *_WRITES, "Other")

    def describe(self, request: HttpRequest) -> Call:
        name = request.method if request.method in self.operations else "Other"
        call = Call(name, Role.READ if name in _READS else Role.COMMIT)
        call.refusable = call.contended = name != "HEAD"
        call.fails_after = name in _WRITES
        call.touches = {self.shared.fold.key(request.path.strip("/"))} - {""}
        return call

    def refuse(self, call: Call, request: bytes, transient: bool) -> bytes:
        if transient:
            call.refusal = response(HTTPStatus.TOO_MANY_REQUESTS, REFUSED, retry_after=1)
        else:
            call.refusal = response(HTTPStatus.INTERNAL_SERVER_ERROR, REFUSED)
        return STAND_IN

    def fail_after(self, call: Call) -> None:
        call.amend = _time_out


def _time_out(reply: bytes) -> tuple[bytes, bool]:
    """Only a 2xx shows that the request has had its effect. Any other reply is passed on."""
    has_run = reply.split(maxsplit=2)[1].startswith(b"2")
    return response(HTTPStatus.GATEWAY_TIMEOUT, REFUSED) if has_run else reply, has_run
