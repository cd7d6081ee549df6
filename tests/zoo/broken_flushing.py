"""At-least-once and upsert sinks with one mistake each."""

import asyncio
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psycopg

from rig import Record
from tests.zoo.correct_sinks import (
    AppendSink,
    AsyncLogSink,
    LogSink,
    PlainUpsertSink,
    RetryingSink,
    columns,
    upsert_claim,
)
from tests.zoo.specimen import caught_by


@caught_by(
    "flush_delivers_the_records",
    "acknowledged_records_survive",
    symptom="missing",
    report="apache/doris-flink-connector/pull/4",
)
class WaitsForAFullBuffer(AppendSink):
    """A flush does nothing until a hundred records are waiting."""

    def flush(self):
        if len(self.buffer) >= 100:
            super().flush()


@caught_by("acknowledged_records_survive", symptom="missing")
class FlushesInTheBackground(AppendSink):
    """A flush only schedules the write."""

    def flush(self):
        threading.Timer(5, self.insert, [self.take()]).start()


@caught_by("replay_after_a_crash", symptom="missing")
class MarksRecordsOnArrival(AppendSink):
    """Drops repeats by a table of keys that it fills before the records are flushed."""

    schema = f"{AppendSink.schema}; CREATE TABLE seen (key text PRIMARY KEY)"

    def write(self, records):
        statement = "INSERT INTO seen VALUES (%s) ON CONFLICT DO NOTHING"
        super().write([r for r in records if self.db.execute(statement, [r.key]).rowcount])


@caught_by("duplicates_are_bounded", symptom="duplicated")
class NeverClearsItsBuffer(AppendSink):
    """Every flush sends everything again."""

    def take(self):
        return self.buffer


@caught_by(
    "requests_refused_for_long",
    symptom="duplicated",
    report="ClickHouse/clickhouse-kafka-connect/issues/801",
)
class BuffersAgainOnRetry(AppendSink):
    """Each retry adds the same records to the buffer again."""

    def flush(self):
        records = self.take()
        while True:
            self.write(records)
            with suppress(psycopg.DatabaseError):
                self.insert(self.buffer)
                break
        self.take()


@caught_by(
    "each_request_refused",
    symptom="missing",
    report="snowflakedb/snowflake-kafka-connector/pull/658",
)
class SkipsAFailedFirstBatch(AppendSink):
    """Has nothing to rewind to until a batch has landed, and so skips a first one that fails."""

    landed = False

    def flush(self):
        with suppress(() if self.landed else psycopg.Error):
            super().flush()
            self.landed = True


@caught_by("records_that_share_a_key_all_arrive", symptom="missing")
class CollapsesByKey(AppendSink):
    """Appends only the last record of each key in a batch."""

    def take(self):
        return list({record.key: record for record in super().take()}.values())


@caught_by("one_row_for_each_key", symptom="missing")
class OnlyUpdates(PlainUpsertSink):
    """Updates the rows that exist, and inserts none."""

    def upsert(self, records):
        for record in records:
            self.db.execute(
                "UPDATE output SET value = %s WHERE key = %s", (record.value, record.key)
            )


@caught_by("replay_changes_nothing", "generated_histories", symptom="duplicated|stale")
class HasNoUniqueKey(PlainUpsertSink):
    """Its table lacks the constraint that its upsert relies on."""

    schema, on_conflict = AppendSink.schema, "ON CONFLICT DO NOTHING"


@caught_by("replay_after_a_crash_changes_nothing", symptom="duplicated")
class KnowsOnlyItsOwnKeys(HasNoUniqueKey):
    """Replaces a row only if this instance wrote it."""

    written = frozenset()

    def upsert(self, records):
        self.delete([record for record in records if record.key in self.written])
        self.written |= {record.key for record in records}
        super().upsert(records)


@caught_by("newer_value_replaces_older", symptom="stale")
class KeepsTheFirstValue(PlainUpsertSink):
    """Ignores a write whose key exists."""

    on_conflict = "ON CONFLICT DO NOTHING"


@caught_by(
    "last_change_in_a_batch_wins",
    symptom="stale",
    report="hpgrahsl/kafka-connect-mongodb/issues/98",
)
class ReordersItsBatch(PlainUpsertSink):
    """Applies a batch in an order of its own."""

    def collapse(self, records):
        return super().collapse(sorted(records, key=repr))


class Stamped(PlainUpsertSink):
    schema = "CREATE TABLE output (key text PRIMARY KEY, value text, stamp bigint)"

    def upsert(self, records):
        self.db.execute(
            """INSERT INTO output SELECT *, %s FROM unnest(%s::text[], %s::text[])
            ON CONFLICT (key) DO UPDATE SET value = excluded.value, stamp = excluded.stamp
            WHERE (excluded.stamp, excluded.value) > (output.stamp, output.value)""",
            [self.stamp(), *columns(records)],
        )


