"""The filter that stops a program at the calls that may change a file, and at no others."""

import ctypes
import mmap
import os
import struct

from rig.faults.disk.machines import Machine
from rig.faults.disk.ptrace import checked, libc

OPEN_TO_CHANGE = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC

_ONLY_WITH_FLAGS = {
    "open": (1, OPEN_TO_CHANGE),
    "openat": (2, OPEN_TO_CHANGE),
    "mmap": (3, mmap.MAP_SHARED),
}
"""Calls that matter only if this argument has one of these bits."""

_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_NUMBER_AT, _PROCESSOR_AT, _ARGUMENTS_AT = 0, 4, 16
_ALLOW, _TRACE = 0x7FFF0000, 0x7FF00000
_PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS, _MODE_FILTER = 22, 38, 2
_INSTRUCTION = struct.Struct("HBBI")


class _Program(ctypes.Structure):
    _fields_ = (("length", ctypes.c_ushort), ("code", ctypes.c_char_p))


class Filter:
    """Built ahead, so that little is left to do between a fork and an exec."""

    def __init__(self, machine: Machine) -> None:
        # An instruction has an operation, how many to skip if true and if false, and a value.
        trace, allow = (_RETURN, 0, 0, _TRACE), (_RETURN, 0, 0, _ALLOW)
        code = [(_LOAD, 0, 0, _PROCESSOR_AT), (_IF_EQUAL, 1, 0, machine.audit_code), trace]
        code.append((_LOAD, 0, 0, _NUMBER_AT))
        for name, number in machine.numbers.items():
            verdict = [trace]
            if name in _ONLY_WITH_FLAGS:
                argument, bits = _ONLY_WITH_FLAGS[name]
                load = _LOAD, 0, 0, _ARGUMENTS_AT + 8 * argument
                verdict = [load, (_IF_ANY_BIT, 0, 1, bits), trace, allow]
            code += [(_IF_EQUAL, 0, len(verdict), number), *verdict]
        code.append(allow)
        self._program = _Program(len(code), b"".join(_INSTRUCTION.pack(*line) for line in code))
        self._prctl = libc.prctl
        self._prctl.argtypes = [ctypes.c_int, *[ctypes.c_ulong] * 4]

    def install(self) -> None:
        """Bind the calling process, and all that it starts, for good."""
        # Only root may have a filter without giving up setuid programs.
        checked(self._prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
        checked(self._prctl(_PR_SET_SECCOMP, _MODE_FILTER, ctypes.addressof(self._program), 0, 0))
