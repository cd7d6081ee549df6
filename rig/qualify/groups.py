"""Expires the sessions of a pipeline's dead consumers at once.

The broker would do the same after `session.timeout.ms`, which by default is 45 s for each crash.
So this is only a saving of time, and a failure to do it is no error.
"""

import warnings
from collections.abc import Collection
from contextlib import closing, suppress

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from rig.servers import Namespace
from rig.servers.recipes.kafka import client_settings

# It loads its schemas through a deprecated call, once for each.
with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
    from kafka.admin import KafkaAdminClient, MemberToRemove
    from kafka.errors import KafkaError

_SECONDS = 5


class Groups:
    def __init__(self, kafka: Namespace, topic: str) -> None:
        self._kafka, self._topic = kafka, topic

    def members(self) -> set[tuple[str, str]]:
        """The group and id of each member. A static one needs no help to take its own place."""
        found = set()
        with suppress(KafkaException):
            # One that has seen the broker restart may wait in vain for a list of brokers.
            admin = AdminClient(client_settings(self._kafka.direct_url))
            admin.list_topics(self._topic, _SECONDS)
            listed = admin.list_consumer_groups(request_timeout=_SECONDS).result().valid
            job, ours = self._kafka.name, self._kafka.server.controllable
            names = [group.group_id for group in listed if ours or job in group.group_id]
            ask = admin.describe_consumer_groups
            for name, answer in ask(names, request_timeout=_SECONDS).items() if names else ():
                members = answer.result().members
                topics = {p.topic for member in members for p in member.assignment.topic_partitions}
                if job in name or self._topic in topics:
                    found |= {(name, m.member_id) for m in members if not m.group_instance_id}
        return found

    def expire(self, keep: Collection[tuple[str, str]] = ()) -> None:
        if dead := self.members().difference(keep):
            url, limit = self._kafka.direct_url, 1000 * _SECONDS
            settings = {"request_timeout_ms": limit, "bootstrap_timeout_ms": limit}
            with (
                suppress(KafkaError, OSError),
                closing(KafkaAdminClient(bootstrap_servers=url, **settings)) as admin,
            ):
                for group, member in dead:
                    admin.remove_group_members(group, [MemberToRemove(member)])
