"""Proves small cases and searches large ones."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar

from emlrp.errors import Refused
from emlrp.plan import Plan
from emlrp.solvers import registry
from emlrp.solvers.exact.classic import why_not_classic
from emlrp.solvers.protocol import (
    ModelOutcome,
    ModelSolver,
    ProgramOutcome,
    ProgramSolver,
    Supports,
)
from emlrp.solvers.run import Run
from emlrp.solvers.shares import share_of
from emlrp.uncertainty import Regret
from emlrp.wording import counted, listed

if TYPE_CHECKING:
    from emlrp.model import Model
    from emlrp.program import Program
    from emlrp.program.program import Floats

_TINY = 12  # sites: a proof is tried before any search
_SMALL = 25  # a proof is tried after a search, unless deliveries may be split
_MOST_SCENARIO_ROUTES = 15_000  # scenarios x sets of sites, for a proof
_FIRST_SECONDS = 5.0  # for a proof with no help from the search
_PROOF_SECONDS = 20.0  # when no limit is given
_CONFLICT_SECONDS = 4.0  # a shorter run cannot spare the time to start highs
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
        if len(instance.scenarios):
            return _over_scenarios(model, run, start)
        sites = int(instance.sites.demand.any(axis=1).sum())
        why = "few enough to try for a proof"
        if sites <= _TINY:
            outcome, chose = _prove_then_search(model, run, start)
        elif not why_not_classic(model) and not _plain_conflict(model, run):
            from emlrp.solvers.exact.automatic import search_and_bound

            outcome, chose, why = search_and_bound(model, run, start)
        elif sites <= _SMALL and not instance.settings.split_deliveries:
            outcome, chose = _search_then_prove(model, run, start)
        elif conflict := _plain_conflict(model, run):
            return ModelOutcome(status="infeasible", notes=(conflict,), stats={"chose": "highs"})
        else:
            outcome, chose, why = _search(model, run, start), "ga", "too many for a proof"
        if outcome.status == "unknown" and chose == "ga" and not run.must_stop():
            outcome, chose = _last_resort(model, run, outcome), "ga and highs"
            why = "and the search found no plan"
        if outcome.plan and outcome.bound is None and not why_not_classic(model):
            from emlrp.solvers.exact.automatic import always_bounded

            outcome = always_bounded(model, outcome, run)
        notes = (
            *outcome.notes,
            f"auto chose {chose}: the case has {counted(sites, 'site')}, {why}.",
        )
        return replace(outcome, notes=notes, stats={"chose": chose, **outcome.stats})


def _over_scenarios(model: "Model", run: Run, start: Plan | None) -> ModelOutcome:
    """A proof for a small case, and the search if there is none. Each starts from the other."""
    worlds = model.instance.in_scenarios
    sites = max(int(world.sites.demand.any(axis=1).sum()) for world in worlds)
    outcome, chose = ModelOutcome(status="unknown", plan=start), []
    if sites <= _TINY and len(worlds) * 2**sites <= _MOST_SCENARIO_ROUTES:
        most = _PROOF_SECONDS if run.time_limit == math.inf else math.inf
        outcome, chose = _prove(model, _part(run, 0.6, most), start), ["highs"]
    if not (chose and _is_final(outcome, run)):
        found, chose = _search(model, run, outcome.plan), [*chose, "ga"]
        # Regrets from two methods may be measured from different optima.
        regret = isinstance(model.uncertainty.scenarios, Regret)
        outcome = found if regret or len(chose) == 1 else _combined(model, outcome, found)
    if outcome.status == "unknown" and chose == ["ga"] and not run.must_stop():
        outcome, chose = _last_resort(model, run, outcome), ["ga", "highs"]
    size = f"{counted(sites, 'site')} and {counted(len(worlds), 'scenario')}"
    notes = (*outcome.notes, f"auto chose {listed(chose)}: the case has {size}.")
    return replace(outcome, notes=notes, stats={"chose": listed(chose), **outcome.stats})


def _prove_then_search(model: "Model", run: Run, start: Plan | None) -> tuple[ModelOutcome, str]:
    proof = _prove(model, _part(run, 0.5, _FIRST_SECONDS), start)
    if _is_final(proof, run):
        return proof, "highs"
    if run.iterations is not None or proof.stopped_by == "finished":  # more time would not help
        return _combined(model, proof, _search(model, run, proof.plan)), "highs and ga"
    return _combined(model, proof, _search_then_prove(model, run, proof.plan)[0]), "highs and ga"


def _search_then_prove(model: "Model", run: Run, start: Plan | None) -> tuple[ModelOutcome, str]:
    """A good plan shortens a proof. The search gets back what time a failed proof leaves."""
    limited = run.time_limit < math.inf and run.iterations is None
    found = _search(model, share_of(run, 0.3, 2) if limited else run, start)
    if not run.must_stop():
        part = _part(run, 0.8, math.inf if limited else _PROOF_SECONDS)
        found = _combined(model, _prove(model, part, found.plan), found)
    if limited and not _is_final(found, run):
        found = _combined(model, found, _search(model, run, found.plan))
    return found, "ga and highs"


def _plain_conflict(model: "Model", run: Run) -> str | None:
    """Constraints that contradict each other would waste the whole search."""
    if not model.constraints or run.remaining() < _CONFLICT_SECONDS:
        return None
    from emlrp.solvers.conflicts import in_outline

    return in_outline(_prover(), model, replace(share_of(run, 0.5), iterations=None))


def _last_resort(model: "Model", run: Run, search: ModelOutcome) -> ModelOutcome:
    """Where the search finds no plan, a program may find one or name a conflict."""
    part = _part(run, 1, _PROOF_SECONDS if run.time_limit == math.inf else math.inf)
    return _combined(model, _prove(model, part, None), search)


def _is_final(outcome: ModelOutcome, run: Run) -> bool:
    return outcome.status in ("optimal", "infeasible") or bool(run.must_stop())


def _prove(model: "Model", run: Run, start: Plan | None) -> ModelOutcome:
    from emlrp.solvers.through_program import solve_model

    if run.iterations is not None:
        run = replace(run, iterations=_PROOF_NODES)
    try:
        return solve_model(_prover(), model, run, start)
    except Refused:
        return ModelOutcome(status="feasible" if start else "unknown", plan=start)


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

    for outcome in (proof, search):
        if outcome.status in ("optimal", "infeasible"):
            return outcome
    found = Findings(model, Run(), stats=proof.stats | search.stats)
    found.raise_bound(proof.bound)
    found.raise_bound(search.bound)
    for plan in filter(None, (search.plan, proof.plan)):
        found.offer(plan)
    found.notes += [*proof.notes, *search.notes]
    reasons = {proof.stopped_by, search.stopped_by}
    found.stopped_by = "interrupt" if "interrupt" in reasons else search.stopped_by
    return found.outcome()
