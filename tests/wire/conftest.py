from contextlib import ExitStack

import pytest

from rig.faults.wire import Proxy


@pytest.fixture
def tap():
    """Puts a proxy before a namespace, and fails the test if any traffic could not be read."""
    proxies = []

    def start(namespace):
        address = namespace.host, namespace.port
        proxy = stack.enter_context(Proxy(namespace.server.name, *address, namespace=namespace))
        proxies.append(proxy)
        return proxy, namespace.url_via(proxy.port)

    with ExitStack() as stack:
        yield start
    assert [proxy.unreadable for proxy in proxies if proxy.unreadable] == []
