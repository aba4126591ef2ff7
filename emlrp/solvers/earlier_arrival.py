"""A local search that lowers `total_arrival` without raising cost.

Its moves reverse a trip, move a stop within a trip, reorder a vehicle's trips, or move a trip to
another vehicle at the same depot. Each move is first screened by a lower bound on its effect, which
ignores waiting and counts only the stops that are now their site's last. The checker then drives
the vehicles that the move touches, and its times and costs decide.

The bound assumes round trips, no breaks and no hire. Where that does not hold, a second descent
tries the moves that the bound excluded.
"""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, pairwise, permutations
from typing import NamedTuple

import numpy as np

from emlrp.checker import ScenarioVerdict, Verdict, check
from emlrp.checker.ledger import Ledger, Trip, drive, exceeds
from emlrp.checker.own_constraints import OwnConstraints
from emlrp.checker.rules import broken_rules
from emlrp.instance import Instance
from emlrp.instance.parts import HOME, Floats, Ints
from emlrp.model import Model
from emlrp.objective import Objective
from emlrp.plan import Plan, Route
from emlrp.solvers.run import Run
from emlrp.solvers.spare_stock import with_stock_left
from emlrp.tolerances import ROUNDING, SUM_ERROR, TIE
from emlrp.wording import duration, share

_ALLOWANCE = 0.01  # the further cost, as a share, for which halving total arrival is reported
_TIME_SHARE = 0.04  # the most of a time limit that is kept for this search
_PERMUTED = 5  # up to this many trips, every order of a vehicle's trips is tried
_BLOCK = 200  # the stops of a trip whose moves are screened at once
_UNSCREENED = 1e12  # a margin on cost and time that lets every move through
_LEAST_REFUSALS, _REFUSALS_PER_STOP = 1000, 0.2  # after so many refused moves, the search ends


class Schedule(NamedTuple):
    """One vehicle's trips, as the checker drove them."""

    routes: list[Route]
    arrivals: list[float]  # at each stop of each trip, in real minutes
    working: list[float]  # the same in working minutes, which screening uses
    cost: float  # NaN until a move needs it


# Given a vehicle, its trips and any others that compete for its stock. None if a rule is broken.
Driver = Callable[[str, list[Route], list[Route]], Schedule | None]
Move = dict[str, list[Route]]  # the new trips of each vehicle that it touches


def seconds_needed(problem: object, time_limit: float) -> float:
    """Return the part of a time limit to leave for `sooner`, which is 0 if it does not apply."""
    if not isinstance(problem, Model) or not problem.objective.is_cost or problem.instance.horizon:
        return 0.0
    stops = len(problem.instance.sites) * max(1, len(problem.instance.scenarios))
    return min(0.02 + 2.5e-3 * stops, _TIME_SHARE * time_limit)


def sooner(
    model: Model, plan: Plan, verdict: Verdict, run: Run, kept: Collection[str] = ()
) -> tuple[Verdict, tuple[str, ...]]:
    """Return the verdict on a plan that costs no more and is no later in total, and any remark.

    `verdict` is that of `plan`, which is valid. Plans under any objective but cost, and the trips
    of the `kept` vehicles, stay as they are.
    """
    if not model.objective.is_cost or run.must_stop():
        return verdict, ()
    parts, searches = [(verdict, plan.routes)], []
    if isinstance(verdict, ScenarioVerdict):
        plan = replace(plan, scenarios=verdict.responses)
        parts = [(verdict.scenarios[each.id], each.routes) for each in plan.scenarios]
    own = any(d.family != "open" for c in model.constraints for d in c.terms)
    for part, routes in parts:
        routes = part.plan.routes if part.instance.stock_arrivals else routes  # with departures
        free, driver = part.ledger.vehicles.keys() - set(kept), _driver(part.ledger, plan.open)
        search = ArrivalSearch(part.instance, routes, driver, run, free, free, own, part.ledger)
        search.descend()
        searches.append(search)
    if any(search.moves for search in searches):
        found = [search.routes() for search in searches]
        responses = tuple(replace(r, routes=routes) for r, routes in zip(plan.scenarios, found))
        plan = replace(plan, scenarios=responses) if responses else replace(plan, routes=found[0])
        if not is_sooner(improved := check(model, plan), verdict):
            return verdict, ()
        verdict = improved
    run.record("local search", "earlier arrival", verdict.total_arrival)
    return verdict, () if plan.scenarios else _remark(model, verdict, plan, searches[0])


