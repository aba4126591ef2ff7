"""The one door to every method: options in, a checked result out."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any

from emlrp import clock
from emlrp.checker import ScenarioVerdict, Verdict, check
from emlrp.errors import InputError, Refused
from emlrp.instance import Instance
from emlrp.instance.features import refuse_for_method
from emlrp.instance.planning import has_intervals
from emlrp.model import Model
from emlrp.plan import Plan
from emlrp.result import Result, case_options
from emlrp.solvers import earlier_arrival, keeping, presets, registry, vetting
from emlrp.solvers.advice import advise, seconds_to_reserve
from emlrp.solvers.limits import interruptible, valid_limits
from emlrp.solvers.protocol import (
    ModelOutcome,
    ModelSolver,
    Outcome,
    ProgramSolver,
    SelfSolving,
    Solver,
)
from emlrp.solvers.refusals import features_taken, refuse_unsupported
from emlrp.solvers.run import Progress, Run
from emlrp.solvers.totals import shortfall_proof
from emlrp.uncertainty import ESTIMATED_REGRET, Regret, Worst

if TYPE_CHECKING:
    from emlrp.program import Program


def solve(
    problem: "Model | Instance | Program | SelfSolving",
    solver: str | Path | Solver = "auto",
    *,
    time_limit: float | None = None,
    iterations: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
    start: Any = None,
    keep: str | Iterable[str] = (),
    sooner: bool = True,
    on_progress: Callable[[Progress], None] | None = None,
    started: float | None = None,
    reserve: float = 0.0,
    interrupt: Event | None = None,
    executor: Any = None,
    scheduler: str | None = None,
    advice: bool = True,
    **parameters: Any,
) -> Result:
    """Solve a model or a bare program, and check the answer.

    `solver` is a method's name, a preset's name or `.toml` file, or a solver object; further
    keywords are its parameters. `time_limit` is in seconds, counted from `started` (a reading of
    `emlrp.clock.now()`; by default, now), and `reserve` seconds of it are left for the caller.
    `start` is a plan, a result or a program's values to begin from. Ctrl-C, or setting
    `interrupt`, returns the best answer so far. The search routes scenarios in `executor`, or on
    the Dask cluster at `scheduler`, if either is given. If needs go unmet, up to a tenth of the
    limit goes on measuring the remedies in `would_help`, unless `advice` is false.

    `keep` names vehicles that make exactly their trips of `start`. Unless `sooner` is false, a
    plan for the objective `cost` then has its deliveries brought forward wherever that is free.
    """
    started = clock.now() if started is None else started
    problem = Model(problem) if isinstance(problem, Instance) else problem
    preset, method = _method(solver, parameters)
    given = {"time_limit": time_limit, "iterations": iterations, "seed": seed, "threads": threads}
    limits = valid_limits(preset.limits | {k: v for k, v in given.items() if v is not None})
    kept = keeping.kept_of_start(keep, problem, start)
    if start is not None and not kept and not method.supports.warm_start:
        raise Refused(f"{preset.name} takes no warm start. Leave out start, or use highs or ga.")
    spreads = isinstance(problem, Model) and len(problem.instance.scenarios)
    if (executor or scheduler is not None) and not (spreads and isinstance(method, ModelSolver)):
        raise Refused("An executor or scheduler serves only ga and auto, on a case with scenarios.")
    limit = limits["time_limit"] or math.inf
    advice_ends = max(limit - reserve, limit / 2)  # it follows every other stage
    if isinstance(problem, Model):
        reserve += _seconds_to_check(problem.instance)
    for_sooner = earlier_arrival.seconds_needed(problem, limit) if sooner else 0.0
    reserve += for_sooner
    usable, for_advice = max(limit - reserve, limit / 2), 0.0
    if advice and isinstance(problem, Model):
        for_advice = seconds_to_reserve(problem.instance, limit)
    run = Run(
        time_limit=usable - for_advice,
        iterations=limits["iterations"],
        seed=limits["seed"],
        threads=limits["threads"],
        started=started,
        on_progress=on_progress,
        interrupt=interrupt or Event(),
        executor=executor,
        scheduler=scheduler,
    )
    with interruptible(run.interrupt):
        if isinstance(problem, Model):
            result = _solve_model(preset.name, method, problem, run, start, kept, for_sooner)
            if advice and result.verdict is not None:
                rest = replace(run, time_limit=advice_ends)
                found = advise(problem, result.verdict, rest, limit)
                result = replace(result, advice=found, seconds=run.elapsed())
        elif isinstance(problem, SelfSolving):
            stated = [name.replace("-", "_") for name in preset.parameters | parameters]
            result = problem.solve_by(preset.name, method, run, start, stated)
        else:
            result = _solve_program(preset.name, method, problem, run, start)
    options = result.options | limits | {"parameters": preset.parameters | parameters}
    return replace(result, options=options)


def _seconds_to_check(instance: Instance) -> float:
    """Roughly. On roads, each leg's path is traced too."""
    nodes = len(instance.roads.nodes) if instance.roads else 0
    stops = len(instance.sites) * max(1, len(instance.scenarios))
    return stops * (4e-5 * len(instance.items) + 1.5e-8 * nodes)


