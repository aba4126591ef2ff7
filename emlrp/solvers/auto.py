"""Proves small cases and searches large ones."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar

from emlrp.errors import Refused
from emlrp.plan import Plan
from emlrp.solvers import registry
from emlrp.solvers.protocol import (
    ModelOutcome,
    ModelSolver,
    ProgramOutcome,
    ProgramSolver,
    Supports,
)
from emlrp.solvers.run import Run
from emlrp.solvers.shares import share_of
from emlrp.wording import counted

if TYPE_CHECKING:
    from emlrp.model import Model
    from emlrp.program import Program
    from emlrp.program.program import Floats

_TINY = 12  # sites: a proof is tried before any search
_SMALL = 25  # a proof is tried after a search, unless deliveries may be split
_PROOF_SECONDS = 10.0  # when no limit is given
_PROOF_NODES = 500  # when `iterations` is given, so that no clock decides the answer


@dataclass(frozen=True)
class Auto:
    supports: ClassVar = Supports(
        "proves small cases with highs, searches large ones with ga", proves=True, warm_start=True
    )

    def solve_program(
        self, program: "Program", run: Run, start: "Floats | None" = None
    ) -> ProgramOutcome:
        outcome = _prover().solve_program(program, run, start)
        notes = ("auto chose highs, which takes any program.", *outcome.notes)
        return replace(outcome, notes=notes, stats={"chose": "highs", **outcome.stats})

    def solve_model(self, model: "Model", run: Run, start: Plan | None = None) -> ModelOutcome:
        instance = model.instance
        sites = int(instance.sites.demand.any(axis=1).sum())
        if sites <= _TINY:
            outcome, chose = _prove_then_search(model, run, start)
        elif sites <= _SMALL and not instance.settings.split_deliveries:
            outcome, chose = _search_then_prove(model, run, start)
        else:
            outcome, chose = _search(model, run, start), "ga"
        if outcome.status == "unknown" and chose == "ga" and not run.must_stop():
            outcome, chose = _last_resort(model, run, outcome), "ga, then highs"
        why = "too many for a proof" if chose == "ga" else "few enough to try for a proof"
        why = why if sites <= _SMALL or chose == "ga" else "and the search found no plan"
        notes = (
            *outcome.notes,
            f"auto chose {chose}: the case has {counted(sites, 'site')}, {why}.",
        )
        return replace(outcome, notes=notes, stats={"chose": chose, **outcome.stats})


def _prove_then_search(model: "Model", run: Run, start: Plan | None) -> tuple[ModelOutcome, str]:
    proof = _prove(model, run, 0.75, start)
    if proof.status in ("optimal", "infeasible") or run.must_stop():
        return proof, "highs"
    return _combined(model, proof, _search(model, run, proof.plan)), "highs, then ga"


def _search_then_prove(model: "Model", run: Run, start: Plan | None) -> tuple[ModelOutcome, str]:
    found = _search(model, run if run.time_limit == math.inf else _part(run, 0.3, 3), start)
    if run.must_stop():
        return found, "ga"
    return _combined(model, _prove(model, run, 1, found.plan), found), "ga, then highs"


def _last_resort(model: "Model", run: Run, search: ModelOutcome) -> ModelOutcome:
    return _combined(model, _prove(model, run, 1, None), search)


def _prove(model: "Model", run: Run, share: float, start: Plan | None) -> ModelOutcome:
    from emlrp.solvers.through_program import solve_model

    part = _part(run, share, _PROOF_SECONDS if run.time_limit == math.inf else math.inf)
    if run.iterations is not None:
        part = replace(part, iterations=_PROOF_NODES)
    try:
        outcome = solve_model(_prover(), model, part, start)
    except Refused:
        return ModelOutcome(status="feasible" if start else "unknown", plan=start)
    if outcome.stopped_by == "time_limit" and run.time_limit == math.inf:
        return replace(outcome, stopped_by="no_improvement")
    return outcome


def _part(run: Run, share: float, most: float) -> Run:
    return run if run.iterations is not None else share_of(run, share, most)


def _search(model: "Model", run: Run, start: Plan | None) -> ModelOutcome:
    searcher = registry.create("ga")
    assert isinstance(searcher, ModelSolver)
    return searcher.solve_model(model, run, start)


def _prover() -> ProgramSolver:
    prover = registry.create("highs")
    assert isinstance(prover, ProgramSolver)
    return prover


def _combined(model: "Model", proof: ModelOutcome, search: ModelOutcome) -> ModelOutcome:
    """The better plan, with the bound."""
    from emlrp.solvers.findings import Findings

    if proof.status in ("optimal", "infeasible"):
        return proof
    found = Findings(model, Run(), bound=proof.bound, stats=proof.stats | search.stats)
    for plan in filter(None, (search.plan, proof.plan)):
        found.offer(plan)
    found.notes += [*proof.notes, *search.notes]
    reasons = {proof.stopped_by, search.stopped_by}
    found.stopped_by = "interrupt" if "interrupt" in reasons else search.stopped_by
    return found.outcome()
