"""`ga` with scenarios: sets of depots are bred, and the annealer routes each scenario."""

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
from emlrp.plan import FIGURES, Plan, Response, Standing
from emlrp.solvers.ga.budget import IterationBudget
from emlrp.solvers.ga.driver import SMALLEST_POPULATION, History
from emlrp.solvers.ga.individual import Individual
from emlrp.solvers.ga.scenarios.breeding import DepotSetBreeder
from emlrp.solvers.ga.scenarios.candidate import Ranker
from emlrp.solvers.ga.scenarios.depot_sets import DepotSetSearch
from emlrp.solvers.ga.scenarios.executor import ScenarioExecutor, scenario_executor
from emlrp.solvers.ga.scenarios.shortlist import Shortlist
from emlrp.solvers.ga.scenarios.stocking import stocks_to_try
from emlrp.solvers.ga.scenarios.subproblem import ScenarioSubproblem
from emlrp.solvers.protocol import ModelOutcome
from emlrp.solvers.run import Run, StoppedBy, share_of
from emlrp.solvers.scenarios import (
    Optimum,
    improved_optima,
    is_regret,
    own_optima,
    with_depots_paid,
    with_optima,
    with_placed_stock,
)

if TYPE_CHECKING:
    from emlrp.solvers.ga import Genetic

_SURVEYED = 4  # scenarios whose own best depots seed the shortlist
_FORESIGHT = 0.4  # of the run, under regret
_TRIMMING = 0.7  # of what successive halving leaves, where stock is placed


def decompose(settings: "Genetic", model: Model, run: Run, start: Plan | None) -> ModelOutcome:
    optima: list[Optimum] = []
    if is_regret(model):
        optima = own_optima(_inner(settings).solve_model, model, run, _FORESIGHT, start)
        run = run.with_iterations(1 - _FORESIGHT)
    subproblems = model.instance.in_scenarios
    sites = max(int(subproblem.sites.demand.any(axis=1).sum()) for subproblem in subproblems)
    if not sites:
        return _with_nothing_needed(settings, model, run, optima)
    patience = min(20_000_000, (50_000 + 100 * sites**2) * min(len(subproblems), 20))
    patience *= 3 if holding_costs(model.instance).any() else 1
    with (
        closing(
            IterationBudget(
                run, patience, len(model.instance.sites) * len(model.instance.scenarios)
            )
        ) as budget,
        scenario_executor(budget) as executor,
    ):
        search = _Search(settings, model, executor, optima)
        stopped_by = search.run(start)
    stats = search.history.stats() | {"depot_sets": len(search.shortlist.seen)}
    return _outcome(model, [search.plan(), start], optima, stopped_by, stats)


def _inner(settings: "Genetic") -> "Genetic":
    """Return the settings for one scenario alone, whose individuals are not sets of depots."""
    return replace(settings, mate=None, mutate=None, on_generation=None)


def _with_nothing_needed(
    settings: "Genetic", model: Model, run: Run, optima: list[Optimum]
) -> ModelOutcome:
    found = _inner(settings).solve_model(model.in_scenario(0), run)
    idle = tuple(Response(name, ()) for name in model.instance.scenarios.ids)
    plan = found.plan and Plan(found.plan.open, (), scenarios=idle)
    return _outcome(model, [plan], optima, found.stopped_by, {})


def _outcome(
    model: Model, plans: list[Plan | None], optima: list[Optimum], why: StoppedBy, stats: dict
) -> ModelOutcome:
    found = [plan for plan in plans if plan]
    if optima and found:
        optima = improved_optima(model, found[0], optima)
        found = [with_optima(plan, optima) for plan in found]
        if len(found) > 1 and Standing.precedes(*(check(model, p).standing for p in found[::-1])):
            found.reverse()
    if not found:
        return ModelOutcome(status="unknown", stopped_by=why, stats=stats)
    return ModelOutcome(status="feasible", stopped_by=why, plan=found[0], stats=stats)


