"""Compares a solver's claims with the checker's verdict before they reach the user."""

import math
import os
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from emlrp.checker import ScenarioVerdict, Verdict
from emlrp.errors import FailedCheck
from emlrp.instance.parts import Floats
from emlrp.solvers.protocol import ModelOutcome, Outcome
from emlrp.solvers.run import Run
from emlrp.tolerances import PROOF_TOLERANCE, TIE, WHOLE_TOLERANCE, agree
from emlrp.wording import counted, exact, listed

if TYPE_CHECKING:
    from emlrp.program import Program

STRICT = "EMLRP_STRICT"  # the environment variable that turns repairs into errors
AnyOutcome = TypeVar("AnyOutcome", bound=Outcome)


def repaired(note: str) -> str:
    """Return the note that describes a repair of a solver's answer.

    Raises FailedCheck instead if EMLRP_STRICT is set, as it is in the tests, where a repair would
    hide a faulty solver.
    """
    if os.environ.get(STRICT):
        raise FailedCheck(f"{STRICT} is set, and a solver's answer needed repair: {note}")
    return note


def with_stages(stats: dict[str, Any], solver: str, run: Run) -> dict[str, Any]:
    """Return the stats with the run's stages, and with any other methods that took part.

    The search for earlier arrival follows every method, so it does not count as one of those.
    """
    if not run.stages:
        run.record(solver, "solve")
    solving = (stage for stage in run.stages if stage["task"] != "earlier arrival")
    others = dict.fromkeys(stage["method"] for stage in solving if stage["method"] != solver)
    helped = {"assisted_by": listed(others)} if others and "chose" not in stats else {}
    return stats | helped | {"stages": [dict(stage) for stage in run.stages]}


def require_valid(solver: str, problems: list[str]) -> None:
    """Raise `FailedCheck` if a solver's answer has any violation."""
    if problems:
        lines = "".join(f"\n  {problem}" for problem in problems[:10])
        raise FailedCheck(
            f"{solver} gave an answer that fails the check, so it is withheld. Try another solver. "
            f"{counted(len(problems), 'violation')}:{lines}"
        )


def validate_outcome(outcome: AnyOutcome, objective: float | None, size: float = 0.0) -> AnyOutcome:
    """Return the outcome with the checked objective, and only the claims that agree with it.

    If the objective is a difference, `size` is that of the numbers subtracted.
    """
    bound = outcome.bound if outcome.bound is not None and math.isfinite(outcome.bound) else None
    if objective is None:
        if outcome.status == "infeasible":
            return replace(outcome, objective=None, bound=None)
        return replace(outcome, status="unknown", objective=None, bound=bound)
    if doubt := _doubt(outcome, objective, bound, size):
        notes = (*outcome.notes, repaired(f"{doubt}, so nothing is reported as proved."))
        return replace(outcome, status="feasible", objective=objective, bound=None, notes=notes)
    if outcome.status == "optimal":
        return replace(outcome, objective=objective, bound=objective)
    bound = None if bound is None else min(float(bound), objective)
    return replace(outcome, status="feasible", objective=objective, bound=bound)


def checked_deprivation_bound(outcome: ModelOutcome, verdict: Any) -> float | None:
    """Return the outcome's bound on deprivation, unless the checked plan has none or refutes it."""
    bound = outcome.deprivation_bound
    if bound is None or verdict is None or not verdict.deprivation:
        return None
    if bound > verdict.deprivation and not agree(bound, verdict.deprivation, 1.0):
        repaired(f"The bound on deprivation, {exact(bound)}, is above the plan's.")
        return None
    return min(bound, float(verdict.deprivation))


def _doubt(outcome: Outcome, objective: float, bound: float | None, size: float) -> str | None:
    def differs(figure: float) -> bool:
        return not agree(figure, objective, size)

    checked, proved = f"the checked objective is {exact(objective)}", outcome.status == "optimal"
    if outcome.status == "infeasible":
        return "The solver found no solution, but there is one that passes the check"
    if proved and outcome.objective is not None and differs(outcome.objective):
        return f"The solver's own objective is {exact(outcome.objective)}, but {checked}"
    if bound is not None and differs(bound) and (proved or bound > objective):
        return f"The solver's bound is {exact(bound)}, but {checked}"
    return None


def ranks_before(one: Verdict, other: Verdict) -> bool:
    """Return whether one routing plan is better than another by more than rounding."""
    objective = max(objective_size(one), objective_size(other)) or 1.0
    cost = max(one.cost, other.cost) or 1.0
    mine, theirs = (
        each._replace(objective=each.objective / objective, cost=each.cost / cost)
        for each in (one.standing, other.standing)
    )
    return mine.precedes(theirs)


def objective_size(verdict: Verdict) -> float:
    """Return the size of the numbers from which the objective is computed, in any scenario."""
    parts = verdict.scenarios.values() if isinstance(verdict, ScenarioVerdict) else [verdict]
    return max(sum(map(abs, part.objective_parts)) for part in parts)


def comes_before(one: Iterable[float], other: Iterable[float]) -> bool:
    """Return whether a rank is clearly less, at the first figure that differs."""
    for mine, theirs, noise in zip(one, other, (TIE, PROOF_TOLERANCE, TIE, TIE)):
        if not math.isclose(mine, theirs, rel_tol=PROOF_TOLERANCE, abs_tol=noise):
            return bool(mine < theirs)
    return False


def rounded(program: "Program", values: Floats) -> Floats:
    """Return the values with nearly whole integer variables rounded."""
    values = np.array(values, float)
    program.value(values)  # refuses values of the wrong length
    near = program.whole & (abs(values - values.round()) <= WHOLE_TOLERANCE)
    return np.where(near, values.round() + 0, values)
