"""The user's own input, table and workload."""

import json
from pathlib import Path
from typing import ClassVar

import pytest

from rig.oracle import Workload
from rig.qualify.judge import judge
from tests.qualify.support import example, fired, pipeline

TABLE = "order_id bigint, doubled bigint, at text"


@pytest.fixture
def orders(tmp_path):
    rows = ({"id": n, "account": f"a{n % 7}", "amount": 3 * n, "ts": n} for n in range(200))
    path = tmp_path / "orders.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def stamped(quickly, orders, **options):
    command = pipeline("correct", "atomic", "postgres", "stamped")
    return quickly(command, input=orders, key="order_id", to="postgres", table=TABLE, **options)


def test_a_file_with_a_table_of_its_own_and_an_ignored_column_passes(quickly, orders):
    result = stamped(quickly, orders, ignore="at", partition_by="account")
    assert result.passed, result
    assert result.comparison.expected_rows == 200
    assert {"kill-after:postgres.COMMIT", "kill-before:postgres.COMMIT"} <= {*fired(result)}


def test_a_nondeterministic_column_is_named(quickly, orders):
    result = stamped(quickly, orders)
    assert result.verdict == "INCONCLUSIVE", result
    assert result.reason == "Two runs without faults differ in these columns: at."
    assert "--ignore" in result.hints[0]


@pytest.mark.nightly
def test_a_file_of_three_rows_is_enough_to_find_a_flaw(quickly, orders):
    orders.write_text("".join(orders.read_text().splitlines(keepends=True)[:3]))
    result = quickly(example("wrong"), input=orders, key="id", to="postgres", narrow=False)
    assert result.forbidden == ["duplicate"], result


@pytest.mark.nightly
def test_a_loss_from_a_file_is_found_and_narrowed(quickly, orders):
    command = pipeline("flawed", "offsets-first")
    result = quickly(command, input=orders, key="id", to="postgres", claim="at-least-once")
    assert result.forbidden == ["missing"], result
    assert (len(result.replay.faults), result.replay.reproduced) == (1, True)


@pytest.mark.nightly
def test_a_small_file_is_fed_again_until_the_budget_is_spent(quickly, orders):
    result = quickly(example("right"), input=orders, key="id", to="postgres", budget=90)
    assert result.passed, result
    assert len(result.faults) > 20


class Large(Workload):
    name = "large"
    columns: ClassVar = {"id": int, "half": float}
    key = ("id",)

    def expected(self, events):
        return ({"id": e.id, "half": e.amount / 2} for e in events if e.amount > 500)


def test_a_workload_of_ones_own_passes_and_is_judged_again_without_its_code(quickly):
    command = pipeline("correct", "atomic", "postgres", "large")
    result = quickly(command, workload=f"{__file__}:Large", to="postgres")
    assert result.passed, result
    assert judge(result.folder).comparison == result.comparison
    assert Path(result.folder, "trials/1/expected.jsonl").exists()


def test_a_workload_of_ones_own_catches_other_logic(quickly):
    command = pipeline("correct", "atomic", "redis", "copy")
    result = quickly(command, workload=Large(), to="redis", narrow=False)
    assert result.forbidden == ["foreign", "incorrect"], result
    assert f"--workload {__name__}:Large" in result.replay.command
