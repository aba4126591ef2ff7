"""Mends the old plan near the trouble first, and then looks for wider changes that pay."""

from dataclasses import dataclass, replace

import numpy as np

from emlrp.checker import Verdict
from emlrp.checker.checking import day_verdict
from emlrp.checker.day.changes import changes_of
from emlrp.checker.day.following import follow
from emlrp.checker.day.situation import Situation
from emlrp.instance import Instance
from emlrp.model import Model
from emlrp.plan import Plan
from emlrp.solvers import vetting
from emlrp.solvers.ga import Genetic
from emlrp.solvers.protocol import ModelOutcome
from emlrp.solvers.run import Run
from emlrp.studies.replan.carry_on import carried_on
from emlrp.studies.replan.nearby import Part, part_near
from emlrp.studies.replan.rest import Rest
from emlrp.studies.replan.restraint import restrained

_NEARBY_SHARE, _WIDE_SHARE = 0.45, 0.8  # of the time that is left; some is kept for restraint
_SETBACKS = ("road_closed", "depot_failed", "vehicle_broken")


@dataclass(frozen=True, eq=False)
class Search:
    model: Model
    rest: Rest
    old: Verdict
    run: Run

    def best(self) -> tuple[Verdict, ModelOutcome]:
        rest, plan = self.rest, carried_on(self.rest)
        kept = self.judge(plan)
        idle = not rest.crews or not rest.instance.sites.demand.any()
        if idle or (kept.ok and _unaffected(rest.situation, self.old, kept)):
            return kept, ModelOutcome(status="feasible")
        if part := self._part(plan, kept):
            found = self._evolve(part.instance, part.start, _NEARBY_SHARE).plan
            plan = self._restrained(plan, found and part.merged(found))
        outcome = self._evolve(rest.instance, plan, _WIDE_SHARE)
        return self.judge(self._restrained(plan, outcome.plan)), outcome

    def judge(self, plan: Plan) -> Verdict:
        day = follow(self.rest.situation, self.rest.whole_day(plan))
        return day_verdict(day, self.model.objective, tuple(self.model.constraints))

    def _part(self, plan: Plan, kept: Verdict) -> Part | None:
        lacked, known = np.zeros(kept.ledger.unmet.shape), len(self.old.ledger.unmet)
        lacked[:known] = self.old.ledger.unmet
        needy = np.any(kept.ledger.unmet > lacked * (1 + 1e-9), axis=1)
        touched = {change.id for change in changes_of(kept.ledger) if change.kind == "vehicle"}
        return part_near(self.rest, plan, touched, needy)

    def _evolve(self, instance: Instance, start: Plan, share: float) -> ModelOutcome:
        model, run = Model(instance, self.model.objective), self.run
        model.constraints = list(self.model.constraints)
        part = replace(run, time_limit=run.elapsed() + share * run.remaining())
        return Genetic().solve_model(model, part, start)

    def _restrained(self, before: Plan, found: Plan | None) -> Plan:
        if found is None:
            return before
        vetting.require_valid("replan", [str(fault) for fault in self.judge(found).violations])
        overdue = replace(self.run, time_limit=self.run.time_limit * 1.15)
        return restrained(before, found, self.judge, self.rest.change_cost, overdue.must_stop)


def _unaffected(situation: Situation, old: Verdict, kept: Verdict) -> bool:
    """The events offer nothing new, and the old plan does as well as before."""
    then, now = old.instance, situation.instance
    no_faster = all(
        after is None or before is None or (after.slowdown >= before.slowdown).all()
        for before, after in ((then.roads, now.roads), (then.legs, now.legs))
    )
    setbacks = (*_SETBACKS, "road_slowed") if no_faster else _SETBACKS
    return (
        all(event["event"] in setbacks for event in situation.events)
        and np.allclose(kept.ledger.received, old.ledger.received, 1e-9, 0)
        and np.allclose([kept.objective, kept.cost], [old.objective, old.cost], 1e-9, 0)
    )
