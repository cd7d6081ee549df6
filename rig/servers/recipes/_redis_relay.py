"""A local port through which a namespace reaches a user's Redis.

It shows the rig each command, and so which keys are the namespace's own. It also swaps a throwaway
password for the user's, which therefore never leaves this process.
"""

import asyncio
import shlex
import socket
import ssl
import threading
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from typing import Self

from rig.servers import urls
from rig.servers.passwords import throwaway_password


class Relay:
    def __init__(self, url: str, on_command: Callable[[Sequence[bytes]], None]) -> None:
        self._on_command = on_command
        self._upstream = urls.address(url, 6379)
        self._tls = _tls(url) if url.startswith("rediss:") else None
        user, password = urls.credentials(url)
        throwaway = throwaway_password() if password else ""
        self._swaps = {throwaway.encode(): password.encode()} if password else {}
        self._listener = socket.create_server((urls.LOOPBACK, 0))
        url = urls.with_address(url, *self._listener.getsockname())
        url = urls.with_credentials(url, user, throwaway).replace("rediss:", "redis:", 1)
        tls_options = [name for name, _ in urls.options(url) if name.startswith("ssl_")]
        self.url = urls.with_options(url, without=tls_options)

    def __enter__(self) -> Self:
        self._loop, self._stop = asyncio.new_event_loop(), asyncio.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve())

    async def _serve(self) -> None:
        with closing(await asyncio.start_server(self._connect, sock=self._listener)):
            await self._stop.wait()

    async def _connect(self, requests: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        # An end of either side, or of the relay, closes both.
        with suppress(OSError, asyncio.CancelledError), closing(client):
            replies, server = await asyncio.open_connection(*self._upstream, ssl=self._tls)
            with closing(server):
                forwarding = asyncio.create_task(self._forward(requests, server))
                try:
                    while data := await replies.read(1 << 16):
                        client.write(data)
                        await client.drain()
                finally:
                    forwarding.cancel()

    async def _forward(self, requests: asyncio.StreamReader, server: asyncio.StreamWriter) -> None:
        with suppress(OSError, EOFError, ValueError), closing(server):
            while True:
                if not (command := await _read_command(requests)):
                    continue
                self._on_command(command)
                if command[0].upper() in (b"AUTH", b"HELLO"):
                    command = [self._swaps.get(word, word) for word in command]
                words = (b"$%d\r\n%b\r\n" % (len(word), word) for word in command)
                server.write(b"*%d\r\n%b" % (len(command), b"".join(words)))
                await server.drain()


async def _read_command(stream: asyncio.StreamReader) -> list[bytes]:
    line = await stream.readuntil(b"\n")
    if not line.startswith(b"*"):
        return [word.encode("latin-1") for word in shlex.split(line.decode("latin-1"))]
    command = []
    for _ in range(int(line[1:])):
        length = int((await stream.readuntil(b"\n"))[1:])
        command.append((await stream.readexactly(length + 2))[:-2])
    return command


def _tls(url: str) -> ssl.SSLContext:
    """The options are those of redis-py's URLs."""
    options = dict(urls.options(url))
    context = ssl.create_default_context(
        cafile=options.get("ssl_ca_certs"), capath=options.get("ssl_ca_path")
    )
    unverified = options.get("ssl_cert_reqs") == "none"
    if unverified or options.get("ssl_check_hostname", "").lower() in ("0", "false", "no"):
        context.check_hostname = False
    if unverified:
        context.verify_mode = ssl.CERT_NONE
    if certificate := options.get("ssl_certfile"):
        context.load_cert_chain(
            certificate, options.get("ssl_keyfile"), options.get("ssl_password")
        )
    return context
