"""Solves a two-echelon case that has no scenarios, exactly or by the hybrid search."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from emlrp.families.echelons.bilevel import solve_bilevel
from emlrp.families.echelons.data import EchelonData, EchelonPlan, plan_of
from emlrp.families.echelons.formulation import EchelonFormulation
from emlrp.families.echelons.tours import OutOfTime, TooManyTours
from emlrp.families.echelons.verdict import EchelonVerdict
from emlrp.families.programs import minimise
from emlrp.solvers.ga import Genetic
from emlrp.solvers.infeasibility import supply_proof
from emlrp.solvers.protocol import ModelOutcome, Solver
from emlrp.solvers.run import Run, share_of
from emlrp.wording import exact, listed

_FEW_SITES, _FEW_STATIONS = 10, 6  # `auto` tries for a proof
_PROOF_SECONDS = 20.0
NO_PLAN = "No choice of stations and trips keeps every capacity, fleet size and deadline."


class Methods(NamedTuple):
    """The methods that a solve may use. With both, only a small case is solved exactly."""

    exact: bool
    solver: Solver | None = None  # for the program, as `minimise` takes it
    genetic: Genetic | None = None

    def try_exactly(self, data: EchelonData) -> bool:
        """Return whether this case is given to the exact method."""
        sites = data.local.sites.demand.any(axis=1).sum()
        small = sites <= _FEW_SITES and data.supplied.sum() <= _FEW_STATIONS
        return self.exact and (self.genetic is None or bool(small))


AUTO = Methods(exact=True, genetic=Genetic())


def solve(
    data: EchelonData, methods: Methods, run: Run, start: EchelonPlan | None = None
) -> ModelOutcome:
    """Serve every site of `data.local` in full."""
    if reason := _why_impossible(data):
        return ModelOutcome(status="infeasible", notes=(reason,))
    if not data.local.sites.demand.any():
        if EchelonVerdict(data, idle := plan_of(data, (), ())):
            return ModelOutcome(status="optimal", plan=idle)
        return ModelOutcome(status="infeasible", notes=(NO_PLAN,))
    if methods.genetic is None:
        return _exactly(data, methods.solver, run)
    found = ModelOutcome(status="unknown")
    if methods.try_exactly(data):
        found = _attempt(data, methods.solver, run)
    if found.status in ("optimal", "infeasible") or (found.plan and run.interrupt.is_set()):
        return found
    from emlrp.families.echelons.genetic import search

    first = None if data.bilevel else found.plan or start
    run.announce("search", "ga")
    searched = search(methods.genetic, data, run, first)
    plans = [EchelonVerdict(data, p) for p in (found.plan, searched.plan) if p and found.plan]
    best = min(plans, key=lambda verdict: verdict.rank).plan if plans else searched.plan
    stats = ({"chose": "ga"} if methods.exact else {}) | searched.stats
    return replace(searched, plan=best, bound=found.bound, stats=stats)


def by_program(
    data: EchelonData, method: Solver | None, run: Run, optional: bool = False
) -> ModelOutcome:
    """Solve the 0-1 program. If sites are `optional`, the most weight is served first."""
    formulation = EchelonFormulation(data, run, optional)
    stages = minimise(method, formulation.program, formulation.goals, run)
    if stages.infeasible:
        return ModelOutcome(status="infeasible")
    return ModelOutcome(
        status="optimal" if "objective" in stages.proved else "feasible",
        stopped_by=stages.stopped_by,
        bound=stages.bound,
        plan=None if stages.values is None else formulation.decode(stages.values),
        stats=stages.stats,
        notes=stages.notes,
    )


def _attempt(data: EchelonData, method: Solver | None, run: Run) -> ModelOutcome:
    limit = _PROOF_SECONDS if run.time_limit == math.inf else math.inf
    try:
        return _exactly(data, method, share_of(run, 0.6, limit))
    except TooManyTours:
        return ModelOutcome(status="unknown")


def _exactly(data: EchelonData, method: Solver | None, run: Run) -> ModelOutcome:
    try:
        found = solve_bilevel(data, run) if data.bilevel else by_program(data, method, run)
    except OutOfTime:
        return ModelOutcome(status="unknown", stopped_by=run.must_stop() or "time_limit")
    return replace(found, notes=(NO_PLAN,)) if found.status == "infeasible" else found


def _why_impossible(data: EchelonData) -> str | None:
    """Return a reason that no plan exists, if totals or missing ways show one."""
    case = data.instance
    if data.cut_off.any() and not case.settings.shortfall:
        names = np.array(case.sites.names)
        return f"No open way leads through a station to {listed(names[data.cut_off])}."
    fleet, hubs = case.vehicles, case.depots.capacity[data.hub]
    rows = list({row for row, _ in data.bases})
    most = min(hubs.sum(), float(fleet.count[rows] @ fleet.capacity[rows]))
    if data.weight.sum() > most * (1 + 1e-9):
        needed = exact(data.weight.sum())
        return f"The sites need a weight of {needed}, and the hubs can send {exact(most)}."
    proof = supply_proof(data.local) if data.weight.any() else None
    return proof and f"Every site in reach must be served in full, and {proof}."
