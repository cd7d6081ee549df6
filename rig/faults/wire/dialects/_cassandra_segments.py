"""The checksummed segments in which Cassandra's protocol carries messages from version 5."""

import struct
import zlib

from rig.faults.wire.stream import Stream, Unreadable, checked

HEADER = struct.Struct("!BBhBi")
"""A message's version, flags, stream, opcode and length."""

_MAX_PAYLOAD = (1 << 17) - 1
_SELF_CONTAINED = 1 << 17
_CRC32_START = zlib.crc32(b"\xfa\x2d\x55\xca")


def _crc24(data: bytes) -> bytes:
    crc = 0x875060
    for byte in data:
        crc ^= byte << 16
        for _ in range(8):
            crc <<= 1
            if crc & 0x1000000:
                crc ^= 0x1974F0B
    return crc.to_bytes(3, "little")


def wrap(message: bytes) -> bytes:
    flag = _SELF_CONTAINED if len(message) <= _MAX_PAYLOAD else 0
    parts = []
    for at in range(0, len(message), _MAX_PAYLOAD):
        payload = message[at : at + _MAX_PAYLOAD]
        header = (len(payload) | flag).to_bytes(3, "little")
        checksum = zlib.crc32(payload, _CRC32_START).to_bytes(4, "little")
        parts += [header, _crc24(header), payload, checksum]
    return b"".join(parts)


def _read_payload(stream: Stream) -> bytes:
    length = int.from_bytes(stream.read(6)[:3], "little") & _MAX_PAYLOAD
    return stream.read(length + 4)[:-4]


def _size(payload: bytes, at: int = 0) -> int:
    return HEADER.size + checked(HEADER.unpack_from(payload, at)[4])


def read_message(stream: Stream) -> bytes:
    """Read the segments of one message. A segment of several is first split, one to each."""
    parts = [_read_payload(stream)]
    missing = _size(parts[0]) - len(parts[0])
    if missing < 0:
        payload, at, messages = parts[0], 0, []
        while at < len(payload):
            messages.append(payload[at : (at := at + _size(payload, at))])
        if at > len(payload):
            raise Unreadable("a message runs past the end of its segment")
        stream.reread(b"".join(map(wrap, messages)))
        return _read_payload(stream)
    while missing > 0:
        parts.append(_read_payload(stream))
        missing -= len(parts[-1])
    return b"".join(parts)
