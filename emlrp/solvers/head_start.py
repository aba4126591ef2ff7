"""What is quickly known before a program is solved: a first solution, and floors to shortage."""

from contextlib import suppress

from emlrp.errors import Refused
from emlrp.model.formulation import Formulation
from emlrp.model.outline import shipments_alone
from emlrp.plan import Plan
from emlrp.program.program import Floats
from emlrp.solvers.protocol import ProgramSolver
from emlrp.solvers.run import Run
from emlrp.solvers.shares import share_of
from emlrp.solvers.stages import minimise_in_turn

_FEW_CHOICES = 30  # a program with no more routes or arcs than this needs no help


def shortage_floors(solver: ProgramSolver, formulation: Formulation, run: Run) -> list[float]:
    """The least shortage if goods needed no vehicles. It is often the least there is."""
    if not (_needs_help(formulation) and solver.supports.proves):
        return []
    program, goals = shipments_alone(formulation.scope)
    with suppress(Refused):
        ideal = minimise_in_turn(solver, program, goals, share_of(run, 0.15))
        if ideal.values is not None:
            return [float(goals[name].value(ideal.values)[0]) for name in ideal.proved]
    return []


def first_solution(
    solver: ProgramSolver,
    formulation: Formulation,
    plan: Plan | None,
    floors: list[float],
    run: Run,
) -> Floats | None:
    """The plan's depots and routes, or else direct trips. The solver works out the rest."""
    pinned = formulation.pinned_to(plan) if plan and solver.supports.warm_start else None
    if pinned is None and _needs_help(formulation):
        pinned = formulation.direct_trips_only()
    if pinned is None:
        return None
    goals = {name: goal for name, goal in formulation.goals.items() if name != "cost"}
    with suppress(Refused):
        return minimise_in_turn(solver, pinned, goals, share_of(run, 0.3), floors=floors).values
    return None


def _needs_help(formulation: Formulation) -> bool:
    operations = formulation.operations
    return bool(operations.shortage) and len(operations.routing.choices) > _FEW_CHOICES
