"""Takes back what a program has not synced, as a loss of power may.

The state is an undo record. For each changed file it has the size and the blocks that were last
synced, and for each changed name what that name last led to. Calls are noted just before they run,
and a sync forgets its part of the record. Files are known by their inodes, since names move.

The invariant is that undoing the record gives a state that a real disk could be left in. A call
that is noted and then fails is harmless, because to undo it puts back what is there already.

A sync keeps what ext4, XFS and Btrfs all keep: a file's data or a folder's entries, the names that
lead to it, and both ends of any rename that it keeps one end of.
"""

import io
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from rig.faults.disk.calls import MAP, FileCall
from rig.faults.disk.names import Names

_BLOCK = 4096
_MOST_SHOWN = 4
_Inode = tuple[int, int]

_SYNCING_WRITE = 0x2 | 0x4
"""Linux's RWF_DSYNC and RWF_SYNC, which `os` lacks in a Python that was built for old systems."""


@dataclass(eq=False, slots=True)
class _Node:
    """A file, a folder or a symbolic link."""

    inode: _Inode
    mode: int
    size: int | None = None
    """The size that was last synced, if the data has changed since."""
    blocks: dict[int, bytes] = field(default_factory=dict)
    entries: dict[str, _Entry] = field(default_factory=dict)
    """The names in this folder that have changed since they were last synced."""
    wanted: bool = False
    """Whether a changed name has led here, so that it may have to come back."""
    remains: bytes = b""
    """Its synced data, or a link's target, from when it was removed."""
    mapped: bool = False


@dataclass(eq=False, slots=True)
class _Entry:
    folder: _Node
    name: str
    synced: _Node | None
    partners: set[_Entry] = field(default_factory=set)
    """The other ends of its renames."""


@dataclass(frozen=True)
class Loss:
    """What a loss of power took back. Files are named as in a site."""

    data: set[str] = field(default_factory=set)
    """The files whose content changed."""
    names: set[str] = field(default_factory=set)
    """The names that came back, went, or lead to another file again."""

    def __bool__(self) -> bool:
        return bool(self.data or self.names)

    def __str__(self) -> str:
        kinds = {"the writes to": self.data, "the creation, renaming or removal of": self.names}
        parts = [f"{kind} {_few(files)}" for kind, files in kinds.items() if files]
        return ", and ".join(parts) or "nothing"


