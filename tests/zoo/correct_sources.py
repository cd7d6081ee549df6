"""Correct sources and projection stores. The broken ones each change one thing."""

import asyncio
import json
import zlib
from functools import partial
from itertools import count

import psycopg

from rig import Capabilities, Guarantee, Record, Source
from rig.connector import PermanentError
from rig.contracts import (
    CheckpointStoreContract,
    CheckpointStoreSubject,
    CursorContract,
    JournalSubject,
    ReplaySourceContract,
    SourceContract,
    SourceSubject,
)
from tests.zoo.correct_sinks import columns, query


def source_claim(name, **extra):
    return Capabilities(name, Guarantee.EXACTLY_ONCE, replayable=True, **extra)


class Cancellable(Source):
    contract = SourceContract
    cancelled = False

    def cancel(self):
        self.cancelled = True

    def poll(self):
        return None if self.cancelled else self.fetch()


class Spool:
    """A queue in a directory: a numbered file for each write, renamed into place on commit."""

    def __init__(self, root):
        self.root, self.numbers = root, count(1)

    def write_text(self, text):
        (draft := self.root / ".draft").write_text(text)
        draft.rename(self.root / f"{next(self.numbers):06}")

    def write(self, records):
        self.write_text(json.dumps([[record.key, record.value] for record in records]))

    def trim(self):
        for path in self.root.iterdir():
            path.unlink()


class SpoolSource(Cancellable):
    """Reads a spool in pages, never ends, and deletes the files that have been acknowledged."""

    claim = source_claim("spool", detects_loss=True, partitioned=True)
    on_malformed = "refuse"

    def __init__(self, root):
        self.root = root

    @classmethod
    def subject(cls, request):
        spool = Spool(request.getfixturevalue("tmp_path"))
        return SourceSubject(
            partial(cls, spool.root),
            spool.write,
            trim=spool.trim,
            write_malformed=partial(spool.write_text, "[oops"),
            on_malformed=cls.on_malformed,
        )

    def open(self, context, position):
        self.context = context
        self.file, self.row = position or (1, 0)

    def position(self):
        return self.file, self.row

    def numbers(self):
        return sorted(int(path.name) for path in self.root.glob("[0-9]*"))

    def load(self, number):
        return json.loads((self.root / f"{number:06}").read_text())

    def page_size(self, rows):
        return 2 if len(rows) < 100 else 1000

    def advance(self, page, rows):
        self.row += len(page)
        if self.row == len(rows):
            self.file, self.row = self.file + 1, 0

    def owns(self, key):
        return self.context.owns(zlib.crc32(key.encode()))

    def fetch(self):
        if max(self.numbers(), default=0) < self.file:
            return []
        rows = self.load(self.file)
        page = rows[self.row : self.row + self.page_size(rows)]
        self.advance(page, rows)
        return [Record(key, value) for key, value in page if self.owns(key)]

    def acknowledge(self, position):
        if self.context.parallelism == 1:  # A file holds the other subtasks' records too.
            self.release(position)

    def release(self, position):
        for number in self.numbers():
            if number < position[0]:
                (self.root / f"{number:06}").unlink()


class TailSource(SpoolSource):
    """Starts after the newest file, and is async."""

    claim = source_claim("tail", starts_at_end=True, partitioned=True)

    def end(self):
        return max(self.numbers(), default=0) + 1, 0

    async def open(self, context, position):
        super().open(context, position or self.end())

    async def poll(self):
        return await asyncio.to_thread(super().poll)


class LiveSource(TailSource):
    """Starts after the newest file every time, as a subscriber to a broadcast does."""

    claim = Capabilities("live", Guarantee.AT_MOST_ONCE, starts_at_end=True, partitioned=True)

    async def open(self, context, position):
        await super().open(context, None)


class TableSource(Cancellable):
    """Follows a serial id, and holds back while a transaction that may have a lower one is open."""

    claim = source_claim("table")

    def __init__(self, url):
        self.url = url

    @classmethod
    def subject(cls, request):
        postgres = request.getfixturevalue("postgres")
        query(postgres.direct_url, "CREATE TABLE input (id serial, key text, value text)")

        def begin(records):
            db = psycopg.connect(postgres.direct_url)
            request.addfinalizer(db.close)
            insert = "INSERT INTO input (key, value) SELECT * FROM unnest(%s::text[], %s::text[])"
            db.execute(insert, columns(records))
            return db

        def write(records):
            with begin(records):
                pass

        return SourceSubject(partial(cls, postgres.url), write, begin=begin)

    def open(self, context, position):
        self.db = psycopg.connect(self.url, autocommit=True, prepare_threshold=None)
        self.last = position or 0

    def position(self):
        return self.last

    def select(self):
        statement = "SELECT id, key, value FROM input WHERE id > %s ORDER BY id LIMIT 1000"
        return self.db.execute(statement, [self.last]).fetchall()

    def rows(self):
        with self.db.transaction():
            self.db.execute("LOCK input IN SHARE MODE")
            return self.select()

    def fetch(self):
        if rows := self.rows():
            self.last = rows[-1][0]
        return [Record(key, value) for _, key, value in rows]


class PatientSource(TableSource):
    """When its connection breaks it returns nothing, and connects again at the next poll."""

    claim = source_claim("patient")

    def fetch(self):
        try:
            if self.db.broken:
                self.open(None, self.last)
            return super().fetch()
        except psycopg.OperationalError:
            return []


class DictStore:
    contract, claim = CheckpointStoreContract, Capabilities("dict", Guarantee.NONE)

    def __init__(self, shared):
        self.offsets = shared

    @classmethod
    def subject(cls, request):
        return CheckpointStoreSubject(partial(cls, {}))

    def key(self, cell, projection):
        return cell, projection

    def load(self, cell, projection):
        return self.offsets.get(self.key(cell, projection), 0)

    def save(self, cell, projection, offset):
        self.offsets[self.key(cell, projection)] = offset


class AsyncStore(DictStore):
    claim = Capabilities("async-dict", Guarantee.NONE)

    async def load(self, cell, projection):
        return await asyncio.to_thread(super().load, cell, projection)

    async def save(self, cell, projection, offset):
        await asyncio.to_thread(super().save, cell, projection, offset)


class Append:
    """Takes places in a journal at once, and fills them on commit."""

    def __init__(self, slots, entries):
        self.slots, self.entries, self.start = slots, entries, len(slots)
        slots += ["open"] * len(entries)

    def commit(self):
        self.slots[self.start : self.start + len(self.entries)] = self.entries

    def rollback(self):
        self.entries = ["aborted"] * len(self.entries)
        self.commit()


class ListJournal:
    contract, claim = ReplaySourceContract, Capabilities("list", Guarantee.NONE)

    def __init__(self, slots):
        self.slots = slots

    @classmethod
    def subject(cls, request):
        begin = partial(Append, slots := [])
        return JournalSubject(partial(cls, slots), lambda new: begin(new).commit(), begin=begin)

    def head(self):
        return [*self.slots, "open"].index("open")

    def replay(self, after):
        return [slot for slot in self.slots[after : self.head()] if not isinstance(slot, str)]

    def position(self, entry):
        if entry not in self.slots:
            raise PermanentError(entry.id)
        return self.slots.index(entry) + 1


class AsyncJournal(ListJournal):
    claim = Capabilities("async-list", Guarantee.NONE)

    async def replay(self, after):
        for entry in super().replay(after):
            yield entry


class ListCursor(ListJournal):
    contract = CursorContract
