"""Each scenario solved alone, with some or all of the depots decided. Answers are kept."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from emlrp.checker import check
from emlrp.instance.parts import Bools
from emlrp.model import Model
from emlrp.plan import FIGURES, Plan, Standing
from emlrp.solvers.protocol import ModelOutcome
from emlrp.solvers.run import Run
from emlrp.solvers.scenarios.views import with_depots
from emlrp.solvers.totals import shortfall_proof

Solve = Callable[[Model, Run, Plan | None], ModelOutcome]


class Answer(NamedTuple):
    plan: Plan | None
    standing: Standing
    proved: bool  # optimal or, with no plan, impossible
    notes: tuple[str, ...] = ()


NOTHING = Standing(*[np.inf] * FIGURES)


def answer(solve: Solve, model: Model, run: Run, start: Plan | None = None) -> Answer:
    if proof := shortfall_proof(model):
        return Answer(None, NOTHING, True, (proof,))
    found = ModelOutcome(status="unknown", plan=start)
    if not run.must_stop():
        found = solve(model, replace(run, trace=[], on_progress=None), start)
    standing = NOTHING if found.plan is None else check(model, found.plan).standing
    return Answer(found.plan, standing, found.status in ("optimal", "infeasible"), found.notes)


def unservable(model: Model, scenario: int, reason: Answer) -> str:
    name = model.instance.scenarios.ids[scenario]
    return " ".join([f"No plan can serve scenario {name}.", *reason.notes[:1]])


@dataclass
class Recourse:
    solve: Solve
    model: Model
    known: dict[int, list[tuple[Bools, Bools, Answer]]] = field(default_factory=dict)

    def best(
        self, scenario: int, opened: Bools, closed: Bools, run: Run, start: Plan | None = None
    ) -> Answer:
        """The optimum under looser locks serves again, if it keeps these."""
        known = self.known.setdefault(scenario, [])
        for was_open, was_closed, old in known:
            looser = not ((was_open & ~opened).any() or (was_closed & ~closed).any())
            same = (was_open == opened).all() and (was_closed == closed).all()
            if looser and (old.proved or (same and old.plan)) and self._keeps(old, opened, closed):
                return old
        world = with_depots(self.model.in_scenario(scenario), opened, closed)
        found = answer(self.solve, world, run, start)
        known.append((opened, closed, found))
        return found

    def opens(self, plan: Plan) -> Bools:
        return np.isin(self.model.instance.depots.ids, plan.open)

    def _keeps(self, found: Answer, opened: Bools, closed: Bools) -> bool:
        if found.plan is None:
            return True
        own = self.opens(found.plan)
        return not ((opened & ~own).any() or (closed & own).any())
