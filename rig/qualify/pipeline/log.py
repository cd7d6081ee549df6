"""What a pipeline prints: kept within a limit, and without passwords."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO

_HEAD_BYTES, _TAIL_BYTES = 2_000_000, 200_000
_LONGEST_SECRET = 1000


class Log:
    """A file with the start and the end of what one instance printed, over all its restarts."""

    def __init__(self, path: Path, redact: Callable[[str], str]) -> None:
        self._path, self._redact = path, redact
        self._lock = threading.Lock()
        self._size = path.stat().st_size if path.exists() else 0
        self._tail = b""
        self._pumps: list[threading.Thread] = []

    def follow(self, pipe: IO[bytes], hear: Callable[[str], None] = lambda text: None) -> None:
        pump = threading.Thread(target=self._pump, args=(pipe, hear), daemon=True)
        self._pumps = [*filter(threading.Thread.is_alive, self._pumps), pump]
        pump.start()

    def remark(self, text: str) -> None:
        self._add(f"[rig] {text}\n".encode())

    def close(self) -> None:
        for pump in self._pumps:
            pump.join(2)  # Only a process that hid from the rig could still hold the pipe.
        if self._tail:
            self._write(b"\n[rig] The log is too long; its middle is left out.\n" + self._tail)
            self._tail = b""

    def _pump(self, pipe: IO[bytes], hear: Callable[[str], None]) -> None:
        held = ""
        with pipe:
            while chunk := os.read(pipe.fileno(), 1 << 20):
                text = self._redact(held + chunk.decode(errors="surrogateescape"))
                hear(text)
                # The end of an unfinished line may be half of a password.
                cut = max(text.rfind("\n") + 1, len(text) - _LONGEST_SECRET)
                self._add(text[:cut].encode(errors="surrogateescape"))
                held = text[cut:]
                if self._tail and len(chunk) >= 1 << 15:
                    time.sleep(0.002)  # A flood must leave the proxies their share of the GIL.
        self._add(held.encode(errors="surrogateescape"))

    def _add(self, data: bytes) -> None:
        with self._lock:
            if self._size < _HEAD_BYTES:
                self._size += len(data)
                self._write(data)
            else:
                self._tail = (self._tail + data)[-_TAIL_BYTES:]

    def _write(self, data: bytes) -> None:
        # A full disk must not block the pipeline, which would look like a hang. The history fails.
        with suppress(OSError), self._path.open("ab") as file:
            file.write(data)
