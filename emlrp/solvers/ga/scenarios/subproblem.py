"""One scenario as the routing search sees it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from emlrp.instance.parts import Bools, Floats
from emlrp.model import Model
from emlrp.plan import Standing
from emlrp.solvers.ga.annealer import Annealer, AnnealParams
from emlrp.solvers.ga.depot_estimate import DepotSetEstimator
from emlrp.solvers.ga.individual import Individual
from emlrp.solvers.ga.problem import Problem
from emlrp.solvers.ga.steering import Steering
from emlrp.solvers.ga.variation import relocate


@dataclass(frozen=True, eq=False)
class Routing:
    """One scenario's routes from a set of depots. Its figures leave out the opening costs."""

    plan: Individual
    figures: Floats  # broken rules, then those of a Standing
    penalised: Floats  # likewise, but overloads only cost their price
    paid: Bools  # the depots that it needs
    shipped: Floats  # depot x item
    spending: float  # its cost without opening and priced shortage


class ScenarioSubproblem:
    def __init__(self, model: Model, failed: Bools, stop: Any, rng: np.random.Generator) -> None:
        self.model, self.instance, self.rng = model, model.instance, rng
        self.demand = self.instance.sites.demand
        self.problem = Problem(model)
        self.annealer, self.steering = Annealer(self.problem, stop), Steering(self.problem, rng)
        self.estimator = DepotSetEstimator(self.problem, model.objective, stop)
        self.usable = ~failed | self.problem.rows.on_open[:-2].any(axis=0)
        items = self.instance.items
        self.unpriced = np.isnan(items.shortage_cost) | model.objective.timed
        self.losses = self.instance.goals.ranked(self.unpriced)

    def blank(self, opened: Bools) -> Individual:
        return Individual.empty(opened & self.usable, self.demand.shape[1])

    def moved(self, plan: Individual, opened: Bools) -> Individual:
        """This scenario's routes, as far as they suit another set of depots."""
        initial = Individual(plan.opened, plan.visits, plan.amounts, plan.prices)
        relocate(self.estimator, initial, opened & self.usable)
        return initial

    def adapted(self, plan: Individual, source: "ScenarioSubproblem", opened: Bools) -> Individual:
        """Another scenario's routes, each stop bringing the same share of this one's need."""
        sites = plan.visits["site"]
        amounts = plan.amounts * self.demand[sites] / np.maximum(source.demand[sites], 1e-300)
        amounts = np.where(self.instance.items.whole, np.ceil(amounts - 1e-9), amounts)
        initial = self.moved(Individual(plan.opened, plan.visits, amounts, plan.prices), opened)
        initial.keep(initial.amounts.sum(axis=1) > 0)
        return replace(initial, changed=None)

    def params(
        self,
        initial: Individual,
        iterations: float,
        heat: tuple[float, float],
        known: Routing | None,
        pressure: float | None = None,
    ) -> AnnealParams:
        """`known` is the best so far from the same depots, whose shares it tries to keep."""
        objective = self.model.objective
        if known is None:
            settings = self.steering.at_first(objective, initial.opened)
        else:
            settings = self.steering.varied(objective, known.plan)
        if known is not None and known.figures[0] and self.rng.random() < 0.5:
            pressure = 10 ** self.rng.uniform(0, 3)
        settings |= {"pressure": pressure} if pressure else {}
        return AnnealParams(
            initial, int(iterations), *heat, int(self.rng.integers(2**63)), **settings
        )

    def measured(self, plan: Individual) -> Routing:
        problem, instance, score = self.problem, self.instance, plan.score
        delivered = problem.delivered(plan.visits, plan.amounts)
        unmet = np.where(delivered < self.demand * (1 - 1e-10), self.demand - delivered, 0)
        lacking = 0.0 if instance.settings.shortfall else np.count_nonzero(unmet)
        paid = problem.paid_for(plan.opened, plan.visits)
        opening = instance.depots.open_cost @ paid
        spent = self.model.objective.cost * opening
        figures = np.array(
            [
                round(score["broken"], 9) + lacking,
                *(loss.value(self.demand - unmet) for loss in self.losses.values()),
                (1 - problem.allotment.levels_of(delivered)).sum(),
                score["objective"] - spent,
                score["cost"] - opening,
            ]
        )
        penalised = figures
        *earlier, objective, _ = plan.penalised.values
        if not problem.rules.portions and not any(earlier):
            penalised = np.array([0, *Standing(0, 0, 0, objective - spent, objective - spent)])
        shipped = np.zeros(instance.depots.stock.shape)
        np.add.at(shipped, plan.visits["depot"], plan.amounts)
        prices = np.where(self.unpriced, 0, instance.items.shortage_cost)
        spending = figures[-1] - unmet.sum(axis=0) @ prices
        return Routing(plan, figures, penalised, paid, shipped, spending)
