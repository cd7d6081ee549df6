"""One run of any subject: its folder, its lanes, and the verdict at its end."""

import importlib.metadata
import platform
import traceback
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack

from rig.faults import Fault
from rig.oracle import BadInput
from rig.qualify.explore.lane import Common, Conductor, describe
from rig.qualify.explore.lanes import Lanes
from rig.qualify.explore.narrowing import Faults, Search, narrow
from rig.qualify.explore.runner import Runner
from rig.qualify.explore.scripts import Script, Scripts
from rig.qualify.explore.sitemap import SiteMap
from rig.qualify.judge import judge
from rig.qualify.judge.trial import TrialResult
from rig.qualify.record.folder import RunFolder
from rig.qualify.record.history import Problem, Purpose, Replay, Versions
from rig.qualify.record.result import Result
from rig.qualify.trial.orders import Limits
from rig.qualify.trial.subject import Stop
from rig.servers import Pool
from rig.verdict import Verdict


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, with the verdict on what had been done by then."""

    def __init__(self, result: Result) -> None:
        super().__init__(f"The run so far is in {result.folder}")
        self.result = result


class Run:
    def __init__(
        self,
        folder: RunFolder,
        pool: Pool,
        lanes: Lanes,
        sites: SiteMap,
        limits: Limits,
        fixed_lanes: int | None,
    ) -> None:
        self.folder, self.pool, self._lanes = folder, pool, lanes
        self.runner = Runner(lanes, folder, sites, limits, fixed_lanes)
        self._cleanup = ExitStack()

    def conduct(self, work: Callable[[], None]) -> Result:
        """Do the work and judge the folder. Raises Interrupted after Ctrl-C, and BadInput."""
        interrupted = False
        try:
            with self._cleanup:
                work()
        except Stop as stop:
            self._record_problem(stop.verdict, str(stop), stop.hint)
        except KeyboardInterrupt:
            interrupted = True
            self._record_problem(Verdict.INCONCLUSIVE, "The run was interrupted.")
        except BadInput:
            raise
        except Exception as error:
            self._record_problem(Verdict.INCONCLUSIVE, f"The rig had trouble: {describe(error)}")
            (self.folder.logs / "trouble.txt").write_text(self.pool.redact(traceback.format_exc()))
        self.folder.phase("done")
        self.folder.save_result(result := self.judge())
        if interrupted:
            raise Interrupted(result)
        return result

    def judge(self) -> Result:
        return judge(self.folder.path, known=self.runner.results)

    def start_servers(self, stores: Iterable[str]) -> None:
        stores = sorted({*stores})
        self.folder.phase("starting the servers")
        for store in stores:
            self.pool.start(store)
        servers = {store: self.pool.server(store) for store in stores}
        # No other process may disrupt them while the trials run.
        self._cleanup.enter_context(self.pool.gate.shared())
        versions = {store: str(server) for store, server in servers.items()}
        versions["stream-rig"] = importlib.metadata.version("stream-rig")
        self.folder.record(Versions({**versions, "python": platform.python_version()}))

    def share(self, conductor: Conductor) -> None:
        self._lanes.share(Common(conductor, self.folder.path.absolute(), self.pool.address))

    def play(self, script: Script, purpose: Purpose = Purpose.VERDICT) -> Script:
        self.runner.run(Scripts(self.runner, [script], purpose))
        return script

    def offer_replay(
        self,
        failed: TrialResult,
        command: Callable[[list[str]], str],
        narrowing: bool,
        may_need_none: bool = False,
        features: Sequence[str] = (),
        search: Search = narrow,
    ) -> None:
        """Record the faults of a failed trial and, if `narrowing`, the fewest that fail it again.

        If none is needed, find which of the input's `features` is.
        """

        def offer(faults: Iterable[Fault | str], reproduced: bool, feature: str = "") -> None:
            names = list(map(str, faults))
            self.folder.record(Replay(names, command(names), reproduced, feature))

        def fails(script: Script) -> bool:
            return any({*result.forbidden} & {*failed.forbidden} for result in script.results)

        def first_failing(candidates: Sequence[Faults]) -> Faults | None:
            names = ("+".join(map(str, faults)) or "no fault" for faults in candidates)
            self.folder.phase(f"narrowing: trying {'; '.join(names)}")
            scripts = [Script(faults) for faults in candidates]

            def decided() -> bool:
                first = next((s for s in scripts if not s.over or fails(s)), None)
                return first is None or first.over

            self.runner.run(Scripts(self.runner, scripts, Purpose.NARROWING, decided))
            return next((tuple(script.faults) for script in scripts if fails(script)), None)

        offer(failed.suspects, reproduced=False)
        # To show a stall again would take the whole deadline for each try.
        if not narrowing or not failed.forbidden:
            return
        suspects = tuple(map(Fault.parse, failed.suspects))
        best = search(suspects, may_need_none or not failed.seen_early, first_failing)
        if best is not None:
            offer(best, reproduced=True)
        for feature in features if best == () else ():
            self.folder.phase(f"narrowing: trying with --skip {feature}")
            script = self.play(Script(without=frozenset([feature])), Purpose.NARROWING)
            if all(result.verdict is Verdict.PASS for result in script.results):
                offer((), reproduced=True, feature=feature)

    def _record_problem(self, verdict: Verdict, text: str, hint: str = "") -> None:
        redact = self.pool.redact
        self.folder.record(Problem(self.folder.now(), verdict, redact(text), redact(hint)))
