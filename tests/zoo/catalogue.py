"""Writes docs/zoo.md and docs/checks.md: python -m tests.zoo.catalogue"""

import inspect
from pathlib import Path

from rig import contracts
from tests.zoo import (  # noqa: F401
    broken_commits,
    broken_flushing,
    broken_neighbours,
    broken_projections,
    broken_sources,
    broken_spoolers,
    broken_two_phase,
)
from tests.zoo.specimen import ZOO

DOCS = Path(__file__).parents[2] / "docs"
SUITES = [getattr(contracts, name) for name in contracts.__all__ if name.endswith("Contract")]


def table(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def link(report):
    if not report:
        return ""
    _, repository, _, number = report.split("/")
    return f"[{repository} {number}](https://github.com/{report})"


def zoo_page():
    rows = [
        (
            specimen.connector.contract.suite,
            f"`{specimen.name}`",
            inspect.getdoc(specimen.connector),
            ", ".join(f"`{check}`" for check in specimen.checks),
            link(specimen.report),
        )
        for specimen in ZOO
    ]
    return f"""\
# The zoo

The zoo is a set of {len(ZOO)} deliberately broken connectors in `tests/zoo/`, which test the
[contract suites](contracts.md) themselves. Read this page to see whether the suites catch a kind of
bug, or to find likely causes when one of your checks fails: search for the check's name.

Each connector is correct except for one mistake. A test shows that the [checks](checks.md) named
here catch that mistake with the expected symptom, and every check catches at least one connector.
[Benchmarks](benchmarks.md#catch-rates) has the catch rates.

The last column links to a public bug that, going by its description, is of the same kind. The zoo's
connector only imitates that mistake, and contains none of that project's code.

`python -m tests.zoo.catalogue` generates this page from the connectors' docstrings.

{table(("Suite", "Connector", "Mistake", "Caught by", "Similar public bug"), rows)}
"""


def checks_page():
    groups = {}
    for suite in SUITES:
        for check in suite.checks().values():
            groups.setdefault(check, []).append(suite.__name__)
    sections = {}
    for check, suites in sorted(groups.items(), key=lambda group: not group[0].basic):
        name = f"`{check.__name__}`{' (basic)' if check.basic else ''}"
        row = name, inspect.getdoc(check), ", ".join(f"`{need}`" for need in check.needs)
        sections.setdefault(tuple(suites), []).append(row)
    body = "\n\n".join(
        f"## {', '.join(suites)}\n\n{table(('Check', 'Promise', 'Needs'), rows)}"
        for suites, rows in sorted(sections.items(), key=lambda s: (-len(s[0]), s[0]))
    )
    return f"""\
# Checks

This page lists every check of the [contract suites](contracts.md), with the promise that the
connector must keep. Read it to see what a suite tests, or to look up a check that has failed. Each
heading names the suites that run the checks under it.

"Needs" names the [fields of the claim](contracts.md#claims) that a check requires. The check is
skipped for a connector that does not claim them. A check marked "basic" uses a few plain records,
and crashes the connector only between calls.

| Word in a promise | Meaning |
| --- | --- |
| acknowledged | A sink has returned from `flush` or `commit`, or a source got `acknowledge`. |
| handle | The value that `prepare` returns, with which any process can commit those records. |
| loud | The connector raises an error, and does not go on as if all were well. |
| orphan | Staged records whose handle is in no completed checkpoint. |
| rewind | A restart from an earlier checkpoint. |
| staged | Stored durably by `prepare`, but not yet visible to readers. |
| subtask | One of the parallel copies of a connector. |
| zombie | An instance that was frozen, and wakes after its successor has started. |

`python -m tests.zoo.catalogue` generates this page from the checks' docstrings.

{body}
"""


PAGES = {"zoo.md": zoo_page, "checks.md": checks_page}

if __name__ == "__main__":
    for name, page in PAGES.items():
        (DOCS / name).write_text(page())
