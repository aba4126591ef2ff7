"""Merges rows of `vehicles` that differ only in id and count, so that each is tried once."""

from collections.abc import Iterator
from dataclasses import fields, replace
from itertools import count, islice

import numpy as np

from emlrp.model import Model
from emlrp.plan import Plan


class GroupedFleet:
    """A model with one row for each group of like vehicles, and the translation of its plans."""

    def __init__(self, model: Model) -> None:
        instance = model.instance
        self.fleet = fleet = instance.vehicles
        self.model, self.group = model, np.arange(len(fleet))
        # Constraints, expressions and replans can tell vehicles apart by name.
        if (
            model.constraints
            or model.objective.is_expression
            or instance.sites.switch_cost is not None
        ):
            return
        columns = {
            each.name: getattr(fleet, each.name)
            for each in fields(fleet)
            if isinstance(getattr(fleet, each.name), np.ndarray) and each.name != "count"
        }
        rows = np.column_stack([*columns.values(), instance.sites.admits.T]).astype(float)
        firsts: dict[bytes, int] = {}
        kept, self.group = np.unique(
            [firsts.setdefault(row.tobytes(), number) for number, row in enumerate(rows)],
            return_inverse=True,
        )
        if len(kept) < len(fleet):
            merged = replace(
                fleet,
                ids=tuple(fleet.ids[row] for row in kept),
                count=np.bincount(self.group, fleet.count).astype(float),
                **{name: column[kept] for name, column in columns.items()},
            )
            sites = replace(instance.sites, admits=instance.sites.admits[:, kept])
            self.model = model.like(replace(instance, vehicles=merged, sites=sites, tables={}))

    def grouped(self, plan: Plan) -> Plan:
        """Return a plan of the original model with the grouped model's names."""
        merged, numbers = self.model.instance.vehicles, count(1)
        names = {
            name: merged.name(int(self.group[self.fleet.row_of(name) or 0]), next(numbers))
            for name in dict.fromkeys(route.vehicle for route in plan.routes)
        }
        return _renamed(plan, names)

    def original(self, plan: Plan) -> Plan:
        """Return a plan of the grouped model with the original names, earlier rows first."""
        merged = self.model.instance.vehicles
        unused = [self._names(group) for group in range(len(merged))]
        used = dict.fromkeys(route.vehicle for route in plan.routes)
        return _renamed(plan, {name: next(unused[merged.row_of(name) or 0]) for name in used})

    def _names(self, group: int) -> Iterator[str]:
        for row in np.flatnonzero(self.group == group).tolist():
            most = self.fleet.count[row]
            for number in islice(count(1), int(most) if most < 2**31 else None):
                yield self.fleet.name(row, number)


def _renamed(plan: Plan, names: dict[str, str]) -> Plan:
    routes = tuple(replace(route, vehicle=names[route.vehicle]) for route in plan.routes)
    return replace(plan, routes=routes)
