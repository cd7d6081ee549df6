"""The folders that make up a run: its only one, or one for each shard."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from rig.oracle import BadInput
from rig.qualify.judge.trial import TrialResult, judge_trial
from rig.qualify.record import history as h
from rig.qualify.record.folder import RunFolder
from rig.qualify.record.history import Purpose, entries
from rig.qualify.record.result import Setup

_SAME_IN_SHARDS = (
    *("subject", "workload", "input_rows", "store", "key", "ignore", "keyed"),
    *("claim", "allow", "require", "must_resume", "narrowed_by", "known"),
)


@dataclass(frozen=True)
class Part:
    """One folder."""

    folder: RunFolder
    history: list[h.Entry]
    trials: list[TrialResult]
    """Those that count for the verdict."""
    last_log: Path

    @classmethod
    def read(cls, path: Path, known: Mapping[int, TrialResult]) -> Part:
        folder = RunFolder.open(path)
        history = folder.history()
        if folder.setup.format == 1:
            own: list[h.Entry] = [
                entry for entry in history if not isinstance(entry, h.Problem | h.Uncovered)
            ]
            return cls(folder, own, [judge_trial(folder, 0)], folder.logs)
        started = entries(h.TrialStarted, history)
        discarded = {n for entry in entries(h.Discarded, history) for n in entry.trials}
        numbers = [t.number for t in started if t.purpose is Purpose.VERDICT]
        trials = [known.get(n) or judge_trial(folder, n) for n in numbers if n not in discarded]
        return cls(folder, history, trials, folder.trial(started[-1].number if started else 0).logs)

    @property
    def doubt(self) -> str | None:
        for problem in entries(h.Problem, self.history):
            return problem.text
        cancelled = {n for entry in entries(h.Cancelled, self.history) for n in entry.trials}
        in_order = sorted(self.trials, key=lambda t: (not t.problems, t.number in cancelled))
        for trial in in_order:
            if trial.doubt:
                return trial.doubt
        is_over = any(phase.name == "done" for phase in entries(h.Phase, self.history))
        if not self.trials or not (is_over or self.folder.setup.format == 1):
            return "The run was cut short."
        return None


def merged_setup(parts: Sequence[Part]) -> tuple[Setup, list[int]]:
    """Also return the numbers of the shards that are not among the parts."""
    first = parts[0].folder.setup
    if len(parts) == 1 and not first.shard:
        return first, []
    count = first.shard[1] if first.shard else 0
    numbers = set()
    for part in parts:
        setup, path = part.folder.setup, part.folder.path
        if not setup.shard or setup.shard[1] != count:
            raise BadInput(f"Only shards of one run can be merged, which '{path}' is not.")
        if setup.shard[0] in numbers:
            raise BadInput(f"Shard {setup.shard[0]}/{count} is given twice: see '{path}'.")
        for name in _SAME_IN_SHARDS:
            if getattr(setup, name) != getattr(first, name):
                raise BadInput(f"{path} is of another run than {parts[0].folder.path}: see {name}.")
        numbers.add(setup.shard[0])
    missing = [number for number in range(1, count + 1) if number not in numbers]
    return first if missing else replace(first, shard=None), missing
