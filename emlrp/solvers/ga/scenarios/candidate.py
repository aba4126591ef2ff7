"""A set of depots with routes for every scenario, and how such candidates rank."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from emlrp.checker.ledger import exceeds
from emlrp.instance.parts import Bools, Floats
from emlrp.instance.planning import holding_costs
from emlrp.model import Model
from emlrp.plan import FIGURES, OBJECTIVE
from emlrp.solvers.ga.individual import Fitness, Individual
from emlrp.solvers.ga.scenarios.subproblem import Routing, ScenarioSubproblem


@dataclass(eq=False)
class FirstStageCandidate:
    """A depot set with its best routes in each distinct scenario in which something is needed."""

    opened: Bools
    subproblems: Sequence[ScenarioSubproblem]
    best: dict[int, Routing] = field(default_factory=dict)
    latest: dict[int, Routing] = field(default_factory=dict)
    restocked: bool = False  # its subproblems hold only the stock that is placed
    fitness: Fitness = field(default_factory=Fitness)  # its rank, once it is in a population
    parent: "FirstStageCandidate | None" = None  # whose routes a child starts from

    @property
    def complete(self) -> bool:
        return len(self.best) == len(self.subproblems)

    @property
    def paid(self) -> Bools:
        return np.any([routing.paid for routing in self.best.values()], axis=0)

    @property
    def shipped(self) -> Floats:
        """Scenario x depot x item."""
        return np.array([self.best[k].shipped for k in range(len(self.subproblems))])

    def record(self, scenario: int, plan: Individual) -> None:
        routing = self.latest[scenario] = self.subproblems[scenario].measured(plan)
        known = self.best.get(scenario)
        if known is None or _rounded(routing.figures) < _rounded(known.figures):
            self.best[scenario] = routing


def _rounded(figures: Sequence[float] | Floats) -> tuple[float, ...]:
    """Totals that differ only by the order in which they were summed are ties."""
    return tuple(float(f"{round(figure, 9):.10g}") for figure in figures)


@dataclass
class Ranker:
    model: Model
    kind: list[int]  # by scenario: the position of its subproblem, or -1 if it needs nothing
    optima: Floats  # scenario x the figures of a Standing; zero unless the attitude is regret

    def rank(
        self, candidate: FirstStageCandidate, penalised: bool = False, pooled: bool = False
    ) -> tuple[float, ...]:
        """Broken rules, then a Standing.

        With `penalised`, overloads only cost their price. With `pooled`, depots share their stock.
        """
        attitude, chances = self.model.uncertainty.scenarios, self._chances
        assert attitude is not None
        broken, *figures = self._table(candidate, penalised, pooled).T
        return _rounded([broken.sum(), *(attitude.value(each, chances) for each in figures)])

    def weights(self, candidate: FirstStageCandidate) -> Floats:
        """Return each subproblem's share of the effort, most for those that decide the rank."""
        attitude, table = self.model.uncertainty.scenarios, self._table(candidate, False)
        assert attitude is not None
        weights = np.full(len(table), 1 / len(table)) + (table[:, 0] > 0)
        for figures in table.T[1:-1]:
            weights += attitude.weights(figures, self._chances) * bool(np.ptp(figures))
        by_subproblem = np.bincount(np.add(self.kind, 1), weights, len(candidate.subproblems) + 1)[
            1:
        ]
        return by_subproblem / by_subproblem.sum()

    @property
    def _chances(self) -> Floats:
        return self.model.instance.scenarios.probability

    def _table(
        self, candidate: FirstStageCandidate, penalised: bool, pooled: bool = False
    ) -> Floats:
        instance, subproblems = self.model.instance, range(len(candidate.subproblems))
        rows = [candidate.best[k].figures for k in subproblems]
        if penalised:
            rows = [min(rows[k], candidate.latest[k].penalised, key=tuple) for k in subproblems]
        table = np.array([*rows, np.zeros(1 + FIGURES)])[self.kind]
        first = opening = instance.depots.open_cost @ candidate.paid
        if (price := holding_costs(instance)).any():
            shipped = candidate.shipped.sum(axis=1, keepdims=True) if pooled else candidate.shipped
            first += shipped.max(axis=0).sum(axis=0) @ price
        if (limit := instance.settings.max_cost) < np.inf:
            spending = first + max(routing.spending for routing in candidate.best.values())
            for amount, most in ((spending, limit), (opening, instance.settings.budget)):
                table[:, 0] += 1 - most / amount if exceeds(amount, most) else 0
        table[:, 1 + OBJECTIVE :] += first * self.model.objective.cost, first
        table[:, 1:] -= self.optima
        return table
