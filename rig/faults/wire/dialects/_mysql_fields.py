"""Finds the parts of a MySQL client's payloads."""

_WITH_DATABASE = 1 << 3
_HAS_PARAMETER_COUNT = 8
_FIXED_SIZES = {1: 1, 2: 2, 3: 4, 4: 4, 5: 8, 6: 0, 8: 8, 9: 4, 13: 2}
"""How many bytes a value of each numeric type has. Any other value starts with its length."""


def integer(payload: bytes, at: int) -> tuple[int, int]:
    """Return a length-encoded integer, and the offset after it."""
    if size := {0xFC: 2, 0xFD: 3, 0xFE: 8}.get(payload[at]):
        return int.from_bytes(payload[at + 1 : at + 1 + size], "little"), at + 1 + size
    return payload[at], at + 1


def _after_string(payload: bytes, at: int) -> int:
    length, at = integer(payload, at)
    return at + length


def database(handshake: bytes) -> bytes:
    """Return the database that a handshake asks for, if any."""
    after_user = handshake[32:].partition(b"\0")[2]
    if not (handshake[0] & _WITH_DATABASE and after_user):
        return b""
    return after_user[_after_string(after_user, 0) :].partition(b"\0")[0]


def _types(payload: bytes, at: int, count: int, named: bool) -> tuple[list[int], int]:
    types = []
    for _ in range(count):
        types.append(payload[at])
        at = _after_string(payload, at + 2) if named else at + 2
    return types, at


def text_start(query: bytes, attributes: bool) -> int:
    """Return the offset of a query's text, which comes after any attributes."""
    if not attributes:
        return 1
    count, at = integer(query, 1)
    _, at = integer(query, at)
    if not count:
        return at
    size = (count + 7) // 8
    nulls = int.from_bytes(query[at : at + size], "little")
    types, at = _types(query, at + size + 1, count, named=True)
    for number, kind in enumerate(types):
        if not nulls >> number & 1:
            at = at + _FIXED_SIZES[kind] if kind in _FIXED_SIZES else _after_string(query, at)
    return at


def bound_types(execute: bytes, count: int, attributes: bool) -> slice:
    """Locate the types of an execution's parameters, with the byte that says if they are there."""
    at = 10
    if attributes and (count or execute[5] & _HAS_PARAMETER_COUNT):
        count, at = integer(execute, at)
    if not count:
        return slice(at, at)
    at += (count + 7) // 8
    return slice(at, _types(execute, at + 1, count, attributes)[1] if execute[at] else at + 1)
