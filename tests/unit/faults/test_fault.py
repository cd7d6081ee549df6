import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rig.faults import Fault
from rig.faults.wire.folding import Folding

SITES = st.text(min_size=1).map(lambda text: f"redis.SET/{Folding().key(text)}")


@st.composite
def faults(draw, depth=2):
    lead = draw(st.none() | faults(depth - 1)) if depth else None
    after = draw(st.just("") | SITES)
    return Fault(draw(SITES), "kill-between", draw(st.integers(1, 9)), after=after, lead=lead)


@settings(derandomize=True, deadline=None)
@given(faults())
def test_a_fault_is_read_back_from_its_spelling_whatever_its_site_touches(fault):
    assert Fault.parse(str(fault)) == fault


@pytest.mark.parametrize(
    ("shown", "usual"),
    [
        ("pause:kafka", "server-pause:kafka"),
        ("recovery-kill:redis.EXEC@2", "kill~kill-after:redis.EXEC@2"),
        ("cold-error:redis.EXEC", "start~error:redis.EXEC"),
        ("exit:sink.before_commit", "exit:sink.before_commit"),
    ],
)
def test_every_name_in_the_manual_has_one_spelling(shown, usual):
    assert str(Fault.parse(shown)) == usual


@pytest.mark.parametrize("text", ["", "kill~", "kill@0", "Kill", "kill:", "exit:nowhere"])
def test_what_is_not_a_fault_is_refused(text):
    with pytest.raises(ValueError, match="not a fault|No point"):  # noqa: RUF043
        Fault.parse(text)