class Unsynced:
    def __init__(self, names: Names) -> None:
        self._names = names
        self._nodes: dict[_Inode, _Node] = {}

    def note(self, call: FileCall, thread: int) -> None:
        """Record how to undo a call that is about to run."""
        path = Path(call.path)
        if call.descriptor is not None:
            path = _open_file(thread, call.descriptor)
        if not call.path:
            self._nodes = {inode: node for inode, node in self._nodes.items() if node.mapped}
        elif call.operation == "sync":
            self._sync(path, Path(call.path))
        elif call.operation == MAP:
            # Neither stores nor msync are seen, so its data has to be left alone.
            node = self._node(path, follow=True)
            node.mapped, node.size, node.blocks = True, None, {}
        elif call.operation == "rename":
            self._rename(Path(call.source), path, call.swaps)
        elif call.creates:
            self._change_entry(path)
        elif call.operation == "unlink":
            self._change_entry(path)
            self._remove(path)
        elif call.operation == "write":
            position, flags = _descriptor_state(thread, call.descriptor)
            if flags & os.O_DSYNC or call.flags & _SYNCING_WRITE:
                self._sync(path, Path(call.path))
            elif flags & os.O_APPEND:
                self._change_data(path, 0, 0)
            else:
                self._change_data(path, position if call.offset is None else call.offset, call.size)
        else:
            self._change_data(path, call.offset or 0, None)

    def note_sync_elsewhere(self, thread: int, descriptor: int) -> None:
        """A file can be synced through a name that it has lost, or that it has outside."""
        if node := self._known(_open_file(thread, descriptor), follow=True):
            node.size, node.blocks = None, {}

    def take_back(self, keep_names: bool) -> Loss:
        """No program may be running."""
        loss = Loss()
        outermost = [Path(root) for root in self._names.roots if not self._is_inside(Path(root))]
        roots = [root for root in outermost if root.is_dir()]
        for path in [path for root in roots for path in root.rglob("*")]:
            if (node := self._known(path)) and node.size is not None and _restore_data(path, node):
                loss.data.add(self._shown(path))
        if not keep_names:
            loss.names.update(map(self._shown, self._changed_names(roots)))
            shelves = {root: Path(tempfile.mkdtemp(dir=root)) for root in roots}
            places: dict[_Node, Path] = {}
            for root, shelf in shelves.items():
                self._shelve(root, shelf, places)
            for root, shelf in shelves.items():
                self._refill(root, shelf, places)
            for shelf in shelves.values():
                shutil.rmtree(shelf)
        self._nodes.clear()
        return loss

    def _shown(self, path: Path) -> str:
        return self._names.touches(str(path)) or path.name

    def _changed_names(self, folders: list[Path]) -> Iterator[Path]:
        for folder in folders:
            yield from self._changed_names(_subfolders(folder))
            for name, entry in self._node(folder).entries.items():
                path = folder / name
                if entry.synced is not (self._node(path) if os.path.lexists(path) else None):
                    yield path

    def _is_inside(self, path: Path) -> bool:
        return bool(self._names.root(str(path.parent)))

    def _node(self, path: Path, follow: bool = False) -> _Node:
        found = path.stat(follow_symlinks=follow)
        if (inode := _inode(found)) not in self._nodes:
            self._nodes[inode] = _Node(inode, found.st_mode)
        return self._nodes[inode]

    def _change_data(self, path: Path, offset: int, size: int | None) -> None:
        node = self._node(path, follow=True)
        if node.mapped or not stat.S_ISREG(node.mode):
            return
        if node.size is None:
            node.size = path.stat().st_size
        end = node.size if size is None else min(node.size, offset + size)
        if offset >= end:
            return
        with path.open("rb") as file:
            for start in range(offset - offset % _BLOCK, end, _BLOCK):
                if start not in node.blocks:
                    node.blocks[start] = os.pread(file.fileno(), _BLOCK, start)

    def _change_entry(self, path: Path) -> _Entry:
        folder = self._node(path.parent)
        if path.name not in folder.entries:
            synced = self._node(path) if os.path.lexists(path) else None
            if synced:
                synced.wanted = True
            folder.entries[path.name] = _Entry(folder, path.name, synced)
        return folder.entries[path.name]

    def _remove(self, path: Path) -> None:
        node = self._node(path)
        if node.wanted and stat.S_ISLNK(node.mode):
            node.remains = os.fsencode(path.readlink())
        elif node.wanted and stat.S_ISREG(node.mode):
            data = io.BytesIO(path.read_bytes())
            _undo_writes(data, node)
            node.remains = data.getvalue()
        # The file system may give the same inode to the next new file.
        if stat.S_ISDIR(node.mode) or path.lstat().st_nlink == 1:
            del self._nodes[node.inode]

    def _rename(self, source: Path, path: Path, swaps: bool) -> None:
        inside = [end for end in (source, path) if self._is_inside(end)]
        entries = [self._change_entry(end) for end in inside]
        if path in inside and not swaps and os.path.lexists(path):
            self._remove(path)
        if len(entries) == 2:
            entries[0].partners.add(entries[1])
            entries[1].partners.add(entries[0])
        elif entries and (source in inside or not self._names.is_temporary(str(source))):
            # Only half of it could be taken back, which would lose or double the file.
            _keep(entries[0])
        if inside == [source]:
            for leaving in [source, *([] if source.is_symlink() else source.rglob("*"))]:
                self._nodes.pop(_inode(leaving.lstat()), None)

    def _sync(self, descriptor: Path, path: Path) -> None:
        node = self._node(descriptor, follow=True)
        node.size, node.blocks = None, {}
        for entry in list(node.entries.values()):
            _keep(entry)
        while self._is_inside(path):
            if leading := self._node(path.parent).entries.get(path.name):
                _keep(leading)
            path = path.parent

    def _known(self, path: Path, follow: bool = False) -> _Node | None:
        return self._nodes.get(_inode(path.stat(follow_symlinks=follow)))

    def _shelve(self, folder: Path, shelf: Path, places: dict[_Node, Path]) -> None:
        """Move whatever is under a changed name to the shelf."""
        for inner in _subfolders(folder, shelf):
            self._shelve(inner, shelf, places)
        for name in self._node(folder).entries:
            if os.path.lexists(path := folder / name):
                node = self._node(path)
                places[node] = path.rename(Path(tempfile.mkdtemp(dir=shelf), "node"))

    def _refill(self, folder: Path, shelf: Path, places: dict[_Node, Path]) -> None:
        """Give each changed name what it led to when it was last synced."""
        for name, entry in self._node(folder).entries.items():
            path = folder / name
            if not (node := entry.synced):
                continue
            if node not in places:
                _recreate(path, node)
                self._nodes[_inode(path.lstat())] = node
            elif stat.S_ISDIR(node.mode):
                places[node].rename(path)
            else:
                os.link(places[node], path, follow_symlinks=False)
        for inner in _subfolders(folder, shelf):
            self._refill(inner, shelf, places)


