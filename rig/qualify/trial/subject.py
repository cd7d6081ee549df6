"""What a trial needs of the thing that it tests: a user's pipeline, or the reference cluster."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, NamedTuple

from rig.qualify.record.history import FaultRecord, Step
from rig.qualify.trial.waiter import Waiter
from rig.verdict import Verdict

if TYPE_CHECKING:
    from rig.servers import Namespace


class Stop(Exception):
    """The trial cannot go on."""

    def __init__(self, verdict: Verdict, text: str, hint: str = "") -> None:
        super().__init__(text)
        self.verdict, self.hint = verdict, hint


class Goal(NamedTuple):
    """Something to wait for, for as long as `progress` keeps changing."""

    reached: Callable[[], bool]
    progress: Callable[[], object]


class Subject(ABC):
    """It is driven from one thread. Its methods wait only through `wait`, which a trial sets."""

    wait: Waiter
    namespaces: Mapping[str, Namespace]
    """By the name of their resource."""
    broken = False
    """Whether the output has shown a defect, so that more faults would only blur its cause."""
    was_struck = False
    """Whether any fault has struck it."""

    @abstractmethod
    def start(self) -> None:
        """Start the processes and the input."""

    @abstractmethod
    def await_first_output(self) -> None:
        """Raises Stop if none comes, unless a fault may be why."""

    @abstractmethod
    def tend(self) -> None:
        """Do the work of one tick, such as looking at the output."""

    @abstractmethod
    def expose(self) -> bool:
        """Put data at risk. Return whether the subject is seen to have it."""

    @abstractmethod
    def catch_up(self) -> Goal:
        """The output accounts for all input so far, and for some that comes later."""

    @abstractmethod
    def restart(self) -> None:
        """Stop every process and start it again, as an operator would."""

    @abstractmethod
    def close_input(self) -> Goal:
        """End the input. The goal is output that comes from the last of it."""

    @abstractmethod
    def stop(self, settle: bool) -> None:
        """End the processes and read the output. With `settle`, first wait for late output."""

    @abstractmethod
    def save(self, complete: bool, seen_early: bool) -> None:
        """Write the output and the Ending. It is called however the trial has ended."""

    @abstractmethod
    def describe_stall(self) -> tuple[str, str]:
        """A sentence on what it is doing in place of working, and a hint. Either may be empty."""

    # A subject whose output is judged only at the end needs none of the rest.

    @property
    def exhausted(self) -> bool:
        """Whether too little input is left for another fault."""
        return False

    @property
    def patience(self) -> float:
        """For how many seconds a row may be late when later ones have come."""
        return 0.0

    @property
    def usual_recovery(self) -> float:
        return 0.0

    def awaited(self) -> Collection[bytes]:
        """The identities that are absent from the output, or have yet to reach their value."""
        return ()

    def overtaken(self) -> Collection[bytes]:
        """Those of `awaited` that later rows have overtaken."""
        return ()

    def bypassed(self) -> Collection[bytes]:
        """Those of `awaited` that only rows with which they need keep no order have passed."""
        return ()

    def is_starved(self) -> bool:
        """Whether it has work to do, and the machine is too busy to let it."""
        return False

    def is_working(self) -> bool:
        """Whether it is up and asks for input."""
        return True

    def has_nothing_left_to_do(self) -> bool:
        """Whether silence at the end of the input may mean that it is done, and not stuck."""
        return False

    def holds_transactions(self) -> bool:
        """Whether an open transaction may hold rows back, or hide them from readers."""
        return False

    def holding_input(self) -> AbstractContextManager[object]:
        """Keep its input out of doubt while a server is down."""
        return nullcontext()

    def set_lead(self, lead: Callable[[], str] | None) -> None:  # noqa: B027
        """Say which fault its requests now follow from. Any thread may call `lead`."""

    def mark(self, text: str) -> None:  # noqa: B027
        """Note in its log that the rig has done something."""

    def steps_around(self, at: float) -> list[Step]:
        return []

    def timed(self, record: FaultRecord) -> FaultRecord:
        """Correct the times of the fault that it has just recovered from, if it knows better."""
        return record

    def check_servers(self) -> None:
        """Raises ServerError if one gives no answer, though asked three times."""
        from rig.servers import ServerError

        for name, namespace in self.namespaces.items():
            server = namespace.server
            for tries_left in (2, 1, 0):
                try:
                    server.recipe.probe(server.url)
                    break
                except Exception as error:
                    if not tries_left:
                        text = f"The {name} server stopped answering by itself: {error}"
                        raise ServerError(text) from None
