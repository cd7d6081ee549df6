"""Follows a pipeline's outputs as they grow: how far they have got, and whether they are wrong."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from rig.adapters._output import BaseOutput
from rig.oracle import BadInput
from rig.qualify.pipeline.trace import Trace
from rig.qualify.pipeline.views import Answer, CountView, Look, RowView, View
from rig.qualify.pipeline.watch import Watch
from rig.qualify.record.folder import Folder, lines_of
from rig.qualify.record.history import Vanished
from rig.qualify.spec.job import Job, WorkloadJob
from rig.qualify.spec.spec import Spec


class OutputCheck:
    """What it concludes only steers a trial, except for rows that vanish."""

    def __init__(
        self,
        spec: Spec,
        job: Job,
        outputs: Sequence[BaseOutput],
        folder: Folder,
        scratch: Path,
        answers: Folder | None,
    ) -> None:
        """`answers` is the run's folder. A run without faults has none, since it makes them."""
        self._job, self._folder, self._answers = job, folder, answers
        self.views: list[View] = []
        for number, judged in enumerate(folder.setup.judged):
            arguments = outputs[number], judged, spec.targets[number].columns
            spool = scratch / f"output-{number}"
            self.views.append(CountView(*arguments, spool) if job.is_large else RowView(*arguments))
        self.watch = Watch()
        self._trace = None
        if isinstance(job, WorkloadJob) and isinstance(first := self.views[0], RowView):
            self._trace = Trace(job, first.reading)
        self._awaited: list[list[bytes]] = [[] for _ in self.views]
        self._audited_at: tuple[bool, float] | None = None
        self.broken = False
        self.read_error: Exception | None = None
        self.looked_at = 0.0

    @property
    def trace(self) -> Trace | None:
        """Links the first output's rows to the events that they come from, if the job allows."""
        return self._trace if self._trace and self._trace.reliable else None

    @property
    def count(self) -> int:
        return sum(view.count for view in self.views)

    def mark(self, fed: int, closed: bool = False) -> dict[int, int]:
        """For each partition, the event that the output must reach to have caught up."""
        if not self._trace:
            return {}
        self._trace.extend(fed, closed)
        return self._trace.mark()

    def has_last_rows(self) -> bool:
        return any(
            view.has_last_rows(learnt)
            for view, learnt in zip(self.views, self._job.lessons.outputs, strict=False)
        )

    def look(self, fed: Callable[[], int], timeout: float | None = None) -> bool:
        """Return whether there are new rows. With a `timeout`, read to the end or raise."""
        self.looked_at, self.read_error = time.time(), None
        looks = [self._look_at(number, timeout) for number in range(len(self.views))]
        if self._trace:
            self._trace.extend(fed())
            self._trace.observe(looks[0].new)
        advanced = any(look.advanced for look in looks)
        self.watch.note(advanced, any(look.changed for look in looks))
        return advanced

    def audit(self, fed: int, closed: bool) -> list[bytes]:
        """Return the identities that are still awaited. Any but the first output's are labelled."""
        # More input cannot make the same output wrong, so only new output needs a new audit.
        if self._answers and self._audited_at != (closed, self.watch.changed_at):
            self._audited_at = closed, self.watch.changed_at
            lessons = self._job.lessons.outputs
            for number, view in enumerate(self.views):
                answer = self._answer(self._answers, number, fed, closed)
                audit = view.audit(answer, lessons[number] if lessons else None)
                label = f"{view.judged.name} ".encode() if number else b""
                self._awaited[number] = [label + identity for identity in audit.awaited]
                self.broken |= audit.wrong
        return [identity for awaited in self._awaited for identity in awaited]

    def overtaken(self) -> list[bytes]:
        """Those that the first output's last audit awaited, and that later rows have passed."""
        return list(filter(trace.passed, self._awaited[0])) if (trace := self.trace) else []

    def bypassed(self) -> list[bytes]:
        """Those that it awaited, and that only the rows of other accounts have passed."""
        return list(filter(trace.bypassed, self._awaited[0])) if (trace := self.trace) else []

    def _answer(self, answers: Folder, number: int, fed: int, closed: bool) -> Answer:
        if not isinstance(job := self._job, WorkloadJob):
            return Answer("the file's", partial(lines_of, answers.expected_of(number)))
        rows = partial(job.expected, fed, closed)
        return Answer((fed, closed), rows, job.sums, job.may_lack(fed))

    def _look_at(self, number: int, timeout: float | None) -> Look:
        view = self.views[number]
        try:
            look = view.look(timeout)
        except Exception as error:
            if timeout is not None or isinstance(error, BadInput):
                raise
            self.read_error = error
            return Look(advanced=False, changed=False)
        if not self._answers:
            return look
        if look.vanished:
            examples = [row.decode(errors="backslashreplace")[:500] for row in look.vanished[:5]]
            self._folder.record(Vanished(self._folder.now(), len(look.vanished), examples, number))
        self.broken |= view.is_strict and bool(look.vanished or view.has_repeats)
        return look
