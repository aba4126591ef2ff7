"""The Pareto front of layouts, by the epsilon-constraint method on an even grid."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from emlrp import clock
from emlrp.errors import InputError
from emlrp.families.layout.data import TOTALS
from emlrp.report import summary
from emlrp.report.record import FORMAT
from emlrp.report.tables import Table
from emlrp.result import Result
from emlrp.solvers.limits import interruptible
from emlrp.studies.front import Axis, Front, pareto_rows
from emlrp.studies.series import Series
from emlrp.tolerances import PROOF_TOLERANCE
from emlrp.wording import counted, listed, number

if TYPE_CHECKING:
    from emlrp.families.layout.model import Layout

_AXES = {
    "cost": Axis("cost", "cost", lambda verdict: verdict.cost),
    "time": Axis("time", "weight-minutes", lambda verdict: verdict.time),
    "unmet": Axis("unmet", "unmet weight", lambda verdict: verdict.unmet_weight),
}


class LayoutFront(Front):
    """A front of layouts, whose table and record have the layout's own totals."""

    suffixes = (".json", ".csv", ".png", ".svg", ".pdf")

    @property
    def objectives(self) -> tuple[str, ...]:
        """The names of the totals that are traded."""
        return tuple(axis.key for axis in self.axes)

    def table(self) -> Table:
        rows = [[*_totals(each, TOTALS), each.status, "; ".join(each.open)] for each in self]
        return Table([*TOTALS, "status", "open"], rows)

    def to_dict(self) -> dict[str, Any]:
        head = {"format": FORMAT, "case": self.instance.name, "objectives": list(self.objectives)}
        return head | {"plans": [result.to_dict() for result in self]}

    def __repr__(self) -> str:
        header, rows = self.table()
        cells = [[*map(number, row[:3]), *row[3:]] for row in rows]
        first = f"{self.instance.name}: {counted(len(self), 'layout')} on {listed(self.objectives)}"
        return summary.joined(
            [[first], summary.table([name.capitalize() for name in header], cells, len(cells))]
        )


def trace_front(
    model: "Layout", objectives: Sequence[str], points: int, solver: Any, options: dict[str, Any]
) -> LayoutFront:
    """Minimise each objective alone, then the first under a grid of limits on the others."""
    names, began = tuple(dict.fromkeys(objectives)), clock.now()
    if len(names) < 2 or not set(names) <= set(TOTALS) or not 2 <= points <= 1000:
        raise InputError(f"a front has 2 to 1,000 points, on two or three of {listed(TOTALS)}")
    series, own = Series(solver, options), model.choices.get("at_most", {})
    steps = points - 2 if len(names) == 2 else math.ceil(math.sqrt(points))
    left = len(names) + steps ** (len(names) - 1)

    def best(goal: str, caps: dict[str, float | None]) -> Iterator[Result]:
        nonlocal left
        share, left = 1 / max(1, left / 2), left - 1
        if not series.ended:
            at_most = dict.fromkeys(n for n in names if n != goal) | own | caps
            result = series.solve(model.like(objective=goal, at_most=at_most), share)
            yield from [result] if result.verdict else []

    with interruptible(series.interrupt):
        found = [result for name in names for result in best(name, {})]
        ends = np.reshape([_totals(result, names[1:]) for result in found], (-1, len(names) - 1))
        grids = [np.unique(np.linspace(min(e), max(e), steps + 2)[1:-1]) for e in ends.T if len(e)]
        for caps in product(*grids):
            found += best(names[0], dict(zip(names[1:], map(float, caps)))) if grids else ()
    kept = pareto_rows([_totals(result, names) for result in found], PROOF_TOLERANCE)
    ended = "interrupt" if series.interrupt.is_set() else "time_limit"
    return LayoutFront(
        instance=model.instance,
        results=tuple(found[row] for row in kept),
        axes=tuple(_AXES[name] for name in names),
        exact=False,
        method="epsilon-constraint",
        stopped_by=ended if series.ended else "finished",
        seconds=clock.now() - began,
    )


def _totals(result: Result, names: Sequence[str]) -> list[float]:
    return [_AXES[name].value(result.checked) for name in names]
