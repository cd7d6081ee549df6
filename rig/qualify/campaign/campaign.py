"""The course of `rig campaign`: one long trial or a replay, and narrowing."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

from rig.connector import CommittingSink, Guarantee
from rig.contracts import SinkSubject
from rig.faults import Fault
from rig.oracle import BadInput, Feed
from rig.qualify.campaign.conductor import WORKLOAD, CampaignConductor, SinkMaker
from rig.qualify.campaign.director import CampaignDirector
from rig.qualify.campaign.narrowing import bisect
from rig.qualify.campaign.options import Options
from rig.qualify.campaign.plan import chosen, named, possible_faults
from rig.qualify.campaign.replay import replay_command, sink_option
from rig.qualify.explore.lanes import Lanes
from rig.qualify.explore.plan import servers
from rig.qualify.explore.run import Run
from rig.qualify.explore.scripts import Script
from rig.qualify.explore.sitemap import Layout, SiteMap
from rig.qualify.judge.trial import TrialResult
from rig.qualify.record.folder import Listener, RunFolder
from rig.qualify.record.history import Note, Uncovered
from rig.qualify.record.result import Result, Setup
from rig.qualify.subjects import committing_sink, rows
from rig.qualify.trial.orders import Limits
from rig.servers import Pool

_MODULES = ["rig.qualify.campaign.conductor", "rig.qualify.scenarios", "rig.oracle.classify"]
"""What every trial will import."""
_NOT_OURS = "the rig did not start this server"
_SHARED_OUTPUT = (
    "The defect was not narrowed, because a new job would find this one's output. Have the "
    "subject write to the namespace of a store, or to a parameter named tmp_path."
)


def campaign(
    make_subject: Callable[..., SinkSubject],
    options: Options,
    pool: Pool,
    path: Path | None = None,
    listener: Listener | None = None,
    stop: Event | None = None,
    *,
    sink_name: str | None = None,
) -> Result:
    """Like a fixture, `make_subject` gets a namespace for each store that it names as a parameter.

    Once `stop` is set, the output so far is judged; such a run can fail, but not pass. `sink_name`
    is what `--sink` would take, for the replay command. Raises BadInput for a misuse, and
    Unavailable or ServerError if a server cannot be had.
    """
    maker, is_stopped = SinkMaker(make_subject), (stop or Event()).is_set
    with Lanes(_MODULES) as lanes:
        with _fresh_subject(maker, pool) as (_, sink):
            possible = possible_faults(sink, maker.stores)
        faults, replay = chosen(possible, options.only), named(possible, options.replay or ())
        for fault in replay:
            if not _may_inject(fault, pool):
                raise BadInput(f"Cannot replay {fault}: {_NOT_OURS}.")
        folder = RunFolder.create(path, _setup(sink, maker.stores, options), listener)
        run = Run(folder, pool, lanes, SiteMap(Layout()), Limits(options.deadline), fixed_lanes=1)

        def work() -> None:
            run.share(CampaignConductor(maker, options))
            run.start_servers(maker.resources)
            if options.replay is None:
                allowed = {f: weight for f, weight in faults.items() if _may_inject(f, pool)}
                for fault in (fault for fault in faults if fault not in allowed):
                    folder.record(Uncovered(str(fault), _NOT_OURS))
                run.runner.run(CampaignDirector(allowed, options, folder, is_stopped))
            else:
                folder.phase("replaying the faults")
                run.play(Script(replay))
            if failed := TrialResult.worst(run.runner.results.values()):
                folder.save_result(run.judge())
                narrowing = options.narrow and options.replay is None and bool(failed.forbidden)
                run.offer_replay(
                    failed,
                    partial(replay_command, sink_option(make_subject, sink_name), options),
                    narrowing and not is_stopped() and _starts_empty(maker, run),
                    search=partial(bisect, is_stopped=is_stopped),
                )

        return run.conduct(work)


@contextmanager
def _fresh_subject(maker: SinkMaker, pool: Pool) -> Iterator[tuple[SinkSubject, CommittingSink]]:
    """One that no job runs on, with an unopened instance of its sink."""
    for store in maker.resources:
        pool.start(store)
    with ExitStack() as cleanup:
        namespaces = maker.borrow({store: pool.server(store) for store in maker.stores}, cleanup)
        folder = Path(cleanup.enter_context(TemporaryDirectory()))
        try:
            subject = maker.make(namespaces, folder)
            sink = committing_sink(subject)
        except Exception as error:
            raise BadInput(pool.redact(f"Cannot make the subject: {error!r}")) from error
        yield subject, sink


def _may_inject(fault: Fault, pool: Pool) -> bool:
    return all(pool.server(name).controllable for name in servers(fault))


def _starts_empty(maker: SinkMaker, run: Run) -> bool:
    """If it does not, every further trial would have duplicates, whatever its faults."""
    # A reader may fail on an output that no sink has made yet.
    with _fresh_subject(maker, run.pool) as (subject, _), suppress(Exception):
        if next(rows(subject), None) is not None:
            run.folder.record(Note(_SHARED_OUTPUT))
            return False
    return True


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
        narrowed_by=["--only"] * bool(options.only) + ["--replay"] * (options.replay is not None),
        is_pipeline=False,
    )
