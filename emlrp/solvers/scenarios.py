"""The subproblems of a model with scenarios: one scenario, with depots or stock decided."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from emlrp.checker import Verdict, check
from emlrp.constraint import Constraint, PlanTerm, Terms
from emlrp.instance.parts import Bools, Floats
from emlrp.instance.planning import holding_costs
from emlrp.instance.scenarios import NO_SCENARIOS
from emlrp.model import Model
from emlrp.plan import FIGURES, Plan, Response, Standing
from emlrp.solvers.infeasibility import shortfall_proof
from emlrp.solvers.protocol import ModelOutcome
from emlrp.solvers.run import Run, share_of
from emlrp.solvers.vetting import ranks_before
from emlrp.uncertainty import Regret, Uncertainty

Optimum = tuple[Standing, bool]  # with whether it is proved
Solve = Callable[[Model, Run, Plan | None], ModelOutcome]


def with_depots(model: Model, opened: Bools, closed: Bools) -> Model:
    """Return the model with some depots decided."""
    instance, depots = model.instance, model.instance.depots
    locked = replace(depots, locked_open=opened | depots.locked_open)
    shut_too = replace(locked, locked_closed=closed | depots.locked_closed)
    case = instance.with_same_goals(depots=shut_too)
    pairs = zip((case, *case.in_scenarios), (instance, *instance.in_scenarios))
    if all((new.reachable == old.reachable).all() for new, old in pairs):
        return model.like(case)
    # A lock would drop sites from the fair shares, which count those that any depot reaches.
    decided = model.like(replace(instance, depots=locked))
    shut: Terms = {PlanTerm("open", (d,)): 1.0 for d in np.flatnonzero(closed).tolist()}
    decided.constraints.append(Constraint(shut, -np.inf, 0.0, "the depots decided"))
    return decided


def with_stock(model: Model, placed: Floats, held: Bools) -> Model:
    """Return the model with no more of the held items than what was placed."""
    depots = model.instance.depots
    stock = np.where(held, np.minimum(depots.stock, placed), depots.stock)
    return model.like(model.instance.with_same_goals(depots=replace(depots, stock=stock)))


def with_placed_stock(model: Model, placed: Floats, held: Bools) -> Model:
    """Return `with_stock`'s model, with the cost of that stock taken from `max_cost`."""
    cost = placed.sum(axis=0) @ holding_costs(model.instance)
    return _with_less_money(with_stock(model, placed, held), cost)


def with_depots_paid(model: Model, opened: Bools) -> Model:
    """Return the model in which opening is free, and these depots' cost comes out of `max_cost`."""
    instance, depots = model.instance, model.instance.depots
    free = instance.with_same_goals(depots=replace(depots, open_cost=np.zeros(len(depots))))
    cost = float(depots.open_cost @ (opened | depots.locked_open))
    return _with_less_money(model.like(free), cost)


def _with_less_money(model: Model, spent: float) -> Model:
    instance, settings = model.instance, model.instance.settings
    left = replace(settings, max_cost=max(settings.max_cost - float(spent), 0.0))
    return model.like(instance.with_same_goals(settings=left))


def foreseen(model: Model, scenario: int) -> Model:
    """Return the model with this scenario known from the start. Placed stock still costs."""
    instance, known = model.instance, model.in_scenario(scenario)
    if not holding_costs(instance).any():
        return known
    certain = replace(
        NO_SCENARIOS,
        ids=(instance.scenarios.ids[scenario],),
        probability=np.ones(1),
        failed=np.zeros((1, len(instance.depots)), bool),
    )
    attitude = Uncertainty(model.uncertainty.demand)
    goals = (known.instance.goals,)
    case = replace(known.instance, scenarios=certain, inherited_scenario_goals=goals)
    return known.like(case).under(attitude)


def is_regret(model: Model) -> bool:
    return isinstance(model.uncertainty.scenarios, Regret)


def with_optima(plan: Plan, optima: Sequence[Optimum]) -> Plan:
    if not optima:
        return plan
    pairs = zip(plan.scenarios, optima)
    return replace(
        plan,
        scenarios=tuple(
            replace(r, optimum=own, proved=sure, by_weight=False) for r, (own, sure) in pairs
        ),
    )


