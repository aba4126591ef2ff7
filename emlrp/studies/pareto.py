"""Cost against total arrival time: exactly on small cases, and by NSGA-II on large ones."""

import math
from dataclasses import replace
from threading import Event

from emlrp import clock
from emlrp.checker import Verdict, check
from emlrp.errors import Refused
from emlrp.instance import Instance
from emlrp.model import Model
from emlrp.plan import Plan
from emlrp.result import Result
from emlrp.solvers import registry, vetting
from emlrp.solvers.limits import interruptible, valid_limits
from emlrp.solvers.protocol import ProgramSolver
from emlrp.solvers.run import Run
from emlrp.solvers.shares import share_of
from emlrp.solvers.totals import shortfall_proof
from emlrp.studies.epsilon import Sweep, sweep_front
from emlrp.studies.front import Front, efficient

_SMALL = 10  # sites, up to which `auto` tries for the exact front
_EXACT_SECONDS = 30.0  # for `auto`, when no limit is given
_SEARCH_SECONDS = 1.5  # with less, the search may not get past starting


def pareto(
    case: Model | Instance,
    solver: str = "auto",
    *,
    time_limit: float | None = None,
    iterations: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
    started: float | None = None,
    interrupt: Event | None = None,
) -> Front:
    """The plans that no other beats on both cost and total arrival time.

    A model's constraints hold and its objective is not used. As under every objective with time
    in it, shortage is unpriced and comes first. `solver` is `auto`, `ga` or an exact method.
    """
    given = {"time_limit": time_limit, "iterations": iterations, "seed": seed, "threads": threads}
    limits = valid_limits({name: value for name, value in given.items() if value is not None})
    limits["time_limit"] = limits["time_limit"] or math.inf
    run = Run(
        **limits,
        started=clock.now() if started is None else started,
        interrupt=interrupt or Event(),
    )
    if (family := (case if isinstance(case, Instance) else case.instance).family) != "routing":
        raise Refused(f"pareto is for location-routing, not {family}. Layout.front is for stock.")
    model = (Model(case) if isinstance(case, Instance) else case).like(objective="arrival")
    if len(model.instance.scenarios):
        raise Refused(
            f"A front is traced for one state of the world, and {model.instance.name} has "
            "scenarios. Use model.in_scenario(id), or solve with weights: 'cost + 0.5*arrival'."
        )
    registry.load(solver)
    proof = shortfall_proof(model)
    with interruptible(run.interrupt):
        sweep, method = (Sweep([], True), "totals") if proof else _plans(model, solver, run)
    verdicts = [check(model, plan) for plan in sweep.plans]
    vetting.require_valid(method, [str(v) for verdict in verdicts for v in verdict.violations])
    return Front(
        instance=model.instance,
        results=tuple(_result(verdict, method, run) for verdict in efficient(verdicts)),
        exact=sweep.complete,
        method=method,
        stopped_by="finished" if sweep.complete else run.must_stop() or "finished",
        seconds=run.elapsed(),
        notes=(*([proof] if proof else []), *model.instance.notes),
    )


def _plans(model: Model, solver: str, run: Run) -> tuple[Sweep, str]:
    if solver not in ("auto", "ga"):
        sweep = sweep_front(_exact_method(solver), model, run)
        if not (sweep.plans or sweep.complete or run.must_stop() or run.iterations):
            raise Refused(f"{solver} cannot formulate the front of this case. Use ga.")
        return sweep, f"epsilon-constraint on {solver}"
    if solver == "ga" or model.sites_in_need > _SMALL:
        return Sweep(_search(model, run)), "NSGA-II"
    part = share_of(run, 0.7, _EXACT_SECONDS if run.time_limit == math.inf else math.inf)
    sweep = sweep_front(_exact_method("highs"), model, replace(part, iterations=None))
    if sweep.complete or run.interrupt.is_set():
        return sweep, "epsilon-constraint on highs"
    searched = _search(model, run.at_least(_SEARCH_SECONDS))
    return Sweep(sweep.plans + searched), "epsilon-constraint on highs, then NSGA-II"


def _exact_method(name: str) -> ProgramSolver:
    method = registry.create(name)
    if not (isinstance(method, ProgramSolver) and method.supports.proves):
        raise Refused(
            f"{name} cannot trace a front. Use auto, ga, or an exact method such as highs."
        )
    return method


def _search(model: Model, run: Run) -> list[Plan]:
    from emlrp.solvers.ga.front import search_front

    return search_front(model, run)


def _result(verdict: Verdict, method: str, run: Run) -> Result:
    stopped_by = run.must_stop() or "finished"
    return replace(Result.of(verdict), solver=method, stopped_by=stopped_by, seconds=run.elapsed())
