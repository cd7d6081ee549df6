"""The result, for someone who has just watched the run."""

from rich.text import Text

from rig.oracle import printable
from rig.qualify.result import Result, Uncovered, Verdict
from rig.report.tally import Tally, findings, listed, observed, span, uncoloured

_LISTED = 5
_COLOURS = {Verdict.PASS: "green", Verdict.FAIL: "red", Verdict.INCONCLUSIVE: "yellow"}


def summary(result: Result) -> Text:
    """The evidence comes first, so that the verdict is still on the screen at the end."""
    text = Text()

    def section(title: str, lines: list[str]) -> None:
        if lines:
            text.append(f"\n{title}\n", "bold")
            for line in printable("\n".join(lines)).split("\n"):
                text.append(f"  {line}\n")

    if _needs_log(result):
        section("The subject's log ends", uncoloured(result.log).splitlines())
    section("Not covered", [_gap(gap) for gap in result.uncovered])
    section("Faults", _faults(result))
    section("Output", _output(result))
    section("Also", [p.text for p in result.problems if p.text != result.reason] + result.hints)
    if replay := result.replay:
        title = "Replay" if replay.reproduced else "Replay (not confirmed by a second run)"
        section(title, [replay.command])
    text.append("\n")
    text.append(result.verdict, f"bold {_COLOURS[result.verdict]}")
    # Indented, so that no line of a user's text can pass for a verdict.
    text.append(printable(f": {result.reason}").replace("\n", "\n  ") + "\n")
    text.append(printable(f"Claimed {result.claimed}, observed {observed(result)}"))
    text.append(f" ({span(result.duration)}, seed {result.setup.seed}).")
    return text


def _gap(gap: Uncovered) -> str:
    """The page and the JSON say at which requests a fault was left out."""
    kinds = listed(gap.what)
    if len(kinds) <= _LISTED:
        return f"{gap.what}: {gap.why}"
    named = [kind for kind, aims in kinds if not aims]
    if len(named) < len(kinds):
        named.append("some pairs of fault and request (see the report)")
    return f"{', '.join(named)}: {gap.why}"


def _needs_log(result: Result) -> bool:
    """Defective rows speak for themselves; a subject that did not work may have said why."""
    return not result.passed and (bool(result.problems) or not result.forbidden)


def _faults(result: Result) -> list[str]:
    tally = Tally(result.faults)
    if not tally.faults:
        return []
    line = f"{tally} proven to have fired with data at risk"
    if len(tally.recoveries) == 1:
        line += f"; recovery took {span(tally.slowest)}"
    elif tally.recoveries:
        line += f"; recovery took {span(tally.median)} (median), {span(tally.slowest)} at most"
    return [line, *(f"{f.name} did not fire: {f.proof}" for f in result.faults if not f.fired)]


def _output(result: Result) -> list[str]:
    lines = [str(result.comparison)] if result.comparison else []
    *_, vanished = found = findings(result)
    if vanished.count:
        lines.append(f"{vanished.count:,} vanished ({vanished.meaning})")
        lines += [f"  {row}" for row in result.vanished[0].examples]
    if allowed := [finding.name for finding in found if finding.count and not finding.forbidden]:
        lines.append(f"The claim {result.claimed} allows these: {', '.join(allowed)}.")
    return lines
