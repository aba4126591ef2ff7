"""The best ways to visit each set of sites once, by dynamic programming over sets."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from emlrp.instance.parts import Floats, Ints
from emlrp.model.columns import Columns
from emlrp.model.depot_fleet import DEPOT, SLACK, DepotFleet, Resources, extend
from emlrp.model.supply import reserve_of_sets

MOST_SITES = 62  # a set is the bits of one integer
_PARTS = 1000


class _Labels(NamedTuple):
    """Partial routes with the same number of stops, sorted by their sets."""

    members: Ints
    last: Ints
    time: Floats  # the start of service at the last stop
    cost: Floats
    arrival: Floats
    unserved: Floats  # the priorities of the other sites
    weight: Floats  # on the current trip, as is the volume
    volume: Floats
    aboard: Ints  # the sites of the current trip
    trips: Floats
    parent: Ints
    consumed: Floats  # label x limit, on the current trip
    named: Floats  # label x site whose arrival the user names: that arrival, or 0 before it

    @property
    def resources(self) -> Resources:
        return Resources(self.time, self.weight, self.volume, self.consumed)

    def __call__(self, chosen: Ints) -> "_Labels":
        parts: list[Any] = [part[chosen] for part in self]
        return _Labels(*parts)


def best_tours(base: DepotFleet, position: int, most_steps: float, most_columns: float) -> Columns:
    """Return every undominated route from a base. Those of a chained base may reload."""
    count, scope = len(base.sites), base.scope
    scope.spend(count, MOST_SITES)
    scope.spend(_fewest_sets(base), most_columns)
    zero, start = np.zeros(1), np.zeros(1, np.int64)
    priorities = zero + scope.instance.sites.priority[base.sites].sum()
    time = zero + base.first_loading
    first = start, start - 1, time, zero, zero, priorities, zero, zero, start, zero + 1, start
    widths = len(base.trip_limits), len(scope.own.rows("arrival"))
    layers = [_Labels(*first, *(np.zeros((1, width)) for width in widths))]
    found: list[Columns] = []
    steps = 0
    while len(layers[-1].last) and len(layers) <= count:
        source, site, reloads = _moves(base, layers[-1], len(layers) > 1)
        steps += len(source)
        scope.spend(steps, most_steps)
        layers.append(_prune(base, _extend(base, layers[-1](source), source, site, reloads)))
        found.append(_close(base, position, layers))
        scope.spend(sum(map(len, found)), most_columns)
    return Columns.join(found)


def _fewest_sets(base: DepotFleet) -> float:
    """Return a lower bound on the number of routes, which is far quicker than listing them."""
    scope = base.scope
    deadline = min(base.shift, scope.instance.sites.latest[base.sites].min())
    if deadline < np.inf or len(base.trip_limits) or not np.isfinite(base.legs.time).all():
        return 0
    sizes = (scope.need + scope.rise)[base.sites] @ base.unit * scope.whole
    parts = np.ceil((sizes / np.maximum(base.room, 1e-300)).max(axis=1) * _PARTS)
    sets = np.eye(1, _PARTS + 1)[0]  # by the parts of a vehicle that they fill
    for size in parts[parts <= _PARTS].astype(int):
        sets[size:] = sets[size:] + sets[: _PARTS + 1 - size]
    return float(sets.sum() - 1)


def _sizes(base: DepotFleet) -> Floats:
    """Return the weight and the volume that a stop at each site is sure to bring."""
    return (base.scope.need[base.sites] @ base.unit).T * base.scope.whole


def _moves(base: DepotFleet, labels: _Labels, under_way: bool) -> tuple[Ints, Ints, Ints]:
    """Return each label's possible next stops, sorted by that stop and then by set."""
    weight, volume = base.room[:, None] * SLACK - _sizes(base)
    new = np.array([labels.members & (1 << site) == 0 for site in range(len(base.sites))])
    ways = [new & (labels.weight <= weight[:, None]) & (labels.volume <= volume[:, None])]
    if base.mode == "chained" and under_way:
        ways.append(new & (labels.trips < base.trips_each))
    site, source, reloads = np.nonzero(np.stack(ways, axis=-1))
    return source, site, reloads


def _extend(base: DepotFleet, old: _Labels, source: Ints, site: Ints, reloads: Ints) -> _Labels:
    """Return the feasible labels after these moves, some of which go by way of the depot."""
    state, tail, cost, feasible = old.resources, old.last, old.cost, np.ones(len(site), bool)
    if (again := reloads > 0).any():
        back, returns = extend(base, state, tail, DEPOT)
        state = Resources(*(np.where(again, new.T, kept.T).T for new, kept in zip(back, state)))
        cost = cost + base.legs.cost[tail, DEPOT] * again
        tail, feasible = np.where(again, DEPOT, tail), returns | ~again
    state, arrives = extend(base, state, tail, site, *_sizes(base)[:, site])
    feasible &= arrives
    priority = base.scope.instance.sites.priority[base.sites][site]
    here = base.sites[site, None] == np.array(base.scope.own.rows("arrival"), int)
    labels = _Labels(
        members=old.members | (1 << site),
        last=site,
        cost=cost + base.legs.cost[tail, site],
        arrival=old.arrival + priority * np.where(feasible, state.time, 0),
        unserved=np.maximum(old.unserved - priority, 0),
        aboard=old.aboard * (1 - reloads) | (1 << site),
        trips=old.trips + reloads,
        parent=source,
        named=np.where(here, state.time[:, None], old.named),
        **state._asdict(),
    )
    if protection := base.scope.model.protection:
        for load, room in _worst_loads(base, labels, protection.gamma):
            feasible &= load <= room * SLACK
    return labels if feasible.all() else labels(np.flatnonzero(feasible))


