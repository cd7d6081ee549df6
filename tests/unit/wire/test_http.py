"""Faults at the rig's HTTP endpoint, which needs no server to be installed."""

from contextlib import closing
from functools import partial
from http.client import HTTPConnection

import pytest

from rig.faults.wire import Action, Proxy
from rig.qualify.catalogue.outages import kept_armed
from rig.servers.recipes._http_api import Api


@pytest.fixture
def api():
    with Api() as api:
        yield api


@pytest.fixture
def proxy(api):
    with Proxy("http", "127.0.0.1", api.port) as proxy:
        yield proxy


@pytest.fixture
def status_of(proxy):
    def status_of(method):
        client.request(method, "/rows", b"{}")
        with client.getresponse() as response:
            response.read()
            return response.status

    with closing(HTTPConnection("127.0.0.1", proxy.port, timeout=30)) as client:
        yield status_of


def test_an_error_after_the_effect_is_proven_by_the_effect(api, proxy, status_of):
    fault = proxy.arm("http.POST", Action.ERROR_AFTER)
    assert status_of("POST") == 504
    assert fault.fired
    assert api.bodies() == {"rows": [b"{}"]}


def test_a_request_that_the_server_turns_down_proves_no_error_after_it(proxy, status_of):
    fault = proxy.arm("http.PATCH", Action.ERROR_AFTER)
    assert status_of("PATCH") == 405
    assert not fault.fired
    assert status_of("POST") == 200


def test_a_client_that_retries_without_a_pause_is_refused_until_the_end(api, proxy, status_of):
    with kept_armed(partial(proxy.arm, "http.POST", Action.ERROR)):
        assert {status_of("POST") for _ in range(500)} == {500}
    assert api.bodies() == {}
    assert status_of("POST") == 200
