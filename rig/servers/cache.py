"""The per-user cache, which stays sound under interruption and concurrent runs."""

import hashlib
import os
import secrets
import shutil
import stat
import tempfile
from collections.abc import Callable
from pathlib import Path

import platformdirs
from filelock import FileLock

_LONGEST_SOCKET_DIRECTORY = 60


def cache_dir() -> Path:
    chosen = os.environ.get("RIG_CACHE_DIR") or platformdirs.user_cache_dir("stream-rig")
    return Path(chosen).resolve()


def scratch_dir(label: str) -> Path:
    """Make a private directory that can hold a socket, or be handed to an unprivileged user."""
    parent = Path(tempfile.gettempdir())
    if len(os.fsencode(parent)) > _LONGEST_SOCKET_DIRECTORY or _closed_to_others(parent):
        parent = Path("/tmp")
    return Path(tempfile.mkdtemp(prefix=f"rig-{label}-", dir=parent))


def password() -> str:
    """This user's password for the rig's own servers, which other local users can reach."""

    def choose(directory: Path) -> None:
        directory.chmod(0o700)
        (directory / "password").write_text(secrets.token_hex(12))

    return (CacheEntry("secret").ensure(choose) / "password").read_text()


def existing_password() -> str:
    """As `password`, but empty if the rig has never started a server, and writing nothing."""
    return password() if CacheEntry("secret").complete else ""


class CacheEntry:
    """A directory that is built once, and ignored until it is whole.

    It is built in place, because conda packages have their prefix written into them.
    """

    def __init__(self, label: str, *inputs: object, unprivileged: bool = False) -> None:
        home = cache_dir()
        name = f"{label}-{hashlib.sha256(repr((home, inputs)).encode()).hexdigest()[:10]}"
        self._marker = home / f"{name}.complete"
        if unprivileged and _closed_to_others(home):
            home = Path(platformdirs.site_cache_dir("stream-rig"))
        self.path = home / name

    @property
    def complete(self) -> bool:
        return self._marker.exists() and self.path.exists()

    def ensure(self, build: Callable[[Path], None]) -> Path:
        if not self.complete:
            with FileLock(self._marker.with_suffix(".lock")):
                if not self.complete:
                    self._marker.unlink(missing_ok=True)
                    shutil.rmtree(self.path, ignore_errors=True)
                    self.path.mkdir(parents=True)
                    build(self.path)
                    self._marker.touch()
        return self.path


def _closed_to_others(path: Path) -> bool:
    """Whether we are root, and a server that drops root could not get to `path`."""
    steps = [step for step in (path, *path.parents) if step.exists()]
    return os.geteuid() == 0 and not all(step.stat().st_mode & stat.S_IXOTH for step in steps)
