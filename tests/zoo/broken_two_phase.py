"""Two-phase sinks whose mistake shows in the order of calls, or in the data."""

import hashlib
import uuid
from contextlib import suppress
from dataclasses import replace

from rig import Capabilities, Guarantee, Record
from tests.zoo.correct_sinks import LedgerSink, RenameSink, StagingTableSink
from tests.zoo.specimen import caught_by

UNCOMMITTED = "visible without a commit"


@caught_by("claim_fits_the_suite", symptom="claims at-least-once")
class UnderClaims(RenameSink):
    """Claims less than the suite checks."""

    claim = Capabilities("modest", Guarantee.AT_LEAST_ONCE)


@caught_by("invisible_until_commit", symptom=UNCOMMITTED)
class PublishesAtPrepare(RenameSink):
    """Publishes as soon as it has staged."""

    def prepare(self, checkpoint):
        if handle := super().prepare(checkpoint):
            self.commit(handle)
        return handle


@caught_by("commit_publishes_the_records", symptom="missing", report="apache/seatunnel/pull/10279")
class Overwrites(RenameSink):
    """Clears the output directory at every commit."""

    def commit(self, handle):
        if (self.staging / handle).exists():
            for path in self.output.iterdir():
                path.unlink()
        super().commit(handle)


@caught_by("commit_is_idempotent", symptom="duplicated")
class KeepsItsLedgerInMemory(LedgerSink):
    """Only the instance that made a commit knows of it."""

    def open(self, context):
        super().open(context)
        self.known = set()

    def is_new(self, handle):
        new = handle["id"] not in self.known
        self.known.add(handle["id"])
        return new


@caught_by("abort_leaves_no_trace", symptom="unfinished work")
class NeverAborts(RenameSink):
    """Does nothing on abort."""

    def abort(self, handle):
        pass


@caught_by("abort_spares_other_checkpoints", symptom="missing")
class AbortsEverything(StagingTableSink):
    """An abort clears all of its staged rows."""

    def abort(self, handle):
        self.db.execute("DELETE FROM staging WHERE owner = %s", [self.owner()])


@caught_by("crash_after_prepare", symptom="missing", report="ArroyoSystems/arroyo/pull/1099")
class ForgetsWhatItPrepared(RenameSink):
    """Reports a commit as done if this instance did not prepare it."""

    prepared = ()

    def prepare(self, checkpoint):
        self.prepared += (handle := super().prepare(checkpoint),)
        return handle

    def commit(self, handle):
        if handle in self.prepared:
            super().commit(handle)


@caught_by("crash_before_prepare", symptom="duplicated")
class ResumesItsDraft(RenameSink):
    """Appends to a draft file, and carries on with the one that its predecessor left."""

    def write(self, records):
        with (self.staging.parent / self.prefix()).open("a") as draft:
            draft.write(self.encode(records))

    def prepare(self, checkpoint):
        with suppress(FileNotFoundError):
            draft = self.staging.parent / self.prefix()
            return draft.rename(self.staging / self.name(checkpoint)).name


@caught_by("checkpoints_commit_independently", symptom=UNCOMMITTED)
class CommitsEverything(RenameSink):
    """A commit publishes all of its staged files."""

    def commit(self, handle):
        for path in self.staging.glob(f"{self.prefix()}*"):
            super().commit(path.name)


@caught_by(
    "close_settles_nothing",
    symptom=UNCOMMITTED,
    report="StarRocks/starrocks-connector-for-apache-flink/pull/105",
)
class FlushesOnClose(RenameSink):
    """Publishes its buffer when it is closed."""

    def close(self):
        if handle := self.prepare(0):
            self.commit(handle)


@caught_by(
    "close_settles_nothing",
    "generated_histories",
    symptom="missing",
    report="apache/doris-flink-connector/pull/683",
)
class AbortsOnClose(RenameSink):
    """Aborts what it prepared last when it is closed."""

    last = None

    def prepare(self, checkpoint):
        self.last = super().prepare(checkpoint)
        return self.last

    def close(self):
        if self.last:
            self.abort(self.last)


@caught_by(
    "orphans_are_discarded",
    symptom="unfinished work",
    report="apache/doris-flink-connector/pull/362",
)
class LeavesOrphans(StagingTableSink):
    """Never discards what a predecessor staged."""

    def discard_orphans(self):
        pass


@caught_by("orphans_are_discarded", symptom=UNCOMMITTED)
class AdoptsOrphans(RenameSink):
    """Commits whatever it finds staged, whether or not its checkpoint completed."""

    def open(self, context):
        self.context = context
        for path in self.staging.glob(f"{self.prefix()}*"):
            self.commit(path.name)


