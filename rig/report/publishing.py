"""Shows a result, and writes its files."""

from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console

from rig.qualify.record.folder import as_json
from rig.qualify.record.result import Result
from rig.report.junit import as_junit
from rig.report.pages import matrix_page, run_page
from rig.report.terminal import summary
from rig.verdict import Verdict

if TYPE_CHECKING:
    from rig.contracts.matrix import Matrix


def save(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def publish(
    result: Result,
    json: Path | None = None,
    junit: Path | None = None,
    html: Path | None = None,
    *,
    page_name: str = "report.html",
) -> None:
    """Print the result, write its page in its folder, and write the files that are named.

    A file that cannot be written raises OSError, but only after the others have been tried.
    """
    console = Console(highlight=False, soft_wrap=True)
    console.print(summary(result))
    own, page = Path(result.folder, page_name), run_page(result).encode()
    errors = []
    files = ((own, page), (html, page), (json, as_json(result)), (junit, as_junit(result)))
    for path, content in files:
        try:
            if path:
                save(Path(path), content)
        except OSError as error:
            errors.append(error)
    if errors:
        raise errors[0]
    console.out(f"Report: {html or own}")


def publish_matrix(matrix: Matrix, exit_status: int, notes: list[str], path: Path) -> None:
    """Write the page for a pytest run that ended with `exit_status`."""
    verdict = Verdict.merge(cell.verdict for cell in matrix.cells)
    if exit_status == 1:
        if verdict is not Verdict.FAIL:
            notes = [*notes, "The failure is not that of a contract check; see pytest's output."]
        verdict = Verdict.FAIL
    elif exit_status:
        verdict = Verdict.merge([verdict, Verdict.INCONCLUSIVE])
        notes = [*notes, "The run was cut short."]
    elif all(cell.label == "SKIPPED" for cell in matrix.cells):
        notes = [*notes, "No contract check ran."]
    elif verdict is Verdict.INCONCLUSIVE:
        notes = [*notes, "Some checks did not run, or are known to fail."]
    save(path, matrix_page(matrix, verdict, notes).encode())
