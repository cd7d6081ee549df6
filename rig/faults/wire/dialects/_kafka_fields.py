"""Steps through a Kafka message, given the layout of its fields."""

import struct
from collections.abc import Callable, Sequence
from typing import TypeAlias

from rig.faults.wire.conversation import LOOPBACK
from rig.faults.wire.stream import Unreadable

TEXT = "a string or, in a flexible version, bytes"
ADDRESS = "a host and a port"

Layout: TypeAlias = Sequence["int | str | Layout"]
"""A number is that many bytes, and a list within the layout is an array of structures."""


def varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + varint(value >> 7)


class Fields:
    def __init__(self, data: bytes, at: int, flexible: bool) -> None:
        self.data = data
        self.at = at
        self.flexible = flexible
        self.addresses: list[tuple[int, int, str, int]] = []

    def fixed(self, size: int) -> bytes:
        self.at += size
        if self.at > len(self.data):
            raise Unreadable("a field runs past the end of its message")
        return self.data[self.at - size : self.at]

    def varint(self) -> int:
        value = 0
        for shift in range(0, 35, 7):
            byte = self.data[self.at]
            self.at += 1
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
        raise Unreadable("a number does not end")

    def length(self, classic_size: int) -> int:
        """Read the length of a string or an array, which is -1 for null."""
        if self.flexible:
            return self.varint() - 1
        return int.from_bytes(self.fixed(classic_size), signed=True)

    def text(self) -> bytes:
        return self.fixed(max(self.length(2), 0))

    def tags(self) -> None:
        for _ in range(self.varint() if self.flexible else 0):
            self.varint()
            self.fixed(self.varint())

    def skip(self, layout: Layout) -> None:
        for field in layout:
            if isinstance(field, int):
                self.fixed(field)
            elif field == TEXT:
                size = max(self.length(2), 0)
                self.at += size
            elif field == ADDRESS:
                start, host = self.at, self.text().decode()
                port = int.from_bytes(self.fixed(4), signed=True)
                self.addresses.append((start, self.at, host, port))
            else:
                for _ in range(self.length(4)):
                    self.skip(field)
                    self.tags()

    def rerouted(self, route: Callable[[str, int], int]) -> bytes:
        """Return the message with each address that was skipped changed to one of the proxy's."""
        size = varint(len(LOOPBACK) + 1) if self.flexible else struct.pack("!h", len(LOOPBACK))
        parts, copied = [], 0
        for start, end, host, port in self.addresses:
            if host and port > 0:  # A coordinator that is not known yet has no address.
                address = size + LOOPBACK.encode() + struct.pack("!i", route(host, port))
                parts += [self.data[copied:start], address]
                copied = end
        return b"".join([*parts, self.data[copied:]])
