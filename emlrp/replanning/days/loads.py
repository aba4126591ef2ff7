"""Loads more on the trips to come, without changing any stop or breaking any promise."""

from dataclasses import replace

import numpy as np

from emlrp.checker.days.ledger import DailyLedger
from emlrp.checker.verdict import by_item
from emlrp.instance import Instance
from emlrp.instance.parts import Bools
from emlrp.plan import Plan, Route
from emlrp.replanning.days.repair import by_vehicle, plan_of, with_routes
from emlrp.solvers.spare_stock import stock_time


def with_fuller_loads(
    plan: Plan, ledger: DailyLedger, residual: Instance, sites: Bools, kept: list[str]
) -> Plan:
    """Return a plan whose stops at some sites bring what room and stock allow of the unmet need.

    `ledger` is the plan's, and `residual` is the case that it leaves. The trips of the `kept`
    vehicles stay as they are. The caller must check the plan, since unloading may take longer.
    """
    case, items, fleet = ledger.instance, ledger.instance.items, ledger.instance.vehicles
    assert residual.horizon is not None
    daily, waiting = residual.horizon.daily.copy(), residual.horizon.waiting.cumsum(axis=0)
    spare, sizes = residual.stock_by_time.copy(), np.column_stack([items.weight, items.volume])
    vehicles: dict[str, list[Route]] = {name: [] for name in by_vehicle(plan)}
    for trip, route in with_routes(ledger, plan):
        stock, now = spare[:, trip.depot], stock_time(residual, ledger.loading(trip))
        used = trip.on_board(items.weight).max(), trip.load @ items.volume
        room = np.array([fleet.capacity[trip.row], fleet.volume[trip.row]]) - used
        stops, loadable = list(route.stops), fleet.carries[trip.row] & ~items.collected
        for position, (place, quantities, day, *_) in enumerate(trip.calls):
            if (site := place - len(ledger.open)) < 0 or not sites[site] or trip.vehicle in kept:
                continue
            waits = waiting[day:, site].min(axis=0)
            more = np.minimum(daily[day, site] + waits, stock[now:].min(axis=0)) * loadable
            more *= np.clip(room / np.maximum(more @ sizes, 1e-9), 0, 1).min()
            more = np.where(items.whole, np.floor(more + 1e-9), more)
            today = np.minimum(more, daily[day, site])
            daily[day, site] -= today
            waiting[day:, site] -= more - today
            stock[now:] -= more
            room -= more @ sizes
            if more.any():
                delivered = by_item(case, ((quantities + more) * ~items.collected).tolist())
                stops[position] = replace(stops[position], delivered=delivered)
        vehicles[trip.vehicle].append(replace(route, stops=tuple(stops)))
    return plan_of(plan.open, vehicles)
