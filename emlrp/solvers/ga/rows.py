"""The model's linear rows as arrays: the user's expressions, the budget and `max_depots`."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from emlrp.constraint import DECISIONS, Constraint, Term, Terms
from emlrp.instance import Instance
from emlrp.search.constraints import ROW_TOLERANCE
from emlrp.search.state import NONE, Array, Constraints

Sum = tuple[Terms, float]  # with its constant


class Rows:
    """Each row has a part on `open`, which is fixed for a run, and a part that the trips decide.

    Args:
        instance: The case.
        constraints: Beside the user's decisions and totals, these may name `paid`, which is 1 for a
            depot whose opening is paid for, and `hire`. They may not name `cost` or `unmet`.
        corrections: The rows that `search.expressions` describes, if the objective needs them.
    """

    def __init__(
        self, instance: Instance, constraints: Sequence[Constraint], corrections: Sequence[Sum] = ()
    ) -> None:
        depots, settings = instance.depots, instance.settings
        self.constants = np.array([constant for _, constant in corrections], float)
        rows = [*(Constraint(terms, -np.inf, np.inf) for terms, _ in corrections), *constraints]
        self.on_open = np.zeros((len(rows) + 2, len(depots)))
        self.lower = np.array([c.lower for c in rows] + [-np.inf, -np.inf])
        self.upper = np.array([c.upper for c in rows] + [settings.max_depots, settings.budget])
        self.on_open[-2:] = np.ones(len(depots)), depots.open_cost
        self.columns: dict[Term, list[tuple[int, float]]] = {}
        # Constraints are scaled so that breaking any by one visit counts about the same.
        scale = np.ones(len(self.lower))
        scale[-1] = depots.open_cost.max(initial=0) or 1
        sizes = typical_sizes(instance) if rows else {}
        for row, constraint in enumerate(rows):
            if row >= len(corrections):
                steps = (abs(c) * sizes.get(term.family, 1) for term, c in constraint.terms.items())
                scale[row] = max(steps, default=1)
            for term, coefficient in constraint.terms.items():
                if term.family == "open":
                    self.on_open[row, term.rows[0]] = coefficient
                else:
                    self.columns.setdefault(term, []).append((row, coefficient / scale[row]))
        self.on_open /= scale[:, None]
        self.lower = (self.lower - abs(self.lower) * ROW_TOLERANCE) / scale
        self.upper = (self.upper + abs(self.upper) * ROW_TOLERANCE) / scale
        # A constraint may ask for a depot that has no trips; any other such depot is closed.
        self.kept_open = depots.locked_open | self.on_open[:-2].any(axis=0)
        self.families = {term.family for term in self.columns}
        self._instance = instance

    @property
    def follow_trips(self) -> bool:
        """Whether the search has to keep some row's value as the trips change."""
        return bool(self.columns or len(self.constants))

    def open_range(self) -> tuple[Array, Array]:
        """Return limits on the `open` part alone, which hold whatever the other terms are."""
        lower, upper = self.lower.copy(), self.upper.copy()
        for term, entries in self.columns.items():
            most = 1.0 if term.family in DECISIONS else np.inf
            for row, coefficient in entries:
                (lower if coefficient > 0 else upper)[row] -= coefficient * most
        return lower, upper

    @cached_property
    def constraints(self) -> Constraints:
        """The rows as the kernel reads them. The tables of columns are empty where none is used."""
        case = self._instance
        kinds, depots, sites, items = map(len, (case.vehicles, case.depots, case.sites, case.items))
        totals = bool(self.families - DECISIONS.keys() or len(self.constants))
        shapes = {
            "serves": (kinds * self.follow_trips, sites),
            "departs": (kinds * self.follow_trips, depots),
            "assign": (sites * self.follow_trips, depots),
            "distance": (kinds * totals,),
            "used": (kinds * totals,),
            "shipped": (depots * totals,),
            "paid": (depots * totals,),
            "hire": (1,),
            "delivered": (sites * totals, items),
            "arrival": (sites * ("arrival" in self.families),),
        }
        lookup = {family: np.full(shape, NONE, np.int32) for family, shape in shapes.items()}
        for column, term in enumerate(self.columns):
            lookup[term.family][term.rows] = column
        entries = [entry for column in self.columns.values() for entry in column]
        return Constraints(
            **{f"{family}_column": columns for family, columns in lookup.items()},
            column_start=np.cumsum([0, *map(len, self.columns.values())]),
            column_row=np.array([row for row, _ in entries], np.int64),
            column_value=np.array([value for _, value in entries], float),
            row_lower=self.lower,
            row_upper=self.upper,
            constants=self.constants,
        )


def typical_sizes(instance: Instance) -> dict[str, float]:
    """Return about how much a direct trip to one site adds to each family of totals, if not 1."""
    depots, demand = len(instance.depots), instance.sites.demand
    legs = 0, slice(depots), slice(depots, None)

    def mean(values: Array) -> float:
        values = values[np.isfinite(values) & (values > 0)]
        return float(values.mean()) if len(values) else 1.0

    minutes = mean(instance.time(*legs).min(axis=0))
    return {
        "distance": 2 * mean(instance.distance(*legs).min(axis=0)),
        "arrival": minutes,
        "hire": minutes / 30 * mean(instance.vehicles.cost_per_hour),
        "shipped": mean(demand @ instance.items.weight),
        "delivered": mean(demand),
    }
