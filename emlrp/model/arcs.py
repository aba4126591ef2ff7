"""The graph of the arc-flow formulation. A node is one possible stop at a site."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from emlrp.instance.parts import Bools, Floats, Ints
from emlrp.model.depot_fleet import DEPOT, DepotFleet, at_time, extend
from emlrp.model.fleet import fewest_trips
from emlrp.model.routing import Journey
from emlrp.model.scope import Scope, TooLarge

MOST_ARCS = 450_000
_MOST_PROVEN_NODES = 16


@dataclass(frozen=True, eq=False)
class Arcs:
    scope: Scope
    site: Ints  # by node; the nodes of a site are neighbours
    caveat: str | None
    base: Ints  # by arc, as are the rest
    tail: Ints
    head: Ints
    reloads: Bools  # it goes from one stop to the next by way of the depot
    cost: Floats
    time: Floats  # from the start of service at the tail, or from minute 0 at the depot

    @classmethod
    def of(cls, scope: Scope) -> "Arcs":
        stops, caveat = _stops_per_site(scope)
        ways = [
            stops[base.sites].sum() ** 2 * (1 + (base.mode == "chained")) for base in scope.bases
        ]
        if sum(ways) > MOST_ARCS:
            raise TooLarge
        site = np.repeat(np.arange(len(stops)), stops.astype(int))
        parts = [_arcs(base, position, site) for position, base in enumerate(scope.bases)]
        empty = tuple(np.zeros(0, kind) for kind in (int, int, int, bool, float, float))
        return cls(scope, site, caveat, *map(np.concatenate, zip(empty, *parts)))

    def __len__(self) -> int:
        return len(self.base)

    @cached_property
    def starts_trip(self) -> Bools:
        return self.reloads | (self.tail == DEPOT)

    def name(self, arc: int) -> str:
        ends = (self.node_name(n) if n != DEPOT else "" for n in (self.tail[arc], self.head[arc]))
        leg = ("+" if self.reloads[arc] else ">").join(ends)
        return f"{self.scope.bases[self.base[arc]].name},{leg}"

    def node_name(self, node: int) -> str:
        rank = node - np.searchsorted(self.site, self.site[node])
        return self.scope.instance.sites.ids[self.site[node]] + (f"#{rank + 1}" if rank else "")

    def follow(self, driven: Ints) -> list[Journey]:
        """Return the journeys that these arcs make up, with nodes in place of sites."""
        onward = {self.tail[arc]: arc for arc in driven}
        journeys = []
        for arc in driven[self.tail[driven] == DEPOT]:
            journeys.append(Journey(int(self.base[arc]), []))
            while self.head[arc] != DEPOT:
                if self.starts_trip[arc]:
                    journeys[-1].trips.append([])
                journeys[-1].trips[-1].append(int(self.head[arc]))
                arc = onward[self.head[arc]]
        return journeys

    def encode(self, journeys: list[Journey]) -> Floats | None:
        free = {s: np.flatnonzero(self.site == s).tolist() for s in np.unique(self.site).tolist()}
        wanted = []
        for journey in journeys:
            tail = DEPOT
            for trip in journey.trips:
                for position, site in enumerate(trip):
                    if not free.get(site):
                        return None
                    head = free[site].pop(0)
                    wanted.append((journey.base, tail, head, position == 0 and tail != DEPOT))
                    tail = head
            wanted.append((journey.base, tail, DEPOT, False))
        shape = (len(self.scope.bases), len(self.site) + 1, len(self.site) + 1, 2)
        own = np.ravel_multi_index((self.base, self.tail, self.head, self.reloads), shape, "wrap")
        ends = tuple(np.array(wanted, int).reshape(-1, 4).T)
        driven = np.isin(own, np.ravel_multi_index(ends, shape, "wrap"))
        return driven.astype(float) if driven.sum() == len(wanted) else None


def _stops_per_site(scope: Scope) -> tuple[Floats, str | None]:
    """Return the number of nodes for each site, and a caveat if that is a guess.

    It is the number of stops that some optimal plan needs, if that is small.
    """
    proven, served = np.zeros((2, len(scope.need)))
    for base in scope.bases:
        proven[base.sites] += np.minimum(base.most_stops, base.units)
        need = scope.alone[base.sites]
        served[base.sites] += (need[:, ~base.carries] == 0).all(axis=1) & base.holds(need)
    if scope.once:
        return np.minimum(proven, 1), None
    if proven.sum() <= max(_MOST_PROVEN_NODES, len(scope.sites)):
        return proven, None
    further_loads = np.where(served, 0, (scope.need > 0).sum(axis=1))
    guess = fewest_trips(scope, scope.alone) + further_loads + (len(scope.sites) <= 12)
    return np.minimum(guess, proven), "the program caps the number of stops at each site"


def _arcs(base: DepotFleet, position: int, site: Ints) -> tuple[np.ndarray, ...]:
    """Return the arcs that are feasible for the earliest and emptiest vehicle at the tail."""
    scope = base.scope
    nodes = np.flatnonzero(np.isin(site, base.sites))
    place = np.append(np.searchsorted(base.sites, site[nodes]), DEPOT)
    cost, time = (legs[np.ix_(place, place)] for legs in base.legs)
    sizes = np.vstack([scope.need[site[nodes]] @ base.unit * scope.whole, [0, 0]]).T
    soonest = np.maximum(base.windows[0][place], base.first_loading)[:, None]
    state = at_time(base, soonest, *sizes[..., None])
    _, feasible = extend(base, state, place[:, None], place, *sizes)
    started = time + (place == DEPOT)[:, None] * base.first_loading
    ways = [(feasible & (place[:, None] != place), False, cost, started)]
    if base.mode == "chained":
        back, returns = extend(base, state, place[:, None], DEPOT)
        _, feasible = extend(base, back, DEPOT, place, *sizes)
        cost, time = cost[:-1, -1:] + cost[-1, :-1], time[:-1, -1:] + time[-1, :-1]
        ways.append(((returns & feasible)[:-1, :-1] & (nodes[:, None] != nodes), True, cost, time))
    nodes, parts = np.append(nodes, DEPOT), []
    for allowed, reloads, cost, time in ways:
        tail, head = np.nonzero(allowed)
        owner, flag = np.full(len(tail), position), np.full(len(tail), reloads)
        parts.append((owner, nodes[tail], nodes[head], flag, cost[allowed], time[allowed]))
    return tuple(map(np.concatenate, zip(*parts)))
