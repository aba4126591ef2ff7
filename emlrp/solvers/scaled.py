"""Runs a method on a scaled program, and keeps only the proof that its tolerances support."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from emlrp.program.program import Floats, Program
from emlrp.program.scaling import LARGEST_COST, Scaling, power_of_two
from emlrp.solvers.protocol import ProgramOutcome
from emlrp.solvers.run import Progress, Run
from emlrp.tolerances import ABSOLUTE_GAP, PROOF_TOLERANCE, SOLVER_GAP, agree

Solve = Callable[[Program, Run, Floats | None], ProgramOutcome]

IMPRECISE = "The costs differ too widely in size for the solver's tolerances to support a proof."
_RESCALED_OBJECTIVE = 2.0**10


def solve_scaled(
    solve: Solve, program: Program, run: Run, start: Floats | None, variables: bool = True
) -> ProgramOutcome:
    """Apply `solve` to the scaled program, and return its outcome in the original units.

    If the optimum is too small beside the costs for a proof, the objective is scaled to suit it,
    and the program is solved again. With `variables` false, only rows and costs are scaled.
    """
    scaling = Scaling.of(program, variables)
    scaled, factor = scaling.program, scaling.factor
    first = None if start is None else scaling.scaled(start)
    outcome = _in_units(solve, scaled, run, first, factor)
    if outcome.status == "optimal" and outcome.values is not None:
        values = outcome.values
        if _allowed_error(scaled, values) < ABSOLUTE_GAP and not run.must_stop():
            outcome = _solved_again(solve, scaled, run, outcome, factor)
        else:
            outcome = _supported(outcome, scaled, factor)
    if outcome.values is None:
        return outcome
    objective = scaled.value(outcome.values) / factor
    bound = objective if outcome.status == "optimal" else outcome.bound
    values = scaling.original(outcome.values)
    return replace(outcome, values=values, objective=objective, bound=bound)


def _in_units(
    solve: Solve, program: Program, run: Run, start: Floats | None, factor: float
) -> ProgramOutcome:
    """Solve, with progress and the bound divided by the objective's factor."""

    def unscaled(value: float | None) -> float | None:
        return None if value is None else value / factor

    def report(step: Progress) -> None:
        run.report(unscaled(step.objective), unscaled(step.bound))

    outcome = solve(program, replace(run, trace=[], on_progress=report), start)
    return replace(outcome, bound=unscaled(outcome.bound))


def _allowed_error(program: Program, values: Floats) -> float:
    """Return a proof's tolerance: a share of the objective, or of the least cost if larger."""
    costs = np.abs(program.cost[program.cost != 0])
    cheapest = np.select([program.cost > 0, program.cost < 0], [program.lower, program.upper])
    if not len(costs) or ((values == cheapest) | (program.cost == 0)).all():
        return np.inf  # no variable could cost less
    return PROOF_TOLERANCE * max(abs(program.value(values)), costs.min())


def _solved_again(
    solve: Solve, program: Program, run: Run, first: ProgramOutcome, factor: float
) -> ProgramOutcome:
    """Solve with a larger objective. Costs that grow too large are capped, which only relaxes."""
    assert first.values is not None
    size = _allowed_error(program, first.values) / PROOF_TOLERANCE
    may_cap = (program.cost > 0) & (program.lower == 0) & (first.values == 0)
    most = LARGEST_COST / np.abs(program.cost[~may_cap]).max(initial=1.0)
    more = float(power_of_two(min(_RESCALED_OBJECTIVE / size, most)))
    if more <= 1:
        return _supported(first, program, factor)
    cost = np.minimum(program.cost * more, LARGEST_COST)
    capped = replace(program, cost=cost, offset=program.offset * more)
    second = _in_units(solve, capped, run, first.values, factor * more)
    if second.values is None or second.status != "optimal":
        return replace(_supported(first, program, factor), stopped_by=second.stopped_by)
    if not agree(capped.value(second.values), program.value(second.values) * more):
        return _supported(first, program, factor)
    return _supported(replace(second, stats=first.stats), capped, factor * more)


def _supported(outcome: ProgramOutcome, program: Program, factor: float) -> ProgramOutcome:
    """Return an optimal outcome as it is, or with the weaker bound that the tolerances leave."""
    values = outcome.values
    assert values is not None
    error = max(ABSOLUTE_GAP, SOLVER_GAP * abs(float(program.cost @ values)))
    if error <= _allowed_error(program, values):
        return outcome
    bound = (program.value(values) - error) / factor
    return replace(outcome, status="feasible", bound=bound, notes=(*outcome.notes, IMPRECISE))
