"""The best quantities for a plan's stops: a linear program over all days, with the trips fixed.

A pass decides each day's quantities before it knows the later days' trips, so it can leave stock
unused that an earlier stop had room for.
"""

from dataclasses import replace

import highspy
import numpy as np
from scipy import sparse

from emlrp.checker import DailyVerdict
from emlrp.checker.days.ledger import DailyLedger
from emlrp.instance.parts import Bools, Floats, Ints
from emlrp.plan import Plan
from emlrp.program.builder import Builder
from emlrp.program.expression import Linear
from emlrp.program.highs import quiet_highs, relaxation
from emlrp.program.program import Program
from emlrp.solvers.ga.days.aggregate import SHORTAGE, Zones, daily_change
from emlrp.solvers.ga.days.operation import Operation
from emlrp.solvers.run import Run

_MOST_NEEDS = 6000  # days x sites x items, above which the program takes too long


def can_reallocate(operation: Operation) -> bool:
    """Return whether the program covers the model's rules, and is small enough."""
    return operation.horizon.daily.size <= _MOST_NEEDS and not operation.model.protection


def reallocated(
    operation: Operation, verdict: DailyVerdict, run: Run, relaxed: bool
) -> Plan | None:
    """Return the plan with the program's quantities, or None if it is not solved in time.

    A site holds goods for later days only once its present need is met, which is no linear rule.
    If `relaxed`, the program ignores it. Otherwise sites hold goods on the same days as in the
    given plan. Stops that bring nothing are left out. The caller checks the plan.
    """
    case, ledger = operation.case, verdict.ledger
    items, first, days = case.items, len(case.depots), operation.horizon.days
    calls = [(n, call) for n, trip in enumerate(ledger.dated_trips) for call in trip.calls]
    trip, place, day = np.array([(n, call.place, call.day) for n, call in calls]).T
    present = np.array([call.quantities for _, call in calls])
    rows = np.array([each.row for each in ledger.dated_trips])[trip]
    zones, build = Zones(operation, np.eye(len(case.sites))), Builder()

    # Rounding takes less than `margin` from a stop's weight, so lighter stops may only grow.
    weight = items.weight * ~items.collected
    margin = case.settings.min_drop + weight @ items.whole
    limited = (place >= first) & (case.settings.min_drop > 0)
    light = limited & (present @ weight < margin)
    lower = present * (light[:, None] | operation.priced)
    allowed = case.vehicles.carries[rows] & ((place >= first)[:, None] | ~items.collected)
    allowed &= ~np.outer(light & (present @ weight == 0), ~items.collected)
    upper = np.where(allowed & ~operation.priced, np.inf, present)
    stop, item = np.divmod(np.arange(present.size), len(items))
    unit = zones.unit[item]
    # Whole items are counted in their own units, so that their variables can be integers.
    size = np.where(items.whole[item], 1, unit)
    bounds = lower.ravel() / size, upper.ravel() / size
    quantity = build.variables("quantity", len(stop), *bounds, whole=False) * size
    scaled = quantity * (1 / unit)
    drops = (quantity * weight[item]).group(stop, len(calls))
    build.at_least("min_drop", drops, np.where(limited & ~light, margin, 0))
    handled = (quantity * items.weight[item]).group(stop, len(calls))
    timed = np.isfinite(case.vehicles.unload_rate[rows])
    build.at_most("unloading", handled, np.where(timed, present @ items.weight, np.inf))
    _add_vehicles(build, ledger, drops, handled - drops, quantity, trip, stop, item)
    _add_stock(build, ledger, quantity, trip[stop], place[stop], day[stop], item)
    need = (day[stop] * len(case.sites) + place[stop] - first) * len(items) + item
    brought = scaled.group(np.where(place[stop] >= first, need, -1), days * case.sites.demand.size)
    gain, _, books = zones.add_needs(build, brought, whole=True)
    if not relaxed:
        holds, horizon = ledger.books.held > 0, operation.horizon
        due = holds * (horizon.daily + horizon.waiting.cumsum(axis=0)) / zones.unit
        build.at_least("due", books.daily + books.waiting, due.ravel())
        build.at_most("holding", books.held, np.where(holds, np.inf, 0).ravel())

    program = build.build(scaled.sum(1e-5) - gain * SHORTAGE)
    values = _solved_in_whole_units(program, items.whole[item], place[stop] < first, run)
    if values is None:
        return None
    found = operation.rounded_down((values * size).reshape(present.shape))
    routes, quantities = [], iter(zip(place.tolist(), found))
    for route in verdict.plan.routes:
        own = [next(quantities) for _ in route.stops]
        if stops := tuple(operation.stop(*each) for each in own if each[1].any()):
            routes.append(replace(route, stops=stops, end=None))
    return Plan(verdict.plan.open, tuple(routes))


