"""Inside a run's process: load everything, then start the clock and solve."""

import math
import pickle
import threading
import time
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import Any

import emlrp
from emlrp import clock
from emlrp.checker import Verdict
from emlrp.errors import Refused
from emlrp.isolation import tell
from emlrp.model import Model
from emlrp.model.model import is_routing
from emlrp.result import Result
from emlrp.solvers import solve
from emlrp.solvers.auto import Auto
from emlrp.solvers.milp.workers import spares
from emlrp.studies.compare.machine import peak_memory_mb
from emlrp.studies.compare.row import Trace, pack

SETUP_SECONDS = 300
_MOST_POINTS = 60


def allowance(time_limit: float | None) -> float:
    """How long a run may take before it is killed."""
    return math.inf if time_limit is None else 2 * time_limit + 3


@cache
def import_libraries() -> None:
    """Once for all the runs that are forked from this process. Nothing here starts a thread."""
    for module in (
        "emlrp.compiled",
        "emlrp.report.record",
        "emlrp.solvers.mip_driver.driver",
    ):
        import_module(module)
    import_module("numba.core.registry").cpu_target.target_context.refresh()


def run(pickled_problem: bytes, pickled_solver: bytes, limits: dict[str, Any]) -> dict[str, Any]:
    """The fields of the run's row."""
    pulse = _Pulse()
    problem, solver = pickle.loads(pickled_problem), pickle.loads(pickled_solver)
    _warm_up(solver, problem)
    pulse.allow(allowance(limits["time_limit"]))
    result = solve(problem, solver, sooner=False, advice=False, **limits)
    pulse.allow(SETUP_SECONDS)
    spares.close()  # a worker's memory is counted once it has ended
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
    """Load a method's libraries and kernels, which would swamp its time on a small case."""
    if hasattr(solver, "warm_up"):
        solver.warm_up()
    elif type(solver).__module__.startswith("emlrp."):
        objective = problem.objective if is_routing(problem) else "cost"
        also = ["ga", "highs"] if isinstance(solver, Auto) else []
        for method in [solver, *also]:
            with suppress(Refused):
                tiny = Model(emlrp.generate(4, 2), objective)
                solve(tiny, method, iterations=10, threads=1, time_limit=30, advice=False)


def _case_notes(result: Result) -> tuple[str, ...]:
    return result.instance.notes if result.instance else ()


def _improvements(result: Result, maximise: bool) -> Trace:
    """When each better value was found, up to the first time that the final one was."""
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


class _Pulse:
    """Keeps telling the parent how much longer to wait, by the clock that compiling stops."""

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
