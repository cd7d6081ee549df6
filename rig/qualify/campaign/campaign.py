"""Sets a campaign up on live servers, and has its folder judged."""

import inspect
import time
import traceback
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path
from threading import Event

from rig.connector import CommittingSink, Guarantee
from rig.contracts import SinkSubject
from rig.faults.processes import FaultNotProven
from rig.faults.wire import Proxy
from rig.oracle import BadInput, Feed
from rig.qualify.campaign.attacks import chosen
from rig.qualify.campaign.options import Options
from rig.qualify.campaign.play import WORKLOAD, NeverStarted, Play
from rig.qualify.judge import judge
from rig.qualify.record.folder import Folder, Listener, RunFolder
from rig.qualify.record.history import Problem, Purpose, TrialStarted, Versions
from rig.qualify.record.result import Result, Setup
from rig.qualify.scenarios.run import NoRecovery
from rig.qualify.subjects import committing_sink
from rig.servers import Namespace, Pool
from rig.servers.discovery import names
from rig.verdict import Verdict


def campaign(
    make_subject: Callable[..., SinkSubject],
    options: Options,
    pool: Pool,
    path: Path | None = None,
    listener: Listener | None = None,
    stop: Event | None = None,
) -> Result:
    """Like a fixture, `make_subject` gets a namespace for each store that it names as a parameter.

    Once `stop` is set, the output so far is judged; such a run can fail, but not pass. Raises
    BadInput for a misuse, and Unavailable or ServerError if a server cannot be had.
    """
    stores = _stores(make_subject)
    with ExitStack() as cleanup:
        namespaces = _borrow(pool, stores, cleanup)
        try:
            subject = make_subject(**{store: namespaces[store] for store in stores})
            sink = committing_sink(subject)
        except Exception as error:
            raise BadInput(pool.redact(f"Cannot make the subject: {error!r}")) from error
        attacks = chosen(sink, stores, options.only)
        run = RunFolder.create(path, _setup(sink, stores, options), listener)
        run.record(TrialStarted(run.now(), 1, Purpose.VERDICT))
        folder = run.trial(1, listener).make()
        servers = {name: str(found.server) for name, found in namespaces.items()}
        run.record(Versions({**servers, "stream-rig": version("stream-rig")}))
        try:
            Play(subject, namespaces, options, folder, stop or Event()).run(attacks)
        except Exception as error:
            verdict, text = _blame(error, namespaces.values())
            folder.record(Problem(folder.now(), verdict, pool.redact(text)))
            (folder.logs / "rig.txt").write_text(pool.redact(traceback.format_exc()))
        finally:
            _keep_logs(folder, pool.redact)
    run.phase("done")
    run.save_result(result := judge(run.path))
    return result


def _stores(make_subject: Callable[..., SinkSubject]) -> list[str]:
    if not callable(make_subject):
        raise BadInput(f"{make_subject!r} is not a function that returns a SinkSubject.")
    parameters = inspect.signature(make_subject).parameters.values()
    stores = [found.name for found in parameters if found.default is found.empty]
    known = names("rig.servers.recipes")
    if unknown := [name for name in stores if name not in known]:
        raise BadInput(
            f"The subject asks for {unknown[0]!r}. Name its parameters after stores: "
            f"{', '.join(known)}."
        )
    return stores


def _borrow(pool: Pool, stores: Sequence[str], cleanup: ExitStack) -> dict[str, Namespace]:
    wanted = list(dict.fromkeys(["kafka", *stores]))
    for store in wanted:
        pool.start(store)
    namespaces = {store: cleanup.enter_context(pool.server(store).namespace()) for store in wanted}
    for store in {*stores} & {*names("rig.faults.wire.dialects")}:
        namespace = namespaces[store]
        namespace.proxy = cleanup.enter_context(Proxy(store, namespace.host, namespace.port))
        namespace.url = namespace.url_via(namespace.proxy.port)
    return namespaces


def _setup(sink: CommittingSink, stores: Sequence[str], options: Options) -> Setup:
    # Five windows or more close every second, so that most checkpoints hold output.
    per_window = min(options.rate // 5, 1000)
    step_ms = WORKLOAD.window_ms // per_window
    return Setup(
        subject=f"{type(sink).__name__} on the reference engine",
        workload=WORKLOAD.name,
        store=", ".join(stores) or "its own store",
        claim=str(Guarantee.EXACTLY_ONCE),
        seed=options.seed,
        started=time.time(),
        key=list(WORKLOAD.key),
        sums=list(WORKLOAD.sums),
        budget=options.duration or None,
        feed=Feed(options.seed, accounts=100, step_ms=step_ms, drift=per_window),
    )


def _blame(error: Exception, namespaces: Iterable[Namespace]) -> tuple[Verdict, str]:
    """Only a job that stays stuck on healthy servers is at fault."""
    if isinstance(error, FaultNotProven | NeverStarted):
        return Verdict.INCONCLUSIVE, str(error)
    if not isinstance(error, NoRecovery):
        return Verdict.INCONCLUSIVE, f"The run could not go on: {error!r}"
    for server in (namespace.server for namespace in namespaces):
        try:
            server.recipe.probe(server.url)
        except Exception as silence:
            return Verdict.INCONCLUSIVE, f"The {server.name} server stopped answering: {silence}"
    return Verdict.FAIL, str(error)


def _keep_logs(folder: Folder, redact: Callable[[str], str]) -> None:
    """A driver's error may quote a URL, password and all."""
    job = folder.path / "job"
    for path in [*job.glob("*.log"), *job.glob("journal.jsonl")]:
        with path.open(errors="replace") as raw, (folder.logs / path.name).open("w") as clean:
            while lines := raw.readlines(2**20):
                clean.write(redact("".join(lines)))
        path.unlink()
