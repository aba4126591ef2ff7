"""The best plan of a tiny case, by trying every stop and every whole quantity.

It shares no logic with the model or the checker, and assumes no triangle inequality, no cap on
trips and no limit on stops. Only results that are no better in any respect are merged.
Cases with rules of the clock, or with `budget:G`, are enumerated by `brute_force_clock`.
"""

import math
from collections import defaultdict
from itertools import product
from operator import add, le
from typing import NamedTuple

import brute_force_clock
import numpy as np
from brute_force_clock import keep

EPS = 1e-9


class Best(NamedTuple):
    below_min_share: float
    shortage: float
    unfairness: float
    objective: float
    cost: float


def size(model):
    """The number of ways to fill the demands, which is what the work grows with."""
    return int(np.prod(model.instance.sites.demand + 1))


def best(model, weights=None):
    """None if the case has no plan. `weights` are those of a scenario's needs in deprivation."""
    goal = model.objective
    ranked = [
        Best(*short, goal.cost * cost + goal.arrival * arrival + goal.latest * latest, cost)
        for *short, cost, arrival, latest in outcomes(model, weights)
    ]
    return min(ranked, key=lambda row: [round(x, 9) for x in row], default=None)


def need_weights(worlds, chances):
    """Scenario x site x item: the weight of each need in deprivation."""
    sites, items = worlds[0].sites, worlds[0].items
    demand = np.array([world.sites.demand for world in worlds])
    weights = np.zeros(demand.shape)
    for k, s, i in np.argwhere(demand):
        share = demand[k, s, i] / (chances @ demand[:, :, i].sum(axis=1))
        weights[k, s, i] = sites.priority[s] * items.priority[i] * share
        if not np.isnan(sites.people).any():
            weights[k, s, i] *= chances @ (demand[:, :, i] > 0) @ sites.people / sites.people.sum()
    return weights / (chances @ weights.sum(axis=(1, 2)) or 1)


def _shortage(case, got, unpriced, weights):
    """The fill missing below `min_share`, and deprivation or unmet weight."""
    sites, settings, below, lost = case.sites, case.settings, 0.0, 0.0
    for s, i in np.argwhere(sites.demand * unpriced):
        fill, stock = got[s, i] / sites.demand[s, i], case.depots.stock[~case.depots.locked_closed]
        below += max(
            min(settings.min_share, stock[:, i].sum() / sites.demand[:, i].sum()) - fill, 0
        )
        if settings.shortage == "weight":
            lost += sites.priority[s] * case.items.weight[i] * (sites.demand[s, i] - got[s, i])
        else:
            loss = np.interp(fill, [0, 0.1, 0.25, 0.5, 1], [1, 0.5, 0.3125, 0.15625, 0])
            lost += weights[s, i] * loss
    return below, lost


def outcomes(model, weights=None):
    """The three shortage goals, cost, total arrival and latest, of plans that include the best."""
    case = model.instance
    weights = need_weights([case], np.ones(1))[0] if weights is None else weights
    sites, items, settings = case.sites, case.items, case.settings
    timed = model.objective.arrival or model.objective.latest
    priced = ~np.isnan(items.shortage_cost) & (not timed)
    if brute_force_clock.is_needed(model):
        reachable, fleets = (
            brute_force_clock.reachable(case),
            brute_force_clock.fleets(model, timed),
        )
    else:
        reachable, fleets = _reachable(case), _fleets(model, timed)
    counted = reachable & (sites.demand > 0) & ~priced
    for (got, _, _, depots, made), options in fleets.items():
        short = sites.demand - np.reshape(got, sites.demand.shape)
        opening = min(_openings(model, depots, made), default=None)
        if opening is None or (short.any() and not settings.shortfall):
            continue
        fills = defaultdict(lambda: 1.0)
        for s, i in np.argwhere(counted):
            group = i, sites.priority[s]
            fills[group] = min(fills[group], 1 - short[s, i] / sites.demand[s, i])
        lost = _shortage(case, sites.demand - short, ~priced, weights)
        unfairness = sum(1 - fill for fill in fills.values())
        fixed = opening + short.sum(axis=0)[priced] @ items.shortage_cost[priced]
        for cost, *last in options:
            if opening + cost <= settings.max_cost + EPS:
                yield *lost, unfairness, fixed + cost, sites.priority @ last, max(last)


def _openings(model, busy, made):
    depots, settings = model.instance.depots, model.instance.settings
    for bits in product((False, True), repeat=len(depots)):
        is_open = np.array(bits)
        true = made | {("open", (d,)) for d in np.flatnonzero(is_open)}
        totals = [sum(c for d, c in rule.terms.items() if d in true) for rule in model.constraints]
        if (
            all(is_open[d] for d in busy)
            and (is_open >= depots.locked_open).all()
            and not (is_open & depots.locked_closed).any()
            and is_open.sum() <= settings.max_depots
            and depots.open_cost @ is_open <= settings.budget + EPS
            and all(r.lower - EPS <= t <= r.upper + EPS for r, t in zip(model.constraints, totals))
        ):
            yield depots.open_cost @ is_open


