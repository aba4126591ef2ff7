"""A plan held fixed, driven through many samples at once.

Every trip keeps its vehicle, depot, stops and roads. Loads follow demand: a stop brings less when
less is needed, and its share of any rise as far as the stock, the vehicle and the depot have room.
A failed depot ships nothing. A trip turns back at the first closed road.
"""

from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import block_diag, csr_array

from emlrp.checker.ledger import Ledger, Trip, exceeds
from emlrp.instance import Instance
from emlrp.instance.goals import FILLS, LOSSES
from emlrp.instance.parts import Bools, Floats, Ints
from emlrp.instance.sampling import Hazards
from emlrp.instance.spots import network_of
from emlrp.studies.stress.demand import Demand

_DUST = 1e-9


class Losses(NamedTuple):
    unmet: Floats  # site x sample, by weight
    blame: Floats  # hazard x sample: what would have arrived, had that one alone held
    deprivation: Floats  # by sample


class _Limit(NamedTuple):
    group: Ints  # by line
    usage: Any  # group x line
    most: Floats
    counts: Bools  # by line: it uses some of this limit


class Held:
    """A line is one item at one stop. `ledger` has the demand that the plan was made for."""

    def __init__(self, ledger: Ledger, demand: Demand, hazards: Hazards, failed: Bools) -> None:
        instance, trips = ledger.instance, ledger.trips
        items, sites = instance.items, len(instance.sites)
        self.weight = weight = items.weight if items.weight.any() else np.ones(len(items))
        site = np.array([site for trip in trips for site in trip.sites], int)
        trip = np.repeat(np.arange(len(trips)), [len(trip.sites) for trip in trips])
        delivered = np.vstack([np.zeros((0, len(items))), *(trip.delivered for trip in trips)])
        cell = np.full(demand.shape, -1)
        cell[demand.site, demand.item] = np.arange(len(demand.site))
        stop, item = np.nonzero((delivered > 0) & (cell[site] >= 0))
        self._cell = cell[site[stop], item]
        self._planned = ledger.received[demand.site, demand.item, None]
        self._expected = np.maximum(
            instance.sites.demand[demand.site, demand.item, None], self._planned
        )
        self._share = delivered[stop, item, None] / self._planned[self._cell]
        self._delivered = ~items.collected[item, None]  # no more is collected than was planned
        self._limits = _limits(ledger, trip[stop], item, stop - np.searchsorted(trip, trip[stop]))
        arrives = (
            np.isfinite([a for t in trips for a in t.arrivals]) & ~failed[_depots(ledger)[trip]]
        )
        self._need = _sums(demand.site, weight[demand.item], sites)
        self._by_stop = _sums(stop, weight[item] * arrives[stop], len(site))
        self._by_cell = _sums(self._cell, arrives[stop].astype(float), len(demand.site))
        self._by_item = _sums(demand.item, np.ones(len(demand.item)), len(items))
        self._stop, self._item, self._importance = stop, demand.item, _importance(instance, demand)
        self._by_site = _sums(site, np.ones(len(site)), sites)
        met = [first for each in trips for first in _first_met(ledger, hazards, each)]
        self.hazards, column = np.unique([h for first in met for h in first], return_inverse=True)
        self.hazards = self.hazards.astype(int)
        rows = np.repeat(np.arange(len(met)), [len(first) for first in met])
        self._meets = csr_array((np.ones(len(rows)), (rows, column)), (len(met), len(self.hazards)))
        self._after = block_diag([np.zeros((0, 0)), *(np.tri(len(t.sites)) for t in trips)], "csr")
        self._after.eliminate_zeros()
        quiet = np.zeros((len(self.hazards), 1), bool)
        self.foreseen = float(self.losses(demand.mode[:, None], quiet).unmet.sum())

    def losses(self, demand: Floats, failing: Bools) -> Losses:
        """`demand` is cell x sample, and `failing` has a row for each of `self.hazards`."""
        loads = self._loads(demand)
        brought, need = self._by_stop @ loads, self._need @ demand
        blocks = self._after @ (self._meets @ failing.astype(float))
        unmet = need - self._by_site @ (brought * (blocks == 0))
        blame = self._meets.T @ (self._after.T @ (brought * (blocks == 1)))
        received = self._by_cell @ (loads * (blocks == 0)[self._stop])
        deprivation = self._deprivation(demand, received)
        return Losses(np.where(unmet > _DUST * need, unmet, 0), blame * failing, deprivation)

    def _deprivation(self, demand: Floats, received: Floats) -> Floats:
        """Return each sample's deprivation, as a case of its own. Both are cell x sample."""
        totals = self._by_item @ demand
        weights = demand * self._importance[:, None] / np.maximum(totals, 1e-300)[self._item]
        fill = received / np.maximum(demand, 1e-300)
        lost = (weights * np.interp(fill, FILLS, LOSSES)).sum(axis=0)
        return lost / np.maximum(weights.sum(axis=0), 1e-300)

    def _loads(self, demand: Floats) -> Floats:
        """Line x sample."""
        loads = np.minimum(demand, self._planned)[self._cell] * self._share
        extra = np.maximum(demand - self._expected, 0)[self._cell] * self._share
        for group, usage, most, counts in self._limits:
            room, wanted = np.maximum(most[:, None] - usage @ loads, 0), usage @ extra
            kept = np.divide(room, wanted, out=np.ones_like(room), where=wanted > room)
            extra[counts] *= kept[group[counts]]
        return loads + extra * self._delivered


