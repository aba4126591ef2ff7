"""Solves a layout by a program solver, or by the depot search and then HiGHS."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from emlrp.families.layout.data import LayoutData
from emlrp.families.layout.formulation import Formulation
from emlrp.families.layout.plan import LayoutPlan
from emlrp.families.layout.search import DepotSearch
from emlrp.families.layout.subproblem import Options, Selection
from emlrp.families.layout.verdict import LayoutVerdict
from emlrp.families.programs import minimise
from emlrp.instance.parts import Floats
from emlrp.solvers.protocol import ModelOutcome, Solver
from emlrp.solvers.run import Run
from emlrp.solvers.shares import share_of
from emlrp.solvers.vetting import comes_before
from emlrp.tolerances import agree

_MANY_DEPOTS, _MANY_PAIRS = 12, 4000  # from both of these on, `auto` searches first
_PATIENCE = 20  # rounds without improvement for each open depot, before HiGHS takes over


def is_large(data: LayoutData) -> bool:
    """Whether there are so many depots to choose from that HiGHS alone may be slow."""
    depots = data.instance.depots
    decided = depots.locked_closed | data.surely_open
    choices = np.union1d(np.flatnonzero(~decided), data.sizes.depot)
    return data.fixed is None and len(choices) >= _MANY_DEPOTS and data.pairs >= _MANY_PAIRS


def by_program(data: LayoutData, optima: Floats, method: Solver | None, run: Run) -> ModelOutcome:
    """Solve the extensive form. `optima` are each scenario's own unmet weight and objective."""
    formulation, shift = Formulation(data, optima), float(optima[:, 1].max())
    stages = minimise(method, formulation.program, formulation.goals, run, shift)
    claims: dict[str, Any] = {
        "stopped_by": stages.stopped_by,
        "stats": stages.stats,
        "notes": stages.notes,
    }
    if stages.infeasible:
        why = "No layout meets every need in time within the limits on depots, stock and totals."
        return ModelOutcome(status="infeasible", notes=(why,))
    if stages.values is None:
        return ModelOutcome(status="unknown", **claims)
    plan, bound = formulation.decode(stages.values), stages.bound
    if "objective" in stages.proved and bound is not None:
        value = LayoutVerdict(data, plan, optima).objective + shift
        if agree(value, bound, abs(float(formulation.goals["objective"].constant[0]))):
            return ModelOutcome(status="optimal", plan=plan, **claims)
    bound = bound - shift if bound is not None and bound > shift else None
    return ModelOutcome(status="feasible", plan=plan, bound=bound, **claims)


def by_search(data: LayoutData, optima: Floats, run: Run, prove: bool = True) -> ModelOutcome:
    """Run the depot search. If it stalls with time to spare and `prove` is set, HiGHS goes on."""
    began, split = run.elapsed(), data.instance.settings.split_deliveries
    search, formulation = DepotSearch(data, optima, run), Formulation(data, optima)
    search.construct(run)
    plans: dict[Selection, LayoutVerdict | None] = {}

    def complete(part: Run) -> None:
        if search.best and (selection := search.best.selection) not in plans:
            plan = _completed(formulation, search.options, selection, part)
            plans[selection] = verdict = LayoutVerdict(data, plan, optima) if plan else None
            if verdict and verdict is _least(list(plans.values())):
                run.report(verdict.objective)

    constructed = run.elapsed()
    complete(share_of(run, 0.15))
    reserve = 1.5 * (run.elapsed() - constructed) if split else 0.3 * run.remaining()
    searching = replace(run, time_limit=run.time_limit - reserve if reserve < math.inf else reserve)
    search.improve(searching, _PATIENCE)
    if run.remaining() < run.elapsed() - began:  # too little is left for HiGHS
        search.improve(searching, 10 * _PATIENCE)
        prove = False
    complete(share_of(run, 0.5) if prove else run)
    best = _least(list(plans.values()))
    run.record("depot search", "choose depots and sizes", best.objective if best else None)
    stats = {"rounds": search.rounds, "subproblems": search.evaluations}
    spent = search.rounds >= (run.iterations or math.inf)
    found = ModelOutcome(
        status="unknown" if best is None else "feasible",
        plan=None if best is None else best.plan,
        stopped_by="iterations" if spent else searching.must_stop() or "no_improvement",
        stats={"chose": "depot search", **stats},
    )
    if run.must_stop() or (best and (spent or not prove)):
        return found
    exact = by_program(data, optima, None, _reporting_below(run, best))
    reached = exact.plan and LayoutVerdict(data, exact.plan, optima)
    if best and exact.status != "optimal" and _least([best, reached]) is best:
        return replace(found, bound=exact.bound, stopped_by=exact.stopped_by)
    return replace(exact, stats={"chose": "depot search, then highs", **stats, **exact.stats})


def quiet(run: Run) -> Run:
    """The same run for a side problem, whose progress is not reported."""
    return replace(run, trace=[], stages=[], on_progress=None, iterations=None)


def _reporting_below(run: Run, best: LayoutVerdict | None) -> Run:
    """A run that never reports an objective above that of `best`."""

    def listen(step: Any) -> None:
        known = [each.objective for each in (step, best) if each and each.objective is not None]
        run.report(min(known, default=None), step.bound)

    return replace(quiet(run), stages=run.stages, on_progress=listen)


def _least(verdicts: list[LayoutVerdict | None]) -> LayoutVerdict | None:
    best = None
    for verdict in filter(None, verdicts):
        best = verdict if best is None or comes_before(verdict.rank, best.rank) else best
    return best


def _completed(
    formulation: Formulation, options: Options, selection: Selection, run: Run
) -> LayoutPlan | None:
    """The best stock and shipments for these depots and sizes, under every rule and goal."""
    program, first, chosen = formulation.program, formulation.first, list(selection)
    lower, upper, size = program.lower.copy(), program.upper.copy(), options.size[chosen]
    for variables, ones in ((first.is_open, options.depot[chosen]), (first.size, size[size >= 0])):
        columns = variables.matrix.indices
        lower[columns] = upper[columns] = np.isin(np.arange(len(columns)), ones)
    fixed = replace(program, lower=lower, upper=upper)
    # This LP has no time limit, because a search that was stopped still needs its plan.
    linear = replace(fixed, whole=fixed.whole & (lower == upper))
    values = minimise(None, linear, formulation.goals, Run()).values
    if values is not None and not formulation.instance.settings.split_deliveries:
        # First, each site chooses its one source among those that it has in the LP.
        restricted = replace(fixed, upper=np.where(fixed.whole & (values < 1e-9), 0, upper))
        stages = minimise(None, restricted, formulation.goals, quiet(run))
        if stages.infeasible:
            stages = minimise(None, fixed, formulation.goals, quiet(run))
        values = stages.values
    return None if values is None else formulation.decode(values)
