"""The course of `rig qualify`: baselines, exploration or a replay, and narrowing."""

import dataclasses
import shutil
from functools import partial
from pathlib import Path
from typing import cast

from msgspec.structs import replace

from rig.adapters._input import (
    EMPTY_TRANSACTIONS,
    FEATURES,
    LATE_COMMITS,
    POISON,
    REPEATED_INPUT,
    TOMBSTONES,
    UNSORTED_NAMES,
)
from rig.faults import Fault
from rig.faults.disk import Disk
from rig.oracle import BadInput
from rig.qualify.explore.explorer import Explorer, Goals
from rig.qualify.explore.plan import Scope, servers
from rig.qualify.explore.run import Run
from rig.qualify.explore.scripts import Script
from rig.qualify.explore.sitemap import SiteMap
from rig.qualify.judge.output import compare_files
from rig.qualify.judge.trial import TrialResult
from rig.qualify.pipeline import unjudged
from rig.qualify.pipeline.baseline import Baseline
from rig.qualify.pipeline.conductor import PipelineConductor
from rig.qualify.pipeline.litter import LITTER
from rig.qualify.pipeline.stage import has_proxy, input_classes
from rig.qualify.record.folder import Folder
from rig.qualify.record.history import (
    Discarded,
    InputHad,
    Note,
    Purpose,
    Uncovered,
    Unjudged,
    Untraced,
    entries,
)
from rig.qualify.record.result import Judged
from rig.qualify.spec.file_job import FileJob
from rig.qualify.spec.job import Job, Lessons
from rig.qualify.spec.replay import replay_command
from rig.qualify.spec.servers import own_servers
from rig.qualify.spec.spec import Spec
from rig.qualify.trial.subject import Stop
from rig.verdict import Verdict

_SHOWN_BY = {
    EMPTY_TRANSACTIONS: ("missing", "incorrect"),
    POISON: ("missing", "incorrect"),
    TOMBSTONES: ("missing", "incorrect"),
    LATE_COMMITS: ("missing", "incorrect"),
    UNSORTED_NAMES: ("missing", "incorrect"),
    REPEATED_INPUT: ("duplicate", "conflicting", "incorrect"),
}
"""The defects that a feature of the input can bring about without any fault."""


