"""The state of the day at a replan: the case as events have left it, and what is done."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from emlrp.checker.ledger import Ledger, exceeds
from emlrp.checker.replanned.trips import TrackedTrip
from emlrp.checker.replanned.vehicle_state import VehicleState, state_at
from emlrp.instance import Instance, apply_events
from emlrp.instance.events import refuse_daily_events, vehicles_named
from emlrp.instance.features import IN_REPLANS, refuse_features
from emlrp.instance.parts import HOME, Bools, Floats, Ints
from emlrp.instance.planning import planning
from emlrp.instance.problems import Problems
from emlrp.instance.rows import Rows
from emlrp.instance.waypoints import with_waypoints
from emlrp.uncertainty import Uncertainty

if TYPE_CHECKING:
    from emlrp.checker.replanned.ledger import ReplannedLedger


@dataclass(frozen=True, eq=False)
class Situation:
    case: Instance  # as it was read, but for the sites that have appeared
    attitude: Uncertainty
    instance: Instance  # for the whole day
    extended: Instance  # the same, with networks that reach every vehicle's waypoint
    failed: Bools
    stops_allowed: Ints  # by site, where deliveries may not be split
    at: float = 0.0  # in working minutes
    events: tuple[dict[str, Any], ...] = ()
    broken: frozenset[str] = frozenset()
    vehicles: dict[str, VehicleState] = field(default_factory=dict)  # those that have begun
    previous: "ReplannedLedger | None" = None  # the ledger as planned before these events
    held: dict[str, float] = field(default_factory=dict)  # when each late vehicle can go on
    real_at: float = 0.0

    @cached_property
    def done(self) -> Ledger:
        """What has been loaded and delivered."""
        return _so_far(self.instance, self.vehicles)


def initial_situation(case: Instance, attitude: Uncertainty) -> Situation:
    refuse_features("replanning", case, IN_REPLANS)
    instance = planning(case, attitude).instance
    failed, once = np.zeros(len(case.depots), bool), np.ones(len(case.sites), np.int64)
    return Situation(case, attitude, instance, instance, failed, once)


def situation_at(
    day: "ReplannedLedger", real_at: float, rows: Rows, problems: Problems
) -> Situation:
    """Follow a day's plan up to a real minute, at which these events happen."""
    earlier, at = day.situation, float(day.instance.calendar.working(real_at))
    refuse_daily_events(rows, problems)
    names = vehicles_named(
        earlier.case, rows, [*{**day.driven, **earlier.held}, *earlier.broken], problems
    )
    depot = rows.lookup("depot", earlier.instance.depots.index, "depots", problems)
    case, instance = _after(earlier, rows, problems)
    problems.raise_any()
    failed = earlier.failed | np.isin(np.arange(len(earlier.failed)), depot)
    broken = earlier.broken | set(compress(names, rows["event"] == "vehicle_broken"))
    found = {
        name: state_at(instance, trips, real_at, name in broken, failed)
        for name, trips in day.driven.items()
    }
    vehicles = {name: state for name, state in found.items() if state}
    delays = {name: delay for name, delay in zip(names, rows["delay"].tolist()) if name and delay}
    held = dict(earlier.held)
    for name in (earlier.held.keys() | delays.keys()) - broken:
        state, delay = vehicles.get(name), delays.get(name, 0.0)
        unused = max(at, float(instance.vehicles.ready[instance.vehicles.row_of(name) or 0]))
        held[name] = max(state.ready if state else unused, held.get(name, 0.0)) + delay
        if state:
            vehicles[name] = state.held_until(held[name], at)
    done = _so_far(instance, vehicles)
    instance = _consistent_with(instance, done, failed, at)
    instance = _without(instance, broken - earlier.broken - vehicles.keys())
    instance = replace(instance, before_events=earlier.instance.before_events or earlier.case)
    extended, vehicles = _placed(instance, vehicles, failed, day.open)
    events = tuple(rows.with_column("vehicle", names).records())
    allowed = _stops_allowed(earlier, instance.sites.demand, done)
    return Situation(
        case,
        earlier.attitude,
        instance,
        extended,
        failed,
        allowed,
        at,
        events,
        broken,
        vehicles,
        day,
        held,
        real_at,
    )


