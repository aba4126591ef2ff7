"""Solves a two-echelon case that has no scenarios, exactly or by the hybrid search."""

import math
from dataclasses import replace

import numpy as np

from emlrp.families.base.family import Found
from emlrp.families.base.goals import minimise
from emlrp.families.echelons.bilevel import lead
from emlrp.families.echelons.formulation import Formulation
from emlrp.families.echelons.plan import EchelonPlan, plan_of
from emlrp.families.echelons.review import EchelonReview
from emlrp.families.echelons.terms import Terms
from emlrp.families.echelons.tours import OutOfTime, TooLarge
from emlrp.solvers import registry
from emlrp.solvers.protocol import Solver
from emlrp.solvers.run import Run
from emlrp.solvers.shares import share_of
from emlrp.solvers.totals import supply_proof
from emlrp.wording import exact, listed

_FEW_SITES, _FEW_STATIONS = 10, 6  # `auto` tries for a proof
_PROOF_SECONDS = 20.0
NO_PLAN = "No choice of stations and trips keeps every capacity, fleet size and deadline."


def solve(terms: Terms, method: Solver, run: Run, start: EchelonPlan | None = None) -> Found:
    """Serve every site of `terms.local` in full."""
    name = registry.name_of(method)
    if reason := _why_impossible(terms):
        return Found(status="infeasible", notes=(reason,))
    if not terms.local.sites.demand.any():
        if EchelonReview(terms, idle := plan_of(terms, (), ())):
            return Found(status="optimal", plan=idle)
        return Found(status="infeasible", notes=(NO_PLAN,))
    if name not in ("auto", "ga"):
        return _exactly(terms, method, run)
    found = Found(status="unknown")
    if name == "auto" and is_small(terms):
        found = _attempt(terms, method, run)
    if found.status in ("optimal", "infeasible") or (found.plan and run.must_stop()):
        return found
    from emlrp.families.echelons.hybrid import search

    first = None if terms.bilevel else found.plan or start
    searched = search(method if name == "ga" else registry.create("ga"), terms, run, first)
    plans = [EchelonReview(terms, p) for p in (found.plan, searched.plan) if p and found.plan]
    best = min(plans, key=lambda review: review.rank).plan if plans else searched.plan
    stats = ({"chose": "ga"} if name == "auto" else {}) | searched.stats
    return replace(searched, plan=best, bound=found.bound, stats=stats)


def is_small(terms: Terms) -> bool:
    sites = terms.local.sites.demand.any(axis=1).sum()
    return bool(sites <= _FEW_SITES and terms.supplied.sum() <= _FEW_STATIONS)


def by_program(terms: Terms, method: Solver, run: Run, optional: bool = False) -> Found:
    """Solve the 0-1 program. If sites are `optional`, the most weight is served first."""
    formulation = Formulation(terms, run, optional)
    stages = minimise(method, formulation.program, formulation.goals, run)
    if stages.infeasible:
        return Found(status="infeasible")
    return Found(
        status="optimal" if "objective" in stages.proved else "feasible",
        stopped_by=stages.stopped_by,
        bound=stages.bound,
        plan=None if stages.values is None else formulation.decode(stages.values),
        stats=stages.stats,
        notes=stages.notes,
    )


def _attempt(terms: Terms, method: Solver, run: Run) -> Found:
    limit = _PROOF_SECONDS if run.time_limit == math.inf else math.inf
    try:
        return _exactly(terms, method, share_of(run, 0.6, limit))
    except TooLarge:
        return Found(status="unknown")


def _exactly(terms: Terms, method: Solver, run: Run) -> Found:
    try:
        found = lead(terms, run) if terms.bilevel else by_program(terms, method, run)
    except OutOfTime:
        return Found(status="unknown", stopped_by=run.must_stop() or "time_limit")
    return replace(found, notes=(NO_PLAN,)) if found.status == "infeasible" else found


def _why_impossible(terms: Terms) -> str | None:
    case = terms.instance
    if terms.cut_off.any() and not case.settings.shortfall:
        names = np.array(case.sites.names)
        return f"No open way leads through a station to {listed(names[terms.cut_off])}."
    fleet, hubs = case.vehicles, case.depots.capacity[terms.hub]
    rows = list({row for row, _ in terms.bases})
    most = min(hubs.sum(), float(fleet.count[rows] @ fleet.capacity[rows]))
    if terms.weight.sum() > most * (1 + 1e-9):
        needed = exact(terms.weight.sum())
        return f"The sites need a weight of {needed}, and the hubs can send {exact(most)}."
    proof = supply_proof(terms.local) if terms.weight.any() else None
    return proof and f"Every site in reach must be served in full, and {proof}."