@caught_by("chained_recovery", symptom="missing", report="apache/flink-connector-kafka/pull/295")
class KeepsOnePendingHandle(RenameSink):
    """Takes all but the newest restored handle for orphans."""

    def open(self, context):
        super().open(replace(context, pending=context.pending[-1:]))


@caught_by(
    "rewind_to_an_older_checkpoint",
    "restart_without_state",
    symptom="missing",
    report="apache/iceberg/issues/10892",
)
class TrustsCheckpointNumbers(LedgerSink):
    """Takes a checkpoint number that it has committed before for a replay."""

    def identify(self, checkpoint, records):
        return f"{self.context.job}/{self.context.subtask}/{checkpoint}"


@caught_by("restart_without_state", symptom="missing", report="apache/flink/pull/6466")
class ReusesFileNames(RenameSink):
    """Names files by checkpoint, and so overwrites committed ones."""

    def name(self, checkpoint):
        return f"{self.prefix()}-{checkpoint}"


@caught_by("jobs_keep_apart", symptom="missing", report="apache/flink/pull/15066")
class HasNoJobIdentity(StagingTableSink):
    """Takes another job's staged rows for its own orphans."""

    def owner(self):
        return str(self.context.subtask)


@caught_by("jobs_keep_apart", "subtasks_keep_apart", symptom="missing")
class MatchesByPrefix(RenameSink):
    """Finds its orphans by a prefix that another writer's names also have."""

    def prefix(self):
        return f"{self.context.job}-{self.context.subtask}"


@caught_by("zombie_beside_its_successor", symptom="missing")
class TidiesUpOnClose(StagingTableSink):
    """On close, deletes the staged rows that it has no handle for, its successor's included."""

    def name(self, checkpoint):
        name = super().name(checkpoint)
        self.context = replace(self.context, pending=[*self.context.pending, name])
        return name

    def close(self):
        self.discard_orphans()


@caught_by("zombie_that_opens_late", symptom="missing")
class IgnoresAttempts(RenameSink):
    """Claims to be fenced, but discards a later attempt's files."""

    claim = replace(RenameSink.claim, fenced=True)


@caught_by("lost_stage_is_loud", symptom="missing")
class TakesGoneForCommitted(RenameSink):
    """Claims to detect loss, but takes a staged file that has vanished for a committed one."""

    claim = replace(RenameSink.claim, detects_loss=True)


@caught_by("empty_intervals", symptom="FileNotFoundError")
class PromisesAnEmptyFile(RenameSink):
    """Returns a handle for an empty interval, with no file behind it."""

    def prepare(self, checkpoint):
        return super().prepare(checkpoint) or self.name(checkpoint)

    def commit(self, handle):
        if not (self.output / handle).exists():
            (self.staging / handle).rename(self.output / handle)


@caught_by("equal_records_all_arrive", symptom="missing")
class IdentifiesByContent(LedgerSink):
    """Takes a batch that equals an earlier one for its replay."""

    def identify(self, checkpoint, records):
        return hashlib.sha256(repr(records).encode()).hexdigest()


@caught_by("large_batch_is_atomic", symptom=UNCOMMITTED)
class SpillsIntoTheOutput(RenameSink):
    """Writes a full buffer straight to the output."""

    def write(self, records):
        super().write(records)
        if len(self.buffer) >= 5000:
            (self.output / uuid.uuid4().hex).write_text(self.encode(self.take()))


@caught_by("batches_of_every_size", symptom="missing")
class MissesThePageEdge(RenameSink):
    """Loses one record between pages of a thousand."""

    def encode(self, records):
        pages = (records[start : start + 1000] for start in range(0, len(records), 1001))
        return super().encode([record for page in pages for record in page])


@caught_by("writes_on_after_recovery", symptom="missing", report="apache/flink/pull/28268")
class DropsTheShortTail(RenameSink):
    """Once it has a whole 5 MiB part, it forgets the shorter one that follows."""

    def encode(self, records):
        text = super().encode(records)
        return text[: text.rindex("\n", 0, 5 << 20) + 1]


@caught_by(
    "values_arrive_unchanged", symptom="missing.*None", report="quixio/quix-streams/pull/1103"
)
class DropsNulls(RenameSink):
    """Leaves out the records that have no value."""

    def encode(self, records):
        return super().encode([record for record in records if record.value is not None])


@caught_by(
    "values_arrive_unchanged", symptom="altered", report="risingwavelabs/risingwave/issues/24762"
)
class GuessesTypes(RenameSink):
    """Stores what looks like a decimal as a whole number."""

    def encode(self, records):
        def guess(value):
            return value.partition(".")[0] if value and value[0].isdigit() else value

        return super().encode([Record(record.key, guess(record.value)) for record in records])
