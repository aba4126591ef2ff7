"""Branching on the depots, with each scenario free to choose those not yet decided.

A scenario's own optimum under a node's locks bounds it in every plan below (Caroe and Schultz).
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from emlrp.instance.parts import Bools, Floats
from emlrp.plan import FIGURES, Plan, Response, Standing
from emlrp.solvers.best_first import BestFirst
from emlrp.solvers.run import Run, share_of
from emlrp.solvers.scenarios import Answer, Recourse, unservable
from emlrp.uncertainty import Expected


@dataclass
class DepotBranching:
    recourse: Recourse
    optima: Floats  # scenario x figure; zero unless the attitude is regret
    offer: Callable[[Plan], None]
    incumbent: Callable[[], Standing | None]
    exact: bool = True  # every scenario's answer so far is proved
    conflict: str | None = None
    nodes: int = 0
    waiting: BestFirst[tuple[Bools, Bools]] = field(default_factory=BestFirst)

    def explore(self, run: Run) -> None:
        depots = self.recourse.model.instance.depots
        self.waiting = BestFirst(newest_first=True)
        self.waiting.add(Standing(*[-np.inf] * FIGURES), (depots.locked_open, depots.locked_closed))
        for bound, (opened, closed) in self.waiting.explore(
            lambda: run.must_stop() or self.conflict
        ):
            answers = self._answers(opened, closed, run) if self._hopeful(bound, opened) else None
            if run.must_stop():
                self.waiting.add(bound, (opened, closed))
            if answers is not None:
                bound = self._aggregate(np.array([each.standing for each in answers]))
                self.waiting.add(bound, *self._children(answers, opened, closed))
        if self.exact and not (self.waiting or self.conflict or self.incumbent()):
            self.conflict = "Each scenario has a plan, but no one choice of depots suits them all."

    def bound(self) -> float | None:
        """Return a bound on the objective of plans with as little shortage as the best."""
        best = self.incumbent()
        if best is None or not self.exact:
            return None
        floors = [self._floor(bound, opened) for bound, (opened, _) in self.waiting]
        floors = [floor for floor in floors if floor.precedes(best)]
        if any(floor.before_objective.precedes(best.before_objective) for floor in floors):
            return None
        least = min([best.objective, *(floor.objective for floor in floors)])
        return least if np.isfinite(least) else None

    def _answers(self, opened: Bools, closed: Bools, run: Run) -> list[Answer] | None:
        """Solve each scenario with these depots fixed. Return None if one has no plan."""
        self.nodes += 1
        answers, scenarios = [], len(self.optima)
        for scenario in range(scenarios):
            part = share_of(run, 0.6 / (scenarios - scenario))
            answers.append(found := self.recourse.best(scenario, opened, closed, part))
            self.exact &= found.proved or bool(run.must_stop())
            if found.plan is None:
                if found.proved and self.nodes == 1:
                    self.conflict = unservable(self.recourse.model, scenario, found)
                return None
        return None if run.must_stop() else answers

    def _children(
        self, answers: list[Answer], opened: Bools, closed: Bools
    ) -> list[tuple[Bools, Bools]]:
        plans = [each.plan for each in answers if each.plan]
        votes = np.mean([self.recourse.opens(plan) for plan in plans], axis=0)
        doubt = np.where(opened | closed, -1, np.minimum(votes, 1 - votes) + 1e-6 * votes)
        if ((votes == 0) | (votes == 1)).all():
            ids = self.recourse.model.instance.scenarios.ids
            responses = tuple(Response(name, plan.routes) for name, plan in zip(ids, plans))
            self.offer(Plan(plans[0].open, (), scenarios=responses))
        if doubt.max() < 0:
            return []
        here = np.arange(len(votes)) == doubt.argmax()
        children = [(opened, closed | here), (opened | here, closed)]
        # first open every depot that any scenario chose
        if self.incumbent() is None and self.nodes == 1:
            children.append((votes > 0, votes == 0))
        return children

    def _aggregate(self, figures: Floats) -> Standing:
        model = self.recourse.model
        attitude, chances = model.uncertainty.scenarios, model.instance.scenarios.probability
        assert attitude is not None
        return Standing(*(attitude.value(each, chances) for each in (figures - self.optima).T))

    def _hopeful(self, bound: Standing, opened: Bools) -> bool:
        best = self.incumbent()
        return best is None or self._floor(bound, opened).precedes(best)

    def _floor(self, bound: Standing, opened: Bools) -> Standing:
        """Return a lower bound on the standing of the plans below a node.

        Only the expected value keeps the lexicographic order of the scenarios' figures. Under
        another attitude, a scenario that does not bind on one figure may do worse on it, and so
        better on the next, unless no scenario has any slack.
        """
        model, best = self.recourse.model, self.incumbent()
        if isinstance(model.uncertainty.scenarios, Expected) or best is None:
            return bound
        opening = float(model.instance.depots.open_cost @ opened)
        least = self._aggregate(
            np.array([*Standing(0, 0, 0, model.objective.cost * opening, opening)])
        )
        none = Standing(0, 0, 0, 0, 0)
        if none.precedes(none._replace(below_min_share=best.below_min_share)):
            return least._replace(below_min_share=bound.below_min_share)
        if none.precedes(best.before_objective):
            return least._replace(below_min_share=bound.below_min_share, shortage=bound.shortage)
        return bound._replace(cost=least.cost) if model.objective.timed else bound
