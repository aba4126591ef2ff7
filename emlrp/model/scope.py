"""The plans that a program must include, and the properties that let it leave others out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from emlrp.errors import Refused
from emlrp.instance import Instance, Network
from emlrp.instance.direct_trips import loading_depots
from emlrp.instance.features import Feature, Features, named
from emlrp.instance.goals import Loss
from emlrp.instance.parts import Bools, Floats, Ints
from emlrp.model.depot_fleet import SLACK, DepotFleet
from emlrp.model.own_terms import OwnTerms
from emlrp.tolerances import ROUNDING

if TYPE_CHECKING:
    from emlrp.model.model import Model

_MOST_LOADS = 100_000  # full loads that the fleet could carry to the sites
_ONLY_BY_TRIP = named(
    "SAME_DAY DUTY UNLOAD_RATE HIRE RELOADS_ANYWHERE ENDS_AT_DEPOT ENDS_ANYWHERE STOCK_ARRIVALS"
    " RELEASE PICKUPS"
)


class TooLarge(Exception):
    """A formulation would not fit its limit on size, or the run ended while it was built."""


@dataclass(frozen=True, eq=False)
class Scope:
    model: "Model"
    whole: bool = False  # only plans that bring a site all its need in one stop, or nothing
    full: bool = False  # only plans that leave no pressing need unmet
    least: Floats | None = None  # site x item: only plans that deliver at least this
    discrete: bool = False  # make variables whole where that loses nothing
    front: bool = False  # keep every trade-off between cost and arrival time
    ceiling: float = np.inf  # only plans whose objective is at most this
    routes: Bools | None = None  # only these of the routes that are enumerated
    routes_only: bool = False  # a relaxation: splits are allowed, and cuts stand in for quantities
    holding: tuple[Floats, Floats] | None = None  # by item: the price and most of placed stock
    by_trip: bool = False  # the formulation is `trips`, whether or not the rules call for it
    must_stop: Callable[[], object] = lambda: None

    @property
    def instance(self) -> Instance:
        return self.model.instance

    @property
    def once(self) -> bool:
        """No site has two stops."""
        return self.whole or not self.instance.settings.split_deliveries

    @cached_property
    def metric(self) -> bool:
        """Leaving out a stop makes no trip longer or slower."""
        return is_metric(self.instance)

    @cached_property
    def own(self) -> OwnTerms:
        """The terms of the user's expressions."""
        return OwnTerms(self.model)

    @cached_property
    def counts_arrivals(self) -> bool:
        """The objective or a constraint counts the time of the last stop at some site."""
        return self.model.objective.arrival > 0 or "arrival" in self.own.families

    @property
    def timed(self) -> bool:
        """The objective or a constraint counts time."""
        return self.counts_arrivals or self.model.objective.latest > 0

    @cached_property
    def trip_rules(self) -> Features:
        """The rules of the case that only the formulation `trips` states."""
        instance = self.instance
        rules = set(instance.features & _ONLY_BY_TRIP)
        if np.isfinite(instance.depots.closes).any():
            rules.add(Feature.DEPOT_HOURS)
        breaks_count = self.timed or instance.vehicles.flies.any()
        if instance.calendar.has_breaks and breaks_count:
            rules.add(Feature.HOURS)
        return frozenset(rules)

    @property
    def trip_indexed(self) -> bool:
        """The formulation is `trips`."""
        return self.by_trip or bool(self.trip_rules)

    @cached_property
    def roaming(self) -> Bools:
        """By vehicle row: one vehicle may load at more than one depot."""
        fleet, usable = self.instance.vehicles, ~self.instance.depots.locked_closed
        return fleet.reloads_anywhere & (fleet.trips > 1) & (usable.sum() > 1)

    @cached_property
    def droppable(self) -> bool:
        """Leaving out a stop is harmless.

        That needs metric travel, and no expression that calls for stops. It fails for a vehicle
        that may load anywhere, which needs a trip with a stop to move to another depot.
        """
        return self.own.allow_fewer_stops and self.metric and not self.roaming.any()

    @cached_property
    def stops_can_merge(self) -> bool:
        """Without capacities, stock and unloading times, one stop can do all that a site needs."""
        features = self.instance.features
        open_end = Feature.PICKUPS in features and Feature.ENDS_ANYWHERE in features
        return not (open_end or self.roaming.any())

    @cached_property
    def shipped_weight(self) -> Floats:
        """By item: the weight of a unit that leaves a depot, which is 0 for pickups."""
        return self.instance.items.weight * ~self.instance.items.collected

    @cached_property
    def need(self) -> Floats:
        """Site x item: demand, less what is out of reach and may go unmet."""
        instance = self.instance
        demand = instance.sites.demand
        if not instance.settings.shortfall or instance.reachable[demand > 0].all():
            return demand
        return demand * instance.reachable if self.metric else demand

    @cached_property
    def rise(self) -> Floats:
        """Site x item: by how much a need may rise, where the plan keeps room for that."""
        protection = self.model.protection
        return self.need * (0 if protection is None else protection.rate)

    @cached_property
    def alone(self) -> Floats:
        """Site x item: the room that a site's whole need takes, with its reserve."""
        protection = self.model.protection
        return self.need + self.rise * (0 if protection is None else min(protection.gamma, 1))

    @cached_property
    def one_item(self) -> bool:
        """All units are alike, so trips can trade them freely."""
        return bool(self.need.any(axis=0).sum() == 1) and self.units_move_freely

    @property
    def units_move_freely(self) -> bool:
        """No reserve, `min_drop` or expression limits how trips share a site's need."""
        limited = self.instance.settings.min_drop or self.own.rewarded_effort
        return self.model.protection is None and not limited

    @cached_property
    def light(self) -> Bools:
        """By site: its whole demand weighs less than `min_drop`, so a stop must bring it all."""
        instance = self.instance
        return instance.sites.demand @ self.shipped_weight * SLACK < instance.settings.min_drop

    @cached_property
    def may_stop(self) -> Bools:
        """By site: a stop that brings all the need in reach, or only collects, keeps `min_drop`."""
        instance = self.instance
        heavy = self.need @ self.shipped_weight * SLACK >= instance.settings.min_drop
        collected = instance.items.collected
        brought, demand = self.need[:, ~collected], instance.sites.demand[:, ~collected]
        only_collects = self.need[:, collected].any(axis=1) & ~(brought.any(axis=1) & self.whole)
        return heavy | (brought == demand).all(axis=1) | only_collects

    @property
    def cost_is_limited(self) -> bool:
        """A route that is worse in the objective may be needed, because it costs less."""
        limited = self.instance.settings.max_cost < np.inf
        own = self.own.beyond_decisions
        return self.front or own or (limited and self.model.objective.timed)

    @cached_property
    def sites(self) -> Ints:
        return np.flatnonzero(self.need.any(axis=1))

    @cached_property
    def priced(self) -> Bools:
        """By item: its shortage is part of the objective."""
        return self.model.objective.priced_items(self.instance) & self.instance.settings.shortfall

    @cached_property
    def losses(self) -> dict[str, Loss]:
        """The goals that come before fair shares, in order."""
        return self.instance.goals.ranked(~self.priced)

    @cached_property
    def pressing(self) -> Bools:
        """Site x item: needs that come before the objective.

        One that no loss counts matters only in fair shares, so only if a direct trip reaches it.
        """
        instance = self.instance
        pressing = (self.need > 0) & ~self.priced
        counted = self.losses["shortage"].slopes.min(axis=-1) > 0
        if not instance.settings.shortfall or counted[pressing].all():
            return pressing
        counted |= instance.reachable
        if (self.losses["below_min_share"].slopes.any(axis=-1) & pressing & ~counted).any():
            raise Refused(
                "The 0-1 program cannot take min_share with shortage = weight, where a weightless "
                "item reaches a site only by way of another. Use ga."
            )
        return pressing & counted

    @cached_property
    def required(self) -> Floats:
        """Site x item: what every plan in scope delivers."""
        if self.whole:
            return self.need * self.pressing.any(axis=1, keepdims=True)
        required = self.need * self.pressing * (self.full or not self.instance.settings.shortfall)
        return required if self.least is None else np.maximum(required, self.least)

    @property
    def may_go_short(self) -> bool:
        """Some pressing need is not required."""
        return bool((self.required < self.need)[self.pressing].any())

    @cached_property
    def bases(self) -> list[DepotFleet]:
        """Each vehicle row at each depot where it may load, if it can serve some site."""
        rows = range(len(self.instance.vehicles))
        pairs = np.argwhere([loading_depots(self.instance, row) for row in rows]).tolist()
        return [base for pair in pairs if len((base := DepotFleet(self, *pair)).sites)]

    def by_base(self, name: str, dtype: Any = np.int64) -> Any:
        """Return one attribute of every base, as an array."""
        return np.array([getattr(base, name) for base in self.bases], dtype)

    @cached_property
    def uncapacitated(self) -> bool:
        """Any stop can be made to bring its site's whole need, and no plan gets worse by that."""
        total, features = (self.need + self.rise).sum(axis=0), self.instance.features
        if self.holding is not None or features & named("UNLOAD_RATE STOCK_ARRIVALS"):
            return False
        if self.own.families & {"shipped", "delivered", "unmet"}:
            return False
        if Feature.PICKUPS in features and features & named("MIN_DROP ENDS_ANYWHERE"):
            return False
        return all(
            base.takes(total)
            and base.holds(total)
            and total @ base.unit[:, 0] <= base.room[0] * SLACK
            for base in Scope(self.model).bases
        )

    @cached_property
    def may_suffice(self) -> bool:
        """False where sites or totals plainly rule out meeting all that is required."""
        instance = self.instance
        total = self.required.sum(axis=0) * ~instance.items.collected
        depots, fleet = instance.depots, instance.vehicles
        covered = np.array(~self.required.any(axis=1))
        for base in self.bases:
            covered[base.sites] = True
        used, rows = np.unique(self.by_base("depot")), np.unique(self.by_base("row"))
        carried = (fleet.count[rows] * fleet.trips[rows] * fleet.capacity[rows]).sum()
        most = min(depots.capacity[used].sum(), carried)
        return bool(
            covered.all()
            and not total @ instance.items.weight > most * (1 + ROUNDING)
            and (total <= depots.stock[used].sum(axis=0) * (1 + ROUNDING)).all()
        )

    @cached_property
    def soonest(self) -> Floats:
        """By site: no plan in scope makes its last stop there earlier."""
        soonest = np.full(len(self.need), np.inf)
        for base in self.bases:
            direct = base.first_loading + base.legs.time[-1, :-1]
            soonest[base.sites] = np.minimum(soonest[base.sites], direct)
        soonest = np.where(np.isfinite(soonest) & self.metric, soonest, 0)
        return np.maximum(soonest, self.instance.sites.earliest) * self.required.any(axis=1)

    def value(self, cost: Any, arrival: Any, latest: Any = 0.0) -> Any:
        """Return the objective without the user's terms, given numbers, arrays or expressions."""
        return self.model.objective.value(cost, arrival, latest)

    def spend(self, work: float, limit: float) -> None:
        """Raise `TooLarge` if the work is over its limit, or the run has to stop."""
        if work > limit or self.must_stop():
            raise TooLarge