def _bases(case):
    fleet = case.vehicles
    return [
        (row, depot)
        for depot, row in product(range(len(case.depots)), range(len(fleet)))
        if fleet.depot[row] in (-1, depot) and not case.depots.locked_closed[depot]
        if fleet.count[row] and fleet.trips[row]
    ]


def _reachable(case):
    reached = np.zeros(case.sites.demand.shape, bool)
    for (row, depot), site in product(_bases(case), range(len(case.sites))):
        place = len(case.depots) + site
        there = case.depots.load_time[depot] + case.time(row, depot, place)
        there = max(there, case.sites.earliest[site])
        back = there + case.sites.service_time[site] + case.time(row, place, depot)
        in_time = there <= case.sites.latest[site] + EPS and back <= case.vehicles.shift[row] + EPS
        if in_time and back < math.inf and case.sites.admits[site, row]:
            reached[site] |= case.vehicles.carries[row]
    return reached


def _fleets(model, timed):
    """Add one vehicle's day after another. A state is (received, shipped, used, depots, made)."""
    case = model.instance
    count, (n, k) = case.vehicles.count, case.sites.demand.shape
    demand, named = (
        case.sites.demand.ravel().tolist(),
        {d for c in model.constraints for d in c.terms},
    )
    nothing = (0,) * (n * k)
    table = defaultdict(list)
    table[nothing, (), (0,) * len(count), frozenset(), frozenset()] = [(0.0,) * (n + 1)]
    for row, depot in _bases(case):
        days = _days(case, row, depot, timed)
        waiting = [(key, merits) for key, options in table.items() for merits in options]
        while waiting:
            (got, shipped, used, depots, made), merits = waiting.pop()
            if used[row] >= count[row]:
                continue
            used = tuple(u + (r == row and count[r] < math.inf) for r, u in enumerate(used))
            before = shipped if depot in depots else (0,) * k
            for brought, options in days.items():
                total = tuple(map(add, got, brought))
                if not all(map(le, total, demand)):
                    continue
                stops = [s for s in range(n) if any(brought[s * k : s * k + k])]
                again = any(any(got[s * k : s * k + k]) for s in stops)
                out = tuple(before[i] + sum(brought[i::k]) for i in range(k))
                if (again and not case.settings.split_deliveries) or not _holds(case, depot, out):
                    continue
                does = {("departs", (row, depot))}
                does |= {d for s in stops for d in (("serves", (row, s)), ("assign", (s, depot)))}
                key = total, out, used, depots | {depot}, made | (does & named)
                for cost, *last in options:
                    both = (merits[0] + cost, *map(max, merits[1:], last))
                    if keep(table, key, both):
                        waiting.append((key, both))
    return table


def _holds(case, depot, shipped):
    light = case.items.weight @ shipped <= case.depots.capacity[depot] + EPS
    return light and all(map(le, shipped, case.depots.stock[depot]))


def _days(case, row, depot, timed):
    """What one vehicle can deliver -> its cost and the time of its last stop at each site."""
    sites, fleet, (n, k) = case.sites, case.vehicles, case.sites.demand.shape
    days, seen = defaultdict(list), defaultdict(list)

    def leg(origin, destination):
        km = float(case.distance(row, origin, destination))
        return km * fleet.cost_per_km[row], float(case.time(row, origin, destination))

    def go_on(here, got, load, trips, cost, now, last):
        if not keep(seen, (here, got, load, trips), (cost, now, *last)):
            return
        if here != depot:
            price, minutes = leg(here, depot)
            if now + minutes <= fleet.shift[row] + EPS and minutes < math.inf:
                keep(days, got, (cost + price, *last))
                if trips > 1:
                    ready = now + minutes + case.depots.load_time[depot]
                    go_on(depot, got, (0,) * k, trips - 1, cost + price, ready, last)
        for site in range(n):
            place, had = len(case.depots) + site, got[site * k : site * k + k]
            price, minutes = leg(here, place)
            arrival = max(now + minutes, sites.earliest[site])
            barred = not sites.admits[site, row] or (
                any(had) and not case.settings.split_deliveries
            )
            if place == here or barred or minutes == math.inf or arrival > sites.latest[site] + EPS:
                continue
            wanted = (sites.demand[site] - had) * fleet.carries[row]
            for drop in product(*(range(int(most) + 1) for most in wanted)):
                aboard = tuple(map(add, load, drop))
                if (
                    any(drop)
                    and (
                        case.items.weight @ drop >= case.settings.min_drop - EPS
                        or drop == tuple(sites.demand[site])
                    )
                    and case.items.weight @ aboard <= fleet.capacity[row] + EPS
                    and case.items.volume @ aboard <= fleet.volume[row] + EPS
                ):
                    more = got[: site * k] + tuple(map(add, had, drop)) + got[site * k + k :]
                    times = (*last[:site], arrival if timed else 0.0, *last[site + 1 :])
                    leaves = arrival + sites.service_time[site]
                    go_on(place, more, aboard, trips, cost + price, leaves, times)

    ready, fixed = case.depots.load_time[depot], fleet.fixed_cost[row]
    go_on(depot, (0,) * (n * k), (0,) * k, fleet.trips[row], fixed, ready, (0.0,) * n)
    return days
