import pytest

from rig.faults.wire import Action, WireFault
from rig.faults.wire.board import Board
from rig.faults.wire.conversation import Call
from rig.faults.wire.request import Role
from rig.faults.wire.sequence import Sequence


@pytest.mark.parametrize("action", [Action.KILL_AFTER, Action.DROP_REPLY])
def test_a_fault_after_a_request_passes_over_one_that_the_proxy_refuses(action):
    board = Board("kafka", Sequence())
    board.arm(fault := WireFault("kafka.EndTxn", action, 1, lambda: None, None))
    assert board.record(Call("EndTxn", Role.COMMIT, refusal=b"no"), connection=1) is None
    assert board.record(Call("EndTxn", Role.COMMIT), connection=1) is fault
