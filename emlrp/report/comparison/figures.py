"""Which figures a comparison has, and their rendering."""

import io
import math
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from emlrp.errors import InputError
from emlrp.report.comparison import charts, maps
from emlrp.report.comparison.spelling import yardstick
from emlrp.report.fonts import save_figure
from emlrp.studies.compare import Comparison
from emlrp.wording import listed

_WIDTH = 11  # inches
_MOST_CURVES = 6
_LOOK: dict[Any, Any] = {
    "text.parse_math": False,  # names are text, whatever they hold
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "emlrp",
    "pdf.fonttype": 42,
    "font.size": 9.5,
    "axes.titlesize": 10.5,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "axes.edgecolor": "#8c96a3",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#e9edf1",
    "xtick.minor.size": 0,
    "ytick.minor.size": 0,
}


class Chart(NamedTuple):
    title: str
    caption: str
    height: float  # inches
    draw: Callable[[Any, Comparison], None]
    legend: bool = True


class Inline(NamedTuple):
    title: str
    caption: str
    svg: str


def inline_figures(study: Comparison) -> dict[str, Inline]:
    figures = {}
    for name, chart in _charts(study).items():
        with _drawn(study, [chart]) as figure:
            figures[name] = Inline(chart.title, chart.caption, inline_svg(figure))
    return figures


def inline_svg(figure: Figure) -> str:
    drawing = io.StringIO()
    figure.savefig(drawing, format="svg")
    return re.sub(r"^.*?(?=<svg)|<metadata>.*?</metadata>", "", drawing.getvalue(), flags=re.S)


def write(study: Comparison, path: Path, name: str | None) -> None:
    """One figure, or all of them down a sheet."""
    available = _charts(study)
    if not available or (name and name not in available):
        has = f"It has {listed(available)}" if available else "No run gave a plan"
        raise InputError(f"this study has no figure{f' of {name}' if name else 's'}. {has}.")
    with _drawn(study, [available[name]] if name else list(available.values())) as figure:
        save_figure(figure, path, dpi=150)


def _charts(study: Comparison) -> dict[str, Chart]:
    planned = {score.row.case for score in study.scores if score.counts}
    cases = [case for case in study.cases if case.name in planned]
    if not cases:
        return {}
    found = {}
    if len({case.size for case in study.cases if case.size}) > 1:
        caption = (
            "Means at each size. A method has a point only where every one of its runs gave a "
            f"proof or, for the gap, a plan. Gaps are to {yardstick(study)}."
        )
        found["growth"] = Chart("Growth with size", caption, 3.9, charts.growth)
    caption = (
        "Higher and further left is better. Left: the share of runs that reached the reference "
        "within a multiple of the quickest method's time on the same case and seed (Dolan and "
        "Moré's profile). Right: the share that ended within a gap. Failed runs never count."
    )
    found["profiles"] = Chart("Performance profiles", caption, 3.7, charts.profiles)
    shown = charts.spread(cases, _MOST_CURVES)
    columns = 2 if len(shown) == 4 else min(3, len(shown))
    caption = "The best plan so far, as the median over seeds. A marker shows the last improvement."
    found["convergence"] = Chart(
        "Convergence",
        caption + _selection(len(shown), len(study.cases)),
        0.7 + 2.7 * math.ceil(len(shown) / columns),
        partial(charts.convergence, cases=shown, columns=columns),
    )
    if rows := maps.panels(study, cases):
        found["maps"] = Chart(
            "Plans side by side",
            maps.CAPTION
            + _selection(len({case for row in rows for case, _ in row}), len(study.cases)),
            maps.height(rows),
            partial(maps.draw, rows=rows),
            legend=False,
        )
    return found


def _selection(shown: int, cases: int) -> str:
    return f" It shows {shown} of the {cases:,} cases." * (shown < cases)


@contextmanager
def styled_figure(height: float) -> Iterator[Figure]:
    with matplotlib.rc_context(_LOOK), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a viewer's own fonts draw SVG text
        yield Figure(figsize=(_WIDTH, height), layout="constrained")


@contextmanager
def _drawn(study: Comparison, chosen: list[Chart]) -> Iterator[Figure]:
    heights = [chart.height for chart in chosen]
    with styled_figure(sum(heights)) as figure:
        parts = figure.subfigures(len(chosen), height_ratios=heights, squeeze=False)
        for part, chart in zip(parts.flat, chosen):
            chart.draw(part, study)
            if chart.legend:
                _legend(part, [method.name for method in study.methods])
        yield figure


def _legend(figure: Any, names: list[str]) -> None:
    lines = [Line2D([], [], **charts.style(position)) for position in range(len(names))]
    columns = math.ceil(len(names) / math.ceil(sum(len(name) + 8 for name in names) / 130))
    look = {"ncols": columns, "frameon": False, "handlelength": 3, "columnspacing": 1.4}
    figure.legend(lines, [f" {name}" for name in names], loc="outside lower center", **look)
