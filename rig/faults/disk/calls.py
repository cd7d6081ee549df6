"""Reads a stopped system call, and says what it is about to do to which file."""

import mmap
import os
import re
import stat
import struct
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from rig.faults.disk.ptrace import Tracee
from rig.faults.disk.seccomp import OPEN_TO_CHANGE

OPERATIONS = ("open", "write", "sync", "truncate", "allocate", "rename", "link", "unlink", "mkdir")
"""The operations that are requests."""
REOPEN, MAP = "reopen", "map"
"""An open for writing that changes nothing yet, and a writable shared mapping."""
DELETED = " (deleted)"
"""What /proc puts after the path of an open file that no longer has that name."""

_AT_WORKING_FOLDER, _AT_SYMLINK_FOLLOW = -100, 0x400
_RENAME_NOREPLACE, _RENAME_EXCHANGE = 1, 2
_KEEP_SIZE = 1
_O_TMPFILE = 0o20000000
_MOST_SPANS = 1024
_OWN_PROC = re.compile(r"^/proc/(?:thread-)?self(?=/)|^/dev(?=/fd/)")
_STANDARD_STREAMS = {"/dev/stdout": "/dev/fd/1", "/dev/stderr": "/dev/fd/2"}


@dataclass(slots=True)
class FileCall:
    operation: str
    path: str
    """Absolute, and through no symbolic link. It is empty for a sync of everything."""
    descriptor: int | None = None
    source: str = ""
    """The name that a rename or a link starts from."""
    swaps: bool = False
    """A rename that exchanges its two names."""
    creates: bool = False
    exclusive: bool = False
    """It makes a new file or folder, and would have failed if there had been one."""
    flags: int = 0
    mode: int = 0
    offset: int | None = None
    """Where the change to a file's data starts. None is the descriptor's position."""
    size: int | None = None
    """How many bytes may change. None is all that follow."""
    spans: tuple[tuple[int, int], ...] = ()
    """The address and the length of each buffer of a write."""


def read_call(tracee: Tracee) -> FileCall | None:
    """None if it is for no file, or is sure to fail, as a mkdir of what is there already is."""
    assert tracee.call
    return _READERS[tracee.call](tracee, *tracee.arguments)


def _int(register: int) -> int:
    """The upper half of a register that holds a C int is arbitrary."""
    return (register + 2**31) % 2**32 - 2**31


def _path(tracee: Tracee, folder: int, address: int, follow: bool = False) -> str:
    path = tracee.read_text(address)
    if not path.startswith("/"):
        base = "cwd" if _int(folder) == _AT_WORKING_FOLDER else f"fd/{_int(folder)}"
        path = f"{tracee.link(base)}/{path}"
    path = _OWN_PROC.sub(f"/proc/{tracee.thread}", _STANDARD_STREAMS.get(path, path))
    parent, _, name = path.rstrip("/").rpartition("/")
    # The kernel resolves the whole folder at once, and raises if there is none.
    handle = os.open(parent or "/", os.O_PATH | os.O_DIRECTORY)
    try:
        parent = os.readlink(f"/proc/self/fd/{handle}")  # noqa: PTH115
    finally:
        os.close(handle)
    path = os.path.normpath(f"{parent.rstrip('/')}/{name}")
    return os.path.realpath(path) if follow and _kind(path) == stat.S_IFLNK else path


def _kind(path: str) -> int | None:
    try:
        return stat.S_IFMT(os.lstat(path).st_mode)
    except OSError:
        return None


def _is_free(path: str) -> bool:
    return _kind(path) is None


def _can_go(path: str) -> bool:
    if (kind := _kind(path)) == stat.S_IFDIR:
        with os.scandir(path) as entries:
            return not any(entries)
    return kind in (stat.S_IFREG, stat.S_IFLNK)


def _open_file(tracee: Tracee, operation: str, descriptor: int) -> FileCall | None:
    path = tracee.link(f"fd/{_int(descriptor)}")
    return FileCall(operation, path, _int(descriptor)) if path[0] == "/" else None


def _open(
    tracee: Tracee, folder: int, name: int, flags: int, mode: int, *_: int
) -> FileCall | None:
    if not flags & OPEN_TO_CHANGE or flags & _O_TMPFILE:
        return None
    exclusive = bool(flags & os.O_CREAT and flags & os.O_EXCL)
    path = _path(tracee, folder, name, follow=not exclusive)
    if flags & os.O_CREAT and _is_free(path):
        return FileCall("open", path, creates=True, exclusive=exclusive, flags=flags, mode=mode)
    if _kind(path) != stat.S_IFREG:
        return None
    return FileCall("open" if flags & os.O_TRUNC and not exclusive else REOPEN, path, offset=0)


def _open_how(tracee: Tracee, folder: int, name: int, how: int, *_: int) -> FileCall | None:
    return _open(tracee, folder, name, *struct.unpack("QQ", tracee.read(how, 16)))


def _creat(tracee: Tracee, name: int, mode: int, *_: int) -> FileCall | None:
    return _open(tracee, _AT_WORKING_FOLDER, name, os.O_CREAT | os.O_WRONLY | os.O_TRUNC, mode)


def _write(
    tracee: Tracee, descriptor: int, data: int, count: int, *rest: int, vector: bool, placed: bool
) -> FileCall | None:
    if not count or not (call := _open_file(tracee, "write", descriptor)):
        return None
    if vector:
        table = tracee.read(data, 16 * min(count, _MOST_SPANS))
        call.spans = tuple(struct.iter_unpack("QQ", table))
        call.size = sum(length for _, length in call.spans)
    else:
        call.spans, call.size = ((data, count),), count
    if placed and rest[0] < 2**63:
        call.offset = rest[0]
    if tracee.call == "pwritev2":
        call.flags = rest[2]
    return call


