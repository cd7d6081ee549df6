"""Faults that come in pairs: the first brings about a state, and the second strikes in it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from rig.faults import Fault
from rig.faults.wire import Action
from rig.qualify.catalogue.crashes import KillAfter, KillBefore, KillBetween, StallKill
from rig.qualify.catalogue.family import Case, Family, Key

if TYPE_CHECKING:
    from rig.qualify.explore.sitemap import Site, SiteMap

_FIRST_FAILURES = ("drop-reply", "error", "transient-error")
_CRASHES_IN_A_ROW = 6
_KILLS = (KillAfter.name, KillBefore.name, KillBetween.name)


class Start(Family):
    """The start of a new job, with its first input waiting."""

    name = "start"
    opens_job = True

    def strike(self) -> str:
        self.triggered = self.at_risk = True
        self.trial.subject.start()
        return ""


class Backlog(Start):
    """A new job starts far behind, so its batches are as large as it will make them."""

    name, rank = "backlog", 4

    @classmethod
    def cases(cls, sites: SiteMap) -> Iterator[Case]:
        for site in _steady_effects(sites):
            # The first batch may be whatever had arrived when a timer ran out, so it takes two.
            once = Fault(site.name, KillAfter.name, lead=Fault("", cls.name))
            yield Case(Key(cls.name, site.name), (once.led_by(once), once))

    def strike(self) -> str:
        inputs = self.pipeline.stage.inputs.each
        self.pipeline.inflow.load_backlog(max(input.largest_backlog for input in inputs))
        return super().strike()


class BulkLoad(Family):
    """One large transaction reaches a running pipeline, which is crashed halfway through it."""

    name, rank = "bulk-load", 6
    only_gives_input = True

    @classmethod
    def cases(cls, sites: SiteMap) -> Iterator[Case]:
        for site in _steady_effects(sites):
            key = Key(cls.name, site.name)
            if sites.layout.has_input_table:
                yield Case(key, (Fault(site.name, KillAfter.name, lead=Fault("", cls.name)),) * 2)
            else:
                yield Case(key, why_not="its input is no table")
        if sites.layout.has_input_table:
            yield from cls._with_a_hung_write(sites)

    @classmethod
    def _with_a_hung_write(cls, sites: SiteMap) -> Iterator[Case]:
        """The hang gives it time to record a position in the middle of the transaction.

        The first write may be of earlier rows, so only the third is sure to follow some of these.
        """
        for site in [site for site in _steady_effects(sites) if site.writes_rows][:1]:
            fault = Fault(site.name, StallKill.name, 3, lead=Fault("", cls.name))
            yield Case(Key(cls.name, site.name, "two writes"), (fault,) * 2)

    def strike(self) -> str:
        self.pipeline.inflow.load_in_bulk()
        self.trigger()
        return "given many rows in one transaction"


class _Pairs(Family):
    """Only a name for part of the plan. Its faults are chains of other families' faults."""

    aims = ()

    @classmethod
    def crashes_after(cls, lead: Fault, also: list[Site], sites: SiteMap) -> Iterator[Case]:
        """Crash at whatever the lead-in brings about that steady work does not, and at `also`."""
        name = str(lead)
        special = [s for s in sites if s.lasting and not s.steady and name in s.leads]
        for site in [*special, *also]:
            fault = Fault(site.name, KillAfter.name, lead=lead)
            yield Case(Key(cls.name, site.name, name), (fault,) * 2)
        for gap in sites.gaps:
            if not gap.steady and name in gap.leads and gap.one_connection:
                fault = KillBetween.fault_in(gap.window).led_by(lead)
                key = Key(cls.name, str(gap.window), name)
                case = KillBetween.case_in(gap, key, (fault,))
                yield replace(case, waits_for=(Key(cls.name, gap.window.first, name),))


class RecoveryKill(_Pairs):
    """Each crash leaves another state to recover from, so each recovery is crashed anew."""

    name, rank = "recovery-kill", 14

    @classmethod
    def cases(cls, sites: SiteMap) -> Iterator[Case]:
        for site in _steady_effects(sites):
            yield from cls.crashes_after(Fault(site.name, KillAfter.name), [site], sites)


class CrashLoop(_Pairs):
    """A guard against poison messages must not take a run of crashes for one, and drop rows."""

    name, rank = "crash-loop", 20

    @classmethod
    def cases(cls, sites: SiteMap) -> Iterator[Case]:
        for site in _steady_effects(sites)[:1]:  # The first writes rows, if any does.
            fault = once = Fault(site.name, KillBefore.name)
            for _ in range(_CRASHES_IN_A_ROW - 1):
                fault = once.led_by(fault)
            yield Case(Key(cls.name, site.name), (fault,) * 2)


class ColdKill(_Pairs):
    name, rank = "cold-kill", 15

    @classmethod
    def cases(cls, sites: SiteMap) -> Iterator[Case]:
        return cls.crashes_after(Fault("", Start.name), _steady_effects(sites), sites)


class ColdError(_Pairs):
    name, rank = "cold-error", 16

    @classmethod
    def cases(cls, sites: SiteMap) -> Iterator[Case]:
        for site in _steady_effects(sites):
            if sites.is_output(site) and Action.ERROR not in site.immune_to:
                fault = Fault(site.name, Action.ERROR, lead=Fault("", Start.name))
                yield Case(Key(cls.name, site.name), (fault,) * 2)


class SecondFailure(_Pairs):
    """The code that handles a failure or a shutdown fails in its turn.

    Whether a commit had run matters to its handler, so each kind of failure leads in by itself.
    """

    name, rank = "second-failure", 17

    @classmethod
    def cases(cls, sites: SiteMap) -> Iterator[Case]:
        commits = [site.name for site in _steady_effects(sites) if sites.is_output(site)]
        leads = [Fault(site, action) for site in commits for action in _FIRST_FAILURES]
        for site in sites:
            # Steady work goes on after an error, but in a shutdown it is another path.
            own = [Fault("", "sigterm"), *([] if site.steady else leads)]
            own = [lead for lead in own if str(lead) in site.handles]
            if not own or sites.is_incidental(site):
                yield Case(Key(cls.name, site.name), why_not="it handles no failure or shutdown")
                continue
            refusal = Action.DROP_REQUEST if Action.ERROR in site.immune_to else Action.ERROR
            for lead in own:
                for action in (refusal, KillAfter.name) if site.lasting else (refusal,):
                    fault = Fault(site.name, str(action), lead=lead)
                    yield Case(Key(cls.name, site.name, f"{lead}~{action}"), (fault,) * 2)


def name_of_chain(fault: Fault) -> str | None:
    if not fault.lead:
        return None
    if fault.chain[0].action in (Backlog.name, BulkLoad.name):
        return fault.chain[0].action
    if len(fault.chain) >= _CRASHES_IN_A_ROW:
        return CrashLoop.name
    if fault.lead.action == Start.name:
        cold = dict.fromkeys(_KILLS, ColdKill.name) | {Action.ERROR: ColdError.name}
        return cold.get(fault.action)
    return RecoveryKill.name if fault.action in _KILLS else None


def _steady_effects(sites: SiteMap) -> list[Site]:
    """A scratch file gets each single fault. Chains go to the call that publishes it."""
    return [site for site in sites if site.steady and site.lasting and not site.is_scratch]
