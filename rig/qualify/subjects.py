"""The built-in exactly-once sinks as subjects, and an outsider's view of any subject.

Each function takes what a `subject` fixture would, and imports its driver only when it is called.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from rig.connector import CommittingSink, Record
from rig.contracts import SinkSubject
from rig.faults import wait_for
from rig.servers import Namespace
from rig.servers.recipes.kafka import KafkaNamespace
from rig.servers.recipes.s3 import S3Namespace

_SETTLE_SECONDS = 5


def kafka_2pc(kafka: KafkaNamespace) -> SinkSubject:
    from rig.adapters.kafka.two_phase import KafkaTwoPhaseSink

    return _subject(KafkaTwoPhaseSink, _stream_topic, kafka, kafka.topic("output", partitions=4))


def kafka_staged(kafka: KafkaNamespace) -> SinkSubject:
    from rig.adapters.kafka.staged import KafkaStagedSink

    return _subject(KafkaStagedSink, _stream_topic, kafka, kafka.topic("output", partitions=4))


def postgres(postgres: Namespace) -> SinkSubject:
    from rig.adapters.postgres import PostgresSink, stream_table

    return _subject(PostgresSink, stream_table, postgres, "output")


def mysql(mysql: Namespace) -> SinkSubject:
    from rig.adapters.mysql import MySQLSink, stream_table

    return _subject(MySQLSink, stream_table, mysql, "output")


def s3(s3: S3Namespace) -> SinkSubject:
    from rig.adapters.s3 import S3Sink, stream_objects

    return _subject(S3Sink, stream_objects, s3, s3.bucket, "output/")


SUBJECTS: dict[str, Callable[..., SinkSubject]] = {
    "kafka": kafka_2pc,
    "kafka-staged": kafka_staged,
    "mysql": mysql,
    "postgres": postgres,
    "s3": s3,
}


def committing_sink(subject: SinkSubject, **options: Any) -> CommittingSink:
    """Return an unopened instance of the subject's sink."""
    if not isinstance(sink := subject.create(**options), CommittingSink):
        raise TypeError(f"The subject must create a rig.CommittingSink, which {sink!r} is not.")
    return sink


def rows(subject: SinkSubject) -> Iterator[str]:
    """The committed output, as the oracle takes it."""
    for record in subject.read():
        match record:
            case Record(value=value) | (_, value):
                yield value or ""
            case _:
                raise TypeError(f"Read back each Record, or its key and value, not {record!r}.")


def left_behind(subject: SinkSubject, namespaces: Iterable[Namespace]) -> list[str]:
    """Describe whatever is still staged, now that the job is gone."""
    probes = [subject.leftovers, *(namespace.leftovers for namespace in namespaces)]

    def look() -> list[str]:
        return [f"Left behind: {left}" for probe in probes for left in probe()]

    try:
        # A server may acknowledge a commit a moment before it has finished with it.
        wait_for(lambda: not look(), "staged work to go", _SETTLE_SECONDS)
    except TimeoutError:
        return look()
    return []


def _subject(
    sink: Callable[..., CommittingSink],
    read: Callable[..., Iterable[Record]],
    namespace: Namespace,
    *where: str,
) -> SinkSubject:
    return SinkSubject(
        partial(sink, namespace.url, *where, **namespace.options),
        partial(read, namespace.direct_url, *where, **namespace.options),
    )


def _stream_topic(url: str, topic: str) -> Iterator[Record]:
    from rig.adapters.kafka.readback import Tail

    with Tail(url, topic) as tail:
        for messages in tail.drain_messages():
            for message in messages:
                yield Record((message.key() or b"").decode(), (message.value() or b"").decode())
