"""What every suite shares: gating by the claim, known failures, and how a failure reads."""

import functools
import inspect
import os
import shlex
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, cast

import pytest

from rig.connector import Capabilities, Record
from rig.contracts import corpus
from rig.contracts.launcher import ConnectorFailed
from rig.contracts.matrix import CASE_COUNTS
from rig.contracts.trial import Trial, Violation

_MOST_STEPS = 40


class ContractBroken(pytest.fail.Exception):  # type: ignore[name-defined,misc]
    """A check's verdict, as opposed to trouble in a fixture or in the rig."""


def check[Check: Callable[..., None]](*needs: str, basic: bool = False) -> Callable[[Check], Check]:
    """Make a method a check. Its docstring is the promise, and `needs` are fields of the claim.

    A basic check uses a few plain records and crashes only between calls.
    """

    def decorate(method: Check) -> Check:
        @functools.wraps(method)
        def run(self: Contract, *arguments: object, **fixtures: object) -> None:
            try:
                return method(self, *arguments, **fixtures)
            except self._verdicts as problem:
                story = _story(self.trial, inspect.getdoc(method) or method.__name__, problem)
            finally:
                cases = self.trial.cases_run, self.trial.cases_pruned
                if any(cases):
                    self.trial.test.user_properties += zip(CASE_COUNTS, cases, strict=True)
            raise ContractBroken(story, pytrace=False)

        vars(run).update(needs=needs, basic=basic)
        return cast(Check, run)

    return decorate


class Contract:
    """Subclass a suite, set `capabilities`, and supply a fixture called `subject`."""

    suite: ClassVar[str]
    capabilities: ClassVar[Capabilities]
    known_failures: ClassVar[Mapping[str, str]] = {}
    """Checks that must fail, each with the reason why."""
    deadline: ClassVar[float] = 30.0
    """The seconds that one call, or one wait for records, may take."""
    large_batch: ClassVar[int] = 10_500
    """More records than any page or buffer of the connector holds."""
    stall: ClassVar[float] = 2.5
    """The seconds for which a server or a transaction is held up, to see if the connector waits."""
    trial: Trial
    _verdicts: ClassVar[tuple[type[Exception], ...]] = (Violation, ConnectorFailed)

    def __init_subclass__(cls) -> None:
        for base in cls.__mro__[1:]:
            for name, member in vars(base).items():
                if hasattr(member, "needs") and getattr(cls, name) is not member:
                    raise TypeError(
                        f"{cls.__name__} replaces the check {name}. If the connector cannot pass "
                        f"it, say so with known_failures = {{{name!r}: 'the reason'}}."
                    )
        for name in cls.known_failures:
            if _check_name(name) not in cls.checks():
                raise TypeError(
                    f"known_failures names {name!r}, but the checks of {cls.__name__} are: "
                    + ", ".join(cls.checks())
                )

    @classmethod
    def checks(cls) -> dict[str, Any]:
        members = ((name, getattr(cls, name)) for name in dir(cls) if name.startswith("test_"))
        return {name: member for name, member in members if hasattr(member, "needs")}

    def records(self, count: int) -> Sequence[Any]:
        """Return `count` different records. Override this if the connector takes other values."""
        return [Record(f"key-{number}", f"value-{number}") for number in range(count)]

    def awkward_records(self) -> Sequence[Sequence[Any]]:
        """Return batches that are easy to mangle. Override this along with `records`."""
        return corpus.awkward_values() if self._takes_any_record() else []

    def unfit(self) -> str | None:
        """Why this suite is the wrong one for the claim, if it is."""
        return None

    def _takes_any_record(self) -> bool:
        return type(self).records is Contract.records

    def _need_any_record(self) -> None:
        if not self._takes_any_record():
            pytest.skip("the class has records of its own, and this check must choose the text")

    def _expect_subject[Subject](self, subject: object, kind: type[Subject]) -> Subject:
        if not isinstance(subject, kind):
            raise TypeError(
                f"The subject fixture of {type(self).__name__} must return a "
                f"rig.contracts.{kind.__name__}, not a {type(subject).__name__}."
            )
        return subject

    def _check_claim(self, create: Callable[[], object], base: type) -> None:
        if problem := self.unfit():
            raise Violation(f"{self.capabilities.name} {problem}")
        kinds = self.trial.call(self.trial.launch(create), "kind")
        if base.__name__ not in kinds:
            raise Violation(f"`create` makes a {kinds[0]}, which is not a rig.{base.__name__}")

    @classmethod
    def _matrix_cell(cls) -> tuple[str, str, str]:
        claim = getattr(cls, "capabilities", None)
        if not isinstance(claim, Capabilities):
            return cls.__name__, "", cls.suite
        return claim.name, str(claim.guarantee), cls.suite

    def _claim(self) -> Capabilities:
        claim = getattr(self, "capabilities", None)
        if not isinstance(claim, Capabilities):
            raise TypeError(
                f"{type(self).__name__} must state its claim, as in "
                'capabilities = Capabilities("orders", Guarantee.EXACTLY_ONCE).'
            )
        return claim

    @pytest.fixture(autouse=True)
    def _trial(self, request: pytest.FixtureRequest) -> Iterator[None]:
        claim, name = self._claim(), request.function.__name__
        for known, reason in self.known_failures.items():
            if _check_name(known) == name:
                mark = pytest.mark.xfail(reason=reason, strict=True, raises=ContractBroken)
                request.applymarker(mark)
        gated = name in self.checks() and name != "test_claim_fits_the_suite"
        if gated and (problem := self.unfit()):
            pytest.skip(f"{claim.name} {problem}")
        for need in getattr(request.function, "needs", ()):
            if not getattr(claim, need):
                pytest.skip(f"{claim.name} does not claim {need}")
        self.trial = Trial(request, claim, self.records, self.deadline)
        yield
        self.trial.end_instances()

    @pytest.fixture
    def _instances(self, subject: object) -> Iterator[None]:
        """Ends the connectors before the subject's namespaces are removed."""
        yield
        self.trial.end_instances()


def _check_name(name: str) -> str:
    return f"test_{name.removeprefix('test_')}"


def _story(trial: Trial, promise: str, problem: Exception) -> str:
    cause = f"{trial.fault}; after recovery " if trial.fault else ""
    lines = [f"{trial.claim.name}: {cause}{problem}", "", f"Promise: {promise}"]
    if trial.steps:
        steps = [f"{number:4}. {step}" for number, step in enumerate(trial.steps, 1)]
        if len(steps) > _MOST_STEPS:
            steps[_MOST_STEPS // 2 : -_MOST_STEPS // 2] = ["      ..."]
        lines += ["", "Steps:", *steps]
    for failure in (problem, problem.__cause__):
        if isinstance(failure, ConnectorFailed) and failure.traceback:
            lines += ["", failure.traceback.rstrip()]
        elif failure and not isinstance(failure, Violation | ConnectorFailed):
            lines += ["", "".join(traceback.format_exception(failure)).rstrip()]
    lines += getattr(problem, "__notes__", [])
    file = os.path.relpath(trial.test.path, trial.config.invocation_params.dir)
    test = f"{file}::{trial.test.nodeid.partition('::')[2]}"
    return "\n".join([*lines, "", f"Rerun: {shlex.join(['pytest', test, *trial.rerun_options])}"])