def _worst_loads(base: DepotFleet, labels: _Labels, gamma: float) -> list[tuple[Floats, float]]:
    """Return the trip's weight and volume if `gamma` of its sites rise, each with its limit."""
    rises = (base.scope.rise[base.sites] @ base.unit).T * base.scope.whole
    return [
        (load + reserve_of_sets(labels.aboard, rise, gamma), room)
        for load, rise, room in zip((labels.weight, labels.volume), rises, base.room)
        if room < np.inf and rise.any()
    ]


def _prune(base: DepotFleet, labels: _Labels) -> _Labels:
    scope = base.scope
    objective, sites = scope.model.objective, scope.instance.sites
    values = [scope.value(labels.cost, labels.arrival)]
    resources = [*labels.consumed.T, *labels.named.T, *[labels.cost] * scope.cost_is_limited]
    limited = min(base.shift, sites.latest.min()) < np.inf or "arrival" in scope.own.families
    if limited or objective.latest or (objective.arrival and sites.earliest.any()):
        resources.append(labels.time)
    elif objective.arrival:  # being later costs at most the delay to all the other sites
        values.append(values[0] + objective.arrival * labels.unserved * labels.time)
    if base.mode == "chained":
        limits = (*base.room, base.trips_each)
        used = (labels.weight, labels.volume, labels.trips)
        resources += [part for part, limit in zip(used, limits) if limit < np.inf]
        protection = scope.model.protection
        # However many of the rises the later stops take, the rest must be no worse here.
        for risen in range(int(np.ceil(protection.gamma)) if protection else 0):
            resources += [load for load, _ in _worst_loads(base, labels, risen + 1)]
    changes = np.diff(labels.members, prepend=0) | np.diff(labels.last, prepend=0)
    kept = undominated(np.cumsum(changes != 0), values, labels.cost, resources)
    return labels(kept[np.argsort(labels.members[kept], kind="stable")])


def _close(base: DepotFleet, position: int, layers: list[_Labels]) -> Columns:
    """Drive the newest labels home, keep the best of each set, and trace their stops."""
    labels, objective = layers[-1], base.scope.model.objective
    chosen = np.flatnonzero(extend(base, labels.resources, labels.last, DEPOT)[1])
    ends = labels(chosen)
    cost = ends.cost + base.legs.cost[ends.last, -1]
    resources = [cost] * base.scope.cost_is_limited + [ends.time] * bool(objective.latest)
    resources += [*ends.named.T]
    kept = undominated(ends.members, [base.scope.value(cost, ends.arrival)], cost, resources)
    chosen, stops = chosen[kept], []
    for layer in layers[:0:-1]:
        stops.append((layer.last[chosen], layer.trips[chosen], layer.time[chosen]))
        chosen = layer.parent[chosen]
    site, trip, time = (np.column_stack(part) for part in zip(*stops[::-1]))
    return Columns(
        base=np.full(len(kept), position),
        cost=cost[kept],
        arrival=ends.arrival[kept],
        latest=ends.time[kept],
        length=np.full(len(kept), len(stops)),
        site=base.sites[site.ravel()],
        starts_trip=(np.diff(trip, prepend=0) > 0).ravel(),
        time=time.ravel(),
    )


_TIE = 1e-11


def undominated(
    key: Ints, values: Sequence[Floats], cost: Floats, resources: Sequence[Floats]
) -> Ints:
    """Return the positions that no other with the same key dominates. Keys must be grouped.

    One dominates another if none of its values and resources is higher, and either its cost is no
    higher or all its values are lower. That is because cost only breaks ties.
    """
    score = values[0] + 1e-8 * (cost + sum(resources) + sum(values[1:]))
    left = np.arange(len(key))
    kept = [left[:0]]
    while len(left):
        first = np.diff(key[left], prepend=-1) != 0
        group, starts = np.cumsum(first) - 1, np.flatnonzero(first)
        scores = score[left]
        lowest = np.flatnonzero(scores == np.minimum.reduceat(scores, starts)[group])
        kept.append(left[lowest[np.diff(group[lowest], prepend=-1) != 0]])
        leader = kept[-1][group]
        beaten, clearly = np.ones((2, len(left)), bool)
        for criterion in (*values, *resources):
            beaten &= criterion[leader] <= criterion[left] * (1 + _TIE)
        for value in values:
            clearly &= value[leader] < value[left] * (1 - _TIE)
        left = left[~(beaten & (clearly | (cost[leader] <= cost[left] * (1 + _TIE))))]
    return np.sort(np.concatenate(kept))
