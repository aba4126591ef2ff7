"""CBC, and any other solver that PuLP finds. This runs in the worker."""

import inspect
import math
import os
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, nullcontext, suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pulp

from emlrp.errors import InputError, Refused
from emlrp.isolation import scratch, tell
from emlrp.solvers.milp.job import (
    Job,
    Report,
    printed_bound,
)
from emlrp.tolerances import FEASIBILITY, SOLVER_GAP

_CBC = ("PULP_CBC_CMD", "COIN_CMD")
_EXACT_BY_DEFAULT = ("GLPK_CMD",)  # PuLP cannot set its gap, which is 0
_COMPLAINT = re.compile(  # CBC says that it does not take an option, and then goes on
    r"No match for|(Short|Multiple) matche?s? for|<?Possible options|.* is illegal|.* valid range"
)


def solve(job: Job) -> Report:
    name = _known_name(job.library)
    problem, variables = _problem(job)
    options, log = _options(name, job), _CbcLog(job.log)
    cut_off = min(job.deadline, time.time() + options.get("timeLimit", math.inf)) - 0.05
    try:
        solver = pulp.getSolver(name, **options)
    except TypeError as error:
        raise InputError(f"pulp:{name} does not take these options: {error}") from error
    solver.tmpDir = ""  # PuLP splits its command line at spaces, so files get relative names
    try:
        with chdir(scratch()), _listening(solver, log) if name in _CBC else nullcontext():
            problem.solve(solver)
    except pulp.PulpSolverError:
        if log.infeasible:  # CBC crashes after saying so, where bounds alone show it
            return Report(claim="infeasible")
        raise
    if log.complaint:
        raise InputError(f"cbc does not take these options: {log.complaint}")
    if "logPath" in options and (written := scratch() / options["logPath"]).exists():
        tell(written.read_text(errors="replace"))
    values = np.array([variable.varValue or 0.0 for variable in variables])
    answer = Report(values=values, bound=log.bound, nodes=log.nodes)
    # At a limit, PuLP says "Optimal" of any incumbent, and CBC "Infeasible" of a cut-off presolve.
    if time.time() > cut_off or log.stopped:
        return answer
    if problem.status in (pulp.LpStatusInfeasible, pulp.LpStatusUnbounded):
        return Report(claim="no_optimum")  # a presolve cannot always tell which
    exact = "gapRel" in options or name in _EXACT_BY_DEFAULT
    exact &= name in _CBC or "maxNodes" not in options  # only CBC's log tells of that limit
    exact &= name in _CBC or not job.options  # they may hold a gap, which PuLP would not report
    if exact and problem.sol_status == pulp.LpSolutionOptimal:
        objective, gap = float(job.cost @ values), job.gap * ("gapRel" in options)
        # PuLP says "Optimal" at the gap too. CBC measures that from the larger of the two values.
        bound = objective - abs(objective) * (gap if objective > 0 else gap / (1 - gap))
        return replace(answer, claim="optimal", bound=max(bound, log.bound) if gap else bound)
    return answer


def _known_name(wanted: str) -> str:
    for name in pulp.listSolvers():
        if name.lower() == wanted.lower() and pulp.getSolver(name, msg=False).available():
            return name
    found = ", ".join(f"pulp:{name}" for name in pulp.listSolvers(onlyAvailable=True))
    raise Refused(f"PuLP finds no solver called {wanted!r} here. It finds {found}.")


def _options(name: str, job: Job) -> dict[str, Any]:
    seconds = job.seconds_left()
    wanted: dict[str, Any] = {
        "msg": False,
        "timeLimit": seconds,
        "gapRel": max(job.gap, SOLVER_GAP),
        "gapAbs": 0.0,
        "warmStart": job.start is not None,
        "maxNodes": job.nodes,
    }
    if name in _CBC:
        # CBC 2.10's preprocessing and probing each cut off the optimum of some small programs.
        settings = ["preprocess off", "probing off", f"randomCbcSeed {job.seed % (2**31 - 2) + 1}"]
        settings.append(f"increment {FEASIBILITY}")  # by default it prunes 1e-5 below its incumbent
        if job.careful:
            settings += [f"{kind}Tolerance {FEASIBILITY}" for kind in ("primal", "integer")]
        wanted["options"] = [*settings, *map(_cbc_option, job.options.items())]
    else:  # some take whole seconds only
        wanted |= {"threads": job.threads, "timeLimit": seconds and max(1, int(seconds + 0.1))}
    accepted = inspect.signature(type(pulp.getSolver(name, msg=False))).parameters
    if job.log and name not in _CBC:
        if "logPath" not in accepted:
            raise Refused(f"PuLP cannot give the log of {name}. Leave out log.")
        wanted["logPath"] = "log"
    taken = {key: value for key, value in wanted.items() if key in accepted and value is not None}
    return taken if name in _CBC else taken | job.options


