"""A request that a driver sends on its own schedule falls into one phase or the next."""

from itertools import chain, repeat
from types import SimpleNamespace

import pytest

from rig.contracts.planning import each_window
from rig.contracts.trial import NAMESPACES, Trial
from rig.contracts.wire_sweep import WireSweep
from rig.faults.wire import Action, Role, Tap
from rig.faults.wire.conversation import Call


class ScriptedProxy(Tap):
    """Logs requests and fires faults as a proxy does, with no traffic behind them."""

    actions = (Action.ERROR,)
    unreadable = None

    def send(self, site):
        verb, _, table = site.partition("/")
        call = Call(verb, Role.WRITE, refusable=True, touches=table.split())
        if fault := self._board.record(call, connection=1):
            fault.prove()
        return bool(fault)

    def settle(self, timeout):
        pass


@pytest.fixture
def sweep(request):
    """Sweep a script, and return each case's script with a `*` at the request that was hit."""
    proxy = ScriptedProxy("db", None, None)
    test = SimpleNamespace(stash={NAMESPACES: [SimpleNamespace(proxy=proxy, port=0)]})
    trial = Trial(SimpleNamespace(node=test, config=request.config), None, range, deadline=1)

    def run(recorded, replayed):
        scripts, played = chain([recorded, recorded], repeat(replayed)), []

        def cycle(phase):
            words, marks = next(scripts).split(), {"[": phase.begin, "]": phase.end}
            with phase:
                for place, word in enumerate(words):
                    if word in marks:
                        marks[word]()
                    elif proxy.send(word):
                        words[place] += "*"
            played.append(" ".join(words))

        try:
            WireSweep(trial, ["error"], bool, each_window).run({"phase": cycle})
        except pytest.skip.Exception as skip:
            played.append(skip.msg.partition("no fault fired at ")[2].partition(",")[0])
        return played[2:]

    return run


def test_request_that_comes_late_is_hit(sweep):
    assert sweep("INIT ] PUT", "] INIT PUT") == ["] INIT* PUT"]


def test_request_that_comes_early_is_hit(sweep):
    assert sweep("GET [ INIT PUT", "GET INIT [ PUT") == ["GET INIT* [ PUT", "GET INIT [ PUT*"]


def test_requests_outside_the_phase_take_no_fault_of_one_inside(sweep):
    assert sweep("PUT [ PUT ] PUT", "PUT [ PUT ] PUT") == ["PUT [ PUT* ] PUT"]


def test_request_that_never_comes_is_reported(sweep):
    assert sweep("INIT ] PUT", "] PUT") == ["] PUT", "error:db.INIT%pending"]


def test_later_request_with_the_same_verb_does_not_stand_in(sweep):
    assert sweep("PUT/a ] PUT/b", "] PUT/b") == ["] PUT/b", "error:db.PUT/a%pending"]


def test_renamed_request_is_hit_in_its_own_phase(sweep):
    assert sweep("PUT/a ] PUT/a", "PUT/b ] PUT/a") == ["PUT/b ] PUT/a", "PUT/b* ] PUT/a"]
