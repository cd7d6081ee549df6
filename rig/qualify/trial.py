"""One pipeline on one empty stage: its processes, its input and the watch on its output.

All of it is driven from one thread. Whoever waits calls `wait`, which restarts what has died,
looks at the output and paces the input.
"""

import signal
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass

from rig.adapters._output import Shape
from rig.oracle.equality import Reading
from rig.qualify.audit import Audit, Auditor
from rig.qualify.feeder import Feeder
from rig.qualify.folder import RunFolder
from rig.qualify.groups import Groups
from rig.qualify.job import Job, WorkloadJob
from rig.qualify.log import Log
from rig.qualify.options import Options
from rig.qualify.result import Note, Sample, Vanished, Verdict
from rig.qualify.stage import Stage
from rig.qualify.supervisor import Supervisor
from rig.qualify.trace import Trace
from rig.qualify.watch import Watch, tally
from rig.servers import Pool

_MAX_LAG = 300
"""Input slows to a trickle when the output is this many events behind."""
_SILENCE_SECONDS = 5
"""After this long without progress, the servers are asked whether they are to blame."""
_STUCK_PRODUCER = (
    "The rig restarted the pipeline when it hung in send_offsets_to_transaction after losing its "
    "broker. That is a bug in librdkafka: https://github.com/confluentinc/librdkafka/issues/5511"
)


class Stop(Exception):
    """The run cannot go on."""

    def __init__(self, verdict: Verdict, text: str, hint: str = "") -> None:
        super().__init__(text)
        self.verdict, self.hint = verdict, hint


@dataclass(frozen=True)
class Context:
    """What the trials of one run share."""

    options: Options
    job: Job
    shape: Shape
    pool: Pool
    folder: RunFolder
    reading: Reading


class _Chore:
    """Work that is done every `seconds`, or less often if it would take a fifth of the time."""

    def __init__(self, work: Callable[[], object], seconds: float) -> None:
        self._work, self._seconds, self._due = work, seconds, 0.0

    def __call__(self) -> None:
        if (started := time.monotonic()) >= self._due:
            spent = time.thread_time()
            self._work()
            self._due = started + max(self._seconds, 5 * (time.thread_time() - spent))


