"""HiGHS, SCIP and CP-SAT through OR-Tools' MathOpt. This runs in the worker.

MathOpt is given protocol buffers directly: its Python model would take longer to build than a
small program takes to solve, and it garbles the libraries' error messages.
"""

import math
import re
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from typing import Any

import numpy as np
from ortools.math_opt import (
    callback_pb2,
    model_parameters_pb2,
    model_pb2,
    parameters_pb2,
    result_pb2,
)
from ortools.math_opt.core.python import solver as mathopt

from emlrp.isolation import scratch, tell
from emlrp.solvers.milp.incumbents import telling_incumbents
from emlrp.solvers.milp.job import (
    Answer,
    Floats,
    Job,
    printed_bound,
)
from emlrp.tolerances import FEASIBILITY, SMALLEST_COEFFICIENT, SOLVER_GAP

_CLAIMS: dict[int, Any] = {
    result_pb2.TERMINATION_REASON_OPTIMAL: "optimal",
    result_pb2.TERMINATION_REASON_INFEASIBLE: "infeasible",
    result_pb2.TERMINATION_REASON_UNBOUNDED: "no_optimum",
    result_pb2.TERMINATION_REASON_INFEASIBLE_OR_UNBOUNDED: "no_optimum",
}
_NUMBER = r"-?\d[\d.]*(?:e[-+]?\d+)?"
# A row of each log's progress table, and how many digits its bound has at the least.
_HIGHS_ROW = re.compile(rf"^[^%]*\d\.\d\d%\s+({_NUMBER})\s"), 7
_SCIP_ROW = re.compile(r"\|\s*(-?\d\.\d{6}e[-+]\d+)[ *]*\|[^|]*\|[^|]*\|[^|]*$"), 7


def solve(job: Job) -> Answer:
    parameters = parameters_pb2.SolveParametersProto(
        relative_gap_tolerance=SOLVER_GAP, absolute_gap_tolerance=0, random_seed=job.seed
    )
    return {"highs": _highs, "scip": _scip, "cpsat": _cpsat}[job.library](job, parameters)


def _highs(job: Job, parameters: Any) -> Answer:
    options = parameters.highs
    options.int_options["threads"] = 1  # its search is serial, and the number cannot change later
    if job.careful:
        # With continuous variables, HiGHS 1.12 at 1e-9 cuts off the optimum of about 1 in 70.
        whole = job.whole.all()
        options.double_options["mip_feasibility_tolerance"] = FEASIBILITY * (1 if whole else 10)
        if whole:  # this is also its epsilon, which must stay below the tolerance
            options.double_options["small_matrix_value"] = SMALLEST_COEFFICIENT
        options.double_options["primal_feasibility_tolerance"] = FEASIBILITY
    if job.nodes is not None:
        parameters.node_limit = job.nodes
    # HiGHS has no callback or interrupt here, so it saves each incumbent in case it is killed.
    incumbents = Path("incumbents")  # relative, as HiGHS on Windows opens only ASCII paths
    options.string_options["mip_improving_solution_file"] = str(incumbents)
    options.bool_options["mip_improving_solution_report_sparse"] = True
    options.double_options["mip_min_logging_interval"] = 1
    with chdir(scratch()), telling_incumbents(incumbents, len(job.cost)):
        return _run(job, parameters_pb2.SOLVER_TYPE_HIGHS, parameters, _bounds_from(*_HIGHS_ROW))


def _scip(job: Job, parameters: Any) -> Answer:
    options = parameters.gscip
    options.bool_params["misc/catchctrlc"] = True
    if job.careful:
        options.real_params["numerics/feastol"] = FEASIBILITY
    if job.nodes is not None:
        parameters.node_limit = job.nodes
    log = _bounds_from(*_SCIP_ROW)
    return _run(job, parameters_pb2.SOLVER_TYPE_GSCIP, parameters, log, solutions=True)


def _cpsat(job: Job, parameters: Any) -> Answer:
    options = parameters.cp_sat
    options.num_workers = job.threads
    options.catch_sigint_signal = True
    options.linearization_level = 2  # by default a lone worker hardly uses the LP
    options.mip_wanted_precision = FEASIBILITY
    options.mip_max_bound = max(1e7, np.abs(job.lower).max(), np.abs(job.upper).max())
    if job.nodes is not None:
        options.num_workers = 1  # more would race
        options.max_number_of_conflicts = job.nodes
    return _run(job, parameters_pb2.SOLVER_TYPE_CP_SAT, parameters, None, solutions=True)


def _run(job: Job, kind: Any, parameters: Any, log: Any, solutions: bool = False) -> Answer:
    def on_solution(data: Any) -> Any:
        tell(Answer(values=_dense(data.primal_solution_vector, len(job.cost))))
        return callback_pb2.CallbackResultProto()

    model, hints = _model(job), model_parameters_pb2.ModelSolveParametersProto()
    if job.start is not None:
        hint = hints.solution_hints.add().variable_values
        hint.ids.extend(range(len(job.start)))
        hint.values.extend(job.start.tolist())
    if (seconds := job.seconds_left()) is not None:
        parameters.time_limit.FromNanoseconds(int(min(seconds, 1e9) * 1e9))
    events = callback_pb2.CallbackRegistrationProto()
    if solutions:
        events.request_registration.append(callback_pb2.CALLBACK_EVENT_MIP_SOLUTION)
    setup = parameters_pb2.SolverInitializerProto()
    callback = on_solution if solutions else None
    result = mathopt.solve(model, kind, setup, parameters, hints, log, events, callback, None)
    found = [
        solution.primal_solution.variable_values
        for solution in result.solutions
        if solution.HasField("primal_solution")
    ]
    return Answer(
        claim=_CLAIMS.get(result.termination.reason, "stopped"),
        values=_dense(found[0], len(job.cost)) if found else None,
        bound=result.termination.objective_bounds.dual_bound,
        nodes=result.solve_stats.node_count if job.library != "cpsat" else None,
    )


def _model(job: Job) -> Any:
    model = model_pb2.ModelProto()
    model.variables.ids.extend(range(len(job.cost)))
    model.variables.lower_bounds.extend(job.lower.tolist())
    model.variables.upper_bounds.extend(job.upper.tolist())
    model.variables.integers.extend(job.whole.tolist())
    priced = np.flatnonzero(job.cost)
    model.objective.linear_coefficients.ids.extend(priced.tolist())
    model.objective.linear_coefficients.values.extend(job.cost[priced].tolist())
    rows = np.arange(len(job.row_lower))
    model.linear_constraints.ids.extend(rows.tolist())
    model.linear_constraints.lower_bounds.extend(job.row_lower.tolist())
    model.linear_constraints.upper_bounds.extend(job.row_upper.tolist())
    matrix = model.linear_constraint_matrix
    matrix.row_ids.extend(np.repeat(rows, np.diff(job.row_starts)).tolist())
    matrix.column_ids.extend(job.columns.tolist())
    matrix.coefficients.extend(job.coefficients.tolist())
    return model


def _dense(vector: Any, size: int) -> Floats:
    values = np.zeros(size)
    values[list(vector.ids)] = list(vector.values)
    return values


def _bounds_from(row: re.Pattern[str], digits: int) -> Callable[[list[str]], None]:
    best = -math.inf

    def read(lines: list[str]) -> None:
        nonlocal best
        for match in filter(None, map(row.search, lines)):
            if (bound := printed_bound(match[1], digits)) > best:
                best = bound
                tell(Answer(bound=bound))

    return read
