"""Easier models, whose optima bound that of a case with split deliveries."""

from dataclasses import replace

import numpy as np

from emlrp.model.model import Model
from emlrp.model.scope import Scope, survives_fewer_stops
from emlrp.model.triangle import made_metric


def without_capacities(scope: Scope) -> Model:
    """No capacity, stock or choice of items binds, and legs are as short as any detour.

    Any plan then stays as good with all but one stop at each site dropped, so splits are off.
    Constraints that dropping a stop could break are left out. It bounds the plans that meet
    every pressing need.
    """
    instance = made_metric(scope.instance)
    depots, fleet = instance.depots, instance.vehicles
    endless = np.full(len(fleet), np.inf)
    easier = replace(
        instance,
        depots=replace(
            depots, capacity=np.full(len(depots), np.inf), stock=np.full(depots.stock.shape, np.inf)
        ),
        sites=replace(instance.sites, demand=scope.need * (scope.pressing | scope.priced)),
        vehicles=replace(
            fleet, capacity=endless, volume=endless, carries=np.ones_like(fleet.carries)
        ),
        settings=replace(instance.settings, split_deliveries=False, min_drop=0.0),
    )
    model = scope.model.like(easier)
    model.constraints = list(filter(survives_fewer_stops, model.constraints))
    return model


def with_short_cuts(model: Model) -> Model:
    """Each leg is as short as any detour, so the proofs that assume metric travel apply."""
    return model.like(made_metric(model.instance))


def without_time_limits(model: Model) -> Model:
    """No shift or deadline, so that under `cost` any trips may share a vehicle."""
    instance = model.instance
    sites, fleet = instance.sites, instance.vehicles
    easier = replace(
        instance,
        sites=replace(sites, latest=np.full(len(sites), np.inf)),
        vehicles=replace(fleet, shift=np.full(len(fleet), np.inf)),
    )
    return model.like(easier)
