"""Shorthand for the files beside this one."""

import json
from contextlib import closing, contextmanager
from functools import partial

from rig import Context
from rig.contracts import SinkSubject


def sink_subject(sink, read, namespace, *where):
    """The sink goes through the fault proxy, and its reader does not."""
    return SinkSubject(
        create=partial(sink, namespace.url, *where, **namespace.options),
        read=partial(read, namespace.direct_url, *where, **namespace.options),
    )


def watched_subject(sink, reading, namespace, *where):
    """As above, for a store where it pays to keep the reader connected."""
    with reading(namespace.direct_url, *where, **namespace.options) as read:
        yield SinkSubject(partial(sink, namespace.url, *where, **namespace.options), read)


def json_lines(records):
    return "".join(json.dumps({"key": r.key, "value": r.value}) + "\n" for r in records).encode()


@contextmanager
def opened(connector, *position, job="job", **context):
    with closing(connector):
        connector.open(Context(job, **context), *position)
        yield connector


def drain(source):
    """Read a bounded source to its end."""
    return [record for batch in iter(source.poll, None) for record in batch]
