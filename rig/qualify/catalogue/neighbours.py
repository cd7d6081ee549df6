"""Another job on the same server, in a namespace of its own."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

from rig.adapters._input import Feeding, Message
from rig.adapters._output import Shape, output_class
from rig.faults import Fault
from rig.faults.processes import FaultNotProven
from rig.qualify.catalogue.family import NotApplicable
from rig.qualify.catalogue.processes import AtProcess
from rig.qualify.catalogue.servers import AtServer
from rig.qualify.trial.subject import Stop
from rig.servers import Namespace
from rig.verdict import Verdict

_LEAST_PATIENCE = 5


class Neighbour(AtServer, AtProcess):
    """It is killed, and recovers beside the other job's input and prepared transaction."""

    name, rank = "neighbour", 18
    subjects = ("pipeline",)

    @classmethod
    def needs_own_server(cls, fault: Fault) -> bool:
        """A prepared transaction can hold up other trials' readers. One more topic harms none."""
        return fault.target != "kafka"

    def strike(self) -> str:
        pipeline, resource = self.pipeline, self.fault.target
        server = pipeline.namespaces[resource].server
        has_prepared = output_class(server.name).can_prepare
        inputs = [
            n for n, source in enumerate(pipeline.spec.sources) if source.resource == resource
        ]
        # A copy of a row would do no harm in a keyed table, so a file has no such messages for one.
        spoilers = pipeline.job.aborted(pipeline.inflow.count)
        messages = [message for message in spoilers if message.input in inputs[:1]]
        if not (messages or has_prepared):
            raise NotApplicable(f"no job can see another's work in {server.name}")
        namespace = self._undo.enter_context(server.namespace())
        self.expose()
        if messages:
            self._feed(namespace, messages)
        self._commit = self._prepare(namespace) if has_prepared else None
        self.kill_all()
        things = ["input"] * bool(messages) + ["a prepared transaction"] * has_prepared
        return f"killed while another job had {' and '.join(things)} on its {server.name} server"

    def heal(self) -> None:
        pipeline = self.pipeline
        # Not for the whole deadline, since its start may rightly wait for the other transaction.
        seconds = _LEAST_PATIENCE + 3 * pipeline.usual_recovery
        is_back = self.wait.until("it to ask for input", pipeline.is_working, seconds)
        is_back |= pipeline.let_a_successor_work()
        if self._commit and not self._commit():
            raise Stop(
                Verdict.FAIL,
                f"It settled another job's prepared transaction in {self.fault.target}.",
                "Have its recovery pick its own by their ids. If it never shares its server, add "
                "--skip neighbour.",
            )
        if not (is_back or pipeline.broken):
            raise FaultNotProven("it had not recovered by the time that the other job ended")

    def _feed(self, namespace: Namespace, messages: list[Message]) -> None:
        """The other job's input has a like name, and messages that would spoil this output."""
        own = self.pipeline.stage.inputs.each[messages[0].input]
        name = None if namespace.server.recipe.shares_names else own.name
        shape = replace(own.feeding.shape, name=name, definition=None)
        other = type(own)(namespace, Feeding(own.feeding.partitions, shape))
        other.create()
        self._undo.callback(other.close)
        other.send(messages)
        other.flush()

    def _prepare(self, namespace: Namespace) -> Callable[[], bool]:
        shape = Shape({"id": int}, (), keyed=False, name="neighbour")
        output = output_class(namespace.server.name)(namespace, shape)
        self._undo.enter_context(closing(output)).create()
        return output.prepare_a_row()
