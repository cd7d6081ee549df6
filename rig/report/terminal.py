"""The result, for someone who has just watched the run."""

import textwrap

from rich.text import Text

from rig.oracle import printable
from rig.qualify.record.history import Uncovered
from rig.qualify.record.result import Finding, Outcome, Result
from rig.report import sequence, sites
from rig.report.tally import CUT_SHORT, Tally, defects, observed, span, uncoloured
from rig.verdict import Verdict

_LISTED = 5
_WIDTH = 96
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
    section("Written, and not judged", result.unjudged)
    section("Faults", _faults(result))
    for number, finding in reversed(list(enumerate(result.findings, 1))):
        is_shown = number == 1 and finding.trial == result.trial and not finding.allowed
        section(f"Finding {number} of {len(result.findings)}", _finding(finding, is_shown))
    if len(result.outputs) > 1:
        section("Outputs", [_outcome(output) for output in result.outputs])
    named = f" {result.output}" * (len(result.outputs) > 1)
    section(f"Output{named}" + f" of trial {result.trial}" * (result.trials > 1), _output(result))
    section("Also", [p.text for p in result.problems if p.text != result.reason] + result.hints)
    if replay := result.replay:
        title = "Replay" if replay.reproduced else "Replay (not confirmed by a second run)"
        section(title, [replay.command])
    text.append("\n")
    text.append(result.verdict, f"bold {_COLOURS[result.verdict]}")
    # Indented, so that no line of a user's text can pass for a verdict.
    text.append(printable(f": {result.reason}").replace("\n", "\n  ") + "\n")
    which = f" in {result.output}" * (len(result.outputs) > 1)
    text.append(printable(f"Claimed {result.claimed}, observed {observed(result)}{which}"))
    text.append(f" ({span(result.duration)}, seed {result.setup.seed}).")
    return text


def _outcome(output: Outcome) -> str:
    return f"{output.name}: claimed {output.claimed}, observed {observed(output)}"


def _gap(gap: Uncovered) -> str:
    """The page and the JSON say at which places each family was left out."""
    places = [f"{family}:{place}" for family, own in gap.aims.items() for place in own]
    if len(gap.aims) <= len(places) <= _LISTED and all(gap.aims.values()) and places:
        return f"{', '.join(places)}: {gap.why}"
    line = f"{gap.what}: {gap.why}"
    return textwrap.fill(line, _WIDTH, subsequent_indent="  ", break_on_hyphens=False)


def _finding(finding: Finding, is_shown: bool) -> list[str]:
    """The first one's text and rows come further down, with the verdict."""
    lines = [] if is_shown else [finding.text, *finding.rows]
    facts = {
        "Known" if finding.allowed else "Name": "; ".join(finding.names),
        "Faults": ", ".join(finding.faults),
        "Done before the fault": finding.before,
        "Still to come": finding.after,
        "Also shown by": "; ".join(finding.also),
    }
    lines += [f"{name}: {value}" for name, value in facts.items() if value]
    if is_shown:
        lines += sequence.as_text(finding.steps)
    if finding.errors:
        lines += ["Its own errors:", *(f"  {uncoloured(line)}" for line in finding.errors)]
    return lines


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
    lines = [line]
    if result.coverage:
        lines.append(sites.totals(result.coverage))
        trials = f"{result.trials} trial{'s' * (result.trials > 1)}"
        lanes = f"{result.lanes} lane{'s' * (result.lanes > 1)}"
        lines.append(f"{trials} in {lanes}; one ran undisturbed for {span(result.watched)}")
    return [*lines, *(f"{f.name} did not fire: {f.proof}" for f in result.faults if not f.fired)]


def _output(result: Result) -> list[str]:
    lines = [str(result.comparison)] if result.comparison else []
    if result.setup.input_rows:
        lines.insert(0, f"{result.setup.input_rows:,} rows of input")
    if result.comparison and not result.complete:
        lines.append(CUT_SHORT)
    *_, vanished = found = defects(result)
    if vanished.count:
        lines.append(f"{vanished.count:,} vanished ({vanished.meaning})")
        lines += [f"  {row}" for row in result.vanished[0].examples]
    if "disordered" in result.forbidden:
        lines += [row for row in result.findings[0].rows if row.startswith("disordered")]
    if allowed := [defect.name for defect in found if defect.count and not defect.forbidden]:
        why = f"The claim {result.claimed}" + ", or `known`," * bool(result.setup.known)
        lines.append(f"{why} allows these: {', '.join(allowed)}.")
    return lines
