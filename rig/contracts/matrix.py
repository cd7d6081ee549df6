"""The outcome of a pytest run's contract checks: connectors against suites."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from rig.contracts.outputs import plural
from rig.verdict import Verdict

Outcome = Literal["passed", "failed", "known failure", "not applicable", "not run"]
NOT_RUN = "not run: "
"""Starts the reason for skipping a check that does apply."""
CASE_COUNTS = ("rig_cases_run", "rig_cases_pruned")
"""The properties of a test's report that count the cases of its sweep."""
_VERDICTS = {"passed": Verdict.PASS, "failed": Verdict.FAIL}


@dataclass(frozen=True)
class Check:
    name: str
    outcome: Outcome
    detail: str = ""
    """The failure, or the reason for a skip."""
    cases_run: int = 0
    cases_pruned: int = 0

    @property
    def verdict(self) -> Verdict:
        return _VERDICTS.get(self.outcome, Verdict.INCONCLUSIVE)

    @property
    def cases(self) -> str:
        return _count_cases([self])


@dataclass
class Cell:
    """One connector in one suite."""

    connector: str
    claim: str
    suite: str
    checks: dict[str, Check] = field(default_factory=dict)

    @property
    def verdict(self) -> Verdict:
        checks = self.checks.values()
        return Verdict.merge(check.verdict for check in checks if check.outcome != "not applicable")

    @property
    def label(self) -> str:
        """The verdict or, if that is INCONCLUSIVE, the reason for it."""
        if self.verdict is not Verdict.INCONCLUSIVE:
            return self.verdict.value
        outcomes = {check.outcome for check in self.checks.values()}
        if "known failure" in outcomes:
            return "KNOWN FAIL"
        return "PARTIAL" if "passed" in outcomes else "SKIPPED"

    def __str__(self) -> str:
        counts = Counter(check.outcome for check in self.checks.values())
        return f"{self.label} {counts['passed']}/{len(self.checks) - counts['not applicable']}"


@dataclass(frozen=True)
class Matrix:
    cells: list[Cell]
    servers: Mapping[str, str]
    """The product and version that ran, by store."""

    @classmethod
    def from_reports(cls, reports: Iterable[Any], servers: Mapping[str, str]) -> Self:
        cells: dict[tuple[str, str], Cell] = {}
        for report in reports:
            connector, claim, suite = report.rig["cell"]
            cell = cells.setdefault((connector, suite), Cell(connector, claim, suite))
            earlier = cell.checks.get(report.nodeid)
            settled = earlier is not None and earlier.outcome == "failed"
            if (report.when == "call" or not report.passed) and not settled:
                properties = dict(report.user_properties)
                run, pruned = (properties.get(name, 0) for name in CASE_COUNTS)
                check = replace(_check(report), cases_run=run, cases_pruned=pruned)
                cell.checks[report.nodeid] = check
        return cls([cells[key] for key in sorted(cells)], dict(servers))

    def lines(self) -> list[str]:
        suites = sorted({cell.suite for cell in self.cells})
        rows: dict[str, dict[str, str]] = {}
        for cell in self.cells:
            rows.setdefault(cell.connector, {})[cell.suite] = str(cell)
        table = [["connector", *suites]]
        table += [[name, *(row.get(suite, "-") for suite in suites)] for name, row in rows.items()]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths, strict=False)).rstrip() for row in table]
        cases = _count_cases([check for cell in self.cells for check in cell.checks.values()])
        return [*lines, f"sweeps: {cases}"] if cases else lines


def _count_cases(checks: Sequence[Check]) -> str:
    run = sum(check.cases_run for check in checks)
    planned = run + sum(check.cases_pruned for check in checks)
    return f"{plural(run, 'case')} run, of {planned} before pruning" if planned else ""


def _check(report: Any) -> Check:
    name = report.nodeid.rpartition("::")[2]
    if report.passed:
        return Check(name, "passed")
    if report.failed:
        return Check(name, "failed", report.longreprtext)
    if hasattr(report, "wasxfail"):
        return Check(name, "known failure", report.wasxfail)
    reason = report.longrepr[2].removeprefix("Skipped: ")
    applies = report.rig["unavailable"] or reason.startswith(NOT_RUN)
    return Check(name, "not run" if applies else "not applicable", reason.removeprefix(NOT_RUN))