def without_idle_depots(model: Model, plan: Plan) -> Verdict:
    """Return the checked plan, less each depot that can close without making it worse.

    A depot at which no trip loads may still be where one ends, or be favoured by the objective.
    """
    verdict = check(model, plan)
    days = [plan.routes, *(response.routes for response in plan.scenarios)]
    busy = {route.depot for routes in days for route in routes}
    for idle in [depot for depot in plan.open if depot not in busy]:
        fewer = replace(plan, open=tuple(depot for depot in plan.open if depot != idle))
        if (leaner := check(model, fewer)) and not (verdict.ok and ranks_before(verdict, leaner)):
            plan, verdict = fewer, leaner
    return verdict


class ScenarioSolution(NamedTuple):
    plan: Plan | None
    standing: Standing
    proved: bool  # optimal or, with no plan, impossible
    notes: tuple[str, ...] = ()


NOTHING = Standing(*[np.inf] * FIGURES)


def solve_scenario(
    solve: Solve, model: Model, run: Run, start: Plan | None = None
) -> ScenarioSolution:
    if proof := shortfall_proof(model):
        return ScenarioSolution(None, NOTHING, True, (proof,))
    found = ModelOutcome(status="unknown", plan=start)
    if not run.must_stop():
        found = solve(model, replace(run, trace=[], on_progress=None), start)
    standing = NOTHING if found.plan is None else check(model, found.plan).standing
    return ScenarioSolution(
        found.plan, standing, found.status in ("optimal", "infeasible"), found.notes
    )


def unservable(model: Model, scenario: int, reason: ScenarioSolution) -> str:
    name = model.instance.scenarios.ids[scenario]
    return " ".join([f"No plan can serve scenario {name}.", *reason.notes[:1]])


@dataclass
class Recourse:
    solve: Solve
    model: Model
    known: dict[int, list[tuple[Bools, Bools, ScenarioSolution]]] = field(default_factory=dict)

    def best(
        self, scenario: int, opened: Bools, closed: Bools, run: Run, start: Plan | None = None
    ) -> ScenarioSolution:
        """Solve a scenario with depots fixed, or reuse an optimum from looser locks that fits."""
        known = self.known.setdefault(scenario, [])
        for was_open, was_closed, old in known:
            looser = not ((was_open & ~opened).any() or (was_closed & ~closed).any())
            same = (was_open == opened).all() and (was_closed == closed).all()
            if looser and (old.proved or (same and old.plan)) and self._keeps(old, opened, closed):
                return old
        fixed = with_depots(self.model.in_scenario(scenario), opened, closed)
        found = solve_scenario(self.solve, fixed, run, start)
        known.append((opened, closed, found))
        return found

    def opens(self, plan: Plan) -> Bools:
        return np.isin(self.model.instance.depots.ids, plan.open)

    def _keeps(self, found: ScenarioSolution, opened: Bools, closed: Bools) -> bool:
        if found.plan is None:
            return True
        own = self.opens(found.plan)
        return not ((opened & ~own).any() or (closed & own).any())


def own_optima(
    solve: Solve, model: Model, run: Run, share: float, start: Plan | None = None
) -> list[Optimum]:
    """Find each scenario's optimum in a share of the run. The start's are kept unless beaten."""
    cases, run = model.instance.in_scenarios, share_of(run, share)
    distinct = {case.fingerprint: k for k, case in enumerate(cases)}
    shortage = model.instance.settings.shortage
    recorded = {r.id: r.optimum_for(shortage) for r in (start.scenarios if start else ())}
    run = run.with_iterations(share / len(distinct))
    found: dict[str, Optimum] = {}
    for key, k in distinct.items():
        known = recorded.get(model.instance.scenarios.ids[k])
        own = solve_scenario(
            solve, foreseen(model, k), share_of(run, 1 / (len(distinct) - len(found)))
        )
        stands = known and known.precedes(own.standing)
        found[key] = (known, False) if known and stands else (own.standing, own.proved)
    return [found[case.fingerprint] for case in cases]


def improved_optima(model: Model, plan: Plan, optima: list[Optimum]) -> list[Optimum]:
    """Return the optima, each lowered where the plan's routes for its scenario beat it."""
    better = []
    for k, (response, (own, proved)) in enumerate(zip(plan.scenarios, optima)):
        alone = foreseen(model, k)
        part = Plan(plan.open, response.routes)
        if len(alone.instance.scenarios):
            part = Plan(plan.open, (), scenarios=(Response(response.id, response.routes),))
        standing = own if proved else without_idle_depots(alone, part).standing
        cheaper = standing.ties(own) and standing.objective < own.objective
        better.append((standing if cheaper or standing.precedes(own) else own, proved))
    return better