def is_sooner(new: Verdict, old: Verdict) -> bool:
    """Confirm a whole plan, since moves are checked one vehicle at a time."""
    return new.ok and new.total_arrival <= old.total_arrival and not exceeds(new.cost, old.cost)


def _remark(model: Model, verdict: Verdict, plan: Plan, search: "ArrivalSearch") -> tuple[str, ...]:
    spare = verdict.instance.settings.max_cost - verdict.spending
    search.allowance = max(0.0, min(_ALLOWANCE * verdict.cost, spare))
    if not search.allowance or search.refusals <= 0 or 2 * search.least_total() > search.total():
        return ()
    search.descend()
    if 2 * search.total() > verdict.total_arrival:
        return ()
    other = check(model, replace(plan, routes=search.routes()))
    saved, more = verdict.total_arrival - other.total_arrival, other.cost - verdict.cost
    if not other.ok or min(saved, more) <= 0:
        return ()
    return (
        f"For {share(more / verdict.cost)} more cost, the total arrival time would fall from "
        f"{duration(verdict.total_arrival)} to {duration(other.total_arrival)}. To plan for that, "
        f'use the objective "cost + {2 * more / saved:.2g}*arrival".',
    )


def _driver(whole: Ledger, opened: tuple[str, ...]) -> Driver:
    """Return a function that checks one vehicle's trips, with no regard to the other needs."""
    case = whole.instance
    case = replace(case, settings=replace(case.settings, shortfall=True))

    def driver(_: str, routes: list[Route], others: list[Route]) -> Schedule | None:
        left = with_stock_left(drive(case, Plan(opened, (*others,)))) if others else case
        ledger = drive(left, Plan(opened, (*routes,)), whole.protection)
        if case.stock_arrivals:  # so that no other trip takes its turn
            routes = [replace(r, departure=t.departure) for r, t in zip(routes, ledger.real_trips)]
        return schedule_of(ledger, routes)

    return driver


def schedule_of(ledger: Ledger, routes: list[Route]) -> Schedule | None:
    """Return the schedule of the one vehicle in a ledger, or None if it breaks a rule.

    `routes` hold its last stops. Any stops before those are done, and are left out.
    """
    if next(broken_rules(ledger), None):
        return None
    real, working = _arrivals(ledger.real_trips), _arrivals(ledger.trips)
    done = len(real) - sum(len(route.stops) for route in routes)
    costs = Verdict(ledger, Objective(arrival=1), OwnConstraints(ledger, ()), ()).costs
    return Schedule(
        routes, real[done:], working[done:], math.fsum((costs | {"opening": 0}).values())
    )


def _arrivals(trips: list[Trip]) -> list[float]:
    return [minute for trip in trips for minute in trip.arrivals]


@dataclass(frozen=True, eq=False)
class _Timing:
    """A trip by one type of vehicle, without waiting. Times count from the start of loading."""

    places: Ints  # the depot, the sites and the depot again
    service: Floats  # by place; loading counts as service at the first
    offsets: Floats  # the arrival at each place
    cost: float


class _Day(NamedTuple):
    """A vehicle's trips for screening. Position k is before trip k; the last is after all."""

    row: int
    timings: list[_Timing]
    weights: list[Floats]  # by trip and stop: the site's priority, if no stop there is later
    starts: Floats  # by position
    weight_after: Floats  # by position
    waiting: float  # by how much the real weighted arrivals pass those without waiting