def _cbc_option(option: tuple[str, Any]) -> str:
    name, value = option
    text = ("on" if value else "off") if isinstance(value, bool) else str(value)
    if not re.fullmatch(r"-?[\d.]+(e[-+]?\d+)?|\w+", text):  # it joins CBC's command line
        raise InputError(f"cbc: the option {name} must be one word or number, not {value!r}")
    return f"{name} {text}"


def _problem(job: Job) -> tuple[Any, list[Any]]:
    problem = pulp.LpProblem("program")
    variables = [
        problem.add_variable(
            f"x{column}",
            lower if lower > -math.inf else None,
            upper if upper < math.inf else None,
            pulp.LpInteger if whole else pulp.LpContinuous,
        )
        for column, (lower, upper, whole) in enumerate(
            zip(job.lower.tolist(), job.upper.tolist(), job.whole.tolist())
        )
    ]
    if job.start is not None:
        for variable, value in zip(variables, job.start.tolist()):
            variable.setInitialValue(value, check=False)
    problem.setObjective(pulp.LpAffineExpression(zip(variables, job.cost.tolist())))
    terms = list(zip([variables[column] for column in job.columns], job.coefficients.tolist()))
    for row, (lower, upper) in enumerate(zip(job.row_lower.tolist(), job.row_upper.tolist())):
        sides = {pulp.LpConstraintGE: lower, pulp.LpConstraintLE: upper}
        for sense, side in ({pulp.LpConstraintEQ: lower} if lower == upper else sides).items():
            if math.isfinite(side):
                total = pulp.LpAffineExpression(
                    terms[job.row_starts[row] : job.row_starts[row + 1]]
                )
                problem.addConstraint(pulp.LpConstraint(total, sense, rhs=side))
    return problem, variables


@contextmanager
def _listening(solver: Any, on_line: Callable[[str], None]) -> Iterator[None]:
    """Pass on what CBC prints. It holds its lines back unless it writes to a terminal."""
    reading, writing = getattr(os, "openpty", os.pipe)()

    def listen() -> None:
        with os.fdopen(reading, errors="replace") as lines, suppress(OSError):
            for line in lines:
                on_line(line)

    listener = threading.Thread(target=listen, daemon=True)
    listener.start()
    try:
        with os.fdopen(writing, "w") as output:
            solver.get_pipe = lambda: output
            yield
    finally:
        listener.join()


class _CbcLog:
    """Reads the bound, progress and node count from CBC's log, as PuLP does not report them."""

    def __init__(self, forward: bool) -> None:
        self.forward, self.complaint = forward, ""
        self.bound = -math.inf
        self.nodes: int | None = None
        self.stopped = self.infeasible = False

    def __call__(self, line: str) -> None:
        if self.forward:
            tell(line.rstrip())
        if _COMPLAINT.match(line):
            self.complaint = self.complaint or line.strip()
        number = r"(-?\d[\d.]*(?:e[-+]?\d+)?)"
        if match := re.match(rf"Cbc00(?:04|12)I Integer solution of {number}", line):
            tell(Report(objective=float(match[1])))
        elif match := re.match(
            rf"(?:Continuous objective value is|Cbc00(?:05|10)I .*best possible) {number}", line
        ):
            self.bound = max(self.bound, printed_bound(match[1], digits=6))
            tell(Report(bound=self.bound))
        elif match := re.match(r"Enumerated nodes:\s+(\d+)", line):
            self.nodes = int(match[1])
        elif line.startswith(("Result - Stopped", "Result - User", "Cbc0027I")):
            self.stopped = True
        elif line.startswith("Problem is infeasible"):
            self.infeasible = True
