"""The search for real sizes: depots are chosen here, and the kernel routes each scenario."""

import math
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from emlrp.checker import check
from emlrp.instance.parts import Bools
from emlrp.instance.planning import holding_costs
from emlrp.model import Model
from emlrp.plan import FIGURES, OBJECTIVE, Plan, Response, Standing
from emlrp.solvers.ga.budget import IterationBudget
from emlrp.solvers.ga.individual import Individual
from emlrp.solvers.protocol import ModelOutcome
from emlrp.solvers.run import Run, StoppedBy
from emlrp.solvers.scenarios import views
from emlrp.solvers.scenarios.choice import Choice, Judge
from emlrp.solvers.scenarios.crew import Crew, crew_for
from emlrp.solvers.scenarios.foresight import improved_optima, own_optima
from emlrp.solvers.scenarios.race import Race
from emlrp.solvers.scenarios.shortlist import Shortlist
from emlrp.solvers.scenarios.stocking import stocks_to_try
from emlrp.solvers.scenarios.world import World
from emlrp.solvers.shares import share_of

if TYPE_CHECKING:
    from emlrp.solvers.ga import Genetic

_SURVEYED = 4  # scenarios whose own favourite depots seed the shortlist
_FORESIGHT = 0.4  # of the run, under regret
_TRIMMING = 0.7  # of what the race leaves, where stock is placed


def decompose(settings: "Genetic", model: Model, run: Run, start: Plan | None) -> ModelOutcome:
    optima: list[views.Optimum] = []
    if views.is_regret(model):
        optima = own_optima(settings.solve_model, model, run, _FORESIGHT, start)
        if run.iterations is not None:
            run = replace(run, iterations=int(run.iterations * (1 - _FORESIGHT)))
    worlds = model.instance.in_scenarios
    sites = max(int(world.sites.demand.any(axis=1).sum()) for world in worlds)
    if not sites:
        return _with_nothing_needed(settings, model, run, optima)
    patience = min(20_000_000, (50_000 + 100 * sites**2) * min(len(worlds), 20))
    patience *= 3 if holding_costs(model.instance).any() else 1
    with (
        closing(
            IterationBudget(
                run, patience, len(model.instance.sites) * len(model.instance.scenarios)
            )
        ) as budget,
        crew_for(budget) as crew,
    ):
        search = _Search(settings, model, crew, optima)
        stopped_by = search.run(start)
    stats = {"iterations": budget.spent, "depot_sets": len(search.shortlist.seen)}
    return _outcome(model, [search.plan(), start], optima, stopped_by, stats)


def _with_nothing_needed(
    settings: "Genetic", model: Model, run: Run, optima: list[views.Optimum]
) -> ModelOutcome:
    found = settings.solve_model(model.in_scenario(0), run)
    idle = tuple(Response(name, ()) for name in model.instance.scenarios.ids)
    plan = found.plan and Plan(found.plan.open, (), scenarios=idle)
    return _outcome(model, [plan], optima, found.stopped_by, {})


def _outcome(
    model: Model, plans: list[Plan | None], optima: list[views.Optimum], why: StoppedBy, stats: dict
) -> ModelOutcome:
    found = [plan for plan in plans if plan]
    if optima and found:
        optima = improved_optima(model, found[0], optima)
        found = [views.with_optima(plan, optima) for plan in found]
        if len(found) > 1 and Standing.precedes(*(check(model, p).standing for p in found[::-1])):
            found.reverse()
    if not found:
        return ModelOutcome(status="unknown", stopped_by=why, stats=stats)
    return ModelOutcome(status="feasible", stopped_by=why, plan=found[0], stats=stats)


