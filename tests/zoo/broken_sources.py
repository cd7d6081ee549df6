"""Sources with one mistake each."""

import json
from dataclasses import replace

import psycopg

from rig import Record
from tests.zoo.correct_sources import SpoolSource, TableSource, TailSource
from tests.zoo.specimen import caught_by


@caught_by("claim_fits_the_suite", symptom="only if it is replayable")
class OverClaims(SpoolSource):
    """Claims exactly-once, but not that it can replay."""

    claim = replace(SpoolSource.claim, replayable=False)


@caught_by("reads_the_input", symptom="came in place of")
class ReversesEachPage(SpoolSource):
    """Returns each page backwards."""

    def fetch(self):
        return super().fetch()[::-1]


@caught_by(
    "every_position_replays", symptom="duplicated", report="risingwavelabs/risingwave/issues/5192"
)
class SavesTheLastOffset(SpoolSource):
    """Its position is that of the last record, and not of the next."""

    def position(self):
        return self.file, max(self.row - 1, 0)


@caught_by("restore_at_the_end", symptom="duplicated", report="faust-streaming/faust/issues/48")
class RepeatsTheLastRecord(TableSource):
    """Resumes at its saved id, and not after it."""

    def open(self, context, position):
        super().open(context, position and position - 1)


@caught_by("every_position_replays", symptom="missing", report="faust-streaming/faust/issues/606")
class CountsWhatItPrefetched(SpoolSource):
    """Its position passes a record that it has fetched but not yet returned."""

    ahead = ()

    def fetch(self):
        first, *self.ahead = self.ahead or super().fetch() or [None]
        return [first] if first else []


@caught_by("cancel_stops_reading", symptom="after cancel")
class IgnoresCancel(SpoolSource):
    """Goes on reading after cancel."""

    def cancel(self):
        pass


@caught_by("malformed_input", symptom="in silence")
class SkipsWhatItShouldRefuse(SpoolSource):
    """Declares that it refuses malformed input, and skips it."""

    def load(self, number):
        try:
            return super().load(number)
        except json.JSONDecodeError:
            return []


@caught_by("oversized_record", symptom="altered")
class TruncatesAtAMegabyte(SpoolSource):
    """Cuts a long value short."""

    def load(self, number):
        return [(key, value[: 1 << 20]) for key, value in super().load(number)]


@caught_by("values_arrive_unchanged", symptom="altered")
class StripsSpaces(SpoolSource):
    """Trims each value."""

    def fetch(self):
        return [Record(r.key, r.value and r.value.strip()) for r in super().fetch()]


@caught_by(
    "cuts_inside_one_large_write",
    symptom="missing",
    report="confluentinc/kafka-connect-jdbc/pull/1093",
)
class PositionsByTransaction(SpoolSource):
    """Marks a write as read once it has returned the first thousand records of it."""

    def position(self):
        return (self.file + 1, 0) if self.row >= 1000 else (self.file, self.row)


@caught_by("input_that_grows", symptom="missing", report="quixio/quix-streams/pull/769")
class TakesZeroForNothing(TableSource):
    """Takes a saved position of 0 for a reason to start at the end."""

    def open(self, context, position):
        super().open(context, position)
        if position == 0:
            self.last = self.db.execute("SELECT count(*) FROM input").fetchone()[0]


@caught_by("chained_recovery", symptom="duplicated", report="apache/flink-connector-kafka/pull/295")
class HasNoPositionUntilItPolls(SpoolSource):
    """A checkpoint taken before its first poll forgets what was restored."""

    polled = False

    def fetch(self):
        self.polled = True
        return super().fetch()

    def position(self):
        return super().position() if self.polled else None


@caught_by(
    "only_acknowledged_input_is_released",
    symptom="missing|FileNotFoundError",
    report="ConduitIO/conduit/pull/2680",
)
class AcknowledgesAllItHasRead(SpoolSource):
    """Releases everything that it has read, and not just up to the durable position."""

    def acknowledge(self, position):
        super().acknowledge(self.position())


