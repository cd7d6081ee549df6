"""What counts as proof that a pipeline resumes from a position of its own."""

from types import SimpleNamespace

import pytest

from rig.qualify.pipeline.resumption import Resumption

CLEAN_EXIT = None


@pytest.mark.parametrize(
    ("starts", "seen"),
    [
        ([(0, 0), (0, 40)], True),
        ([(0, 0), (0, 0), (0, 0)], False),
        ([(0, 40)], False),
        ([(0, 0), (1, 40)], False),
        ([(0, 0), CLEAN_EXIT, (0, 40), (0, 40)], False),
        ([(0, 0), CLEAN_EXIT, (0, 40), (0, 0), (0, 40)], False),
        ([(0, 0), CLEAN_EXIT, (0, 40), (0, 90)], True),
    ],
)
def test_only_a_later_start_after_a_kill_is_proof(starts, seen):
    resumption = Resumption()
    for start in starts:
        if start is CLEAN_EXIT:
            resumption.doubt()
        else:
            resumption.note([SimpleNamespace(log="input", partition=start[0], first=start[1])])
    assert resumption.seen is seen