class _Search:
    def __init__(
        self, settings: "Genetic", model: Model, crew: Crew, optima: list[views.Optimum]
    ) -> None:
        self.settings, self.model, self.budget = settings, model, crew.budget
        self.rng = np.random.default_rng(self.budget.run.seed)
        # Sampled scenarios often repeat, and those that are alike share their routes.
        places: dict[str, int] = {}
        self.kind = [
            places.setdefault(world.fingerprint, len(places)) if world.sites.demand.any() else -1
            for world in model.instance.in_scenarios
        ]
        self.examples = [self.kind.index(k) for k in range(len(places))]
        worlds = self._worlds(model)
        offsets = (
            np.array([own for own, _ in optima]) if optima else np.zeros((len(self.kind), FIGURES))
        )
        judge = Judge(model, self.kind, np.nan_to_num(offsets, posinf=0))
        limited = model.instance.settings.max_cost < math.inf
        by_depots = partial(self._worlds_from, model) if limited else lambda _: worlds
        self.race = Race(worlds, by_depots, judge, crew, self.rng)
        chances = np.bincount(np.add(self.kind, 1), model.instance.scenarios.probability)[1:]
        self.shortlist = Shortlist(model, worlds, chances.astype(float))

    def _worlds(self, model: Model) -> list[World]:
        failed, stop = model.instance.scenarios.failed, self.budget.stop
        return [World(model.in_scenario(k), failed[k], stop, self.rng) for k in self.examples]

    def _worlds_from(self, model: Model, opened: Bools) -> list[World]:
        """Each scenario pays for every open depot, and has only the rest of `max_cost` to spend."""
        limited = model.instance.settings.max_cost < math.inf
        return self._worlds(views.with_depots_paid(model, opened) if limited else model)

    def run(self, start: Plan | None) -> StoppedBy:
        race, budget = self.race, self.budget
        part = share_of(budget.run, 0.08) if budget.by_clock else budget.run
        sets = self.shortlist.ranked(self._favourites(), part.must_stop)
        self._begin(start) if start else race.first_plan(sets[0])
        for finalist in race.run(sets[: self.settings.depot_sets]):
            race.polish(finalist, 0.05)
        untrimmed = bool(holding_costs(self.model.instance).any())
        while not (reason := budget.ended() or self._stalled()) and race.best:
            race.challenge(self._rivals(race.best, sets))
            if untrimmed:
                self._trim_stock()
                untrimmed = False
            race.polish(race.best, 0.3)
        return reason or "finished"

    def _stalled(self) -> StoppedBy | None:
        budget, race = self.budget, self.race
        idle = budget.spent - race.improved_at
        if budget.open_ended:
            done = not budget.left() and (
                idle >= budget.patience / 6 or budget.spent > 1.3 * budget.patience
            )
        else:
            done = budget.by_clock and idle >= 2000 * race.sites**2 * len(race.worlds)
        return "no_improvement" if done else None

    def _favourites(self) -> list[Bools]:
        worlds, free = self.race.worlds, len(self.shortlist.siting.free)
        by_load = sorted(worlds, key=lambda world: -world.problem.bulk.sum())
        asked = by_load[:: math.ceil(len(worlds) / _SURVEYED)]
        surveys = [(world, int(self.rng.integers(2**63))) for world in asked]
        found = self.budget.map(lambda s: s[0].estimator.rank_sets(0.8, 40 * free, s[1]), surveys)
        firsts = [opened for sets in found for opened in sets[:3]]
        return [*firsts, np.any(firsts, axis=0)]

    def _begin(self, start: Plan) -> None:
        opened, ids = (
            np.isin(self.model.instance.depots.ids, start.open),
            self.model.instance.scenarios.ids,
        )
        choice, tasks = self.race.choice(opened), []
        for k, world in enumerate(choice.worlds):
            own = Individual.from_plan(world.instance, start.in_scenario(ids[self.examples[k]]))
            tasks.append((choice, k, world.params(world.moved(own, opened), 0, (0.1, 0.02), None)))
        self.race.improve(tasks)

    def _rivals(self, leader: Choice, sets: list[Bools]) -> list[Bools]:
        """The shortlist's sets near the leader's and, where it is in doubt, any neighbour."""
        near = [opened for opened in sets if 0 < (opened != leader.paid).sum() <= 2]
        seen = {opened.tobytes() for opened in [*near, leader.paid]}
        others = [o for o in self.shortlist.neighbours(leader.paid) if o.tobytes() not in seen]
        others.sort(key=lambda opened: bool((leader.paid & ~opened).any()))
        return others + near if any(self.race.rank[: 1 + OBJECTIVE]) else near + others

    def _trim_stock(self) -> None:
        """Scenarios that draw on the same depots need less stock in all."""
        held, seen = holding_costs(self.model.instance) > 0, set[bytes]()
        progress = self.budget.progress(_TRIMMING)
        for choice, placed in stocks_to_try(self.model, self.race, self.shortlist.chances):
            if self.budget.ended() or progress() >= 1:
                break
            if (key := choice.opened.tobytes() + placed.tobytes()) not in seen:
                seen.add(key)
                stocked = views.with_placed_stock(self.model, placed, held)
                self.race.restock(choice, self._worlds_from(stocked, choice.opened))

    def plan(self) -> Plan | None:
        best, instance = self.race.kept, self.model.instance
        if best is None or self.race.rank[0]:
            return None
        plans = [
            best.best[k].plan.to_plan(w.instance, best.paid) for k, w in enumerate(best.worlds)
        ]
        routes = [*(plan.routes for plan in plans), ()]
        responses = (
            Response(name, routes[k]) for name, k in zip(instance.scenarios.ids, self.kind)
        )
        plan = Plan(plans[0].open, (), scenarios=tuple(responses))
        # A constraint may call for a trip in a scenario that needs nothing.
        idle = self.kind.index(-1) if -1 in self.kind else None
        return (
            plan
            if idle is None or check(self.model.in_scenario(idle), Plan(plan.open, ()))
            else None
        )
