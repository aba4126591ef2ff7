"""The arc-flow formulation, which has a variable for each leg from each base."""

from functools import partial

import numpy as np

from emlrp.instance.parts import Bools, Floats, Ints
from emlrp.model.arcs import Arcs
from emlrp.model.cuts import capacity_cuts
from emlrp.model.depot_fleet import DEPOT, SLACK
from emlrp.model.routing import Cargo, Journey, Routing, latest_of, untimed
from emlrp.model.scope import Scope
from emlrp.model.supply import quantities
from emlrp.program.builder import Builder
from emlrp.program.expression import Linear


def flow_along_arcs(builder: Builder, scope: Scope) -> Routing:
    """drive[base, tail, head] is 1 if a vehicle of that base drives that leg."""
    arcs = Arcs.of(scope)
    nodes, bases, sites = len(arcs.site), len(scope.bases), len(scope.instance.sites)
    drive = builder.variables("drive", len(arcs), label=arcs.name)
    visit = _vehicles_move_on(builder, arcs, drive)
    base, node = np.divmod(np.arange(len(visit)), max(nodes, 1))
    cargo = None if scope.whole else _cargo(builder, arcs, visit, base, node)
    visited = visit.group(node, nodes)
    if not scope.once:
        _stops_in_order(builder, arcs, visited)
    _loads_fit(builder, arcs, drive, visited, cargo)
    trips_per_vehicle(builder, arcs, drive)
    trips_keep_limits(builder, arcs, drive)
    arrivals, latest = timetable(builder, arcs, drive)

    def decode(values: Floats) -> list[Journey]:
        loads = cargo.table(values, nodes, scope.need.shape[1]) if cargo else None
        return [
            Journey(
                journey.base,
                [arcs.site[trip].tolist() for trip in journey.trips],
                None if loads is None else [loads[trip] for trip in journey.trips],
            )
            for journey in arcs.follow(np.flatnonzero(drive.value(values) > 0.5))
        ]

    return Routing(
        choices=drive,
        direct=arcs.starts_trip | (arcs.head == DEPOT),
        calls=visit.group(base * sites + arcs.site[node], bases * sites),
        most_calls=scope.by_base("most_stops"),
        journeys=drive.group(np.where(arcs.tail == DEPOT, arcs.base, -1), bases),
        trips=drive.sum(arcs.starts_trip),
        travel=drive.sum(arcs.cost),
        distance=partial(_distance, arcs, drive),
        arrivals=arrivals,
        latest=latest,
        cargo=cargo,
        decode=decode,
        encode=arcs.encode,
        cuts=partial(capacity_cuts, arcs, drive),
        caveat=arcs.caveat,
    )


def _distance(arcs: Arcs, drive: Linear) -> Linear:
    """Return the kilometres that each vehicle row drives."""
    instance = arcs.scope.instance
    row, depot = (arcs.scope.by_base(name)[arcs.base] for name in ("row", "depot"))
    place, km = np.append(len(instance.depots) + arcs.site, 0), np.zeros(len(arcs))
    tail, head = (np.where(end == DEPOT, depot, place[end]) for end in (arcs.tail, arcs.head))
    for kind in np.unique(row).tolist():
        between, own = partial(instance.distance, kind), row == kind
        by_depot = between(tail[own], depot[own]) + between(depot[own], head[own])
        km[own] = np.where(arcs.reloads[own], by_depot, between(tail[own], head[own]))
    return (drive * km).group(row, len(instance.vehicles))


def _vehicles_move_on(builder: Builder, arcs: Arcs, drive: Linear) -> Linear:
    """For each base and node, the arcs in = the arcs out. Returns that number."""
    nodes = len(arcs.site)
    enter, leave = (
        drive.group(
            np.where(end == DEPOT, -1, arcs.base * nodes + end), len(arcs.scope.bases) * nodes
        )
        for end in (arcs.head, arcs.tail)
    )
    builder.equal("move_on", enter, leave)
    return enter


def _cargo(builder: Builder, arcs: Arcs, visit: Linear, base: Ints, node: Ints) -> Cargo:
    """Add a quantity for each base, node and item. The cargo's stops are nodes."""
    possible = np.flatnonzero(np.diff(visit.matrix.indptr))
    base, node, scope = base[possible], node[possible], arcs.scope

    def label(stop: int) -> str:
        return f"{scope.bases[base[stop]].name},{arcs.node_name(node[stop])}"

    cargo = quantities(builder, scope, visit[possible], base, arcs.site[node], label)
    return cargo._replace(stop=node[cargo.stop])


def _stops_in_order(builder: Builder, arcs: Arcs, visited: Linear) -> None:
    """Each node is visited at most once, and only if the site's node before it is."""
    later = np.diff(arcs.site, prepend=-1) == 0
    before = visited[np.arange(len(later)) - later] * later + ~later
    builder.at_most("stop_order", visited, before)


