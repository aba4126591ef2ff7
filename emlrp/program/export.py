"""Exports a program as an MPS or LP file, a PuLP problem or an OR-Tools solver."""

import math
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import highspy
import numpy as np

from emlrp.errors import InputError
from emlrp.files import whole_file
from emlrp.program.highs import in_scratch_folder, quiet_highs, relaxation
from emlrp.program.program import Floats, Program
from emlrp.program.scaling import with_scaled_rows
from emlrp.tolerances import SMALLEST_COEFFICIENT

LONGEST_NAME = 80  # CBC's LP reader takes 100 characters
# What LP and MPS readers take for a number or a keyword.
_RESERVED = re.compile(
    r"[\d.,(]|inf|nan|e\d|(e|obj|(min|max)(imi[sz]e|imum)?|st\.?|s\.t\.|subject|such|bounds?|free"
    r"|bin(ary|aries)?|gen(erals?)?|int(egers?)?|semis?|sos|end|endata|name|objsense|rows|columns"
    r"|rhs|rhs_v|ranges?|marker|[qc]section|qc?matrix|quadobj|sets|indicators)$",
    re.IGNORECASE,
)


def write_program(program: Program, path: Path) -> None:
    if path.suffix.lower() not in (".mps", ".lp"):
        raise InputError(f"{path}: a program's file name must end in .mps or .lp")
    if (abs(program.tidy_matrix().data) <= SMALLEST_COEFFICIENT).any():
        program = with_scaled_rows(program)  # HiGHS would drop those coefficients
    names = safe_names(program.variable_names()), safe_names(program.row_names())
    content = in_scratch_folder(_content, replace(program, variables={}, rows={}), *names, path)
    with whole_file(path) as draft:
        draft.write_bytes(content)


def _content(
    folder: Path, program: Program, variable_names: list[str], row_names: list[str], path: Path
) -> bytes:
    lp = relaxation(program)
    if program.maximise:
        lp.sense_ = highspy.ObjSense.kMaximize
        lp.col_cost_, lp.offset_ = 0.0 - program.cost, 0.0 - program.offset
    kinds = highspy.HighsVarType.kContinuous, highspy.HighsVarType.kInteger
    lp.integrality_ = [kinds[whole] for whole in program.whole.tolist()]
    lp.model_name_ = safe_names([program.name])[0]
    lp.col_names_, lp.row_names_ = variable_names, row_names
    highs = quiet_highs()
    if highs.passModel(lp) == highspy.HighsStatus.kError:
        raise InputError(f"{path}: the program holds a number too large for a model file")
    file = folder / f"program{path.suffix.lower()}"
    if highs.writeModel(str(file)) == highspy.HighsStatus.kError:
        raise InputError(f"{path}: cannot be written")
    return file.read_bytes()


def safe_names(names: list[str]) -> list[str]:
    """Return distinct names that every reader accepts: `open[St Ann]` is `open(St_Ann)`."""
    brackets = str.maketrans("[]", "()")
    taken: dict[str, None] = {}
    for position, name in enumerate(names):
        safe = re.sub(r"[^A-Za-z0-9_.,()]", "_", name.translate(brackets))[:LONGEST_NAME]
        if not safe or _RESERVED.match(safe):
            safe = "_" + safe
        while safe in taken:
            safe += f"_{position}"
        taken[safe] = None
    return list(taken)


