"""Two-phase sinks whose mistake shows only when a fault falls inside a call."""

import asyncio
import json
import shutil
import time
from contextlib import suppress
from dataclasses import replace
from itertools import chain

import psycopg

from rig import Record
from tests.zoo.correct_sinks import (
    HeartbeatSink,
    LedgerSink,
    OnPostgres,
    RenameSink,
    StagingTableSink,
)
from tests.zoo.specimen import caught_by


@caught_by("kill_before_each_request", symptom=r"before the server saw.*missing")
class NotesBeforePublishing(LedgerSink):
    """Notes the commit in one transaction, and publishes in the next."""

    def commit(self, handle):
        if self.is_new(handle):
            self.publish(handle)


@caught_by(
    "kill_after_each_request",
    symptom=r"killed after the server ran request \d+ \(postgres.INSERT/output\).*duplicated",
    report="dlt-hub/dlt/issues/3023",
)
class PublishesBeforeClearing(StagingTableSink):
    """Copies the staged rows in one transaction, and deletes them in the next."""

    def commit(self, handle):
        copy = "INSERT INTO output SELECT key, value FROM staging WHERE stage = %s"
        self.db.execute(copy, [handle])
        self.abort(handle)


@caught_by("kill_before_each_request", symptom=r"\(postgres.INSERT/output\).*missing")
class HidesAmongAuditRows(NotesBeforePublishing):
    """Notes and publishes in two transactions, amid many other INSERTs into an audit table."""

    schema = f"{LedgerSink.schema}; CREATE TABLE audit (step int)"

    def commit(self, handle):
        for step in range(10):
            self.db.execute("INSERT INTO audit VALUES (%s)", [step])
            if step == 8:
                super().commit(handle)


@caught_by("kill_before_each_request", symptom=r"\(postgres.INSERT/output\).*missing")
class HidesBehindAHeartbeat(HeartbeatSink):
    """Notes and publishes in two transactions, while a busy thread makes INSERTs of its own."""

    def commit(self, handle):
        time.sleep(0.05)
        NotesBeforePublishing.commit(self, handle)
        time.sleep(0.01)


@caught_by(
    "kill_before_each_request",
    symptom=r"(?s)duplicated.*kill-before:postgres.INSERT/output\.\.postgres.INSERT/ledger",
)
class MarksAmongProgressNotes(LedgerSink):
    """Publishes, and then notes the commit in a table that it also fills with notes of progress."""

    def commit(self, handle):
        done = self.db.execute("SELECT FROM ledger WHERE id = %s", [handle["id"]]).rowcount
        for step in range(10):
            self.is_new({"id": f"{handle['id']} step {step}"})
            if step == 8 and not done:
                self.publish(handle)
                self.is_new(handle)


@caught_by("each_request_refused", symptom=r"error for request \d+ \(postgres.SELECT.*missing")
class TakesAFailedLookUpForDone(LedgerSink):
    """Skips a commit if it cannot find out whether that has been made."""

    def commit(self, handle):
        try:
            done = self.db.execute("SELECT FROM ledger WHERE id = %s", [handle["id"]]).rowcount
        except psycopg.Error:
            done = True
        if not done:
            super().commit(handle)


@caught_by("each_request_lost", "bad_network", symptom="missing")
class TakesSilenceForSuccess(LedgerSink):
    """Assumes that a commit whose connection broke went through."""

    def commit(self, handle):
        try:
            super().commit(handle)
        except psycopg.OperationalError:
            if not self.db.broken:
                raise
            self.open(self.context)


@caught_by("each_reply_lost", symptom=r"before its reply.*duplicated")
class RetriesBlindly(StagingTableSink):
    """Reconnects and stages again, though the first attempt may have worked."""

    def stage(self, name, records):
        try:
            super().stage(name, records)
        except psycopg.OperationalError:
            OnPostgres.open(self, self.context)
            super().stage(name, records)


@caught_by("each_request_late", symptom=r"delivered late.*duplicated")
class LooksBeforeItLeaps(LedgerSink):
    """Looks the commit up in a ledger that has no unique constraint."""

    schema = LedgerSink.schema.replace(" PRIMARY KEY", "")

    def is_new(self, handle):
        known = self.db.execute("SELECT FROM ledger WHERE id = %s", [handle["id"]]).rowcount
        return not known and super().is_new(handle)


@caught_by(
    "each_request_refused", symptom="given an error.*missing", report="apache/seatunnel/pull/11569"
)
class LogsCommitErrors(StagingTableSink):
    """Swallows a failed commit."""

    def commit(self, handle):
        with suppress(psycopg.Error):
            super().commit(handle)


