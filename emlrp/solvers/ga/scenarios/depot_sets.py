"""Routes every scenario from sets of depots, and keeps the best set.

Routes are reused throughout: a scenario starts from another's routes on the same depots, and a
child from its parent's routes in the same scenario.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from emlrp.instance.parts import Bools
from emlrp.plan import Standing
from emlrp.solvers.ga.annealer import AnnealParams
from emlrp.solvers.ga.driver import successive_halving
from emlrp.solvers.ga.scenarios.candidate import FirstStageCandidate, Ranker
from emlrp.solvers.ga.scenarios.executor import ScenarioExecutor
from emlrp.solvers.ga.scenarios.subproblem import ScenarioSubproblem

_HALVING, _CHILDREN, _RESTOCK = 0.3, 0.075, 0.015  # shares of the iterations that are left
_HOT, _WARM, _MILD = (0.4, 0.04), (0.2, 0.02), (0.1, 0.02)
_FIRST = 12  # iterations a site, for each scenario in the first round
_FEWEST = 9  # sets in the first round, even if their runs must then be shorter
_FINALISTS = 2
_LONGEST = 600  # iterations a site, for one run when polishing
_CLOSE = 0.01  # a child within this share of the leader gets another run

Task = tuple[FirstStageCandidate, int, AnnealParams]


class DepotSetSearch:
    def __init__(
        self,
        subproblems: Sequence[ScenarioSubproblem],
        subproblems_from: Callable[[Bools], Sequence[ScenarioSubproblem]],
        ranker: Ranker,
        executor: ScenarioExecutor,
        rng: np.random.Generator,
    ) -> None:
        self.subproblems_from = subproblems_from  # the scenarios once given depots are open
        self.subproblems, self.ranker, self.executor, self.rng = subproblems, ranker, executor, rng
        self.budget = executor.budget
        self.sites = max(5, *(len(subproblem.problem.wanted) for subproblem in subproblems))
        self.size = self.sites * len(subproblems)
        self.best: FirstStageCandidate | None = None
        # A copy of the best as it was when found. Its later routes may need more stock.
        self.kept: FirstStageCandidate | None = None
        self.rank: tuple[float, ...] = (math.inf,)
        self.improved_at = 0
        self.tried: set[bytes] = set()
        self.routed: dict[bytes, FirstStageCandidate] = {}  # with no limit of placed stock
        # By the depots in use: the best rank, and a copy of the candidate that had it.
        self.records: dict[bytes, tuple[tuple[float, ...], FirstStageCandidate]] = {}

    def candidate(self, opened: Bools) -> FirstStageCandidate:
        """Return a set of depots with no routes yet."""
        return FirstStageCandidate(opened, self.subproblems_from(opened))

    def first_plan(self, opened: Bools) -> None:
        """Route every scenario quickly, with overloads priced out of reach."""
        candidate, each = self.candidate(opened), min(self.budget.left() // 30 // self.size, 3)
        first = self.subproblems[0]
        if self.budget.by_clock and not self.executor.pool:
            # Loading the kernel must not count in the budget's measure of speed.
            first.annealer.run(first.params(first.blank(opened), 0, _HOT, None))
        self.improve(
            [
                (
                    candidate,
                    k,
                    subproblem.params(subproblem.blank(opened), each * self.sites, _HOT, None, 1e4),
                )
                for k, subproblem in enumerate(self.subproblems)
            ]
        )

    def halve(self, sets: list[Bools], fewest: int) -> list[FirstStageCandidate]:
        """Return the best sets with their routes, by successive halving. The finalists lead."""
        affordable = _HALVING * self.budget.left() / (_FIRST * self.size)
        count = max(2, fewest, int(affordable / 3), min(_FEWEST, int(3 * affordable)))

        def improve(
            entrants: list[FirstStageCandidate], iterations: float, done: int
        ) -> list[FirstStageCandidate]:
            each = iterations / len(self.subproblems)
            if done:
                self.improve([task for entrant in entrants for task in self._again(entrant, each)])
            else:
                self._begin(entrants, each)
            return self._ranked(entrants)

        ranked = successive_halving(
            self.budget,
            [self.candidate(opened) for opened in sets[:count]],
            improve,
            lambda leaders, _: leaders,
            share=_HALVING,
            first_round=3 * _FIRST * self.size,
            finalists=_FINALISTS,
        )
        for finalist in ranked[:_FINALISTS]:
            self.tried.add(finalist.opened.tobytes())
            self.polish(finalist, 0.05)
        return ranked

    def _ranked(self, candidates: list[FirstStageCandidate]) -> list[FirstStageCandidate]:
        """Return those that are routed in every scenario, best first with overloads priced."""
        complete = [candidate for candidate in candidates if candidate.complete]
        return sorted(complete, key=lambda candidate: self.ranker.rank(candidate, penalised=True))

    def _begin(self, entrants: list[FirstStageCandidate], each: float) -> None:
        """A middling scenario is routed first, and the others start from its routes."""
        loads = [subproblem.problem.bulk.sum() for subproblem in self.subproblems]
        lead = int(np.argsort(loads)[len(loads) // 2])
        source, longer = self.subproblems[lead], each * min(4, math.sqrt(len(loads)))
        self.improve(
            [(c, lead, source.params(source.blank(c.opened), longer, _HOT, None)) for c in entrants]
        )
        tasks = []
        for candidate in (candidate for candidate in entrants if lead in candidate.latest):
            routes = candidate.latest[lead].plan
            for k, subproblem in enumerate(self.subproblems):
                if k != lead:
                    initial = subproblem.adapted(routes.last or routes, source, candidate.opened)
                    tasks.append((candidate, k, subproblem.params(initial, each, _WARM, None)))
        self.improve(tasks)

    def _again(self, candidate: FirstStageCandidate, each: float) -> list[Task]:
        tasks = []
        for k, subproblem in enumerate(self.subproblems):
            plan = candidate.latest[k].plan
            tasks.append(
                (candidate, k, subproblem.params(plan.last or plan, each, _WARM, candidate.best[k]))
            )
        return tasks

    def polish(self, candidate: FirstStageCandidate, share: float) -> None:
        """Each scenario is annealed anew from its best routes or, now and then, another's."""
        effort = min(max(share * self.budget.left(), 20 * self.size), _LONGEST * self.size)
        if not self.budget.open_ended:
            effort = min(effort, self.budget.left() + len(self.subproblems))
        tasks, longest = [], _LONGEST * self.sites
        for k, weight in enumerate(self.ranker.weights(candidate)):
            subproblem, copies = self.subproblems[k], math.ceil(weight * max(effort / longest, 2))
            for _ in range(copies):
                source = (
                    k if self.rng.random() < 0.8 else int(self.rng.integers(len(self.subproblems)))
                )
                initial = subproblem.adapted(
                    candidate.best[source].plan, self.subproblems[source], candidate.opened
                )
                heat = _HOT if self.rng.random() < 0.3 else _WARM
                params = subproblem.params(
                    initial, weight * effort / copies, heat, candidate.best[k]
                )
                tasks.append((candidate, k, params))
        self.improve(sorted(tasks, key=lambda task: -task[2].iterations))

    def affordable_children(self) -> int:
        """Return how many new sets of depots one generation can route."""
        count = int(_CHILDREN * self.budget.left() / (2 * _FIRST * self.size))
        return max(count, self.budget.by_clock)

    def route_children(
        self, children: list[tuple[Bools, FirstStageCandidate]]
    ) -> list[FirstStageCandidate]:
        """Move each parent's routes to its child's depots, and anneal them where they changed."""
        candidates, tasks, each = [], [], 2 * _FIRST * self.sites
        for opened, parent in children:
            candidates.append(candidate := self.candidate(opened))
            for k, subproblem in enumerate(self.subproblems):
                initial = subproblem.moved(parent.best[k].plan, opened)
                tasks.append((candidate, k, subproblem.params(initial, each, _MILD, None)))
        self.improve(tasks)
        ranked = self._ranked(candidates)
        for candidate in ranked[:2]:
            for margin in (_CLOSE, _CLOSE / 3):
                close = self._near(self.ranker.rank(candidate, True), margin)
                if close and not self.budget.ended():
                    self.polish(candidate, 0.06)
        return ranked

    def leanest(self, count: int) -> list[FirstStageCandidate]:
        """The leader, and those that would lead if their stock could be pooled."""
        candidates = sorted(self.routed.values(), key=lambda c: self.ranker.rank(c, pooled=True))
        return list(dict.fromkeys(filter(None, [self.best, *candidates])))[:count]

    def most_useful(self, count: int) -> list[FirstStageCandidate]:
        """Return those that would lead if their stock did not count towards `max_cost`."""
        return sorted(self.routed.values(), key=lambda c: self.ranker.rank(c)[1:])[:count]

    def restock(
        self, candidate: FirstStageCandidate, subproblems: Sequence[ScenarioSubproblem]
    ) -> None:
        """Repair a candidate's routes in the same scenarios, with other stock."""
        each = min(_RESTOCK * self.budget.left() / len(subproblems), 100 * self.sites)
        stocked, tasks = FirstStageCandidate(candidate.opened, subproblems, restocked=True), []
        for k, subproblem in enumerate(subproblems):
            initial = replace(
                subproblem.moved(candidate.best[k].plan, candidate.opened), changed=None
            )
            tasks.append((stocked, k, subproblem.params(initial, each, _WARM, None)))
        self.improve(tasks)

    def _near(self, rank: tuple[float, ...], margin: float) -> bool:
        best, own = Standing(*self.rank[1:]), Standing(*rank[1:])
        scale = Standing(*(best + self.ranker.optima.max(axis=0)))
        if best.shortage < own.shortage <= best.shortage + margin * scale.shortage:
            return rank[0] <= self.rank[0] and own.below_min_share <= best.below_min_share
        within = best._replace(objective=best.objective + margin * scale.objective, cost=math.inf)
        return rank <= (self.rank[0], *within)

    def improve(self, tasks: list[Task]) -> None:
        if not tasks or (self.best and self.budget.ended()):
            return
        jobs = [(candidate.subproblems[k], params) for candidate, k, params in tasks]
        improved = self.executor.improve(jobs)
        for position, (subproblem, params) in enumerate(jobs if self.best is None else ()):
            if position not in improved:  # the run has ended, but one plan is worth finishing
                improved[position] = subproblem.annealer.run(replace(params, iterations=0))[0]
        for position, plan in improved.items():
            candidate, scenario, _ = tasks[position]
            candidate.record(scenario, plan)
        for candidate in dict.fromkeys(candidate for candidate, _, _ in tasks):
            if not candidate.complete:
                continue
            key, rank = candidate.paid.tobytes(), self.ranker.rank(candidate)
            if not candidate.restocked:
                self.routed.setdefault(key, candidate)
            if key not in self.records or rank < self.records[key][0]:
                self.records[key] = rank, replace(candidate, best=dict(candidate.best))
            if rank < self.rank:
                self.best, self.rank, self.improved_at = candidate, rank, self.budget.spent
                self.kept = self.records[key][1]
                if not rank[0]:
                    self.budget.run.report(Standing(*rank[1:]).objective)