def _send_file(tracee: Tracee, descriptor: int, *arguments: int) -> FileCall | None:
    return _copy(tracee, 0, 0, descriptor, 0, arguments[2])


def _copy(tracee: Tracee, *arguments: int) -> FileCall | None:
    descriptor, offset_address, size = arguments[2:5]
    if call := _open_file(tracee, "write", descriptor):
        call.size = size
        if offset_address:
            call.offset = struct.unpack("Q", tracee.read(offset_address, 8))[0]
    return call


def _sync(tracee: Tracee, descriptor: int, *_: int) -> FileCall | None:
    return _open_file(tracee, "sync", descriptor)


def _sync_everything(*_: object) -> FileCall:
    return FileCall("sync", "")


def _truncate(tracee: Tracee, name: int, length: int, *_: int) -> FileCall | None:
    path = _path(tracee, _AT_WORKING_FOLDER, name, follow=True)
    return FileCall("truncate", path, offset=length) if _kind(path) == stat.S_IFREG else None


def _truncate_open(tracee: Tracee, descriptor: int, length: int, *_: int) -> FileCall | None:
    if call := _open_file(tracee, "truncate", descriptor):
        call.offset = length
    return call


def _allocate(tracee: Tracee, descriptor: int, mode: int, offset: int, *_: int) -> FileCall | None:
    # Space that is only reserved changes nothing that a program can read.
    if _int(mode) == _KEEP_SIZE or not (call := _open_file(tracee, "allocate", descriptor)):
        return None
    call.offset = offset
    return call


def _rename(tracee: Tracee, *arguments: int) -> FileCall | None:
    old_folder, old_name, folder, name = arguments[:4]
    source, path = _path(tracee, old_folder, old_name), _path(tracee, folder, name)
    flags = arguments[4] if tracee.call == "renameat2" else 0
    swaps = bool(flags & _RENAME_EXCHANGE)
    if swaps:
        possible = _kind(path) is not None
    else:
        possible = _is_free(path) or (not flags & _RENAME_NOREPLACE and _can_go(path))
    if possible and source != path and _kind(source) in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK):
        return FileCall("rename", path, source=source, swaps=swaps)
    return None


def _link(tracee: Tracee, *arguments: int) -> FileCall | None:
    follow = tracee.call == "linkat" and bool(arguments[4] & _AT_SYMLINK_FOLLOW)
    old_folder, old_name, folder, name = arguments[:4]
    source, path = _path(tracee, old_folder, old_name, follow), _path(tracee, folder, name)
    return FileCall("link", path, source=source, creates=True) if _is_free(path) else None


def _symlink(tracee: Tracee, _target: int, folder: int, name: int, *_: int) -> FileCall | None:
    path = _path(tracee, folder, name)
    return FileCall("link", path, creates=True) if _is_free(path) else None


def _plain_symlink(tracee: Tracee, target: int, name: int, *_: int) -> FileCall | None:
    return _symlink(tracee, target, _AT_WORKING_FOLDER, name)


def _unlink(tracee: Tracee, folder: int, name: int, *_: int) -> FileCall | None:
    path = _path(tracee, folder, name)
    return FileCall("unlink", path) if _can_go(path) else None


def _mkdir(tracee: Tracee, folder: int, name: int, mode: int, *_: int) -> FileCall | None:
    if not _is_free(path := _path(tracee, folder, name)):
        return None
    return FileCall("mkdir", path, creates=True, exclusive=True, mode=mode)


def _map(tracee: Tracee, *arguments: int) -> FileCall | None:
    protection, flags, descriptor = arguments[2:5]
    if protection & mmap.PROT_WRITE and not flags & mmap.MAP_ANONYMOUS:
        return _open_file(tracee, MAP, descriptor)
    return None


_Reader = Callable[..., FileCall | None]


def _from_working_folder(reader: _Reader) -> _Reader:
    return lambda tracee, *arguments: reader(tracee, _AT_WORKING_FOLDER, *arguments)


def _both_from_working_folder(reader: _Reader) -> _Reader:
    here = _AT_WORKING_FOLDER
    return lambda tracee, source, name, *_: reader(tracee, here, source, here, name)


_READERS: dict[str, _Reader] = {
    "open": _from_working_folder(_open),
    "openat": _open,
    "openat2": _open_how,
    "creat": _creat,
    "write": partial(_write, vector=False, placed=False),
    "pwrite64": partial(_write, vector=False, placed=True),
    "writev": partial(_write, vector=True, placed=False),
    "pwritev": partial(_write, vector=True, placed=True),
    "pwritev2": partial(_write, vector=True, placed=True),
    "sendfile": _send_file,
    "splice": _copy,
    "copy_file_range": _copy,
    "fsync": _sync,
    "fdatasync": _sync,
    "sync": _sync_everything,
    "syncfs": _sync_everything,
    "truncate": _truncate,
    "ftruncate": _truncate_open,
    "fallocate": _allocate,
    "rename": _both_from_working_folder(_rename),
    "renameat": _rename,
    "renameat2": _rename,
    "link": _both_from_working_folder(_link),
    "linkat": _link,
    "symlink": _plain_symlink,
    "symlinkat": _symlink,
    "unlink": _from_working_folder(_unlink),
    "rmdir": _from_working_folder(_unlink),
    "unlinkat": _unlink,
    "mkdir": _from_working_folder(_mkdir),
    "mkdirat": _mkdir,
    "mmap": _map,
}
