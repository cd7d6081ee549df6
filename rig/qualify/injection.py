"""Carries out one step of the plan, and proves what it did."""

import random
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from rig.faults.journal import Journal
from rig.faults.processes import FaultNotProven, restart_server, server_paused
from rig.faults.wire import Action, WireFault
from rig.oracle import BadInput
from rig.qualify import phases
from rig.qualify.plan import Step
from rig.qualify.supervisor import Instance, Launch
from rig.qualify.traffic import Traffic
from rig.qualify.trial import Trial
from rig.servers import Namespace

_BRIEF_SECONDS = 1.0
_OUTAGE_SECONDS = 3.0
"""Enough for a few retries to run out."""
_LATENCY_SECONDS = 0.1
_LONGEST_STALL = 6.0


class NotMade(Exception):
    """The pipeline works, and no longer makes the request that the fault was aimed at."""


class _Hit(NamedTuple):
    fault: WireFault
    instance: Instance


class Injection:
    """`run` returns what happened. It raises NotMade or FaultNotProven if nothing did."""

    def __init__(self, trial: Trial, traffic: Traffic, step: Step, chance: random.Random) -> None:
        self._trial, self._traffic, self._step, self._chance = trial, traffic, step, chance
        self.at = trial.folder.now()
        self._stall = 0.0
        self.exposed = 0
        """How many events were put on their way just before it fired."""

    def run(self) -> str:
        method = getattr(self, "_" + self._step.kind.replace("-", "_"), self._on_the_wire)
        try:
            proof: str = method()
        finally:
            self._trial.stage.disarm()
        return proof

    # Faults at a request.

    def _on_the_wire(self) -> str:
        action = Action(self._step.kind)
        fault, _ = self._strike(action)
        if action in (Action.HOLD, Action.LATENCY, Action.BLACK_HOLE):
            self._trial.rest(_BRIEF_SECONDS)
        elif action is Action.OUTAGE:
            self._trial.rest(_OUTAGE_SECONDS)
        return str(fault)

    def _late(self) -> str:
        fault, instance = self._strike(Action.LATE)
        proof = str(fault)
        if self._step.target.startswith("kafka."):
            # Kafka can take a live producer's late EndTxn for the end of its next transaction.
            # That is the protocol's flaw and not the pipeline's, so the producer must be gone.
            with suppress(FaultNotProven):
                self._launch(instance).kill()
            proof += ", and killed"
        self._let_another_work()
        with suppress(TimeoutError):  # It may be waiting for a lock that the successor holds.
            fault.release(_BRIEF_SECONDS)
        return proof

    def _stall_kill(self) -> str:
        """Whatever it acknowledges while one write hangs must not include that write."""
        periods = [target.period for target in self._traffic.targets]
        self._stall = min(_BRIEF_SECONDS + max(periods, default=_LONGEST_STALL), _LONGEST_STALL)
        fault, _ = self._strike(Action.KILL_BEFORE)
        return f"kept waiting for {self._stall:.1f} s, and {fault}"

    def _recovery_kill(self) -> str:
        instance = self._any_instance()
        self._expose()
        self._launch(instance).kill()
        for proxy in self._trial.stage.proxies[instance.number].values():
            with suppress(TimeoutError):  # The fault must not hit what the dead one had sent.
                proxy.settle(_BRIEF_SECONDS)
        try:
            fault, _ = self._strike(Action.KILL_AFTER, phases.CatchUp(self._trial))
        except NotMade:
            return f"killed once; it did not send {self._step.target} again"
        return f"killed, and on its way back {fault}"

    def _zombie(self) -> str:
        trial = self._trial
        fault, instance = self._strike(Action.HOLD)
        zombie = self._launch(instance)
        zombie.send(signal.SIGSTOP)
        if not trial.wait(lambda: zombie.frozen, phases.GRACE_SECONDS, hasty=False):
            raise FaultNotProven("it did not freeze")
        instance.launch = None
        try:
            took_over = self._let_another_work()
            others = trial.groups.members()
            zombie.send(signal.SIGCONT)
            fault.released.set()
            trial.wait(lambda: zombie.exit_code is not None, 2 * _BRIEF_SECONDS)
        finally:
            trial.supervisor.bury(zombie)
        if trial.options.instances == 1:
            trial.groups.expire(keep=others)
        successor = "had taken over" if took_over else "was still waiting for it"
        return f"frozen at {fault.request}, and woken when its successor {successor}"

    def _cold_kill(self) -> str:
        return f"before anything was committed, {self._strike(Action.KILL_AFTER).fault}"

    def _cold_error(self) -> str:
        return f"before anything was committed, {self._strike(Action.ERROR).fault}"

    # Faults at processes.

    def _kill(self) -> str:
        instance = self._any_instance()
        self._expose()
        time.sleep(self._chance.uniform(0, 0.02))
        self._launch(instance).kill()
        return "killed with input on its way"

    def _wipe_state(self) -> str:
        proof = self._kill()
        for instance in self._trial.supervisor.instances:
            if not instance.up:
                self._trial.supervisor.wipe(instance)
        return f"{proof}, and restarted with an empty RIG_STATE_DIR"

    def _sigterm(self) -> str:
        instance = self._any_instance()
        proof = self._terminate(instance)
        instance.wanted = True
        return proof

    def _idle_restart(self) -> str:
        """A restart with nothing new to read must save its position as it found it."""
        trial, instance = self._trial, self._any_instance()
        trial.flowing = False
        try:
            trial.rest(_BRIEF_SECONDS + trial.watch.cadence)
            phases.terminate(trial, [instance])
            instance.wanted = True
            trial.insist(lambda: instance.up and trial.is_reading())
            trial.rest(_BRIEF_SECONDS + trial.watch.cadence)
            self._kill()
        finally:
            trial.flowing = True
        return "stopped when idle, restarted with no new input, and killed as input came"

    def _rebalance(self) -> str:
        trial, leaver = self._trial, self._any_instance()
        proof = self._terminate(leaver)
        shared = self._let_another_work(everything=True)
        leaver.wanted = True
        trial.wait(lambda: leaver.up, phases.GRACE_SECONDS)
        since = time.time()
        proxy = trial.stage.proxies[leaver.number]["kafka"]
        trial.insist(lambda: any(request.time > since for request in proxy.requests[-1:]), int)
        trial.rest(_BRIEF_SECONDS)
        rest = "the rest took over its work" if shared else "its work waited"
        return f"instance {leaver.number} left ({proof}), {rest}, and it joined again"

    # Faults at servers.

    def _server_pause(self) -> str:
        with server_paused(self._disrupted(), self._journal()):
            time.sleep(_BRIEF_SECONDS)
        return f"{self._step.target} was frozen, and left a query unanswered"

    def _server_restart(self) -> str:
        restart_server(self._disrupted(), self._journal())
        return f"{self._step.target} was killed, refused a connection, and came back"

    def _disrupted(self) -> Namespace:
        namespace = self._trial.stage.namespaces[self._step.target]
        namespace.server.gate.seize()  # This can take long, so it comes before the input.
        self._expose()
        return namespace

    def _journal(self) -> Journal:
        return Journal(self._trial.folder.logs / "servers.jsonl")

    # What they share.

    def _expose(self) -> None:
        self.exposed += self._trial.burst()
        self.at = self._trial.folder.now()

    def _launch(self, instance: Instance) -> Launch:
        if not instance.launch:
            raise FaultNotProven("the pipeline was not running")
        return instance.launch

    def _any_instance(self) -> Instance:
        trial = self._trial
        instance = self._chance.choice(trial.supervisor.instances)
        trial.wait(lambda: instance.up, phases.GRACE_SECONDS)
        return instance

    def _terminate(self, instance: Instance) -> str:
        self._expose()
        if not instance.up:
            raise FaultNotProven("the pipeline was not running")
        launch = self._launch(instance)
        if phases.terminate(self._trial, [instance]):
            return f"sent SIGTERM, and ended with code {launch.exit_code}"
        return f"sent SIGTERM, and killed when it had not ended in {phases.GRACE_SECONDS} s"

    def _let_another_work(self, everything: bool = False) -> bool:
        """Give a successor time to write. It is no fault of its own if it waits for a lock."""
        trial = self._trial
        caught_up, enough = phases.CatchUp(trial), trial.watch.advances + 2
        seconds = 2 * max(_BRIEF_SECONDS, trial.usual_recovery, trial.watch.cadence)
        whole = everything or trial.options.instances > 1
        return trial.wait(caught_up if whole else lambda: trial.watch.advances >= enough, seconds)

    def _strike(self, action: Action, too_late: Callable[[], bool] | None = None) -> _Hit:
        """Aim at every instance, and wait for the first to make the request."""
        trial, step = self._trial, self._step
        hits = [_Hit(self._arm(i, action), i) for i in trial.supervisor.instances]
        since, advances = time.time(), trial.watch.advances
        patience = max(trial.patience, 4 * step.nth * self._traffic.period(step.target))
        self._expose()

        def given_up() -> bool:
            if too_late:
                return too_late() or (trial.exhausted and time.time() - since > patience)
            working = trial.watch.advances > advances + 3 or trial.exhausted
            return working and time.time() - since > patience

        in_time = trial.insist(lambda: any(hit.fault.request for hit in hits) or given_up())
        for hit in hits:
            if not hit.fault.request:
                hit.fault.released.set()
        self.at = trial.folder.now()
        for hit in hits:
            if hit.fault.request:
                if not hit.fault.fired:
                    raise FaultNotProven(str(hit.fault))
                return hit
        if not in_time and not trial.broken:
            raise trial.stalled(f"while the rig waited for {step.target}")
        if in_time and not trial.exhausted and not trial.stage.was_written(since):
            raise FaultNotProven("output came, but no longer through the proxy")
        raise NotMade

    def _arm(self, instance: Instance, action: Action) -> WireFault:
        step = self._step
        proxy = self._trial.stage.proxies[instance.number][step.target.partition(".")[0]]
        seconds = _LATENCY_SECONDS if action is Action.LATENCY else None
        kill = partial(self._kill_now, instance)
        try:
            return proxy.arm(step.target, action, step.nth, kill=kill, seconds=seconds)
        except ValueError as error:
            raise BadInput(str(error)) from error

    def _kill_now(self, instance: Instance) -> None:
        """Runs on the proxy's thread, which holds the request meanwhile."""
        launch = self._launch(instance)
        time.sleep(self._stall)
        if not self._stall or launch.exit_code is None:  # It may give up waiting by itself.
            launch.kill()
