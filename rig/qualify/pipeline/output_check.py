"""Follows a pipeline's output as it grows: how far it has got, and whether it is wrong."""

import time
from collections.abc import Callable

from rig.adapters._output import BaseOutput
from rig.oracle.equality import Reading
from rig.qualify.pipeline.audit import Audit, Auditor
from rig.qualify.pipeline.trace import Trace
from rig.qualify.pipeline.watch import Watch, tally
from rig.qualify.record.folder import Folder
from rig.qualify.record.history import Vanished
from rig.qualify.spec.job import Job, WorkloadJob


class OutputCheck:
    """What it concludes only steers a trial, except for rows that vanish."""

    def __init__(self, output: BaseOutput, job: Job, folder: Folder, judged: bool) -> None:
        """An output that is not `judged` has no expected rows yet."""
        self._output, self._folder, self._judged = output, folder, judged
        reading = Reading(job.key, folder.setup.ignore)
        self._strict = folder.setup.claim != "at-least-once"
        self.watch = Watch(reading, job.revises)
        self._auditor = Auditor(job, reading, self.watch, self._strict)
        self._trace = Trace(job, reading) if isinstance(job, WorkloadJob) else None
        self.audited = Audit(False, [])
        self.broken = False
        self.read_error: Exception | None = None
        self.looked_at = 0.0

    @property
    def trace(self) -> Trace | None:
        """Links rows to the events that they come from, where the job allows that."""
        return self._trace if self._trace and self._trace.reliable else None

    def mark(self, fed: int, closed: bool = False) -> dict[int, int]:
        """For each partition, the event that the output must reach to have caught up."""
        if not self._trace:
            return {}
        self._trace.extend(fed, closed)
        return self._trace.mark()

    def look(self, fed: Callable[[], int], timeout: float | None = None) -> bool:
        """Return whether there are new rows. With a `timeout`, read to the end or raise."""
        self.looked_at = time.time()
        try:
            rows = self._output.read() if timeout is None else self._output.read_to_end(timeout)
        except Exception as error:
            if timeout is not None:
                raise
            self.read_error = error
            return False
        self.read_error = None
        new, vanished = self.watch.update(tally(rows))
        if self._trace:
            self._trace.extend(fed())
            self._trace.observe(new)
        if vanished and self._judged:
            examples = [row.decode(errors="backslashreplace")[:500] for row in vanished[:5]]
            self._folder.record(Vanished(self._folder.now(), len(vanished), examples))
        self.broken |= self._judged and self._strict and bool(vanished or self.watch.repeated)
        return bool(new)

    def audit(self, fed: int, closed: bool) -> list[bytes]:
        """Return the identities that are still awaited."""
        if self._judged:
            self.audited = self._auditor.audit(fed, closed)
            self.broken |= self.audited.wrong
        return self.audited.awaited
