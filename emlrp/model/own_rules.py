"""The user's constraints and objective in a program, with the terms that they name."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import sparse

from emlrp.constraint import AXES, DECISIONS, TOTALS, Term, Terms, Variable, variables_in
from emlrp.instance.parts import Floats
from emlrp.model.own_terms import OwnTerms
from emlrp.model.routing import Cargo, Routing
from emlrp.model.scope import Scope
from emlrp.program.builder import Builder
from emlrp.program.expression import Linear

if TYPE_CHECKING:
    from emlrp.model.model import Model

_NOISE = 1e-11  # a variable's value that is smaller than this is 0


class OwnRules(NamedTuple):
    """What the user's expressions add to a program."""

    decisions: list[Term]  # the `serves`, `departs` and `assign` decisions that are named
    decided: Linear
    variables: list[Variable]
    values: Linear  # of the variables
    objective: Linear  # the objective's terms and constant, beside its weights

    def decode(self, solution: Floats) -> dict[str, float]:
        """Return the value of each of the user's variables in a solution, by name."""
        found = {}
        for variable, value in zip(self.variables, self.values.value(solution).tolist()):
            value = round(value) if variable.whole else float(f"{value:.12g}")
            value = value if abs(value) > _NOISE else 0.0
            found[variable.name] = float(min(max(value, variable.lower), variable.upper))
        return found


def own_constraints(builder: Builder, model: "Model", known: Mapping[str, Linear]) -> OwnRules:
    """Add lower <= coefficients @ terms <= upper, for each of the user's constraints.

    `known` has the expressions of some families, flattened. Each other term that is named gets a
    variable. For a total, that makes the program a relaxation.
    """
    instance, constraints, named = model.instance, model.constraints, OwnTerms(model).named
    unknown = sorted(t for t in named if t.family in AXES and t.family not in known)
    decisions = [term for term in unknown if term.family in DECISIONS]
    totals, variables = [term for term in unknown if term.family in TOTALS], variables_in(named)
    lower, upper, whole = np.reshape([v[1:] for v in variables], (-1, 3)).T
    blocks = [
        builder.variables("decision", len(decisions), label=lambda k: decisions[k].label(instance)),
        builder.variables("total", len(totals), 0, np.inf, False),
        builder.variables("own", len(lower), lower, upper, whole, lambda k: variables[k].name),
    ]
    order: list[Term] = [*decisions, *totals, *variables]
    for family, members in known.items():
        terms = [term for term in named if term.family == family]
        shape = [len(getattr(instance, f"{axis}s")) for axis in AXES[family]]
        flat = [np.ravel_multi_index(term.rows, shape) if shape else 0 for term in terms]
        blocks.append(members[np.array(flat, int)])
        order += terms
    sums = [model.objective.terms, *(constraint.terms for constraint in constraints)]
    rows = Linear.join(blocks).mix(_coefficients(sums, order))
    builder.between(
        "constraint",
        [constraint.lower for constraint in constraints],
        rows[1:],
        [constraint.upper for constraint in constraints],
        lambda row: constraints[row].name,
    )
    return OwnRules(decisions, blocks[0], variables, blocks[2], rows[:1] + model.objective.constant)


def _coefficients(sums: Sequence[Terms], order: Sequence[Term]) -> sparse.lil_array:
    position = {term: k for k, term in enumerate(order)}
    weights = sparse.lil_array((len(sums), len(order)))
    for row, terms in enumerate(sums):
        for term, coefficient in terms.items():
            weights[row, position[term]] = coefficient
    return weights


def quantity_totals(scope: Scope, cargo: Cargo, received: Linear) -> dict[str, Linear]:
    """Return the totals `shipped`, `delivered` and `unmet`, if any of them is named."""
    if not scope.own.families & {"shipped", "delivered", "unmet"}:
        return {}
    weight = cargo.quantity * scope.shipped_weight[cargo.item]
    return {
        "shipped": weight.group(cargo.depot, len(scope.instance.depots)),
        "delivered": received,
        "unmet": scope.instance.sites.demand.ravel() - received,
    }


def decisions_follow_trips(builder: Builder, scope: Scope, routing: Routing, own: OwnRules) -> None:
    """decision <= the calls that would make it 1, and each of those <= most_calls * decision."""
    if not own.decisions:
        return
    sites = len(scope.instance.sites)
    base, site = np.divmod(np.arange(len(routing.calls)), sites)
    row, depot = scope.by_base("row")[base], scope.by_base("depot")[base]
    axes = {"serves": (row, site), "departs": (row, depot), "assign": (site, depot)}
    possible = np.diff(routing.calls.matrix.indptr) > 0
    causes = [
        possible & (axes[d.family][0] == d.rows[0]) & (axes[d.family][1] == d.rows[1])
        for d in own.decisions
    ]
    owner, call = np.nonzero(causes)
    calls = routing.calls[call]
    builder.at_most("decision_has_trip", own.decided, calls.group(owner, len(own.decisions)))
    most = routing.most_calls[base[call]]
    builder.at_most("trip_sets_decision", calls, own.decided[owner] * most)