class Trial:
    def __init__(self, context: Context, on: ExitStack, judged: bool = True) -> None:
        """A trial that is not `judged` has no expected output yet."""
        options, job, pool = context.options, context.job, context.pool
        self.options, self.job = options, job
        self.folder, self._judged = context.folder, judged
        self.stage = stage = Stage(
            pool, options.to, context.shape, job.partitions, options.instances, on
        )
        self.groups = Groups(stage.kafka, stage.topic)
        self.feeder = on.enter_context(Feeder(stage.kafka.direct_url, stage.topic, job.messages))
        if job.size:
            # The rest is fed after the last fault, so that the restarted pipeline has work to show.
            self.feeder.limit = job.size - max(1, min(job.size // 10, 100))
        numbers = range(options.instances)
        logs = [Log(self.folder.logs / f"instance-{n}.log", pool.redact) for n in numbers]
        variables = [stage.variables(number) for number in numbers]
        self.supervisor = on.enter_context(
            Supervisor(options.command, variables, logs, self.groups.expire)
        )
        reading = context.reading
        self._strict = options.claim != "at-least-once"
        self.watch = Watch(reading, job.revises)
        self._auditor = Auditor(job, reading, self.watch, self._strict)
        self._trace = Trace(job, reading) if isinstance(job, WorkloadJob) else None
        self.flowing = self.closed = False
        self.broken = False
        """Whether the output has shown a defect, so that more faults would only blur its cause."""
        self.audited = Audit(False, [])
        self.usual_recovery = 0.0
        """The longest that it has taken to start, or to come back from a kill."""
        self._read_error: Exception | None = None
        self._chores = [_Chore(self.look, 0.05), _Chore(self.audit, 0.5), _Chore(self.sample, 0.5)]

    @property
    def trace(self) -> Trace | None:
        return self._trace if self._trace and self._trace.reliable else None

    @property
    def exhausted(self) -> bool:
        return self.feeder.count >= self.feeder.limit

    @property
    def patience(self) -> float:
        """How long a row may be late when later ones have come."""
        return min(self.options.deadline, max(2 * self.options.settle, 3 * self.watch.cadence))

    def wait(self, done: Callable[[], object], seconds: float, hasty: bool = True) -> bool:
        """Return whether `done` came true in time. A hasty wait also ends at the first defect."""
        deadline = time.monotonic() + seconds
        while not done():
            if time.monotonic() > deadline or (hasty and self.broken):
                return False
            time.sleep(0.01)
            self.supervisor.tend()
            self.feeder.check()
            for chore in self._chores:
                chore()
            self.feeder.rate = self._rate()
        return True

    def rest(self, seconds: float) -> None:
        self.wait(lambda: False, seconds)

    def insist(
        self,
        done: Callable[[], object],
        progress: Callable[[], object] | None = None,
        seconds: float | None = None,
        hasty: bool = True,
    ) -> bool:
        """As `wait`, until the deadline, which starts again each time `progress` changes."""
        progress = progress or (lambda: self.watch.advances)
        seconds = seconds or self.options.deadline
        idle, before, forgiven = 0.0, progress(), False
        while True:
            step = min(_SILENCE_SECONDS, seconds - idle)
            if self.wait(lambda: done() or progress() != before, step, hasty):  # noqa: B023
                if done():
                    return True
                idle, before, forgiven = 0.0, progress(), False
                continue
            if hasty and self.broken:
                return False
            self.stage.check_servers()
            if not forgiven and (forgiven := self._free_stuck_producers()):
                continue
            if (idle := idle + step) >= seconds:
                if self._read_error:
                    raise ConnectionError(f"The output cannot be read: {self._read_error}")
                return False

    def _free_stuck_producers(self) -> bool:
        """With a single broker, one lost connection is the loss of all, and librdkafka then hangs.

        That is the rig's doing more than the pipeline's, so just this hang is forgiven.
        """
        freed = False
        for instance, proxies in zip(self.supervisor.instances, self.stage.proxies, strict=True):
            log = [request for request in proxies["kafka"].requests if not request.background]
            if not log or log[-1].name != "kafka.AddOffsetsToTxn" or not instance.launch:
                continue
            waited = instance.launch.started < log[-1].time < time.time() - _SILENCE_SECONDS / 2
            earlier = [request for request in log[:-1] if request.time > instance.launch.started]
            # It takes a group coordinator that was found before the loss.
            if waited and any(request.name == "kafka.TxnOffsetCommit" for request in earlier):
                instance.launch.send(signal.SIGKILL)
                self.folder.record(Note(_STUCK_PRODUCER))
                freed = True
        return freed

    def stalled(self, when: str) -> Stop:
        deadline, exits = self.options.deadline, self.supervisor.exits
        how = f" It kept exiting, lastly with code {exits[-1]}." if len(exits) > 2 else ""
        return Stop(
            Verdict.FAIL,
            f"The pipeline did not catch up {when}: it made no progress for {deadline:g} s.{how}",
            "" if how else "If it is only slow to recover, raise --deadline.",
        )

    def is_reading(self) -> bool:
        """Whether the pipeline has asked for input since it was last started."""
        since = self.supervisor.last_start
        return bool(since) and any(
            request.name == "kafka.Fetch" for request in self.stage.requests(since, "kafka")
        )

    def burst(self) -> int:
        """Put input on its way now, and return how much."""
        return self.feeder.burst(min(10, max(1, (self.job.size or 200) // 20)))

    def abort_input(self) -> None:
        self.feeder.abort(self.job.aborted(self.feeder.count))

    def mark(self) -> dict[int, int]:
        if not self._trace:
            return {}
        self._trace.extend(self.feeder.count)
        return self._trace.mark()

    def close_input(self) -> None:
        self.feeder.finish(self.job.closing)
        self.closed = True
        if self._trace:
            self._trace.extend(self.feeder.count, closed=True)
        self.audit()

    def look(self, final: bool = False) -> None:
        output, timeout = self.stage.output, self.patience if self.broken else self.options.deadline
        try:
            lines = tally(output.read_to_end(timeout) if final else output.read())
        except Exception as error:
            if final:
                raise
            if not self._read_error:
                self.stage.check_servers()
            self._read_error = error
            return
        self._read_error = None
        new, vanished = self.watch.update(lines)
        if new:
            self.supervisor.exits.clear()
        if self._trace:
            self._trace.extend(self.feeder.count)
            self._trace.observe(new)
        if vanished and self._judged:
            examples = [row.decode(errors="backslashreplace")[:500] for row in vanished[:5]]
            self.folder.record(Vanished(self.folder.now(), len(vanished), examples))
        self.broken |= self._judged and self._strict and bool(vanished or self.watch.repeated)

    def audit(self) -> None:
        if self._judged:
            self.audited = self._auditor.audit(self.feeder.count, self.closed)
            self.broken |= self.audited.wrong

    def sample(self) -> None:
        fed = self.job.size if self.closed and self.job.size else self.feeder.count
        self.folder.record(Sample(self.folder.now(), fed, self.watch.count))

    def _rate(self) -> float:
        if not self.flowing:
            return 0
        if self.trace:
            lagging = self.trace.lag > _MAX_LAG * max(1, self.options.rate / 100)
        else:
            lagging = time.monotonic() - self.watch.advanced_at > 2 + self.watch.cadence
        size = self.job.size
        rate = max(5, size / max(self.options.seconds, 10)) if size else self.options.rate
        return rate / 10 if lagging else rate
