"""What `auto` does with a classic case: a proof if one is likely, and a bound in any event."""

import math
from dataclasses import replace

from emlrp.model import Model
from emlrp.plan import Plan
from emlrp.solvers.exact.classic import Classic
from emlrp.solvers.exact.proof import close_gap, first_plan, fits_tree, with_bound
from emlrp.solvers.exact.radial import radial_bound
from emlrp.solvers.ga import Genetic
from emlrp.solvers.protocol import ModelOutcome
from emlrp.solvers.run import Run
from emlrp.solvers.shares import share_of

_PROVABLE = 30  # sites
_PROOF_SECONDS = 20.0  # when no limit is given
_PROOF_NODES = 200  # when `iterations` is given, so that no clock decides the answer
_QUICK_SHARE, _TREE_SHARE = 0.03, 0.08


def search_and_bound(model: Model, run: Run, start: Plan | None) -> tuple[ModelOutcome, str, str]:
    """The outcome, the methods chosen, and why."""
    case = Classic(model)
    bound = radial_bound(case, share_of(run, _QUICK_SHARE))
    if case.sites <= _PROVABLE and fits_tree(case):
        return _prove(case, run, start, bound), "exact", "few enough to try for a proof"
    why = "too many for a quick proof"
    timed = run.time_limit < math.inf
    if run.iterations is not None or not _worth_pricing(case, _TREE_SHARE * run.remaining()):
        return with_bound(Genetic().solve_model(model, run, start), bound), "ga", why
    part = share_of(run, 1 - _TREE_SHARE)
    found = with_bound(Genetic().solve_model(model, part, start), bound)
    seconds = _TREE_SHARE * (run.time_limit if timed else run.elapsed())
    if found.plan is None or not _worth_pricing(case, seconds):
        return found, "ga", why
    bounded = close_gap(case, found, share_of(run, 1, seconds))
    if bounded.status != "optimal" and bounded.stopped_by != "interrupt":
        bounded = replace(bounded, stopped_by=found.stopped_by, notes=found.notes)
    return bounded, "ga, and exact for the bound", why


def always_bounded(model: Model, found: ModelOutcome, run: Run) -> ModelOutcome:
    """For a plan that came with no bound, as when a proof ran out of time at once."""
    return with_bound(found, radial_bound(Classic(model), run))


def _prove(case: Classic, run: Run, start: Plan | None, bound: float) -> ModelOutcome:
    """If the proof fails, the search gets the time that is left."""
    found = with_bound(first_plan(case, run, start, 0.3), bound)
    if run.iterations is not None:
        part = replace(run, iterations=_PROOF_NODES)
    else:
        part = share_of(run, 0.7, _PROOF_SECONDS if run.time_limit == math.inf else math.inf)
    found = close_gap(case, found, part)
    if found.status in ("optimal", "infeasible") or run.must_stop():
        return found
    searched = Genetic().solve_model(case.model, run, found.plan)
    if searched.plan is None:
        return found
    return with_bound(replace(searched, stats=found.stats | searched.stats), found.bound or 0.0)


def _worth_pricing(case: Classic, seconds: float) -> bool:
    """Column generation bounds nothing until it has nearly converged, which takes about so long."""
    stops = case.sites / case.fewest_routes
    needed = 0.05 + (case.sites / 100) ** 2.5 * (0.5 + case.depots / 10) * stops / 8
    return fits_tree(case) and seconds >= needed
