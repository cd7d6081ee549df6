import pytest

from rig import Context
from rig.engine import Barrier, Batch, Map, Runtime, Watermark
from rig.engine.functions import ProcessOperator
from rig.engine.state import key_group, owner
from rig.engine.tasks import OperatorTask
from rig.harness import OutputCapture
from tests.unit.harness.subjects import Count


def task_of(operator, channels=1, subtask=0, parallelism=1, keyed=True):
    capture, context = OutputCapture(), Context("job", subtask, parallelism)
    return OperatorTask(
        context, operator, Runtime(), capture.emitter, [0] * channels, keyed
    ), capture


def test_a_channel_that_is_past_the_barrier_waits_for_the_others():
    task, capture = task_of(Map(str), channels=2)
    for element in (Barrier(1), Batch.of([2]), Watermark(5), Barrier(2), Batch.of([3])):
        task.receive(0, element)
    task.receive(1, Batch.of([1]))
    task.receive(1, Watermark(9))
    assert (capture.values, task.snapshot) == (["1"], None)
    task.receive(1, Barrier(1))
    assert capture.take_events()[1:] == [Barrier(1), Batch.of(["2"]), Watermark(5)]
    task.receive(1, Barrier(2))
    assert capture.events == [Barrier(2), Batch.of(["3"])]


def test_barriers_out_of_step_are_an_error():
    task, _ = task_of(Map(str), channels=2)
    task.receive(0, Barrier(1))
    with pytest.raises(ValueError, match="same barriers"):
        task.receive(1, Barrier(2))


def test_key_groups_are_the_same_in_every_process():
    assert [key_group(key) for key in ("alice", b"alice", 7, ("a", 1))] == [5, 5, 71, 13]
    assert key_group(True) == key_group(1)


def counted(keys, parallelism):
    tasks = [
        task_of(ProcessOperator(Count(), str), 1, k, parallelism)[0] for k in range(parallelism)
    ]
    for task in tasks:
        task.open()
    for key in keys:
        tasks[owner(key_group(key), parallelism)].receive(0, Batch.of([key], 0))
    for task in tasks:
        task.receive(0, Watermark(5))
        task.receive(0, Barrier(1))
    return tasks


@pytest.mark.parametrize(("before", "after"), [(4, 2), (2, 3), (1, 5), (3, 3)])
def test_a_restore_deals_state_and_timers_to_the_subtask_that_gets_the_key(before, after):
    keys = [f"key-{n}" for n in range(50)]
    snapshots = [task.snapshot for task in counted(keys, before)]
    for subtask, direct in enumerate(counted(keys, after)):
        restored, _ = task_of(ProcessOperator(Count(), str), 1, subtask, after)
        restored.restore(snapshots)
        assert restored.runtime.slots == direct.runtime.slots != {"count": {}}
        assert restored.runtime.event_timers.pending() == direct.runtime.event_timers.pending()
        assert restored.runtime.watermark == 5


def test_state_without_a_key_cannot_be_rescaled():
    task, _ = task_of(ProcessOperator(Count()), keyed=False)
    with pytest.raises(ValueError, match="Restore at parallelism 2"):
        task.restore([saved.snapshot for saved in counted("ab", 2)])