def _method(
    solver: str | Path | Solver, parameters: dict[str, Any]
) -> tuple[presets.Preset, Solver]:
    if isinstance(solver, (str, Path)):
        preset = presets.resolve(solver)
        return preset, registry.create(preset.solver, **(preset.parameters | parameters))
    if isinstance(solver, type) or not isinstance(solver, (ModelSolver, ProgramSolver)):
        raise InputError(f"solver must be a name, a preset file or a solver object, not {solver!r}")
    if parameters:
        raise InputError(f"a solver object has its own parameters: drop {', '.join(parameters)}")
    name = registry.name_of(solver)
    return presets.Preset(name, name), solver


def _solve_model(
    name: str,
    method: Solver,
    model: Model,
    run: Run,
    start: Any,
    kept: list[str],
    for_sooner: float,
) -> Result:
    """`for_sooner` is the seconds after the run's limit for the last stage, or 0 to skip it."""
    refuse_for_method(name, model.instance, features_taken(method))
    regret = isinstance(model.uncertainty.scenarios, Regret)
    # A regret is measured from optima that the solver finds, so only it can rank the start.
    ranked = model.under(replace(model.uncertainty, scenarios=Worst())) if regret else model
    first, notes = _checked_start(ranked, start)
    if kept:
        outcome = keeping.solve_around(model, start, kept, partial(_on_rest, name, method, run))
    else:
        outcome = _model_outcome(method, model, run, first.plan if first else None)
    if not run.stages:
        run.record(name, "solve", outcome.objective)
    first = None if regret else first
    verdict = None if outcome.plan is None else check(model, outcome.plan)
    if verdict is not None:
        vetting.require_valid(name, [str(violation) for violation in verdict.violations])
    if first and (verdict is None or vetting.ranks_before(first, verdict)):
        # Around kept trips, a method sees only part of the case, so it may rank plans otherwise.
        note = "The solver found nothing better than the start."
        verdict, notes = first, (*notes, note if kept else vetting.repaired(note))
        if outcome.status == "optimal":
            outcome = replace(outcome, status="feasible", bound=None)
    if verdict and for_sooner:
        plan = outcome.plan if outcome.plan and verdict is not first else verdict.plan
        last = replace(run, time_limit=run.time_limit + for_sooner).at_least(min(for_sooner, 0.02))
        verdict, remarks = earlier_arrival.sooner(model, plan, verdict, last, kept)
        notes = (*remarks, *notes)
    size = vetting.objective_size(verdict) if verdict else 0.0
    outcome = vetting.settled(outcome, verdict.objective if verdict else None, size)
    options = case_options(model.instance, model.objective, model.constraints, model.uncertainty)
    outcome = replace(outcome, notes=(*outcome.notes, *notes, *_doubts(model, verdict)))
    return _result(name, outcome, run, instance=model.instance, verdict=verdict, options=options)


