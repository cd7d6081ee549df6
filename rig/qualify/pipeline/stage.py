"""The empty resources of one trial, and what stands between them and each instance."""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from rig.adapters._input import BaseInput, Feeding, input_class
from rig.adapters._output import BaseOutput, output_class
from rig.adapters._quirks import quirks_of
from rig.faults.disk import Disk
from rig.faults.disk.names import Names
from rig.faults.wire import Proxy, Request
from rig.faults.wire.folding import Folding
from rig.faults.wire.intake import Intake
from rig.faults.wire.sequence import Sequence
from rig.oracle import BadInput
from rig.qualify.pipeline.inputs import Inputs
from rig.qualify.pipeline.log import Log
from rig.qualify.pipeline.places import Places
from rig.qualify.pipeline.setting import Setting
from rig.qualify.pipeline.side_commands import CommandInput, SideCommand, run_setup
from rig.qualify.pipeline.supervisor import Instance
from rig.qualify.pipeline.uptake import Uptake, spellings
from rig.qualify.spec.ends import InputSpec, OutputSpec
from rig.qualify.spec.job import Job
from rig.qualify.spec.loading import Codec
from rig.qualify.spec.placeholders import fill
from rig.qualify.spec.spec import Spec
from rig.servers import Server
from rig.servers.discovery import names
from rig.servers.host import reserve_ports


def has_proxy(store: str) -> bool:
    return store in names("rig.faults.wire.dialects")


def input_classes(spec: Spec) -> list[type[BaseInput]]:
    """The adapter of each source. Raises LookupError if a store cannot be an input."""
    return [
        CommandInput if source.run else input_class(spec.resources[source.resource])
        for source in spec.sources
    ]


def can_see_reads(spec: Spec, source: InputSpec) -> bool:
    """Whether the pipeline gets this input by requests that pass a proxy."""
    store = spec.resources.get(source.resource, "")
    return has_proxy(store) and input_class(store).has_position


@dataclass(frozen=True)
class Workplace:
    """Where a trial runs."""

    servers: Mapping[str, Server]
    """By the name of their resource."""
    own: Collection[str]
    """The resources whose servers no other trial uses."""
    scratch: Path
    logs: Path
    cleanup: ExitStack
    redact: Callable[[str], str]
    check: Callable[[], None] = lambda: None
    """Raises if the trial is to end at once."""


