"""What each lesson pursues: which fair shares, and under a time objective, time or cost."""

from typing import Any

import numpy as np

from emlrp.objective import Objective
from emlrp.search.layout import Array
from emlrp.solvers.ga.individual import Individual
from emlrp.solvers.ga.problem import Problem


class Aims:
    """Holding the best plan's shares lets the objective improve. Asking for more may find them."""

    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        self.problem, self.rng = problem, rng
        self._ambitions: dict[bytes, Array] = {}
        self._best: Individual | None = None

    def at_first(self, objective: Objective, opened: Array) -> dict[str, Any]:
        """Before any plan is known: all that the depots' supplies allow."""
        floor = self.problem.shares.floors(self._ambition(opened))
        return {"objective": objective, "floor": floor, "squeeze": _steady_squeeze(objective)}

    def steady(self, objective: Objective, best: Individual) -> dict[str, Any]:
        self._study(best)
        aims = {"objective": objective, "floor": self._floor, "squeeze": _steady_squeeze(objective)}
        return {**aims, "goal": best.score["missing"]}

    def varied(self, objective: Objective, best: Individual) -> dict[str, Any]:
        rng, aims = self.rng, self.steady(objective, best)
        if not self.problem.case.relief:
            # The last lesson ended at prices that forbid overloads, and so any repacking.
            return aims | {"pressure": 10 ** rng.uniform(-1, 0)}
        aims["pressure"] = 10 ** rng.uniform(-1.5, 1.5)
        if objective.timed:
            aims["settle"] = not objective.cost and rng.random() < (
                0.4 if objective.latest else 0.1
            )
            aims["squeeze"] = 0.0 if aims["settle"] else rng.choice([0, 0.01, 0.03, 0.1, 0.3])
        aims["lenient"] = not aims.get("settle") and rng.random() < 0.3
        if rng.random() < 0.3:
            aims["goal"] = 0.0
        if self.may_be_fairer(best) and rng.random() < 0.4:
            aims["floor"] = self.problem.shares.floors(self._higher_levels())
        return aims

    def may_be_fairer(self, best: Individual) -> bool:
        self._study(best)
        return bool(
            self._levels.sum()
            < self._ambition(~self.problem.instance.depots.locked_closed).sum() - 1e-9
        )

    def _study(self, best: Individual) -> None:
        if best is not self._best:
            shares, self._best = self.problem.shares, best
            delivered = self.problem.delivered(best.visits, best.amounts)
            self._levels, self._totals = shares.levels_of(delivered), shares.totals(delivered)
            self._floor = shares.floors(self._levels)

    def _ambition(self, opened: Array) -> Array:
        key = opened.tobytes()
        if key not in self._ambitions:
            fleet, depots = self.problem.instance.vehicles, self.problem.instance.depots
            usable = (fleet.count > 0) & (fleet.capacity > 0) & (fleet.trips > 0)
            hauled = (fleet.count[usable] * fleet.trips[usable]) @ fleet.capacity[usable]
            capacity = min(float(hauled), float(depots.capacity[opened].sum()))
            self._ambitions[key] = self._spread(opened, capacity)
        return self._ambitions[key]

    def _spread(self, opened: Array, capacity: float) -> Array:
        shares = self.problem.shares
        return shares.spread(shares.allot(self.problem.stock[opened].sum(axis=0), capacity))

    def _higher_levels(self) -> Array:
        """Levels between the best plan's and what its deliveries could reach if shared anew."""
        assert self._best is not None
        rng, shares, levels = self.rng, self.problem.shares, self._levels
        draw = rng.random()
        if draw < 0.35:
            target = shares.spread(self._totals)
        elif draw < 0.6:
            target = self._spread(
                self._best.opened, float(self._totals @ shares.weight[shares.item])
            )
        else:
            target = np.maximum(levels, self._ambition(self._best.opened))
            target[rng.integers(len(shares))] = 1.0
        if rng.random() < 0.7:
            target = levels + (target - levels) * rng.random() ** 2
        if rng.random() < 0.5:
            # One group rises alone, perhaps at another's expense.
            target = np.where(
                np.arange(len(shares)) == np.argmax((target > levels) * rng.random(len(shares))),
                target,
                levels,
            )
            if len(shares) > 1 and rng.random() < 0.5:
                target[rng.integers(len(shares))] *= rng.random()
        return target


def _steady_squeeze(objective: Objective) -> float:
    return 0.05 if objective.latest and not objective.cost else 0.0
