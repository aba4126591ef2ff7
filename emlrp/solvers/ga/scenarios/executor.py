"""Anneals the scenarios' plans side by side: on threads, or wherever an executor sends them."""

import pickle
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from emlrp.solvers.ga.annealer import Annealer, AnnealParams
from emlrp.solvers.ga.budget import IterationBudget
from emlrp.solvers.ga.individual import Individual
from emlrp.solvers.ga.problem import Problem
from emlrp.solvers.ga.scenarios.subproblem import ScenarioSubproblem

if TYPE_CHECKING:
    from emlrp.solvers.executors import Pool

Job = tuple[ScenarioSubproblem, AnnealParams]
Improved = list[tuple[int, tuple[Individual, int]]]  # by job: its plan, and the iterations it took
_BATCH = 200_000  # iterations in one task for an executor


@dataclass
class ScenarioExecutor:
    budget: IterationBudget
    pool: "Pool | None" = None
    packed: WeakKeyDictionary[ScenarioSubproblem, bytes] = field(default_factory=WeakKeyDictionary)

    def improve(self, jobs: Sequence[Job]) -> dict[int, Individual]:
        """By position. Those that the end of the run cuts off are left out."""
        budget, started = self.budget, self.budget.run.elapsed()
        if self.pool:
            improved = self._send(self.pool, jobs)
        else:
            improved = budget.map(
                lambda k: (k, jobs[k][0].annealer.run(jobs[k][1])), range(len(jobs))
            )
        budget.charge(
            max(1, sum(done for _, (_, done) in improved)), budget.run.elapsed() - started
        )
        return {position: plan for position, (plan, _) in sorted(improved, key=lambda row: row[0])}

    def _send(self, pool: "Pool", jobs: Sequence[Job]) -> Improved:
        batches: dict[ScenarioSubproblem, list[list[tuple[int, AnnealParams]]]] = {}
        for position, (subproblem, params) in enumerate(jobs):
            own = batches.setdefault(subproblem, [[]])
            if sum(earlier.iterations for _, earlier in own[-1]) > _BATCH:
                own.append([])
            own[-1].append((position, params))
            if subproblem not in self.packed:
                self.packed[subproblem] = pickle.dumps(subproblem.model)
        tasks = [
            (self.packed[subproblem], batch) for subproblem, own in batches.items() for batch in own
        ]
        improved: Improved = []
        with closing(pool.completed(_improve_batch, tasks)) as finished:
            for _, future in finished:
                improved += future.result()
                if self.budget.ended():
                    break
        return improved


@contextmanager
def scenario_executor(budget: IterationBudget) -> Iterator[ScenarioExecutor]:
    run = budget.run
    if run.executor is None and run.scheduler is None:
        yield ScenarioExecutor(budget)
        return
    from emlrp.solvers.executors import pool

    with pool(run.executor, run.scheduler) as workers:
        yield ScenarioExecutor(budget, workers)


def _improve_batch(task: tuple[bytes, list[tuple[int, AnnealParams]]]) -> Improved:
    annealer = _annealer(task[0])
    return [(position, annealer.run(params)) for position, params in task[1]]


@lru_cache(maxsize=64)
def _annealer(model: bytes) -> Annealer:
    return Annealer(Problem(pickle.loads(model)), np.zeros(1, np.uint8))
