"""What the test pipelines compute. Each function takes an event and JSON state, and yields rows."""

import time


def copy(event, state):
    yield event


def running_total(event, state):
    total = state[event["account"]] = state.get(event["account"], 0) + event["amount"]
    yield {"id": event["id"], "account": event["account"], "total": total}


def window_sum(event, state):
    """A window is written once, when its own account's time has passed it."""
    account, now = event["account"], event["ts"]
    windows = state.setdefault(account, {})
    window = windows.setdefault(str(now - now % 10_000), [0, 0])
    window[:] = window[0] + 1, window[1] + event["amount"]
    for start in [start for start in windows if int(start) + 12_000 <= now]:
        events, total = windows.pop(start)
        yield {"account": account, "window_start": int(start), "events": events, "total": total}


def latest(event, state):
    yield {"account": event["account"], "amount": event["amount"]}


def large(event, state):
    if event["amount"] > 500:
        yield {"id": event["id"], "half": event["amount"] / 2}


def stamped(event, state):
    yield {"order_id": event["id"], "doubled": 2 * event["amount"], "at": str(time.time_ns())}
