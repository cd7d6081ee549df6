"""A DuckDB that works within a memory limit, spills to a scratch folder, and stays offline."""

import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import msgspec
from duckdb.sqltypes import DuckDBPyType

from rig.oracle.rows import BadInput

type Progress = Callable[[str, float], None]
"""Is told the current step, and what fraction of it is done."""

_MEMORY_MB = 1600  # As much as keeps the whole process under 2 GB.
_LINE_BYTES = 2**24  # DuckDB's own limit for a line of JSON.
_MAX_THREADS = 4  # Each thread pins buffers of its own, which cannot spill.
_DISABLED_OPTIMIZERS = (
    # Joins must hash the side that we put on the right, whose keys are unique. A hot key on the
    # other side would make a partition too big for memory.
    "join_order",
    "build_side_probe_side",
    # Its time grows with the square of the number of columns.
    "partial_aggregate_pushdown",
)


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
                "disabled_optimizers": ",".join(_DISABLED_OPTIMIZERS),
            }
        )
        [(threads,)] = self.query("SELECT current_setting('threads')")
        self.query(f"SET threads = {min(threads, _MAX_THREADS)}; SET TimeZone = 'UTC'")
        self.query(f"SET enable_progress_bar = {bool(progress)}")
        self.query("SET enable_progress_bar_print = false")

    def query(self, sql: str) -> list[tuple[Any, ...]]:
        return self._connection.execute(sql).fetchall()

    def describe(self, source: str) -> tuple[list[str], list[DuckDBPyType]]:
        """The names and types of a source's columns."""
        relation = self._connection.sql(f"FROM {source}")
        return relation.columns, relation.types

    def stream(self, sql: str) -> Iterator[tuple[Any, ...]]:
        """Yield the rows of a query. No other query may run meanwhile."""
        result = self._connection.execute(sql)
        while rows := result.fetchmany(2048):
            yield from rows

    def spool(self, name: str, rows: Iterable[Sequence[str | None]]) -> str:
        """Save rows of text, and return a source that has each as a list called `cells`."""
        path, longest = self.folder / f"{name}.cells", 0
        with path.open("wb") as file:
            for row in rows:
                longest = max(longest, file.write(b'{"cells":%s}\n' % msgspec.json.encode(row)))
        return f"""read_ndjson({literal(str(path))}, columns = {{cells: 'VARCHAR[]'}},
            hive_partitioning = false, maximum_object_size = {max(longest, _LINE_BYTES)})"""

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
def reading(label: str) -> Iterator[None]:
    """Turn DuckDB's complaints about a file into ours."""
    try:
        yield
    except duckdb.Error as error:
        # A damaged Parquet page raises the base class itself.
        if type(error) not in (duckdb.Error, duckdb.InvalidInputException):
            raise
        reason = str(error).splitlines()[0]
        if "state machine" in reason:
            reason = "it mixes line endings. Save it with LF or CRLF throughout."
        elif "maximum_object_size" in reason:
            reason = "a line is over the limit of 16 MB."
        raise BadInput(f"Cannot read {label}: {reason}") from error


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
