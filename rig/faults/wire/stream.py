"""One direction of a connection, read a message at a time and forwarded in bulk."""

from collections.abc import Callable
from contextlib import suppress

MAX_MESSAGE = 1 << 30
MAX_LINE = 1 << 16
CHUNK = 120 * 1024  # Below the size at which malloc turns to mmap for each read.


class Unreadable(Exception):
    """The bytes are not the protocol that the dialect knows."""


def checked(length: int, least: int = 0) -> int:
    """Return a length that was read from the wire, if it is believable."""
    if not least <= length <= MAX_MESSAGE:
        raise Unreadable(f"a frame claims to have {length} bytes")
    return length


class Stream:
    """Lets a dialect read as if from a file, and raises EOFError at the end.

    What has been read since the last `accept` or `take` is the current message, and none of it
    has been sent. Accepted messages go out together just before the stream waits for more.
    """

    def __init__(self, receive: Callable[[int], bytes], send: Callable[[bytes], None]) -> None:
        self._receive = receive
        self.send = send
        self.data = b""
        self.at = 0
        self.abandoned = False
        """Set from outside to make a waiting dialect give up."""
        # data[_unsent:_start] is accepted, and the current message is _held + data[_start:at].
        self._unsent = self._start = 0
        self._held: list[bytes] = []
        self._outgoing: list[bytes] = []

    def need(self, count: int) -> None:
        """Wait until `data` has `count` bytes from `at`. Memory grows only as they arrive."""
        missing = self.at + count - len(self.data)
        if missing <= 0:
            return
        checked(count)
        self.flush()
        if self.at > self._start:
            self._held.append(self.data[self._start : self.at])
        parts = [self.data[self.at :]] if missing < count else []
        try:
            while missing > 0:
                if not (part := self._receive(CHUNK)):
                    raise EOFError
                parts.append(part)
                missing -= len(part)
                if self.abandoned:
                    raise Unreadable("the other direction could not be read")
        finally:
            self.data = b"".join(parts)
            self.at = self._start = self._unsent = 0

    def peek(self, count: int) -> bytes:
        self.need(count)
        return self.data[self.at : self.at + count]

    def read(self, count: int) -> bytes:
        self.skip(count)
        return self.data[self.at - count : self.at]

    def skip(self, count: int) -> None:
        if self.at + count > len(self.data):
            self.need(count)
        self.at += count

    def line(self) -> bytes:
        """Read up to the next line feed, and return what came before the line's ending."""
        while (end := self.data.find(b"\n", self.at)) < 0:
            if (have := len(self.data) - self.at) > MAX_LINE:
                raise Unreadable("a line does not end")
            self.need(have + 1)
        start, self.at = self.at, end + 1
        return self.data[start:end].removesuffix(b"\r")

    def relay(self, count: int) -> None:
        """Skip `count` bytes; if they are many, forward them as they come."""
        while count > CHUNK and count > (have := len(self.data) - self.at):
            self.at += have
            count -= have
            self.accept()
            self.need(1)
        self.skip(count)

    def accept(self) -> None:
        """Forward the current message as it is."""
        if self._held:
            self._outgoing += self._held
            self._held = []
        self._start = self.at

    def take(self) -> bytes:
        """Remove the current message from the stream, and return it."""
        if self._unsent < self._start:
            self._outgoing.append(self.data[self._unsent : self._start])
        message = b"".join([*self._held, self.data[self._start : self.at]])
        self._held = []
        self._unsent = self._start = self.at
        return message

    def replace(self, message: bytes) -> None:
        """Make `message` the current message, in place of what was read."""
        self.take()
        self._held = [message]
        self.data = self.data[self.at :]
        self.at = self._start = self._unsent = 0

    def reread(self, message: bytes) -> None:
        """Like `replace`, but leave `message` to be read."""
        self.replace(b"")
        self.data = message + self.data

    def flush(self) -> None:
        accepted = self.data[self._unsent : self._start]
        self._unsent = self._start
        if self._outgoing:
            outgoing, self._outgoing = self._outgoing, []
            accepted = b"".join([*outgoing, accepted])
        if accepted:
            self.send(accepted)

    def pass_rest(self) -> None:
        """Forward everything from the current message to the end, unread."""
        self.abandoned = False
        with suppress(EOFError):
            while True:
                self.at = len(self.data)
                self.accept()
                with suppress(Unreadable):
                    self.need(1)