def refuse_too_many_loads(instance: Instance) -> None:
    """Raise `Refused` if a plan could need so many trips that a unit must be wrong."""
    fleet, items, depots = instance.vehicles, instance.items, instance.depots
    usable = instance.bases.any(axis=1) & (fleet.capacity > 0) & (fleet.volume > 0)
    need = instance.sites.demand.sum(axis=0)
    need = np.where(items.collected, need, np.minimum(need, depots.stock.sum(axis=0)))
    if not usable.any() or (fleet.count[usable] * fleet.trips[usable]).sum() <= _MOST_LOADS:
        return
    if (np.isfinite(fleet.count) & np.isfinite(np.minimum(fleet.shift, fleet.duty)))[usable].all():
        return
    weight = min(need @ items.weight, depots.capacity.sum())
    loads = max(
        weight / fleet.capacity[usable].max(), need @ items.volume / fleet.volume[usable].max()
    )
    if loads > _MOST_LOADS:
        raise Refused(
            f"{instance.name} needs {loads:,.0f} loads of its largest vehicle, and the limit is "
            f"{_MOST_LOADS:,}. Check that demand and capacity are in the same unit."
        )


_MOST_PLACES = 150  # the test is cubic, and no proof is within reach beyond this


def is_metric(instance: Instance) -> bool:
    """Return whether no leg is shortened, in distance or time, by way of a third place."""
    depots = len(instance.depots)
    if depots + len(instance.sites) > _MOST_PLACES or instance.trip_limits is not None:
        return False
    ranged = instance.networks if np.isfinite(instance.vehicles.range).any() else ()
    return all(
        np.allclose(_shortest(legs, depots), legs, rtol=1e-9, atol=0)
        for network in (*instance.in_money.networks, *ranged)
        for legs in (network.distance, network.time)
        if legs is not None
    )


def made_metric(instance: Instance) -> Instance:
    """Return the case with each leg as short and as quick as any way through other places."""
    if instance.in_money is not instance:  # its distances are money, which no range limits
        instance, endless = instance.in_money, np.full(len(instance.vehicles), np.inf)
        instance = replace(instance, vehicles=replace(instance.vehicles, range=endless))
    depots = len(instance.depots)
    unlimited = replace(instance.settings, max_route_risk=1.0, max_route_segments=np.inf)
    networks = tuple(
        Network(
            _shortest(network.distance, depots),
            None if network.time is None else _shortest(network.time, depots),
        )
        for network in instance.networks
    )
    return replace(instance, networks=networks, settings=unlimited)


def _shortest(legs: Floats, depots: int) -> Floats:
    """Return shortest paths by Floyd-Warshall, using no leg between two depots."""
    best = legs.copy()
    between_sites = best[depots:, depots:]
    for via in range(depots):
        np.minimum(between_sites, best[depots:, via, None] + best[via, depots:], out=between_sites)
    for via in range(depots, len(best)):
        np.minimum(best, best[:, via, None] + best[via], out=best)
    best[:depots, :depots] = legs[:depots, :depots]
    return best
