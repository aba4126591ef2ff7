"""The user's constraints, and the decisions that they name."""

from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from emlrp.constraint import Decision
from emlrp.model.routing import Routing
from emlrp.model.scope import Scope
from emlrp.program.builder import Builder
from emlrp.program.expression import Linear

if TYPE_CHECKING:
    from emlrp.model.model import Model


def own_constraints(
    builder: Builder, model: "Model", is_open: Linear
) -> tuple[list[Decision], Linear]:
    """lower <= coefficients @ decisions <= upper. Returns the new decisions and their variables.

    `serves`, `departs` and `assign` decisions get variables only where a constraint names them.
    """
    constraints = model.constraints
    named = sorted({d for c in constraints for d in c.terms if d.family != "open"})
    variables = builder.variables("decision", len(named), label=lambda k: _label(model, named[k]))
    position = {Decision("open", (depot,)): depot for depot in range(len(is_open))}
    position |= {decision: len(is_open) + k for k, decision in enumerate(named)}
    weights = sparse.lil_array((len(constraints), len(position)))
    for row, constraint in enumerate(constraints):
        for decision, coefficient in constraint.terms.items():
            weights[row, position[decision]] = coefficient
    builder.between(
        "constraint",
        [constraint.lower for constraint in constraints],
        Linear.join([is_open, variables]).mix(weights),
        [constraint.upper for constraint in constraints],
        lambda row: constraints[row].name,
    )
    return named, variables


def decisions_follow_trips(
    builder: Builder, scope: Scope, routing: Routing, named: list[Decision], decision: Linear
) -> None:
    """decision <= the calls that would make it 1, and each of those <= most_calls * decision."""
    sites = len(scope.instance.sites)
    base, site = np.divmod(np.arange(len(routing.calls)), sites)
    row, depot = scope.by_base("row")[base], scope.by_base("depot")[base]
    axes = {"serves": (row, site), "departs": (row, depot), "assign": (site, depot)}
    possible = np.diff(routing.calls.matrix.indptr) > 0
    causes = [
        possible & (axes[family][0] == rows[0]) & (axes[family][1] == rows[1])
        for family, rows in named
    ]
    owner, call = np.nonzero(causes)
    calls = routing.calls[call]
    builder.at_most("decision_has_trip", decision, calls.group(owner, len(named)))
    most = routing.most_calls[base[call]]
    builder.at_most("trip_sets_decision", calls, decision[owner] * most)


def _label(model: "Model", decision: Decision) -> str:
    return decision.label(model.instance)
