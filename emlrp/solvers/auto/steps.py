"""The steps of `auto`: a search, a proof, and the merging of their outcomes."""

import math
from dataclasses import replace

from emlrp.errors import Refused
from emlrp.model import Model
from emlrp.plan import Plan
from emlrp.solvers.ga import Genetic
from emlrp.solvers.milp import Highs
from emlrp.solvers.protocol import ModelOutcome
from emlrp.solvers.run import Run, share_of

PATIENCE = 8.0  # seconds for a proof, when no limit is given
_PROOF_NODES = 500  # when `iterations` is given, so that no clock decides the answer


def search(model: Model, run: Run, start: Plan | None) -> ModelOutcome:
    run.announce("search", "ga")
    found = Genetic().solve_model(model, run, start)
    run.record("ga", "search", found.objective)
    return found


def prove(model: Model, run: Run, start: Plan | None) -> ModelOutcome:
    from emlrp.solvers.mip_driver.driver import solve_model

    try:
        return solve_model(Highs(), model, run, start)
    except Refused:
        return ModelOutcome(status="feasible" if start else "unknown", plan=start)


def for_proof(run: Run, share: float, patience: float = PATIENCE, most: float = math.inf) -> Run:
    """Return a share of the time left, up to `most` seconds, or `patience` with no limit."""
    if run.iterations is not None:
        return replace(run, iterations=_PROOF_NODES)
    return share_of(run, share, patience if run.time_limit == math.inf else most)


def is_final(outcome: ModelOutcome, run: Run) -> bool:
    """Tell whether no search should follow. Past the time limit, one still does its minimum."""
    return outcome.status in ("optimal", "infeasible") or run.interrupt.is_set()


def combined(model: Model, earlier: ModelOutcome, later: ModelOutcome) -> ModelOutcome:
    """Return the better plan, with the better bound."""
    from emlrp.solvers.mip_driver.incumbent import UNIMPROVED, Incumbent

    for outcome in (earlier, later):
        if outcome.status in ("optimal", "infeasible"):
            return outcome
    found = Incumbent(model, Run(), stats=earlier.stats | later.stats)
    for outcome in (later, earlier):
        found.raise_bound(outcome.bound)
        if outcome.plan:
            found.offer(outcome.plan)
    for outcome in (earlier, later):
        if outcome.plan or not found.plan:  # what a step failed to find no longer matters
            found.notes += [note for note in outcome.notes if note != UNIMPROVED]
    found.stopped_by = "interrupt" if earlier.stopped_by == "interrupt" else later.stopped_by
    return found.outcome()
