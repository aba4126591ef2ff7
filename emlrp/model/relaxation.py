"""Relaxations of a model, whose optima are bounds on its own."""

from dataclasses import replace

import numpy as np

from emlrp.model import shortage, supply
from emlrp.model.model import Model
from emlrp.model.opening import cost_limit, open_depots
from emlrp.model.own_rules import own_constraints, quantity_totals
from emlrp.model.own_terms import survives_fewer_stops
from emlrp.model.routing import Cargo
from emlrp.model.scope import Scope, made_metric
from emlrp.program import Program
from emlrp.program.builder import Builder
from emlrp.program.expression import Linear


def without_capacities(scope: Scope) -> Model:
    """Return the model without capacities or stock, and with legs as short as any detour.

    Any plan then stays as good with all but one stop at each site dropped, so splits are off.
    Constraints that dropping a stop could break are left out. It bounds the plans that meet
    every pressing need, provided that `scope.stops_can_merge`.
    """
    instance = made_metric(scope.instance)
    depots, fleet = instance.depots, instance.vehicles
    endless = np.full(len(fleet), np.inf)
    relaxed = replace(
        instance,
        depots=replace(
            depots, capacity=np.full(len(depots), np.inf), stock=np.full(depots.stock.shape, np.inf)
        ),
        sites=replace(instance.sites, demand=scope.need * (scope.pressing | scope.priced)),
        vehicles=replace(
            fleet,
            capacity=endless,
            volume=endless,
            unload_rate=endless,
            carries=np.ones_like(fleet.carries),
        ),
        settings=replace(instance.settings, split_deliveries=False, min_drop=0.0),
        stock_arrivals=None,
    )
    model = scope.model.like(relaxed)
    model.constraints = list(filter(survives_fewer_stops, model.constraints))
    return model


def with_short_cuts(model: Model) -> Model:
    """Return the model with each leg as short as any detour, so that travel is metric."""
    return model.like(made_metric(model.instance))


def without_trip_rules(model: Model) -> Model:
    """Return the model without the rules of time that need the formulation `trips`.

    Moments stay in working minutes, which are never more than real ones.
    """
    instance = model.instance
    depots, sites, fleet = instance.depots, instance.sites, instance.vehicles
    endless = np.full(len(fleet), np.inf)
    relaxed = replace(
        instance,
        depots=replace(depots, closes=np.full(len(depots), np.inf)),
        sites=replace(sites, release=np.zeros(len(sites))),
        vehicles=replace(
            fleet,
            duty=endless,
            unload_rate=endless,
            cost_per_hour=np.zeros(len(fleet)),
            overnight=np.ones(len(fleet), bool),
        ),
        settings=replace(instance.settings, hours=""),
        stock_arrivals=None,
    )
    return model.like(relaxed)


def without_time_limits(model: Model) -> Model:
    """Return the model without shifts or deadlines, so that any trips may share a vehicle."""
    instance = model.instance
    sites, fleet = instance.sites, instance.vehicles
    relaxed = replace(
        instance,
        sites=replace(sites, latest=np.full(len(sites), np.inf)),
        vehicles=replace(fleet, shift=np.full(len(fleet), np.inf)),
    )
    return model.like(relaxed)


def rules_alone(model: Model) -> Program:
    """Return a program of the limits on depots and the user's constraints alone."""
    builder = Builder()
    is_open = open_depots(builder, model.instance)
    cost_limit(builder, model.instance, is_open, Linear.of(0))
    own_constraints(builder, model, {"open": is_open})
    return builder.build(Linear.of(0), model.instance.name)


def shipments_alone(scope: Scope) -> tuple[Program, dict[str, Linear], Linear]:
    """Return a program in which goods need no vehicles, with its goals and fair shares."""
    builder, instance = Builder(), scope.instance
    is_open = open_depots(builder, instance)
    cost_limit(builder, instance, is_open, Linear.of(0))
    possible = np.zeros((len(instance.depots), *scope.need.shape), bool)
    for base in scope.bases:
        possible[base.depot, base.sites] |= base.carries
    depot, site, item = np.nonzero(possible & (scope.need > 0))
    need, whole = scope.need[site, item], instance.items.whole[item]
    shipped = builder.variables("shipped", len(site), 0, need, whole)
    cargo = Cargo(shipped, np.arange(len(site)), depot, site, item)
    supply.depot_supplies(builder, scope, cargo, is_open)
    supply.suppliers_are_open(builder, scope, cargo, is_open)
    received = supply.demand_met(builder, scope, cargo)
    known = {"open": is_open, **quantity_totals(scope, cargo, received)}
    own_constraints(builder, scope.model, known)
    shares = shortage.fair_shares(builder, scope, received)
    goals = shortage.goals(builder, scope, received, shares)
    return builder.build(Linear.of(0), instance.name), goals, shares