class ArrivalSearch:
    """First-improvement descent on `total_arrival`.

    Args:
        instance: the case, for screening moves.
        routes: a valid plan's trips.
        driver: checks one vehicle's trips.
        run: its time limit and interrupt end the search.
        free: the vehicles whose trips may change.
        trading: those of `free` that may also give and take trips.
        same_type: a trip may only move to a vehicle of the same type.
        ledger: the plan as the checker drove it, which saves driving each vehicle first.
    """

    def __init__(
        self,
        instance: Instance,
        routes: Sequence[Route],
        driver: Driver,
        run: Run,
        free: Collection[str],
        trading: Collection[str],
        same_type: bool = False,
        ledger: Ledger | None = None,
    ) -> None:
        self.case, self.driver, self.run, self.same_type = instance.in_money, driver, run, same_type
        self.free, self.trading = free, trading
        self.allowance, self.moves = 0.0, 0  # the further cost that moves may add
        self.margins = np.zeros(len(instance.vehicles))  # by row: how far screening is loosened
        self.trips: dict[str, list[Route]] = {}
        for route in routes:
            self.trips.setdefault(route.vehicle, []).append(route)
        self.refusals = _LEAST_REFUSALS + _REFUSALS_PER_STOP * sum(len(r.stops) for r in routes)
        self.schedules: dict[str, Schedule] = {}
        self.last_stops: dict[int, dict[str, float]] = {}  # by site and vehicle
        self.timings: dict[tuple[int, str, tuple[int, ...]], _Timing] = {}
        self.days: dict[str, _Day] = {}
        self.settled: set[str] = set()  # vehicles with no improving move within their own trips
        for name, trips in self.trips.items():
            if ledger is not None:
                times = map(_arrivals, (ledger.real_vehicles[name], ledger.vehicles[name]))
                self._enter(name, Schedule(trips, next(times), next(times), math.nan))
            elif run.must_stop() or (schedule := driver(name, trips, [])) is None:
                self.refusals = 0
                break
            else:
                self._enter(name, schedule)

    def routes(self) -> tuple[Route, ...]:
        return tuple(route for trips in self.trips.values() for route in trips)

    def total(self) -> float:
        return self._total(self.last_stops)

    def least_total(self) -> float:
        """Return a lower bound on what any moves can reach: each site by a direct trip."""
        case, soonest = self.case, np.full(len(self.case.sites), np.inf)
        for trips in filter(None, self.trips.values()):
            depot = case.depots.index[trips[0].depot]
            sites = np.array(self._sites(trips))
            minutes = case.time(self._row(trips[0].vehicle), depot, len(case.depots) + sites)
            soonest[sites] = np.minimum(soonest[sites], minutes + case.depots.load_time[depot])
        served = np.isfinite(soonest)
        return float(case.sites.priority[served] @ np.maximum(soonest, case.sites.earliest)[served])

    def descend(self) -> None:
        """Make improving moves until none is left, or the run or the refusals are used up."""
        fleet, self.margins = self.case.vehicles, 0 * self.margins
        self._descend()
        inexact = fleet.reloads_anywhere | (fleet.ends != HOME) | (fleet.cost_per_hour > 0)
        self.margins = _UNSCREENED * (inexact | self.case.calendar.has_breaks)
        if self.margins.any():
            self._descend()

    def _descend(self) -> None:
        self.days.clear()
        self.settled.clear()
        anywhere = (self.case.vehicles.reloads_anywhere * self.margins).any()
        names, before = [name for name in self.trips if name in self.free], -1
        while self.moves > before and not self._stopped():
            before = self.moves
            for name in (name for name in names if name not in self.settled):
                while self._first_accepted(self._own_moves(name)):
                    pass
                self.settled.add(name)
            by_depot: dict[str, list[str]] = {}
            for name in (name for name in names if name in self.trading and self.trips[name]):
                by_depot.setdefault("" if anywhere else self.trips[name][-1].depot, []).append(name)
            for group in by_depot.values():
                limits = self.case.vehicles.trips[[self._row(name) for name in group]]
                for name in group if limits.max() > 1 else ():
                    while self._first_accepted(self._transfers(name, group)):
                        pass

    def _stopped(self) -> bool:
        return self.refusals <= 0 or bool(self.run.must_stop())

    def _first_accepted(self, moves: Iterator[Move]) -> bool:
        while not self._stopped() and (move := next(moves, None)):
            if self._accepted(move):
                self.moves += 1
                return True
            self.refusals -= 1
        return False

    def _accepted(self, move: Move) -> bool:
        for name in (name for name in move if math.isnan(self.schedules[name].cost)):
            alone = self.driver(name, self.trips[name], [])
            cost = alone.cost if alone else -math.inf  # which refuses every move
            self.schedules[name] = self.schedules[name]._replace(cost=cost)
        old, new = {name: self.schedules[name] for name in move}, dict[str, Schedule]()
        for name, routes in move.items():
            untimed, others = [replace(route, departure=None, end=None) for route in routes], []
            if self.case.stock_arrivals:
                others = [r for other, own in self.trips.items() if other not in move for r in own]
                others += [route for schedule in new.values() for route in schedule.routes]
            if (schedule := self.driver(name, untimed, others)) is None:
                return False
            new[name] = schedule
        before, after = (math.fsum(s.cost for s in each.values()) for each in (old, new))
        if after > before * (1 + SUM_ERROR) + self.allowance:
            return False
        sites = {site for schedule in old.values() for site in self._sites(schedule.routes)}
        total = self._total(sites)
        for name, schedule in new.items():
            self._enter(name, schedule)
        if self._total(sites) >= total * (1 - TIE):
            for name, schedule in old.items():
                self._enter(name, schedule)
            return False
        self.allowance = max(0.0, self.allowance - max(0.0, after - before))
        for name in {*move, *(name for site in sites for name in self.last_stops[site])}:
            self.days.pop(name, None)
            self.settled.discard(name)
        return True

    def _enter(self, name: str, schedule: Schedule) -> None:
        for site in self._sites(self.trips[name]) if name in self.schedules else ():
            self.last_stops[site].pop(name, None)
        self.schedules[name], self.trips[name] = schedule, schedule.routes
        for site, minute in zip(self._sites(schedule.routes), schedule.arrivals):
            self.last_stops.setdefault(site, {})[name] = minute

    def _total(self, sites: Collection[int]) -> float:
        priority = self.case.sites.priority
        return math.fsum(priority[site] * max(self.last_stops[site].values()) for site in sites)

    def _sites(self, routes: Sequence[Route]) -> list[int]:
        index = self.case.sites.index
        return [index[stop.site] for route in routes for stop in route.stops]

    def _row(self, name: str) -> int:
        return self.case.vehicles.row_of(name) or 0

    def _timing(self, row: int, route: Route) -> _Timing:
        case, sites = self.case, self._sites([route])
        if (key := (row, route.depot, tuple(sites))) not in self.timings:
            depot = case.depots.index[route.depot]
            places = np.array([depot, *(len(case.depots) + site for site in sites), depot])
            service = np.array([case.depots.load_time[depot], *case.sites.service_time[sites], 0])
            legs = places[:-1], places[1:]
            offsets = np.append(0, np.cumsum(service[:-1] + case.time(row, *legs)))
            km = float(case.distance(row, *legs).sum())
            cost = km * case.vehicles.cost_per_km[row] if km < np.inf else np.inf
            self.timings[key] = _Timing(places, service, offsets, cost)
        return self.timings[key]

    def _day(self, name: str) -> _Day:
        if name not in self.days:
            row, schedule = self._row(name), self.schedules[name]
            timings = [self._timing(row, route) for route in schedule.routes]
            flat, counted = np.zeros(len(schedule.arrivals)), set()
            for stop, site in reversed(list(enumerate(self._sites(schedule.routes)))):
                last = self.last_stops[site]
                if site not in counted and max(last, key=last.__getitem__) == name:
                    flat[stop] = self.case.sites.priority[site]
                counted.add(site)
            ends = np.cumsum([0, *(len(route.stops) for route in schedule.routes)])
            weights = [flat[first:end] for first, end in pairwise(ends)]
            starts = np.cumsum([self.case.vehicles.ready[row], *(t.offsets[-1] for t in timings)])
            least = sum(w @ (at + t.offsets[1:-1]) for w, at, t in zip(weights, starts, timings))
            real = float(flat @ schedule.working)
            waiting = max(0.0, real - least) - TIE * real  # so that a tie is no improvement
            waiting += self.margins[row]
            after = np.append(np.cumsum(flat[::-1])[::-1], 0)[ends]
            self.days[name] = _Day(row, timings, weights, starts, after, waiting)
        return self.days[name]

    def _pinned(self, name: str) -> int:
        """Return 1 if the vehicle's first trip is under way, and so must stay first."""
        start, trips = self.case.vehicles.start[self._row(name)], self.trips[name]
        return int(bool(trips) and self.case.depots.index[trips[0].depot] == start)

    def _own_moves(self, name: str) -> Iterator[Move]:
        """Yield the moves within one vehicle's trips. Some that combine several come first."""
        day, routes = self._day(name), self.trips[name]
        options = [self._resequencings(day, trip) for trip in range(len(routes))]

        def resequenced(orders: dict[int, Sequence[int]]) -> Move:
            changed = {
                trip: replace(routes[trip], stops=tuple(routes[trip].stops[k] for k in order))
                for trip, order in orders.items()
            }
            return {name: [changed.get(trip, route) for trip, route in enumerate(routes)]}

        if day.waiting > 0 and (self.case.stock_arrivals or self.margins[day.row]):
            yield {name: routes}  # without the departures that the method chose
        best = {trip: order for trip, each in enumerate(options) if (order := next(each, None))}
        if len(best) > 1:
            yield resequenced(best)
        for trip, first in best.items():
            yield from (resequenced({trip: order}) for order in chain([first], options[trip]))
        for order in _trip_orders(day, self._pinned(name)):
            yield {name: [routes[trip] for trip in order]}

    def _resequencings(self, day: _Day, trip: int) -> Iterator[Sequence[int]]:
        """Yield the orders of a trip's stops that may improve: its reversal, then single moves."""
        timing, case, row = day.timings[trip], self.case, day.row
        places, service, offsets = timing.places, timing.service, timing.offsets
        if (count := len(places) - 2) < 2:
            return
        weight = np.array([0, *day.weights[trip], day.weight_after[trip + 1]])
        rate, spare = case.vehicles.cost_per_km[row], self.allowance + SUM_ERROR * timing.cost
        spare += self.margins[row]
        back = places[:0:-1], places[-2::-1]
        waits = np.append(service[0], service[-2:0:-1]) + case.time(row, *back)
        if (
            np.isfinite(waits).all()
            and rate * case.distance(row, *back).sum() <= timing.cost + spare
        ):
            backwards = np.append(weight[-2:0:-1], weight[-1]) @ np.cumsum(waits)
            if backwards - weight @ offsets < day.waiting:
                yield range(count - 1, -1, -1)
        later = np.cumsum(weight[::-1])[::-1]
        for first in range(1, count + 1, _BLOCK) if count > 2 else ():
            # Stop i goes between places j and j + 1.
            i, j = np.arange(first, min(first + _BLOCK, count + 1))[:, None], np.arange(count + 1)
            with np.errstate(invalid="ignore"):
                added, saved = _detours(partial(case.distance, row), places, i, j)
                rows, j = np.nonzero((rate * (added - saved) <= spare) & (j != i) & (j != i - 1))
            i = rows + first
            added, saved = (x + service[i] for x in _detours(partial(case.time, row), places, i, j))
            arrival = (
                offsets[j] + service[j] + case.time(row, places[j], places[i]) - saved * (j > i)
            )
            change = added * (later[j + 1] - weight[i] * (j < i)) - saved * later[i + 1]
            change += weight[i] * (arrival - offsets[i])
            for move in _below(change, day.waiting):
                order = list(range(count))
                order.insert(j[move] - (j[move] > i[move]), order.pop(i[move] - 1))
                yield order

    def _transfers(self, name: str, group: list[str]) -> Iterator[Move]:
        """Yield the moves of one of a vehicle's trips to another vehicle of its group."""
        fleet, routes, source = self.case.vehicles, self.trips[name], self._day(name)
        takers = [
            other
            for other in group
            if other != name
            and 0 < len(self.trips[other]) < fleet.trips[self._row(other)] + self._pinned(other)
            and not (self.same_type and self._row(other) != source.row)
        ]
        if not takers:
            return
        days = [self._day(other) for other in takers]
        sizes = [len(day.starts) for day in days]
        taker = np.repeat(np.arange(len(days)), sizes)
        position = np.arange(len(taker)) - (np.cumsum(sizes) - sizes)[taker]
        starts = np.concatenate([day.starts for day in days])
        after = np.concatenate([day.weight_after for day in days])
        facts = [(d.starts[-1], d.waiting, self._pinned(n)) for d, n in zip(days, takers)]
        end, waiting, pinned = np.array(facts)[taker].T
        rows, kind = np.unique([day.row for day in days], return_inverse=True)
        kind = kind[taker]
        for trip in range(self._pinned(name), len(routes)):
            own, weights, route = source.timings[trip], source.weights[trip], routes[trip]
            removed = weights @ (source.starts[trip] + own.offsets[1:-1])
            removed += own.offsets[-1] * source.weight_after[trip + 1]
            spare = self.allowance + own.cost * (1 + SUM_ERROR)
            spare += self.margins.max()
            spare += fleet.fixed_cost[source.row] * (len(routes) == 1)
            lasts, inner = np.full(len(rows), np.nan), np.zeros(len(rows))
            for k, row in enumerate(rows.tolist()):
                timing = self._timing(row, route)
                if timing.cost <= spare and (row == source.row or self._may_carry(row, route)):
                    lasts[k], inner[k] = timing.offsets[-1], weights @ timing.offsets[1:-1]
            change = weights.sum() * starts + inner[kind] + lasts[kind] * after - removed - waiting
            fits = end + lasts[kind] <= (fleet.shift * (1 + ROUNDING) + self.margins)[rows][kind]
            for slot in _below(
                np.where(fits & (position >= pinned), change, np.inf), source.waiting
            ):
                other = takers[taker[slot]]
                taken = list(self.trips[other])
                taken.insert(position[slot], replace(route, vehicle=other))
                yield {other: taken, name: routes[:trip] + routes[trip + 1 :]}

    def _may_carry(self, row: int, route: Route) -> bool:
        """Screen a trip for another type of vehicle by its weight and its sites' access."""
        case, items = self.case, self.case.items
        loads = (pair for stop in route.stops for pair in stop.delivered.items())
        weight = sum(items.weight[items.index[item]] * quantity for item, quantity in loads)
        admitted = case.sites.admits[self._sites([route]), row].all()
        return bool(admitted and not exceeds(weight, case.vehicles.capacity[row]))


