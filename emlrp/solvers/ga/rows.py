"""The model's linear limits as arrays: the user's constraints, the budget and `max_depots`."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from emlrp.constraint import Constraint, Decision
from emlrp.instance import Instance
from emlrp.search.state import NONE, Array, Constraints
from emlrp.tolerances import ROUNDING


class Rows:
    """Each row has a part on `open`, which is fixed for a run, and a part that visits decide."""

    def __init__(self, instance: Instance, constraints: Sequence[Constraint]) -> None:
        depots, settings = instance.depots, instance.settings
        self.on_open = np.zeros((len(constraints) + 2, len(depots)))
        self.lower = np.array([c.lower for c in constraints] + [-np.inf, -np.inf])
        self.upper = np.array(
            [c.upper for c in constraints] + [settings.max_depots, settings.budget]
        )
        self.on_open[-2:] = np.ones(len(depots)), depots.open_cost
        self.columns: dict[Decision, list[tuple[int, float]]] = {}
        # Rows are scaled so that breaking any by one decision counts about the same.
        scale = np.ones(len(self.lower))
        scale[-1] = depots.open_cost.max(initial=0) or 1
        for row, constraint in enumerate(constraints):
            scale[row] = max(map(abs, constraint.terms.values()), default=1)
            for decision, coefficient in constraint.terms.items():
                if decision.family == "open":
                    self.on_open[row, decision.rows[0]] = coefficient
                else:
                    self.columns.setdefault(decision, []).append((row, coefficient / scale[row]))
        self.on_open /= scale[:, None]
        self.lower = (self.lower - abs(self.lower) * ROUNDING / 2) / scale
        self.upper = (self.upper + abs(self.upper) * ROUNDING / 2) / scale
        # A constraint may ask for a depot that has no trips; any other such depot is closed.
        self.kept_open = depots.locked_open | self.on_open[:-2].any(axis=0)
        self._shapes = {
            "serves": (len(instance.vehicles), len(instance.sites)),
            "departs": (len(instance.vehicles), len(depots)),
            "assign": (len(instance.sites), len(depots)),
        }

    def open_range(self) -> tuple[Array, Array]:
        """Return limits on the `open` part alone, which hold whatever the other decisions are."""
        lower, upper = self.lower.copy(), self.upper.copy()
        for entries in self.columns.values():
            for row, coefficient in entries:
                (lower if coefficient > 0 else upper)[row] -= coefficient
        return lower, upper

    @cached_property
    def constraints(self) -> Constraints:
        """The rows as the kernel reads them."""
        lookup = {
            family: np.full(shape if self.columns else (0, 0), NONE, np.int32)
            for family, shape in self._shapes.items()
        }
        for column, decision in enumerate(self.columns):
            lookup[decision.family][decision.rows] = column
        entries = [entry for column in self.columns.values() for entry in column]
        return Constraints(
            **{f"{family}_column": columns for family, columns in lookup.items()},
            column_start=np.cumsum([0, *map(len, self.columns.values())]),
            column_row=np.array([row for row, _ in entries], np.int64),
            column_value=np.array([value for _, value in entries], float),
            row_lower=self.lower,
            row_upper=self.upper,
        )
