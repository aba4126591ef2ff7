"""Solves the programs of coverage, layout and two echelons."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from emlrp.instance.parts import Floats, Ints
from emlrp.program import Program
from emlrp.program.expression import Linear
from emlrp.solvers import registry, vetting
from emlrp.solvers.lp import Relaxation
from emlrp.solvers.milp import Highs
from emlrp.solvers.mip_driver.stages import Stages, lexicographic_minimise
from emlrp.solvers.protocol import (
    HIGHS_LP,
    ModelOutcome,
    Outcome,
    ProgramOutcome,
    ProgramSolver,
    Solver,
)
from emlrp.solvers.refusals import refuse_unsupported
from emlrp.solvers.run import Run, share_of

_PART_SIZE = 5000  # variables: smaller parts are solved together


def solve_program(
    method: Solver, program: Program, run: Run, start: Floats | None = None
) -> ProgramOutcome:
    """Solve a program by a method. Raises `Refused` if the method cannot take it."""
    solver = _program_solver(method, program)
    run.announce("solve the program", registry.name_of(solver))
    outcome = solver.solve_program(program, run, start if solver.supports.warm_start else None)
    run.record(registry.name_of(solver), "solve the program")
    if outcome.values is None:
        return outcome
    return replace(outcome, values=vetting.rounded(program, outcome.values))


def with_plan(outcome: Outcome, plan: Any, **changes: Any) -> ModelOutcome:
    """Return a program's outcome as a model's, with a plan in place of the values."""
    claims = {name: getattr(outcome, name) for name in Outcome.__dataclass_fields__}
    return ModelOutcome(plan=plan, **(claims | changes))


def _program_solver(method: Solver, program: Program) -> ProgramSolver:
    refuse_unsupported(method, program)
    return cast(ProgramSolver, method)


def minimise(
    method: Solver | None,
    program: Program,
    goals: Mapping[str, Linear],
    run: Run,
    shift: float = 0.0,
) -> Stages:
    """Minimise goals lexicographically, on each independent part of a program by itself.

    Args:
        method: The solver. None means a warm LP if no integer variable is free, and else HiGHS.
        program: The rows and variables.
        goals: By name, in order of importance. None may be negative.
        run: The limits.
        shift: What is subtracted from the objective in reports of progress.

    Raises:
        Refused: The method cannot take the program.
    """
    solver, parts = _program_solver(method or Highs(), program), _parts(program)
    linear = not (program.whole & (program.lower != program.upper)).any()
    by_lp = linear and method is None

    def solve(
        program: Program, goals: Mapping[str, Linear], run: Run, listen: Any = None
    ) -> Stages:
        if by_lp and (found := _by_lp(program, goals, run)):
            return found
        return _polished(
            lexicographic_minimise(solver, program, goals, run, listen=listen), program, goals, run
        )

    if len(parts) < 2:

        def listen(step: tuple) -> None:
            run.report(*(None if value is None else value - shift for value in step[1:]))

        return solve(program, goals, run, listen)
    values = np.where(program.lower == program.upper, program.lower, 0.0)
    whole, rest = (
        Stages(values, proved=list(goals), stats={"parts": len(parts)}),
        program.matrix @ values,
    )
    bound = float(goals["objective"].value(values)[0]) if "objective" in goals else None
    for done, (rows, columns) in enumerate(parts):
        own = {
            name: Linear(goal.widened(len(values))[:, columns], np.zeros(1))
            for name, goal in goals.items()
        }
        part = Program(
            program.cost[columns],
            program.matrix[rows][:, columns],
            (program.row_lower - rest)[rows],
            (program.row_upper - rest)[rows],
            program.lower[columns],
            program.upper[columns],
            program.whole[columns],
            {},
            {},
        )
        found = solve(part, own, share_of(run, min(1, 3 / (len(parts) - done))))
        if found.values is None:
            return found
        values[columns] = found.values
        bound = None if bound is None or found.bound is None else bound + found.bound
        whole.proved = min(whole.proved, found.proved, key=len)
        whole.stopped_by = whole.stopped_by if found.stopped_by == "finished" else found.stopped_by
    return replace(whole, bound=bound)


def _by_lp(program: Program, goals: Mapping[str, Linear], run: Run) -> Stages | None:
    """Solve each goal by an LP that starts from the last. Return None if one is not solved."""
    relaxed, found = Relaxation(program, run), Stages()
    for name, goal in goals.items():
        cost = goal.widened(len(program.cost)).toarray()[0]
        relaxed.set_costs(cost)
        solved = relaxed.solve()
        if solved is None or solved.value == np.inf:
            return None
        found.values, found.proved = solved.values, [*found.proved, name]
        if name == "objective":
            found.bound = float(goal.value(solved.values)[0])
        run.record(HIGHS_LP, f"minimise {name}")
        relaxed.fix_optimal_face()
    return found


def _polished(found: Stages, program: Program, goals: Mapping[str, Linear], run: Run) -> Stages:
    """Re-solve the continuous variables, to remove the slack allowed on earlier goals."""
    if found.values is None or len(goals) < 2:
        return found
    lower, upper = (
        np.where(program.whole, found.values, end) for end in (program.lower, program.upper)
    )
    exact = _by_lp(replace(program, lower=lower, upper=upper), goals, run)
    return found if exact is None else replace(found, values=exact.values)


def _parts(program: Program) -> list[tuple[Ints, Ints]]:
    """Return the rows and columns of each independent part, ignoring fixed variables."""
    free = np.flatnonzero(program.lower != program.upper)
    if len(free) < 2 * _PART_SIZE or (program.lower > program.upper).any():
        return []
    links = program.matrix[:, free]
    graph = sparse.block_array([[None, links], [links.T, None]], format="csr")
    count, label = connected_components(graph, directed=False)
    of_row, of_column = label[: links.shape[0]], label[links.shape[0] :]
    sizes = np.bincount(of_column, minlength=count)
    batch = np.where(sizes > 0, (sizes.cumsum() - sizes) // _PART_SIZE, 0)
    return [
        (np.flatnonzero(batch[of_row] == each), free[batch[of_column] == each])
        for each in np.unique(batch)
    ]
