from io import StringIO

from rich.console import Console

from rig.qualify.record.history import Phase, Sample
from rig.report import live
from tests.report.runs import MARKUP, fault

RUNS_OWN = (Phase(0, "starting"), Phase(0, "aiming"))


def watch(entries, **settings):
    screen = StringIO()
    with live(Console(file=screen, width=200, **settings)) as listener:
        for entry in entries:
            listener(entry, 0 if entry in RUNS_OWN else 1)
    return screen.getvalue()


def test_a_log_gets_a_plain_line_for_each_phase_and_fault_and_a_few_counts():
    samples = [Sample(at, 1000 * at, 900 * at) for at in range(70)]
    phases = [Phase(0, "starting"), Phase(1, "injecting kill")]
    entries = [*phases, fault(1, recovery=None), fault(1), *samples]
    assert watch(entries, force_terminal=False).splitlines() == [
        "    0.0 s  starting",
        "    2.0 s  trial 1  kill-after:postgres.COMMIT: killed",
        "   31.0 s  starting: 31,000 in, 27,900 out, 1 fault fired",
        "   62.0 s  starting: 62,000 in, 55,800 out, 1 fault fired",
    ]


def test_a_terminal_gets_a_status_line_and_its_cursor_back(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    entries = [Phase(0, "aiming"), Sample(1, 20, 10), fault(1, proof=MARKUP)]
    screen = watch(entries, force_terminal=True)
    assert "aiming: 20 in, 10 out, 1 fault fired" in screen
    assert "\x1b[2J" not in screen
    assert screen.rindex("\x1b[?25h") > screen.rindex("\x1b[?25l")
