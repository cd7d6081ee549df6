"""What the engine's journal shows of one fault."""

from rig.faults import Event, select

_STORIES = {
    "fired": "{action} at {point} in {by}",
    "killed": "{process} died of SIGKILL",
    "fenced": "{transactions} transactional ids were fenced from outside",
    "server_paused": "{server} was paused, and left a query unanswered",
    "server_killed": "{server} was killed, and refused a connection",
    "wire_fault": "the sink was {story}",
}
_ENDINGS = {*_STORIES, "thawed", "server_resumed", "server_restarted"}


def proof(events: list[Event]) -> str:
    """Empty if nothing was seen to happen."""
    return "; ".join(_story(event) for event in events if event["kind"] in _STORIES)


def ended(events: list[Event]) -> float | None:
    """When the last fault was over, in seconds since the epoch."""
    return next((event["time"] for event in reversed(events) if event["kind"] in _ENDINGS), None)


def confirmations(events: list[Event], end: float) -> list[float]:
    """When checkpoints with output were confirmed, after a fault that was over at `end`."""
    # The old deployment may confirm one last checkpoint, which is no recovery.
    since = max([end, *(event["time"] for event in select(events, "deployed"))])
    later = select(events, "confirmed", records=bool, time=lambda time: time > since)
    return [event["time"] for event in later]


def last_error(events: list[Event]) -> str:
    """A sentence on why the job last restarted, or nothing if no error has made it."""
    for event in select(events, "restarting", errors=bool)[-1:]:
        node, text = event["errors"][0]
        return f"Its last error was in {node}: {text.rstrip('.')}."
    return ""


def _story(event: Event) -> str:
    story = _STORIES[event["kind"]].format_map(event)
    if "at_risk" in event:
        story += f", with {event['at_risk']:,} rows of checkpoint {event['checkpoint']} at risk"
    return story