def _loads_fit(
    builder: Builder, arcs: Arcs, drive: Linear, visited: Linear, cargo: Cargo | None
) -> None:
    """A flow of weight and one of volume keep trips within capacity and tied to a depot.

    Where a stop might weigh nothing, or vehicles reload, a flow of stops rules out subtours.
    """
    scope, nodes = arcs.scope, len(arcs.site)
    if not scope.bases:
        return
    tied = False
    rooms = scope.by_base("room", float).T
    for name, unit, room in zip(("weight", "volume"), scope.bases[0].unit.T, rooms):
        size, total = scope.need[arcs.site] @ unit, (scope.need + scope.rise).sum(axis=0) @ unit
        least = size * scope.whole
        ties = least.min() > 1e-4 * total and not arcs.reloads.any()
        if room.min() * SLACK < total or (ties and not tied):
            left = visited * size
            if cargo:
                left = (cargo.quantity * unit[cargo.item]).group(cargo.stop, nodes)
            if room.min() * SLACK < total and (scope.rise @ unit).any():
                rise = visited * (scope.rise[arcs.site] @ unit)
                if cargo and scope.model.protection:
                    rate = scope.model.protection.rate[cargo.site, cargo.item] * unit[cargo.item]
                    rise = (cargo.quantity * rate).group(cargo.stop, nodes)
                left += _reserves(builder, name, arcs, drive, rise, (scope.rise @ unit).max())
            most = np.minimum(room, total)[arcs.base]
            _flow(builder, name, arcs, drive, arcs.starts_trip, left, least, most)
            tied |= ties
    if not tied:
        most = np.full(len(arcs), float(nodes))
        _flow(builder, "stops", arcs, drive, arcs.tail == DEPOT, visited, np.ones(nodes), most)


