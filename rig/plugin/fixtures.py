"""Lends each test a namespace on a server that the whole run shares."""

import os
import platform
import tempfile
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from rig.servers.discovery import names

if TYPE_CHECKING:
    from rig.qualify.record.result import Result
    from rig.servers import Namespace, Pool, Server

_STORES = names("rig.servers.recipes")
SERVERS_USED = pytest.StashKey[dict[str, str]]()
UNAVAILABLE = pytest.StashKey[str]()


def store_fixtures() -> dict[str, object]:
    def fixture_for(store: str) -> object:
        def namespace(request: pytest.FixtureRequest) -> Iterator[Namespace]:
            yield from request.config.pluginmanager.getplugin(ServerFixtures.NAME).lend(
                store, request.node
            )

        namespace.__doc__ = f"An empty namespace on a live {store} server, removed afterwards."
        return pytest.fixture(name=store)(namespace)

    return {f"_{store}_fixture": fixture_for(store) for store in _STORES}


@pytest.fixture
def qualify(request: pytest.FixtureRequest, tmp_path: Path) -> Callable[..., Result]:
    """`rig.qualify.qualify`, on the servers that the whole run shares.

    A pipeline's name is looked up in the current folder's rig.toml, or in that nearest the test.
    """
    from rig.qualify.api import qualify_spec
    from rig.qualify.spec.servers import kafka_resources, pool_for
    from rig.qualify.spec.toml_file import FILE_NAME, spec_of

    servers = request.config.pluginmanager.getplugin(ServerFixtures.NAME)

    def call(command: str | Sequence[object], file: Path | None = None, **options: Any) -> Result:
        options.setdefault("folder", tempfile.mkdtemp(prefix="run-", dir=tmp_path))
        listener = options.pop("listener", None)
        folders = (Path(), *request.path.parents)
        nearest = next((f / FILE_NAME for f in folders if (f / FILE_NAME).is_file()), None)
        spec = spec_of(command, file or nearest, options)
        brokers = _brokers_of(request.node)
        if brokers > spec.brokers and "brokers" not in options and kafka_resources(spec):
            spec = spec_of(command, file or nearest, {**options, "brokers": brokers})
        pool_for(spec, servers.pool)  # A misuse is an error, and no reason to skip the test.
        for store in spec.resources.values():
            servers.use(store, request.node, spec.brokers)
        return qualify_spec(spec, servers.pool, listener)

    return call


class ServerFixtures:
    NAME = "rig-servers"

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._broken: dict[tuple[str, int], str] = {}
        directory = Path(tempfile.gettempdir(), f"rig-{os.urandom(8).hex()}")
        self._own = {"host": platform.node(), "directory": str(directory), "pid": os.getpid()}
        controllers = getattr(config, "workerinput", {}).get("rig", self._own)
        # An xdist worker on another host needs servers of its own.
        self._run: Any = controllers if controllers["host"] == platform.node() else self._own

    @cached_property
    def pool(self) -> Pool:
        from rig.servers import Pool

        way = self._config.getoption("servers")
        return Pool(way, Path(self._run["directory"]), self._run["pid"])

    def lend(self, store: str, test: pytest.Item) -> Iterator[Namespace]:
        from rig.contracts.trial import NAMESPACES, SEQUENCE
        from rig.faults.wire import Proxy, folding, sequence

        server = self.use(store, test, _brokers_of(test))
        with ExitStack() as cleanup:
            namespace = cleanup.enter_context(server.namespace())
            if store in names("rig.faults.wire.dialects"):
                proxy = Proxy(
                    store,
                    namespace.host,
                    namespace.port,
                    namespace=namespace,
                    fold=folding.Folding({namespace.name: "rig_*"}),
                    sequence=test.stash.setdefault(SEQUENCE, sequence.Sequence()),
                )
                cleanup.enter_context(proxy)
                namespace.proxy, namespace.url = proxy, namespace.url_via(proxy.port)
            test.stash.setdefault(NAMESPACES, []).append(namespace)
            yield namespace

    def use(self, store: str, test: pytest.Item, brokers: int = 1) -> Server:
        server = self._server(store, test, brokers)
        name = store if server.brokers == 1 else f"{store} cluster"
        test.stash.setdefault(SERVERS_USED, {})[name] = str(server)
        return server

    def _server(self, store: str, test: pytest.Item, brokers: int) -> Server:
        from rig.servers import ServerError, Unavailable

        if (store, brokers) not in self._broken:
            try:
                return self.pool.with_brokers(brokers).server(store)
            except ServerError as error:
                self._broken[store, brokers] = str(error)
            except Unavailable as error:
                test.stash[UNAVAILABLE] = str(error)
                if not self._config.getoption("require_live"):
                    pytest.skip(str(error))
                self._broken[store, brokers] = f"--require-live was given, but {error}"
        pytest.fail(self._broken[store, brokers], pytrace=False)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["rig"] = self._run

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if self._config.getoption("collectonly"):
            return
        wanted = {
            (store, _brokers_of(test)) for test in session.items for store in _stores_of(test)
        }
        for store, brokers in wanted:
            from rig.servers import Unavailable

            with suppress(Unavailable):
                self.pool.with_brokers(brokers).start(store)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """Tracebacks and captured output quote URLs, so take the passwords out."""
        report = yield
        if "pool" not in vars(self) or not (report.longrepr or report.sections):
            return report
        hook, config = self._config.hook, self._config
        fields = hook.pytest_report_to_serializable(config=config, report=report)
        clean = self._redact(fields)
        if clean != fields:
            report = hook.pytest_report_from_serializable(config=config, data=clean)
        return report

    def _redact(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.pool.redact(value)
        if isinstance(value, dict):
            fixed = ("$report_type", "nodeid", "when", "outcome", "type", "style", "rig")
            return {k: v if k in fixed else self._redact(v) for k, v in value.items()}
        if type(value) in (list, tuple):
            return type(value)(map(self._redact, value))
        return value

    def pytest_unconfigure(self) -> None:
        if self._run is self._own and Path(str(self._run["directory"])).exists():
            self.pool.close()


def _brokers_of(test: pytest.Item) -> int:
    mark = test.get_closest_marker("brokers")
    if mark and mark.args not in ((1,), (3,)):
        raise pytest.UsageError(f"{test.nodeid}: write the mark as brokers(1) or brokers(3).")
    return int(mark.args[0] if mark else test.config.getoption("rig_brokers"))


def _stores_of(test: pytest.Item) -> Iterator[str]:
    """The stores whose fixtures a test uses, unless a project's own of that name hides ours."""
    definitions = getattr(getattr(test, "_fixtureinfo", None), "name2fixturedefs", {})
    for store in _STORES:
        if store in definitions and definitions[store][-1].func.__module__ == __name__:
            yield store
