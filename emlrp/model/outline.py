"""A model with its routes left out: a relaxation that stays small at any size."""

import numpy as np

from emlrp.model import shortage, supply
from emlrp.model.model import Model
from emlrp.model.opening import cost_limit, open_depots
from emlrp.model.own_rules import own_constraints
from emlrp.model.routing import Cargo
from emlrp.model.scope import Scope
from emlrp.program import Program
from emlrp.program.builder import Builder
from emlrp.program.expression import Linear


def rules_alone(model: Model) -> Program:
    """The limits on depots, and the user's constraints."""
    builder = Builder()
    is_open = open_depots(builder, model.instance)
    cost_limit(builder, model.instance, is_open, Linear.of(0))
    own_constraints(builder, model, is_open)
    return builder.build(Linear.of(0), model.instance.name)


def shipments_alone(scope: Scope) -> tuple[Program, dict[str, Linear], Linear]:
    """Goods go straight from open depots to sites. Also returns the goals and the shares."""
    builder, instance = Builder(), scope.instance
    is_open = open_depots(builder, instance)
    cost_limit(builder, instance, is_open, Linear.of(0))
    own_constraints(builder, scope.model, is_open)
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
    shares = shortage.fair_shares(builder, scope, received)
    goals = shortage.goals(builder, scope, received, shares)
    return builder.build(Linear.of(0), instance.name), goals, shares
