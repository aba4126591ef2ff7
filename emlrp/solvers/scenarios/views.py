"""The smaller models that a model with scenarios breaks into."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from emlrp.checker import Verdict, check
from emlrp.constraint import Constraint, Decision, Terms
from emlrp.instance.parts import Bools, Floats
from emlrp.instance.planning import holding_costs
from emlrp.instance.scenarios import NO_SCENARIOS
from emlrp.model import Model
from emlrp.plan import Plan, Standing
from emlrp.uncertainty import Regret, Uncertainty

Optimum = tuple[Standing, bool]  # with whether it is proved


def with_depots(model: Model, opened: Bools, closed: Bools) -> Model:
    """The model with some depots decided."""
    instance, depots = model.instance, model.instance.depots
    locked = replace(depots, locked_open=opened | depots.locked_open)
    shut_too = replace(locked, locked_closed=closed | depots.locked_closed)
    case = instance.with_same_goals(depots=shut_too)
    worlds = zip((case, *case.in_scenarios), (instance, *instance.in_scenarios))
    if all((new.reachable == old.reachable).all() for new, old in worlds):
        return model.like(case)
    # A lock would drop sites from the fair shares, which count those that any depot reaches.
    decided = model.like(replace(instance, depots=locked))
    shut: Terms = {Decision("open", (d,)): 1.0 for d in np.flatnonzero(closed).tolist()}
    decided.constraints.append(Constraint(shut, -np.inf, 0.0, "the depots decided"))
    return decided


def with_stock(model: Model, placed: Floats, held: Bools) -> Model:
    """The model with no more of the held items than what was placed."""
    depots = model.instance.depots
    stock = np.where(held, np.minimum(depots.stock, placed), depots.stock)
    return model.like(model.instance.with_same_goals(depots=replace(depots, stock=stock)))


def with_placed_stock(model: Model, placed: Floats, held: Bools) -> Model:
    """As `with_stock`, for scenarios that are solved alone: its cost comes out of `max_cost`."""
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
    """The model had this scenario been known from the start. Placed stock is still paid for."""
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
    """The checked plan, less the depots that no scenario uses and no rule asks for."""
    verdict = check(model, plan)
    days = [plan.routes, *(response.routes for response in plan.scenarios)]
    busy = {route.depot for routes in days for route in routes}
    for idle in [depot for depot in plan.open if depot not in busy]:
        fewer = replace(plan, open=tuple(depot for depot in plan.open if depot != idle))
        if leaner := check(model, fewer):
            plan, verdict = fewer, leaner
    return verdict