def _after(earlier: Situation, rows: Rows, problems: Problems) -> tuple[Instance, Instance]:
    case, instance = apply_events.with_new_sites(earlier.case, rows, problems), earlier.instance
    if case is not earlier.case:
        grown = apply_events.carried_over(planning(case, earlier.attitude).instance, instance)
        fleet = replace(grown.vehicles, count=instance.vehicles.count)
        instance = replace(grown, vehicles=fleet, settings=instance.settings)
    instance = apply_events.with_road_events(instance, rows, problems)
    instance = apply_events.with_demand_events(instance, case, rows, problems)
    return case, apply_events.allowing_shortage(instance)


def _so_far(instance: Instance, vehicles: dict[str, VehicleState]) -> Ledger:
    ledger = Ledger.empty(instance)
    trips: list[TrackedTrip] = [t for w in vehicles.values() for t in (*w.finished, w.so_far)]
    for trip in trips:
        ledger.enter(trip)
    return ledger


def _consistent_with(instance: Instance, done: Ledger, failed: Bools, at: float) -> Instance:
    """Widen demands and deadlines to cover what is done, and empty the depots that failed."""
    depots, demand = instance.depots, instance.sites.demand
    instance = apply_events.with_demand(
        instance, np.where(exceeds(done.received, demand), done.received, demand)
    )
    return replace(
        instance,
        sites=replace(instance.sites, latest=np.maximum(instance.sites.latest, done.last_delivery)),
        depots=replace(
            depots,
            capacity=np.where(failed, done.shipped @ instance.items.weight, depots.capacity),
            stock=np.where(np.outer(failed, ~instance.items.collected), done.shipped, depots.stock),
        ),
        vehicles=replace(instance.vehicles, ready=np.maximum(instance.vehicles.ready, at)),
    )


def _without(instance: Instance, unused: frozenset[str]) -> Instance:
    fleet = instance.vehicles
    rows = [fleet.row_of(name) or 0 for name in unused]
    lost = np.bincount(rows, minlength=len(fleet))
    return replace(instance, vehicles=replace(fleet, count=np.maximum(fleet.count - lost, 0)))


def _placed(
    instance: Instance, vehicles: dict[str, VehicleState], failed: Bools, opened: Bools
) -> tuple[Instance, dict[str, VehicleState]]:
    between = [name for name, state in vehicles.items() if state.waypoint.place < 0]
    extended = with_waypoints(instance, [vehicles[name].waypoint for name in between])
    numbers = {n: k for k, n in enumerate(between, len(instance.depots) + len(instance.sites))}
    placed = {}
    for name, state in vehicles.items():
        place, trip = numbers.get(name, state.waypoint.place), state.last
        lost = np.isinf(extended.time(trip.row, place, state.home(extended)))
        if instance.vehicles.reloads_anywhere[trip.row]:  # it needs its depot only to end there
            lost &= instance.vehicles.ends[trip.row] == HOME
        else:
            lost |= failed[trip.depot]
        placed[name] = replace(state, place=place, depot_lost=bool(lost), may_end=opened & ~failed)
    return extended, placed


def _stops_allowed(earlier: Situation, demand: Floats, done: Ledger) -> Ints:
    """A site whose demand has risen may have one more stop than it has had."""
    count, allowed = len(earlier.stops_allowed), np.ones(len(demand), np.int64)
    risen = (demand[:count] > earlier.instance.sites.demand).any(axis=1)
    allowed[:count] = np.where(risen, done.stops[:count] + 1, earlier.stops_allowed)
    return allowed
