"""Solves a layout by a program solver or the depot search, and finds the optima for regret."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from emlrp.families.layout.data import LayoutData, LayoutPlan
from emlrp.families.layout.formulation import LayoutFormulation
from emlrp.families.layout.search import DepotSearch, Options, Selection
from emlrp.families.layout.verdict import LayoutVerdict
from emlrp.families.programs import minimise
from emlrp.instance.parts import Floats
from emlrp.solvers.protocol import ModelOutcome, Solver
from emlrp.solvers.run import Run, share_of
from emlrp.solvers.vetting import comes_before
from emlrp.tolerances import agree
from emlrp.uncertainty import Expected, Regret

_MANY_DEPOTS, _MANY_PAIRS = 12, 4000  # from both of these on, `auto` searches first
_PATIENCE = 20  # rounds without improvement for each open depot, before HiGHS takes over
_SEARCHING, _PROVING = 0.4, 0.6  # shares of the time that is left
_PROOF_SECONDS = 3.0  # in a large case, proofs are tried only with this long for each
_NO_OPTIMA = np.zeros((1, 2))


def is_large(data: LayoutData) -> bool:
    """Return whether there are so many depots to choose from that HiGHS alone may be slow."""
    depots = data.instance.depots
    decided = depots.locked_closed | data.surely_open
    choices = np.union1d(np.flatnonzero(~decided), data.sizes.depot)
    return data.fixed is None and len(choices) >= _MANY_DEPOTS and data.pairs >= _MANY_PAIRS


def by_program(data: LayoutData, optima: Floats, method: Solver | None, run: Run) -> ModelOutcome:
    """Solve the extensive form. `optima` are each scenario's own unmet weight and objective."""
    formulation, shift = LayoutFormulation(data, optima), float(optima[:, 1].max())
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
    search, formulation = DepotSearch(data, optima, run), LayoutFormulation(data, optima)
    run.announce("choose depots and sizes", "depot search")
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
    """Return the same run for a subproblem, whose progress is not reported."""
    return replace(run, trace=[], stages=[], on_progress=None, iterations=None)


def _reporting_below(run: Run, best: LayoutVerdict | None) -> Run:
    """Return a run that never reports an objective above that of `best`."""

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
    formulation: LayoutFormulation, options: Options, selection: Selection, run: Run
) -> LayoutPlan | None:
    """Return the best stock and shipments for these depots and sizes, or None if infeasible."""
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


class ScenarioOptima:
    """`values` holds each scenario's least unmet weight and objective under regret, or zeros."""

    def __init__(self, data: LayoutData) -> None:
        self.data, self.values = data, np.zeros((len(data.states), 2))
        self.proved = np.full(len(data.states), not isinstance(data.attitude, Regret))
        self.known = self.proved.copy()  # a layout has been found for the scenario alone

    def improve(self, run: Run) -> None:
        """Find the values that are not yet proved, and leave part of the time for the layout."""
        large = is_large(self.data) and run.time_limit < math.inf
        part, rows = share_of(quiet(run), _SEARCHING), np.flatnonzero(~self.known & large).tolist()
        for done, row in enumerate(rows):
            own = share_of(part, 1 / (len(rows) - done)).at_least(0.05)
            self._record(row, by_search(self._alone(row), _NO_OPTIMA, own, prove=False))
        part, rows = share_of(quiet(run), _PROVING), np.flatnonzero(~self.proved).tolist()
        if large and self.known.all() and part.remaining() < _PROOF_SECONDS * len(rows):
            return
        for done, row in enumerate(rows):
            own = share_of(part, min(1, 2 / (len(rows) - done + 1)))
            self._record(row, by_program(self._alone(row), _NO_OPTIMA, None, own))

    def _alone(self, row: int) -> LayoutData:
        return replace(
            self.data,
            states=[self.data.states[row]],
            probability=np.ones(1),
            attitude=Expected(),
            at_most=dict.fromkeys(self.data.at_most, math.inf),
        )

    def _record(self, row: int, found: ModelOutcome) -> None:
        self.proved[row] = found.status in ("optimal", "infeasible")
        if found.plan is not None:
            verdict = LayoutVerdict(self._alone(row), found.plan, _NO_OPTIMA)
            first = 0 if self.data.unmet_first else 1
            values = verdict.unmet_weight, verdict.objective
            better = comes_before(values[first:], self.values[row, first:])
            if better or self.proved[row] or not self.known[row]:
                self.values[row] = values
        self.known[row] |= self.proved[row] or found.plan is not None
