"""A plan as the genetic algorithm holds it, and its translation from and to a `Plan`."""

import copy
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import groupby

import numpy as np
from deap import base

from emlrp.instance import Instance
from emlrp.plan import Plan, Route, Stop
from emlrp.search.layout import VISIT, Array, Record


class Rank(base.Fitness):
    """Broken rules, missing weight, fairness, the objective and cost, in that order."""

    weights = (-1.0, -1.0, 1.0, -1.0, -1.0)


@dataclass(eq=False)
class Individual:
    opened: Array
    visits: Array
    amounts: Array
    prices: Array | None = None  # of overloads, as the last run left them
    changed: Array | None = None  # sites around which variation has left work to do
    fleet: Array | None = None  # a smaller fleet to try in the next lesson
    score: Record = None  # the totals, opening costs included
    fitness: base.Fitness = field(default_factory=Rank)
    promise: Rank = field(default_factory=Rank)  # like fitness, but overloads only cost their price
    last: "Individual | None" = None  # where annealing ended, which may break rules

    @classmethod
    def empty(cls, opened: Array, items: int) -> "Individual":
        return cls(opened, np.zeros(0, VISIT), np.zeros((0, items)))

    def __deepcopy__(self, _: object) -> "Individual":
        """DEAP clones by deepcopy. Arrays are replaced, never changed, so clones share them."""
        return replace(self, fitness=copy.deepcopy(self.fitness))

    def keep(self, rows: Array) -> None:
        self.visits, self.amounts = self.visits[rows], self.amounts[rows]

    def extend(self, other: "Individual", rows: Array | slice = slice(None)) -> None:
        """Add another's visits, on vehicles of their own."""
        added = other.visits[rows].copy()
        for label in ("trip", "vehicle"):
            added[label] += self.visits[label].max(initial=-1) + 1
        self.visits = np.concatenate([self.visits, added])
        self.amounts = np.concatenate([self.amounts, other.amounts[rows]])

    def to_plan(self, instance: Instance, opened: Array) -> Plan:
        numbers: Counter[int] = Counter()
        names: dict[int, str] = {}
        routes = []
        rows = zip(self.visits.tolist(), self.amounts.tolist())
        for (_, vehicle, kind, depot), trip in groupby(rows, key=lambda row: row[0][1:]):
            if vehicle not in names:
                numbers[kind] += 1
                names[vehicle] = instance.vehicles.name(kind, numbers[kind])
            stops = tuple(_stop(instance, visit[0], amounts) for visit, amounts in trip)
            routes.append(Route(names[vehicle], instance.depots.ids[depot], stops))
        return Plan(tuple(instance.depots.ids[d] for d in np.flatnonzero(opened)), tuple(routes))

    @classmethod
    def from_plan(cls, instance: Instance, plan: Plan) -> "Individual":
        vehicles = {name: k for k, name in enumerate(dict.fromkeys(r.vehicle for r in plan.routes))}
        rows, amounts = [], []
        for trip, route in enumerate(sorted(plan.routes, key=lambda r: vehicles[r.vehicle])):
            kind, depot = (
                instance.vehicles.row_of(route.vehicle),
                instance.depots.index[route.depot],
            )
            for stop in route.stops:
                site = instance.sites.index[stop.site]
                rows.append((site, trip, vehicles[route.vehicle], kind, depot))
                amounts.append([stop.delivered.get(item, 0) for item in instance.items.ids])
        return cls(
            np.isin(instance.depots.ids, plan.open),
            np.array(rows, VISIT),
            np.array(amounts, float).reshape(len(rows), len(instance.items)),
        )


def _stop(instance: Instance, site: int, amounts: list[float]) -> Stop:
    delivered = {
        item: round(amount) if whole else float(f"{amount:.13g}")
        for item, whole, amount in zip(instance.items.ids, instance.items.whole, amounts)
        if amount > 0
    }
    return Stop(instance.sites.ids[site], delivered)
