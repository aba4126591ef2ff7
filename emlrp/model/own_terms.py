"""Which terms the user's expressions name, and in which direction they push them.

The formulations leave out plans that another beats by being cheaper, shorter or sooner, or by
making fewer stops. That is sound only while no expression gains from more of those things.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from emlrp.constraint import DECISIONS, Constraint, Term, Terms, Variable
from emlrp.instance.features import EXPRESSIONS

if TYPE_CHECKING:
    from emlrp.model.model import Model

# The totals that fall, or stay as they are, when a stop is left out.
_EFFORT = frozenset({"cost", "distance", "used", "arrival"})
_FALL_WITH_STOPS = _EFFORT | {"serves", "departs", "assign"}


@dataclass(frozen=True, eq=False)
class OwnTerms:
    """The terms of a model's constraints and objective."""

    model: "Model"

    @cached_property
    def named(self) -> list[Term]:
        """Each term, once."""
        sums = (self.model.objective.terms, *(rule.terms for rule in self.model.constraints))
        return list(dict.fromkeys(term for terms in sums for term in terms))

    @cached_property
    def families(self) -> set[str]:
        """The families of the terms."""
        return {term.family for term in self.named}

    @cached_property
    def beyond_decisions(self) -> bool:
        """Whether there is more than constraints on 0-1 decisions."""
        return bool(self.model.features & EXPRESSIONS)

    @cached_property
    def rewarded(self) -> set[str]:
        """The families with a term whose fall could break a constraint or raise the objective."""
        terms = [term for term, c in self.model.objective.terms.items() if c < 0]
        terms += [term for rule in self.model.constraints for term in _held_up(rule)]
        return {term.family for term in terms}

    @property
    def rewarded_effort(self) -> set[str]:
        """Those of cost, distance, vehicles used and arrival of which more may be better."""
        return self.rewarded & _EFFORT

    @property
    def allow_fewer_stops(self) -> bool:
        """Whether leaving out an empty stop breaks no constraint and never raises the objective."""
        return not self.rewarded & _FALL_WITH_STOPS

    def rows(self, family: str) -> list[int]:
        """Return the rows that are named, for a family with one index."""
        return [term.rows[0] for term in self.named if term.family == family]

    @property
    def least_objective(self) -> float:
        """0 if the objective is never negative, and otherwise minus infinity."""
        objective = self.model.objective
        return 0.0 if objective.constant + _least(objective.terms) >= 0 else -math.inf


def survives_fewer_stops(constraint: Constraint) -> bool:
    """Return whether a constraint still holds when an empty stop is left out."""
    return not any(term.family in _FALL_WITH_STOPS for term in _held_up(constraint))


def _held_up(constraint: Constraint) -> list[Term]:
    """Return the terms whose fall could break a constraint."""
    terms = constraint.terms
    lower_binds = _least(terms) < constraint.lower
    upper_binds = -_least({term: -c for term, c in terms.items()}) > constraint.upper
    return [term for term, c in terms.items() if (lower_binds if c > 0 else upper_binds)]


def _least(terms: Terms) -> float:
    """Return a lower bound on a sum, from the range of each term alone."""
    return sum(c * _range(term)[c < 0] for term, c in terms.items() if c)


def _range(term: Term) -> tuple[float, float]:
    if isinstance(term, Variable):
        return term.lower, term.upper
    return 0.0, 1.0 if term.family in DECISIONS else math.inf