def _importance(instance: Instance, demand: Demand) -> Floats:
    """By cell: its weight in deprivation, divided by its share of its item's total need."""
    need = demand.table(demand.high)
    case = replace(instance, sites=replace(instance.sites, demand=need), inherited_goals=None)
    weights = case.goals.deprivation.each(np.zeros(need.shape)) * need.sum(axis=0)
    return weights[demand.site, demand.item] / demand.high


def _sums(group: Ints, amounts: Floats, groups: int) -> Any:
    return csr_array((amounts, (group, np.arange(len(group)))), (groups, len(group)))


def _depots(ledger: Ledger) -> Ints:
    return np.array([trip.depot for trip in ledger.trips], int)


def _limits(ledger: Ledger, trip: Ints, item: Ints, position: Ints) -> list[_Limit]:
    """Each argument has a value for each line. `position` counts a trip's stops from 0."""
    instance = ledger.instance
    depots, fleet, items = instance.depots, instance.vehicles, instance.items
    weight = (items.weight * ~items.collected)[item]
    depot, rows = _depots(ledger)[trip], [each.row for each in ledger.trips]
    families = [
        (depot * len(items) + item, np.ones(len(item)), depots.stock.ravel()),
        (trip, weight, fleet.capacity[rows]),
        (trip, items.volume[item], fleet.volume[rows]),
        (depot, weight, depots.capacity),
    ]
    loading = np.array([ledger.loading(each) for each in ledger.trips])[trip]
    for arrives, arrived in zip(instance.stock_times[1:], instance.stock_by_time):
        families.append((families[0][0], 1.0 * exceeds(arrives, loading), arrived.ravel()))
    if items.collected.any():
        # On each leg, the goods for the stops ahead share the vehicle with what it has collected.
        collected = np.zeros((max((len(t.sites) for t in ledger.trips), default=0), len(rows)))
        for column, each in enumerate(ledger.trips):
            collected[: len(each.sites), column] = each.collected
        for made, aboard in enumerate(collected.cumsum(axis=0), 1):
            families.append((trip, weight * (position >= made), fleet.capacity[rows] - aboard))
    return [
        _Limit(group, _sums(group, size, len(most)), most, size > 0)
        for group, size, most in families
        if np.isfinite(most[group]).any()
    ]


def _first_met(ledger: Ledger, hazards: Hazards, trip: Trip) -> list[list[int]]:
    """By stop: the hazards that the trip first depends on to get there."""
    network, seen, found = network_of(ledger.instance, trip.row), set[int](), []
    for leg in pairwise(trip.places[:-1]):
        needed = {trip.depot, *hazards.of_road[network.segments(*leg)].tolist()} - seen
        seen |= needed
        found.append([hazard for hazard in needed if hazards.risk[hazard] > 0])
    return found