def to_pulp(program: Program) -> Any:
    """Return a `pulp.LpProblem`. A row with two finite sides becomes two constraints."""
    import pulp

    sense = pulp.LpMaximize if program.maximise else pulp.LpMinimize
    problem = pulp.LpProblem(safe_names([program.name])[0], sense)
    variables = [
        problem.add_variable(
            name,
            lower if lower > -math.inf else None,
            upper if upper < math.inf else None,
            pulp.LpInteger if whole else pulp.LpContinuous,
        )
        for name, lower, upper, whole in _columns(program)
    ]
    cost = map(program.as_written, program.cost.tolist())
    constant = program.as_written(program.offset)
    problem.setObjective(pulp.LpAffineExpression(zip(variables, cost), constant=constant))
    constraints, names = [], []
    for name, lower, upper, columns, coefficients in _rows(program):
        sides = {pulp.LpConstraintGE: lower, pulp.LpConstraintLE: upper}
        for kind, side in ({pulp.LpConstraintEQ: lower} if lower == upper else sides).items():
            if math.isfinite(side):
                total = pulp.LpAffineExpression(zip((variables[j] for j in columns), coefficients))
                constraints.append(pulp.LpConstraint(total, kind, rhs=side))
                names.append(name)
    for constraint, name in zip(constraints, safe_names(names)):
        problem.addConstraint(constraint, name)
    return problem


def to_ortools(program: Program, backend: str) -> Any:
    """Return a `pywraplp.Solver` with that backend."""
    from ortools.linear_solver import linear_solver_pb2, pywraplp

    solver = pywraplp.Solver.CreateSolver(backend)
    if solver is None:
        raise InputError(
            f"OR-Tools has no solver {backend!r} here. Try SCIP, CBC, HIGHS or CP_SAT."
        )
    model = linear_solver_pb2.MPModelProto(
        name=program.name,
        maximize=program.maximise,
        objective_offset=program.as_written(program.offset),
    )
    for (name, lower, upper, whole), cost in zip(_columns(program), program.cost.tolist()):
        model.variable.add(
            name=name,
            lower_bound=lower,
            upper_bound=upper,
            is_integer=whole,
            objective_coefficient=program.as_written(cost),
        )
    for name, lower, upper, columns, coefficients in _rows(program):
        model.constraint.add(
            name=name,
            lower_bound=lower,
            upper_bound=upper,
            var_index=columns,
            coefficient=coefficients,
        )
    if error := solver.LoadModelFromProtoKeepNames(model):
        raise InputError(f"OR-Tools cannot take {program.name}: {error}")
    return solver


def values_of(program: Program, solved: Any) -> Floats:
    """Return the program's values from a solved PuLP problem or OR-Tools solver, or from a list.

    Variables that were added to the library's object are left out.
    """
    if hasattr(solved, "variablesDict"):
        import pulp

        found = solved.sol_status in (pulp.LpSolutionOptimal, pulp.LpSolutionIntegerFeasible)
        known = {variable.name: variable.varValue for variable in solved.variables()}
    elif hasattr(solved, "FillSolutionResponseProto"):
        from ortools.linear_solver import linear_solver_pb2 as messages

        solved.FillSolutionResponseProto(response := messages.MPSolutionResponse())
        found = response.status in (messages.MPSOLVER_OPTIMAL, messages.MPSOLVER_FEASIBLE)
        known = dict(zip((each.name() for each in solved.variables()), response.variable_value))
    else:
        try:
            return np.array(solved, float)
        except (TypeError, ValueError):
            raise InputError(
                "decode takes a PuLP problem, an OR-Tools solver or a list of values, "
                f"not {type(solved).__name__}"
            ) from None
    if not found:
        raise InputError("there is no solution to decode: it is not solved yet, or none was found")
    names = safe_names(program.variable_names())
    if not known.keys() & set(names):
        raise InputError(f"that solution is not of the program {program.name}")
    values = np.array([known.get(name) for name in names], float)
    # PuLP gives no value to a variable that is in no constraint and not in the objective.
    return np.where(np.isnan(values), np.clip(0, program.lower, program.upper), values)


def _columns(program: Program) -> zip:
    """Return each variable's name, bounds, and whether it is whole."""
    limits = program.lower.tolist(), program.upper.tolist(), program.whole.tolist()
    return zip(safe_names(program.variable_names()), *limits)


def _rows(program: Program) -> zip:
    """Return each row's name, bounds, columns and coefficients."""
    matrix, limits = program.tidy_matrix().tolil(), (program.row_lower, program.row_upper)
    names = safe_names(program.row_names())
    return zip(names, *(side.tolist() for side in limits), matrix.rows, matrix.data)
