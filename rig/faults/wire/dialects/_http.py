"""HTTP/1.1, as h11 reads it, for the dialects that are spoken over it."""

from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from http import HTTPStatus
from urllib.parse import parse_qsl, unquote, urlsplit

import h11

from rig.faults.wire.conversation import Call, Conversation
from rig.faults.wire.stream import MAX_LINE, Stream, Unreadable, checked

STAND_IN = b"OPTIONS * HTTP/1.1\r\nHost: localhost\r\n\r\n"
"""A request that does nothing."""
_LENGTHS = (b"content-length", b"transfer-encoding")


@dataclass(frozen=True, slots=True)
class HttpRequest:
    method: str
    path: str
    """With its escapes decoded."""
    query: Mapping[str, str]
    headers: Mapping[str, str]
    """By their names in lower case."""
    body: list[bytes | bytearray]
    """Its pieces, if the dialect asked for them."""


def response(
    status: int, body: bytes = b"", content_type: str = "text/plain", retry_after: int = 0
) -> bytes:
    head = f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\nContent-Type: {content_type}\r\n"
    if retry_after:
        head += f"Retry-After: {retry_after}\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


def _events(stream: Stream, parser: h11.Connection, relay: bool) -> Iterator[h11.Event]:
    """Read one message. With `relay`, forward its body as it comes."""
    in_body = False
    while True:
        try:
            event = parser.next_event()
        except h11.RemoteProtocolError:
            raise Unreadable("a message is not HTTP/1") from None
        if event is h11.NEED_DATA:
            if relay and in_body:
                stream.accept()
            stream.need(1)
            parser.receive_data(stream.read(len(stream.data) - stream.at))
            continue
        assert isinstance(event, h11.Event)
        if isinstance(event, h11.EndOfMessage | h11.InformationalResponse):
            stream.at -= len(parser.trailing_data[0])  # That is the start of the next message.
            yield event
            return
        in_body = True
        yield event


def read_response(
    stream: Stream, method: str, relay: bool = False, on_endless: Callable[[], None] = lambda: None
) -> tuple[int, bytes]:
    """Read one response, which may be an interim one. Return its status and its unrelayed body.

    `on_endless` is called if the body has no length, and so runs until the server hangs up.
    """
    parser = h11.Connection(h11.CLIENT, MAX_LINE)
    parser.send(h11.Request(method=method, target="/", headers=[("Host", "localhost")]))
    status, body = 0, bytearray()
    for event in _events(stream, parser, relay):
        if isinstance(event, h11.Response | h11.InformationalResponse):
            status = event.status_code
            sized = any(name in _LENGTHS for name, _ in event.headers)
            if not (sized or status < 200 or status in (204, 304) or method == "HEAD"):
                on_endless()
        elif isinstance(event, h11.Data) and not relay:
            body += event.data
    return status, bytes(body)


class HttpConversation(Conversation):
    """A dialect adds `describe`, and a `refuse` that sets a `response` and returns `STAND_IN`."""

    def begin(self) -> None:
        self._waiting: deque[tuple[Call, str]] = deque()

    @abstractmethod
    def describe(self, request: HttpRequest) -> Call:
        """Name a request, all of which is the current message of `self.requests`."""

    def wants_body(self, request: HttpRequest) -> bool:
        return False

    def read_request(self) -> Call:
        if not self.requests.peek(1).isupper():
            raise Unreadable("a request is not HTTP/1")
        events = _events(self.requests, h11.Connection(h11.SERVER, MAX_LINE), relay=False)
        head = next(events)
        assert isinstance(head, h11.Request)
        request = _described(head)
        checked(int(request.headers.get("content-length", 0)))
        if request.headers.get("expect", "").lower() == "100-continue":
            # The server cannot say so, since it hears nothing until the request is whole.
            self.replies.send(b"HTTP/1.1 100 Continue\r\n\r\n")
        wanted = self.wants_body(request)
        for event in events:
            if wanted and isinstance(event, h11.Data):
                request.body.append(event.data)
        call = self.describe(request)
        self._waiting.append((call, request.method))
        return call

    def read_reply(self) -> None:
        self.replies.need(1)
        if not self._waiting:
            read_response(self.replies, "GET", relay=True)
            return
        call, method = self._waiting[0]
        if self.keeps_reply_back(call):
            status, _ = read_response(self.replies, "OPTIONS")
        else:
            status, _ = read_response(self.replies, method, True, lambda: self.answer(call))
        if status == HTTPStatus.SWITCHING_PROTOCOLS:
            raise Unreadable("the connection has switched to another protocol")
        if status == HTTPStatus.CONTINUE:
            self.replies.take()
        elif status >= HTTPStatus.OK:
            self._waiting.popleft()
            self.answer(call)

    def keeps_reply_back(self, call: Call) -> bool:
        """Whether the client may get another reply than the server's, as after `STAND_IN`."""
        return bool(call.refusal or call.amend)

    def answer(self, call: Call) -> None:
        if call.amend:
            self.amend(call, self.replies.take())
        super().answer(call)


def _described(head: h11.Request) -> HttpRequest:
    target = head.target.decode()
    # A path that starts with two slashes would be taken for a host.
    url = urlsplit(f"//host{target}" if target.startswith("/") else target)
    query = dict(parse_qsl(url.query, keep_blank_values=True))
    headers = {name.decode(): value.decode("latin-1") for name, value in head.headers}
    return HttpRequest(head.method.decode(), unquote(url.path), query, headers, [])
