"""The trade-off between cost and total arrival time."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from emlrp.checker import Verdict
from emlrp.instance import Instance
from emlrp.result import Result

_TIE = 1e-9


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Front:
    """Checked plans, cheapest first. Each costs more than the one before, and arrives sooner."""

    instance: Instance
    results: tuple[Result, ...]
    exact: bool  # proved complete: no plan beats one of these, and none lies between them
    method: str
    stopped_by: str
    seconds: float
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.results)

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results)

    def __getitem__(self, position: int) -> Result:
        return self.results[position]

    @property
    def points(self) -> list[tuple[float, float]]:
        """Each plan's cost and total arrival time."""
        return [(result.checked.cost, result.checked.total_arrival) for result in self]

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


def efficient(verdicts: Iterable[Verdict]) -> list[Verdict]:
    """Of the plans with the least shortage, those that no other matches in cost and arrival."""
    left = list(verdicts)
    for figure, best in (("unmet_weight", min), ("fair_share", max)):
        target = best((getattr(verdict, figure) for verdict in left), default=0)
        left = [
            v for v in left if math.isclose(getattr(v, figure), target, rel_tol=1e-6, abs_tol=_TIE)
        ]
    kept: list[Verdict] = []
    for verdict in sorted(left, key=lambda v: (v.cost, v.total_arrival)):
        if kept and verdict.total_arrival >= kept[-1].total_arrival * (1 - _TIE):
            continue
        if kept and verdict.cost <= kept[-1].cost * (1 + _TIE):
            kept.pop()
        kept.append(verdict)
    return kept
