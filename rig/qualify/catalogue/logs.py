"""What happens to a real log over time, although no request fails."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, ClassVar

from rig.adapters._input import ADDED_PARTITIONS, LogInput
from rig.faults import Fault
from rig.qualify.catalogue.family import BRIEF_SECONDS, SLOW_SECONDS, Aim, Case, Key, NotApplicable
from rig.qualify.catalogue.processes import AtProcess
from rig.qualify.catalogue.recovery import Start

if TYPE_CHECKING:
    from rig.qualify.explore.sitemap import SiteMap

_COMPACTED_MESSAGES = 40
_Positions = dict[LogInput, dict[int, int]]


class _AtLog(AtProcess):
    """It first lets the pipeline record its position. Aimed at a site, it waits for that one."""

    aims: ClassVar[tuple[Aim, ...]] = (Aim.NOTHING, Aim.SITE)

    @classmethod
    def cases(cls, sites: SiteMap) -> Iterator[Case]:
        if why := cls.why_not(sites):
            yield Case(Key(cls.name, ""), why_not=why)
            return
        records = [site for site in sites if site.steady and site.lasting and not site.writes_rows]
        slowest = max(records, key=lambda site: site.period, default=None)
        target = slowest.name if slowest and slowest.period > SLOW_SECONDS else ""
        yield Case(Key(cls.name, target), (Fault(target, cls.name, lead=cls.lead_in),) * 2)

    @classmethod
    def why_not(cls, sites: SiteMap) -> str:
        return "" if sites.layout.has_keyed_log else "it needs a topic with several partitions"

    def let_it_record(self) -> None:
        pipeline, target, since = self.pipeline, self.fault.target, time.time()
        if target:
            seconds = 1.3 * self.period if self.period else self.trial.limits.deadline

            def has_come() -> bool:
                requests = pipeline.processes.requests(self.fault.resource)
                return any(r.time > since and r.is_at(target) for r in requests)

            self.wait.until(target, has_come, seconds)
        self.wait.rest("it to record its position", BRIEF_SECONDS + pipeline.watch.cadence)


class _AtNewLog(_AtLog):
    """It shapes the first records, before the job starts."""

    lead_in = Fault("", Start.name)
    _why_not = "it must come first in its trial, as in start~{}"

    def arm(self) -> None:
        if self.lead and self.lead.opens_job and self.pipeline.stage.inputs.logs:
            self._why_not = self.prepare()

    def prepare(self) -> str:
        """Return why the fault does not apply, or nothing."""
        raise NotImplementedError

    def await_work(self) -> None:
        if self._why_not:
            raise NotApplicable(self._why_not.format(self.name))
        pipeline = self.pipeline

        def has_input() -> bool:
            return pipeline.processes.was_given_input

        pipeline.await_first_output(unless=has_input)
        self.at_risk = has_input()
        self.wait.until("its first output", lambda: pipeline.watch.advances, pipeline.patience)
        self.let_it_record()


class EmptyPartition(_AtNewLog):
    """It has no position in a partition that has had no record, and must start at the first."""

    name, rank = "empty-partition", 7

    def prepare(self) -> str:
        self._last, inflow = self.pipeline.job.last_partition(), self.pipeline.inflow
        if not 0 < self._last.after < inflow.left:
            return "the first messages of its input are all for one partition"
        self._cut_off = self._undo.enter_context(ExitStack())
        self._cut_off.enter_context(inflow.cut_off(self._last.after))
        if not any(log.is_empty(self._last.number) for log in self.pipeline.stage.inputs.logs):
            return "its topic has too few partitions for one to stay empty"
        return ""

    def strike(self) -> str:
        self.await_work()
        self.kill_all()
        self.send_first_records()
        return "killed before one partition had had any record, and restarted when it had"

    def send_first_records(self) -> None:
        self._cut_off.close()
        self.pipeline.inflow.feeder.burst(1)
        self.pipeline.inflow.burst()


class AddedPartitions(EmptyPartition):
    """The topic gets one more partition while the pipeline runs."""

    name, rank, option = ADDED_PARTITIONS, 7, f"add {ADDED_PARTITIONS}"

    @classmethod
    def cases(cls, sites: SiteMap) -> Iterator[Case]:
        for case in super().cases(sites):
            yield case
            if case.ways:  # It is killed before it can know of the new one.
                killed = Fault("", "kill", lead=case.ways[0])
                yield Case(case.key._replace(lead="kill"), (killed,) * 2)

    def prepare(self) -> str:
        if not all(log.is_the_rigs for log in self.pipeline.stage.inputs.logs):
            return "its setup makes the topic, with all its partitions"
        self._undo.callback(self._grow)  # The rest of the trial needs it, whatever happens.
        return super().prepare()

    def strike(self) -> str:
        self.await_work()
        self.trigger()
        self.send_first_records()
        return "its topic was given one more partition, and records in it"

    def send_first_records(self) -> None:
        self._grow()
        super().send_first_records()

    def _grow(self) -> None:
        for log in self.pipeline.stage.inputs.logs:
            log.add_absent_partition()


class CompactedInput(_AtNewLog):
    """Offsets are missing from the log, so a position cannot be had by counting records."""

    name, rank = "compacted-input", 32

    @classmethod
    def why_not(cls, sites: SiteMap) -> str:
        # The cleaner of another server may not come for a long time.
        return super().why_not(sites) or sites.layout.servers.get("kafka", "")

    def prepare(self) -> str:
        pipeline = self.pipeline
        logs = [log for log in pipeline.stage.inputs.logs if log.is_the_rigs]
        if not logs:
            return "its setup makes the topic, whose settings the rig leaves alone"
        with ExitStack() as compactions:
            removed = [compactions.enter_context(log.compacting()) for log in logs]
            pipeline.inflow.feeder.burst(min(_COMPACTED_MESSAGES, pipeline.inflow.left // 2))
        self._removed = sum(map(sum, removed))
        return "" if self._removed else "its first messages are too few, or lack keys"

    def strike(self) -> str:
        self.await_work()
        self.kill_all()
        return (
            f"killed after reading a log from which compaction had removed {self._removed} records"
        )


class Retention(_AtLog):
    """The records that it has finished with expire while it is down.

    They are those before the place where a restart is seen to resume. If that is always the last
    record that it has read, that one expires too.
    """

    name, rank = "retention", 22
    needs_recovery = True

    @classmethod
    def why_not(cls, sites: SiteMap) -> str:
        return "" if sites.layout.has_partitions else "its input is no topic"

    def strike(self) -> str:
        pipeline = self.pipeline
        if pipeline.spec.stateless:
            raise NotApplicable("it reads from the start each time")
        if any(r.name.endswith(".ShareFetch") for r in pipeline.processes.requests("kafka")):
            raise NotApplicable("the broker keeps its position, as it reads in a share group")
        with pipeline.inflow.paused():
            self.let_it_record()
            positions = self._where_it_resumes()
            if self._rereads_last_records(positions):
                self.wait.rest("it to finish with its last records", pipeline.patience)
                positions = self._where_it_resumes()
                positions = self._rereads_last_records(positions) or positions
            # It has been killed by now, so the fault has fired even if nothing is put at risk.
            if not (count := sum(sum(own.values()) for own in positions.values())):
                return "killed, and not seen to resume past the start, so nothing could expire"
            self.kill_all()
            pipeline.has_lost_its_past = True
            pipeline.processes.resumption.doubt()  # Even a reader from the start now starts later.
            try:
                for log, own in positions.items():
                    log.expire(own)
            except ConnectionError as error:
                return f"killed, but nothing expired. {error}"
            pipeline.inflow.burst()
        self.at_risk = True
        return f"killed, and restarted when the {count:,} offsets that it had passed had expired"

    def _where_it_resumes(self) -> _Positions:
        pipeline, stage = self.pipeline, self.pipeline.stage
        killed_at = time.time()
        self.kill_all()

        def are_back() -> bool:
            restarted = (i.launch and i.launch.started > killed_at for i in pipeline.instances)
            return all(restarted) and pipeline.is_working()

        if not self.wait.until("it to ask for input", are_back, self.trial.limits.deadline):
            return {}
        self.wait.rest("it to seek", BRIEF_SECONDS)
        cursors = [cursor for instance in pipeline.instances for cursor in instance.intake.cursors]
        cursors.sort(key=lambda cursor: -cursor.lowest)  # The lowest comes last, and so counts.
        positions = {
            log: {c.partition: c.lowest for c in cursors if c.log == stage.fold.name(log.name)}
            for log in stage.inputs.logs
        }
        return {log: own for log, own in positions.items() if own}

    def _rereads_last_records(self, positions: _Positions) -> _Positions | None:
        """If it asks for just the last record of each partition, return the positions past them."""
        ahead = {log: log.offsets_from(own) for log, own in positions.items()}
        if {len(found) for own in ahead.values() for found in own.values()} - {0} != {1}:
            return None
        return {
            log: positions[log] | {number: found[0] + 1 for number, found in own.items() if found}
            for log, own in ahead.items()
        }
