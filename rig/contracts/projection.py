"""The suites for a projection's checkpoint store, replay source and cursor.

These run their subjects in the test process, so that stores in memory can take them too.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import takewhile
from operator import eq
from typing import Any

import pytest

from rig.connector import Capabilities, CheckpointStore, Entry, Guarantee, PermanentError
from rig.connector.event_loop import Blocking
from rig.contracts.corpus import LOOKALIKE_KEYS
from rig.contracts.outputs import show
from rig.contracts.subjects import CheckpointStoreSubject, JournalSubject
from rig.contracts.suite import Contract, check
from rig.contracts.trial import PATIENCE, Violation


class _InProcess(Contract):
    """`capabilities` is optional here, and only names the subject."""

    _verdicts = (Exception,)

    def _claim(self) -> Capabilities:
        return getattr(self, "capabilities", Capabilities(type(self).__name__, Guarantee.NONE))

    @pytest.fixture
    def connect(self, subject: Any) -> Iterator[Callable[[], Any]]:
        with ExitStack() as opened:

            def connect() -> Any:
                return opened.enter_context(closing(Blocking(subject.create())))

            yield connect


class CheckpointStoreContract(_InProcess):
    """The `subject` fixture returns a `CheckpointStoreSubject`."""

    suite = "checkpoint-store"

    @pytest.fixture
    def store(self, subject: object, connect: Callable[[], CheckpointStore]) -> CheckpointStore:
        self._expect_subject(subject, CheckpointStoreSubject)
        return connect()

    def _save(self, store: CheckpointStore, offset: int, key: tuple[str, str] = ("c", "p")) -> None:
        self.trial.note(f"save {offset} for {show([key])}")
        store.save(*key, offset)

    def _expect(self, store: CheckpointStore, want: int, key: tuple[str, str] = ("c", "p")) -> None:
        if (got := store.load(*key)) != want or not isinstance(got, int):
            raise Violation(f"{show([key])} loads {got!r}, not {want}")

    def _round_trip(self, store: CheckpointStore, *offsets: int) -> None:
        for offset in offsets:
            self._save(store, offset)
            self._expect(store, offset)

    def _keep_apart(self, store: CheckpointStore, keys: Sequence[tuple[str, str]]) -> None:
        for first in (1, 1001):  # A key's first save and its later ones may take different paths.
            for offset, key in enumerate(keys, first):
                self._save(store, offset, key)
            for offset, key in enumerate(keys, first):
                self._expect(store, offset, key)

    @check(basic=True)
    def test_unknown_key_loads_zero(self, store: CheckpointStore) -> None:
        """A projection that has saved nothing starts from 0."""
        self._expect(store, 0)

    @check(basic=True)
    def test_saved_offset_loads(self, store: CheckpointStore) -> None:
        """What was saved is what loads."""
        self._round_trip(store, 7)

    @check(basic=True)
    def test_offset_advances(self, store: CheckpointStore) -> None:
        """Each higher offset loads as soon as it is saved."""
        self._round_trip(store, 1, 5, 9)

    @check(basic=True)
    def test_keys_are_independent(self, store: CheckpointStore) -> None:
        """Each pair of cell and projection has its own offset."""
        self._keep_apart(store, [("a", "x"), ("a", "y"), ("b", "x")])

    @check(basic=True)
    def test_saving_again_is_harmless(self, store: CheckpointStore) -> None:
        """The same offset can be saved twice."""
        self._round_trip(store, 5, 5)

    @check(basic=True)
    def test_offset_can_move_back(self, store: CheckpointStore) -> None:
        """A lower offset replaces a higher one, since a rebuild needs that."""
        self._round_trip(store, 9, 3, 0)

    @check()
    def test_offsets_have_64_bits(self, store: CheckpointStore) -> None:
        """No offset is rounded or wrapped."""
        self._round_trip(store, 2**31, 2**53 + 1, 2**63 - 1, -(2**63))

    @check()
    def test_lookalike_keys_stay_distinct(self, store: CheckpointStore) -> None:
        """Keys stay apart that differ only in case, accents, spaces or where they are joined."""
        names = [name for kind in LOOKALIKE_KEYS for name in kind]
        joins = [key for s in ("", *":/-_.|") for key in [(f"l{s}m", "r"), ("l", f"m{s}r")]]
        self._keep_apart(store, [*((n, "p") for n in names), *(("c", n) for n in names), *joins])

    @check()
    def test_offsets_are_shared(self, store: CheckpointStore, connect: Callable[[], Any]) -> None:
        """Another instance sees each offset as soon as it is saved."""
        other = connect()
        for offset in (4, 6):
            self._save(store, offset)
            self._expect(other, offset)

    @check()
    def test_concurrent_projections(self, store: CheckpointStore, connect: Any) -> None:
        """Projections that save at the same time keep their own offsets."""
        stores = {("c", f"p{number}"): connect() for number in range(4)}

        def advance(key: tuple[str, str]) -> None:
            for offset in range(1, 21):
                stores[key].save(*key, offset)
                self._expect(stores[key], offset, key)

        with ThreadPoolExecutor(len(stores)) as threads:
            list(threads.map(advance, stores))
        for key in stores:
            self._expect(store, 20, key)


class _JournalChecks(_InProcess):
    @pytest.fixture
    def journal(self, subject: object, connect: Callable[[], Any]) -> Any:
        self._subject = self._expect_subject(subject, JournalSubject)
        return connect()

    def records(self, count: int) -> Sequence[Entry]:
        # Ids that sort against the order of the journal.
        return [Entry(f"entry-{99_999 - n}", f"payload-{n}") for n in range(count)]

    def _append(self, count: int) -> list[Entry]:
        entries = self.trial.fresh(count)
        self.trial.note(f"append {show(entries)}")
        self._subject.append(entries)
        return entries


class ReplaySourceContract(_JournalChecks):
    """The `subject` fixture returns a `JournalSubject`. Others' entries may come between ours."""

    suite = "replay-source"

    def _expect(self, got: Sequence[Entry], want: Sequence[Entry], *absent: Entry) -> None:
        ours = {entry.id for entry in (*want, *absent)}
        if (ids := [entry.id for entry in got if entry.id in ours]) != [e.id for e in want]:
            wanted = [entry.id for entry in want]
            same = sum(takewhile(bool, map(eq, ids, wanted, strict=False)))
            raise Violation(
                f"replay gave {len(ids)} of these entries, and {len(want)} are due; after the "
                f"first {same} came [{show(ids[same:])}] in place of [{show(wanted[same:])}]"
            )

    @check(basic=True)
    def test_head_counts_entries(self, journal: Any) -> None:
        """Appending three entries raises the head by at least three."""
        before = journal.head()
        self._append(3)
        if (after := journal.head()) < before + 3:
            raise Violation(f"the head went from {before} to {after}")

    @check(basic=True)
    def test_replay_is_in_order(self, journal: Any) -> None:
        """Replay gives each entry once, in the order of appending."""
        entries = self._append(4)
        self._expect(list(journal.replay(0)), entries)

    @check(basic=True)
    def test_replay_skips_what_came_before(self, journal: Any) -> None:
        """Replay from an earlier head gives just what was appended since."""
        earlier, head = self._append(2), journal.head()
        later = self._append(2)
        self._expect(list(journal.replay(head)), later, *earlier)

    @check(basic=True)
    def test_replay_is_stable(self, journal: Any) -> None:
        """Two replays give the same entries."""
        entries = self._append(3)
        first = [entry for entry in journal.replay(0) if entry.id in {e.id for e in entries}]
        self._expect(list(journal.replay(0)), first, *entries)

    @check()
    def test_replay_is_complete(self, journal: Any) -> None:
        """Replay goes on past the end of a page."""
        entries = self._append(self.large_batch)
        self._expect(list(journal.replay(0)), entries)

    @check()
    def test_commits_out_of_order(self, journal: Any) -> None:
        """The head does not pass an append that is still open, nor stick at one rolled back."""
        if not (begin := self._subject.begin):
            pytest.skip("the subject has no `begin`")
        begin(aborted := self.trial.fresh(1)).rollback()
        self.trial.note(f"append without committing {show(slow := self.trial.fresh(1))}")
        with ThreadPoolExecutor(2) as threads:
            transaction = begin(slow)
            try:
                # A journal may rightly make writers or readers wait for the open append.
                quick = threads.submit(self._append, 1)
                self.trial.eventually(lambda: not quick.done(), PATIENCE)
                reading = threads.submit(lambda: (journal.head(), list(journal.replay(0))))
                self.trial.eventually(lambda: not reading.done(), PATIENCE)
            finally:
                transaction.commit()
            self.trial.note("commit it")
            head, early = reading.result(self.deadline)
            wanted = {entry.id for entry in (*slow, *quick.result(self.deadline))}

        def unseen() -> set[str]:
            return wanted - {entry.id for entry in (*early, *journal.replay(head))}

        if missing := self.trial.eventually(unseen, self.deadline / 6):
            raise Violation(f"a reader that resumes from head {head} misses {show([*missing])}")
        self._expect(list(journal.replay(0)), [], *aborted)


class CursorContract(_JournalChecks):
    """The `subject` fixture returns a `JournalSubject`."""

    suite = "cursor"

    @check(basic=True)
    def test_positions_rise_from_one(self, journal: Any) -> None:
        """Positions are at least 1 and rise strictly, though they may have gaps."""
        entries = self._append(1) + self._append(3)
        positions = [journal.position(entry) for entry in entries]
        if positions[0] < 1 or positions != sorted(set(positions)):
            raise Violation(f"the positions are {positions}")

    @check(basic=True)
    def test_unknown_entry_is_a_permanent_error(self, journal: Any) -> None:
        """An entry that the journal lacks raises PermanentError, so that nobody retries it."""
        self._append(1)
        try:
            outcome = f"has position {journal.position(self.trial.fresh(1)[0])!r}"
        except PermanentError:
            return
        except Exception as error:
            outcome = f"raises {error!r}"
        raise Violation(f"an unknown entry {outcome}")

    @check()
    def test_positions_are_stable(self, journal: Any) -> None:
        """An entry keeps its position as the journal grows."""
        (entry,) = self._append(1)
        before = journal.position(entry)
        self._append(2)
        if (after := journal.position(entry)) != before:
            raise Violation(f"{entry.id} moved from {before} to {after}")
