"""Messages over loopback TCP. Sending never blocks, so a frozen peer cannot freeze the sender."""

import pickle
import socket
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import AuthenticationError
from multiprocessing.connection import Connection, answer_challenge, deliver_challenge
from queue import SimpleQueue
from threading import Thread
from typing import Any

_HOST = "127.0.0.1"

type Receiver = Callable[["Link", Any], None]
"""Called on the link's own thread with each message, and last of all with None."""


class Link:
    """Both ends prove that they know `secret` before anything is unpickled."""

    def __init__(self, peer: int | socket.socket, secret: bytes, receiver: Receiver) -> None:
        """`peer` is a port to dial, or a socket that has been accepted."""
        self._socket = socket.socket() if isinstance(peer, int) else peer
        self._outbox: SimpleQueue[bytes | None] = SimpleQueue()
        Thread(target=self._read, args=(peer, secret, receiver), daemon=True).start()

    def send(self, message: Any) -> None:
        self._outbox.put(pickle.dumps(message))

    def close(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._outbox.put(None)

    def _read(self, peer: int | socket.socket, secret: bytes, receiver: Receiver) -> None:
        try:
            with self._socket, suppress(OSError, EOFError, AuthenticationError):
                handshake = [deliver_challenge, answer_challenge]
                if isinstance(peer, int):
                    self._socket.connect((_HOST, peer))
                    handshake.reverse()
                self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                with self._connection() as connection:
                    for step in handshake:
                        step(connection, secret)
                    Thread(target=self._write, args=(self._connection(),), daemon=True).start()
                    while True:
                        receiver(self, connection.recv())
        finally:
            self._outbox.put(None)
            receiver(self, None)

    def _write(self, connection: Connection) -> None:
        with connection, suppress(OSError):
            for data in iter(self._outbox.get, None):
                connection.send_bytes(data)
        self.close()

    def _connection(self) -> Connection:
        return Connection(self._socket.dup().detach())


class Listener:
    def __init__(self, secret: bytes, receiver: Receiver) -> None:
        self._socket = socket.create_server((_HOST, 0))
        self.port: int = self._socket.getsockname()[1]
        self._links: set[Link] = set()
        self._closed = False
        self._receiver = receiver
        self._thread = Thread(target=self._accept, args=(secret,), daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed = True
        # Closing a socket does not wake a thread that is waiting to accept on it.
        with suppress(OSError):
            socket.create_connection((_HOST, self.port)).close()
        self._thread.join()
        for link in list(self._links):
            link.close()

    def _accept(self, secret: bytes) -> None:
        with self._socket:
            while not self._closed:
                self._links.add(Link(self._socket.accept()[0], secret, self._receive))

    def _receive(self, link: Link, message: Any) -> None:
        if message is None:
            self._links.discard(link)
        self._receiver(link, message)
