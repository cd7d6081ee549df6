"""The pages, as a real browser shows them."""

import shutil

import pytest
from msgspec.structs import replace
from playwright.sync_api import sync_playwright

from rig.contracts.matrix import Cell, Check, Matrix
from rig.qualify.judge import judge
from rig.qualify.record.history import Phase, Sample
from rig.report import publish, publish_matrix
from tests.report import runs


@pytest.fixture(scope="module")
def browser(request):
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        give_up = pytest.fail if request.config.getoption("require_live") else pytest.skip
        give_up("needs chromium or google-chrome on the PATH")
    with sync_playwright() as playwright:
        no_network = ["--host-resolver-rules=MAP * ~NOTFOUND"]
        yield playwright.chromium.launch(executable_path=program, args=no_network)


@pytest.fixture
def visit(browser):
    """Opens a file, and fails the test if the page fetches anything or logs an error."""
    page, trouble = browser.new_page(), []
    page.on("request", lambda r: r.is_navigation_request() or trouble.append(r.url))
    page.on("console", lambda message: trouble.append(message.text))

    def visit(path):
        page.goto(path.as_uri())
        return page

    yield visit
    page.close()
    assert trouble == []


@pytest.fixture
def show(visit, tmp_path):
    def show(make):
        folder = make(tmp_path / "run")
        publish(judge(folder))
        return visit(folder / "report.html")

    return show


def cells(page, selector):
    return [row.split() for row in page.locator(selector).all_inner_texts()]


def test_a_failure_shows_the_verdict_the_rows_and_the_replay(show):
    page = show(runs.failing)
    assert page.inner_text("h1") == "FAIL"
    assert "duplicate" in page.inner_text("#output h3")
    assert page.locator("#output tbody tr").count() == 2
    assert page.inner_text("#replay").startswith("rig qualify --faults")


def test_a_pass_shows_coverage_recovery_and_gaps(show):
    page = show(runs.passing)
    assert page.inner_text("h1") == "PASS"
    assert cells(page, "#coverage tbody tr") == [
        ["kill-after", "postgres.COMMIT", "1", "0.50", "s", "0.50", "s"],
        ["sigterm", "the", "pipeline", "1", "2.0", "s", "2.0", "s"],
    ]
    assert page.inner_text("#coverage dt") == "left out"
    assert page.inner_text("#coverage dd") == "zombie (at a.B, a.C); kill"


def test_the_timeline_puts_each_fault_at_its_time_and_links_to_its_proof(show):
    page = show(runs.inconclusive)
    for fault, label in ((0, "2 s"), (1, "4 s")):
        boxes = (
            page.locator("svg a path").nth(fault),
            page.locator(f"svg text:text-is('{label}')"),
        )
        marker, tick = (box["x"] + box["width"] / 2 for box in (b.bounding_box() for b in boxes))
        assert marker == pytest.approx(tick, abs=1.5)
    assert (
        page.locator("svg .input").bounding_box()["y"]
        < page.locator("svg .output").bounding_box()["y"]
    )
    page.click("svg a.warn path", force=True)
    assert "did not fire none came" in page.inner_text("tr:target")


def test_the_timeline_spans_the_input_and_shades_a_fault_until_its_recovery(show):
    zombie, narrowing = replace(runs.fault(1), lasted=3.5), Phase(60, "narrowing")
    page = show(lambda path: runs.make_run(path, zombie, narrowing).path)
    shade, line = (page.locator(f"svg {part}").bounding_box() for part in ("rect", ".input"))
    assert shade["width"] / line["width"] == pytest.approx(4 / 10, abs=0.01)
    assert line["width"] > 0.8 * page.locator("svg").bounding_box()["width"]


