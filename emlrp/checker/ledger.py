"""A plan driven through, trip by trip: what went where, and when."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from emlrp.checker.reserves import reserve
from emlrp.instance import Instance
from emlrp.instance.instance import ROUNDING
from emlrp.instance.parts import Bools, Floats, Ints
from emlrp.instance.planning import Protection
from emlrp.plan import Plan, Revision, Route, Stop


class Violation(NamedTuple):
    rule: str
    message: str

    def __str__(self) -> str:
        return self.message


def exceeds(amount: Any, limit: Any) -> Any:
    """By more than the rounding of decimals explains."""
    return amount > limit * (1 + ROUNDING)


@dataclass(frozen=True, eq=False)
class Trip:
    """A route by table rows, with its timetable."""

    vehicle: str
    number: int  # among its vehicle's trips, from 1
    row: int
    depot: int
    sites: list[int]
    places: list[int]  # the depot, the sites and the depot again
    delivered: Floats  # stop x item
    arrivals: list[float]
    departure: float
    back: float
    legs: list[float]  # kilometres

    @property
    def label(self) -> str:
        return f"{self.vehicle}, trip {self.number}"

    @cached_property
    def load(self) -> Floats:
        """By item."""
        return self.delivered.sum(axis=0)

    @property
    def distance(self) -> float:
        return math.fsum(self.legs)

    @property
    def free(self) -> float:
        """When its vehicle could load again."""
        return self.back

    @property
    def begun(self) -> bool:
        """True if loading had begun by the plan's last replan."""
        return False


@dataclass(eq=False)
class Ledger:
    instance: Instance
    open: Bools
    received: Floats  # site x item
    shipped: Floats  # depot x item
    last_delivery: Floats  # by site
    trips: list[Trip] = field(default_factory=list)
    vehicles: dict[str, list[Trip]] = field(default_factory=dict)
    unreadable: list[Violation] = field(default_factory=list)  # parts left out of the totals
    protection: Protection | None = None
    revisions: tuple[Revision, ...] = ()

    @property
    def failed(self) -> Bools:
        """The open depots that can ship nothing more."""
        return self.open & (self.instance.depots.capacity == 0)

    @staticmethod
    def empty(instance: Instance, protection: Protection | None = None) -> "Ledger":
        depots, sites = instance.depots, instance.sites
        return Ledger(
            instance,
            open=np.zeros(len(depots), bool),
            received=np.zeros(sites.demand.shape),
            shipped=np.zeros(depots.stock.shape),
            last_delivery=np.zeros(len(sites)),
            protection=protection,
        )

    def enter(self, trip: Trip) -> None:
        self.vehicles.setdefault(trip.vehicle, []).append(trip)
        self.trips.append(trip)
        self.shipped[trip.depot] += trip.load
        np.add.at(self.received, trip.sites, trip.delivered)
        np.maximum.at(self.last_delivery, trip.sites, trip.arrivals)

    def bases(self, vehicle: str) -> list[int]:
        """Return the depots at which a vehicle has yet to load."""
        return sorted({trip.depot for trip in self.vehicles[vehicle] if not trip.begun})

    def home(self, vehicle: str) -> int:
        """Return the depot at which a vehicle must load, or -1 for any."""
        return int(self.instance.vehicles.depot[self.vehicles[vehicle][0].row])

    def due_back(self, vehicle: str) -> float:
        """Return the minute by which a vehicle must have ended its last trip."""
        return float(self.instance.vehicles.shift[self.vehicles[vehicle][0].row])

    @property
    def stops_allowed(self) -> Ints:
        """The most stops at each site, where deliveries may not be split."""
        return np.ones(len(self.received), np.int64)

    @cached_property
    def stops(self) -> Ints:
        """How many, by site."""
        visited = [site for trip in self.trips for site in trip.sites]
        return np.bincount(visited, minlength=len(self.received))

    @cached_property
    def reserved(self) -> Floats:
        """Depot x (weight, then each item): what a protected plan keeps beyond its shipments."""
        weight = self.instance.items.weight
        sizes = np.column_stack([weight, np.eye(len(weight))])
        reserved = np.zeros((len(self.open), sizes.shape[1]))
        for depot in {trip.depot for trip in self.trips} if self.protection else ():
            own = [trip for trip in self.trips if trip.depot == depot]
            reserved[depot] = reserve(self.protection, own, sizes)
        return reserved

    def spare(self, trip: Trip) -> Floats:
        """The weight and the volume that a trip of a protected plan must keep free."""
        items = self.instance.items
        return reserve(self.protection, [trip], np.column_stack([items.weight, items.volume]))

    @cached_property
    def unmet(self) -> Floats:
        """Site x item."""
        demand = self.instance.sites.demand
        return np.where(exceeds(demand, self.received), demand - self.received, 0.0)

    @property
    def met(self) -> Floats:
        """Site x item: the part of each need that is met."""
        return self.instance.sites.demand - self.unmet

    @cached_property
    def fleet_used(self) -> Floats:
        """How many vehicles of each row."""
        rows = [trips[0].row for trips in self.vehicles.values()]
        return np.bincount(rows, minlength=len(self.instance.vehicles)).astype(float)

    @property
    def opening_cost(self) -> float:
        return math.fsum(self.instance.depots.open_cost[self.open])