def _detours(
    length: Callable[[Ints, Ints], Floats], places: Ints, i: Ints, j: Ints
) -> tuple[Floats, Floats]:
    """Return what stop i adds between places j and j + 1, and what leaving it out saves."""
    stop = places[i]
    added, saved = (
        length(before, stop) + length(stop, after) - length(before, after)
        for before, after in ((places[j], places[j + 1]), (places[i - 1], places[i + 1]))
    )
    return added, saved


def _trip_orders(day: _Day, pinned: int) -> Iterator[list[int]]:
    """Yield the orders of a vehicle's trips that may improve. The first `pinned` stay first."""
    minutes, weights = np.diff(day.starts)[pinned:], -np.diff(day.weight_after)[pinned:]
    if (count := len(minutes)) < 2:
        return

    def promising(orders: Ints) -> Iterator[list[int]]:
        totals = (weights[orders] * np.cumsum(minutes[orders], axis=1)).sum(axis=1)
        for k in _below(totals - weights @ np.cumsum(minutes), day.waiting):
            if (np.diff(orders[k]) < 0).any():
                yield [*range(pinned), *(orders[k] + pinned).tolist()]

    if count <= _PERMUTED:
        yield from promising(np.array(list(permutations(range(count)))))
        return
    # Smith's rule is the best order if no site has two stops and no vehicle waits.
    yield from promising(np.argsort(np.arctan2(minutes, weights), kind="stable")[None])
    for trip in range(count):
        others = np.delete(np.arange(count), trip)
        column, place = np.arange(count), np.arange(count)[:, None]
        yield from promising(np.where(column == place, trip, others[column - (column >= place)]))


def _below(changes: Floats, limit: float) -> list[int]:
    """Return the positions of the changes that are below a limit, the lowest first."""
    found = np.flatnonzero(changes < limit)
    return found[np.argsort(changes[found], kind="stable")].tolist()
