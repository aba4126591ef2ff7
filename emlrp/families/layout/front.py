"""The trade-off between cost, response time and unmet need, by limits on all but the first."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from emlrp.errors import InputError
from emlrp.families.layout.data import TOTALS
from emlrp.families.layout.verdict import LayoutVerdict
from emlrp.files import whole_file
from emlrp.instance import Instance
from emlrp.report import formats, summary
from emlrp.report.record import FORMAT, dumps
from emlrp.report.tables import Table, write_table
from emlrp.result import Result
from emlrp.solvers.limits import interruptible
from emlrp.studies.series import Series
from emlrp.wording import counted, listed, number

if TYPE_CHECKING:
    from emlrp.families.layout.model import Layout

SUFFIXES = (".json", ".csv", ".png", ".svg", ".pdf")
_AXES = {"cost": "Cost", "time": "Weight-minutes", "unmet": "Unmet weight"}


@dataclass(frozen=True, eq=False)
class LayoutFront(Sequence[Result]):
    """Answers in order of the first objective."""

    instance: Instance
    objectives: tuple[str, ...]
    answers: list[Result]

    def __getitem__(self, position: Any) -> Any:
        return self.answers[position]

    def __len__(self) -> int:
        return len(self.answers)

    def table(self) -> Table:
        rows = [[*_totals(a, TOTALS), a.status, "; ".join(a.open)] for a in self.answers]
        return Table([*TOTALS, "status", "open"], rows)

    def to_dict(self) -> dict[str, Any]:
        head = {"format": FORMAT, "case": self.instance.name, "objectives": list(self.objectives)}
        return head | {"plans": [answer.to_dict() for answer in self.answers]}

    def save(self, path: str | Path) -> None:
        """Write the plans as .json, the points as .csv, or a chart as .png, .svg or .pdf."""
        path = Path(path)
        formats.check_target(path, SUFFIXES, self.instance.sources)
        formats.check_suits(path.with_suffix(".csv"), self.instance)
        with whole_file(path) as draft:
            if path.suffix.lower() == ".json":
                draft.write_text(dumps(self.to_dict()) + "\n", encoding="utf-8")
            elif path.suffix.lower() == ".csv":
                write_table(self.table(), draft)
            else:
                self._chart(draft)

    def _chart(self, path: Path) -> None:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(7, 4.5), layout="constrained")
        axes, names = figure.add_subplot(), self.objectives
        points = np.reshape([_totals(a, names) for a in self.answers], (-1, len(names))).T
        dots = axes.scatter(
            points[0], points[1], c=points[2] if len(names) > 2 else "#0B6FA4", zorder=3
        )
        if len(names) > 2:
            figure.colorbar(dots, label=_AXES[names[2]])
        axes.set(xlabel=_AXES[names[0]], ylabel=_AXES[names[1]])
        axes.set_title(self.instance.name, loc="left", parse_math=False)
        axes.grid(color="#E0E3E1")
        figure.savefig(path, dpi=160)

    def __str__(self) -> str:
        header, rows = self.table()
        cells = [[*map(number, row[:3]), *row[3:]] for row in rows]
        first = f"{self.instance.name}: {counted(len(self), 'layout')} on {listed(self.objectives)}"
        return summary.joined(
            [[first], summary.table([name.capitalize() for name in header], cells, len(cells))]
        )


def trace_front(
    model: "Layout", objectives: Sequence[str], points: int, solver: Any, options: dict[str, Any]
) -> LayoutFront:
    """Each objective's own optimum, then the first one's under an even grid of limits."""
    names = tuple(dict.fromkeys(objectives))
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
            answer = series.solve(model.like(objective=goal, at_most=at_most), share)
            yield from [answer] if answer.verdict else []

    with interruptible(series.interrupt):
        found = [answer for name in names for answer in best(name, {})]
        ends = np.reshape([_totals(answer, names[1:]) for answer in found], (-1, len(names) - 1))
        grids = [np.unique(np.linspace(min(e), max(e), steps + 2)[1:-1]) for e in ends.T if len(e)]
        for caps in product(*grids):
            found += best(names[0], dict(zip(names[1:], map(float, caps)))) if grids else ()
    return LayoutFront(model.instance, names, _undominated(found, names))


def _totals(answer: Result, names: Sequence[str]) -> list[float]:
    return [cast(LayoutVerdict, answer.checked).totals[name] for name in names]


def _undominated(answers: list[Result], names: Sequence[str]) -> list[Result]:
    kept: list[Result] = []
    for answer in sorted(answers, key=lambda a: [float(f"{x:.6g}") for x in _totals(a, names)]):
        mine = np.array(_totals(answer, names)) * (1 + 1e-6) + 1e-9
        if not any((np.array(_totals(other, names)) <= mine).all() for other in kept):
            kept.append(answer)
    return kept