def drive(instance: Instance, plan: Plan, protection: Protection | None = None) -> Ledger:
    depots, ledger = instance.depots, Ledger.empty(instance, protection)
    for name in map(str, plan.open):
        if name in depots.index:
            ledger.open[depots.index[name]] = True
        else:
            _unknown(ledger, "open", "depot", name)
    for route in plan.routes:
        _drive_route(ledger, route)
    return ledger


def _drive_route(ledger: Ledger, route: Route) -> None:
    instance = ledger.instance
    row, depot = (
        instance.vehicles.row_of(route.vehicle),
        instance.depots.index.get(str(route.depot)),
    )
    if row is None:
        _unknown(ledger, f"a trip from {route.depot}", "vehicle", route.vehicle)
    if depot is None:
        _unknown(ledger, route.vehicle, "depot", route.depot)
    sites, delivered = _deliveries(ledger, route)
    if row is None or depot is None:
        return
    earlier = ledger.vehicles.get(route.vehicle, [])
    places = [depot, *(len(instance.depots) + site for site in sites), depot]
    legs = np.array(places[:-1]), np.array(places[1:])
    departure = (earlier[-1].back if earlier else 0.0) + float(instance.depots.load_time[depot])
    arrivals, back = timetable(instance, sites, departure, instance.time(row, *legs).tolist())
    trip = Trip(
        route.vehicle, len(earlier) + 1, row, depot, sites, places, delivered,
        arrivals, departure, back, instance.distance(row, *legs).tolist(),
    )  # fmt: skip
    ledger.enter(trip)


def timetable(
    instance: Instance, sites: list[int], now: float, minutes: list[float]
) -> tuple[list[float], float]:
    arrivals = []
    for site, leg in zip(sites, minutes):
        now = max(now + leg, float(instance.sites.earliest[site]))
        arrivals.append(now)
        now += float(instance.sites.service_time[site])
    return arrivals, now + minutes[-1]


def _deliveries(ledger: Ledger, route: Route) -> tuple[list[int], Floats]:
    index = ledger.instance.sites.index
    sites, quantities = [], []
    for stop in route.stops:
        if str(stop.site) in index:
            sites.append(index[str(stop.site)])
            quantities.append(_quantities(ledger, route, stop))
        else:
            _unknown(ledger, route.vehicle, "site", stop.site)
    return sites, np.array(quantities, float).reshape(len(sites), len(ledger.instance.items))


def _quantities(ledger: Ledger, route: Route, stop: Stop) -> list[float]:
    index = ledger.instance.items.index
    quantities = [0.0] * len(index)
    where = f"{route.vehicle} at {stop.site}"
    for item, quantity in stop.delivered.items():
        if item not in index:
            _unknown(ledger, where, "item", item)
        elif isinstance(quantity, Real) and 0 <= float(quantity) < math.inf:
            quantities[index[item]] = float(quantity)
        else:
            message = f"{where}: {quantity!r} is not a quantity of {item}"
            ledger.unreadable.append(Violation("quantity", message))
    return quantities


def _unknown(ledger: Ledger, where: str, kind: str, name: str) -> None:
    ledger.unreadable.append(Violation("unknown_id", f"{where}: the case has no {kind} {name!r}"))