class Stage:
    def __init__(
        self,
        spec: Spec,
        job: Job,
        where: Workplace,
        features: Iterable[Collection[str]],
        absent_partition: int | None = None,
    ) -> None:
        """`features` are those that each input is to have."""
        self._spec, self._job, self._where, self._cleanup = spec, job, where, where.cleanup
        servers = where.servers.items()
        self.namespaces = {n: self._cleanup.enter_context(s.namespace()) for n, s in servers}
        for name in where.own:
            self.namespaces[name].has_server_to_itself = True
        self.quirks = {name: quirks_of(store) for name, store in spec.resources.items()}
        # The job's name must be the prefix of a namespace that is nothing more.
        by_need = sorted(self.namespaces.values(), key=lambda n: not n.server.recipe.shares_names)
        self.job_name = by_need[0].name
        self._ports = [self._reserve_ports() for _ in range(spec.instances)]
        for number in range(spec.instances):
            self._state(number).mkdir()

        self.is_under_fault: Callable[[], bool] = bool
        feedings = (
            replace(
                feeding,
                features=own,
                ports=self.listening_ports,
                is_under_fault=lambda: self.is_under_fault(),
                absent_partition=absent_partition if feeding.partitions > 1 else None,
            )
            for feeding, own in zip(job.feedings, features, strict=True)
        )
        self.inputs = Inputs(list(map(self._input, spec.sources, feedings, strict=True)))
        self.outputs = list(map(self._output, spec.targets))
        self._make_ends()

        aliases = {namespace.name: "job" for namespace in self.namespaces.values()}
        aliases |= {f"{self.job_name}-{end}": end for end in ("input", "output")}
        self.fold = Folding(aliases, job.values)
        self.input_places, self.output_places = Places(), Places()
        for source, input in zip(spec.sources, self.inputs.each, strict=True):
            if can_see_reads(spec, source):
                self.add_place(self.input_places, source.resource, input.name)
                self.input_places.add(source.resource, input.read_through)
        for target, output in zip(spec.targets, self.outputs, strict=True):
            self._add_output_place(target, output)

    @property
    def ports(self) -> set[int]:
        return {port for own in self._ports for port in own}

    def listening_ports(self) -> list[int]:
        return [own[0] for own in self._ports]

    def add_instances(self, listener: Callable[[Request], None]) -> list[Instance]:
        numbers, commands = range(self._spec.instances), self._spec.processes
        return [self._instance(n, command, listener) for n in numbers for command in commands]

    def side_command(self, command: list[str], number: int = 0, given: bytes = b"") -> SideCommand:
        setting = self._setting(number, {}, self._where.scratch / f"direct-{number}")
        setting.render()
        return SideCommand(command, setting, self._where.scratch, given)

    def add_place(self, places: Places, resource: str, name: str) -> None:
        """Add a table, topic or folder under the names by which sites know it."""
        if self.namespaces[resource].folder:
            path = Names(self._folders(0), self.fold).touches(str(Path(name).resolve()))
            places.add("disk", [path or name])
        else:
            folded = self.fold.name(name.removeprefix("public.")), self.fold.key(name)
            places.add(resource, folded)

    def allows(self, request: Request, action: str) -> bool:
        """Whether a plan should have this fault."""
        quirks = self.quirks.get(request.resource)
        return request.allows(action) and not (quirks and quirks.spares(request, action))

    def confuses_late_requests(self, resource: str) -> bool:
        return resource in self.quirks and self.quirks[resource].confuses_late_requests

    def _input(self, source: InputSpec, feeding: Feeding) -> BaseInput:
        if source.run:
            return CommandInput(feeding, partial(self.side_command, list(source.run), 0))
        namespace = self.namespaces[source.resource]
        shape = replace(feeding.shape, name=self._filled(source.name))
        return input_class(namespace.server.name)(namespace, replace(feeding, shape=shape))

    def _output(self, target: OutputSpec) -> BaseOutput:
        namespace, spec = self.namespaces[target.resource], self._spec
        shape = replace(self._job.shape(target), name=self._filled(target.name))
        if target.codec:
            shape = replace(shape, decode=Codec(target.codec, spec.directory, "decode").decode)
        if target.catalog:
            own = {"RIG_STATE_DIR": str(self._state(0)), "RIG_JOB": self.job_name}
            filled = Setting(replace(spec, env={}), self.namespaces, {}, own, self._state(0)).filled
            shape = replace(shape, catalog={k: filled(text) for k, text in target.catalog.items()})
        return output_class(namespace.server.name)(namespace, shape)

    def _filled(self, name: str | None) -> str | None:
        return name and fill(name, {"job": self.job_name, "state": str(self._state(0))}.get)

    def _make_ends(self) -> None:
        """The user's setup may add to what the rig has named, and makes what has their own name."""
        spec, where = self._spec, self._where
        inputs = list(zip(spec.sources, self.inputs.each, strict=True))
        outputs = list(zip(spec.targets, self.outputs, strict=True))
        for source, input in inputs:
            if not source.name:
                self._make(source, input, input.create)
        for target, output in outputs:
            if not (target.name or target.query):
                self._make(target, output, output.create)
        if spec.setup:
            setting = self._setting(0, {}, self._state(0))
            printed = run_setup(spec.setup, setting, where.scratch, where.check)
            (where.logs / "setup.txt").write_text(where.redact(printed))
        for source, input in inputs:
            if source.name:
                self._make(source, input, input.create)
            input.check()
        for target, output in outputs:
            if target.name or target.query:
                self._make(target, output, output.adopt)

    def _make(
        self,
        described: InputSpec | OutputSpec,
        end: BaseInput | BaseOutput,
        make: Callable[[], None],
    ) -> None:
        try:
            make()
        except Exception as error:
            if not described.table:
                raise
            end.namespace.server.recipe.probe(end.namespace.server.url)
            refusal = f"{described.resource} refused the table ({described.table})"
            raise BadInput(f"{refusal}: {error}") from error
        self._cleanup.callback(end.close)

    def _add_output_place(self, target: OutputSpec, output: BaseOutput) -> None:
        for name in target.tables if target.query else [output.name]:
            self.add_place(self.output_places, target.resource, name)

    def _instance(self, number: int, command: str, listener: Callable[[Request], None]) -> Instance:
        spec, scratch = self._spec, self._where.scratch
        intake, label = Intake(), f"{number}-{command}" if command else str(number)
        uptake = self._uptake(intake)

        def hear(request: Request) -> None:
            if uptake:
                uptake.hear(request)
            listener(request)

        order, read = Sequence(hear, command), {source.resource for source in spec.sources}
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
                    intake=intake if name in read else None,
                )
            )
            for name, found in self.namespaces.items()
            if has_proxy(store := found.server.name)
        }
        disk = None
        if not Disk.obstacle():
            folders, power_loss = self._folders(number), spec.power_loss
            disk = Disk(folders, fold=self.fold, sequence=order, power_loss=power_loss)
            self._cleanup.enter_context(disk)
        ports = {name: proxy.port for name, proxy in proxies.items()}
        rendered_in = scratch / f"rendered-{label}" if command else self._state(number)
        return Instance(
            number=number,
            name=command,
            command=spec.processes[command],
            setting=partial(self._setting, number, ports, rendered_in),
            ports=self._ports[number],
            state=self._state(number),
            log=Log(self._where.logs / f"instance-{label}.log", self._where.redact),
            proxies=proxies,
            disk=disk,
            order=order,
            intake=intake,
            uptake=uptake,
        )

    def _uptake(self, intake: Intake) -> Uptake | None:
        spec, inputs = self._spec, self.inputs
        has_several = len(spec.processes) > 1
        if inputs.have_offsets and not has_several:
            return None
        any_request = has_several or not all(can_see_reads(spec, s) for s in spec.sources)
        places, landmarks = (self.input_places, self.output_places), spellings(self._job.landmark)
        return Uptake(intake, *places, inputs, landmarks, any_request)

    def _setting(self, number: int, ports: Mapping[str, int], rendered_in: Path) -> Setting:
        own = {
            "RIG_JOB": self.job_name,
            "RIG_INSTANCE": str(number),
            "RIG_STATE_DIR": str(self._state(number)),
            "RIG_PORT": str(self._ports[number][0]),
            "RIG_INPUT": self.inputs.each[0].name,
            "RIG_OUTPUT": self.outputs[0].name,
        }
        for target, output in zip(self._spec.targets, self.outputs, strict=True):
            namespace, port = output.namespace, ports.get(target.resource)
            own |= output.environment(namespace.url_via(port) if port else namespace.url)
        return Setting(self._spec, self.namespaces, ports, own, rendered_in)

    def _state(self, number: int) -> Path:
        return self._where.scratch / f"state-{number}"

    def _folders(self, number: int) -> dict[str, Path]:
        of_resources = {name: n.folder for name, n in self.namespaces.items() if n.folder}
        return {"state": self._state(number), **of_resources}

    def _reserve_ports(self) -> deque[int]:
        """The second is for a successor, while a frozen process holds the first."""
        return deque(self._cleanup.enter_context(reserve_ports(["first", "second"])).values())