class _Search:
    def __init__(
        self,
        settings: "Genetic",
        model: Model,
        executor: ScenarioExecutor,
        optima: list[Optimum],
    ) -> None:
        self.settings, self.model, self.budget = settings, model, executor.budget
        self.history = History(self.budget)
        self.rng = np.random.default_rng(self.budget.run.seed)
        # Sampled scenarios often repeat, and those that are alike share their routes.
        places: dict[str, int] = {}
        self.kind = [
            places.setdefault(subproblem.fingerprint, len(places))
            if subproblem.sites.demand.any()
            else -1
            for subproblem in model.instance.in_scenarios
        ]
        self.examples = [self.kind.index(k) for k in range(len(places))]
        subproblems = self._subproblems(model)
        offsets = (
            np.array([own for own, _ in optima]) if optima else np.zeros((len(self.kind), FIGURES))
        )
        ranker = Ranker(model, self.kind, np.nan_to_num(offsets, posinf=0))
        limited = model.instance.settings.max_cost < math.inf
        by_depots = partial(self._subproblems_from, model) if limited else lambda _: subproblems
        self.by_set = DepotSetSearch(subproblems, by_depots, ranker, executor, self.rng)
        chances = np.bincount(np.add(self.kind, 1), model.instance.scenarios.probability)[1:]
        self.shortlist = Shortlist(model, subproblems, chances.astype(float))

    def _subproblems(self, model: Model) -> list[ScenarioSubproblem]:
        failed, stop = model.instance.scenarios.failed, self.budget.stop
        # A depot that must be open is paid for, even if it fails wherever something is needed.
        failed = failed & ~(model.instance.depots.locked_open & failed[self.examples].all(axis=0))
        return [
            ScenarioSubproblem(model.in_scenario(k), failed[k], stop, self.rng)
            for k in self.examples
        ]

    def _subproblems_from(self, model: Model, opened: Bools) -> list[ScenarioSubproblem]:
        """Each scenario pays for every open depot, and has only the rest of `max_cost` to spend."""
        limited = model.instance.settings.max_cost < math.inf
        return self._subproblems(with_depots_paid(model, opened) if limited else model)

    def run(self, start: Plan | None) -> StoppedBy:
        by_set, budget = self.by_set, self.budget
        part = share_of(budget.run, 0.08) if budget.by_clock else budget.run
        sets = self.shortlist.ranked(self._seed_sets(), part.must_stop)
        self._begin(start) if start else by_set.first_plan(sets[0])
        size = self.settings.population or SMALLEST_POPULATION
        asked = self.settings.population or 0
        ranked = by_set.halve(sets[: max(self.settings.depot_sets, asked)], asked)
        trim = self._trim_stock if holding_costs(self.model.instance).any() else None
        breeder = DepotSetBreeder(self.settings, self.history, by_set, self.shortlist, sets, trim)
        if not (population := breeder.survive(ranked, size, 1.0)):
            return budget.ended() or "finished"
        self.history.record(population)
        return breeder.evolve(population, size)

    def _seed_sets(self) -> list[Bools]:
        subproblems, free = self.by_set.subproblems, len(self.shortlist.siting.free)
        by_load = sorted(subproblems, key=lambda subproblem: -subproblem.problem.bulk.sum())
        asked = by_load[:: math.ceil(len(subproblems) / _SURVEYED)]
        surveys = [(subproblem, int(self.rng.integers(2**63))) for subproblem in asked]
        found = self.budget.map(lambda s: s[0].estimator.rank_sets(0.8, 40 * free, s[1]), surveys)
        firsts = [opened for sets in found for opened in sets[:3]]
        return [*firsts, np.any(firsts, axis=0)]

    def _begin(self, start: Plan) -> None:
        opened, ids = (
            np.isin(self.model.instance.depots.ids, start.open),
            self.model.instance.scenarios.ids,
        )
        candidate, tasks = self.by_set.candidate(opened), []
        for k, subproblem in enumerate(candidate.subproblems):
            own = Individual.from_plan(
                subproblem.instance, start.in_scenario(ids[self.examples[k]])
            )
            tasks.append(
                (
                    candidate,
                    k,
                    subproblem.params(subproblem.moved(own, opened), 0, (0.1, 0.02), None),
                )
            )
        self.by_set.improve(tasks)

    def _trim_stock(self) -> None:
        """Scenarios that draw on the same depots need less stock in all."""
        held, seen = holding_costs(self.model.instance) > 0, set[bytes]()
        progress = self.budget.progress(_TRIMMING)
        for candidate, placed in stocks_to_try(self.model, self.by_set, self.shortlist):
            if self.budget.ended() or progress() >= 1:
                break
            if (key := candidate.opened.tobytes() + placed.tobytes()) not in seen:
                seen.add(key)
                stocked = with_placed_stock(self.model, placed, held)
                self.by_set.restock(candidate, self._subproblems_from(stocked, candidate.opened))

    def plan(self) -> Plan | None:
        best, instance = self.by_set.kept, self.model.instance
        if best is None or self.by_set.rank[0]:
            return None
        plans = [
            best.best[k].plan.to_plan(w.instance, best.paid) for k, w in enumerate(best.subproblems)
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
