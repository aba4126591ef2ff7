"""What a solve returns."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from emlrp.checker import Verdict
from emlrp.instance import Instance
from emlrp.instance.parts import Floats
from emlrp.plan import Plan, Route, Unmet

if TYPE_CHECKING:
    from emlrp.program import Program


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result:
    """A checked plan, or a program's checked values, with what is proved about it."""

    solver: str
    status: str  # optimal, feasible, infeasible or unknown
    stopped_by: str
    seconds: float
    objective: float | None = None
    bound: float | None = None
    instance: Instance | None = None
    verdict: Verdict | None = None
    program: "Program | None" = None
    values: Floats | None = None
    options: dict[str, Any] = field(default_factory=dict)
    stats: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    trace: tuple[tuple[float, float | None, float | None], ...] = ()  # seconds, objective, bound

    @property
    def plan(self) -> Plan | None:
        return self.verdict.plan if self.verdict is not None else None

    @property
    def cost(self) -> float | None:
        return self.verdict.cost if self.verdict is not None else None

    @property
    def total_arrival(self) -> float | None:
        return self.verdict.total_arrival if self.verdict is not None else None

    @property
    def latest(self) -> float | None:
        return self.verdict.latest if self.verdict is not None else None

    @property
    def open(self) -> tuple[str, ...]:
        return self.plan.open if self.plan else ()

    @property
    def routes(self) -> tuple[Route, ...]:
        return self.plan.routes if self.plan else ()

    @property
    def unmet(self) -> tuple[Unmet, ...]:
        return self.plan.unmet if self.plan else ()

    @property
    def gap(self) -> float | None:
        """At most this share above the optimum, where a bound says so."""
        if self.objective is None or self.bound is None:
            return None
        if self.objective == self.bound:
            return 0.0
        return abs(self.objective - self.bound) / abs(self.bound) if self.bound else None
