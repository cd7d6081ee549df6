"""Says why a pipeline gives no output, from what its traffic shows."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from rig.faults.wire import Request
from rig.qualify.trial.subject import Stop
from rig.servers.server import url_variable
from rig.verdict import Verdict

if TYPE_CHECKING:
    from rig.qualify.pipeline.subject import Pipeline

_CRASH_LOOP = 3


def no_output(pipeline: "Pipeline", text: str) -> Stop:
    return Stop(Verdict.INCONCLUSIVE, text, _unreadable(pipeline) or _why_no_output(pipeline))


def _why_no_output(pipeline: "Pipeline") -> str:
    spec, stage, instances = pipeline.spec, pipeline.stage, pipeline.instances
    crashing = len(pipeline.supervisor.exits) >= _CRASH_LOOP
    source, sink = url_variable(spec.source), url_variable(spec.to)
    if not any(instance.proxies[spec.source].connections for instance in instances):
        slow = (
            "Its log may say why." if crashing else "If it is only slow to start, raise --deadline."
        )
        return f"It never connected to {source}. {slow}"
    asked = _touched(_requests(pipeline, spec.source)) - {"output"}
    if asked and "input" not in asked:
        return f"It asked for {_listed(asked)}; the input is `{stage.input.name}`."
    writes = [request for request in _requests(pipeline, spec.to) if request.changes_state]
    written = _touched(writes) - {"input"}
    if written and not any(name.startswith("output") for name in written):
        return f"It wrote to {_listed(written)}; the output is `{stage.output.name}`."
    if crashing:
        return "Its log may say why."
    if not pipeline.processes.was_given_input:
        return "It was given no input. Does it read RIG_INPUT from the earliest offset?"
    if not written:
        return f"It read its input, and wrote nothing through {sink}."
    return "It wrote to RIG_OUTPUT, and must also commit. If it upserts, add --keyed."


def stall(pipeline: "Pipeline") -> tuple[str, str]:
    if len(exits := pipeline.supervisor.exits) >= _CRASH_LOOP:
        return f"It kept exiting, lastly with code {exits[-1]}.", ""
    for instance in pipeline.instances:
        for resource, quirks in pipeline.stage.quirks.items():
            tap = instance.proxies.get(resource)
            requests = [r for r in tap.requests if not r.background] if tap else []
            if hint := quirks.explain_stall(requests):
                return "", hint
    return "", (
        "If it is only slow to recover, raise --deadline. If a liveness probe restarts it where "
        "it runs, add --allow stall."
    )


def check_route(pipeline: "Pipeline", since: float) -> None:
    """No fault can be aimed at traffic that goes round the proxies."""
    if why := _unreadable(pipeline):
        raise Stop(Verdict.INCONCLUSIVE, "The proxy cannot read the traffic.", why)
    spec, taps = pipeline.spec, pipeline.instances[0].proxies
    unused = None
    if not pipeline.processes.was_given_input:
        unused = spec.source
    elif spec.to in taps and pipeline.traffic.written_at.get(spec.to, 0) < since:
        unused = spec.to
    elif carrier := pipeline.stage.output.carrier:
        carried = any(request.name == carrier for request in _requests(pipeline, spec.to))
        unused = None if carried else spec.to
    if unused:
        raise Stop(
            Verdict.INCONCLUSIVE,
            f"Output came, but the pipeline did not go through the proxy for {unused}.",
            f"Have it connect to {url_variable(unused)}, as given in its environment.",
        )


def _unreadable(pipeline: "Pipeline") -> str:
    taps = (tap for instance in pipeline.instances for tap in instance.proxies.values())
    why = next(filter(None, (tap.unreadable for tap in taps)), None)
    return f"Turn off TLS and protocol compression: {why}." if why else ""


def _requests(pipeline: "Pipeline", resource: str) -> list[Request]:
    taps = (instance.proxies.get(resource) for instance in pipeline.instances)
    return [request for tap in taps if tap for request in tap.requests]


def _touched(requests: Iterable[Request]) -> set[str]:
    return {name for request in requests for name in request.touches.split("+") if name}


def _listed(names: set[str]) -> str:
    return ", ".join(f"`{name}`" for name in sorted(names)[:5])
