"""Each action does the same thing on every store, as its real driver and server see it."""

import json
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from rig.faults.wire import Action
from tests.wire.clients import CLIENTS

ANY_DRIVER_ERROR = Exception


@pytest.fixture(params=CLIENTS)
def case(request, tap):
    store = request.param
    namespace = request.getfixturevalue(store)
    proxy, url = tap(namespace)
    where = (getattr(namespace, "bucket", namespace.name), namespace.options)
    direct = CLIENTS[store](namespace.direct_url, *where)
    direct.create(namespace)
    client = CLIENTS[store](url, *where)

    def write(key):
        with client.connect() as connection:
            client.write(connection, key)

    return SimpleNamespace(
        proxy=proxy, client=client, write=write, count=direct.count, job=[store, url, *where]
    )


@pytest.mark.parametrize(("action", "landed"), [("kill-before", 1), ("kill-after", 2)])
def test_a_kill_lands_on_its_side_of_the_second_commit(case, action, landed):
    command = [sys.executable, "-m", "tests.wire.clients"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, text=True) as child:
        fault = case.proxy.arm(case.client.commit, action, nth=2, kill=child.kill)
        child.communicate(json.dumps(case.job), timeout=60)
    case.proxy.settle()
    assert child.returncode == -signal.SIGKILL
    assert fault.fired
    assert (fault.request.nth, fault.request.commit_like) == (2, True)
    assert case.count() == landed


def test_cutting_faults_fail_the_client_whether_or_not_the_server_acted(case):
    steps = [(Action.DROP_REQUEST, 0), (Action.RESET, 0), (Action.DROP_REPLY, 1)]
    for key, (action, landed) in enumerate(steps):
        fault = case.proxy.arm(case.client.commit, action)
        with pytest.raises(ANY_DRIVER_ERROR):
            case.write(key)
        assert fault.fired, fault
        case.proxy.settle()
        assert case.count() == landed, fault


@pytest.mark.parametrize("case", ["postgres", "mysql", "redis"], indirect=True)
def test_an_outage_cuts_every_request_until_it_is_released(case):
    fault = case.proxy.arm(case.client.commit, Action.OUTAGE)
    for key in range(3):
        with pytest.raises(ANY_DRIVER_ERROR):
            case.write(key)
    assert fault.fired
    assert case.count() == 0
    fault.release()
    case.write(3)
    assert case.count() == 1


def test_a_late_request_lands_when_released_and_never_if_disarmed(case):
    for key, release in enumerate([False, True]):
        fault = case.proxy.arm(case.client.commit, Action.LATE)
        with pytest.raises(ANY_DRIVER_ERROR):
            case.write(key)
        assert fault.fired
        case.proxy.settle()
        assert case.count() == 0
        if release:
            assert fault.release()
        case.proxy.disarm()
        case.proxy.settle()
    assert case.count() == 1


def test_an_error_fails_one_write_and_leaves_the_connection_usable(case):
    with case.client.connect() as connection:
        case.client.write(connection, 0)
        fault = case.proxy.arm(case.client.commit, Action.ERROR)
        with pytest.raises(ANY_DRIVER_ERROR, match=r"on purpose|Unknown broker error"):
            case.client.write(connection, 1)
        case.client.write(connection, 2)
    assert fault.fired
    assert case.count() == 2
    assert len({r.connection for r in case.proxy.requests if r.name == case.client.commit}) == 1


@pytest.mark.parametrize(
    ("case", "error"),
    [("postgres", "SerializationFailure"), ("mysql", "1213"), ("cassandra", "WriteTimeout")],
    indirect=["case"],
)
def test_a_transient_error_undoes_the_write_and_its_retry_lands(case, error):
    fault = case.proxy.arm(case.client.commit, Action.TRANSIENT_ERROR)
    with case.client.connect() as connection:
        with pytest.raises(ANY_DRIVER_ERROR) as raised:
            case.client.write(connection, 1)
        assert error in repr(raised.value)
        assert fault.fired
        assert case.count() == 0
        case.client.write(connection, 1)
    assert case.count() == 1


def test_delays_end_with_the_write_delivered(case):
    with ThreadPoolExecutor(1) as pool:
        for key, action in enumerate([Action.HOLD, Action.BLACK_HOLE]):
            fault = case.proxy.arm(case.client.commit, action)
            writing = pool.submit(case.write, key)
            try:
                assert fault.wait(30)
                assert case.count() == key
                assert not writing.done()
            finally:
                fault.release()
            writing.result(30)
    fault = case.proxy.arm(case.client.commit, Action.LATENCY, seconds=0.05)
    with case.client.connect() as connection:
        case.client.write(connection, 2)
        assert time.time() - fault.fired_at >= 0.05
        fault.release()
    assert case.count() == 3
