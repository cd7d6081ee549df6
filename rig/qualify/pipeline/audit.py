"""A quick comparison in mid-run, which tells when to stop injecting and when to stop waiting."""

from dataclasses import dataclass

import msgspec

from rig.oracle.equality import Reading, excess
from rig.qualify.pipeline.watch import Watch
from rig.qualify.spec.job import Job


@dataclass(frozen=True)
class Audit:
    wrong: bool
    """Whether a row is there that the claim forbids."""
    awaited: list[bytes]
    """The identities that are absent, or have yet to reach their value."""


class Auditor:
    def __init__(self, job: Job, reading: Reading, watch: Watch, strict: bool) -> None:
        self._job, self._reading, self._watch, self._strict = job, reading, watch, strict
        self._sums = [name.casefold() for name in job.sums]
        self._as_of: tuple[int, bool] | None = None
        self._expected: dict[bytes, bytes] = {}
        self._last: Audit | None = None
        self._audited_at = False, 0.0

    def audit(self, count: int, closed: bool) -> Audit:
        job, rows = self._job, self._watch.rows
        as_of = (job.size or count, closed and not job.size)
        # More input cannot make the same output wrong, so only new output needs a new audit.
        if self._last and (closed, self._watch.changed_at) == self._audited_at:
            return self._last
        if as_of != self._as_of:
            self._as_of = as_of
            self._expected = dict(map(self._reading, job.expected(count, closed)))
        may_lack = {name.casefold(): value for name, value in job.may_lack(count).items()}.items()
        wrong = not rows.keys() <= self._expected.keys()
        awaited = []
        for identity, right in self._expected.items():
            if (contents := rows.get(identity)) is None:
                if not (may_lack and may_lack <= msgspec.json.decode(right).items()):
                    awaited.append(identity)
            elif contents != [right]:
                others = [content for content in contents if content != right]
                high = [content for content in others if excess(content, right, self._sums)]
                wrong |= bool(high) and self._strict
                wrong |= len(others) > len(high) and not job.revises
                if job.revises and not high and right not in contents:
                    awaited.append(identity)
        self._last, self._audited_at = Audit(wrong, awaited), (closed, self._watch.changed_at)
        return self._last
