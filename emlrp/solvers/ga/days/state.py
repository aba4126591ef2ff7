"""What one pass over the days has decided so far, and the timing of trips that pass a night."""

from dataclasses import dataclass, field

import numpy as np

from emlrp.instance.parts import HOME, Floats
from emlrp.plan import Plan, Route
from emlrp.solvers.ga.days.operation import Needs, Operation
from emlrp.solvers.ga.days.policy import Policy
from emlrp.tolerances import ROUNDING


@dataclass(eq=False)
class Vehicle:
    name: str
    row: int
    depot: int  # where it loads next
    day: int = -1  # on which it last worked
    free: float = 0.0  # the working minute at which it came back
    began: float = 0.0  # the first working minute of that day's duty


@dataclass(eq=False)
class Trip:
    vehicle: Vehicle
    day: int
    depot: int
    departure: float
    places: list[int]  # of its stops: depots first, then sites
    quantities: Floats  # stop x item
    end: int  # the place at which it ends
    days: list[int] = field(default_factory=list)  # of its stops


class State:
    """The trips that are decided, and the needs, stock and vehicles that they leave."""

    def __init__(self, operation: Operation, policy: Policy) -> None:
        self.operation, self.policy, case = operation, policy, operation.case
        self.today = 0
        self.needs = Needs(*np.zeros((3, *case.sites.demand.shape)))
        self.promised = np.zeros(operation.horizon.daily.shape)  # day x site x item
        self.loaded, self.transferred = np.zeros((2, *operation.supplied.shape))
        self.served = (
            np.zeros((len(case.depots), *case.sites.demand.shape))
            if operation.model.protection
            else None
        )
        self.spent = float(case.depots.open_cost @ policy.opened)
        self.vehicles: list[Vehicle] = []
        self.trips: list[Trip] = []
        self.unused = np.column_stack(
            [policy.homes, case.vehicles.count - policy.homes.sum(axis=1)]
        )

    def reserves(self, sizes: Floats) -> Floats:
        """Return depot x measure: what `budget:G` keeps free so far. `sizes` is item x measure."""
        protection = self.operation.model.protection
        if protection is None or self.served is None:
            return np.zeros((self.loaded.shape[1], sizes.shape[1]))
        rises = -np.sort(-(self.served * protection.rate) @ sizes, axis=1)
        return np.clip(protection.gamma - np.arange(rises.shape[1]), 0, 1) @ rises

    def drawn(self) -> Floats:
        """Return depot x item: by how much today's stock is less than all supplies so far."""
        net = self.loaded.sum(axis=0) - self.transferred[: self.today].sum(axis=0)
        return net + self.reserves(np.eye(net.shape[1]))

    def new_vehicle(self, row: int, depot: int, home: int) -> Vehicle:
        """Return a vehicle that has not worked yet, from those based at `home`, which may be -1."""
        self.unused[row, home] -= 1
        number = 1 + sum(vehicle.row == row for vehicle in self.vehicles)
        self.vehicles.append(Vehicle(self.operation.case.vehicles.name(row, number), row, depot))
        return self.vehicles[-1]

    def timed(self, trip: Trip) -> tuple[list[int], list[bool], int, float]:
        """Return the day of each stop and whether it is in time, and the day and minute of return.

        The day of return is -1 if the trip cannot leave today, or cannot end in the vehicle's days.
        """
        operation, vehicle, day = self.operation, trip.vehicle, self.today
        case, horizon, row = operation.case, operation.horizon, vehicle.row
        duty, first = case.vehicles.duty[row], len(case.depots)
        began = vehicle.began if vehicle.day == day else self._loading(trip)
        limit, now = min(horizon.ends[day, row], began + duty), trip.departure
        places = [trip.depot, *trip.places, trip.end]
        legs = case.time(row, places[:-1], places[1:]).tolist()
        stays = trip.quantities @ case.items.weight * 60 / case.vehicles.unload_rate[row]
        fits, days, in_time = now < limit * (1 - ROUNDING) or not sum(legs), [], []

        def work(minutes: float) -> None:
            nonlocal day, now, limit, fits
            now += minutes
            while fits and now > limit * (1 + ROUNDING):
                if fits := day + 1 < horizon.days and horizon.usable[day + 1, row]:
                    day += 1
                    now += horizon.begins[day, row] - limit
                    limit = horizon.begins[day, row] + operation.minutes[day, row]

        for place, leg, stay in zip(trip.places, legs, stays.tolist()):
            work(leg)
            punctual = True
            if place >= first:
                opens, closes = (
                    horizon.earliest[day, place - first],
                    horizon.latest[day, place - first],
                )
                if opens > closes >= 0:  # the window passes midnight
                    opens, closes = (0, closes) if now <= closes else (opens, np.inf)
                now = max(now, min(opens, limit))
                punctual = opens <= now <= closes * (1 + ROUNDING)
                stay += case.sites.service_time[place - first]
            days.append(day)
            in_time.append(bool(punctual))
            work(stay)
        work(legs[-1])
        return days, in_time, day if fits else -1, now

    def _loading(self, trip: Trip) -> float:
        closes = self.operation.horizon.closes[trip.day, trip.depot]
        wraps = self.operation.horizon.opens[trip.day, trip.depot] > closes
        loaded = trip.departure if wraps else min(trip.departure, closes)
        return float(loaded - self.operation.case.depots.load_time[trip.depot])

    def add(self, trip: Trip, back_day: int, back: float) -> None:
        """Enter a trip whose stops have their days."""
        operation, vehicle = self.operation, trip.vehicle
        case, money, row = operation.case, operation.case.in_money, vehicle.row
        first, fleet = len(case.depots), case.vehicles
        self.trips.append(trip)
        self.loaded[trip.day, trip.depot] += trip.quantities.sum(axis=0) * ~case.items.collected
        for place, day, quantities in zip(trip.places, trip.days, trip.quantities):
            if place < first:
                self.transferred[day, place] += quantities
                continue
            self.promised[day, place - first] += quantities
            if self.served is not None:
                self.served[trip.depot, place - first] += quantities
        places = [trip.depot, *trip.places, trip.end]
        km = money.distance(row, places[:-1], places[1:]).sum()
        fresh = vehicle.day < trip.day
        if fresh:
            vehicle.began = vehicle.free = self._loading(trip)
        self.spent += km * money.vehicles.cost_per_km[row]
        self.spent += (fresh + back_day - trip.day) * fleet.fixed_cost[row]
        self.spent += (back - vehicle.free) * fleet.cost_per_hour[row] / 60
        if back_day > trip.day:
            vehicle.began = operation.horizon.begins[back_day, row]
        vehicle.day, vehicle.free = back_day, back
        if trip.end < first and fleet.reloads_anywhere[row]:
            vehicle.depot = trip.end

    def end_day(self) -> None:
        self.needs, _ = self.operation.next_morning(
            self.today, self.needs, self.promised[self.today]
        )
        self.today += 1

    def trim_transfers(self) -> bool:
        """Take back, latest first, what was sent to a depot and never loaded there.

        Returns whether there was any. Only `plan` may be called afterwards.
        """
        operation, trimmed = self.operation, False
        first, items = self.loaded.shape[1:]
        reserves = self.reserves(np.eye(items))
        for trip in reversed(self.trips):
            for stop, (place, day) in enumerate(zip(trip.places, trip.days)):
                if place >= first:
                    continue
                moved = self.transferred[:, place]
                spare = operation.supplied[:, place] + (moved - self.loaded[:, place]).cumsum(
                    axis=0
                )
                spare = (spare - moved - reserves[place])[day + 1 :].min(axis=0, initial=np.inf)
                back = np.minimum(operation.rounded_down(spare), trip.quantities[stop])
                trip.quantities[stop] -= back
                self.transferred[day, place] -= back
                self.loaded[trip.day, trip.depot] -= back
                trimmed |= bool(back.any())
        return trimmed

    def plan(self) -> Plan:
        """Return the trips in the case's own ids, with the depots that they use."""
        case, routes = self.operation.case, []
        depots = case.depots.ids
        opened = case.depots.locked_open | (self.policy.opened & self.operation.rows.kept_open)
        for trip in self.trips:
            calls = [call for call in zip(trip.places, trip.quantities) if call[1].any()]
            if not calls:
                continue
            places = [trip.depot, *(place for place, _ in calls)]
            places += [trip.end] * int(case.vehicles.ends[trip.vehicle.row] != HOME)
            opened[[place for place in places if place < len(depots)]] = True
            stops = tuple(self.operation.stop(*call) for call in calls)
            departure = float(case.calendar.real(trip.departure, True))
            routes.append(
                Route(trip.vehicle.name, depots[trip.depot], stops, departure, day=trip.day + 1)
            )
        return Plan(tuple(depots[depot] for depot in np.flatnonzero(opened)), tuple(routes))
