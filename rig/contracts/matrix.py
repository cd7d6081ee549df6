"""The outcome of a pytest run's contract checks: connectors against suites."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

Outcome = Literal["passed", "failed", "known failure", "not applicable", "not run"]
NOT_RUN = "not run: "
"""Starts the reason for skipping a check that does apply."""


@dataclass(frozen=True)
class Check:
    name: str
    outcome: Outcome
    detail: str = ""
    """The failure, or the reason for a skip."""


@dataclass
class Cell:
    """One connector in one suite."""

    connector: str
    claim: str
    suite: str
    checks: dict[str, Check] = field(default_factory=dict)

    @property
    def verdict(self) -> str:
        outcomes = {check.outcome for check in self.checks.values()}
        if "failed" in outcomes:
            return "FAIL"
        if "known failure" in outcomes:
            return "KNOWN FAIL"
        if "passed" not in outcomes:
            return "SKIPPED"
        return "PARTIAL" if "not run" in outcomes else "PASS"

    def __str__(self) -> str:
        counts = Counter(check.outcome for check in self.checks.values())
        return f"{self.verdict} {counts['passed']}/{len(self.checks) - counts['not applicable']}"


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
                cell.checks[report.nodeid] = _check(report)
        return cls([cells[key] for key in sorted(cells)], dict(servers))

    def lines(self) -> list[str]:
        suites = sorted({cell.suite for cell in self.cells})
        rows: dict[str, dict[str, str]] = {}
        for cell in self.cells:
            rows.setdefault(cell.connector, {})[cell.suite] = str(cell)
        table = [["connector", *suites]]
        table += [[name, *(row.get(suite, "-") for suite in suites)] for name, row in rows.items()]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]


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
