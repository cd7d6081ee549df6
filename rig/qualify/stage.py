"""An empty input topic and an empty output, with proxies for each instance in front of them."""

from bisect import bisect_left
from contextlib import ExitStack
from pathlib import Path
from typing import cast

from rig.adapters._output import Shape, output_class
from rig.adapters.kafka.output import KEEP_FOR_EVER
from rig.faults.wire import Proxy, Request
from rig.oracle import BadInput
from rig.servers import Pool, ServerError, subject_environment
from rig.servers.discovery import names
from rig.servers.recipes.kafka import KafkaNamespace
from rig.servers.server import url_variable

_SAVED_REQUESTS = 1000


class Stage:
    """Each instance has proxies of its own, so that a fault knows whose request it has hit."""

    def __init__(
        self, pool: Pool, store: str, shape: Shape, partitions: int, instances: int, on: ExitStack
    ) -> None:
        self.store = store
        self.namespaces = {
            name: on.enter_context(pool.server(name).namespace())
            for name in dict.fromkeys([store, "kafka"])
        }
        self.kafka = cast(KafkaNamespace, self.namespaces["kafka"])
        self.topic = self.kafka.topic("input", partitions, KEEP_FOR_EVER)
        self.output = output_class(store)(self.namespaces[store], shape)
        try:
            self.output.create()
        except Exception as error:
            if not shape.definition:
                raise
            self.check_servers()
            raise BadInput(f"{store} refused the table ({shape.definition}): {error}") from error
        on.callback(self.output.close)
        self.store_is_proxied = store in names("rig.faults.wire.dialects")
        proxied = self.namespaces if self.store_is_proxied else {"kafka": self.kafka}
        self.proxies = [
            {n: on.enter_context(Proxy(n, s.host, s.port, namespace=s)) for n, s in proxied.items()}
            for _ in range(instances)
        ]

    def variables(self, instance: int) -> dict[str, str]:
        ports = {name: proxy.port for name, proxy in self.proxies[instance].items()}
        environment = subject_environment(self.namespaces.values(), ports)
        return {
            **environment,
            **self.output.environment(environment[url_variable(self.store)]),
            "RIG_INPUT": self.topic,
            "RIG_OUTPUT": self.output.name,
            "RIG_JOB": self.kafka.name,
        }

    def all_proxies(self, store: str | None = None) -> list[Proxy]:
        return [p for own in self.proxies for name, p in own.items() if store in (None, name)]

    def requests(self, since: float = 0, store: str | None = None) -> list[Request]:
        found = []
        for proxy in self.all_proxies(store):
            log = proxy.requests
            found += log[bisect_left(log, since, key=lambda request: request.time) :]
        return sorted(found, key=lambda request: request.time)

    def was_written(self, since: float = 0) -> bool:
        """Whether anything that could carry output has passed the proxies, or may have."""
        if not self.store_is_proxied:
            return True
        carrier = self.output.carrier
        requests = self.requests(since, self.store)
        return any(r.name == carrier if carrier else not r.background for r in requests)

    def save_requests(self, path: Path, origin: float) -> None:
        """The last of them, which show where a pipeline that hangs has got to."""
        lines = sorted(
            (request.time - origin, number, request.connection, request.name)
            for number, own in enumerate(self.proxies)
            for proxy in own.values()
            for request in [r for r in proxy.requests if not r.background][-_SAVED_REQUESTS:]
        )
        form = "{:.3f} s  instance {}  connection {}  {}\n"
        path.write_text("".join(form.format(*line) for line in lines))

    def disarm(self) -> None:
        for proxy in self.all_proxies():
            proxy.disarm()

    def check_servers(self) -> None:
        """Raises ServerError if one gives no answer, though asked three times."""
        for name, namespace in self.namespaces.items():
            server = namespace.server
            errors: list[Exception] = []
            while len(errors) < 3:
                try:
                    server.recipe.probe(server.url)
                    break
                except Exception as error:
                    errors.append(error)
            else:
                raise ServerError(f"The {name} server stopped answering by itself: {errors[-1]}")
