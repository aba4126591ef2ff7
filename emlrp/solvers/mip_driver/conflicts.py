"""Finds which of the user's constraints and limits leave no plan."""

from dataclasses import replace

import numpy as np

from emlrp.errors import Refused
from emlrp.model import Model
from emlrp.model.relaxation import rules_alone
from emlrp.program import Program
from emlrp.solvers.protocol import ProgramSolver
from emlrp.solvers.run import Run, share_of
from emlrp.wording import listed

_MOST_SECONDS = 20.0


def among_constraints(solver: ProgramSolver, model: Model, run: Run) -> str | None:
    """Return any conflict among the limits on depots and the user's constraints alone."""
    program = rules_alone(model)
    return explain(solver, program, run) if is_infeasible(solver, program, run) else None


def is_infeasible(solver: ProgramSolver, program: Program, run: Run) -> bool:
    anything = replace(program, cost=np.zeros_like(program.cost), offset=0.0)
    quiet = replace(run, trace=[], on_progress=None)
    try:
        return not run.must_stop() and solver.solve_program(anything, quiet).status == "infeasible"
    except Refused:
        return False


def explain(solver: ProgramSolver, program: Program, run: Run) -> str:
    """Name the rows that make a program infeasible, found by a deletion filter."""
    run, needed = share_of(run, 1, _MOST_SECONDS), []
    for row, name in _named_rows(program):
        lower, upper = program.row_lower.copy(), program.row_upper.copy()
        lower[row], upper[row] = -np.inf, np.inf
        lifted = replace(program, row_lower=lower, row_upper=upper)
        if is_infeasible(solver, lifted, run):
            program = lifted
        else:
            needed.append(name)
    names = listed(needed, most=len(needed))
    if len(needed) > 1:
        return f"These cannot all hold in this case: {names}."
    if needed:
        return f"No plan for this case can keep {names}."
    drops = ", min_drop" if "min_drop" in program.rows else ""
    return (
        f"No plan meets all demand within the capacities, stock, roads{drops} and time limits. "
        "Turn shortfall on for the best partial plan."
    )


def _named_rows(program: Program) -> list[tuple[int, str]]:
    wording = {
        "count": "the count of vehicle {}",
        "max_depots": "max_depots",
        "budget": "the budget",
        "max_cost": "max_cost",
        "constraint": "constraint '{}'",
    }
    return [
        (row, words.format(block.label(row - block.start) if block.label else ""))
        for name, words in wording.items()
        if (block := program.rows.get(name))
        for row in range(block.start, block.stop)
    ]
