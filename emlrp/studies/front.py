"""A Pareto front: the plans that no other dominates on two or three figures."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from emlrp.checker import ScenarioVerdict, Verdict
from emlrp.instance import Instance
from emlrp.result import Result
from emlrp.tolerances import TIE

if TYPE_CHECKING:
    from emlrp.report.tables import Table


class Axis(NamedTuple):
    """One of the figures that a front trades."""

    key: str  # in files
    name: str  # in sentences
    value: Callable[[Any], float]  # of a verdict
    more_is_better: bool = False

    def loss(self, verdict: Any) -> float:
        """Return the value with the sign that makes less better."""
        return -self.value(verdict) if self.more_is_better else self.value(verdict)


def weight_delivered(verdict: Verdict) -> float:
    """Return the weight of all the need that a plan meets, over any scenarios by the attitude."""
    if isinstance(verdict, ScenarioVerdict):
        each = np.array([weight_delivered(part) for part in verdict.scenarios.values()])
        needs = [part.instance.sites.demand.sum(axis=0) for part in verdict.scenarios.values()]
        needed, chances = needs @ verdict.instance.items.weight, verdict.case.scenarios.probability
        return verdict.attitude.value(needed, chances) - verdict.attitude.value(
            needed - each, chances
        )
    return float((verdict.ledger.met @ verdict.instance.items.weight).sum())


# Shortage is unpriced against arrival time, so the two differ only with scenarios: `cost` follows
# the attitude, and `spending` is the most that any scenario costs.
_COST = Axis("cost", "cost", lambda verdict: verdict.cost)
_SPENDING = Axis("cost", "cost", lambda verdict: verdict.spending)
_DEPRIVATION = Axis("deprivation", "deprivation", lambda verdict: verdict.deprivation)
TRADES = {
    "arrival": (_COST, Axis("total_arrival", "total arrival time", lambda v: v.total_arrival)),
    "cost": (_SPENDING, _DEPRIVATION),
    "weight": (Axis("weight_delivered", "weight delivered", weight_delivered, True), _DEPRIVATION),
}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Front(Sequence[Result]):
    """A sequence of results, from the best on the first axis to the worst."""

    suffixes: ClassVar[tuple[str, ...]] = (".json", ".html", ".csv", ".png", ".svg", ".pdf")

    instance: Instance
    results: tuple[Result, ...]
    exact: bool  # proved complete: no plan beats one of these, and none lies between them
    method: str
    stopped_by: str
    seconds: float
    notes: tuple[str, ...] = ()
    axes: tuple[Axis, ...] = TRADES["arrival"]

    def __len__(self) -> int:
        return len(self.results)

    def __getitem__(self, position: Any) -> Any:
        return self.results[position]

    @property
    def points(self) -> list[tuple[float, ...]]:
        """Each plan's values on the axes."""
        return [tuple(axis.value(result.checked) for axis in self.axes) for result in self]

    def cost_of(self, verdict: Verdict) -> float:
        """Return a plan's cost as the front measures it, which leaves out priced shortage."""
        return (_COST if _COST in self.axes else _SPENDING).value(verdict)

    def table(self) -> "Table":
        """Return the rows that a .csv file holds."""
        from emlrp.report.front import points_table

        return points_table(self)

    def to_dict(self) -> dict[str, Any]:
        """Return the record that a .json file holds."""
        from emlrp.report.front import front_record

        return front_record(self)

    def save(self, path: str | Path) -> None:
        """Write plans (.json), a brief (.html), the points (.csv) or a chart (.png, .svg, .pdf)."""
        from emlrp.report.front import save

        save(self, Path(path))

    def __repr__(self) -> str:
        from emlrp.report.front import summary

        return summary(self)


def efficient(verdicts: Iterable[Verdict], trade: str = "arrival") -> list[Verdict]:
    """Return the undominated plans on a trade's axes, sorted by the first axis.

    Between cost and arrival time, only the plans with the least shortage count.
    """
    left = list(verdicts)
    if trade == "arrival" and left:
        least = left[0].standing.before_objective
        for own in (verdict.standing.before_objective for verdict in left):
            least = own if own.precedes(least) else least
        left = [v for v in left if not least.precedes(v.standing.before_objective)]
    left.sort(key=lambda verdict: verdict.spending)  # the cheapest of equal plans is kept
    return [left[row] for row in pareto_rows([[a.loss(v) for a in TRADES[trade]] for v in left])]


def pareto_rows(points: Sequence[Sequence[float]], tolerance: float = TIE) -> list[int]:
    """Return the rows of the points that no other matches or beats on every axis, in sorted order.

    Less is better, and values within the relative `tolerance` are equal.
    """

    def covers(one: int, other: int) -> bool:
        pairs = zip(points[one], points[other])
        return all(a <= b or math.isclose(a, b, rel_tol=tolerance, abs_tol=1e-12) for a, b in pairs)

    kept: list[int] = []
    for row in sorted(range(len(points)), key=lambda row: tuple(points[row])):
        if not any(covers(other, row) for other in reversed(kept)):
            kept = [other for other in kept if not covers(row, other)] + [row]
    return kept
