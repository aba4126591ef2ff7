"""A Pareto front: the plans that no other beats on both of two figures."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from emlrp.checker import Verdict
from emlrp.instance import Instance
from emlrp.result import Result
from emlrp.tolerances import TIE


class Axis(NamedTuple):
    key: str  # in files
    name: str  # in sentences
    value: Callable[[Verdict], float]
    more_is_better: bool = False

    def loss(self, verdict: Verdict) -> float:
        return -self.value(verdict) if self.more_is_better else self.value(verdict)


def weight_delivered(verdict: Verdict) -> float:
    """Return the weight of all the need that a plan meets."""
    return float((verdict.ledger.met @ verdict.instance.items.weight).sum())


_COST = Axis("cost", "cost", lambda verdict: verdict.spending)
_DEPRIVATION = Axis("deprivation", "deprivation", lambda verdict: verdict.deprivation)
TRADES = {
    "arrival": (_COST, Axis("total_arrival", "total arrival time", lambda v: v.total_arrival)),
    "cost": (_COST, _DEPRIVATION),
    "weight": (Axis("weight_delivered", "weight delivered", weight_delivered, True), _DEPRIVATION),
}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Front:
    """Plans. Each is worse than the one before on the first axis, and better on the other."""

    instance: Instance
    results: tuple[Result, ...]
    exact: bool  # proved complete: no plan beats one of these, and none lies between them
    method: str
    stopped_by: str
    seconds: float
    notes: tuple[str, ...] = ()
    axes: tuple[Axis, Axis] = TRADES["arrival"]

    def __len__(self) -> int:
        return len(self.results)

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results)

    def __getitem__(self, position: int) -> Result:
        return self.results[position]

    @property
    def points(self) -> list[tuple[float, float]]:
        """Each plan's value on the two axes."""
        first, second = self.axes
        return [(first.value(result.checked), second.value(result.checked)) for result in self]

    def to_dict(self) -> dict[str, Any]:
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
    """Return the plans that no other matches on both of a trade's axes, best on the first first.

    Between cost and arrival time, only the plans with the least shortage count.
    """
    left, (first, second) = list(verdicts), TRADES[trade]
    if trade == "arrival" and left:
        least = left[0].standing.before_objective
        for own in (verdict.standing.before_objective for verdict in left):
            least = own if own.precedes(least) else least
        left = [v for v in left if not least.precedes(v.standing.before_objective)]
    kept: list[Verdict] = []
    for verdict in sorted(left, key=lambda v: (first.loss(v), second.loss(v), v.spending)):
        if kept and not _less(second.loss(verdict), second.loss(kept[-1])):
            continue
        if kept and not _less(first.loss(kept[-1]), first.loss(verdict)):
            kept.pop()
        kept.append(verdict)
    return kept


def _less(one: float, other: float) -> bool:
    return one < other and not math.isclose(one, other, rel_tol=TIE)