@caught_by("each_request_in_conflict", symptom="invites a retry.*missing")
class LeavesItToTheWinner(LedgerSink):
    """Takes a serialisation failure to mean that another instance has made the commit."""

    def commit(self, handle):
        with suppress(psycopg.errors.SerializationFailure):
            super().commit(handle)


@caught_by("requests_refused_for_long", symptom="missing")
class GivesUpQuietly(StagingTableSink):
    """Tries a commit five times, and then returns as if it had worked."""

    def commit(self, handle):
        for _ in range(5):
            with suppress(psycopg.Error):
                return super().commit(handle)
        return None


@caught_by("each_request_refused", symptom="missing")
class RemembersTooSoon(StagingTableSink):
    """Counts a handle as committed before its commit has succeeded."""

    def __init__(self, url):
        super().__init__(url)
        self.done = set()

    def commit(self, handle):
        if handle not in self.done:
            self.done.add(handle)
            super().commit(handle)


@caught_by("kill_after_each_request", symptom=r"(?s)missing.*--rig-case=recovery/")
class RecoversInTwoSteps(StagingTableSink):
    """Clears its staging rows at open, and then puts back the ones that are pending."""

    def discard_orphans(self):
        statement = "DELETE FROM staging WHERE owner = %s RETURNING stage, key, value"
        for stage, *row in self.db.execute(statement, [self.owner()]).fetchall():
            if stage in self.context.pending:
                self.stage(stage, [Record(*row)])


@caught_by("faults_in_a_large_batch", symptom="missing")
class CommitsPageByPage(LedgerSink):
    """Commits a thousand rows at a time, with the ledger entry in the first transaction."""

    def commit(self, handle):
        rows = handle["rows"]
        with self.db.transaction():
            if not self.is_new(handle):
                return
            self.publish({"rows": rows[:1000]})
        for start in range(1000, len(rows), 1000):
            self.publish({"rows": rows[start : start + 1000]})


@caught_by("kill_at_each_line", symptom=r"killed before broken_commits.py:\d+.*duplicated")
class AppendsThenDeletes(RenameSink):
    """Appends the staged file to one output file, and then deletes it."""

    def commit(self, handle):
        if (staged := self.staging / handle).exists():
            with (self.output / "all").open("a") as output:
                output.write(staged.read_text())
            staged.unlink()


@caught_by("kill_at_each_line", symptom=r"killed before broken_commits.py:\d+.*missing")
class AwaitsBetweenTwoSteps(RenameSink):
    """Its async commit deletes the staged file, and only then writes the output."""

    async def commit(self, handle):
        if (staged := self.staging / handle).exists():
            text = staged.read_text()
            await asyncio.to_thread(staged.unlink)
            (self.output / handle).write_text(text)


@caught_by("faults_in_a_large_batch", symptom=r"ran for time 2.*missing")
class TakesOnePartForAll(RenameSink):
    """Stages a file for each thousand records, and skips a commit whose first file is out."""

    def prepare(self, checkpoint):
        records, names = self.take(), []
        for start in range(0, len(records), 1000):
            self.buffer = records[start : start + 1000]
            names.append(super().prepare(checkpoint))
        return names or None

    def open(self, context):
        super().open(replace(context, pending=[*chain.from_iterable(context.pending)]))

    def commit(self, handle):
        if not (self.output / handle[0]).exists():
            for name in handle:
                super().commit(name)

    def abort(self, handle):
        for name in handle:
            super().abort(name)


@caught_by("kill_at_each_line", symptom="fails .* times in a row")
class LeavesItsLock(RenameSink):
    """Takes a lock file for each commit, which a kill leaves behind for ever."""

    def commit(self, handle):
        lock = self.staging.parent / json.dumps(self.prefix())
        lock.touch(exist_ok=False)
        super().commit(handle)
        lock.unlink()


@caught_by("full_disk", symptom="missing")
class ShrugsAtAFullDisk(RenameSink):
    """Returns a handle although its file could not be written."""

    def prepare(self, checkpoint):
        if not self.buffer:
            return None
        with suppress(OSError):
            (self.staging / (name := self.name(checkpoint))).write_text(self.encode(self.take()))
        return name


@caught_by("full_disk", symptom="missing")
class TrustsAHalfMadeCopy(RenameSink):
    """Commits by copying, and takes any file of the right name for a finished copy."""

    def commit(self, handle):
        if not (self.output / handle).exists():
            shutil.copyfile(self.staging / handle, self.output / handle)
        self.abort(handle)
