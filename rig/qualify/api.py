"""A whole qualification as one call."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import count
from typing import Any

from rig.adapters._output import Shape
from rig.qualify.folder import Listener
from rig.qualify.job import Job
from rig.qualify.judge import judge
from rig.qualify.narrowing import narrow
from rig.qualify.options import Options
from rig.qualify.result import Replay, Result, Verdict
from rig.qualify.session import Outcome, Session, prepare
from rig.servers import Pool

_NARROWING_SECONDS = 45


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, with the verdict on what had been done by then."""

    def __init__(self, result: Result) -> None:
        super().__init__(f"The run so far is in {result.folder}")
        self.result = result


def qualify(
    command: Sequence[Any],
    *,
    pool: Pool | None = None,
    listener: Listener | None = None,
    **options: Any,
) -> Result:
    """Run `rig qualify`, whose options are the keywords, and return the result.

    The servers come from `pool`, or are started for this call. Raises BadInput for a misuse,
    Unavailable if a server is not installed, and OSError if the run's folder cannot be written.
    """
    asked = Options(command=command, **options)
    with nullcontext(pool) if pool else Pool(asked.servers) as servers:
        job, shape = prepare(asked, servers)
        session = Session(asked, job, shape, servers, listener)
        folder = session.folder
        try:
            outcome = session.run()
            result = outcome.result
            if result.verdict is Verdict.FAIL:
                folder.save_result(result)
                _offer_replay(session, asked, job, shape, servers, outcome)
                result = judge(folder.path)
        except KeyboardInterrupt:
            folder.save_result(result := judge(folder.path))
            raise Interrupted(result) from None
        folder.save_result(result)
        return result


def _offer_replay(
    session: Session, options: Options, job: Job, shape: Shape, pool: Pool, outcome: Outcome
) -> None:
    folder, runs = session.folder, count(1)

    def offer(faults: list[str], reproduced: bool) -> None:
        folder.record(Replay(faults, pool.redact(options.replay_command(faults)), reproduced))

    def fails(faults: list[str]) -> bool:
        folder.phase(f"narrowing: trying {', '.join(faults) or 'no fault'}")
        path = folder.path / "narrowing" / str(next(runs))
        again = Session(replace(options, replay=faults, folder=path), job, shape, pool, None)
        again.folder.save_result(result := again.run().result)
        return bool({*result.forbidden} & {*outcome.result.forbidden})

    offer(outcome.suspects, reproduced=False)
    # To show a missed deadline again would take the whole deadline for each try.
    if options.narrow and options.replay is None and outcome.result.forbidden:
        seconds = max(options.seconds, _NARROWING_SECONDS)
        offer(*narrow(outcome.suspects, outcome.seen_early, fails, seconds))
        folder.phase("done")