@caught_by(
    "rapid_changes_keep_their_order",
    symptom="stale",
    report="scylladb/kafka-connect-scylladb/issues/20",
)
class OrdersByACoarseClock(Stamped):
    """Orders writes by the clock, and lets the greater value win a tie."""

    def stamp(self):
        return int(time.time())


@caught_by("updates_after_a_restart", symptom="stale")
class CountsFromZero(Stamped):
    """Orders writes by a counter that starts again with each process."""

    flushes = 0

    def stamp(self):
        self.flushes += 1
        return self.flushes


@caught_by(
    "deletes_apply_in_order",
    "keys_that_move",
    symptom="missing",
    report="risingwavelabs/risingwave/issues/12026",
)
class DeletesLast(PlainUpsertSink):
    """Runs all of a batch's deletes after all of its writes."""

    def flush(self):
        records = self.take()
        self.upsert(self.collapse([record for record in records if record.value is not None]))
        self.delete([record for record in records if record.value is None])


@caught_by("lookalike_keys_stay_distinct", symptom="missing", report="apache/flink-cdc/pull/4413")
class IgnoresCase(PlainUpsertSink):
    """Its key has a case-insensitive collation."""

    schema = f"{AppendSink.schema}; CREATE UNIQUE INDEX ON output (lower(key))"
    on_conflict = "ON CONFLICT (lower(key)) DO UPDATE SET value = excluded.value"

    def collapse(self, records):
        return {record.key.lower(): record for record in records}.values()


@caught_by("values_arrive_unchanged", symptom="missing: .*follows a null")
class TakesColumnsFromTheFirstRow(AppendSink):
    """Leaves a column out of the whole batch if the first row has a null in it."""

    def insert(self, records):
        bare = records and records[0].value is None
        super().insert([Record(record.key, None) for record in records] if bare else records)


@caught_by(
    "values_arrive_unchanged",
    symptom="altered",
    report="ConduitIO/conduit-connector-postgres/pull/317",
)
class LosesLargeValues(PlainUpsertSink):
    """Stores a null in place of a value that would be kept out of line."""

    def upsert(self, records):
        super().upsert([Record(r.key, None if len(r.value) > 2000 else r.value) for r in records])


@caught_by(
    "zombie_cannot_restore_an_old_value", symptom="stale", report="apache/iceberg/issues/17551"
)
class HasNoVersions(PlainUpsertSink):
    """Claims to be fenced, but lets any write replace any other."""

    claim = upsert_claim(fenced=True)


@caught_by("waits_for_a_slow_server", symptom="kept waiting.*missing")
class FlushesWithATimeout(AppendSink):
    """Waits a second for its sender thread, and then returns whether or not that has finished."""

    def flush(self):
        with suppress(TimeoutError):
            ThreadPoolExecutor().submit(super().flush).result(timeout=1)


@caught_by("deletes_apply_in_order", symptom="missing")
class RemembersDeletedValues(PlainUpsertSink):
    """Skips a value that it has written before, although the key has been deleted since."""

    def open(self, context):
        super().open(context)
        self.written = {}

    def upsert(self, records):
        super().upsert([r for r in records if self.written.get(r.key) != r.value])
        self.written.update({record.key: record.value for record in records})


@caught_by("each_request_in_conflict", symptom="invites a retry.*missing")
class RetriesTheStatement(RetryingSink):
    """After a deadlock it repeats the last statement, though the whole transaction has gone."""

    def flush(self):
        self.retried(self.insert, self.take())
        self.retried(self.db.commit)


@caught_by("outage", symptom="for a while after it.*missing")
class FallsOutOfItsRetryLoop(AppendSink):
    """Reconnects three times, and then returns as if it had worked."""

    def insert(self, records):
        for _ in range(3):
            try:
                return super().insert(records)
            except psycopg.OperationalError:
                if not self.db.broken:
                    raise
                self.open(self.context)
        return None


@caught_by("many_checkpoints", symptom=r"flush\(\) did not return")
class LeaksASlotWhenIdle(AppendSink):
    """Takes one of twenty slots for each flush, and forgets to give it back after an empty one."""

    def open(self, context):
        super().open(context)
        self.slots = threading.Semaphore(20)

    def flush(self):
        self.slots.acquire()
        if self.buffer:
            super().flush()
            self.slots.release()


@caught_by("torn_write", symptom="missing")
class IgnoresAShortWrite(LogSink):
    """Takes it that one call of `os.write` writes everything."""

    def append(self, data):
        os.write(self.descriptor, data)


@caught_by("torn_write", symptom="1 record is missing")
class AppendsToATornLine(LogSink):
    """Ends each record with a line break, so the one after a torn record is joined to it."""

    def encode(self, records):
        return super().encode(records)[1:] + "\n"


@caught_by("acknowledged_records_survive", symptom="missing")
class ForgetsToAwait(AsyncLogSink):
    """Its async flush starts a task that waits for the writes, and does not await that task."""

    async def send(self, records, previous):
        await asyncio.sleep(1)
        await super().send(records, previous)

    async def flush(self):
        self.flushing = asyncio.create_task(super().flush())
