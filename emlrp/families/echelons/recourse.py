"""Plans one scenario. Where failures leave too little, it chooses which sites to serve."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from emlrp.families.echelons.data import EchelonData
from emlrp.families.echelons.plan import Tour
from emlrp.families.echelons.solving import Methods, by_program, solve
from emlrp.families.echelons.tours import OutOfTime, TooLarge
from emlrp.families.echelons.upper import Upper
from emlrp.families.programs import minimise
from emlrp.families.rules import direct_minutes, within
from emlrp.instance.parts import Bools
from emlrp.model.opening import open_depots
from emlrp.program.builder import Builder
from emlrp.solvers.protocol import ModelOutcome
from emlrp.solvers.run import Run
from emlrp.solvers.shares import share_of

_USABLE_SHARES = (1.0, 0.95, 0.85, 0.7, 0.5, 0.3, 0.1)  # of the capacities, tried in this order
_LEAST_SECONDS = 0.3  # for a step, so that no site is left out for lack of solving time
_NODES = 200


def solve_scenario(data: EchelonData, methods: Methods, run: Run, deadline: float) -> ModelOutcome:
    """Serve the most weight, times priority, and then minimise the objective.

    Choosing the sites may take longer than `run` allows, but ends by `deadline` on its clock.
    """

    def extended(share: float, seconds: float) -> Run:
        part = share_of(run, share).at_least(seconds)
        return replace(part, time_limit=min(part.time_limit, deadline))

    found = solve(data, methods, run)
    if found.plan is not None or not data.instance.settings.shortfall:
        return found
    if found.status == "infeasible" and methods.try_exactly(data):
        with suppress(OutOfTime, TooLarge):
            solver = None if data.bilevel else methods.solver
            partial = by_program(data, solver, run, optional=True)
            if partial.plan is not None and data.bilevel:
                chosen = data.serving(partial.plan.routes)
                partial = _unproved(solve(chosen, methods, extended(1, _LEAST_SECONDS)))
            if partial.plan is not None or partial.status == "infeasible":
                return partial
    tried = [np.zeros(len(data.weight), bool)]
    for share in _USABLE_SHARES if found.status == "infeasible" or methods.genetic else ():
        if extended(1, _LEAST_SECONDS).must_stop():
            break
        left_out = _left_out(data, share, extended(0.3, 1.0))
        if left_out is not None and not any((left_out == each).all() for each in tried):
            tried.append(left_out)
            part = extended(0.7, _LEAST_SECONDS)
            if (found := solve(replace(data, left_out=left_out), methods, part)).plan is not None:
                return _unproved(found)
    return ModelOutcome(status="unknown")


def _unproved(found: ModelOutcome) -> ModelOutcome:
    return replace(found, status="unknown" if found.plan is None else "feasible", bound=None)


def _left_out(data: EchelonData, share: float, run: Run) -> Bools | None:
    """The sites that an assignment to stations leaves out, with this share of each capacity.

    The assignment is a relaxation: it takes every trip to be direct, and pools each fleet.
    """
    case, local, upper, builder = data.instance, data.local, Upper(data, run), Builder()
    depots, stations = len(data.hub), np.flatnonzero(data.supplied).tolist()
    trips = [Tour(*base, (station,)) for base in data.bases for station in stations]
    trips = [trip for trip in trips if not upper.timetable(trip).faults]
    row, hub, stop = np.reshape([(*t[:2], *t.stops) for t in trips], (-1, 3)).astype(int).T
    ready, payload = np.full(depots, np.inf), np.zeros(depots)
    np.minimum.at(ready, stop, [upper.timetable(trip).ready[0] for trip in trips])
    np.maximum.at(payload, stop, case.vehicles.capacity[row])
    station, site = np.nonzero(_can_serve(data, ready))
    if not len(site):
        return np.ones(len(data.weight), bool)
    is_open, assign = open_depots(builder, local), builder.variables("assign", len(site))
    total = data.weight.sum()
    sent = builder.variables("sent", len(trips), upper=total, whole=False)
    load = (assign * data.weight[site]).group(station, depots)
    served = assign.group(site, len(data.weight))
    builder.at_most("once", served, 1)
    builder.at_most("link", assign, is_open[station])
    builder.at_most("station", load, share * np.minimum(payload, case.depots.capacity))
    builder.equal("supply", sent.group(stop, depots), load)
    builder.at_most("hub", sent.group(hub, depots), share * case.depots.capacity)
    fleet = case.vehicles.count * case.vehicles.capacity
    builder.at_most("upper_fleet", sent.group(row, len(fleet)), share * fleet)
    builder.at_most("local_fleet", load.sum(), share * min(fleet[~data.upper].sum(), total))
    goal = (1 - served).sum(data.urgency * local.sites.demand.any(axis=1))
    limited = replace(run, iterations=_NODES)
    found = minimise(None, builder.build(goal), {"objective": goal}, limited)
    if found.values is None:
        return None
    return (served.value(found.values) < 0.5) & local.sites.demand.any(axis=1)


def _can_serve(data: EchelonData, ready: np.ndarray) -> Bools:
    """Station x site: a direct trip can bring the site's whole need in time."""
    case, sites, fleet = data.local, data.local.sites, data.local.vehicles
    found = np.zeros((len(ready), len(sites)), bool)
    for row in range(len(fleet)):
        arrival = ready[:, None] + direct_minutes(case, row)
        back = case.time(row, slice(len(ready), None), slice(len(ready))).T + sites.service_time
        fits = within(data.weight, fleet.capacity[row])
        fits &= within(sites.demand @ case.items.volume, fleet.volume[row])
        fits &= ~((sites.demand > 0) & ~fleet.carries[row]).any(axis=1)
        found |= fits & within(arrival, sites.latest) & within(arrival + back, fleet.shift[row])
    return found & sites.demand.any(axis=1)
