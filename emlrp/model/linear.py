"""Linear expressions over a model's decisions, its totals and the user's own variables."""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np

from emlrp.constraint import Constraint, PlanTerm, Term, Variable, spelt_sum
from emlrp.errors import InputError
from emlrp.instance import Instance
from emlrp.objective import Objective


@dataclass(frozen=True, eq=False)
class Expression:
    """The sum of coefficient x term, plus a constant. Comparing two gives a `Constraint`."""

    terms: dict[Term, float]
    constant: float = 0.0

    __array_ufunc__ = None  # so that NumPy numbers defer to the operators below

    def __add__(self, other: "Expression | float") -> "Expression":
        if not isinstance(other, Expression):
            return Expression(self.terms, self.constant + float(other))
        terms = dict(self.terms)
        for term, coefficient in other.terms.items():
            terms[term] = terms.get(term, 0.0) + coefficient
        return Expression(terms, self.constant + other.constant)

    def __mul__(self, factor: float) -> "Expression":
        if isinstance(factor, Expression):
            raise InputError("the model is linear: expressions cannot multiply each other")
        terms = {term: c * float(factor) for term, c in self.terms.items()}
        return Expression(terms, self.constant * float(factor))

    __radd__ = __add__
    __rmul__ = __mul__

    def __truediv__(self, divisor: float) -> "Expression":
        if isinstance(divisor, Expression):
            raise InputError("the model is linear: expressions cannot divide each other")
        return self * (1 / divisor)

    def __neg__(self) -> "Expression":
        return self * -1

    def __sub__(self, other: "Expression | float") -> "Expression":
        return self + -other

    def __rsub__(self, other: float) -> "Expression":
        return -self + other

    def __le__(self, other: "Expression | float") -> Constraint:
        rest = self - other
        return Constraint(rest.terms, -math.inf, -rest.constant)

    def __ge__(self, other: "Expression | float") -> Constraint:
        rest = self - other
        return Constraint(rest.terms, -rest.constant, math.inf)

    def __eq__(self, other: "Expression | float") -> Constraint:  # type: ignore[override]
        rest = self - other
        return Constraint(rest.terms, -rest.constant, -rest.constant)


class TermFamily:
    """One family of decisions or totals, indexed by ids."""

    def __init__(self, family: str, instance: Instance) -> None:
        self.family, self.instance = family, instance

    def __getitem__(self, key: object) -> Expression:
        ids = tuple(map(str, key if isinstance(key, tuple) else (key,)))
        return Expression({PlanTerm.of(self.instance, self.family, ids): 1.0})


def new_variable(name: str, lower: float, upper: float, whole: bool) -> Variable:
    """Return a variable, or raise `InputError` if it has no name or its bounds allow no value."""
    if not isinstance(name, str) or not name.strip():
        raise InputError(f"a variable's name must be text, not {name!r}")
    if not (isinstance(lower, Real) and isinstance(upper, Real)):
        raise InputError(f"variable {name}: lower and upper must be numbers")
    least, most = (np.ceil(lower), np.floor(upper)) if whole else (lower, upper)
    if not least <= most or least == math.inf or most == -math.inf:
        raise InputError(f"variable {name}: no value lies between {lower:g} and {upper:g}")
    return Variable(name, float(least), float(most), bool(whole))


def named_constraint(constraint: Constraint, name: str | None, instance: Instance) -> Constraint:
    """Return a constraint without its zero terms, under a name that by default spells it.

    Raises:
        InputError: It is no constraint, or one of its numbers is not finite.
    """
    if not isinstance(constraint, Constraint):
        raise InputError('add takes a comparison of expressions, such as model.open["A"] == 1')
    terms = {term: c for term, c in constraint.terms.items() if c}
    lower, upper = constraint.lower, constraint.upper
    sign, side = (">=", lower) if upper == math.inf else ("==" if lower == upper else "<=", upper)
    name = str(name or f"{spelt_sum(terms, instance)} {sign} {side + 0:g}")
    finite = all(map(math.isfinite, terms.values())) and lower < math.inf and upper > -math.inf
    if not (finite and lower <= upper):
        raise InputError(f"constraint {name}: its numbers must be finite")
    return Constraint(terms, lower, upper, name)


def objective_of(expression: Expression, name: str | None, instance: Instance) -> Objective:
    """Return the objective that minimises an expression.

    Cost, and arrivals that are weighted as in `total_arrival`, become the objective's own weights,
    for which the methods are faster.

    Raises:
        InputError: It is no expression, it has no term, or one of its numbers is not finite.
    """
    if not isinstance(expression, Expression):
        raise InputError('minimise takes an expression, such as model.cost + model.used["van"]')
    terms, constant = {t: c for t, c in expression.terms.items() if c}, expression.constant
    spelt = spelt_sum(terms, instance) + (
        f" {'+-'[constant < 0]} {abs(constant):g}" * bool(constant)
    )
    if not terms or not all(map(math.isfinite, [constant, *terms.values()])):
        raise InputError(f"objective {name or spelt}: it needs a term, and finite numbers")
    cost = terms.pop(PlanTerm("cost")) if terms.get(PlanTerm("cost"), 0) > 0 else 0.0
    arrivals = [PlanTerm("arrival", (site,)) for site in range(len(instance.sites))]
    weights, priority = np.array([terms.get(a, 0) for a in arrivals]), instance.sites.priority
    arrival = max(float(weights.sum() / (priority.sum() or 1)), 0.0)
    if arrival and np.allclose(weights, arrival * priority, 1e-14, 0):
        terms = {term: c for term, c in terms.items() if term.family != "arrival"}
    else:
        arrival = 0.0
    if not (terms or constant):
        return Objective(cost, arrival)
    return Objective(cost, arrival, terms=terms, constant=constant, name=str(name or spelt))
