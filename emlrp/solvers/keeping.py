"""Solving a case while some vehicles keep their trips.

The kept trips are subtracted from the case, and any method solves what is left.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import count

import numpy as np

from emlrp.checker import check
from emlrp.checker.ledger import Ledger, exceeds
from emlrp.errors import InputError, Refused
from emlrp.instance import Instance, Vehicles
from emlrp.instance.events import vehicle_named
from emlrp.instance.features import refuse_features
from emlrp.instance.parts import Floats
from emlrp.model import Model
from emlrp.plan import Plan, Route
from emlrp.result import Result
from emlrp.solvers.protocol import ModelOutcome
from emlrp.solvers.spare_stock import tidy, with_stock_left
from emlrp.wording import listed


def kept_vehicles(keep: str | Iterable[str], fleet: Vehicles, planned: Iterable[str]) -> list[str]:
    """Return the vehicles that `keep` names, as the plan calls them.

    Raises:
        InputError: for each name that is not one of the `planned` vehicles.
    """
    known, names, faults = list(dict.fromkeys(planned)), [], []
    for text in [keep] if isinstance(keep, str) or not isinstance(keep, Iterable) else keep:
        try:
            names.append(vehicle_named(fleet, str(text), known, spare=False))
        except LookupError as error:
            faults.append(f"keep: {error}")
    if faults:
        raise InputError(*faults)
    return list(dict.fromkeys(names))


def kept_of_start(keep: str | Iterable[str], problem: object, start: object) -> list[str]:
    """Return the vehicles of a solve's `start` that `keep` names.

    Raises:
        InputError: if there is no plan for a routing case to keep them from.
        Refused: with scenarios, `budget:G`, or constraints on anything but open depots.
    """
    if not keep:
        return []
    plan = start.plan if isinstance(start, Result) else start
    if not isinstance(problem, Model) or not isinstance(plan, Plan):
        raise InputError("keep needs a routing case, and a start: the plan that has those trips")
    if problem.instance.horizon:
        raise Refused("keep cannot be used with several days.")
    refuse_features("keep", problem, problem.instance.features)
    own = [c.name for c in problem.constraints if any(d.family != "open" for d in c.terms)]
    if len(problem.instance.scenarios) or problem.protection or own:
        what = f"the constraint {own[0]}" if own else problem.protection and problem.uncertainty
        raise Refused(f"keep cannot be used with {what or 'scenarios'}.")
    return kept_vehicles(keep, problem.instance.vehicles, (r.vehicle for r in plan.routes))


def solve_around(
    model: Model,
    given: Plan | Result,
    kept: list[str],
    solve: Callable[[Model, Plan | None], ModelOutcome],
) -> ModelOutcome:
    """Return a plan in which the `kept` vehicles make exactly their trips of a given plan.

    `solve` receives the case that is left, and the other vehicles' trips if they are valid.
    Nothing that it proves is reported, since it does not hold for the whole case.

    Raises:
        InputError: if the kept trips break a rule.
    """
    start = given.checked.plan if isinstance(given, Result) else given
    if (whole := check(model, start)).ok:  # its times and ends may depend on the other vehicles
        start = whole.plan
    routes = tuple(route for route in start.routes if route.vehicle in kept)
    used = dict.fromkeys(depot for r in routes for depot in (r.depot, r.end) if depot is not None)
    alone = check(model, Plan(tuple(used), routes))
    mendable = ("shortfall", "locked_open", "constraint")  # by the other vehicles' trips
    if faults := [fault for fault in alone.violations if fault.rule not in mendable]:
        raise InputError(*(f"keep: {fault}" for fault in faults))
    case, done = model.instance, alone.ledger
    fleet = replace(case.vehicles, count=case.vehicles.count - done.fleet_used)
    limit = max(0.0, case.settings.max_cost - (alone.spending - done.opening_cost))
    rest = Model(with_max_cost(remainder(done, fleet), limit), model.objective)
    rest.constraints, rest.formulation = list(model.constraints), model.formulation
    others = Plan(start.open, tuple(route for route in start.routes if route.vehicle not in kept))
    outcome = solve(rest, others if check(rest, others).ok else None)
    note = f"The trips of {listed(kept)} were kept, so the plan is not proved the best."
    plan = None
    if outcome.plan is not None:
        plan = Plan(outcome.plan.open, (*routes, *_renamed(outcome.plan.routes, fleet, kept)))
    elif outcome.status == "infeasible":
        note = f"No plan keeps the trips of {listed(kept)}."
    unproved = replace(outcome, objective=None, bound=None, notes=(*outcome.notes, note))
    unproved = replace(unproved, deprivation_bound=None)
    return replace(unproved, plan=plan, status="unknown" if plan is None else "feasible")


def _renamed(routes: tuple[Route, ...], fleet: Vehicles, taken: list[str]) -> list[Route]:
    """Give a vehicle that has a kept vehicle's name the first number that is free."""
    names = {route.vehicle: route.vehicle for route in routes}
    for name in [name for name in taken if name in names]:
        numbered = (fleet.name(fleet.row_of(name) or 0, number) for number in count(1))
        names[name] = next(new for new in numbered if new not in (*taken, *names.values()))
    return [replace(route, vehicle=names[route.vehicle]) for route in routes]


def remainder(done: Ledger, fleet: Vehicles) -> Instance:
    """Return the case that is left for `fleet` once the trips of a ledger are made."""
    case, need = with_stock_left(done), needs_left(done)
    depots = case.depots
    depots = replace(
        depots,
        capacity=tidy(depots.capacity - done.shipped @ case.items.weight),
        locked_open=depots.locked_open | done.open,
    )
    return replace(
        case,
        depots=depots,
        sites=replace(case.sites, demand=need, demand_low=need, demand_high=need),
        vehicles=fleet,
        inherited_goals=done.instance.goals.after(np.where(need > 0, done.received, np.inf)),
        tables={},
    )


def needs_left(done: Ledger, stops_allowed: np.ndarray | int = 1) -> Floats:
    """Return what further stops may still bring, by site and item.

    A site that has had a stop gets no more if splits are off, and no goods if it lacks under
    `min_drop`.
    """
    settings, need = done.instance.settings, tidy(done.unmet)
    items = done.instance.items
    small = exceeds(settings.min_drop, (need * ~items.collected) @ items.weight)
    closed = np.outer(small & (done.received * ~items.collected).any(axis=1), ~items.collected)
    if not settings.split_deliveries:
        closed[done.stops >= stops_allowed] = True
    return need * ~closed


def with_max_cost(case: Instance, limit: float) -> Instance:
    """Return the case with another `max_cost`."""
    return replace(case, settings=replace(case.settings, max_cost=limit))