def _on_rest(name: str, method: Solver, run: Run, rest: Model, start: Plan | None) -> ModelOutcome:
    """Solve what kept trips leave of a case. Its objective values are not the whole case's."""
    refuse_for_method(name, rest.instance, features_taken(method))
    start = start if method.supports.warm_start else None
    return _model_outcome(method, rest, replace(run, trace=[], on_progress=None), start)


def _doubts(model: Model, verdict: Verdict | None) -> Iterator[str]:
    if isinstance(verdict, ScenarioVerdict) and verdict.estimated:
        yield ESTIMATED_REGRET
    if model.uncertainty.demand and not has_intervals(model.case):
        yield f"No demand has a low or high value, so {model.uncertainty.demand} changes nothing."
    yield from model.instance.notes


def _checked_start(model: Model, start: Any) -> tuple[Verdict | None, tuple[str, ...]]:
    plan = start.plan if isinstance(start, Result) else start
    if plan is None:
        return None, ()
    if not isinstance(plan, Plan):
        raise InputError(f"start must be a Plan or a Result, not {type(plan).__name__}")
    if plan.revisions:
        raise InputError("start is a replanned day, which only replan can take further")
    verdict = check(model, plan)
    if verdict.ok:
        return verdict, ()
    return None, (f"The start was not used, because it breaks a rule: {verdict.violations[0]}.",)


def _model_outcome(method: Solver, model: Model, run: Run, start: Plan | None) -> ModelOutcome:
    if proof := shortfall_proof(model):
        return ModelOutcome(status="infeasible", notes=(proof,))
    if isinstance(method, ModelSolver):
        return method.solve_model(model, run, start)
    from emlrp.solvers.mip_driver.driver import solve_model

    return solve_model(method, model, run, start)


def _solve_program(name: str, method: Solver, program: "Program", run: Run, start: Any) -> Result:
    from emlrp.program import Program

    if not isinstance(program, Program):
        raise InputError(f"solve takes a Model or a Program, not {type(program).__name__}")
    refuse_unsupported(method, program)
    assert isinstance(method, ProgramSolver)
    first = start.values if isinstance(start, Result) else start
    if first is not None:
        first = vetting.rounded(program, first)
        if problems := program.violations(first):
            raise InputError(f"start is no solution of the program: {problems[0]}")
    if listen := run.on_progress:
        run = replace(run, on_progress=lambda step: listen(_as_written(program, step)))
    run.record(name, "solve")
    outcome = method.solve_program(program, run, first)
    outcome = replace(outcome, notes=(*outcome.notes, *program.notes))
    if outcome.values is None and first is not None:
        vetting.repaired("The solver returned no solution, though it was given a start.")
    values = first if outcome.values is None else vetting.rounded(program, outcome.values)
    if values is not None:
        vetting.require_valid(name, program.violations(values))
    objective = None if values is None else program.value(values)
    size = 0.0 if values is None else float(abs(program.cost) @ abs(values))
    result = _result(
        name, vetting.settled(outcome, objective, size), run, program=program, values=values
    )
    steps = (Progress(0, result.objective, result.bound), *run.trace)
    final, *trace = (_as_written(program, step) for step in steps)
    return replace(result, objective=final.objective, bound=final.bound, trace=tuple(trace))


def _as_written(program: "Program", step: Progress) -> Progress:
    objective, bound = (None if value is None else program.as_written(value) for value in step[1:])
    return Progress(step.seconds, objective, bound)


def _result(name: str, outcome: Outcome, run: Run, **answer: Any) -> Result:
    return Result(
        solver=name,
        status=outcome.status,
        stopped_by=outcome.stopped_by,
        seconds=run.elapsed(),
        objective=outcome.objective,
        bound=outcome.bound,
        stats=vetting.with_stages(outcome.stats, name, run),
        notes=outcome.notes,
        trace=tuple(run.trace),
        **answer,
    )
