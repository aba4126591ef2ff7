"""One run, in a process of its own. Any failure becomes a row with that status."""

import hashlib
import math
import os
import pickle
import platform
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

import emlrp
from emlrp import clock
from emlrp.checker import Verdict
from emlrp.errors import FailedCheck, InputError, Refused
from emlrp.instance.digest import digest
from emlrp.isolation import CAN_FORK, Crashed, Spares, forked, tell
from emlrp.model import Model
from emlrp.model.model import is_routing
from emlrp.result import Result
from emlrp.solvers import solve
from emlrp.solvers.auto import Auto
from emlrp.solvers.limits import usable_cores
from emlrp.solvers.milp import workers
from emlrp.studies.compare.cases import StudyCase
from emlrp.studies.compare.methods import StudyMethod
from emlrp.studies.compare.row import Row, Trace, pack, without_start

_LIBRARIES = ("numpy", "scipy", "numba", "deap", "ortools", "highspy", "pulp")
_OUTPUT_ONLY = ("cli", "report")


@cache
def code_version() -> str:
    """Return the release, and a digest of the code and libraries that decide a run's outcome."""
    package, state = Path(emlrp.__file__).parent, hashlib.sha256(libraries().encode())
    for path in sorted(package.rglob("*.py")):
        if path.relative_to(package).parts[0] not in _OUTPUT_ONLY:
            state.update(path.read_bytes())
    return f"{emlrp.__version__} (build {state.hexdigest()[:8]})"


@cache
def libraries() -> str:
    """Return the names and versions of the numerical libraries."""
    return ", ".join(f"{name} {version(name)}" for name in _LIBRARIES)


@cache
def description() -> dict[str, str]:
    """Return the software and hardware, by heading."""
    return {
        "emlrp": code_version(),
        "Libraries": f"Python {platform.python_version()}, {libraries()}",
        "Hardware": f"{_processor()}, {usable_cores()} usable cores{_memory()}",
        "System": f"{platform.system()} {platform.machine()}",
    }


