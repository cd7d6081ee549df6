"""Ends a run with what ran against which server, and what did not run at all."""

from collections import Counter
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import pytest

from rig.plugin.fixtures import SERVERS_USED, UNAVAILABLE

if TYPE_CHECKING:
    from rig.contracts.matrix import Matrix


class Summary:
    """Its facts travel on the reports, which is how they reach xdist's controller."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._servers: dict[str, str] = {}
        self._unavailable: Counter[str] = Counter()
        self._checks: list[pytest.TestReport] = []
        self._ran_live = False
        self._is_worker = hasattr(config, "workerinput")

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, Any]:
        report = yield
        describe = getattr(getattr(item, "cls", None), "_matrix_cell", None)
        facts = {
            "servers": item.stash.get(SERVERS_USED, None),
            "unavailable": item.stash.get(UNAVAILABLE, None),
            "cell": describe() if describe else None,
        }
        if any(facts.values()):
            report.rig = facts
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not (facts := getattr(report, "rig", None)):
            return
        self._servers |= facts["servers"] or {}
        self._ran_live |= bool(facts["servers"]) and report.when == "call" and not report.skipped
        if facts["unavailable"] and report.skipped:
            self._unavailable[facts["unavailable"]] += 1
        if facts["cell"]:
            self._checks.append(report)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._nothing_live and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        if (page := self._config.getoption("rig_html")) and not self._is_worker:
            from rig.report import publish_matrix

            path = self._config.invocation_params.dir / page
            publish_matrix(self._matrix(), session.exitstatus, self._warnings(), path)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        lines = self._matrix().lines() if self._checks else []
        lines += [f"{store}: {server}" for store, server in sorted(self._servers.items())]
        lines += self._warnings()
        if lines:
            terminalreporter.section("stream-rig")
            terminalreporter.line("\n".join(lines))

    def _warnings(self) -> list[str]:
        lines = [f"NOT RUN ({n}): {why}" for why, n in sorted(self._unavailable.items())]
        if self._nothing_live:
            lines.append("FAILED: no test ran against a live server; see `rig doctor`")
        return lines

    def _matrix(self) -> Matrix:
        from rig.contracts.matrix import Matrix

        return Matrix.from_reports(self._checks, self._servers)

    @property
    def _nothing_live(self) -> bool:
        option = self._config.getoption
        wanted = option("require_any_live") and not option("collectonly") and not self._is_worker
        return bool(wanted) and not self._ran_live
