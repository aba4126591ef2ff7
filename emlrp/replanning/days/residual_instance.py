"""What some fixed trips leave of an operation, as a case of its own over the same days.

Each vehicle that has a name is a type of its own, whose hours begin once its fixed trips are over.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import count
from typing import NamedTuple

import numpy as np

from emlrp.checker.days.timetable import VehicleClock
from emlrp.checker.replanned.days.history import clock_at, drive_empty
from emlrp.checker.replanned.days.ledger import ReplannedDailyLedger
from emlrp.instance import Instance, Vehicles
from emlrp.instance.apply_events import with_horizon
from emlrp.instance.goals import DailyDeprivation
from emlrp.instance.horizon import PASSED, Horizon
from emlrp.instance.parts import HOME, Floats, StockArrivals
from emlrp.plan import Plan, Route
from emlrp.solvers.spare_stock import tidy
from emlrp.tolerances import ROUNDING


class _Member(NamedTuple):
    """One vehicle or, with no name, the unused vehicles of one type."""

    name: str
    row: int
    number: float
    depot: int  # where it loads first, or -1 for any
    begins: Floats  # by day, as is the next
    ends: Floats


@dataclass(frozen=True, eq=False)
class DailyResidual:
    fixed: ReplannedDailyLedger  # the trips that have begun, and those that are to stay
    free: dict[
        str, list[Route]
    ]  # by vehicle: the trips that may change, which follow its fixed ones
    kept: list[str]  # the vehicles that may get no further trip
    max_cost: float

    @cached_property
    def instance(self) -> Instance:
        fixed, case, members = self.fixed, self.fixed.instance, self._members
        rows, arrivals, books = [m.row for m in members], self._arrivals(), fixed.books
        columns = {
            field.name: getattr(case.vehicles, field.name)[rows]
            for field in fields(case.vehicles)
            if field.name not in ("ids", "names")
        }
        columns["count"] = np.array([member.number for member in members], float)
        columns["depot"] = np.array([member.depot for member in members], np.int64)
        depots = replace(
            case.depots,
            capacity=tidy(case.depots.capacity - fixed.shipped @ case.items.weight),
            stock=arrivals.arrived[-1],
            locked_open=fixed.open,
            locked_closed=case.depots.locked_closed | (fixed.situation.failed & ~fixed.open),
        )
        so_far, own_day = case.daily_deprivation
        residual = replace(
            case,
            depots=depots,
            sites=replace(case.sites, admits=case.sites.admits[:, rows]),
            vehicles=Vehicles(tuple(f"v{row}" for row in range(len(rows))), **columns),
            settings=replace(case.settings, max_cost=self.max_cost),
            stock_arrivals=arrivals,
            inherited_goals=case.goals.after(books.met.sum(axis=0)),
            inherited_daily_deprivation=DailyDeprivation(
                so_far.after(books.met.cumsum(axis=0)), own_day.after(books.met_daily)
            ),
        )
        return with_horizon(residual, self._horizon())

    def _horizon(self) -> Horizon:
        fixed, horizon = self.fixed, self.fixed.horizon
        daily = tidy(horizon.daily - fixed.books.met_daily)
        waiting, latest = tidy(fixed.unmet_by_day - daily), horizon.latest.copy()
        daily[: horizon.day_of(fixed.situation.at)] = 0
        if not fixed.instance.settings.split_deliveries:
            for trip in fixed.dated_trips:
                for call in (call for call in trip.calls if call.place >= len(fixed.open)):
                    latest[call.day, call.place - len(fixed.open)] = PASSED
        begins = np.reshape([m.begins for m in self._members], (-1, horizon.days)).T
        ends = np.reshape([m.ends for m in self._members], (-1, horizon.days)).T
        return replace(
            horizon, daily=daily, waiting=waiting, waiting_low=waiting, waiting_high=waiting,
            latest=latest, begins=begins, ends=ends,
        )  # fmt: skip

    def _arrivals(self) -> StockArrivals:
        """Return the stock that is spare from each arrival and each morning on."""
        fixed, case, mornings = self.fixed, self.fixed.instance, self.fixed.horizon.mornings[:-1]
        times = np.union1d(case.stock_times, mornings)
        brought = fixed.transferred.cumsum(axis=0) - fixed.transferred
        stock = case.stock_by_time[np.searchsorted(case.stock_times, times, "right") - 1]
        stock = stock + brought[np.searchsorted(mornings, times, "right") - 1]
        for trip in fixed.trips:
            first = np.searchsorted(times, fixed.loading(trip) * (1 + ROUNDING), "right") - 1
            stock[first:, trip.depot] -= trip.load
        # A deficit in the records before a count of stock no longer matters.
        past = max(np.searchsorted(times, fixed.situation.at, "right") - 1, 0)
        stock[:past], stock[:, fixed.situation.failed] = np.inf, 0
        return StockArrivals(times, tidy(np.minimum.accumulate(stock[::-1])[::-1]))

    @cached_property
    def _members(self) -> list[_Member]:
        fixed, situation, fleet = self.fixed, self.fixed.situation, self.fixed.instance.vehicles
        spare, members = fleet.count.copy(), list[_Member]()
        for name in dict.fromkeys([*fixed.vehicles, *self.free, *situation.held]):
            if name in fixed.vehicles or name not in situation.broken:
                spare[fleet.row_of(name) or 0] -= 1
            if name not in situation.broken and name not in self.kept:
                members += filter(None, [self._member(name)])
        for row in np.flatnonzero(spare > 0).tolist():
            hours = self._hours(situation.clock("", row))
            members.append(_Member("", row, spare[row], int(fleet.depot[row]), *hours))
        return [member for member in members if (member.ends > member.begins).any()]

    def _member(self, name: str) -> _Member | None:
        fixed, situation, case = self.fixed, self.fixed.situation, self.fixed.instance
        fleet, row = case.vehicles, case.vehicles.row_of(name) or 0
        planned = [case.depots.index[route.depot] for route in self.free.get(name, [])[:1]]
        if name not in fixed.vehicles:
            depot = planned[0] if planned else int(fleet.depot[row])
            return _Member(name, row, 1, depot, *self._hours(situation.clock(name, row)))
        trips, clock = fixed.vehicles[name], situation.clock(name, row)
        if trips[-1].begun:  # the ledger may have sent it home, which a further trip would undo
            trips = list(situation.history[name])
        else:
            clock = clock_at(case, row, fixed.duties[name], clock.now)
        place, home = trips[-1].places[-1], fixed.home(name)
        if fleet.reloads_anywhere[row]:
            home = -1
        elif not trips[-1].begun:
            home = trips[-1].depot
        minutes = case.time(row, place, np.arange(len(fixed.open)))
        minutes = np.where(fixed.open & ~situation.failed, minutes, np.inf)
        depot = home if home >= 0 else planned[0] if planned else int(minutes.argmin())
        if minutes[depot] == np.inf:
            return None
        if depot != place:
            drive_empty(clock, float(minutes[depot]))
        begins, ends = self._hours(clock)
        today = sum(t.vehicle == name and t.day == clock.day for t in fixed.dated_trips)
        if today >= fleet.trips[row]:
            ends[clock.day] = begins[clock.day]
        if fleet.reloads_anywhere[row] and fleet.ends[row] == HOME:  # time to get to its own home
            last = np.flatnonzero(ends > begins)[-1:]
            way = case.time(row, depot, trips[0].depot)
            ends[last] = np.maximum(ends[last] - way, begins[last])
        return _Member(name, row, 1, depot, begins, ends)

    def _hours(self, clock: VehicleClock) -> tuple[Floats, Floats]:
        """Return a vehicle's working time on each day, from its clock on."""
        horizon = self.fixed.horizon
        begins = np.clip(clock.now, horizon.begins[:, clock.row], horizon.mornings[1:])
        ends = horizon.ends[:, clock.row].copy()
        ends[clock.day] = clock.limit
        return begins, np.where(ends > begins * (1 + ROUNDING), ends, begins)

    def start(self) -> Plan:
        """Return the free trips as a plan for the residual case."""
        fleet, ids = self.instance.vehicles, self.fixed.instance.depots.ids
        routes = [
            replace(route, vehicle=fleet.name(row, 1))
            for row, member in enumerate(self._members)
            for route in self.free.get(member.name, [])
        ]
        return Plan(tuple(ids[depot] for depot in np.flatnonzero(self.fixed.open)), tuple(routes))

    def trips_of(self, plan: Plan) -> dict[str, list[Route]]:
        """Return the trips of a plan for the residual case, by vehicle of the whole operation."""
        fleet, situation = self.fixed.instance.vehicles, self.fixed.situation
        taken = {*self.fixed.vehicles, *self.free, *situation.held, *situation.broken}
        names, trips = dict[str, str](), dict[str, list[Route]]()
        for route in plan.routes:
            member = self._members[self.instance.vehicles.row_of(route.vehicle) or 0]
            if route.vehicle not in names:
                numbered = (fleet.name(member.row, number) for number in count(1))
                names[route.vehicle] = member.name or next(n for n in numbered if n not in taken)
                taken.add(names[route.vehicle])
            end = None if fleet.ends[member.row] == HOME else route.end
            name = names[route.vehicle]
            trips.setdefault(name, []).append(replace(route, vehicle=name, end=end))
        return trips
