"""Says why a pipeline gives no output, from what its traffic shows."""

from typing import TYPE_CHECKING

from rig.qualify.trial.subject import Stop
from rig.servers.server import url_variable
from rig.verdict import Verdict

if TYPE_CHECKING:
    from rig.qualify.pipeline.subject import Pipeline

_CRASH_LOOP = 3


def keeps_exiting(pipeline: Pipeline) -> bool:
    return len(pipeline.supervisor.exits) >= _CRASH_LOOP


def no_output(pipeline: Pipeline, text: str) -> Stop:
    return Stop(Verdict.INCONCLUSIVE, text, _unreadable(pipeline) or _why_no_output(pipeline))


def _why_no_output(pipeline: Pipeline) -> str:
    spec, stage = pipeline.spec, pipeline.stage
    crashing = keeps_exiting(pipeline)
    for resource in stage.input_places.resources:
        if not any(instance.proxies[resource].connections for instance in pipeline.instances):
            slow = "If it is only slow to start, raise --deadline."
            advice = "Its log may say why." if crashing else slow
            return f"It never connected to {url_variable(resource)}. {advice}"
    # One that crashes in its start-up has not got as far as its input, and may have named it well.
    mistakes = (found for found in pipeline.names.mistakes() if found.lookalikes or not crashing)
    if mistake := next(mistakes, None):
        return str(mistake)
    if crashing:
        return "Its log may say why."
    if trouble := stage.inputs.trouble:
        return trouble
    if not pipeline.processes.was_given_input:
        return "It was given no input. Does it read RIG_INPUT from its start?"
    sinks = [target.resource for target in spec.targets]
    if not any(pipeline.traffic.written_at.get(name) for name in stage.output_places.resources):
        return f"It read its input, and wrote nothing through {url_variable(sinks[0])}."
    requests = (r for sink in sinks for r in pipeline.processes.requests(sink))
    if not any(r.changes_state and stage.output_places.touched_by(r) for r in requests):
        return "It asked for its input, and none of its writes has named its output."
    return "It wrote to RIG_OUTPUT, and must also commit. If it upserts, add --keyed."


def stall(pipeline: Pipeline) -> tuple[str, str]:
    if keeps_exiting(pipeline):
        return f"It kept exiting, lastly with code {pipeline.supervisor.exits[-1]}.", ""
    if trouble := pipeline.stage.inputs.trouble:
        return trouble, ""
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


def check_route(pipeline: Pipeline, since: float) -> None:
    """No fault can be aimed at traffic that goes round the proxies."""
    if why := _unreadable(pipeline):
        raise Stop(Verdict.INCONCLUSIVE, "The proxy cannot read the traffic.", why)
    spec, stage, traffic = pipeline.spec, pipeline.stage, pipeline.traffic
    taps, unused = pipeline.instances[0].taps, None
    seen = [resource for resource in stage.output_places.resources if resource in taps]
    is_all_seen = seen == stage.output_places.resources
    if is_all_seen and all(traffic.written_at.get(resource, 0) < since for resource in seen):
        unused = spec.targets[0].resource
    for target, view in zip(spec.targets, pipeline.check.views, strict=True):
        if view.count and target.resource in taps:
            carrier = (view.output.carrier or "").partition(".")[2]
            writes = (r for r in pipeline.processes.requests(target.resource) if r.changes_state)
            if not any(request.name.endswith(carrier) for request in writes):
                unused = target.resource
    for resource in stage.input_places.resources:
        is_connected = any(
            instance.proxies[resource].connections for instance in pipeline.instances
        )
        if not (is_connected and pipeline.processes.was_given_input):
            unused = resource
    if unused:
        raise Stop(
            Verdict.INCONCLUSIVE,
            f"Output came, but the pipeline did not go through the proxy for {unused}.",
            f"Have it connect to {url_variable(unused)}, as given in its environment.",
        )


def _unreadable(pipeline: Pipeline) -> str:
    taps = (tap for instance in pipeline.instances for tap in instance.proxies.values())
    why = next(filter(None, (tap.unreadable for tap in taps)), None)
    return f"Turn off TLS and protocol compression: {why}." if why else ""
