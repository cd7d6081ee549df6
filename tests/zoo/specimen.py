"""How a broken connector declares which checks must catch it."""

from dataclasses import dataclass

import pytest

ZOO = []


@dataclass(frozen=True)
class Specimen:
    connector: type
    checks: tuple[str, ...]
    symptom: str
    """A pattern that each failure must match, so that it is caught for the right reason."""
    report: str | None

    @property
    def name(self):
        return self.connector.__name__


def caught_by(*checks, symptom, report=None):
    """Add a connector to the zoo. `report` is the public bug report that it models."""

    def register(connector):
        ZOO.append(Specimen(connector, tuple(f"test_{c}" for c in checks), symptom, report))
        return connector

    return register


def contract_for(connector, **members):
    """A contract class for a connector that has `contract`, `claim` and `subject(request)`."""

    def subject(self, request):
        return connector.subject(request)

    members |= {"capabilities": connector.claim, "subject": pytest.fixture(subject)}
    return type(f"Test{connector.__name__}", (connector.contract,), members)
