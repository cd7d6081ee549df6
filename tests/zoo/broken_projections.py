"""Checkpoint stores, replay sources and cursors with one mistake each."""

import asyncio
import threading

from tests.zoo.correct_sources import AsyncStore, DictStore, ListCursor, ListJournal
from tests.zoo.specimen import caught_by


@caught_by("saved_offset_loads", symptom="loads 0")
class SavesInATask(AsyncStore):
    """Its async save only starts a task that will write the offset."""

    async def save(self, cell, projection, offset):
        self.saving = asyncio.create_task(self.save_later(cell, projection, offset))

    async def save_later(self, *arguments):
        await asyncio.sleep(5)
        await super().save(*arguments)


@caught_by("unknown_key_loads_zero", symptom="loads -1")
class StartsAtMinusOne(DictStore):
    """An unknown key loads -1."""

    def load(self, cell, projection):
        return self.offsets.get((cell, projection), -1)


@caught_by("saved_offset_loads", symptom="loads '7'")
class LoadsText(DictStore):
    """Offsets come back as text."""

    def load(self, cell, projection):
        return str(super().load(cell, projection))


@caught_by("offset_advances", symptom="loads 1, not 5")
class InsertsOnly(DictStore):
    """Keeps the first offset that is saved."""

    def save(self, cell, projection, offset):
        self.offsets.setdefault((cell, projection), offset)


@caught_by("keys_are_independent", symptom="loads 3, not 1")
class IgnoresTheCell(DictStore):
    """Keys by projection alone."""

    def key(self, cell, projection):
        return projection


@caught_by("keys_are_independent", symptom="loads 1003, not 1001")
class UpdatesEveryCell(DictStore):
    """Inserts under the whole key, but updates by projection alone."""

    def save(self, cell, projection, offset):
        known = (cell, projection) in self.offsets
        for other in [key[0] for key in self.offsets if key[1] == projection] if known else [cell]:
            super().save(other, projection, offset)


@caught_by("saving_again_is_harmless", symptom="loads 10")
class AddsOffsets(DictStore):
    """Adds to the offset, and does not replace it."""

    def save(self, cell, projection, offset):
        super().save(cell, projection, self.load(cell, projection) + offset)


@caught_by("offset_can_move_back", symptom="loads 9, not 3")
class RefusesToRewind(DictStore):
    """Keeps the highest offset."""

    def save(self, cell, projection, offset):
        super().save(cell, projection, max(offset, self.load(cell, projection)))


@caught_by("offsets_have_64_bits", symptom="not 9007199254740993")
class StoresDoubles(DictStore):
    """Stores offsets as floating-point numbers."""

    def save(self, cell, projection, offset):
        super().save(cell, projection, int(float(offset)))


@caught_by("lookalike_keys_stay_distinct", symptom="l:m")
class JoinsWithAColon(DictStore):
    """Joins cell and projection with a character that either may hold."""

    def key(self, cell, projection):
        return f"{cell}:{projection}"


@caught_by("offsets_are_shared", symptom="loads 4, not 6")
class CachesForEver(DictStore):
    """Reads each key once."""

    def __init__(self, shared):
        super().__init__(shared)
        self.cache = {}

    def load(self, cell, projection):
        return self.cache.setdefault((cell, projection), super().load(cell, projection))


@caught_by("concurrent_projections", symptom="loads")
class RewritesTheWholeTable(DictStore):
    """Reads all offsets, changes one, and writes all back."""

    def save(self, cell, projection, offset):
        table = {**self.offsets, (cell, projection): offset}
        # Stands for the round trip in which the other writers read the table too.
        table.setdefault("trip", self.offsets.setdefault("trip", threading.Barrier(4))).wait(10)
        self.offsets.update(table)


@caught_by("head_counts_entries", symptom="from 0 to 2")
class HeadIsAnIndex(ListJournal):
    """Its head counts from 0."""

    def head(self):
        return max(super().head() - 1, 0)


@caught_by("replay_is_in_order", symptom="replay gave")
class SortsById(ListJournal):
    """Replays in order of id."""

    def replay(self, after):
        return sorted(super().replay(after), key=lambda entry: entry.id)


@caught_by("replay_skips_what_came_before", symptom="replay gave 3")
class ReplaysInclusively(ListJournal):
    """Replays from the given position, and not after it."""

    def replay(self, after):
        return super().replay(max(after - 1, 0))


@caught_by("replay_is_stable", symptom="replay gave 0")
class ConsumesAsItReplays(ListJournal):
    """A replay removes what it returns."""

    def replay(self, after):
        entries, self.slots = super().replay(after), []
        return entries


@caught_by("replay_is_complete", symptom="replay gave 1000")
class ReplaysOnePage(ListJournal):
    """Stops after its first page."""

    def replay(self, after):
        return super().replay(after)[:1000]


@caught_by("commits_out_of_order", symptom="misses", report="JasperFx/marten/pull/4977")
class StepsOverOpenAppends(ListJournal):
    """Takes a place that an open append holds for a gap."""

    def head(self):
        return len(self.slots)


@caught_by("positions_rise_from_one", symptom=r"positions are \[0")
class CountsFromNought(ListCursor):
    """Its first position is 0."""

    def position(self, entry):
        return super().position(entry) - 1


@caught_by("unknown_entry_is_a_permanent_error", symptom="raises ValueError")
class RaisesARetriableError(ListCursor):
    """Does not say that an unknown entry will stay unknown."""

    def position(self, entry):
        return self.slots.index(entry) + 1


@caught_by("positions_are_stable", symptom="moved")
class CountsFromTheNewest(ListCursor):
    """Numbers entries from the newest."""

    def position(self, entry):
        return len(self.slots) - super().position(entry) + 1
