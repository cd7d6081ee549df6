"""Self-contained HTML pages. They have no script, and fetch nothing."""

import time
from functools import cache
from typing import TYPE_CHECKING

from rig.oracle import printable
from rig.qualify.record.result import Result
from rig.report import sequence, sites
from rig.report.tally import CUT_SHORT, Tally, counts, defects, observed, span, tally_by, uncoloured
from rig.report.timeline import Timeline, compact
from rig.verdict import Verdict

if TYPE_CHECKING:
    from jinja2 import Environment

    from rig.contracts.matrix import Matrix


@cache
def _templates() -> Environment:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # Control characters and bidirectional marks in a user's rows are shown, and not obeyed.
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    templates.filters.update(
        span=span, compact=compact, uncoloured=uncoloured, number="{:,}".format
    )
    templates.tests["evidence"] = counts
    return templates


def run_page(result: Result) -> str:
    return (
        _templates()
        .get_template("run.html")
        .render(
            result=result,
            setup=result.setup,
            started=time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(result.setup.started)),
            log=uncoloured(result.log),
            defects=defects(result),
            cut_short=CUT_SHORT,
            site_tables=sites.tables(result.coverage),
            site_totals=sites.totals(result.coverage),
            signs=sites.SIGNS,
            by_places=sites.by_places,
            resources=sequence.resources,
            label=sequence.label,
            total=Tally(result.faults),
            by_kind=tally_by(result.faults, lambda fault: fault.kind),
            by_aim=tally_by(result.faults, lambda fault: (fault.kind, fault.target)),
            observed=observed(result),
            chart=Timeline(result),
        )
    )


def matrix_page(matrix: Matrix, verdict: Verdict, notes: list[str]) -> str:
    """`verdict` is that of the whole pytest run, and `notes` say what else a reader should know."""
    checks = [check for cell in matrix.cells for check in cell.checks.values()]
    page = _templates().get_template("matrix.html")
    return page.render(matrix=matrix, checks=checks, verdict=verdict.value, notes=notes)
