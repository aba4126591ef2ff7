"""What a solver is, and what a problem is. A solver's parameters are its dataclass fields."""

from collections.abc import Iterable, Mapping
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
    """What a method claims. `solve` checks the claims before it reports them."""

    status: Status
    stopped_by: StoppedBy = "finished"
    objective: float | None = None  # the solver's own figure; the checker's is the one reported
    bound: float | None = None
    stats: dict[str, Any] = field(default_factory=dict)  # JSON values, such as nodes, iterations
    notes: tuple[str, ...] = ()  # sentences for the user, such as why there is no plan


@dataclass(frozen=True, kw_only=True)
class ModelOutcome(Outcome):
    plan: Any = None  # a `Plan`, or another family's own
    deprivation_bound: float | None = None  # no plan has less deprivation


@dataclass(frozen=True, kw_only=True)
class ProgramOutcome(Outcome):
    values: NDArray[np.float64] | None = None


@runtime_checkable
class ModelSolver(Protocol):
    """A method that reads a routing model itself."""

    supports: ClassVar[Supports]

    def solve_model(self, model: "Model", run: Run, start: Plan | None = None) -> ModelOutcome: ...


@runtime_checkable
class ProgramSolver(Protocol):
    """A method that takes any mixed 0-1 program."""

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


class Problem(Protocol):
    """A model as `solve` sees it. Routing, coverage, layout and two echelons each implement this.

    A class must define `check`, `apply`, `prefers_start` and `notes_on`, and inherits the rest.
    Its plans and verdicts may be of its own types.
    """

    family: ClassVar[str]
    instance: "Instance"
    maximise: bool = False  # if so, the objective and the bound of an outcome are negated
    # By a solver's class: the only parameters that it takes for this problem, and their defaults.
    parameter_defaults: ClassVar[Mapping[type, Mapping[str, Any]]] = {}

    @property
    def options(self) -> dict[str, Any]:
        """What a saved plan needs beside its case to be checked in the same way again."""

    def check(self, plan: Any) -> Any:
        """Return the verdict on a plan, sharing no logic with `apply`."""

    def apply(self, solver: Solver, run: Run, start: Any) -> ModelOutcome:
        """Run a method from a valid plan or None. Raises `Refused` if it cannot take the case."""

    def prefers_start(self, start: Any, verdict: Any, proved: bool) -> bool:
        """Return whether the start's verdict beats the solver's, which is None without a plan."""

    def notes_on(self, verdict: Any) -> Iterable[str]:
        """Return what the user should know about a result with this verdict, or with None."""

    def check_start(self, plan: Any) -> Any:
        """Return the verdict on a start. Raises `InputError` if it cannot be one."""
        return self.check(plan)

    def passes_start_to(self, solver: Solver) -> bool:
        """Return whether `apply` gives this method the start. If not, it is only a fallback."""
        return False

    def solver_seconds(self, limit: float, reserve: float) -> float:
        """Return the method's part of a time limit, of which the caller needs `reserve`."""
        return max(limit - reserve, limit / 2)

    def polish(self, plan: Any, verdict: Any, run: Run) -> tuple[Any, tuple[str, ...]]:
        """Return the verdict on a plan with the same objective that is no worse, and any notes."""
        return verdict, ()

    def objective_size(self, verdict: Any) -> float:
        """Return the size of the numbers that the objective is computed from."""
        return abs(verdict.objective or 1.0)

    def with_advice(self, result: "Result", run: Run) -> "Result":
        """Return the result with the remedies that would reduce its shortage."""
        return result
