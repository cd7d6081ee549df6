"""Two-phase sinks that go wrong beside other jobs, or at another parallelism."""

import json

from tests.zoo.correct_sinks import LedgerSink, StagingTableSink
from tests.zoo.specimen import caught_by


@caught_by("jobs_keep_apart", symptom="missing")
class TakesItsNameForAPattern(StagingTableSink):
    """Finds its orphans with LIKE, to which an underscore is any character."""

    def discard_orphans(self):
        statement = "DELETE FROM staging WHERE owner LIKE %s AND stage <> ALL(%s)"
        self.db.execute(statement, [self.owner(), list(self.context.pending)])


@caught_by("restore_at_another_parallelism", symptom="duplicated")
class KeepsALedgerForEachSubtask(LedgerSink):
    """Looks for an inherited handle only among its own commits."""

    def is_new(self, handle):
        return super().is_new({"id": f"{self.context.subtask}/{handle['id']}"})


@caught_by("restore_at_another_parallelism", symptom="missing")
class ClearsEveryRetiredSubtask(StagingTableSink):
    """Discards what subtasks beyond the parallelism staged, although another has inherited it."""

    def discard_orphans(self):
        super().discard_orphans()
        retired = [json.dumps([self.context.job, n]) for n in range(self.context.parallelism, 64)]
        statement = "DELETE FROM staging WHERE owner = ANY(%s) AND stage <> ALL(%s)"
        self.db.execute(statement, [retired, list(self.context.pending)])