def peak_memory_mb() -> float | None:
    """Return the peak memory of this process or of a finished child, or None on Windows."""
    if sys.platform == "win32":
        return None
    import resource

    peaks = (
        resource.getrusage(w).ru_maxrss for w in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    return max(peaks) / (2**20 if sys.platform == "darwin" else 2**10)


def _processor() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


def _memory() -> str:
    if sys.platform == "win32":
        return ""
    return f", {os.sysconf('SC_PHYS_PAGES') * os.sysconf('SC_PAGE_SIZE') / 2**30:.0f} GB"


spares = Spares()
abandoned: set[str] = set()  # the ids of cancelled studies, whose runs on this machine must stop
SETUP_SECONDS = 300
_MOST_POINTS = 60


@dataclass(frozen=True, eq=False)
class RunTask:
    """All that a worker needs for one run."""

    study: str
    case: StudyCase  # without its problem, which travels as bytes
    method: StudyMethod
    limits: dict[str, Any]  # time_limit, iterations, seed and threads
    version: str

    @property
    def key(self) -> str:
        return digest(
            self.case.fingerprint, self.method.fingerprint, repr(self.limits), self.version
        )

    def row(self, **fields: Any) -> Row:
        return Row(case=self.case.name, method=self.method.name, seed=self.limits["seed"], **fields)


class _Overdue(Exception):
    pass


def perform(task: RunTask) -> Row:
    """Make one run in a child process, and return its row."""
    row = partial(task.row, machine=description())
    child, began = spares.take(), time.monotonic()
    deadline = began + SETUP_SECONDS

    def listen(seconds_allowed: float) -> None:
        nonlocal deadline
        deadline = time.monotonic() + seconds_allowed

    def watch() -> None:
        if time.monotonic() > deadline or task.study in abandoned:
            raise _Overdue

    try:
        fields = child.call(_in_child, task, watch=watch, listen=listen)
    except _Overdue:
        return row(status="timed_out", reason="It ran far past the time limit and was stopped.")
    except Crashed as error:
        child.close()
        return row(status="crashed", reason=str(error))
    except BaseException:
        child.close()
        raise
    if CAN_FORK:
        spares.put_back(child)
    else:
        child.close()
    return without_start(row(**fields))


def _in_child(task: RunTask) -> dict[str, Any]:
    if not CAN_FORK:
        return _fields(task)
    import_libraries()
    return forked(partial(_fields, task))


def _fields(task: RunTask) -> dict[str, Any]:
    try:
        return _timed_solve(task.case.pickled, task.method.pickled, task.limits)
    except (Refused, InputError) as error:
        return {"status": "refused", "reason": str(error)}
    except FailedCheck as error:
        return {"status": "failed_check", "reason": " ".join(str(error).split())}


def allowance(time_limit: float | None) -> float:
    """Return the seconds that a run may take before it is killed."""
    return math.inf if time_limit is None else 2 * time_limit + 3


@cache
def import_libraries() -> None:
    """Import what the runs forked from this process need. None of it starts a thread."""
    for module in (
        "emlrp.compiled",
        "emlrp.report.record",
        "emlrp.solvers.mip_driver.driver",
    ):
        import_module(module)
    import_module("numba.core.registry").cpu_target.target_context.refresh()


def _timed_solve(
    pickled_problem: bytes, pickled_solver: bytes, limits: dict[str, Any]
) -> dict[str, Any]:
    """Warm up, then start the clock and solve. Return the fields of the run's row."""
    heartbeat = _Heartbeat()
    problem, solver = pickle.loads(pickled_problem), pickle.loads(pickled_solver)
    _warm_up(solver, problem)
    heartbeat.allow(allowance(limits["time_limit"]))
    result = solve(problem, solver, sooner=False, advice=False, **limits)
    heartbeat.allow(SETUP_SECONDS)
    workers.spares.close()  # a worker's memory is counted once it has ended
    compiled = time.perf_counter() - clock.now() > 0.1
    trace = _improvements(result, getattr(problem, "maximise", False))
    stats = result.stats
    counts = {
        "nodes": stats.get("nodes", stats.get("visited")),
        "iterations": stats.get("iterations"),
    }
    fields = {
        "status": result.status,
        "reason": " ".join(note for note in result.notes if note not in _case_notes(result)),
        "stopped_by": result.stopped_by,
        "objective": result.objective,
        "bound": result.bound,
        "seconds": result.seconds,
        "time_to_best": trace[-1][0] if trace else None,
        **{name: int(n) for name, n in counts.items() if isinstance(n, int | float)},
        "memory_mb": None if compiled else peak_memory_mb(),  # the compiler would be most of it
        "trace": trace[:-1][:: len(trace) // _MOST_POINTS + 1] + trace[-1:],
        "packed": pack(result.to_dict() | {"trace": []}),
    }
    if isinstance(result.verdict, Verdict):
        fields |= {name: getattr(result.verdict, name) for name in ("unmet_weight", "fair_share")}
        standing = result.verdict.standing
        fields |= {"below_min_share": standing.below_min_share, "shortage": standing.shortage}
    return fields


def _warm_up(solver: Any, problem: Any) -> None:
    """Load a method's libraries and kernels, so that loading is not counted in its time."""
    if hasattr(solver, "warm_up"):
        solver.warm_up()
    elif type(solver).__module__.startswith("emlrp."):
        plain = is_routing(problem) and not problem.objective.terms
        objective = problem.objective if plain else "cost"
        also = ["ga", "highs"] if isinstance(solver, Auto) else []
        for method in [solver, *also]:
            with suppress(Refused):
                tiny = Model(emlrp.generate(4, 2), objective)
                solve(tiny, method, iterations=10, threads=1, time_limit=30, advice=False)


def _case_notes(result: Result) -> tuple[str, ...]:
    return result.instance.notes if result.instance else ()


def _improvements(result: Result, maximise: bool) -> Trace:
    """Return the time and value of each improvement, up to the final value."""
    if result.objective is None:
        return ()
    sign = -1 if maximise else 1
    points: list[tuple[float, float]] = []
    for seconds, value, _ in result.trace:
        if value is not None and math.isclose(value, result.objective, rel_tol=1e-7):
            return (*points, (seconds, result.objective))
        # A value below the final one belongs to a plan that delivered less.
        worst = sign * points[-1][1] if points else math.inf
        if value is not None and sign * result.objective < sign * value < worst:
            points.append((seconds, float(value)))
    return (*points, (result.seconds, result.objective))


class _Heartbeat:
    """Tells the parent twice a second how long to wait. Time spent compiling is not counted."""

    def __init__(self) -> None:
        self.allow(SETUP_SECONDS)
        threading.Thread(target=self._beat, daemon=True).start()

    def allow(self, seconds: float) -> None:
        self.until = clock.now() + seconds
        tell(seconds)

    def _beat(self) -> None:
        while True:
            time.sleep(0.5)
            tell(self.until - clock.now())
