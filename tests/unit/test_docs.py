"""The manual's Python runs as a reader would run it, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def python_of(page):
    return "\n\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(), re.M | re.S))


def example_of(page):
    """Two pages run a whole suite on a built-in sink, as tests/contract does at each commit."""
    is_long = page.name in ("README.md", "contracts.md")
    return pytest.param(page, id=page.name, marks=[pytest.mark.nightly] * is_long)


@pytest.mark.parametrize("page", [example_of(page) for page in PAGES if python_of(page)])
def test_examples_run(page, pytester, server_options):
    (pytester.path / "examples").symlink_to(ROOT / "examples")
    module = pytester.makepyfile(test_page=python_of(page))
    result = pytester.runpytest_subprocess(module, *server_options)
    # A page of plain statements has run them by the time that pytest finds no test in it.
    assert result.ret in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)
    if unavailable := [line for line in result.outlines if line.startswith("NOT RUN")]:
        pytest.skip(unavailable[0])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
