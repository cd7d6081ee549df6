"""The transaction requests that confluent-kafka has no call for, encoded by kafka-python."""

import socket
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from rig.servers.recipes._kafka_python import (
    DescribeTransactionsRequest,
    EndTxnRequest,
    FindCoordinatorRequest,
    InitProducerIdRequest,
    ListTransactionsRequest,
    MetadataRequest,
    errors,
)
from rig.servers.recipes._kafka_requests import exchange

_BUSY = {14, 15, 16, 51}
"""The coordinator is loading, absent or elsewhere, or is still ending the last transaction."""
_NOT_OPEN = {47, 48, 49, 90}
"""The producer is fenced or forgotten, or its transaction has ended the other way."""
_UNKNOWN_ID = 105
_TRANSACTION_COORDINATOR = 1


@dataclass(frozen=True, slots=True)
class Transaction:
    """A producer's transactions all have its id and epoch. Only `started` tells them apart."""

    transactional_id: str
    producer_id: int
    epoch: int
    started: int


class Transactions:
    """Raises TimeoutError or another OSError when a broker gives no answer within `timeout`."""

    def __init__(self, url: str, timeout: float) -> None:
        addresses = (address.strip().rpartition(":") for address in url.split(","))
        self._bootstrap = [(host.strip("[]"), int(port)) for host, _, port in addresses]
        self._timeout = timeout
        self._sockets: dict[tuple[str, int], socket.socket] = {}
        self._coordinators: dict[str, tuple[str, int]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._coordinators.clear()
        while self._sockets:
            self._sockets.popitem()[1].close()

    def describe(self, transactional_id: str) -> tuple[str, Transaction]:
        """Return the state and the identity of this id's latest transaction."""
        request = DescribeTransactionsRequest[0](transactional_ids=[transactional_id])
        found = self._ask(transactional_id, request, lambda reply: reply.transaction_states[0])
        if found.error_code != _UNKNOWN_ID:
            _check(found)
        identity = found.producer_id, found.producer_epoch, found.transaction_start_time_ms
        return found.transaction_state, Transaction(transactional_id, *identity)

    def end(self, transaction: Transaction, commit: bool) -> bool:
        """End whichever transaction the producer has open. Return False if the broker refuses."""
        # From version 5 the broker would raise the epoch, which librdkafka does not expect.
        request = EndTxnRequest[3](
            transactional_id=transaction.transactional_id,
            producer_id=transaction.producer_id,
            producer_epoch=transaction.epoch,
            committed=commit,
        )
        reply = self._ask(transaction.transactional_id, request)
        return reply.error_code not in _NOT_OPEN and bool(_check(reply))

    def fence(self, transactional_id: str) -> None:
        """Abort what is open, and shut its producer out. librdkafka takes 500 ms to do the same."""
        request = InitProducerIdRequest[4](
            transactional_id=transactional_id,
            transaction_timeout_ms=1000,
            producer_id=-1,
            producer_epoch=-1,
        )
        _check(self._ask(transactional_id, request))

    def ongoing(self) -> Iterator[str]:
        """Yield the id of every open transaction in the cluster."""
        request = ListTransactionsRequest[0](state_filters=["Ongoing"], producer_id_filters=[])
        metadata = MetadataRequest[9](topics=[], allow_auto_topic_creation=False)
        for broker in self._ask_any(metadata).brokers:
            listed = self._patiently(partial(self._exchange, (broker.host, broker.port), request))
            yield from (state.transactional_id for state in _check(listed).transaction_states)

    def _ask(
        self, name: str, request: Any, part: Callable[[Any], Any] = lambda reply: reply
    ) -> Any:
        def attempt() -> Any:
            if name not in self._coordinators:
                find = FindCoordinatorRequest[3](key=name, key_type=_TRANSACTION_COORDINATOR)
                if (found := self._ask_any(find)).error_code:
                    return found
                self._coordinators[name] = found.host, found.port
            reply = part(self._exchange(self._coordinators[name], request))
            if reply.error_code in _BUSY:
                del self._coordinators[name]
            return reply

        return self._patiently(attempt)

    def _patiently(self, attempt: Callable[[], Any]) -> Any:
        deadline = time.monotonic() + self._timeout
        while (reply := attempt()).error_code in _BUSY:
            if time.monotonic() > deadline:
                raise TimeoutError(
                    f"Waited {self._timeout:g} s for Kafka's transaction coordinator."
                )
            time.sleep(0.005)
        return reply

    def _ask_any(self, request: Any) -> Any:
        for address in self._bootstrap[:-1]:
            with suppress(OSError):
                return self._exchange(address, request)
        return self._exchange(self._bootstrap[-1], request)

    def _exchange(self, address: tuple[str, int], request: Any) -> Any:
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            if address not in self._sockets:
                self._sockets[address] = socket.create_connection(address, self._timeout)
            reply = exchange(self._sockets[address], request)
            on_failure.pop_all()
            return reply


def _check(reply: Any) -> Any:
    if reply.error_code:
        raise errors.for_code(reply.error_code)()
    return reply