def test_each_arrow_of_a_diagram_ends_at_the_line_of_its_resource(show):
    page = show(runs.explored)
    assert page.locator(".finding").count() == 2
    for label, resource in (("COMMIT/orders", "postgres"), ("OffsetCommit/input", "kafka")):
        arrow = page.locator(f".lasting code:text-is('{label}')").bounding_box()
        line = page.locator(f".sequence th:text-is('{resource}')").bounding_box()
        assert arrow["x"] + arrow["width"] == pytest.approx(line["x"] + line["width"], abs=2)


def test_the_table_of_sites_has_a_sign_and_a_reason_for_each_case(show):
    page = show(runs.explored)
    assert cells(page, "#sites tbody tr")[:2] == [[runs.ORDERS, "●"], [runs.OFFSETS, "!", "·"]]
    assert "The fault strikes." in page.get_attribute("#sites .not_reached", "title")


def test_a_users_text_stays_text_in_findings_and_sites(show):
    page = show(runs.explored_with_markup)
    assert page.locator("img").count() == 0
    for part in ("#finding-1 dl", ".lasting", ".event", "#finding-1 pre", "#finding-2", "#sites"):
        assert "<img src=x onerror=alert(1)></pre></svg>" in page.inner_text(part)
    assert "\u202e" not in page.content()


@pytest.mark.parametrize(
    "make", [runs.failing, runs.full_of_markup, runs.cut_short, runs.explored_with_markup]
)
def test_a_page_fits_a_phone(show, make):
    page = show(make)
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_a_users_text_stays_text(show):
    page = show(runs.full_of_markup)
    assert page.locator("img").count() == 0
    for section in ("header", "#output", "#coverage", "#faults", "#log", "#setup"):
        assert "<img src=x onerror=alert(1)></pre></svg>[/bold] {{ 7 * 7 }}" in page.inner_text(
            section
        )
    assert "\u202e" not in page.content()


def test_a_long_run_makes_a_small_page(show, tmp_path):
    samples = [Sample(at / 2, 1000 * at, 7 * at) for at in range(20, 10_000)]
    page = show(lambda path: runs.make_run(path, *samples, runs.fault(1)).path)
    assert "right axis" in page.inner_text(".legend")
    assert (tmp_path / "run/report.html").stat().st_size < 60_000


@pytest.mark.parametrize(
    ("outcomes", "exit_status", "verdict"),
    [
        (["passed", "not applicable"], 0, "PASS"),
        (["passed", "not run"], 0, "INCONCLUSIVE"),
        (["passed", "known failure"], 0, "INCONCLUSIVE"),
        (["passed", "failed"], 1, "FAIL"),
        (["passed"], 1, "FAIL"),
        (["passed"], 2, "INCONCLUSIVE"),
        (["not run"], 0, "INCONCLUSIVE"),
    ],
)
def test_the_matrix_is_a_pass_only_if_all_of_it_ran(
    visit, tmp_path, outcomes, exit_status, verdict
):
    checks = {outcome: Check("test_it", outcome, runs.MARKUP) for outcome in outcomes}
    cell = Cell("orders", "exactly-once", "sink", checks)
    publish_matrix(Matrix([cell], {"postgres": "17"}), exit_status, [], tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    assert page.inner_text("h1") == verdict
    page.click("#matrix a")
    assert "<img src=x" in page.inner_text(":target")


def test_pytest_writes_the_matrix(visit, pytester):
    pytester.makepyfile(
        """
        import pytest
        from rig.adapters.memory import MemoryCheckpointStore
        from rig.contracts import CheckpointStoreContract, CheckpointStoreSubject

        class TestMemory(CheckpointStoreContract):
            @pytest.fixture
            def subject(self):
                store = MemoryCheckpointStore()
                return CheckpointStoreSubject(lambda: store)
        """
    )
    passed = pytester.runpytest("--rig-html", "out/matrix.html").parseoutcomes()["passed"]
    page = visit(pytester.path / "out/matrix.html")
    assert page.inner_text("#matrix a") == f"PASS {passed}/{passed}"
