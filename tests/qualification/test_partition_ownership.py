"""A subtask that is started alone reads just its own partitions, from their restored offsets."""

from contextlib import closing
from functools import partial

import pytest

from rig import Context
from rig.engine import Barrier
from rig.engine.sources import SourceTask, Split
from rig.harness import OutputCapture, TestSource


def read_alone(create, subtask, parallelism, positions):
    capture = OutputCapture()
    task = SourceTask(Context("job", subtask, parallelism), create, 4, None, capture.emitter)
    task.restore([{split: Split(position)} for split, position in enumerate(positions)])
    with closing(task):
        task.open()
        while not task.exhausted:
            task.poll()
        task.trigger(Barrier(1))
    return sorted(capture.values), {split: saved.position for split, saved in task.snapshot.items()}


def expected(owned):
    """Partition P holds (P, 0) to (P, 4), and is restored at offset P."""
    return [(partition, offset) for partition in owned for offset in range(partition, 5)]


SHARES = pytest.mark.parametrize(
    ("subtask", "parallelism", "owned"), [(2, 4, [2]), (1, 2, [1, 3]), (0, 3, [0, 3]), (4, 5, [])]
)


@SHARES
def test_without_a_broker(subtask, parallelism, owned):
    create = partial(TestSource, [(p, offset) for offset in range(5) for p in range(4)])
    values, saved = read_alone(create, subtask, parallelism, range(4))
    assert values == expected(owned)
    assert saved == dict.fromkeys(owned, 5)


@SHARES
def test_with_a_broker(kafka, subtask, parallelism, owned):
    from rig.adapters.kafka.clients import producer
    from rig.adapters.kafka.source import KafkaSource

    topic = kafka.topic("in", partitions=4)
    client = producer(kafka.direct_url, topic, {})
    for partition in [*range(4)] * 5:
        client.produce(topic, b"", partition=partition)
    assert client.flush(30) == 0

    def place(message):
        return message.partition(), message.offset()

    create = partial(KafkaSource, kafka.direct_url, topic, bounded=True, decode=place)
    everyones = {str(partition): partition for partition in range(4)}
    values, saved = read_alone(create, subtask, parallelism, [everyones] * 4)
    assert values == expected(owned)
    assert saved == {partition: {str(partition): 5} for partition in owned}
