"""Runs the scenarios' lessons side by side: on threads, or wherever an executor sends them."""

import pickle
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from emlrp.solvers.ga.budget import Budget
from emlrp.solvers.ga.education import Lesson, Teacher
from emlrp.solvers.ga.individual import Individual
from emlrp.solvers.ga.problem import Problem
from emlrp.solvers.scenarios.world import World

if TYPE_CHECKING:
    from emlrp.studies.executors import Pool

Job = tuple[World, Lesson]
Taught = list[tuple[int, tuple[Individual, int]]]  # by job: its plan, and the iterations it took
_BATCH = 200_000  # iterations in one task for an executor


@dataclass
class Crew:
    budget: Budget
    pool: "Pool | None" = None
    packed: WeakKeyDictionary[World, bytes] = field(default_factory=WeakKeyDictionary)

    def teach(self, jobs: Sequence[Job]) -> dict[int, Individual]:
        """By position. Those that the end of the run cuts off are left out."""
        budget, started = self.budget, self.budget.run.elapsed()
        if self.pool:
            taught = self._send(self.pool, jobs)
        else:
            taught = budget.map(
                lambda k: (k, jobs[k][0].teacher.teach(jobs[k][1])), range(len(jobs))
            )
        budget.charge(max(1, sum(done for _, (_, done) in taught)), budget.run.elapsed() - started)
        return {position: plan for position, (plan, _) in sorted(taught, key=lambda row: row[0])}

    def _send(self, pool: "Pool", jobs: Sequence[Job]) -> Taught:
        batches: dict[World, list[list[tuple[int, Lesson]]]] = {}
        for position, (world, lesson) in enumerate(jobs):
            own = batches.setdefault(world, [[]])
            if sum(earlier.iterations for _, earlier in own[-1]) > _BATCH:
                own.append([])
            own[-1].append((position, lesson))
            if world not in self.packed:
                self.packed[world] = pickle.dumps(world.model)
        tasks = [(self.packed[world], batch) for world, own in batches.items() for batch in own]
        taught: Taught = []
        with closing(pool.completed(_teach_batch, tasks)) as finished:
            for _, future in finished:
                taught += future.result()
                if self.budget.run.must_stop():
                    break
        return taught


@contextmanager
def crew_for(budget: Budget) -> Iterator[Crew]:
    run = budget.run
    if run.executor is None and run.scheduler is None:
        yield Crew(budget)
        return
    from emlrp.studies.executors import pool

    with pool(run.executor, run.scheduler) as workers:
        yield Crew(budget, workers)


def _teach_batch(task: tuple[bytes, list[tuple[int, Lesson]]]) -> Taught:
    teacher = _teacher(task[0])
    return [(position, teacher.teach(lesson)) for position, lesson in task[1]]


@lru_cache(maxsize=64)
def _teacher(model: bytes) -> Teacher:
    return Teacher(Problem(pickle.loads(model)), np.zeros(1, np.uint8))
