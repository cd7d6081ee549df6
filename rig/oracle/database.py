"""A DuckDB that works within a memory limit, spills to a scratch folder, and stays offline."""

import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import duckdb

Progress: TypeAlias = Callable[[str, float], None]
"""Is told the current step, and what fraction of it is done."""

_MEMORY_MB = 1600  # As much as keeps the whole process under 2 GB.
_MAX_THREADS = 4  # Each thread pins buffers of its own, which cannot spill.


def literal(text: str) -> str:
    return "'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


class Database:
    def __init__(self, folder: Path, progress: Progress | None) -> None:
        self.folder = folder
        self._progress = progress
        self._connection = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "memory_limit": f"{_MEMORY_MB}MB",
                "temp_directory": str(folder / "spill"),
                "preserve_insertion_order": False,
                # Joins must hash the side that we put on the right, whose keys are unique. A hot
                # key on the other side would make a partition too big for memory.
                "disabled_optimizers": "join_order,build_side_probe_side",
            }
        )
        [(threads,)] = self.query("SELECT current_setting('threads')")
        self.query(f"SET threads = {min(threads, _MAX_THREADS)}; SET TimeZone = 'UTC'")
        self.query(f"SET enable_progress_bar = {bool(progress)}")
        self.query("SET enable_progress_bar_print = false")

    def query(self, sql: str) -> list[tuple[Any, ...]]:
        return self._connection.execute(sql).fetchall()

    def step(self, name: str, sql: str) -> list[tuple[Any, ...]]:
        """Run a query that may take long, and report its progress."""
        if (progress := self._progress) is None:
            return self.query(sql)
        done = threading.Event()

        def report() -> None:
            while not done.wait(0.1):
                progress(name, max(self._connection.query_progress(), 0) / 100)

        progress(name, 0)
        reporter = threading.Thread(target=report, daemon=True)
        reporter.start()
        try:
            return self.query(sql)
        finally:
            done.set()
            reporter.join()

    def close(self) -> None:
        self._connection.close()


@contextmanager
def scratch_database(progress: Progress | None = None) -> Iterator[Database]:
    with tempfile.TemporaryDirectory(prefix="rig-oracle-") as folder:
        database = Database(Path(folder), progress)
        try:
            yield database
        except duckdb.OutOfMemoryException as error:
            raise MemoryError(str(error).splitlines()[0]) from error
        except duckdb.IOException as error:
            raise OSError(str(error).splitlines()[0]) from error
        except RuntimeError as error:
            if isinstance(error.__cause__, KeyboardInterrupt):  # DuckDB wraps Ctrl-C.
                raise error.__cause__ from None
            raise
        finally:
            database.close()
