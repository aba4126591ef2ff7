"""What the selected routes carry, where sites may get several stops or less than they need.

Routes that have a trip to the same set of sites from the same base share that trip's quantities.
"""

from collections import Counter

import numpy as np
from scipy import sparse

from emlrp.instance.parts import Floats
from emlrp.model.columns import Columns
from emlrp.model.cuts import all_sets, trips_to_sets
from emlrp.model.depot_fleet import SLACK
from emlrp.model.fleet import fewest_trips
from emlrp.model.routing import Cargo, Journey
from emlrp.model.scope import Scope
from emlrp.model.supply import loads_with_reserve, quantities
from emlrp.program.builder import Builder
from emlrp.program.expression import Linear

_MOST_SITES = 62
_MOST_QUANTITIES = 110_000
_MOST_CUT_ENTRIES = 200_000


class Loads:
    """A `kind` of trip is a base and a set of sites. A `slot` holds the quantities of one trip.

    With one item, a slot holds all the trips of its kind, since their total can be dealt out.
    """

    def __init__(self, scope: Scope, columns: Columns) -> None:
        scope.spend(len(scope.sites), _MOST_SITES)
        self.scope, self.one_item = scope, scope.one_item
        starts = np.flatnonzero(columns.starts_trip)
        bits = 1 << np.searchsorted(scope.sites, columns.site)
        sets = np.diff(np.cumsum(np.append(0, bits))[np.append(starts, len(bits))])
        route = columns.owner[starts]
        pairs = np.column_stack([columns.base[route], sets])
        kinds, kind = np.unique(pairs, axis=0, return_inverse=True)
        self.kinds = {(base, members): k for k, (base, members) in enumerate(kinds.tolist())}
        self.base = kinds[:, 0]
        self.members = kinds[:, 1:] >> np.arange(len(scope.sites)) & 1  # kind x needy site
        entries = (np.ones(len(kind)), (kind, route))
        self.uses = sparse.csr_array(entries, shape=(len(kinds), len(columns)))
        self.most = self._most_trips()
        self.most_repeats = np.full(len(columns), np.inf)
        np.minimum.at(self.most_repeats, route, self.most[kind])
        self.most_repeats = np.minimum(self.most_repeats, self._most_journeys()[columns.base])
        copies = np.ones_like(self.most) if self.one_item else self.most
        if scope.routes_only:
            copies = np.zeros_like(copies)
        scope.spend(copies @ self.members.sum(axis=1) * scope.need.shape[1], _MOST_QUANTITIES)
        self.kind = np.repeat(np.arange(len(kinds)), copies)  # by slot
        self.slot, rank = np.nonzero(self.members[self.kind])  # by stop
        self.site = scope.sites[rank]

    def _most_trips(self) -> np.ndarray:
        """Return the most trips of each kind that some optimal plan makes.

        All but one are full, and with one item no two trips share two sites.
        """
        most = np.ones(len(self.base), int)
        if not self.scope.once:
            need = self.members @ self.scope.need[self.scope.sites]
            for position, base in enumerate(self.scope.bases):
                own = self.base == position
                most[own] = np.minimum(1 + base.full_trips(need[own]), base.most_trips)
        return np.where(self.one_item & (self.members.sum(axis=1) > 1), 1, most)

    def _most_journeys(self) -> Floats:
        count = self.scope.instance.vehicles.count
        return np.array([np.inf if b.mode == "pooled" else count[b.row] for b in self.scope.bases])

    def add(self, builder: Builder, route: Linear) -> Cargo:
        trips = route.mix(self.uses)
        made, base = self._slots(builder, trips), self.base[self.kind]
        cargo = quantities(
            builder, self.scope, made[self.slot], base[self.slot], self.site, self._label
        )
        self._vehicle_capacity(builder, cargo, made)
        if not self.scope.once:
            self._enough_trips_to_sets(builder, trips)
            if self.one_item:
                self._no_two_share_two_sites(builder, trips)
        return cargo

    def _slots(self, builder: Builder, trips: Linear) -> Linear:
        """Return the trips in each slot. The slots of a kind are used in order."""
        shared = np.bincount(self.kind, minlength=len(trips)) > 1
        copied = np.flatnonzero(shared[self.kind])
        copy, kind = builder.variables("copy", len(copied)), self.kind[copied]
        builder.equal("copies", copy.group(kind, len(trips))[shared], trips[shared])
        later = np.flatnonzero(np.diff(kind, prepend=-1) == 0)
        builder.at_most("copy_order", copy[later], copy[later - 1])
        if not (self.one_item or self.scope.routes_only):
            builder.at_most("one_copy", trips[~shared], 1)
        return (trips * ~shared)[self.kind] + copy.group(copied, len(self.kind))

    def _vehicle_capacity(self, builder: Builder, cargo: Cargo, made: Linear) -> None:
        """A slot's weight, and its volume, <= the vehicle's * its trips."""
        scope, base = self.scope, self.base[self.kind]
        need = (self.members @ (scope.need + scope.rise)[scope.sites])[self.kind]
        limits = []
        if self.one_item and scope.bases:
            per_trip = scope.by_base("per_trip", float)[:, scope.need.any(axis=0).argmax()]
            limits = [("capacity", np.ones(need.shape[1]), per_trip)]
        elif scope.bases:
            room = scope.by_base("room", float)
            limits = list(zip(("capacity", "volume"), scope.bases[0].unit.T, room.T))
        for name, unit, room in limits:
            tight, slot = need @ unit > room[base] * SLACK, self.slot[cargo.stop]
            slot, size = np.where(tight[slot], slot, -1), unit[cargo.item]
            load = loads_with_reserve(builder, scope, name, cargo, size, slot, len(made))
            builder.at_most(name, load[tight], made[tight] * room[base[tight]])

    def _enough_trips_to_sets(self, builder: Builder, trips: Linear) -> None:
        """Cuts: the trips that touch a set of sites >= the fewest that carry what it requires."""
        scope, count = self.scope, len(self.scope.sites)
        if not len(trips):
            return
        sets = all_sets(count)
        fewest = fewest_trips(scope, sets @ scope.required[scope.sites])
        useful = fewest > 0
        if len(sets) > count:  # a set that needs no more trips than a part of it adds nothing
            parts = np.arange(1, 2**count)[:, None] ^ (1 << np.arange(count))
            useful = fewest > (np.append(0, fewest)[parts] * sets).max(axis=1)
        chosen = np.flatnonzero(useful)
        chosen = chosen[np.argsort(sets[chosen].sum(axis=1), kind="stable")]
        chosen = chosen[: max(count, _MOST_CUT_ENTRIES // len(trips))]
        builder.at_least("set_trips", trips.mix(sets[chosen] @ self.members.T > 0), fewest[chosen])

    def _no_two_share_two_sites(self, builder: Builder, trips: Linear) -> None:
        """Two such trips could trade units of the one item until a stop is empty (Dror, Trudeau).

        Where constraints call for stops, only trips from the same base may trade.
        """
        first, second = np.triu_indices(len(self.scope.sites), 1)
        kind, pair = np.nonzero(self.members[:, first] & self.members[:, second])
        key = pair + len(first) * self.base[kind] * (not self.scope.droppable)
        rows, row = np.unique(key, return_inverse=True)
        builder.at_most("shared_pair", trips[kind].group(row, len(rows)), 1)

    def cuts(self, route: Linear, values: Floats) -> Linear:
        depot = self.scope.by_base("depot")[self.base]
        return trips_to_sets(self.scope, route.mix(self.uses), self.members, depot, values)

    def fill(self, journeys: list[Journey], cargo: Cargo, values: Floats) -> list[Journey]:
        """Give each trip of the journeys its quantities."""
        left = cargo.table(values, len(self.site), self.scope.need.shape[1])
        taken: Counter[int] = Counter()

        def load(base: int, trip: list[int]) -> Floats:
            kind = self.kinds[base, int((1 << np.searchsorted(self.scope.sites, trip)).sum())]
            slot = np.searchsorted(self.kind, kind) + taken[kind] * (not self.one_item)
            taken[kind] += 1
            stops = np.searchsorted(self.slot, slot) + np.searchsorted(sorted(trip), trip)
            loaded = np.minimum(left[stops], self.scope.bases[base].per_trip)
            left[stops] -= loaded
            return loaded

        return [d._replace(loads=[load(d.base, trip) for trip in d.trips]) for d in journeys]

    def _label(self, stop: int) -> str:
        return f"{self.slot[stop] + 1},{self.scope.instance.sites.ids[self.site[stop]]}"
