"""Each broken connector fails the checks that it names, with the symptom that it names."""

import inspect

import pytest

from rig.contracts.suite import ContractBroken
from tests.zoo.catalogue import DOCS, PAGES, SUITES, ZOO
from tests.zoo.specimen import contract_for


def catching(specimen):
    @pytest.mark.parametrize("name", specimen.checks)
    def test_is_caught(self, request, name):
        check = getattr(self, name)
        fixtures = [*map(request.getfixturevalue, inspect.signature(check).parameters)]
        with pytest.raises((ContractBroken, pytest.skip.Exception)) as outcome:
            check(*fixtures)
        assert outcome.type is ContractBroken, f"{name} did not run: {outcome.value}"
        assert outcome.match(specimen.symptom)

    # Several of these connectors wait for ever, which would take the default deadline to show.
    return contract_for(
        specimen.connector, test_is_caught=test_is_caught, deadline=3, _matrix_cell=None
    )


globals().update({f"Test{specimen.name}": catching(specimen) for specimen in ZOO})


def test_every_check_catches_something():
    named = {getattr(s.connector.contract, name) for s in ZOO for name in s.checks}
    checks = {check for suite in SUITES for check in suite.checks().values()}
    assert sorted(check.__qualname__ for check in checks - named) == []


@pytest.mark.parametrize("name", PAGES)
def test_generated_page_is_current(name):
    assert (DOCS / name).read_text() == PAGES[name](), "run: python -m tests.zoo.catalogue"
