"""A pipeline's input over HTTP: webhooks, each of which is sent until it gets a 2xx."""

import itertools
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from selectors import EVENT_READ, DefaultSelector
from urllib.parse import quote

import msgspec

from rig.adapters._input import REPEATED_INPUT, Message
from rig.adapters._queued_input import QueuedInput, Writer
from rig.servers.urls import LOOPBACK

_REPLY_SECONDS = 10
_RETRY_SECONDS = 0.05
_DOUBLED_EVERY, _REPEATED_EVERY = 4, 7


class Input(QueuedInput):
    features = (REPEATED_INPUT,)
    has_position = False
    takes_codec = True
    largest_batch = 1
    largest_backlog = 100
    name = "/"

    def create(self) -> None:
        self.name = f"/{self.name.lstrip('/')}"

    def writers(self) -> int:
        return self.feeding.partitions

    def connect(self, number: int) -> Writer:
        return _Sender(self, number)

    def flush(self) -> None:
        """It is the pipeline that takes the messages, and it may be down."""
        self.send(())

    @contextmanager
    def held(self) -> Iterator[None]:
        """A sender that is in doubt just sends again."""
        yield


class _Sender(Writer):
    def __init__(self, input: Input, number: int) -> None:
        self._input, self._number = input, number
        self._deliveries, self._turns = itertools.count(1), itertools.count(number)
        self._to_repeat: deque[tuple[Message, str]] = deque()

    def commit(self, messages: Sequence[Message]) -> None:
        [message] = messages
        count, repeats = next(self._deliveries), REPEATED_INPUT in self._input.feeding.features
        id = f"{self._number}-{count}"
        # A repeat would make good a row that the fault has lost.
        if self._input.feeding.is_under_fault():
            repeats = False
            self._to_repeat.clear()
        self._deliver(message, id, copies=2 if repeats and count % _DOUBLED_EVERY == 2 else 1)
        if repeats and count % _REPEATED_EVERY == 1:
            self._to_repeat.append((message, id))
        elif self._to_repeat and count % _REPEATED_EVERY == 3:
            self._deliver(*self._to_repeat.popleft(), copies=1)

    def _deliver(self, message: Message, id: str, copies: int) -> None:
        body = message.value or b""
        while not self._input.closed.is_set():
            statuses = self._post(body, id, copies)
            if any(200 <= status < 300 for status in statuses):
                return
            if any(400 <= status < 500 for status in statuses) and self._is_poison(body):
                return  # It is right to turn that away for good.
            self._input.closed.wait(_RETRY_SECONDS)

    def _is_poison(self, body: bytes) -> bool:
        try:
            msgspec.json.decode(body)
        except msgspec.DecodeError, UnicodeError:
            return not self._input.feeding.shape.decode
        return False

    def _post(self, body: bytes, id: str, copies: int) -> list[int]:
        """Send the copies at the same moment, and return the statuses that come back."""
        input, statuses = self._input, []
        ports = input.feeding.ports()
        headers = {"Content-Type": "application/json", "Webhook-Id": id, "Idempotency-Key": id}
        with ExitStack() as cleanup:
            try:
                connections = []
                for _ in range(copies):
                    port = ports[next(self._turns) % len(ports)]
                    connection = HTTPConnection(LOOPBACK, port, timeout=_REPLY_SECONDS)
                    cleanup.enter_context(closing(connection)).connect()
                    connections.append(connection)
                input.fresh_at = time.time()
                for connection in connections:
                    connection.request("POST", quote(input.name, "/?&=%"), body, headers)
                for connection in connections:
                    self._await_reply(connection)
                    reply = connection.getresponse()
                    statuses.append(reply.status)
                    reply.read()
                refused = statuses[0] >= HTTPStatus.MULTIPLE_CHOICES
                input.trouble = f"It answers {statuses[0]} to POST {input.name}." * refused
            except ConnectionRefusedError:
                input.trouble = "It does not listen on RIG_PORT."
            except OSError, HTTPException:
                input.trouble = f"It gives no answer to POST {input.name}."
        return statuses

    def _await_reply(self, connection: HTTPConnection) -> None:
        """A sender gives up on a frozen process as soon as another has taken its place."""
        deadline = time.monotonic() + _REPLY_SECONDS
        with DefaultSelector() as selector:
            selector.register(connection.sock, EVENT_READ)
            while not selector.select(_RETRY_SECONDS):
                is_replaced = connection.port not in self._input.feeding.ports()
                if is_replaced or time.monotonic() > deadline:
                    raise TimeoutError
