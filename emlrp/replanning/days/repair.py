"""Repairs the trips to come by dropping invalid stops and quantities, and fills spare room."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from emlrp.checker import DailyVerdict
from emlrp.checker.days.ledger import DailyLedger, DatedTrip
from emlrp.checker.ledger import exceeds
from emlrp.checker.replanned.days.ledger import broken_rules_after_events, follow_days
from emlrp.checker.replanned.days.situation import DailySituation
from emlrp.checker.verdict import by_item
from emlrp.instance import Instance
from emlrp.instance.parts import Bools
from emlrp.plan import Plan, Route
from emlrp.solvers.spare_stock import stock_time
from emlrp.wording import plain

Checker = Callable[[Plan], DailyVerdict]  # checks the whole operation, given the trips to come
# Whether one vehicle keeps these rules depends on the others.
_SHARED = ("stock", "surplus", "depot_capacity", "split_deliveries", "min_drop")
_ROUNDS = 3  # of mending stops and quantities, before whole trips are dropped


def by_vehicle(plan: Plan) -> dict[str, list[Route]]:
    routes: dict[str, list[Route]] = {}
    for route in plan.routes:
        routes.setdefault(route.vehicle, []).append(route)
    return routes


def plan_of(opened: tuple[str, ...], vehicles: dict[str, list[Route]]) -> Plan:
    """Return a plan in which only each vehicle's last trip states its end."""
    routes = (
        route if route is own[-1] else replace(route, end=None)
        for own in vehicles.values()
        for route in own
    )
    return Plan(opened, tuple(routes))


def repaired(situation: DailySituation, plan: Plan, judge: Checker) -> Plan:
    """Return the trips to come, less whatever breaks a rule. No trip changes its day."""
    vehicles = {n: own for n, own in by_vehicle(plan).items() if n not in situation.broken}
    plan = plan_of(plan.open, vehicles)
    for _ in range(_ROUNDS):
        if judge(plan).ok:
            return plan
        vehicles = {n: _drivable(situation, plan.open, own) for n, own in by_vehicle(plan).items()}
        plan = plan_of(plan.open, vehicles)
        plan = _supplied(follow_days(situation, plan, lists_history=False), plan)
    while plan.routes and not (verdict := judge(plan)).ok:
        pairs = with_routes(verdict.ledger, plan)
        messages = [violation.message for violation in verdict.violations]
        blamed = [r for trip, r in pairs if any(text.startswith(trip.label) for text in messages)]
        dropped = blamed[0] if blamed else pairs[-1][1]
        plan = Plan(plan.open, tuple(route for route in plan.routes if route is not dropped))
    return plan


def _drivable(
    situation: DailySituation, opened: tuple[str, ...], routes: list[Route]
) -> list[Route]:
    """Return one vehicle's trips, less the stops that it cannot make."""
    name = routes[0].vehicle
    alone = replace(situation, history={n: x for n, x in situation.history.items() if n == name})

    def valid(trips: list[Route]) -> bool:
        ledger = follow_days(alone, plan_of(opened, {name: trips}), lists_history=False)
        return all(each.rule in _SHARED for each in broken_rules_after_events(ledger))

    if valid(routes):
        return routes
    kept: list[Route] = []
    for route in (replace(route, end=None) for route in routes):
        if not valid([*kept, route]):
            stops, route = route.stops, replace(route, stops=())
            for stop in stops:
                longer = replace(route, stops=(*route.stops, stop))
                route = longer if valid([*kept, longer]) else route
        kept += [route] * bool(route.stops)
    return kept


def with_routes(ledger: DailyLedger, plan: Plan) -> list[tuple[DatedTrip, Route]]:
    """Return each trip to come, in the order of loading, with its route in the plan."""
    routes = {name: iter(own) for name, own in by_vehicle(plan).items()}
    return [(trip, next(routes[trip.vehicle])) for trip in ledger.dated_trips if not trip.begun]


def _supplied(ledger: DailyLedger, plan: Plan) -> Plan:
    """Return the plan with only what is needed and in stock. Early trips have the first claim."""
    case, depots, pairs = ledger.instance, len(ledger.open), with_routes(ledger, plan)
    items, surplus = case.items, ledger.books.surplus.copy()
    shipped, transferred = ledger.shipped.copy(), ledger.transferred.copy()
    for trip, _ in pairs:
        shipped[trip.depot] -= trip.load
        for call in (call for call in trip.calls if call.place < depots):
            transferred[call.day, call.place] -= call.quantities
    visited = {(c.day, c.place) for trip in ledger.dated_trips if trip.begun for c in trip.calls}
    vehicles: dict[str, list[Route]] = {name: [] for name in by_vehicle(plan)}
    for trip, route in pairs:
        stock = ledger.supplied[trip.day, trip.depot] + transferred[: trip.day, trip.depot].sum(0)
        stops = []
        for (place, planned, day, *_), stop in zip(trip.calls, route.stops):
            most = np.where(items.collected, np.inf, np.maximum(stock - shipped[trip.depot], 0))
            if place >= depots:
                most = np.minimum(most, np.maximum(planned - surplus[day, place - depots], 0))
                most *= case.settings.split_deliveries or (day, place) not in visited
            most = np.where(items.whole, np.floor(most + 1e-9), most) * (most > 1e-9 * planned)
            load = np.where(exceeds(planned, most), most, planned)
            weight = (shipped[trip.depot] + load * ~items.collected) @ items.weight
            load = load * (items.collected | ~exceeds(weight, case.depots.capacity[trip.depot]))
            shipped[trip.depot] += load * ~items.collected
            if place < depots:
                transferred[day, place] += load
            else:
                surplus[day, place - depots] = np.maximum(
                    surplus[day, place - depots] - planned + load, 0
                )
            if load.any():
                visited.add((day, place))
                delivered = by_item(case, (load * ~items.collected).tolist())
                stops.append(
                    replace(stop, delivered=delivered, collected=plain(load @ items.collected))
                )
        vehicles[trip.vehicle] += [replace(route, stops=tuple(stops))] * bool(stops)
    return plan_of(plan.open, vehicles)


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