def _solved_in_whole_units(
    program: Program, whole: Bools, transfers: Bools, run: Run
) -> Floats | None:
    """Return the values of the program's first variables, which are the quantities.

    Transfers are rounded down first, so that no depot counts on the part that rounding takes. The
    other quantities are then rounded down, and a small integer program rounds some of them up.
    """
    highs = quiet_highs()
    highs.passModel(relaxation(program))

    def solved() -> Floats | None:
        highs.setOptionValue("time_limit", highs.getRunTime() + run.remaining())
        highs.run()
        feasible = highs.getInfo().primal_solution_status == highspy.kSolutionStatusFeasible
        return np.array(highs.getSolution().col_value)[: len(whole)] if feasible else None

    if (values := solved()) is None:
        return None
    columns = np.flatnonzero(whole & transfers)
    highs.changeColsBounds(len(columns), columns, *[np.floor(values[columns] + 1e-6)] * 2)
    if (values := solved()) is None or not len(columns := np.flatnonzero(whole)):
        return values
    down, up = np.floor(values[columns] + 1e-6), np.ceil(values[columns] - 1e-6)
    highs.changeColsBounds(len(columns), columns, down, up)
    highs.changeColsIntegrality(len(columns), columns, np.ones(len(columns), np.uint8))
    highs.setOptionValue("mip_max_nodes", 1)
    highs.setOptionValue("mip_rel_gap", 1e-6)
    rounded = solved() if (down < up).any() else None
    return values if rounded is None else np.where(whole, rounded.round(), rounded)


def _add_vehicles(
    build: Builder,
    ledger: DailyLedger,
    drops: Linear,
    pickups: Linear,
    quantity: Linear,
    trip: Ints,
    stop: Ints,
    item: Ints,
) -> None:
    """Add each trip's limits on weight and volume. `drops`, `pickups` and `trip` are by stop."""
    fleet, items, trips = ledger.instance.vehicles, ledger.instance.items, ledger.dated_trips
    rows = np.array([each.row for each in trips])
    load = drops.group(trip, len(trips))
    build.at_most("load", load, fleet.capacity[rows])
    volume = quantity * (items.volume * ~items.collected)[item]
    build.at_most("volume", volume.group(trip[stop], len(trips)), fleet.volume[rows])
    if items.collected.any():
        so_far = sparse.block_diag([np.tri(len(each.calls)) for each in trips])
        on_board = load[trip] + (pickups - drops).mix(so_far)
        build.at_most("on_board", on_board, fleet.capacity[rows][trip])


def _add_stock(
    build: Builder,
    ledger: DailyLedger,
    quantity: Linear,
    trip: Ints,
    place: Ints,
    day: Ints,
    item: Ints,
) -> None:
    """Add the depots' stock and capacity. Each array has a value for each quantity."""
    case, trips, mornings = ledger.instance, ledger.dated_trips, ledger.horizon.mornings[:-1]
    depots, items = case.depots.stock.shape
    depot, leaves = np.array([(each.depot, each.day) for each in trips]).T[:, trip]
    shipped = quantity * ~case.items.collected[item]
    weight = (shipped * case.items.weight[item]).group(depot, depots)
    build.at_most("capacity", weight, case.depots.capacity)
    # A period begins each morning, and whenever stock arrives.
    periods = np.union1d(mornings, case.stock_times)
    loading = np.array([ledger.loading(each) for each in trips])[trip] * (1 + 1e-12)
    loads_in = np.searchsorted(periods, np.maximum(loading, mornings[leaves]), "right") - 1
    usable_in = np.append(np.searchsorted(periods, mornings), -1)[day + 1]
    size = len(periods) * depots * items
    loaded = shipped.group((loads_in * depots + depot) * items + item, size)
    keys = (usable_in * depots + place) * items + item
    received = shipped.group(np.where((place < depots) & (usable_in >= 0), keys, -1), size)
    supplied: Floats = case.stock_by_time[np.searchsorted(case.stock_times, periods, "right") - 1]
    supplies = np.diff(np.minimum(supplied, 2 * case.sites.demand.sum(axis=0)), axis=0, prepend=0)
    stock = build.variables("stock", size, upper=np.inf, whole=False)
    build.equal("stock", daily_change(stock, len(periods)) + loaded - received, supplies.ravel())
