"""The empty resources of one trial, and what stands between them and each instance."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path

from rig.adapters._input import input_class
from rig.adapters._output import output_class
from rig.adapters._quirks import quirks_of
from rig.faults.disk import Disk
from rig.faults.wire import Proxy, Request
from rig.faults.wire.folding import Folding
from rig.faults.wire.sequence import Sequence
from rig.oracle import BadInput
from rig.qualify.pipeline.log import Log
from rig.qualify.pipeline.supervisor import Instance
from rig.qualify.spec.job import Job
from rig.qualify.spec.spec import Spec
from rig.servers import Server, subject_environment
from rig.servers.discovery import names
from rig.servers.server import url_variable


def has_proxy(store: str) -> bool:
    return store in names("rig.faults.wire.dialects")


class Stage:
    def __init__(
        self, spec: Spec, job: Job, servers: Mapping[str, Server], cleanup: ExitStack
    ) -> None:
        """`servers` are by the name of their resource."""
        self._spec, self._cleanup = spec, cleanup
        self.namespaces = {n: cleanup.enter_context(s.namespace()) for n, s in servers.items()}
        self.quirks = {name: quirks_of(store) for name, store in spec.resources.items()}
        source, sink = self.namespaces[spec.source], self.namespaces[spec.to]
        self.job_name = source.name
        self.input = input_class(source.server.name)(source, job.partitions)
        self.input.create()
        cleanup.callback(self.input.close)
        self.output = output_class(sink.server.name)(sink, job.shape(spec))
        try:
            self.output.create()
        except Exception as error:
            if not spec.table:
                raise
            sink.server.recipe.probe(sink.server.url)
            raise BadInput(f"{spec.to} refused the table ({spec.table}): {error}") from error
        cleanup.callback(self.output.close)
        aliases = {namespace.name: "job" for namespace in self.namespaces.values()}
        aliases |= {self.input.name: "input", self.output.name: "output"}
        self.fold = Folding(aliases, job.values)

    def add_instance(
        self, number: int, scratch: Path, log: Log, listener: Callable[[Request], None]
    ) -> Instance:
        order = Sequence(listener)
        proxies = {
            name: self._cleanup.enter_context(
                Proxy(
                    store,
                    found.host,
                    found.port,
                    resource=name,
                    fold=self.fold,
                    sequence=order,
                    namespace=found,
                )
            )
            for name, found in self.namespaces.items()
            if has_proxy(store := found.server.name)
        }
        state = scratch / f"state-{number}"
        state.mkdir()
        own = {"RIG_INSTANCE": str(number), "RIG_STATE_DIR": str(state)}
        variables = self._variables(proxies) | own
        intake = proxies[self._spec.source].intake
        disk = None
        if not Disk.obstacle():
            disk = self._cleanup.enter_context(
                Disk({"state": state}, fold=self.fold, sequence=order)
            )
        return Instance(number, variables, state, log, proxies, disk, order, intake)

    def allows(self, request: Request, action: str) -> bool:
        """Whether a plan should have this fault."""
        quirks = self.quirks.get(request.resource)
        return request.allows(action) and not (quirks and quirks.spares(request, action))

    def confuses_late_requests(self, resource: str) -> bool:
        return resource in self.quirks and self.quirks[resource].confuses_late_requests

    def _variables(self, proxies: Mapping[str, Proxy]) -> dict[str, str]:
        ports = {proxy.dialect: proxy.port for proxy in proxies.values()}
        environment = subject_environment(self.namespaces.values(), ports)
        return {
            **environment,
            **self.output.environment(environment[url_variable(self._spec.to)]),
            "RIG_INPUT": self.input.name,
            "RIG_OUTPUT": self.output.name,
            "RIG_JOB": self.job_name,
        }
