"""Generates sequences of calls and crashes, and shrinks one that fails to a few steps."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from hypothesis import HealthCheck, Phase, Verbosity, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

from rig.contracts.sink_driver import ENDINGS, CommittingDriver, Ending, SinkDriver

_HISTORIES = 12
_STEPS = 16
_CHANGES = st.lists(st.tuples(st.integers(0, 2), st.booleans()), min_size=1, max_size=4)


class History(RuleBasedStateMachine):
    """Each step is one line of a check, which is both run and kept for the report."""

    def __init__(self, contract: Any, sink: Any, explorer: Explorer) -> None:
        super().__init__()
        self.sink, self._explorer = sink, explorer
        self._names = {"self": contract, "sink": sink}
        self._script: list[str] = []
        self._failed = False
        self._last_ending: Ending = "kill"

    @initialize(how=st.sampled_from(ENDINGS))
    def choose_last_ending(self, how: Ending) -> None:
        self._last_ending = how

    def step(self, line: str) -> None:
        self._script.append(line)
        if self._explorer.out_of_time():
            return
        try:
            # The lines are our own, made of literals, so what is shown is exactly what ran.
            exec(line, self._names)
        except Exception as problem:
            self._failed = True
            self._explorer.record(self._script, problem)
            raise

    # Two restarts in a row are worth trying, but more would spend the time on nothing.
    @precondition(lambda self: not all("restart" in line for line in self._script[-2:]))
    @rule(how=st.sampled_from(ENDINGS))
    def restart(self, how: Ending) -> None:
        self.step(f"sink.restart({how!r}); sink.verify()")

    def teardown(self) -> None:
        try:
            if not self._failed:
                self.step(f"sink.restart({self._last_ending!r}); sink.verify()")
        finally:
            self.sink.trial.end_instances()


class AppendHistory(History):
    @rule(size=st.integers(1, 3))
    def write(self, size: int) -> None:
        self.step(f"sink.write(self.fresh({size}))")

    @rule(size=st.integers(0, 3))
    def put(self, size: int) -> None:
        self.step(f"sink.put(self.fresh({size})); sink.verify()")


class UpsertHistory(History):
    @rule(changes=_CHANGES)
    def write(self, changes: Sequence[tuple[int, bool]]) -> None:
        self.step(f"sink.write({self._spell(changes)})")

    @rule(changes=_CHANGES)
    def put(self, changes: Sequence[tuple[int, bool]]) -> None:
        self.step(f"sink.put({self._spell(changes)}); sink.verify()")

    def _spell(self, changes: Sequence[tuple[int, bool]]) -> str:
        deletes = self.sink.trial.claim.deletes
        calls = [f"self.{'delete' if gone and deletes else 'update'}({n})" for n, gone in changes]
        return f"[{', '.join(calls)}]"


class TwoPhaseHistory(AppendHistory):
    sink: CommittingDriver

    @rule(size=st.integers(1, 3))
    def stage(self, size: int) -> None:
        self.step(f"sink.stage(self.fresh({size}))")

    @precondition(lambda self: self.sink.pending)
    @rule(newest=st.booleans())
    def commit(self, newest: bool) -> None:
        self.step(f"sink.commit(sink.pending[{-1 if newest else 0}]); sink.verify()")

    @precondition(lambda self: self.sink.pending)
    @rule(how=st.sampled_from(ENDINGS))
    def abort(self, how: Ending) -> None:
        self.step(f"sink.abort(sink.pending[-1]); sink.restart({how!r}); sink.verify()")

    @rule(how=st.sampled_from(ENDINGS))
    def orphan(self, how: Ending) -> None:
        self.step(f"sink.stage(self.fresh(1), complete=False); sink.restart({how!r})")


class Explorer:
    """Runs histories on one store, each as a job of its own that starts from what it finds."""

    def __init__(self, contract: Any, new_sink: Callable[[], SinkDriver]) -> None:
        self._contract, self._new_sink = contract, new_sink
        self._shortest: tuple[list[str], list[str], Exception] | None = None
        self._stop_shrinking = float("inf")

    def explore(self, kind: type[History]) -> None:
        trial = self._contract.trial
        chosen = trial.config.getoption("rig_seed", 0)
        trial.rerun_options = [f"--rig-seed={chosen}"]

        @seed(chosen)
        def start() -> History:
            trial.steps = []
            sink = self._new_sink()
            if not self.out_of_time():
                trial.settle()
                sink.open()  # Some readers need the table that a sink creates.
                sink.output.adopt(sink.read())
            return kind(self._contract, sink, self)

        options = settings(
            max_examples=_HISTORIES,
            stateful_step_count=_STEPS,
            deadline=None,
            database=None,
            phases=[Phase.generate, Phase.shrink],
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
            verbosity=Verbosity.quiet,
        )
        try:
            run_state_machine_as_test(start, settings=options)  # type: ignore[arg-type]
        except Exception:
            # Whatever Hypothesis makes of a store that a failure has spoilt, the failure stands.
            if not self._shortest:
                raise
        if self._shortest:
            script, trial.steps, problem = self._shortest
            lines = [
                "",
                "To repeat it, add this to the class:",
                "",
                "    def test_history(self, sink):",
            ]
            problem.__notes__ = lines + [f"        {line}" for line in script]
            raise problem

    def record(self, script: list[str], problem: Exception) -> None:
        if not self._shortest:
            self._stop_shrinking = time.monotonic() + self._contract.deadline / 3
        if not self._shortest or len(script) <= len(self._shortest[0]):
            self._shortest = list(script), self._contract.trial.steps, problem

    def out_of_time(self) -> bool:
        return time.monotonic() > self._stop_shrinking
