"""What differs between processors: the numbers of system calls, and the places of registers."""

from typing import NamedTuple


class Machine(NamedTuple):
    audit_code: int
    """How seccomp names the processor."""
    numbers: dict[str, int]
    """The system calls that can change a file."""
    number_register: tuple[int, int]
    """The register set that holds the number of a call, and its place in that set."""
    argument_registers: tuple[int, ...]
    result_register: int


GENERAL_REGISTERS = 1
_ARM_CALL_NUMBER = 0x404

_SHARED_NUMBERS = {"io_uring_setup": 425, "openat2": 437}
_X86_NUMBERS = {
    "write": 1,
    "open": 2,
    "mmap": 9,
    "pwrite64": 18,
    "writev": 20,
    "sendfile": 40,
    "fsync": 74,
    "fdatasync": 75,
    "truncate": 76,
    "ftruncate": 77,
    "rename": 82,
    "mkdir": 83,
    "rmdir": 84,
    "creat": 85,
    "link": 86,
    "unlink": 87,
    "symlink": 88,
    "sync": 162,
    "io_setup": 206,
    "openat": 257,
    "mkdirat": 258,
    "unlinkat": 263,
    "renameat": 264,
    "linkat": 265,
    "symlinkat": 266,
    "splice": 275,
    "fallocate": 285,
    "pwritev": 296,
    "syncfs": 306,
    "renameat2": 316,
    "copy_file_range": 326,
    "pwritev2": 328,
}
_ARM_NUMBERS = {
    "io_setup": 0,
    "mkdirat": 34,
    "unlinkat": 35,
    "symlinkat": 36,
    "linkat": 37,
    "renameat": 38,
    "truncate": 45,
    "ftruncate": 46,
    "fallocate": 47,
    "openat": 56,
    "write": 64,
    "writev": 66,
    "pwrite64": 68,
    "pwritev": 70,
    "sendfile": 71,
    "splice": 76,
    "sync": 81,
    "fsync": 82,
    "fdatasync": 83,
    "mmap": 222,
    "syncfs": 267,
    "renameat2": 276,
    "copy_file_range": 285,
    "pwritev2": 287,
}

MACHINES = {
    "x86_64": Machine(
        audit_code=0xC000003E,
        numbers=_X86_NUMBERS | _SHARED_NUMBERS,
        number_register=(GENERAL_REGISTERS, 15),
        argument_registers=(14, 13, 12, 7, 9, 8),
        result_register=10,
    ),
    "aarch64": Machine(
        audit_code=0xC00000B7,
        numbers=_ARM_NUMBERS | _SHARED_NUMBERS,
        number_register=(_ARM_CALL_NUMBER, 0),
        argument_registers=(0, 1, 2, 3, 4, 5),
        result_register=0,
    ),
}
