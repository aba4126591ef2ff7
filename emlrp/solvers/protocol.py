"""What a solver is. Its parameters are the fields of a frozen dataclass."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from emlrp.instance.features import Features
from emlrp.plan import Plan
from emlrp.solvers.run import Run, StoppedBy

if TYPE_CHECKING:
    from emlrp.instance import Instance
    from emlrp.model import Model
    from emlrp.program import Program
    from emlrp.result import Result

Status = Literal["optimal", "feasible", "infeasible", "unknown"]


@dataclass(frozen=True)
class Supports:
    """What a method can do. Refusals, `emlrp solvers` and the tests all read this."""

    summary: str
    proves: bool
    continuous: bool = True  # variables that need not be whole
    general_integers: bool = True  # whole variables beyond 0 and 1
    warm_start: bool = False
    # The rules of a case that it takes. By default, a method that solves programs takes what they
    # state (`IN_PROGRAMS`), and any other takes `BASIC`.
    features: Features | None = None


@dataclass(frozen=True, kw_only=True)
class Outcome:
    status: Status
    stopped_by: StoppedBy = "finished"
    objective: float | None = None  # the solver's own figure; the checker's is the one reported
    bound: float | None = None
    stats: dict[str, Any] = field(default_factory=dict)  # JSON values, such as nodes, iterations
    notes: tuple[str, ...] = ()  # sentences for the user, such as why there is no plan


@dataclass(frozen=True, kw_only=True)
class ModelOutcome(Outcome):
    plan: Plan | None = None


@dataclass(frozen=True, kw_only=True)
class ProgramOutcome(Outcome):
    values: NDArray[np.float64] | None = None


@runtime_checkable
class ModelSolver(Protocol):
    """Reads the model itself."""

    supports: ClassVar[Supports]

    def solve_model(self, model: "Model", run: Run, start: Plan | None = None) -> ModelOutcome: ...


@runtime_checkable
class ProgramSolver(Protocol):
    """Takes any program."""

    supports: ClassVar[Supports]

    def solve_program(
        self, program: "Program", run: Run, start: NDArray[np.float64] | None = None
    ) -> ProgramOutcome: ...


Solver = ModelSolver | ProgramSolver

ASSIST_HELP = "start from a greedy plan, and let HiGHS's LP rule out depots and routes"
HIGHS_LP = "HiGHS LP"  # the method's name in a stage


def is_assisted(solver: ProgramSolver) -> bool:
    """Return whether other methods may do a part of this solver's work on a model.

    That is so if it has an `assist` parameter that is not false. `compare` turns None into false.
    """
    return getattr(solver, "assist", False) is not False


@runtime_checkable
class SelfSolving(Protocol):
    """A model of another family, which applies a method to itself and checks the answer."""

    instance: "Instance"
    maximise: bool

    @property
    def fingerprint(self) -> str: ...

    def solve_by(
        self, name: str, method: Solver, run: Run, start: Any, stated: Sequence[str]
    ) -> "Result": ...