@caught_by("equal_records_all_arrive", symptom="missing")
class DropsRepeats(SpoolSource):
    """Takes a record that equals its neighbour for a redelivery."""

    def fetch(self):
        return list(dict.fromkeys(super().fetch()))


@caught_by(
    "commits_out_of_order", symptom="missing", report="confluentinc/kafka-connect-jdbc/issues/915"
)
class PassesOpenTransactions(TableSource):
    """Moves past an id whose transaction has yet to commit."""

    def rows(self):
        return self.select()


@caught_by("aborted_input", symptom="missing", report="quixio/quix-streams/issues/1017")
class WaitsAtEveryGap(TableSource):
    """Waits for ever for an id that was rolled back."""

    def rows(self):
        return [row for n, row in enumerate(super().rows(), self.last + 1) if row[0] == n]


@caught_by("aborted_input", symptom="foreign", report="confluentinc/librdkafka/issues/3020")
class ReadsUncommitted(SpoolSource):
    """Returns the records of a write that was marked as rolled back."""

    @classmethod
    def subject(cls, request):
        subject = super().subject(request)

        class Marked:
            def __init__(self, records):
                subject.write(records)

            def rollback(self):
                (request.getfixturevalue("tmp_path") / "rolled-back").touch()

        return replace(subject, begin=Marked)


@caught_by("input_trimmed_after_reading", symptom="missing")
class CountsFiles(SpoolSource):
    """Its position counts the files that exist, so deleting old ones shifts it."""

    def numbers(self):
        return range(1, len(super().numbers()) + 1)

    def load(self, number):
        return super().load(super().numbers()[number - 1])


@caught_by("input_trimmed_before_reading", symptom="missing")
class ResetsToTheEarliest(SpoolSource):
    """Carries on from the oldest file that is left."""

    def fetch(self):
        self.file = max(self.file, min(self.numbers(), default=0))
        return super().fetch()


@caught_by("subtasks_share_the_input", symptom="duplicated", report="bytewax/bytewax/issues/181")
class IgnoresParallelism(SpoolSource):
    """Every subtask reads everything."""

    def owns(self, key):
        return True


@caught_by("each_reply_lost", symptom="missing")
class ReconnectsAtTheEnd(TableSource):
    """After a broken connection, it resumes from the newest row."""

    def fetch(self):
        try:
            return super().fetch()
        except psycopg.OperationalError:
            self.open(None, None)
            self.last = self.db.execute("SELECT max(id) FROM input").fetchone()[0]
            return []


@caught_by("subtasks_recover_apart", symptom="missing|FileNotFoundError")
class ReleasesOthersInput(SpoolSource):
    """Deletes each file that it has read, although other subtasks have records in it."""

    def acknowledge(self, position):
        self.release(position)


@caught_by("subtasks_recover_apart", symptom="duplicated")
class OwnsAllOnceRestored(SpoolSource):
    """Works out its share only when it starts from nothing."""

    def open(self, context, position):
        super().open(context, position)
        self.restored = position is not None

    def owns(self, key):
        return self.restored or super().owns(key)


@caught_by("starts_at_the_end", symptom="foreign")
class ReadsTheBacklog(SpoolSource):
    """Claims to start at the end, but starts at the beginning."""

    claim = TailSource.claim


@caught_by("starts_at_the_end", symptom="missing")
class FindsTheEndAtItsFirstPoll(TailSource):
    """Looks for the end only when it is first polled, and so skips what came since its open."""

    async def open(self, context, position):
        await super().open(context, position)
        self.placed = position is not None

    def fetch(self):
        if not self.placed:
            (self.file, self.row), self.placed = self.end(), True
        return super().fetch()


@caught_by("idle_start_keeps_its_place", symptom="missing")
class HasNoPositionWhileIdle(TailSource):
    """Reports no position until a record has come, so a restart finds a newer end."""

    async def open(self, context, position):
        await super().open(context, position)
        self.unmoved = None if position else super().position()

    def position(self):
        return None if super().position() == self.unmoved else super().position()