def _inode(found: os.stat_result) -> _Inode:
    return found.st_dev, found.st_ino


def _subfolders(folder: Path, but: Path | None = None) -> list[Path]:
    inside = (path for path in folder.iterdir() if path != but)
    return [path for path in inside if path.is_dir() and not path.is_symlink()]


def _open_file(thread: int, descriptor: int) -> Path:
    return Path(f"/proc/{thread}/fd/{descriptor}")


def _descriptor_state(thread: int, descriptor: int | None) -> tuple[int, int]:
    """The position and the flags of an open file."""
    with io.FileIO(f"/proc/{thread}/fdinfo/{descriptor}") as file:
        words = file.read(100).split()
    return int(words[1]), int(words[3], 8)


def _keep(entry: _Entry) -> None:
    """Make a name durable as it is now, along with the other ends of its renames."""
    queue = [entry]
    while queue:
        entry = queue.pop()
        if entry.folder.entries.get(entry.name) is entry:
            del entry.folder.entries[entry.name]
            queue += entry.partners


def _restore_data(path: Path, node: _Node) -> bool:
    """Return whether that changed anything, since a call that was noted may have failed."""
    found = path.stat()
    path.chmod(found.st_mode | stat.S_IWUSR | stat.S_IRUSR)
    with path.open("r+b") as file:
        has_changed = found.st_size != node.size or any(
            os.pread(file.fileno(), len(block), start) != block
            for start, block in node.blocks.items()
        )
        _undo_writes(file, node)
    path.chmod(found.st_mode)
    return has_changed


def _few(names: set[str]) -> str:
    rest = len(names) - _MOST_SHOWN
    return ", ".join(sorted(names)[:_MOST_SHOWN]) + f" and {rest} more" * (rest > 0)


def _undo_writes(file: BinaryIO, node: _Node) -> None:
    if node.size is not None:
        for start, block in node.blocks.items():
            file.seek(start)
            file.write(block)
        file.truncate(node.size)


def _recreate(path: Path, node: _Node) -> None:
    if stat.S_ISLNK(node.mode):
        path.symlink_to(os.fsdecode(node.remains))
        return
    if stat.S_ISDIR(node.mode):
        path.mkdir()
    else:
        path.write_bytes(node.remains)
    path.chmod(stat.S_IMODE(node.mode))
