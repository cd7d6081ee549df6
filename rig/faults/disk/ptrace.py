"""Linux's ptrace through ctypes. Only the thread that seized a program may make these calls."""

import ctypes
import functools
import mmap
import os
import struct
from typing import Any

from rig.faults.disk.machines import GENERAL_REGISTERS, Machine

libc = ctypes.PyDLL(None, use_errno=True)
"""Keeps the GIL. No call here blocks, and to win the GIL back can take a busy rig milliseconds."""

CONTINUE, RUN_TO_RETURN, LISTEN = 7, 24, 0x4208
EVENT_EXEC, EVENT_SECCOMP, EVENT_STOP = 4, 7, 128
RETURN_SIGNAL = 0x85
"""What a thread seems to have stopped with when a call returns."""

_POKE, _GET_MESSAGE, _GET_REGISTERS, _SET_REGISTERS = 5, 0x4201, 0x4204, 0x4205
_SEIZE, _GET_CALL = 0x4206, 0x420E
_MARK_RETURNS, _FOLLOW_CHILDREN, _REPORT_EXEC, _REPORT_SECCOMP = 0x1, 0xE, 0x10, 0x80
_DIE_WITH_TRACER = 0x100000
_CALL = struct.Struct("4xI16xQ6Q")
_RESULT = struct.Struct("24xq")
_SPANS = struct.Struct("4Q")
"""An address and a length here, and then those in the other process."""
_PATH_MAX = 4096
_SCRATCH_BYTES = 65536
"""Room for the largest page, and for the longest table of a `writev`."""

_ptrace = libc.ptrace
_ptrace.argtypes = [ctypes.c_long] * 4
_ptrace.restype = ctypes.c_long
_Span = ctypes.c_size_t * 2


@functools.cache
def _memory_reader() -> Any:
    """It is looked up late, since only Linux has it."""
    function = libc.process_vm_readv
    function.argtypes, function.restype = [ctypes.c_long] * 6, ctypes.c_long
    return function


def checked(result: int) -> int:
    if result == -1:
        code = ctypes.get_errno()
        raise OSError(code, os.strerror(code))
    return result


def seize(pid: int) -> None:
    options = _MARK_RETURNS | _FOLLOW_CHILDREN | _REPORT_EXEC | _REPORT_SECCOMP | _DIE_WITH_TRACER
    checked(_ptrace(_SEIZE, pid, 0, options))


def resume(thread: int, how: int = CONTINUE, signal: int = 0) -> None:
    """A thread that has been killed meanwhile is no error, since its end is reported next."""
    _ptrace(how, thread, 0, signal)


def event_message(thread: int) -> int:
    message = ctypes.c_ulong()
    checked(_ptrace(_GET_MESSAGE, thread, 0, ctypes.addressof(message)))
    return message.value


class Tracee:
    """A thread that is stopped in a system call. Once it is killed, its methods raise OSError."""

    def __init__(self, thread: int, machine: Machine, names: dict[int, str], scratch: Scratch):
        self.thread = thread
        self._machine = machine
        self._scratch = scratch
        checked(_ptrace(_GET_CALL, thread, _CALL.size, scratch.address))
        processor, number, *arguments = _CALL.unpack_from(scratch.buffer)
        self.call = names[number] if processor == machine.audit_code else None
        """The name of the call, or None if it is in another processor's numbering."""
        self.arguments: list[int] = arguments

    @property
    def alive(self) -> bool:
        return bool(_ptrace(_GET_CALL, self.thread, _CALL.size, self._scratch.address) != -1)

    def result(self) -> int:
        """What the call has returned. An error is a negative errno."""
        checked(_ptrace(_GET_CALL, self.thread, _CALL.size, self._scratch.address))
        return int(_RESULT.unpack_from(self._scratch.buffer)[0])

    def link(self, name: str) -> str:
        """Where an entry of its folder in /proc leads, such as `cwd` or `fd/3`."""
        link = f"/proc/{self.thread}/{name}".encode()
        length = checked(libc.readlink(link, self._scratch.buffer, _PATH_MAX))
        return os.fsdecode(self._scratch.view[:length].tobytes())

    def read(self, address: int, size: int) -> bytes:
        scratch = self._scratch
        assert size <= _SCRATCH_BYTES
        _SPANS.pack_into(scratch.spans, 0, scratch.address, size, address, size)
        here = ctypes.addressof(scratch.spans)
        length = checked(_memory_reader()(self.thread, here, 1, here + _SPANS.size // 2, 1, 0))
        return scratch.view[:length].tobytes().ljust(size, b"\0")

    def read_text(self, address: int) -> str:
        text = b""
        while b"\0" not in text and len(text) < _PATH_MAX:
            # The page after the text's last may not be mapped.
            start = address + len(text)
            text += self.read(start, mmap.PAGESIZE - start % mmap.PAGESIZE)
        return os.fsdecode(text.partition(b"\0")[0])

    def write_word(self, address: int, value: int) -> None:
        checked(_ptrace(_POKE, self.thread, address, value))

    def set_argument(self, index: int, value: int) -> None:
        self._set_register(GENERAL_REGISTERS, self._machine.argument_registers[index], value)

    def refuse(self, errno: int) -> None:
        """Have the call fail without running."""
        self._set_register(*self._machine.number_register, -1)
        self._set_register(GENERAL_REGISTERS, self._machine.result_register, -errno)

    def _set_register(self, group: int, index: int, value: int) -> None:
        registers = (ctypes.c_long * 64)()
        span = _Span(ctypes.addressof(registers), ctypes.sizeof(registers))
        checked(_ptrace(_GET_REGISTERS, self.thread, group, ctypes.addressof(span)))
        registers[index] = value
        checked(_ptrace(_SET_REGISTERS, self.thread, group, ctypes.addressof(span)))


class Scratch:
    """Memory for the kernel's answers. Each tracer has its own."""

    def __init__(self) -> None:
        self.buffer = ctypes.create_string_buffer(_SCRATCH_BYTES)
        self.view = memoryview(self.buffer)
        self.spans = ctypes.create_string_buffer(_SPANS.size)
        self.address = ctypes.addressof(self.buffer)
