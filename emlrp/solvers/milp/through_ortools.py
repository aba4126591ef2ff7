"""HiGHS, SCIP and CP-SAT through OR-Tools' MathOpt. This runs in the worker.

MathOpt is given protocol buffers directly: its Python model would take longer to build than a
small program takes to solve, and it garbles the libraries' error messages.
"""

import copy
import math
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf import text_format
from ortools.math_opt import (
    callback_pb2,
    model_parameters_pb2,
    model_pb2,
    parameters_pb2,
    result_pb2,
)
from ortools.math_opt.core.python import solver as mathopt

from emlrp.errors import InputError
from emlrp.isolation import scratch, tell
from emlrp.solvers.milp.job import (
    Floats,
    Job,
    Report,
    printed_bound,
)
from emlrp.tolerances import FEASIBILITY, SMALLEST_COEFFICIENT, SOLVER_GAP

_CLAIMS: dict[int, Any] = {
    result_pb2.TERMINATION_REASON_OPTIMAL: "optimal",
    result_pb2.TERMINATION_REASON_INFEASIBLE: "infeasible",
    result_pb2.TERMINATION_REASON_UNBOUNDED: "no_optimum",
    result_pb2.TERMINATION_REASON_INFEASIBLE_OR_UNBOUNDED: "no_optimum",
}
_SCIP_TABLES: dict[str, Callable[[str], Any]] = {
    "bool_params": {"true": True, "false": False}.__getitem__,
    "int_params": int,
    "long_params": int,
    "real_params": float,
    "char_params": str,
    "string_params": str,
}
_NUMBER = r"-?\d[\d.]*(?:e[-+]?\d+)?"
# A row of each log's progress table, and how many digits its bound has at the least.
_HIGHS_ROW = re.compile(rf"^[^%]*\d\.\d\d%\s+({_NUMBER})\s"), 7
_SCIP_ROW = re.compile(r"\|\s*(-?\d\.\d{6}e[-+]\d+)[ *]*\|[^|]*\|[^|]*\|[^|]*$"), 7


def solve(job: Job) -> Report:
    parameters = parameters_pb2.SolveParametersProto(
        relative_gap_tolerance=max(job.gap, SOLVER_GAP),
        absolute_gap_tolerance=0,
        random_seed=job.seed,
    )
    return {"highs": _highs, "scip": _scip, "cpsat": _cpsat}[job.library](job, parameters)


def _highs(job: Job, parameters: Any) -> Report:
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


def _scip(job: Job, parameters: Any) -> Report:
    options = parameters.gscip
    options.bool_params["misc/catchctrlc"] = True
    if job.careful:
        options.real_params["numerics/feastol"] = FEASIBILITY
    if job.nodes is not None:
        parameters.node_limit = job.nodes
    log = _bounds_from(*_SCIP_ROW)
    return _run(job, parameters_pb2.SOLVER_TYPE_GSCIP, parameters, log, solutions=True)


def _cpsat(job: Job, parameters: Any) -> Report:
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


def _run(job: Job, kind: Any, parameters: Any, log: Any, solutions: bool = False) -> Report:
    def on_solution(data: Any) -> Any:
        tell(Report(values=_dense(data.primal_solution_vector, len(job.cost))))
        return callback_pb2.CallbackResultProto()

    def on_log(lines: list[str]) -> None:
        if job.log:
            tell("\n".join(lines))
        if log:
            log(lines)

    for name, value in job.options.items():
        _set_option(job.library, kind, parameters, name, value)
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
    listener = on_log if log or job.log else None
    result = mathopt.solve(model, kind, setup, parameters, hints, listener, events, callback, None)
    found = [
        solution.primal_solution.variable_values
        for solution in result.solutions
        if solution.HasField("primal_solution")
    ]
    return Report(
        claim=_CLAIMS.get(result.termination.reason, "stopped"),
        values=_dense(found[0], len(job.cost)) if found else None,
        bound=result.termination.objective_bounds.dual_bound,
        nodes=result.solve_stats.node_count if job.library != "cpsat" else None,
    )


def _set_option(library: str, kind: Any, parameters: Any, name: str, value: Any) -> None:
    """Set one of the library's own options, after trying it on a program of one variable.

    SCIP has a table for each type of option, so each type that the value could have is tried.
    """
    text, reason = str(value).lower() if isinstance(value, bool) else str(value), ""
    for table, convert in _SCIP_TABLES.items() if library == "scip" else [("", str)]:
        trial = parameters_pb2.SolveParametersProto()
        try:
            if library == "cpsat":
                text_format.Merge(f"{name}: {text}", trial.cp_sat)
            elif library == "highs":
                trial.highs.string_options[name] = text
            else:
                getattr(trial.gscip, table)[name] = convert(text)
            _try_parameters(kind, trial)
        except Exception as error:  # MathOpt's own exception class is not public
            reason = f" ({error})" if library == "cpsat" else ""
            continue
        for kept in ("int_options", "double_options", "bool_options"):
            getattr(parameters.highs, kept).pop(name, None)  # they would override a string option
        parameters.MergeFrom(trial)
        return
    raise InputError(f"{library} has no option {name}, or it cannot be {value!r}{reason}")


def _try_parameters(kind: Any, parameters: Any) -> None:
    variables = {"ids": [0], "lower_bounds": [0], "upper_bounds": [1], "integers": [True]}
    model, trial = model_pb2.ModelProto(variables=variables), copy.deepcopy(parameters)
    trial.highs.int_options["threads"] = 1
    hints = model_parameters_pb2.ModelSolveParametersProto()
    setup, events = (
        parameters_pb2.SolverInitializerProto(),
        callback_pb2.CallbackRegistrationProto(),
    )
    mathopt.solve(model, kind, setup, trial, hints, None, events, None, None)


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
                tell(Report(bound=bound))

    return read


@contextmanager
def telling_incumbents(path: Path, size: int) -> Iterator[None]:
    """Follow the file in which HiGHS saves each better solution, and send each to the parent."""
    on_line = _IncumbentReader(size)
    path.write_bytes(b"")
    finished = threading.Event()

    def follow() -> None:
        with path.open(errors="replace") as file:
            rest, last = "", False
            while not last:
                last = finished.wait(0.03)
                *lines, rest = (rest + file.read()).split("\n")
                for line in lines:
                    on_line(line)

    follower = threading.Thread(target=follow, daemon=True)
    follower.start()
    try:
        yield
    finally:
        finished.set()
        follower.join()


class _IncumbentReader:
    """Reads `# Columns -N`, then N lines that end with a value and its column."""

    def __init__(self, size: int) -> None:
        self.values = np.zeros(size)
        self.expected = 0

    def __call__(self, line: str) -> None:
        if line.startswith("# Columns"):
            self.values[:] = 0
            self.expected = abs(int(line.split()[-1]))
        elif self.expected:
            *_, value, column = line.split()
            self.values[int(column)] = float(value)
            self.expected -= 1
        else:
            return
        if not self.expected:
            tell(Report(values=self.values))