def _reserves(
    builder: Builder, name: str, arcs: Arcs, drive: Linear, rise: Linear, top: float
) -> Linear:
    """Return each node's part of the room that its trip keeps free, as in `protection`.

    level[node] never grows along a trip, and the trip's first stop is charged G * level.
    """
    assert arcs.scope.model.protection is not None
    nodes = len(arcs.site)
    level, excess, charged = (
        builder.variables(f"{name}_{part}", nodes, 0, top, False, arcs.node_name)
        for part in ("level", "excess", "charged")
    )
    builder.at_most(f"{name}_rise", rise, level + excess)
    first = drive.group(np.where(arcs.starts_trip, arcs.head, -1), nodes)
    builder.at_most(f"{name}_charged", level - (1 - first) * top, charged)
    inner = ~arcs.starts_trip & (arcs.head != DEPOT)
    links, link = np.unique((arcs.tail * nodes + arcs.head)[inner], return_inverse=True)
    driven = drive[inner].group(link, len(links))
    builder.at_most(
        f"{name}_level", level[links % nodes] - level[links // nodes] + driven * top, top
    )
    return excess + charged * arcs.scope.model.protection.gamma


def _flow(
    builder: Builder,
    name: str,
    arcs: Arcs,
    drive: Linear,
    fills: Bools,
    left: Linear,
    least: Floats,
    most: Floats,
) -> None:
    """aboard[tail, head] is carried on that leg, by whichever base (Gavish and Graves).

    aboard in - aboard out = left[node];
    least[head] * drive <= aboard <= (most - least[tail]) * drive.
    """
    nodes, laden = len(arcs.site), arcs.head != DEPOT
    tail = np.where(fills, DEPOT, arcs.tail)[laden]
    links, link = np.unique((tail + 1) * nodes + arcs.head[laden], return_inverse=True)
    origin, destination = links // nodes - 1, links % nodes
    whole = arcs.scope.discrete and _takes_whole_values(arcs.scope, left)
    aboard = builder.variables(f"{name}_aboard", len(links), 0, most.max(initial=0), whole)
    balance = aboard.group(destination, nodes) - aboard.group(origin, nodes)
    builder.equal(f"{name}_left", balance, left, arcs.node_name)
    driven, room = drive[laden], most[laden] - np.append(least, 0)[tail]
    builder.at_most(f"{name}_fits", aboard, (driven * room).group(link, len(links)))
    if least.any():
        builder.at_least(
            f"{name}_is_due", aboard, driven.group(link, len(links)) * least[destination]
        )


def _takes_whole_values(scope: Scope, left: Linear) -> bool:
    sizes = left.matrix.data
    if scope.model.protection:
        return False
    return bool(
        (sizes == sizes.round()).all() and (scope.whole or scope.instance.items.whole.all())
    )


def timetable(builder: Builder, arcs: Arcs, drive: Linear) -> tuple[Linear, Linear]:
    """time[node] is the start of service, or 0 with no stop. Returns the arrivals and latest.

    time[head] >= time[tail] + the arc's time, and >= earliest, where the arc is driven;
    time[node] <= latest;  time[tail] + the way home <= shift.
    """
    scope, sites, nodes = arcs.scope, arcs.scope.instance.sites, len(arcs.site)
    if not (any(base.is_timed for base in scope.bases) and len(arcs)):
        return untimed(scope)
    longest = np.zeros(nodes + 1)
    np.maximum.at(longest, arcs.head, arcs.time)
    shift = np.minimum(scope.by_base("shift", float), sites.earliest.max() + longest.sum())
    latest = np.minimum(sites.latest[arcs.site], shift.max())
    time = builder.variables("time", nodes, 0, latest, False, arcs.node_name)
    soonest = np.append(_soonest(arcs), 0)
    reached = np.maximum(soonest[arcs.tail] + arcs.time, soonest[arcs.head])
    builder.at_least("soonest", time, (drive * reached).group(arcs.head, nodes), arcs.node_name)
    _grows_along_arcs(builder, "time_passes", arcs, drive, time, arcs.time, latest)
    overrun = np.maximum(latest[arcs.tail] + arcs.time - shift[arcs.base], 0)
    if np.isfinite(scope.by_base("shift", float)).any():
        home = (drive * overrun).group(np.where(arcs.head == DEPOT, arcs.tail, -1), nodes)
        builder.at_most("shift", time + home, latest, arcs.node_name)
    last = time.group(arcs.site, len(sites))
    if not scope.once and scope.counts_arrivals:
        last = builder.variables("last", len(sites), 0, latest.max(), False, sites.ids.__getitem__)
        builder.at_most("last_stop", time, last[arcs.site])
    return last, latest_of(builder, scope, time, latest.max())


def trips_per_vehicle(builder: Builder, arcs: Arcs, drive: Linear) -> None:
    """reloads[head] >= reloads[tail] + 1 on an arc that reloads; reloads < trips at the end."""
    nodes = len(arcs.site)
    allowed = np.minimum(arcs.scope.by_base("trips_each", float), nodes)[arcs.base]
    if (allowed[arcs.reloads] < nodes).any():
        most = np.full(nodes, allowed.max() - 1)
        reloads = builder.variables("reloads", nodes, 0, most, False, arcs.node_name)
        _grows_along_arcs(
            builder, "reloads", arcs, drive, reloads, arcs.reloads.astype(float), most
        )
        builder.at_most("trip_limit", reloads, (drive * (allowed - 1)).group(arcs.head, nodes))


def _soonest(arcs: Arcs) -> Floats:
    """Return a lower bound on the time of a stop at each node."""
    direct = np.full(len(arcs.site), np.inf)
    first = arcs.tail == DEPOT
    np.minimum.at(direct, arcs.head[first], arcs.time[first])
    direct = np.where(np.isfinite(direct) & arcs.scope.metric, direct, 0)
    return np.maximum(direct, arcs.scope.instance.sites.earliest[arcs.site])


def _grows_along_arcs(
    builder: Builder, name: str, arcs: Arcs, drive: Linear, level: Linear, step: Floats, top: Floats
) -> None:
    """level[head] >= level[tail] + step * drive - top[tail] * (1 - drive), summed over bases."""
    nodes, inner = len(arcs.site), (arcs.tail != DEPOT) & (arcs.head != DEPOT)
    links, link = np.unique((arcs.tail * nodes + arcs.head)[inner], return_inverse=True)
    tail, head = np.divmod(links, nodes)
    push = (drive * (step + top[arcs.tail]))[inner].group(link, len(links))
    builder.at_most(name, level[tail] + push - level[head], top[tail])


def trips_keep_limits(builder: Builder, arcs: Arcs, drive: Linear) -> None:
    """consumed[node] is the share of a limit on risk or range that its trip has used by then.

    consumed[head] >= the leg from the depot, on an arc that starts a trip;
    consumed[head] >= consumed[tail] + the leg, on any other; consumed[tail] + the leg home <= 1.
    """
    if not len(arcs) or not len(arcs.scope.bases[0].trip_limits):
        return
    nodes, ends_trip = len(arcs.site), arcs.reloads | (arcs.head == DEPOT)
    inner = ~arcs.starts_trip & ~ends_trip
    links, link = np.unique((arcs.tail * nodes + arcs.head)[inner], return_inverse=True)
    for number, (out, leg, home) in enumerate(np.moveaxis(_shares_of_limits(arcs), 2, 0)):
        name = f"consumed_{number + 1}"
        consumed = builder.variables(name, nodes, 0, 1, False, arcs.node_name)
        first = (drive * out).group(np.where(arcs.starts_trip, arcs.head, -1), nodes)
        last = (drive * home).group(np.where(ends_trip, arcs.tail, -1), nodes)
        push = (drive * (leg + 1))[inner].group(link, len(links))
        builder.at_most(f"{name}_first", first, consumed)
        builder.at_most(
            f"{name}_grows", consumed[links // nodes] + push - consumed[links % nodes], 1
        )
        builder.at_most(f"{name}_last", consumed + last, 1)


def _shares_of_limits(arcs: Arcs) -> Floats:
    """Return (depot to head, tail to head, tail to depot) x arc x limit."""
    bases = arcs.scope.bases
    found = np.zeros((3, len(arcs), len(bases[0].trip_limits)))
    for position, base in enumerate(bases):
        own = arcs.base == position
        place = np.append(np.searchsorted(base.sites, arcs.site), DEPOT)
        tail, head = place[arcs.tail[own]], place[arcs.head[own]]
        shares = np.minimum(base.consumption / np.maximum(base.trip_limits, 1e-12), 2)
        found[:, own] = shares[DEPOT, head], shares[tail, head], shares[tail, DEPOT]
    return found
