"""Restates the user's expressions in the terms that the search works with.

Insertion weighs rates per km, fixed costs, opening costs, prices of shortage and priorities. So the
objective's weights on those totals replace the case's own, and rows make up the difference. A
limit on a single total also tightens the limit of the case that has the same meaning.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from emlrp.constraint import Constraint, PlanTerm, Term, Terms
from emlrp.instance import Instance
from emlrp.instance.features import EXPRESSIONS
from emlrp.model import Model
from emlrp.objective import Objective
from emlrp.search.state import Array
from emlrp.solvers.ga.arrays import SLACK
from emlrp.solvers.ga.rows import Rows, Sum, typical_sizes

TIE_BREAK = 1e-4  # the weight of a trip's cost beside its share of an objective without cost
_CONSTANT = PlanTerm("constant")


class Restated:
    """A model for the search.

    Attributes:
        instance: The case with the costs that steer the search, and with tighter limits.
        objective: The weights of that case's totals.
        priced: The items whose shortage is part of the objective.
        prices: By item: the cost of a unit that is not delivered, in `instance`.
        rewards: By depot: what opening it takes off the objective, if that is above its cost.
        priority: By site: the weight of its arrival.
        deadlines: By site: the working minute by which the constraints want it served.
        rows: The constraints, and the corrections to cost and the objective.
    """

    def __init__(self, model: Model) -> None:
        self.model, self.case = model, model.instance.in_money
        case, goal = self.case, model.objective
        self.priced = goal.priced_items(case) & case.settings.shortfall
        costed = goal.costed_items(case) & self.priced
        self.prices = self._shortage_costs = np.where(costed, case.items.shortage_cost, 0.0)
        self.instance, self.objective, self.priority = case, goal, case.sites.priority
        self.deadlines = np.full(len(case.sites), np.inf)
        self.rewards, self._cost_weight = np.zeros(len(case.depots)), 1.0
        if not model.features & EXPRESSIONS:
            self.rows = Rows(case, model.constraints)
            return
        corrections = self._steer_by_objective() if goal.is_expression else []
        constraints = [self._restated(constraint) for constraint in model.constraints]
        if corrections and case.settings.max_cost < np.inf:
            constraints.append(Constraint(self._spending(), -np.inf, case.settings.max_cost))
        self.rows = Rows(case, constraints, corrections)
        self.rows.kept_open |= self.rewards > 0
        self._tighten_limits()

    @property
    def timed(self) -> bool:
        """Whether the objective or a row counts time."""
        return self.objective.timed or "arrival" in self.rows.families

    def adjusted(self, sites: Array) -> Array:
        """Return the search's table of sites, with these priorities and deadlines written in."""
        sites["priority"] = self.priority
        sites["latest"] = np.minimum(sites["latest"], self.deadlines * SLACK)
        return sites

    def _steer_by_objective(self) -> list[Sum]:
        """Put the objective's weights in place of the case's costs, and return the corrections."""
        case, goal = self.case, self.model.objective
        depots, fleet, sites = case.depots, case.vehicles, case.sites
        arrivals: Terms = {PlanTerm("arrival", (s,)): p for s, p in enumerate(sites.priority)}
        unmet = self._unmet(np.outer(sites.priority, case.items.weight))
        stated = _total((1, goal.terms), (goal.unmet, unmet), (goal.arrival, arrivals))
        stated = {
            PlanTerm("paid", t.rows) if t.family == "open" else t: c for t, c in stated.items()
        }
        self._cost_weight = goal.cost or self._tie_break(stated)

        def weights(family: str, costs: Array, sign: int = 1) -> Array:
            own = [stated.get(PlanTerm(family, (row,)), 0.0) for row in range(len(costs))]
            return np.maximum(sign * (self._cost_weight * costs + own), 0)

        self.rewards = weights("paid", depots.open_cost, -1)
        self.instance = case.with_same_goals(
            depots=replace(depots, open_cost=weights("paid", depots.open_cost)),
            vehicles=replace(
                fleet,
                cost_per_km=weights("distance", fleet.cost_per_km),
                fixed_cost=weights("used", fleet.fixed_cost),
                cost_per_hour=self._cost_weight * fleet.cost_per_hour,
            ),
            settings=replace(case.settings, max_cost=np.inf),
        )
        own_prices = np.where(sites.demand > 0, goal.shortage_prices(case), np.inf).min(axis=0)
        self.prices = goal.cost * self._shortage_costs + np.nan_to_num(own_prices, posinf=0)
        self.prices = np.maximum(self.prices, 0) * self.priced
        priority = weights("arrival", 0 * sites.priority)
        self.objective = Objective(1.0, float(priority.mean()), goal.latest)
        self.priority = priority / priority.mean() if priority.any() else sites.priority

        steering = _total((1, _spending(self.instance, 1.0)), (1, self._unmet(self.prices)))
        timing: Terms = dict(zip(arrivals, priority.tolist()))
        objective = _total((1, stated), (goal.cost, self._cost()), (-1, timing), (-1, steering))
        tie_break = self._cost_weight - goal.cost
        constant: Terms = {_CONSTANT: goal.constant}
        return [
            self._expanded(_total((1, self._cost()), (-1, steering))),
            self._expanded(_total((1, objective), (1, constant))),
            self._expanded(_total((1, objective), (tie_break, self._spending()))),
        ]

    def _tie_break(self, stated: Terms) -> float:
        """Return a weight for cost that is small beside the objective's."""
        sizes = typical_sizes(self.case)
        sizes["unmet"] = sizes["delivered"]

        def size(terms: Terms) -> float:
            return max((abs(c) * sizes.get(t.family, 1) for t, c in terms.items()), default=0)

        latest = self.model.objective.latest * sizes["arrival"]
        return TIE_BREAK * (max(size(stated), latest) or 1) / (size(_spending(self.case, 1)) or 1)

    def _spending(self) -> Terms:
        return _spending(self.case, 1 / self._cost_weight)

    def _cost(self) -> Terms:
        return _total((1, self._spending()), (1, self._unmet(self._shortage_costs)))

    def _unmet(self, prices: Array) -> Terms:
        """Return the sum of price x unmet, for prices by item or by site and item."""
        prices = prices * (self.case.sites.demand > 0)
        return {PlanTerm("unmet", (s, i)): prices[s, i] for s, i in np.argwhere(prices).tolist()}

    def _expanded(self, terms: Terms) -> Sum:
        """Return a sum without `cost` or `unmet`, and its constant."""
        cost = PlanTerm("cost")
        terms = _total((1, {**terms, cost: 0.0}), (terms.get(cost, 0), self._cost()))
        unmet = {term.rows: c for term, c in terms.items() if term.family == "unmet"}
        constant = sum(c * self.case.sites.demand[rows] for rows, c in unmet.items())
        rest = {t: c for t, c in terms.items() if t.family not in ("unmet", _CONSTANT.family)}
        delivered: Terms = {PlanTerm("delivered", rows): c for rows, c in unmet.items()}
        return _total((1, rest), (-1, delivered)), float(constant + terms.get(_CONSTANT, 0))

    def _restated(self, constraint: Constraint) -> Constraint:
        terms, constant = self._expanded(constraint.terms)
        return Constraint(terms, constraint.lower - constant, constraint.upper - constant)

    def _tighten_limits(self) -> None:
        """Lower capacities, counts, `max_cost` and deadlines to the constraints on one total."""
        case, model = self.instance, self.model
        most = {
            "shipped": np.full(len(case.depots), np.inf),
            "used": np.full(len(case.vehicles), np.inf),
            "cost": np.array(np.inf),
            "arrival": self.deadlines,
        }
        for rule in model.constraints:
            for term, c in rule.terms.items() if len(rule.terms) == 1 else ():
                # A limit of 0 would put sites out of reach, and so change the fair shares.
                limit = (rule.upper if c > 0 else rule.lower) / c
                if term.family in most and limit >= (1 if term.family == "used" else 1e-9):
                    most[term.family][term.rows] = min(most[term.family][term.rows], limit)
        timed = np.isfinite(self.deadlines)
        self.deadlines[timed] = case.calendar.working(self.deadlines[timed])
        capacity = np.minimum(case.depots.capacity, np.inf if model.protection else most["shipped"])
        count = np.minimum(case.vehicles.count, np.floor(most["used"] + 1e-9))
        money = np.inf if model.objective.is_expression else float(most["cost"])
        self.instance = case.with_same_goals(
            depots=replace(case.depots, capacity=capacity),
            vehicles=replace(case.vehicles, count=count),
            settings=replace(case.settings, max_cost=min(case.settings.max_cost, money)),
        )


def _spending(case: Instance, hire: float) -> Terms:
    """Return a case's cost without shortage. `hire` is the weight of the search's cost of hire."""
    fleet = case.vehicles
    costs = {"distance": fleet.cost_per_km, "used": fleet.fixed_cost, "paid": case.depots.open_cost}
    terms: dict[Term, float] = {PlanTerm("hire"): hire} if fleet.cost_per_hour.any() else {}
    for family, column in costs.items():
        terms |= {PlanTerm(family, (row,)): c for row, c in enumerate(column.tolist()) if c}
    return terms


def _total(*parts: tuple[float, Terms]) -> Terms:
    """Return the sum of factor x terms, without the terms that cancel."""
    total: dict[Term, float] = defaultdict(float)
    for factor, terms in parts:
        for term, coefficient in terms.items() if factor else ():
            total[term] += factor * coefficient
    return {term: coefficient for term, coefficient in total.items() if coefficient}
