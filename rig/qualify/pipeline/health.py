"""The rules by which a pipeline is restarted where it runs: a probe, or a line in its log."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass

from rig.qualify.pipeline.side_commands import SideCommand
from rig.qualify.pipeline.supervisor import Instance, Launch

_PROBE_SECONDS = 1
_ANSWER_SECONDS = 5
_FAILURES = 3


def log_pattern(text: str) -> re.Pattern[str]:
    """Matches the text as it stands, and as a regular expression if it is one."""
    try:
        return re.compile(f"(?:{text})|{re.escape(text)}", re.MULTILINE)
    except re.error:
        return re.compile(re.escape(text))


@dataclass
class _Record:
    launch: Launch
    probe: SideCommand | None = None
    due_at: float = 0.0
    has_passed: bool = False
    failures: int = 0


class Probes:
    """A process is ill after three failures in a row. They count once it has first passed."""

    def __init__(self, start: Callable[[Instance], SideCommand]) -> None:
        self._start = start
        self._records: dict[int, _Record] = {}

    def is_ill(self, instance: Instance, launch: Launch) -> bool:
        record, now = self._records.get(id(instance)), time.monotonic()
        if not record or record.launch is not launch:
            self._forget(id(instance))
            record = self._records[id(instance)] = _Record(launch, due_at=now + _PROBE_SECONDS)
        if not (probe := record.probe):
            record.probe = self._start(instance) if now >= record.due_at else None
        elif (code := probe.exit_code) is not None or now > probe.started + _ANSWER_SECONDS:
            probe.close()
            record.probe, record.due_at = None, now + _PROBE_SECONDS
            record.has_passed |= code == 0
            record.failures = 0 if code == 0 else record.failures + record.has_passed
        return record.failures >= _FAILURES

    def close(self) -> None:
        for key in list(self._records):
            self._forget(key)

    def _forget(self, key: int) -> None:
        if (record := self._records.pop(key, None)) and record.probe:
            record.probe.close()
