"""The proxy's own behaviour, with the test at both ends of it."""

import socket
import threading
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from multiprocessing import get_context

import psutil
import pytest

from rig.faults.wire import Action, Proxy

TLS_HELLO = b"\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03" + bytes(range(200))


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(30)
        yield listener


@pytest.fixture
def connect(listener):
    def connect(dialect="redis"):
        proxy = stack.enter_context(Proxy(dialect, *listener.getsockname()))
        client = stack.enter_context(socket.create_connection(("127.0.0.1", proxy.port), 30))
        server = stack.enter_context(listener.accept()[0])
        server.settimeout(30)
        return proxy, client, server

    with ExitStack() as stack:
        yield connect


def carry(sender, data, receiver):
    sender.sendall(data)
    with receiver.makefile("rb") as incoming:
        assert incoming.read(len(data)) == data


@pytest.mark.parametrize(
    "dialect", ["postgres", "mysql", "redis", "s3", "kafka", "cassandra", "mongo"]
)
def test_tls_passes_untouched_and_is_flagged(connect, dialect):
    proxy, client, server = connect(dialect)
    fault = proxy.arm("*", Action.RESET)
    for _ in range(2):
        carry(client, TLS_HELLO, server)
        carry(server, TLS_HELLO, client)
    proxy.clear()
    assert "connection 1 passed unread" in proxy.unreadable
    assert not fault.fired


def test_postgres_that_agrees_to_encrypt_is_flagged(connect):
    proxy, client, server = connect("postgres")
    carry(client, b"\0\0\0\x08\x04\xd2\x16\x2f", server)
    carry(server, b"S", client)
    carry(client, TLS_HELLO, server)
    assert "agreed to encrypt" in proxy.unreadable


def test_the_log_numbers_requests_until_it_is_cleared(connect):
    proxy, client, server = connect()
    carry(client, b"SET\r\nPING\r\nGET\r\nSET\r\n", server)
    assert [(r.name, r.nth, r.number, r.connection) for r in proxy.requests] == [
        ("redis.SET", 1, 1, 1),
        ("redis.PING", 1, 0, 1),
        ("redis.GET", 1, 2, 1),
        ("redis.SET", 2, 3, 1),
    ]
    assert proxy.connections == 1
    proxy.clear()
    carry(client, b"GET\r\n", server)
    assert proxy.counts == {"redis.GET": 1}
    assert str(proxy.requests[0]) == "request 1 (redis.GET)"


def test_requests_before_the_victim_are_delivered_and_those_after_are_not(connect):
    proxy, client, server = connect()
    proxy.arm("*", Action.DROP_REQUEST, nth=2)
    client.sendall(b"PING\r\nGET a\r\nGET b\r\nGET c\r\n")
    assert client.recv(1) == b""
    server.sendall(b"+PONG\r\n$-1\r\n")
    assert server.makefile("rb").read() == b"PING\r\nGET a\r\n"


def test_a_reset_is_a_reset(connect):
    proxy, client, _ = connect()
    proxy.arm("redis.SET", "reset")
    client.sendall(b"SET\r\n")
    with pytest.raises(ConnectionResetError):
        client.recv(1)


def test_kill_after_is_not_proven_unless_the_server_answers(connect):
    proxy, client, server = connect()
    kills = []
    fault = proxy.arm("redis.SET", Action.KILL_AFTER, kill=lambda: kills.append(1))
    carry(client, b"SET\r\n", server)
    server.close()
    assert not fault.fired
    assert not kills
    assert "the server never answered request 1 (redis.SET)" in str(fault)


def test_a_kill_that_raises_is_no_proof(connect):
    proxy, client, _ = connect()
    fault = proxy.arm("redis.SET", Action.KILL_BEFORE, kill=lambda: 1 / 0)
    client.sendall(b"SET\r\n")
    assert not fault.wait(30)
    assert "ZeroDivisionError" in str(fault)


def test_an_error_that_cannot_be_phrased_does_not_fire(connect):
    proxy, client, server = connect()
    fault = proxy.arm("redis.MULTI", Action.ERROR)
    carry(client, b"MULTI\r\n", server)
    assert not fault.fired


def test_a_disarmed_fault_says_how_many_requests_came(connect):
    proxy, client, server = connect()
    fault = proxy.arm("redis.SET", Action.RESET, nth=2)
    carry(client, b"SET\r\n", server)
    proxy.disarm()
    carry(client, b"SET\r\n", server)
    assert str(fault) == "reset at redis.SET number 2 has not fired: it was disarmed after 1 came"


def test_a_late_request_is_not_answered_by_a_server_that_has_hung_up(connect):
    proxy, client, server = connect()
    fault = proxy.arm("redis.SET", Action.LATE)
    client.sendall(b"SET\r\n")
    assert fault.wait(30)
    server.close()
    assert not fault.release()


def test_a_black_hole_of_a_given_length_ends_by_itself(connect):
    proxy, client, server = connect()
    fault = proxy.arm("redis.SET", Action.BLACK_HOLE, seconds=0.05)
    carry(client, b"SET\r\n", server)
    assert fault.fired


def test_a_server_that_is_down_resets_its_clients(listener):
    with Proxy("redis", *listener.getsockname()) as proxy:
        listener.close()
        with pytest.raises(ConnectionResetError), socket.socket() as client:  # noqa: PT012
            client.connect(("127.0.0.1", proxy.port))
            client.recv(1)


def close_in_the_middle_of_faults(server):
    """Return how many descriptors that leaves open."""
    descriptors = psutil.Process().num_fds()
    with ExitStack() as clients, Proxy("redis", *server) as proxy:
        for action in (Action.LATE, Action.HOLD, Action.BLACK_HOLE):
            fault = proxy.arm("redis.SET", action)
            client = clients.enter_context(socket.create_connection(("127.0.0.1", proxy.port)))
            client.sendall(b"SET\r\n")
            assert fault.wait(30)
        threads = [thread for thread in threading.enumerate() if "rig-wire" in thread.name]
    for thread in threads:
        thread.join(30)
        assert not thread.is_alive()
    return psutil.Process().num_fds() - descriptors


def test_closing_leaves_no_thread_or_socket_even_in_the_middle_of_faults(listener):
    # In a new process, where no other test's drivers open and close sockets meanwhile.
    with ProcessPoolExecutor(1, get_context("spawn")) as apart:
        assert apart.submit(close_in_the_middle_of_faults, listener.getsockname()).result() == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("kafka.Endtxn", "reset"), "the nearest is 'kafka.EndTxn'"),
        (("EndTxn", "reset"), "look like 'kafka.OPERATION'"),
        (("kafka.EndTxn", "explode"), "choose from kill-before"),
        (("kafka.EndTxn", "kill-after"), "needs kill="),
        (("kafka.EndTxn", "latency"), "needs seconds="),
        (("kafka.EndTxn", "reset", 0), "counted from 1"),
    ],
)
def test_a_fault_that_could_never_fire_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        Proxy("kafka", "127.0.0.1", 1).arm(*arguments)
