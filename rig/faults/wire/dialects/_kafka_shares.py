"""Steps through the two messages of share groups, for which kafka-python has no schemas."""

from rig.faults.wire.dialects._kafka_fields import Fields, Topic

SHARE_APIS = {"ShareFetch": 78, "ShareAcknowledge": 79}
NEWEST_SHARE_VERSION = 2


def read_share_request(fields: Fields, api: str, version: int) -> list[Topic]:
    """Return the topics of which it acknowledges records."""
    fields.text()  # The group.
    fields.text()  # The member.
    # The session's epoch, a fetch's five limits, and then the flags that version 2 added.
    fields.skip(24 + 2 * (version >= 2) if api == "ShareFetch" else 4 + (version >= 2))
    acknowledged = []
    for _ in fields.structures():
        topic = fields.topic(by_id=True)
        for _ in fields.structures():
            fields.skip(4)  # The partition.
            for _ in fields.structures():
                fields.skip(16)  # The first and last offsets, and then the outcomes.
                fields.skip(fields.length(4))
                acknowledged.append(topic)
    return acknowledged


def read_share_reply(fields: Fields, api: str, version: int) -> list[tuple[Topic, int, int]]:
    """Return where each run of acquired records starts, and stop before the leaders' addresses."""
    fetch = api == "ShareFetch"
    fields.skip(4)  # The throttle time.
    _skip_error(fields)
    fields.skip(4 * (fetch or version >= 2))  # How long records stay acquired.
    acquired = []
    for _ in fields.structures():
        topic = fields.topic(by_id=True)
        for _ in fields.structures():
            partition = fields.integer(4)
            _skip_error(fields)
            if fetch:
                _skip_error(fields)  # That of the acknowledgements.
            fields.skip(8)  # The current leader, which is a structure with tags of its own.
            fields.tags()
            if fetch:
                fields.records()
                for _ in fields.structures():
                    acquired.append((topic, partition, fields.integer(8)))
                    fields.skip(10)  # The last offset and the number of deliveries.
    return acquired


def _skip_error(fields: Fields) -> None:
    fields.skip(2)
    fields.text()
