"""Improves the repaired plan for the remaining days, in stages that let more vehicles change."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from emlrp.checker import DailyVerdict, Verdict
from emlrp.checker.checking import daily_verdict
from emlrp.checker.replanned.days.ledger import ReplannedDailyLedger, follow_days
from emlrp.checker.replanned.days.situation import DailySituation
from emlrp.model import Model
from emlrp.plan import Plan, Revision, Route
from emlrp.replanning.days.changes import altered_days, broken_promises
from emlrp.replanning.days.repair import by_vehicle, plan_of, repaired, with_fuller_loads
from emlrp.replanning.days.residual_instance import DailyResidual
from emlrp.replanning.minimal_change import PROMISE_SHARE, SMALL_SHARE
from emlrp.replanning.search import NEIGHBOURS, ReplanOutcome, allows_more
from emlrp.solvers.ga import Genetic
from emlrp.solvers.protocol import ModelOutcome
from emlrp.solvers.run import Run, share_of
from emlrp.tolerances import TIE
from emlrp.wording import listed, share

_SEARCH_SHARE = 0.85  # of a stage's time; the rest is for checking what it finds


@dataclass(frozen=True, eq=False)
class DailySearch:
    """Every plan here has only the trips that have not begun."""

    model: Model
    situation: DailySituation
    old: Verdict
    change_cost: float  # 0 accepts every improvement
    run: Run
    keep: list[str]

    def best(self) -> ReplanOutcome:
        """Return the whole operation under the best plan whose changes pay."""
        plan, outcome, stages = self.repaired, ModelOutcome(status="feasible"), self._stages()
        plan = self._with_fuller_loads(plan) if stages else plan
        for done, (task, free) in enumerate(stages):
            if self.change_cost and not self.touched and not self.judge(plan).deprivation:
                break
            if stopped := self.run.must_stop():
                outcome = replace(outcome, stopped_by=stopped)
                if stopped == "interrupt" or done:
                    break
            part = share_of(self.run, _SEARCH_SHARE / (len(stages) - done))
            iterations = part.iterations and max(1, part.iterations // len(stages))
            found, outcome = self._searched(plan, free, replace(part, iterations=iterations))
            self.run.record("ga", f"replan {task}")
            plan = found if self._pays(self.judge(found), self.judge(plan)) else plan
        verdict = self.judge(plan)
        return ReplanOutcome(verdict, outcome, self._notes(verdict))

    def judge(self, plan: Plan) -> DailyVerdict:
        """Check the whole operation."""
        situation, old = self.situation, self.old.plan
        revision = Revision(situation.real_at, situation.events, old.open, old.routes)
        plan = replace(plan, revisions=(*old.revisions, revision))
        ledger = follow_days(situation, plan, lists_history=False)
        return daily_verdict(ledger, self.model.objective, tuple(self.model.constraints))

    @cached_property
    def repaired(self) -> Plan:
        """The old plan, in which each vehicle carries on as far as it can."""
        vehicles, history = by_vehicle(self.old.plan), self.situation.history
        for name, trips in history.items():
            earlier = self.old.ledger.vehicles[name][: len(trips)]
            listed_trips = sum(len(trip.places) > 2 for trip in earlier)
            vehicles[name] = vehicles.get(name, [])[listed_trips:]
        return repaired(self.situation, plan_of(self.old.plan.open, vehicles), self.judge)

    @cached_property
    def carried_on(self) -> DailyVerdict:
        return self.judge(self.repaired)

    @cached_property
    def touched(self) -> set[str]:
        """The vehicles whose stops or quantities the events alter."""
        before, now = self.situation.previous, self.situation.real_at
        assert before is not None
        return set(altered_days(before, self.carried_on.ledger, now))

    @cached_property
    def harm(self) -> np.ndarray:
        """By site: the deprivation that carrying on adds to the old plan's."""
        added, before = self.carried_on.shortage.losses.sum(axis=1), self.old.shortage.losses
        added[: len(before)] -= before.sum(axis=1)
        return np.maximum(added, 0)

    @cached_property
    def opportunity(self) -> bool:
        """The events free a road, stock or a vehicle's time."""
        situation, before = self.situation, self.old.instance
        assert situation.previous is not None
        counts = situation.corrections[len(situation.previous.situation.corrections) :]
        needs = situation.instance.sites.demand[: len(before.sites)]
        fell = bool(self.touched) and (needs < before.sites.demand).any()
        more = any(count.quantity > 0 for count in counts)
        return bool(more or fell or allows_more(before, situation.instance))

    @property
    def _small(self) -> float:
        return SMALL_SHARE * min(1, 100 / len(self.harm))

    def _stages(self) -> list[tuple[str, set[str]]]:
        """Return each stage's task, and the vehicles whose trips may change in it."""
        harmed = self.harm.sum() > self._small * self.carried_on.deprivation + 1e-12
        if not (harmed or self.opportunity or not self.change_cost):
            return []
        movable = set(by_vehicle(self.repaired)) - set(self.keep)
        own, ledger = self.touched & movable, self.carried_on.ledger
        sites = np.flatnonzero(self.harm > 1e-3 * self.harm.max())

        def distance(name: str) -> float:
            """Return the km from a vehicle's stops to the harmed sites, weighted by their harm."""
            row, case = ledger.vehicles[name][0].row, ledger.instance
            places = np.array([place for trip in ledger.vehicles[name] for place in trip.places])
            km = case.distance(row, places[:, None], len(ledger.open) + sites).min(axis=0)
            return float(
                np.where(case.sites.admits[sites, row], km, 1e9).clip(0, 1e9) @ self.harm[sites]
            )

        near = sorted(sorted(movable - own), key=distance)[:NEIGHBOURS]
        stages = {
            frozenset(own): "touched and unused vehicles",
            frozenset(own | set(near)): "nearby vehicles",
            frozenset(movable): "all vehicles",
        }
        return [(task, set(free)) for free, task in stages.items()]

    def _with_fuller_loads(self, plan: Plan) -> Plan:
        """Return the plan with more on board for the harmed sites, if that pays."""
        plain, sites = self.judge(plan), (self.harm > 1e-3 * self.harm.max()) | self.opportunity
        assert isinstance(plain.ledger, ReplannedDailyLedger)
        residual = DailyResidual(plain.ledger, {}, [], math.inf).instance
        fuller = with_fuller_loads(plan, plain.ledger, residual, sites, self.keep)
        fuller = repaired(self.situation, fuller, self.judge)
        self.run.record("greedy", "replan fuller loads")
        return fuller if self._pays(self.judge(fuller), plain) else plan

    def _searched(self, plan: Plan, free: set[str], run: Run) -> tuple[Plan, ModelOutcome]:
        """Plan anew the trips of some vehicles. All may add trips after their last."""
        vehicles = by_vehicle(plan)
        hubs = {route.depot for route in plan.routes if route.vehicle not in free}
        fixed: dict[str, list[Route]] = {}
        for name, routes in vehicles.items():
            supplying = [
                k for k, r in enumerate(routes, 1) if any(s.depot in hubs for s in r.stops)
            ]
            fixed[name] = routes[: max(supplying, default=0)] if name in free else routes
        rest = {name: routes[len(fixed[name]) :] for name, routes in vehicles.items()}
        done = self.judge(plan_of(plan.open, fixed))
        spare = done.instance.settings.max_cost - done.spending + done.costs["opening"]
        assert isinstance(done.ledger, ReplannedDailyLedger)
        residual = DailyResidual(done.ledger, rest, self.keep, max(spare, 0.0))
        case = residual.instance
        if not (len(case.vehicles) and case.sites.demand.any()):
            return plan, ModelOutcome(status="feasible")
        model = Model(case, self.model.objective)
        model.constraints = list(self.model.constraints)
        outcome = Genetic().solve_model(model, run, residual.start())
        if outcome.plan is None:
            return plan, outcome
        for name, routes in residual.trips_of(outcome.plan).items():
            fixed[name] = [*fixed.get(name, []), *routes]
        return repaired(self.situation, plan_of(outcome.plan.open, fixed), self.judge), outcome

    def _broken(self, verdict: DailyVerdict) -> list[str]:
        """Return the untouched vehicles that drop or cut a promised delivery."""
        names = broken_promises(self.carried_on.ledger, verdict.ledger, self.situation.real_at)
        return [name for name in names if name not in self.touched]

    def _pays(self, new: DailyVerdict, plain: DailyVerdict) -> bool:
        """Return whether a plan is worth its further changes, compared with a plainer one."""
        if not (new.ok and plain.ok and self.change_cost):
            return new.ok and (not plain.ok or new.standing.precedes(plain.standing))
        first, now = self.carried_on, self.situation.real_at
        more, less = (len(altered_days(first.ledger, each.ledger, now)) for each in (new, plain))
        changes, broken = max(more - less, 0), len(self._broken(new)) - len(self._broken(plain))
        needed = self._small * changes + PROMISE_SHARE * max(broken, 0)
        # A gain counts only up to the events' harm, since the rest was possible without them.
        most = math.inf if self.opportunity else self.harm.sum() / (first.deprivation or 1)
        for goal in ("below_min_share", "shortage"):
            after, before, start = (getattr(each.standing, goal) for each in (new, plain, first))
            if not math.isclose(after, before, rel_tol=TIE, abs_tol=1e-12):
                gain = (before - after) / max(start, before, 1e-300)
                return gain > 0 and min(gain, most) >= needed
        gain = (plain.deprivation - new.deprivation) / (first.deprivation or 1)
        if (broken > 0 and min(gain, most) < needed) or not new.standing.precedes(plain.standing):
            return False
        return plain.objective - new.objective > changes * self.change_cost

    def _notes(self, verdict: DailyVerdict) -> tuple[str, ...]:
        before, notes = self.carried_on.deprivation, []
        if broken := self._broken(verdict):
            note = (
                f"The events do not touch {listed(broken)}, but deliveries promised by them change."
            )
            if (gain := before - verdict.deprivation) > 0:
                removed = f"{share(gain / before)} of the deprivation"
                note += f" Compared with carrying on, this plan removes {removed}."
            notes.append(note)
        if cut := [name for name in self.keep if name in self.touched]:
            notes.append(f"After the events, {listed(cut)} cannot make every kept delivery.")
        if self.situation.unplanned.any():
            notes.append("A reported delivery that no trip was to make takes nothing from stock.")
        return tuple(notes)
