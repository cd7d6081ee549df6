"""A socket that several threads can use and end, and whose failures mean only that it is over."""

import selectors
import socket
import struct
from contextlib import suppress
from threading import Lock

_LINGER_NOT = struct.pack("ii", 1, 0)


def is_readable(sock: socket.socket) -> bool:
    with selectors.PollSelector() as selector:
        selector.register(sock, selectors.EVENT_READ)
        return bool(selector.select(0))


class Endpoint:
    def __init__(self, sock: socket.socket) -> None:
        sock.settimeout(None)
        with suppress(OSError):
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket = sock
        # Without these, a descriptor could be closed and reused under a thread about to use it.
        self._sending = Lock()
        self._ending = Lock()

    def receive(self, limit: int) -> bytes:
        try:
            return self._socket.recv(limit)
        except OSError:
            return b""

    def send(self, data: bytes) -> None:
        with self._sending:
            try:  # noqa: SIM105 (`suppress` is measurably slower)
                self._socket.sendall(data)
            except OSError:
                pass

    def is_idle(self) -> bool:
        """Whether the peer is still connected, and all that it sent has been read."""
        with self._ending:
            return self._socket.fileno() >= 0 and not is_readable(self._socket)

    def shut(self, how: int = socket.SHUT_RDWR) -> None:
        """End the connection, and wake any thread that waits on it."""
        with self._ending, suppress(OSError):
            self._socket.shutdown(how)

    def close(self) -> None:
        """Only the thread that receives may call this, unless that thread has finished."""
        self.shut()
        with self._sending, self._ending:
            self._socket.close()

    def reset(self) -> None:
        """Close with RST. If a send is stuck because the peer does not read, FIN comes first."""
        with self._ending, suppress(OSError):
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _LINGER_NOT)
        if self._sending.acquire(timeout=1):
            with self._ending:
                self._socket.close()
            self._sending.release()
        self.close()
