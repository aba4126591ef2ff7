"""Brute force under the rules of the clock, by trying every trip and every starting time.

All times of the case must be multiples of `STEP`, so that some best timetable has such times too.
A trip may stop at a site any number of times. Nothing here uses the model, the checker or the
calendar.
"""

import math
from collections import defaultdict
from functools import cache
from itertools import product
from operator import add, le

import numpy as np

from emlrp.instance.features import BASIC, named
from emlrp.instance.parts import ANYWHERE, HOME

STEP, EPS, DAYS = 10, 1e-9, 30


def is_needed(model):
    earlier = BASIC | named("MIN_SHARE MIN_DROP MAX_COST")
    return bool(model.instance.features - earlier or model.protection)


def keep(table, key, merits):
    """Add the merits under the key, unless some there are as good in every respect."""
    rivals = table[key]
    if any(all(map(le, rival, merits)) for rival in rivals):
        return False
    rivals[:] = [rival for rival in rivals if not all(map(le, merits, rival))] + [merits]
    return True


@cache
def _worked(start, hours):
    """The real minute, from the start, at which each working minute begins, and its day."""

    def minute(text):
        hour, rest = text.split(":")
        return 60 * int(hour) + int(rest)

    periods = [[*map(minute, part.split("-"))] for part in (hours or "0:00-24:00").split(";")]
    first = minute(start or "0:00")
    clock = [m for m in range(first, DAYS * 1440) if any(a <= m % 1440 < b for a, b in periods)]
    return [m - first for m in clock], [m // 1440 for m in clock]


def _drive(case, row, departure, sites, legs, stays):
    """The arrivals and the end of the first trip from `departure` on that is not cut by a break."""
    real, day = _worked(case.settings.start, case.settings.hours)
    flies, overnight = case.vehicles.flies[row], case.vehicles.overnight[row]
    for leaves in range(round(departure), round(departure) + 1440, STEP):
        now, arrivals = leaves, []
        for site, leg, stay in zip(sites, legs, stays):
            arrivals.append(round(max(now + leg, case.sites.earliest[site])))
            now = arrivals[-1] + stay
        back = round(now + legs[-1])
        if back > case.vehicles.shift[row] or any(
            map(float.__lt__, _deadlines(case, sites), arrivals)
        ):
            return None
        last = max(back - 1, leaves)
        paused = flies and real[last] - real[leaves] > last - leaves
        if not (paused or (not overnight and day[last] != day[leaves])):
            return arrivals, back
    return None


def _deadlines(case, sites):
    return [float(case.sites.latest[site]) for site in sites]


def _homes(case, row):
    fleet, usable = case.vehicles, np.flatnonzero(~case.depots.locked_closed).tolist()
    return [
        d for d in usable if fleet.depot[row] in (-1, d) and fleet.count[row] * fleet.trips[row]
    ]


def reachable(case):
    """Site x item: a direct trip to the nearest end could be made, but for stock and unloading."""
    fleet, depots, sites = case.vehicles, case.depots, case.sites
    reached, usable = np.zeros(sites.demand.shape, bool), np.flatnonzero(~depots.locked_closed)
    for row, site in product(range(len(fleet)), range(len(sites))):
        place, homes = len(depots) + site, _homes(case, row)
        for depot in (
            usable if homes and fleet.reloads_anywhere[row] and fleet.trips[row] > 1 else homes
        ):
            ends = (
                [depot]
                if fleet.ends[row] == HOME and not fleet.reloads_anywhere[row]
                else [*usable]
            )
            if fleet.ends[row] == ANYWHERE and sites.demand[site, ~case.items.collected].any():
                ends.append(place)
            legs = [case.time(row, depot, place), case.time(row, place, ends).min()]
            km = case.distance(row, depot, place) + case.distance(row, place, ends).min()
            loaded = max(fleet.ready[row], depots.opens[depot]) + depots.load_time[depot]
            stays, departure = [sites.service_time[site]], max(loaded, sites.release[site])
            if (
                sites.admits[site, row]
                and loaded <= depots.closes[depot]
                and km <= fleet.range[row] + EPS
                and depots.load_time[depot] + sum(legs) + stays[0] <= fleet.duty[row] + EPS
                and _drive(case, row, departure, [site], legs, stays)
            ):
                reached[site] |= fleet.carries[row]
    return reached


def _trips(model, row):
    """Every list of (site, drop) that fits a vehicle, by the total that it gives each site."""
    case, found = model.instance, defaultdict(list)
    demand, items, settings = case.sites.demand, case.items, case.settings
    brought = ~items.collected

    def fits(stops, got):
        aboard = [got.sum(axis=0) @ (items.weight * brought)]
        for _, drop in stops:
            aboard.append(aboard[-1] + drop @ np.where(brought, -items.weight, 1))
        reserve = 0
        if model.protection:
            high, gamma = case.sites.demand_high, model.uncertainty.demand.gamma
            rises = sorted(got * (high - demand) / np.maximum(demand, 1) @ items.weight)[::-1]
            reserve = sum(rise * min(max(gamma - k, 0), 1) for k, rise in enumerate(rises))
        bulky = got.sum(axis=0) @ (items.volume * brought) > case.vehicles.volume[row] + EPS
        return not bulky and max(aboard) + reserve <= case.vehicles.capacity[row] + EPS

    def go_on(stops, got):
        for site in np.flatnonzero(case.sites.admits[:, row]).tolist():
            if (stops and stops[-1][0] == site) or (
                got[site].any() and not settings.split_deliveries
            ):
                continue
            wanted = (demand[site] - got[site]) * case.vehicles.carries[row]
            for drop in map(np.array, product(*(range(int(most) + 1) for most in wanted))):
                weight, whole = (
                    drop @ (items.weight * brought),
                    (drop == demand[site])[brought].all(),
                )
                small = drop[brought].any() and weight < settings.min_drop - EPS and not whole
                more, longer = got.copy(), [*stops, (site, drop)]
                more[site] += drop
                if drop.any() and not small and fits(longer, more):
                    found[tuple(more.ravel().tolist())].append(longer)
                    go_on(longer, more)

    go_on([], np.zeros(demand.shape, int))
    return found


class _Vehicle:
    """Lists all that one vehicle of a row can do. `drawn` is depot x stock arrival x item."""

    def __init__(self, model, row, timed):
        self.case, self.row, self.timed = model.instance, row, timed
        self.named = {decision for rule in model.constraints for decision in rule.terms}
        self.trips, self.found = _trips(model, row), defaultdict(list)
        self.options = cache(self._options)

    def journeys(self):
        case, fleet, row = self.case, self.case.vehicles, self.row
        waits = (case.sites.earliest, case.sites.release, case.depots.opens, case.stock_times)
        last = max(fleet.ready[row], *map(max, waits)) + 150 * bool(case.settings.start)
        last = last if fleet.duty[row] < math.inf or fleet.cost_per_hour[row] else fleet.ready[row]
        for home in _homes(case, row):
            for start in range(round(fleet.ready[row]), round(last) + 1, STEP):
                merits = (fleet.fixed_cost[row], start, *(0,) * len(case.sites))
                state = home, *nothing(case), frozenset([home]), frozenset(), fleet.trips[row]
                self._go_on(defaultdict(list), home, start, state, merits)
        return self.found

    def _go_on(self, seen, home, start, state, merits):
        if not keep(seen, state, merits):
            return
        case, fleet, row = self.case, self.case.vehicles, self.row
        (depot, got, drawn, depots, made, trips), (cost, now, *last) = state, merits
        for brought in self.trips:
            if (total := joined(case, got, brought)) is None:
                continue
            for (end, draws, does), options in self.options(depot, brought, now).items():
                if not in_stock(case, both := tuple(map(add, drawn, draws))):
                    continue
                key = total, both, depots | {end} - {None}, made | does
                for price, back, *arrivals in options:
                    if back - start > fleet.duty[row]:
                        continue
                    times, hire = tuple(map(max, last, arrivals)), fleet.cost_per_hour[row] / 60
                    if fleet.ends[row] != HOME or end == home:
                        keep(self.found, key, (cost + price + hire * (back - start), *times))
                    if (
                        trips > 1
                        and end is not None
                        and (end == depot or fleet.reloads_anywhere[row])
                    ):
                        self._go_on(
                            seen, home, start, (end, *key, trips - 1), (cost + price, back, *times)
                        )

    def _options(self, depot, brought, now):
        """The cost, return and arrivals of trips that bring this, by end, stock and decisions."""
        case, fleet, row, depots = self.case, self.case.vehicles, self.row, self.case.depots
        real, _ = _worked(case.settings.start, case.settings.hours)
        got, found = np.reshape(brought, case.sites.demand.shape), defaultdict(list)
        served = np.flatnonzero(got.any(axis=1)).tolist()
        does = {("departs", (row, depot))}
        does |= {d for s in served for d in (("serves", (row, s)), ("assign", (s, depot)))}
        ends = np.flatnonzero(~depots.locked_closed).tolist()
        ends += [None] * int(fleet.ends[row] == ANYWHERE and not got[:, case.items.collected].any())
        limited = min(depots.capacity[depot], case.stock_by_time[0, depot].min()) < math.inf
        for (wave, stocked), end, stops in product(
            enumerate(case.stock_times), ends, self.trips[brought]
        ):
            draws = np.zeros((len(depots), len(case.stock_times), len(case.items)), int)
            draws[depot, wave:] = got.sum(axis=0) * ~case.items.collected * limited
            sites = [site for site, _ in stops]
            places = [depot, *(len(depots) + site for site in sites)]
            places.append(places[-1] if end is None else end)
            km = case.distance(row, places[:-1], places[1:]).sum()
            loaded = max(now, stocked, depots.opens[depot]) + depots.load_time[depot]
            if loaded > depots.closes[depot] or km > min(fleet.range[row] + EPS, 1e300):
                continue
            pace = case.items.weight * 60 / fleet.unload_rate[row]
            stays = [case.sites.service_time[site] + drop @ pace for site, drop in stops]
            legs, departure = (
                case.time(row, places[:-1], places[1:]),
                max(loaded, *case.sites.release[sites]),
            )
            if not (times := _drive(case, row, departure, sites, legs, stays)):
                continue
            last = [0] * len(case.sites)
            for site, time in zip(sites, times[0]) if self.timed else ():
                last[site] = real[time] if time <= case.sites.earliest[site] else real[time - 1] + 1
            key = end, tuple(draws.ravel().tolist()), frozenset(does & self.named)
            keep(found, key, (km * fleet.cost_per_km[row], times[1], *last))
        return found


def nothing(case):
    """What is received, and what is drawn from stock, before any trip."""
    return (0,) * case.sites.demand.size, (0,) * case.stock_by_time.size


@cache
def joined(case, got, more):
    """The sum of two sets of deliveries, or None if it is too much or is a forbidden split."""
    got, more = (np.reshape(each, case.sites.demand.shape) for each in (got, more))
    split = (got.any(axis=1) & more.any(axis=1)).any() and not case.settings.split_deliveries
    return (
        None
        if split or (got + more > case.sites.demand).any()
        else tuple((got + more).ravel().tolist())
    )


@cache
def in_stock(case, drawn):
    drawn = np.reshape(drawn, (len(case.depots), len(case.stock_times), -1))
    arrived = (drawn <= case.stock_by_time.swapaxes(0, 1)).all()
    return arrived and (drawn[:, -1] @ case.items.weight <= case.depots.capacity + EPS).all()


def fleets(model, timed):
    """Add one vehicle after another. A state is (received, drawn, used, depots, decisions)."""
    case, table = model.instance, defaultdict(list)
    count, unlimited = (
        case.vehicles.count,
        np.isinf([*case.depots.capacity, *case.depots.stock.flat]),
    )
    assert unlimited.all() or not model.protection, "reserves at depots are not enumerated"
    table[*nothing(case), (0,) * len(count), frozenset(), frozenset()] = [
        (0.0,) * (len(case.sites) + 1)
    ]
    for row in range(len(count)):
        journeys = _Vehicle(model, row, timed).journeys()
        waiting = [(key, merits) for key, options in table.items() for merits in options]
        while waiting:
            (got, drawn, used, depots, made), merits = waiting.pop()
            if used[row] >= count[row]:
                continue
            used = tuple(u + (r == row and count[r] < math.inf) for r, u in enumerate(used))
            for (brought, draws, visited, does), options in journeys.items():
                if (total := joined(case, got, brought)) is None:
                    continue
                if not in_stock(case, both := tuple(map(add, drawn, draws))):
                    continue
                key = total, both, used, depots | visited, made | does
                for cost, *last in options:
                    if keep(table, key, new := (merits[0] + cost, *map(max, merits[1:], last))):
                        waiting.append((key, new))
    return table
