"""The bilevel form, exactly: the follower's best answer to every choice that the leader has.

The leader loses nothing by sending each station just what the follower will ship from it. So
the follower's plans fall into classes by their loads, and it takes the cheapest of a class that
is in time. Among equally cheap ones it takes the soonest.
"""

from collections.abc import Iterator

import numpy as np

from emlrp.families.echelons.data import EchelonData
from emlrp.families.echelons.follower import Follower, levelled
from emlrp.families.echelons.plan import Tour, plan_of
from emlrp.families.echelons.tours import (
    SLACK,
    local_tours,
    upper_tours,
)
from emlrp.families.echelons.upper import Tours, Upper
from emlrp.instance.parts import Bools, Floats
from emlrp.solvers.protocol import ModelOutcome
from emlrp.solvers.run import Run


def lead(data: EchelonData, run: Run) -> ModelOutcome:
    upper, tours = Upper(data, run), upper_tours(data, run).tours
    follower = Follower(data, local_tours(data, upper.last_ready(tours), run), run)
    answers = follower.answers()
    best, plan, tried = (np.inf, np.inf), None, 0
    which = (answers.priority > 0)[:, data.supplied] @ (1 << np.arange(data.supplied.sum()))
    for stations in np.unique(which):
        own = answers.among(which == stations)
        used = own.priority[0] > 0
        opening = _opening_cost(data, used)
        for supply in (
            _supplies(data, tours, frozenset(np.flatnonzero(used).tolist()))
            if opening < np.inf
            else ()
        ):
            if reason := run.must_stop():
                return ModelOutcome(status="feasible", stopped_by=reason, plan=plan)
            tried, ready = tried + 1, upper.ready(supply)
            in_time = np.flatnonzero((own.leeway >= ready).all(axis=1))
            taken = in_time[np.diff(own.kind[in_time], prepend=-1) != 0]
            taken = taken[_carried(data, supply, own.load[taken])]
            arrival = levelled(own.arrival[taken] + own.priority[taken] @ ready)
            cost = (
                own.cost[taken]
                + own.load[taken] @ data.transfer_cost
                + opening
                + upper.cost(supply)
            )
            for first in np.lexsort([cost, arrival])[:1]:
                if (arrival[first], cost[first]) < best:
                    best = arrival[first], cost[first]
                    plan = plan_of(data, supply, follower.tours(own.choices[taken[first]]))
                    run.report(float(best[0]))
    stats = {"upper_plans": tried, "local_plans": len(answers.cost)}
    return ModelOutcome(
        status="infeasible" if plan is None else "optimal",
        objective=float(best[0]),
        plan=plan,
        stats=stats,
    )


def _opening_cost(data: EchelonData, used: Bools) -> float:
    """Infinity where these stations may not all be open."""
    opened, settings = used | data.local.depots.locked_open, data.local.settings
    cost = float(data.local.depots.open_cost @ opened)
    return (
        cost if opened.sum() <= settings.max_depots and cost <= settings.budget * SLACK else np.inf
    )


def _supplies(
    data: EchelonData, tours: list[Tour], left: frozenset[int], chosen: Tours = ()
) -> Iterator[Tours]:
    """Every way to call once at each of the stations that are left."""
    if not left:
        yield chosen
        return
    tours = [tour for tour in tours if left.issuperset(tour.stops)]
    for tour in tours:
        spare = data.instance.vehicles.count[tour.row] - sum(t.row == tour.row for t in chosen)
        if spare > 0 and min(left) in tour.stops:
            yield from _supplies(data, tours, left.difference(tour.stops), (*chosen, tour))


def _carried(data: EchelonData, supply: Tours, load: Floats) -> Bools:
    case, fits, from_hub = data.instance, np.ones(len(load), bool), np.zeros(load.shape)
    for row, hub, stops in supply:
        weight = load[:, list(stops)].sum(axis=1)
        fits &= weight <= case.vehicles.capacity[row] * SLACK
        from_hub[:, hub] += weight
    return fits & (from_hub <= case.depots.capacity * SLACK).all(axis=1)
