import socket
import threading
import time

import pytest


@pytest.fixture
def hermetic(monkeypatch):
    """Fail a test that starts a thread, opens a socket, sleeps or reads the wall clock."""

    def refuse(*arguments, **options):
        pytest.fail("The harness used a thread, a socket, a sleep or the wall clock.")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    monkeypatch.setattr(socket.socket, "__init__", refuse)
    for name in ("sleep", "time", "time_ns"):
        monkeypatch.setattr(time, name, refuse)
