"""What the genetic algorithm and the swarm share: the function, the best so far, when to stop."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
from deap import base, tools
from numpy.typing import ArrayLike

from emlrp.program.program import Floats
from emlrp.solvers.run import Run, StoppedBy


class Cost(base.Fitness):
    weights = (-1.0,)


@dataclass(eq=False)
class Member:
    """An individual or a particle. Its point lies in the unit box."""

    point: Floats
    fitness: Cost = field(default_factory=Cost)

    def clone(self) -> "Member":
        return Member(self.point.copy(), Cost(self.fitness.values))


@dataclass(eq=False)
class Quest:
    """A search for the least `function(x)` with `lower <= x <= upper`.

    The function may overwrite `x` with a repaired point, and returns inf for a useless one.
    `run.iterations` counts generations. With no limit at all, `patience` ends the search.
    """

    function: Callable[[Floats], float]
    lower: ArrayLike
    upper: ArrayLike
    run: Run = field(default_factory=Run)
    patience: int = 100  # generations without improvement
    most_evaluations: float = math.inf
    enough: float = -math.inf  # a value that cannot be bettered
    start: Floats | None = None

    def __post_init__(self) -> None:
        self._corner = np.asarray(self.lower, float)
        self._sides = np.asarray(self.upper, float) - self._corner
        self.rng = np.random.default_rng(self.run.seed)
        self.logbook = tools.Logbook()
        self.best: Floats | None = None
        self.value = math.inf
        self.evaluations = self.stale = 0
        self.stopped_by: StoppedBy | None = None

    def newcomers(self, count: int) -> list[Member]:
        """Random members, judged. The very first is the start, if there is one."""
        members = [Member(self.rng.random(len(self._sides))) for _ in range(count)]
        if self.start is not None and not self.evaluations:
            members[0].point = self._in_unit_box(self.start)
        self.judge(members)
        return members

    def judge(self, members: list[Member]) -> None:
        """Give a fitness to those that have none. Once the search is over, it is inf."""
        for member in members:
            if not member.fitness.valid:
                member.fitness.values = (math.inf if self._over() else self._evaluate(member),)

    def generations(self) -> Iterator[int]:
        run = self.run
        limited = (
            min(run.time_limit, self.most_evaluations) < math.inf or run.iterations is not None
        )
        while not self._over():
            if len(self.logbook) == run.iterations:
                self.stopped_by = "iterations"
            elif not limited and self.stale >= self.patience:
                self.stopped_by = "no_improvement"
            else:
                self.stale += 1
                yield len(self.logbook)
                self.logbook.record(evaluations=self.evaluations, best=self.value)

    def _over(self) -> bool:
        if self.value <= self.enough:
            self.stopped_by = "finished"
        elif self.evaluations >= self.most_evaluations:
            self.stopped_by = "iterations"
        self.stopped_by = self.stopped_by or self.run.must_stop()
        return self.stopped_by is not None

    def _evaluate(self, member: Member) -> float:
        x = self._corner + self._sides * member.point
        value = float(self.function(x))
        member.point = self._in_unit_box(x)
        self.evaluations += 1
        if value < self.value:
            if self.value - value > 1e-9 * max(abs(value), 1e-3):
                self.stale = 0
            self.best, self.value = x, value
            self.run.report(value)
        return math.inf if math.isnan(value) else value

    def _in_unit_box(self, x: Floats) -> Floats:
        return np.clip((x - self._corner) / np.where(self._sides, self._sides, 1.0), 0, 1)
