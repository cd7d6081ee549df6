"""One trial's own process, as the trial sees it: its orders, its servers, and its way home."""

import queue
import threading
import traceback
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import Future, wait
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from enum import Enum, auto
from multiprocessing.connection import Connection
from pathlib import Path

import cloudpickle

from rig.oracle import BadInput
from rig.qualify.judge.trial import TrialResult, judge_trial
from rig.qualify.record.folder import RunFolder
from rig.qualify.record.history import Problem, Purpose
from rig.qualify.spec.servers import start_servers
from rig.qualify.trial.orders import Assignment, Cancelled, Order
from rig.qualify.trial.subject import Stop
from rig.servers import Pool, Server, ServerError
from rig.servers.gate import Gate
from rig.servers.pool import PoolAddress
from rig.verdict import Verdict

CANCEL_SECONDS = 60
"""How long a cancelled trial may take to end and tidy up, before it is killed."""

type Conductor = Callable[["Lane"], object]
"""Runs a trial of some kind of subject. What it returns goes back to the run."""


class Signal(Enum):
    READY = auto()
    """From a trial: it can take another fault."""
    FINISH = auto()
    CANCEL = auto()


@dataclass(frozen=True)
class Done:
    """The last message of a trial. Its processes have ended, though it may still be tidying up."""

    result: TrialResult | None = None
    returned: object = None
    error: Exception | None = None
    """A misuse, or trouble that could not even be recorded."""


@dataclass(frozen=True)
class Common:
    """What all the trials of a run share."""

    conductor: Conductor
    folder: Path
    pool: PoolAddress


class Lane:
    """It is the trial's `Orders`. Whatever goes on `cleanup` is undone after the result is sent."""

    def __init__(
        self, common: Common, number: int, order: Order, scratch: Path, channel: Connection
    ) -> None:
        self.order, self.scratch = order, scratch
        self.cleanup = ExitStack()
        self.pool = Pool.join(common.pool, Gate(scratch))  # The run holds the real one.
        self._conductor, self._channel = common.conductor, channel
        self.run = RunFolder.open(common.folder)
        self.folder = self.run.trial(number, lambda entry, _: self._send(entry))
        self._answers: queue.SimpleQueue[Assignment | None] = queue.SimpleQueue()
        self._cancelled = threading.Event()
        self._sending = threading.Lock()

    def work(self) -> None:
        threading.Thread(target=self._listen, daemon=True).start()
        try:
            returned = self._conduct()
            judged = self.order.purpose is not Purpose.BASELINE
            done = Done(judge_trial(self.run, self.folder.number, judged), returned)
        except BadInput as error:
            done = Done(error=BadInput(self.pool.redact(str(error))))
        except (OSError, MemoryError) as error:
            done = Done(error=error)
        self._send(done)
        with suppress(Exception):  # A server that has died cannot be tidied.
            self.cleanup.close()

    def servers(self, resources: Mapping[str, str], own: Collection[str] = ()) -> dict[str, Server]:
        """The server of each resource. Its `own`, and those that it will disrupt, are started."""
        private = self.order.private.union(own)
        pools = start_servers(resources, self.pool, private, self.cleanup)
        started: Future[dict[str, Server]] = Future()

        def start() -> None:
            try:
                started.set_result({n: pools[n].server(store) for n, store in resources.items()})
            except Exception as error:
                started.set_exception(error)

        threading.Thread(target=start, daemon=True).start()
        while not wait([started], 0.05).done:
            self.check()
        return started.result()

    def ask(self) -> None:
        self._send(Signal.READY)

    def has_answer(self) -> bool:
        return not self._answers.empty()

    def take(self) -> Assignment | None:
        return self._answers.get()

    def check(self) -> None:
        if self._cancelled.is_set():
            raise Cancelled

    def _conduct(self) -> object:
        try:
            return self._conductor(self)
        except Cancelled:
            pass
        except Stop as stop:
            self._record_problem(stop.verdict, str(stop), stop.hint)
        except BadInput:
            raise
        except Exception as error:
            if not self._cancelled.is_set():
                self._record_problem(
                    Verdict.INCONCLUSIVE, f"The rig had trouble: {describe(error)}"
                )
            trace = self.pool.redact(traceback.format_exc())
            (self.folder.logs / "trouble.txt").write_text(trace)
        return None

    def _record_problem(self, verdict: Verdict, text: str, hint: str = "") -> None:
        redact = self.pool.redact
        self.folder.record(Problem(self.folder.now(), verdict, redact(text), redact(hint)))

    def _listen(self) -> None:
        with suppress(EOFError, OSError):  # The run has been killed.
            while (message := self._channel.recv()) is not Signal.CANCEL:
                self._answers.put(None if message is Signal.FINISH else message)
        self._cancelled.set()

    def _send(self, message: object) -> None:
        with self._sending, suppress(OSError):
            self._channel.send_bytes(cloudpickle.dumps(message))


def describe(error: BaseException) -> str:
    """Cleaning up on a dead server fails too, with an error that says less than the first."""
    chain = [error]
    while earlier := chain[-1].__context__:
        chain.append(earlier)
    for kind in (ServerError, OSError):
        if found := [link for link in chain if isinstance(link, kind)]:
            return str(found[-1])
    return f"{type(error).__name__}: {error}"
