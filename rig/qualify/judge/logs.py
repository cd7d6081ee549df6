"""The lines of a subject's log that are worth showing."""

import re
from pathlib import Path

_MARK = "[rig] "
_ERROR = re.compile(
    r"error|exception|fatal|panic|severe|critical|\bfail(ed|ure)?\b|refused|denied|caused by", re.I
)
_FRAME = re.compile(r"\s+(at |File \"|\.\.\. \d+ )|    ")
_LEVEL = re.compile(r"\b(TRACE|DEBUG|INFO|WARN|WARNING|ERROR|SEVERE|CRITICAL|FATAL)\b")
_QUIET_LEVELS = ("TRACE", "DEBUG", "INFO")
_EXCEPTION = re.compile(r"(\w+\.)+[A-Z]\w+(: |$)")
"""The last line of a Python traceback or the first of a Java one, whatever its class is called."""
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_BYTES_READ = 300_000
_TAIL_LINES = 20
_ERROR_LINES = 12
_LONGEST_LINE = 300


def tail(logs: Path) -> str:
    """The end of each log, after its last errors if those came earlier."""
    shown: list[str] = []
    for path in sorted(logs.glob("*.log")):
        lines = _last_lines(path)
        telling = [line for line in lines if not _is_noise(line)]
        end = (telling or lines)[-_TAIL_LINES:]
        errors = [line for line in dict.fromkeys(filter(_is_error, lines)) if line not in end][-3:]
        shown += [*errors, "...", *end] if errors else end
    return "\n".join(shown[-2 * _TAIL_LINES :])


def errors_after(logs: Path, fault: str) -> list[str]:
    """The error lines and the rig's marks, from the last time that this fault struck."""
    found: list[str] = []
    for path in sorted(logs.glob("*.log")):
        lines = _last_lines(path)
        first_link = f"{_MARK}The fault {fault} "
        start = max((n for n, line in enumerate(lines) if fault and first_link in line), default=0)
        kept = (line for line in lines[start:] if line.startswith(_MARK) or _is_error(line))
        found += list(dict.fromkeys(kept))[:_ERROR_LINES]
    return found if any(not line.startswith(_MARK) for line in found) else []


def _is_error(line: str) -> bool:
    # Java clients list their settings, such as errors.tolerance, with a tab before each.
    if line.startswith((_MARK, "\t")) or _is_noise(line):
        return False
    return bool(_ERROR.search(line) or _EXCEPTION.match(line))


def _is_noise(line: str) -> bool:
    """A line's first level is its own. A later one is a word in its message."""
    level = _LEVEL.search(_COLOUR.sub("", line))
    return bool(_FRAME.match(line)) or bool(level and level[0] in _QUIET_LEVELS)


def _last_lines(path: Path) -> list[str]:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _BYTES_READ))
        return [line[:_LONGEST_LINE] for line in file.read().decode(errors="replace").splitlines()]
