"""The triangle inequality, on which every proof that drops a stop rests."""

from dataclasses import replace

import numpy as np

from emlrp.instance import Instance, Network
from emlrp.instance.parts import Floats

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
