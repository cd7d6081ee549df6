"""The endpoint that a pipeline calls. A request has its effect only once all of it has come.

POST adds its body at a path, PUT replaces what is there, DELETE removes it, and GET lists it.
A request with an `Idempotency-Key` that the path has had before has no effect.
"""

import socket
from contextlib import suppress
from http import HTTPStatus
from socketserver import BaseRequestHandler, ThreadingTCPServer
from threading import Lock, Thread
from typing import Self, cast
from urllib.parse import unquote

import h11

from rig.servers.urls import LOOPBACK

_CHUNK_BYTES = 1 << 16
_LONGEST_BODY = 64 << 20


class Api(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = socket.SOMAXCONN

    def __init__(self) -> None:
        super().__init__((LOOPBACK, 0), _Connection)
        self.port = self.server_address[1]
        self._lock = Lock()
        self._bodies: dict[str, list[bytes]] = {}
        self._keys: set[tuple[str, bytes]] = set()

    def __enter__(self) -> Self:
        Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.shutdown()
        self.server_close()

    def bodies(self) -> dict[str, list[bytes]]:
        """What has taken effect, in order, by its path without the outer slashes."""
        with self._lock:
            return {path: list(bodies) for path, bodies in self._bodies.items()}

    def answer(self, request: h11.Request, body: bytes) -> tuple[int, bytes]:
        path = unquote(request.target.partition(b"?")[0]).strip("/")
        key = dict(request.headers).get(b"idempotency-key", b"")
        with self._lock:
            if request.method == b"GET":
                return HTTPStatus.OK, b"[%b]" % b",".join(self._bodies.get(path, []))
            if request.method not in (b"POST", b"PUT", b"DELETE"):
                return HTTPStatus.METHOD_NOT_ALLOWED, b""
            if not key or (path, key) not in self._keys:
                self._keys.add((path, key))
                if request.method != b"POST":
                    self._bodies.pop(path, None)
                if request.method != b"DELETE":
                    self._bodies.setdefault(path, []).append(body)
        return HTTPStatus.OK, b"{}"


class _Connection(BaseRequestHandler):
    def handle(self) -> None:
        self._parser = parser = h11.Connection(h11.SERVER)
        with suppress(OSError, h11.ProtocolError):
            while isinstance(request := self._next_event(), h11.Request):
                if parser.they_are_waiting_for_100_continue:
                    self._send(h11.InformationalResponse(status_code=100, headers=[]))
                body = bytearray()
                while isinstance(event := self._next_event(), h11.Data):
                    body += event.data
                    if len(body) > _LONGEST_BODY:
                        self._reply(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, b"")
                        return
                self._reply(*cast(Api, self.server).answer(request, bytes(body)))
                parser.start_next_cycle()  # It raises if the client wants no further request.

    def _next_event(self) -> object:
        while (event := self._parser.next_event()) is h11.NEED_DATA:
            self._parser.receive_data(self.request.recv(_CHUNK_BYTES))
        return event

    def _reply(self, status: int, body: bytes) -> None:
        headers = [("Content-Type", "application/json"), ("Content-Length", str(len(body)))]
        head = h11.Response(status_code=status, headers=headers, reason=HTTPStatus(status).phrase)
        self._send(head, h11.Data(body), h11.EndOfMessage())

    def _send(self, *events: h11.Event) -> None:
        self.request.sendall(b"".join(self._parser.send(event) or b"" for event in events))
