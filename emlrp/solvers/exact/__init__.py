"""The strongest proof method: branch, cut and price for the classic cost model."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

from emlrp.errors import InputError
from emlrp.instance.features import IN_PROGRAMS, Feature
from emlrp.plan import Plan
from emlrp.solvers.protocol import ModelOutcome, Supports
from emlrp.solvers.run import Run

if TYPE_CHECKING:
    from emlrp.model import Model


@dataclass(frozen=True)
class Exact:
    """`iterations` limits the nodes. A model with other rules is handed over to highs."""

    supports: ClassVar[Supports] = Supports(
        "branch, cut and price from ga's plan; highs for rules beyond the classic ones",
        proves=True,
        warm_start=True,
        features=IN_PROGRAMS | {Feature.DAYS},
    )

    search: float = field(
        default=0.2, metadata={"help": "the most of the time that ga gets; 0 leaves it out"}
    )

    def __post_init__(self) -> None:
        if not 0 <= self.search <= 1:
            raise InputError("exact: search must be between 0 and 1")

    def solve_model(self, model: "Model", run: Run, start: Plan | None = None) -> ModelOutcome:
        from emlrp.solvers.exact.proof import solve

        return solve(model, run, start, self.search)
