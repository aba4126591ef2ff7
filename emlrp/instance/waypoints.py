"""Waypoints, at which a vehicle can be between places, and the steps of a leg that lead to them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from emlrp.instance.geometry import EARTH_RADIUS, in_space
from emlrp.instance.instance import Instance
from emlrp.instance.network import Network, StraightNetwork
from emlrp.instance.network.linked import Access, LinkedNetwork, RoadNetwork
from emlrp.instance.parts import Floats, Ints

Point = tuple[float, float]
NOWHERE = (np.nan, np.nan)


class Waypoint(NamedTuple):
    """One of the case's places, or else a junction of its roads, or else open ground."""

    place: int = -1
    node: str = ""
    point: Point = NOWHERE


class Step(NamedTuple):
    """A part of a leg on which a vehicle has no choice of way."""

    begin: Waypoint
    end: Waypoint
    leaves: float
    arrives: float
    km: float
    road: int = -1
    shares: tuple[float, ...] = ()  # of the road's length, where it starts, turns and ends
    turned: bool = False


def network_of(instance: Instance, row: int) -> Network:
    """Return the network on which a row of vehicles travels."""
    return instance.networks[instance.vehicles.network[row]]


def waypoint_of(instance: Instance, place: int) -> Waypoint:
    """Return the position of a depot or a site, given its place number."""
    points = instance.coordinates
    return Waypoint(place, "", NOWHERE if points is None else _point(points[place]))


def _point(pair: Floats) -> Point:
    return float(pair[0]), float(pair[1])


def with_waypoints(instance: Instance, waypoints: Sequence[Waypoint]) -> Instance:
    """Return the case with these waypoints as further places, after the sites."""
    count = len(instance.depots) + len(instance.sites)
    like = np.array([*range(count), *(max(waypoint.place, 0) for waypoint in waypoints)])
    networks = tuple(_extended(network, like, waypoints) for network in instance.networks)
    return replace(instance, networks=networks) if waypoints else instance


def _extended(network: Network, like: Ints, waypoints: Sequence[Waypoint]) -> Network:
    """Add waypoints to a network. One that is not on it gets an unused placeholder."""
    added = np.reshape([waypoint.point for waypoint in waypoints], (-1, 2))
    if isinstance(network, StraightNetwork):
        points = np.vstack([network.points, np.where(np.isnan(added), network.points[0], added)])
        return StraightNetwork(points, network.geographic, network.detour, network.rule)
    if not isinstance(network, LinkedNetwork):
        pairs = np.ix_(like, like)
        return Network(
            network.distance[pairs], None if network.time is None else network.time[pairs]
        )
    access = network.access
    node, away, points = access.node[like], access.distance[like], access.points[like]
    for position, waypoint in enumerate(waypoints, len(like) - len(waypoints)):
        if waypoint.place < 0:
            node[position] = network.roads.index.get(waypoint.node, -1)
            away[position], points[position] = 0, waypoint.point
    return replace(network, access=Access(node, away, points))


def steps_of(
    instance: Instance, row: int, origin: int, begin: Waypoint, destination: int, leaves: float
) -> list[Step]:
    """Return the steps of a leg. `origin` is the place that stands for `begin`."""
    network, end = network_of(instance, row), waypoint_of(instance, destination)
    km = float(instance.distance(row, origin, destination))
    minutes = float(instance.time(row, origin, destination))
    if not isinstance(network, RoadNetwork) or not 0 < km + minutes < np.inf:
        return [Step(begin, end, leaves, leaves + minutes, km)]
    roads, (node, away, _) = network.roads, network.access

    def junction(number: int) -> Waypoint:
        return Waypoint(-1, roads.nodes[number], _point(roads.points[number]))

    def off_road(
        place: int, to: Waypoint
    ) -> list[tuple[Waypoint, float, float, int, tuple[float, ...]]]:
        return [(to, away[place] * network.access_pace, away[place], -1, ())] * bool(away[place])

    begin = begin if away[origin] else begin._replace(node=roads.nodes[node[origin]])
    parts = off_road(origin, junction(node[origin]))
    for road, _, head, first, last in zip(*network.stretches(origin, destination)):
        share = abs(last - first)
        amounts = network.minutes_along(road, first, last), roads.distance[road] * share
        parts.append((junction(head), *amounts, int(road), (float(first), float(last))))
    steps = []
    for waypoint, lasts, length, road, shares in parts + off_road(destination, end):
        steps.append(
            Step(begin, waypoint, leaves, leaves + float(lasts), float(length), road, shares)
        )
        begin, leaves = waypoint, steps[-1].arrives
    return [*steps[:-1], steps[-1]._replace(end=end._replace(node=steps[-1].end.node))]


def interrupted(instance: Instance, row: int, step: Step, at: float) -> Step:
    """Return a step under way as it continues after the case changes to `instance`.

    On open ground a vehicle can turn at once. On a road it goes on to the next junction, at the
    road's new pace, unless the road has closed: then it goes back to the last.
    """
    network = network_of(instance, row)
    if isinstance(network, StraightNetwork):
        return halted(instance, step, at) if network.rule == "exact" else step
    if step.turned or (isinstance(network, RoadNetwork) and step.road < 0):
        return step
    if isinstance(network, RoadNetwork):
        first, last = step.shares
        here = first + (last - first) * (at - step.leaves) / (step.arrives - step.leaves)
        # Only the part ahead counts, so a bridge that falls behind a vehicle does not turn it.
        ahead = network.minutes_along(step.road, here, last)
        lasts = ahead * abs((last - first) / (last - here)) if here != last else ahead
    else:
        lasts = instance.time(row, step.begin.place, step.end.place)
    share = (at - step.leaves) / (step.arrives - step.leaves)
    if lasts < np.inf:  # `leaves` moves too, so that progress stays in proportion to time
        return step._replace(
            leaves=float(at - share * lasts), arrives=float(at + (1 - share) * lasts)
        )
    out = halted(instance, step, at)
    shares = (*out.shares, *out.shares[:1])
    return Step(
        step.begin,
        step.begin,
        step.leaves,
        2 * at - step.leaves,
        2 * out.km,
        step.road,
        shares,
        True,
    )


def halted(instance: Instance, step: Step, at: float) -> Step:
    """Return the part of a step that is made by the minute `at`."""
    share = (at - step.leaves) / (step.arrives - step.leaves)
    shares, point = (
        step.shares,
        _between(step.begin.point, step.end.point, share, instance.geographic),
    )
    if shares and not step.turned:
        shares = shares[0], shares[0] + share * (shares[1] - shares[0])
    return step._replace(end=Waypoint(point=point), arrives=at, km=share * step.km, shares=shares)


def _between(first: Point, second: Point, share: float, geographic: bool) -> Point:
    ends = np.array([first, second])
    if not geographic or first == second:
        return _point(np.array([1 - share, share]) @ ends)
    ends = in_space(ends, True) / EARTH_RADIUS
    angle = 2 * np.arcsin(np.linalg.norm(ends[1] - ends[0]) / 2)
    x, y, z = np.sin(angle * np.array([1 - share, share])) @ ends
    return _point(np.degrees([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))]))