class Qualification:
    def __init__(self, spec: Spec, job: Job, run: Run) -> None:
        self._spec, self._job, self._run = spec, job, run
        self._folder, self._runner = run.folder, run.runner
        self._own = own_servers(spec, run.pool)
        self._counted: list[int] = []
        """The trials that count for the verdict."""

    def work(self) -> None:
        spec, run = self._spec, self._run
        replay = [self._allowed(Fault.parse(text)) for text in spec.replay or ()]
        self._share()
        run.start_servers(store for name, store in spec.resources.items() if name not in self._own)
        for name, store in spec.resources.items():
            if not has_proxy(store) and store != "files":
                self._folder.record(Uncovered(f"faults aimed at {name}", "it has no proxy"))
        for note in self._job.notes:
            self._folder.record(Note(note))
        features = FEATURES.keys() & set().union(*map(spec.features_of, input_classes(spec)))
        for name in features & {LATE_COMMITS, UNSORTED_NAMES}:
            if all(feeding.partitions == 1 for feeding in self._job.feedings) and self._job.size:
                self._folder.record(Uncovered(FEATURES[name], "they need `partition_by`"))
        if why := Disk.obstacle():
            self._folder.record(Uncovered("faults at its file calls", why))
            self._folder.record(Untraced(f"No file call was traced, as {why}."))
        if self._job.size:
            self._establish_answer()
        if spec.replay is None:
            self._explore()
        else:
            self._folder.phase("replaying the faults" if replay else "running without faults")
            self._counted = [result.number for result in run.play(Script(replay)).results]
        if failed := self._failed():
            self._folder.save_result(run.judge())
            suspect_input = {"foreign"}.union(*(_SHOWN_BY.get(name, ()) for name in features))
            run.offer_replay(
                failed,
                partial(replay_command, spec, redact=run.pool.redact),
                narrowing=spec.narrow and spec.replay is None,
                may_need_none=bool(self._job.size or suspect_input.intersection(failed.forbidden)),
                features=sorted(features),
            )
        else:
            self._account_for(features)

    def _account_for(self, features: set[str]) -> None:
        """A PASS must not speak for a kind of input that no trial has had."""
        histories = (self._runner.results[number].history for number in self._counted)
        had = [entry for history in histories for entry in entries(InputHad, history)]
        unsent = features.difference(*(entry.features for entry in had)) if had else set()
        if EMPTY_TRANSACTIONS in unsent:
            self._folder.record(Uncovered(FEATURES[EMPTY_TRANSACTIONS], "the broker refused them"))
        for name in sorted(unsent.intersection(LITTER)):
            text = f"The input ran out before it could be given {FEATURES[name]}."
            raise Stop(Verdict.INCONCLUSIVE, text, "Give it a longer file.")

    def _allowed(self, fault: Fault) -> Fault:
        for name in servers(fault):
            if why := self._runner.sites.layout.servers[name]:
                raise BadInput(f"Cannot replay {fault}: {why}.")
        return fault

    def _failed(self) -> TrialResult | None:
        """The trial that the report will show."""
        return TrialResult.worst(self._runner.results[number] for number in self._counted)

    def _establish_answer(self) -> None:
        """Run the pipeline twice, on batches of different sizes, and demand the same output."""
        spec, job, folder = self._spec, self._job, self._folder
        first, earlier = self._baseline("first")
        job.lessons = Lessons(first.outputs, first.flush_delay)
        self._share()
        second, later = self._baseline("second")
        for number, judged in enumerate(folder.setup.judged):
            self._demand_same(judged, earlier.observed_of(number), later.observed_of(number))
            shutil.copyfile(later.observed_of(number), folder.expected_of(number))
            if not second.outputs[number].rows:
                folder.record(Note(f"The output `{judged.name}` stays empty without faults."))
        learnt = [
            dataclasses.replace(
                new, revises=old.revises or new.revises, deletes=old.deletes or new.deletes
            )
            for old, new in zip(first.outputs, second.outputs, strict=True)
        ]
        steady = unjudged.steady(first.others, second.others, cast(FileJob, job).sample)
        job.lessons = Lessons(learnt, second.flush_delay, steady)
        if found := sorted(str(place) for place, rows in second.others.items() if rows):
            folder.record(Unjudged(found))
        for target, lessons in zip(spec.targets, learnt, strict=True):
            if lessons.deletes:
                what = f"rows of `{target}` that vanish and come back"
                folder.record(Uncovered(what, "it deletes rows without faults too"))
        if job.is_large:
            why = "the input is too large to remember each row"
            folder.record(Uncovered("rows that vanish, and places that are not judged", why))
        self._runner.sites.settle_periods()
        outputs = job.judged(spec.targets)
        folder.save_setup(replace(folder.setup, outputs=outputs, revises=outputs[0].revises))
        self._share()

    def _demand_same(self, judged: Judged, first: Path, second: Path) -> None:
        where = f" in `{judged.name}`" * (len(self._spec.targets) > 1)
        try:
            found = compare_files(first, second, judged)
        except BadInput as error:
            hint = ""
            if "no column" not in str(error):
                hint = "If later rows are meant to replace earlier ones, add --keyed."
            raise Stop(Verdict.INCONCLUSIVE, f"Without any fault{where}: {error}", hint) from error
        if names := ", ".join(found.differing):
            raise Stop(
                Verdict.INCONCLUSIVE,
                f"Two runs without faults differ{where} in these columns: {names}.",
                "Make the pipeline deterministic, or add --ignore for each; in rig.toml, `ignore`."
                f"\n{found}",
            )
        if not found.exact:
            hint = "--key must name columns that are the same in every run."
            if not judged.key:
                hint = "Without a `key`, `ignore` must name each column that varies."
            text = f"Two runs without faults wrote different rows{where}."
            raise Stop(Verdict.INCONCLUSIVE, text, f"{hint}\n{found}")

    def _baseline(self, which: str) -> tuple[Baseline, Folder]:
        self._folder.phase(f"{which} run without faults")
        script = self._run.play(Script(), Purpose.BASELINE)
        for problem in (result := script.results[-1]).problems:
            raise Stop(problem.verdict, problem.text, problem.hint)
        return cast(Baseline, script.returned), self._folder.trial(result.number)

    def _share(self) -> None:
        self._run.share(PipelineConductor(self._spec, self._job, self._own))

    def _explore(self) -> None:
        runner = self._runner
        explorer = self._explore_once()
        failed = self._failed()
        could_collide = runner.profile.blind or runner.profile.fixed
        overlapped = (
            failed and next(t for t in explorer.trials if t.number == failed.number).overlapped
        )
        if explorer.collision:
            self._go_to_one_lane(explorer.collision)
            self._explore_once()
        elif failed and failed.forbidden and overlapped and could_collide:
            self._confirm_alone(failed)
        elif runner.profile.fixed and not runner.fixed_lanes:
            self._note_one_lane(f"each copy of it takes {runner.profile.fixed[0]}")
        self._rule_out_stale_files()

    def _explore_once(self) -> Explorer:
        spec = self._spec
        asked_for = ["wipe-state"] * spec.wipe_state + ["power-loss"] * spec.power_loss
        asked_for += [f"add {name}" for name in spec.add]
        scope = Scope(spec.only, spec.skip, asked_for, spec.shard_numbers)
        watch = spec.watch if spec.budget is None else min(spec.watch, spec.budget)
        explorer = Explorer(self._runner, Goals(scope, spec.budget, watch, spec.must_resume))
        self._folder.phase("mapping its sites and injecting faults")
        try:
            self._runner.run(explorer)
        except BaseException:
            explorer.stopped = "the run was cut short"
            raise
        finally:
            self._folder.record(explorer.coverage())
        self._counted = [trial.number for trial in explorer.trials]
        return explorer

    def _go_to_one_lane(self, why: str) -> None:
        self._folder.record(Discarded(self._counted, why))
        self._note_one_lane(why)
        self._runner.fixed_lanes = self._runner.most_at_once = 1
        self._runner.sites = SiteMap(self._runner.sites.layout)

    def _note_one_lane(self, why: str) -> None:
        self._folder.record(Note(f"The trials ran one at a time, because {why}."))

    def _confirm_alone(self, failed: TrialResult) -> None:
        """The defect may be the doing of another copy, through a file that both use."""
        runner, sites = self._runner, self._runner.sites
        self._go_to_one_lane("copies of it might share a file")
        runner.sites = sites
        script = self._run.play(Script([Fault.parse(name) for name in failed.suspects]))
        self._counted = [result.number for result in script.results]
        if self._failed():
            return
        self._explore_once()
        if not self._failed() and not runner.profile.fixed:
            raise Stop(
                Verdict.INCONCLUSIVE,
                f"Trial {failed.number} had {' and '.join(failed.forbidden)} rows while other "
                "trials ran beside it, and no trial had any by itself.",
                "If copies of the pipeline share a file, add --lanes 1. If not, it has a race.",
            )

    def _rule_out_stale_files(self) -> None:
        """A job that finds the last job's state in a fixed file goes wrong through no fault."""
        failed, fixed = self._failed(), self._runner.profile.fixed
        files = [what for what in fixed if what.startswith("the file ")]
        if not failed or not files or failed.number == 1:
            return
        self._folder.phase("trying a new job without faults")
        [control] = self._run.play(Script(), Purpose.NARROWING).results
        first = self._runner.results[1]
        if control.verdict is not Verdict.PASS and (first.suspects or not first.forbidden):
            why = f"each new job finds {files[0]} as the last job left it"
            self._folder.record(Discarded(self._counted, why))
            self._counted = []
            hint = "Have it keep its state under RIG_STATE_DIR, or under a name with RIG_JOB in it."
            raise Stop(Verdict.INCONCLUSIVE, f"It goes wrong without any fault, as {why}.", hint)
