"""Minimising a formulation's goals one after another, with any program solver."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from emlrp.errors import Refused
from emlrp.program.builder import capped, minimising
from emlrp.program.expression import Linear
from emlrp.program.program import Floats, Program
from emlrp.solvers import registry
from emlrp.solvers.mip_driver.reduced_cost_fixing import WithFixing
from emlrp.solvers.protocol import ProgramOutcome, ProgramSolver
from emlrp.solvers.run import Progress, Run, StoppedBy, share_of
from emlrp.solvers.scaled import IMPRECISE
from emlrp.solvers.vetting import repaired, rounded
from emlrp.tolerances import FEASIBILITY, SUM_ERROR, TIE, agree

Listener = Callable[[Progress], None]
_SHARES = {"objective": 0.8, "fair shares": 0.3}  # of the time left


@dataclass
class Stages:
    """What the stages found, for the program alone."""

    values: Floats | None = None
    infeasible: bool = False
    proved: list[str] = field(default_factory=list)  # goals, as far as all are proved
    bound: float | None = None  # on the objective, once the goals before it are proved
    stopped_by: StoppedBy = "finished"
    stats: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def lexicographic_minimise(
    solver: ProgramSolver,
    program: Program,
    goals: Mapping[str, Linear],
    run: Run,
    start: Floats | None = None,
    listen: Listener | None = None,
    floors: Sequence[float] = (),
    task: str = "minimise",
    least: float = 0.0,
) -> Stages:
    """Minimise each goal, then hold it at that value. `listen` hears the objective's progress.

    `floors` are the first goals' values in a relaxation. Each holds if those before it are met.
    `least` is a lower bound on the objective. No other goal is ever negative.
    `task` and the goal's name describe each solve in the run's record of stages.
    """
    found = Stages(start)
    for position, (name, goal) in enumerate(goals.items()):
        is_last = position == len(goals) - 1
        share = 1 if is_last or found.values is None else _SHARES.get(name, 0.5)
        part = replace(share_of(run, share), trace=[], on_progress=None)
        part = replace(part, on_progress=listen) if name == "objective" else part
        floor = (
            floors[position] if position < len(floors) else least if name == "objective" else 0.0
        )
        try:
            outcome = _minimise(solver, program, goal, floor, part, found.values, f"{task} {name}")
        except Refused:
            if name != "cost" or found.values is None:
                raise
            break  # the method cannot hold the objective while it breaks ties
        if name not in ("objective", "cost"):
            outcome = _proved_at_full_size(outcome, goal, floor)
        _record(found, name, outcome, in_turn=len(found.proved) == position)
        if found.values is None:
            break
        found.values = rounded(program, found.values)
        value = float(goal.value(found.values)[0])
        floors = floors if _reaches(goal, value, floor) else ()
        program = program if is_last else held(program, name, goal, value)
    return found


def held(program: Program, name: str, goal: Linear, value: float) -> Program:
    # Slack would be spent by continuous quantities, and leave tiny amounts of demand unmet.
    spendable = name != "objective" and not program.whole[goal.columns].all()
    return capped(
        program, name, goal, value + abs(value) * (0 if spendable else TIE) + _noise(goal)
    )


def _noise(goal: Linear) -> float:
    """Return the floating-point error in a goal's value where that is near zero."""
    weights = np.abs(goal.matrix.data[goal.matrix.data != 0])
    least = weights.min() if len(weights) else 0.0
    return float(SUM_ERROR * (least + abs(goal.constant[0]) / 20))


def _reaches(goal: Linear, value: float, floor: float) -> bool:
    return value <= floor * (1 + TIE) + 10 * _noise(goal)


def _proved_at_full_size(outcome: ProgramOutcome, goal: Linear, floor: float) -> ProgramOutcome:
    """Accept a shortage goal as proved within a share of its value with no deliveries."""
    if outcome.status != "feasible" or outcome.values is None:
        return outcome
    value, bound = float(goal.value(outcome.values)[0]), max(outcome.bound or 0.0, floor)
    if value - bound > TIE * abs(goal.constant[0]):
        return outcome
    notes = tuple(note for note in outcome.notes if note != IMPRECISE)
    return replace(outcome, status="optimal", stopped_by="finished", notes=notes)


def _minimise(
    solver: ProgramSolver,
    program: Program,
    goal: Linear,
    floor: float,
    run: Run,
    known: Floats | None,
    task: str,
) -> ProgramOutcome:
    program = minimising(program, goal)
    if known is not None and _reaches(goal, program.value(known), floor):
        return ProgramOutcome(status="optimal", bound=program.value(known), values=known)
    if reason := run.must_stop():
        return ProgramOutcome(status="unknown", stopped_by=reason)
    if floor > 0:
        program = capped(program, "floor", goal * -1, -floor)
    if not isinstance(solver, WithFixing):
        run.announce(task, registry.name_of(solver))
    outcome = solver.solve_program(program, run, known if solver.supports.warm_start else None)
    if not isinstance(solver, WithFixing):  # which records its own stages
        run.record(registry.name_of(solver), task, outcome.objective)
    if outcome.status == "optimal" and outcome.values is not None:
        return outcome if outcome.bound else replace(outcome, bound=program.value(outcome.values))
    if known is None:
        return outcome
    if outcome.status == "infeasible":  # a solution in hand refutes the solver
        if not program.violations(known, FEASIBILITY):
            repaired("The solver called a program infeasible that has a solution.")
        return replace(outcome, status="feasible", bound=None, values=known)
    if outcome.values is None or program.value(known) < program.value(outcome.values):
        if solver.supports.warm_start and not _kept_start(program, known, outcome):
            repaired("The solver returned less than the start that it was given.")
        return replace(outcome, status="feasible", values=known)
    return outcome


def _kept_start(program: Program, start: Floats, outcome: ProgramOutcome) -> bool:
    if outcome.values is None:
        return bool(program.violations(start, FEASIBILITY))
    return agree(program.value(start), program.value(outcome.values), abs(program.offset))


def _record(found: Stages, name: str, outcome: ProgramOutcome, in_turn: bool) -> None:
    found.infeasible = outcome.status == "infeasible"
    found.values = found.values if outcome.values is None else outcome.values
    found.notes += tuple(note for note in outcome.notes if note not in found.notes)
    if outcome.stopped_by != "finished":
        found.stopped_by = outcome.stopped_by
    if name == "objective" or not found.stats:
        found.stats = outcome.stats
    if name == "objective" and in_turn:
        found.bound = outcome.bound
    if outcome.status == "optimal" and in_turn:
        found.proved.append(name)
