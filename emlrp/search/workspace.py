"""Allocates a run's state: an empty plan."""

import numpy as np

from emlrp.search import layout
from emlrp.search.layout import NONE, Array, Case, Task, Work

LONGEST_STRING = 64


def empty_plan(case: Case, task: Task, stock: Array, row_value: Array, prices: Array) -> Work:
    sites, items = task.demand.shape
    slots = int(case.sites["slots"].sum())
    # Emptied trips keep their place until an iteration ends, so there may be more than visits.
    trips = 2 * slots + 2 + len(case.kinds)
    guarded = case.gamma > 0
    vehicles = trips if case.relief else 0

    nodes = np.zeros(slots + trips, layout.NODE)
    nodes["trip"] = nodes["site"] = NONE
    nodes["site"][:slots] = np.repeat(np.arange(sites), case.sites["slots"])
    nodes["place"][:slots] = np.repeat(case.sites["place"], case.sites["slots"])
    trip_table = np.zeros(trips, layout.TRIP)
    trip_table["head"] = slots + np.arange(trips)
    site_state = np.zeros(sites, layout.SITE_STATE)
    site_state["weight"] = task.demand @ case.items["weight"]
    site_state["rise"] = (task.demand * case.rise_rate) @ case.items["weight"]
    site_state["slots_used"] = 1
    depot_state = np.zeros(len(case.depots), layout.DEPOT_STATE)
    depot_state["first_vehicle"] = NONE
    depot_state["room"] = case.depots["capacity"]

    return Work(
        nodes=nodes,
        times=np.zeros(len(nodes) if case.timed else 0, layout.TIMES),
        cargo=np.zeros((slots, items)),
        trips=trip_table,
        trip_order=np.arange(trips, dtype=np.int32),
        vehicles=np.zeros(vehicles, layout.VEHICLE),
        vehicle_order=np.arange(vehicles, dtype=np.int32),
        stale=np.empty(vehicles, np.int32),
        in_use=np.zeros(len(case.kinds), np.int64),
        site_state=site_state,
        depot_state=depot_state,
        delivered=np.zeros((sites, items)),
        stock=stock.copy(),
        supply=stock[task.opened].sum(axis=0),
        trip_exposure=np.zeros((trips, len(case.most_exposure))),
        trip_guards=_guards(case, trips, 2),
        depot_guards=_guards(case, len(case.depots), 1 + items),
        visit_rise=np.zeros((slots * guarded, 2)),
        depot_rise=np.zeros((len(case.depots) * guarded, 1 + items, sites)),
        unguarded=np.empty(trips, np.int32),
        largest=np.empty(int(case.gamma) + 1),
        margins=np.zeros(3 + items, layout.GUARD),
        begun=np.full(len(case.kinds), NONE),
        column_count=np.zeros(len(case.column_start) - 1, np.int64),
        row_value=row_value.copy(),
        # A visit is moved, removed, added and topped up at most twice each in an iteration.
        journal=np.empty(8 * slots * (items + 1), layout.CHANGE),
        pool=np.empty(sites, np.int32),
        pool_key=np.empty(sites),
        cut=np.empty(trips, np.int32),
        openings=np.empty(len(nodes), np.int32),
        string=np.empty(LONGEST_STRING, np.int32),
        string_cargo=np.empty((LONGEST_STRING, items)),
        short=np.empty(sites, np.int32),
        want=np.zeros(items),
        useful=np.zeros(len(case.kinds), bool),
        take=np.zeros(items),
        item_order=np.arange(items),
        least_fill=np.empty(int(case.group.max(initial=NONE)) + 1),
        fines=np.tile(task.first_fine * np.append(case.items["bulk"], 1), (len(stock), 1)),
        prices=prices.copy(),
        scores=np.zeros(2, layout.SCORE),
        saved_visits=np.empty((2, slots), layout.VISIT),
        saved_amounts=np.empty((2, slots, items)),
        shortage=float(task.demand.sum(axis=0) @ case.items["price"]),
        missing=float((task.demand * case.worth).sum())
        if case.relief
        else float(task.demand.any(axis=1).sum()),
        deficit=float(task.floor.sum(axis=0) @ case.items["bulk"]),
        broken=float(
            np.maximum(0, np.maximum(case.row_lower - row_value, row_value - case.row_upper)).sum()
        ),
    )


def _guards(case: Case, holders: int, limits: int) -> Array:
    guards = np.zeros((holders * (case.gamma > 0), limits), layout.GUARD)
    guards["inner"] = 0.0 if case.gamma >= 1 else np.inf
    return guards
