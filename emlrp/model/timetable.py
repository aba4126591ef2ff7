"""Time and trip counts along the arcs of the arc-flow formulation."""

import numpy as np

from emlrp.instance.parts import Floats
from emlrp.model.arcs import DEPOT, Arcs
from emlrp.model.routing import latest_of
from emlrp.program.builder import Builder
from emlrp.program.expression import Linear


def timetable(builder: Builder, arcs: Arcs, drive: Linear) -> tuple[Linear, Linear]:
    """time[node] is the start of service, or 0 with no stop. Returns total arrival and latest.

    time[head] >= time[tail] + the arc's time, and >= earliest, where the arc is driven;
    time[node] <= latest;  time[tail] + the way home <= shift.
    """
    scope, sites, nodes = arcs.scope, arcs.scope.instance.sites, len(arcs.site)
    if not (any(base.on_the_clock for base in scope.bases) and len(arcs)):
        return Linear.of(0), Linear.of(0)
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
    if not scope.once and scope.model.objective.arrival:
        last = builder.variables("last", len(sites), 0, latest.max(), False, sites.ids.__getitem__)
        builder.at_most("last_stop", time, last[arcs.site])
    return last.sum(sites.priority), latest_of(builder, scope, time, latest.max())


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
    """By node: no stop there is earlier."""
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
