"""Races sets of depots across all scenarios, then challenges and polishes the winner.

Routes are reused throughout: a scenario starts from another's routes on the same depots, and a
challenger from the leader's routes in the same scenario.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from emlrp.instance.parts import Bools
from emlrp.plan import Standing
from emlrp.solvers.ga.annealer import AnnealParams
from emlrp.solvers.scenarios.choice import Choice, Judge
from emlrp.solvers.scenarios.crew import Crew
from emlrp.solvers.scenarios.world import World

_RACE, _CHALLENGE, _RESTOCK = 0.3, 0.3, 0.015  # shares of the iterations that are left
_HOT, _WARM, _MILD = (0.4, 0.04), (0.2, 0.02), (0.1, 0.02)
_FIRST = 12  # iterations a site, for each scenario in the first round
_LONGEST = 600  # likewise, when polishing
_CLOSE = 0.01  # a challenger within this share of the leader gets another run

Task = tuple[Choice, int, AnnealParams]


class Race:
    def __init__(
        self,
        worlds: Sequence[World],
        worlds_from: Callable[[Bools], Sequence[World]],
        judge: Judge,
        crew: Crew,
        rng: np.random.Generator,
    ) -> None:
        self.worlds_from = worlds_from  # the scenarios as they are once these depots are open
        self.worlds, self.judge, self.crew, self.rng = worlds, judge, crew, rng
        self.budget = crew.budget
        self.sites = max(10, *(len(world.problem.wanted) for world in worlds))
        self.size = self.sites * len(worlds)
        self.best: Choice | None = None
        self.kept: Choice | None = None  # the best as it was then: new routes may need more stock
        self.rank: tuple[float, ...] = (math.inf,)
        self.improved_at = 0
        self.tried: set[bytes] = set()
        self.routed: dict[bytes, Choice] = {}  # with stock unlimited, by the depots that they use

    def choice(self, opened: Bools) -> Choice:
        """Return a set of depots with no routes yet."""
        return Choice(opened, self.worlds_from(opened))

    def first_plan(self, opened: Bools) -> None:
        """At once, and with no rule bent."""
        choice, each = self.choice(opened), min(self.budget.left() // 30 // self.size, 3)
        self.improve(
            [
                (choice, k, world.params(world.blank(opened), each * self.sites, _HOT, None, 1e4))
                for k, world in enumerate(self.worlds)
            ]
        )

    def run(self, sets: list[Bools]) -> list[Choice]:
        """Successive halving: ever fewer sets get ever longer runs. Returns the finalists."""
        count = max(2, int(_RACE * self.budget.left() / 3 / (_FIRST * self.size)))
        field = [self.choice(opened) for opened in sets[:count]]
        rounds = max(1, math.ceil(math.log(len(field) / 2, 3) - 1e-9) + 1)
        for round_ in range(rounds):
            share = _RACE / rounds / (1 - _RACE * round_ / rounds)
            each = share * self.budget.left() / len(field) / len(self.worlds)
            each = min(each, 3 ** (round_ + 1) * _FIRST * self.sites)
            if round_:
                self.improve([task for choice in field for task in self._again(choice, each)])
            else:
                self._begin(field, each)
            field = [choice for choice in field if choice.complete]
            field.sort(key=lambda choice: self.judge.rank(choice, hopeful=True))
            field = field[: max(2, math.ceil(len(field) / 3))]
            if self.budget.ended():
                break
        self.tried.update(choice.opened.tobytes() for choice in field)
        return field

    def _begin(self, field: list[Choice], each: float) -> None:
        """A middling scenario is routed first, and lends its routes to the others."""
        loads = [world.problem.bulk.sum() for world in self.worlds]
        lead = int(np.argsort(loads)[len(loads) // 2])
        lender, longer = self.worlds[lead], each * min(4, math.sqrt(len(loads)))
        self.improve(
            [(c, lead, lender.params(lender.blank(c.opened), longer, _HOT, None)) for c in field]
        )
        tasks = []
        for choice in (choice for choice in field if lead in choice.latest):
            lent = choice.latest[lead].plan
            for k, world in enumerate(self.worlds):
                if k != lead:
                    initial = world.borrowed(lent.last or lent, lender, choice.opened)
                    tasks.append((choice, k, world.params(initial, each, _WARM, None)))
        self.improve(tasks)

    def _again(self, choice: Choice, each: float) -> list[Task]:
        tasks = []
        for k, world in enumerate(self.worlds):
            plan = choice.latest[k].plan
            tasks.append((choice, k, world.params(plan.last or plan, each, _WARM, choice.best[k])))
        return tasks

    def polish(self, choice: Choice, share: float) -> None:
        """Each scenario is annealed anew from its best routes or, now and then, another's."""
        effort = min(max(share * self.budget.left(), 20 * self.size), _LONGEST * self.size)
        if not self.budget.open_ended:
            effort = min(effort, self.budget.left() + len(self.worlds))
        tasks, longest = [], _LONGEST * self.sites
        for k, weight in enumerate(self.judge.weights(choice)):
            world, copies = self.worlds[k], math.ceil(weight * max(effort / longest, 2))
            for _ in range(copies):
                lender = k if self.rng.random() < 0.8 else int(self.rng.integers(len(self.worlds)))
                initial = world.borrowed(
                    choice.best[lender].plan, self.worlds[lender], choice.opened
                )
                heat = _HOT if self.rng.random() < 0.3 else _WARM
                params = world.params(initial, weight * effort / copies, heat, choice.best[k])
                tasks.append((choice, k, params))
        self.improve(sorted(tasks, key=lambda task: -task[2].iterations))

    def challenge(self, sets: list[Bools]) -> None:
        """Move the leader's routes to nearby sets of depots, and mend them where they changed."""
        leader, each = self.best, 2 * _FIRST * self.sites
        count = int(_CHALLENGE / 4 * self.budget.left() / (each * len(self.worlds)))
        fresh = [opened for opened in sets if opened.tobytes() not in self.tried][:count]
        if leader is None or not fresh:
            return
        self.tried.update(opened.tobytes() for opened in fresh)
        field, tasks = [self.choice(opened) for opened in fresh], []
        for choice in field:
            for k, world in enumerate(self.worlds):
                initial = world.moved(leader.best[k].plan, choice.opened)
                tasks.append((choice, k, world.params(initial, each, _MILD, None)))
        self.improve(tasks)
        hopes = {choice: self.judge.rank(choice, True) for choice in field if choice.complete}
        for choice in sorted(hopes, key=hopes.__getitem__)[:2]:
            for margin in (_CLOSE, _CLOSE / 3):
                if self._near(self.judge.rank(choice, True), margin) and not self.budget.ended():
                    self.polish(choice, 0.06)

    def leanest(self, count: int) -> list[Choice]:
        """The leader, and those that would lead if their stock could be pooled."""
        choices = sorted(self.routed.values(), key=lambda c: self.judge.rank(c, pooled=True))
        return list(dict.fromkeys(filter(None, [self.best, *choices])))[:count]

    def restock(self, choice: Choice, worlds: Sequence[World]) -> None:
        """Mend a choice's routes in the same scenarios, with other stock."""
        each = min(_RESTOCK * self.budget.left() / len(worlds), 100 * self.sites)
        stocked, tasks = Choice(choice.opened, worlds, restocked=True), []
        for k, world in enumerate(worlds):
            initial = replace(world.moved(choice.best[k].plan, choice.opened), changed=None)
            tasks.append((stocked, k, world.params(initial, each, _WARM, None)))
        self.improve(tasks)

    def _near(self, rank: tuple[float, ...], margin: float) -> bool:
        best, own = Standing(*self.rank[1:]), Standing(*rank[1:])
        scale = Standing(*(best + self.judge.optima.max(axis=0)))
        if best.shortage < own.shortage <= best.shortage + margin * scale.shortage:
            return rank[0] <= self.rank[0] and own.below_min_share <= best.below_min_share
        within = best._replace(objective=best.objective + margin * scale.objective, cost=math.inf)
        return rank <= (self.rank[0], *within)

    def improve(self, tasks: list[Task]) -> None:
        if not tasks or (self.best and self.budget.ended()):
            return
        jobs = [(choice.worlds[k], params) for choice, k, params in tasks]
        improved = self.crew.improve(jobs)
        for position, (world, params) in enumerate(jobs if self.best is None else ()):
            if position not in improved:  # the run has ended, but one plan is worth finishing
                improved[position] = world.annealer.run(replace(params, iterations=0))[0]
        for position, plan in improved.items():
            choice, scenario, _ = tasks[position]
            choice.learn(scenario, plan)
        for choice in dict.fromkeys(choice for choice, _, _ in tasks):
            if choice.complete and not choice.restocked:
                self.routed.setdefault(choice.paid.tobytes(), choice)
            if choice.complete and (rank := self.judge.rank(choice)) < self.rank:
                self.best, self.rank, self.improved_at = choice, rank, self.budget.spent
                self.kept = replace(choice, best=dict(choice.best))
                if not rank[0]:
                    self.budget.run.report(Standing(*rank[1:]).objective)
