"""Runs any method on any model or program, and returns a checked result."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any, cast

from emlrp import clock
from emlrp.errors import InputError, Refused
from emlrp.instance import Instance
from emlrp.model import Model
from emlrp.model.model import is_routing
from emlrp.result import Result
from emlrp.solvers import presets, registry, vetting
from emlrp.solvers.limits import interruptible, valid_limits
from emlrp.solvers.protocol import (
    ModelSolver,
    Outcome,
    Problem,
    ProgramSolver,
    Solver,
)
from emlrp.solvers.refusals import refuse_unsupported
from emlrp.solvers.routing import RoutingProblem
from emlrp.solvers.run import Progress, Run
from emlrp.wording import listed

if TYPE_CHECKING:
    from emlrp.program import Program


def solve(
    problem: "Model | Instance | Program",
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

    Args:
        problem: A model, a case (for its default model) or a program.
        solver: A method's name, a preset's name or `.toml` file, or a solver object.
        time_limit: Seconds, counted from `started`.
        iterations: A limit in the method's own unit. With a seed, a run then repeats.
        seed: The random seed.
        threads: The most threads. By default, every usable core.
        start: A plan, a result or a program's values to begin from.
        keep: Vehicles that make exactly their trips of `start`.
        sooner: Under the objective `cost`, bring deliveries forward wherever that is free.
        on_progress: Is called with each new objective value or bound.
        started: A reading of `emlrp.clock.now()`. By default, now.
        reserve: The seconds of the time limit that are left for the caller.
        interrupt: Setting it, like Ctrl-C, returns the best answer so far.
        executor, scheduler: An executor, or a Dask scheduler's address, for routing scenarios.
        advice: If needs go unmet, spend up to a tenth of the limit on measuring `would_help`.
        parameters: The method's own.

    Raises:
        InputError: An argument is invalid.
        Refused: The method cannot take the case.
        FailedCheck: The method's plan breaks a rule.
    """
    started = clock.now() if started is None else started
    problem = Model(problem) if isinstance(problem, Instance) else problem
    preset, method = _method(solver, parameters)
    given = {"time_limit": time_limit, "iterations": iterations, "seed": seed, "threads": threads}
    limits = valid_limits(preset.limits | {k: v for k, v in given.items() if v is not None})
    limit, parameters = limits["time_limit"] or math.inf, preset.parameters | parameters
    routing = None
    if is_routing(problem):
        routing = RoutingProblem(problem, preset.name, start, keep, sooner, advice, limit)
    elif keep:
        raise InputError("keep needs a routing case, and a start: the plan that has those trips")
    if start is not None and not keep and not method.supports.warm_start:
        raise Refused(f"{preset.name} takes no warm start. Leave out start, or use highs or ga.")
    spreads = routing and len(routing.instance.scenarios) and isinstance(method, ModelSolver)
    if (executor or scheduler is not None) and not spreads:
        raise Refused("An executor or scheduler serves only ga and auto, on a case with scenarios.")
    run = Run(
        time_limit=max(limit - reserve, limit / 2),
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
            posed = routing or cast(Problem, problem)
            method = _with_defaults(preset.name, method, posed, parameters)
            part = replace(run, time_limit=posed.solver_seconds(limit, reserve))
            result = posed.with_advice(_solve_problem(preset.name, method, posed, part, start), run)
        else:
            result = _solve_program(preset.name, method, problem, run, start)
    return replace(result, options=result.options | limits | {"parameters": parameters})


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


def _with_defaults(name: str, method: Any, problem: Problem, stated: Iterable[str]) -> Solver:
    """Return the method with the problem's defaults for the parameters that the user left unset."""
    by_class = problem.parameter_defaults.items()
    if (defaults := next((d for kind, d in by_class if isinstance(method, kind)), None)) is None:
        return method
    usual, given = vars(type(method)()), {key.replace("-", "_") for key in stated}
    given |= {key for key, value in vars(method).items() if value != usual[key]}
    if unknown := sorted(given - defaults.keys()):
        raise Refused(
            f"{name} has no {listed(unknown)} for the {problem.family} model. "
            f"It has {listed(defaults)}."
        )
    return replace(method, **{key: value for key, value in defaults.items() if key not in given})


def _solve_problem(name: str, method: Solver, problem: Problem, run: Run, start: Any) -> Result:
    """Apply a method, check its plan, and keep only the claims that agree with the check."""
    sign, notes = -1 if problem.maximise else 1, list[str]()
    plan = start.plan if isinstance(start, Result) else start
    first = None if plan is None else problem.check_start(plan)
    if first is not None and not first.ok:
        notes.append(f"The start was not used, because it breaks a rule: {first.violations[0]}.")
        first = None

    def as_written(value: float) -> float:
        return sign * value + 0.0

    run = _reporting(run, as_written)
    run.announce(f"solve {problem.instance.name} by {name}")
    outcome = problem.apply(method, run, first.plan if first else None)
    if not run.stages:
        run.record(name, "solve", None if problem.maximise else outcome.objective)
    run.announce("check the plan")
    plan, verdict = outcome.plan, None if outcome.plan is None else problem.check(outcome.plan)
    if verdict is not None:
        vetting.require_valid(name, [str(violation) for violation in verdict.violations])
    if first and problem.prefers_start(first, verdict, outcome.status == "optimal"):
        note = "The solver found nothing better than the start."
        notes.append(vetting.repaired(note) if problem.passes_start_to(method) else note)
        plan, verdict = first.plan, first
        if outcome.status == "optimal":
            outcome = replace(outcome, status="feasible", bound=None)
    objective, size = None, 0.0
    if verdict is not None:
        verdict, remarks = problem.polish(plan, verdict, run)
        objective, size = sign * verdict.objective, problem.objective_size(verdict)
        notes[:0] = remarks
    outcome = vetting.validate_outcome(outcome, objective, size)
    notes = [*outcome.notes, *notes, *problem.notes_on(verdict)]
    outcome = replace(outcome, notes=tuple(dict.fromkeys(notes)))
    about: dict[str, Any] = {"instance": problem.instance, "family": problem.family}
    about["options"] = problem.options
    about["deprivation_bound"] = vetting.checked_deprivation_bound(outcome, verdict)
    return _result(name, outcome, run, as_written, verdict=verdict, **about)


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
    run = _reporting(run, program.as_written)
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
    outcome = vetting.validate_outcome(outcome, objective, size)
    return _result(name, outcome, run, program.as_written, program=program, values=values)


def _converted(step: Progress, as_written: Callable[[float], float]) -> Progress:
    """Return a step with the minimised values as the user's objective states them."""
    objective, bound = (None if value is None else as_written(value) for value in step[1:])
    return Progress(step.seconds, objective, bound)


def _reporting(run: Run, as_written: Callable[[float], float]) -> Run:
    if (listen := run.on_progress) is None:
        return run
    return replace(run, on_progress=lambda step: listen(_converted(step, as_written)))


def _result(
    name: str, outcome: Outcome, run: Run, as_written: Callable[[float], float], **fields: Any
) -> Result:
    last = _converted(Progress(0, outcome.objective, outcome.bound), as_written)
    return Result(
        solver=name,
        status=outcome.status,
        stopped_by=outcome.stopped_by,
        seconds=run.elapsed(),
        objective=last.objective,
        bound=last.bound,
        stats=vetting.with_stages(outcome.stats, name, run),
        notes=outcome.notes,
        trace=tuple(_converted(step, as_written) for step in run.trace),
        **fields,
    )
