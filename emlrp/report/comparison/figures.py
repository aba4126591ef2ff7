"""Draws a comparison: growth with size, performance profiles, convergence and maps."""

import io
import math
import re
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import (
    FixedLocator,
    FuncFormatter,
    LogLocator,
    MaxNLocator,
    NullFormatter,
    NullLocator,
)

from emlrp.checker import check
from emlrp.errors import InputError
from emlrp.model.model import is_routing
from emlrp.report.comparison.findings import percent, reference_name, size_unit
from emlrp.report.fonts import save_figure
from emlrp.report.maps.ground import ground_of
from emlrp.report.outputs import plot
from emlrp.report.reading.from_json import from_record
from emlrp.studies.compare import Comparison
from emlrp.studies.compare.cases import StudyCase
from emlrp.studies.compare.comparison import Score, Tally, mean
from emlrp.wording import listed, number

_WIDTH = 11  # inches
_MOST_CURVES = 6
_LOOK: dict[Any, Any] = {
    "text.parse_math": False,  # a $ in a name must not start a formula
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


class InlineFigure(NamedTuple):
    title: str
    caption: str
    svg: str


def inline_figures(study: Comparison) -> dict[str, InlineFigure]:
    figures = {}
    for name, chart in _charts(study).items():
        with _drawn(study, [chart]) as figure:
            figures[name] = InlineFigure(chart.title, chart.caption, inline_svg(figure))
    return figures


def inline_svg(figure: Figure) -> str:
    drawing = io.StringIO()
    figure.savefig(drawing, format="svg")
    return re.sub(r"^.*?(?=<svg)|<metadata>.*?</metadata>", "", drawing.getvalue(), flags=re.S)


def write(study: Comparison, path: Path, name: str | None) -> None:
    """Write the named figure, or all figures one below another."""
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
            f"proof or, for the gap, a plan. Gaps are to {reference_name(study)}."
        )
        found["growth"] = Chart("Growth with size", caption, 3.9, growth)
    caption = (
        "Higher and further left is better. Left: the share of runs that reached the reference "
        "within a multiple of the quickest method's time on the same case and seed (Dolan and "
        "Moré's profile). Right: the share that ended within a gap. Failed runs never count."
    )
    found["profiles"] = Chart("Performance profiles", caption, 3.7, profiles)
    shown = spread(cases, _MOST_CURVES)
    columns = 2 if len(shown) == 4 else min(3, len(shown))
    caption = "The best plan so far, as the median over seeds. A marker shows the last improvement."
    found["convergence"] = Chart(
        "Convergence",
        caption + _selection(len(shown), len(study.cases)),
        0.7 + 2.7 * math.ceil(len(shown) / columns),
        partial(convergence, cases=shown, columns=columns),
    )
    if rows := _map_panels(study, cases):
        found["maps"] = Chart(
            "Plans side by side",
            _MAPS_CAPTION
            + _selection(len({case for row in rows for case, _ in row}), len(study.cases)),
            _maps_height(rows),
            partial(_draw_maps, rows=rows),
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
    lines = [Line2D([], [], **style(position)) for position in range(len(names))]
    columns = math.ceil(len(names) / math.ceil(sum(len(name) + 8 for name in names) / 130))
    look = {"ncols": columns, "frameon": False, "handlelength": 3, "columnspacing": 1.4}
    figure.legend(lines, [f" {name}" for name in names], loc="outside lower center", **look)


# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8c8c8c", "#222222")
_MARKERS = "osD^vP*Xh"
_DASHES = ("-", (0, (5, 2)), (0, (1.5, 1.5)), (0, (6, 2, 1.5, 2)))
_PLAIN = FuncFormatter(lambda value, _: f"{value:,.10g}")
_SHORTEST = 1e-3  # seconds


def style(position: int) -> dict[str, Any]:
    """Return a line style. Dashes and markers differ too, since tied methods overlap."""
    return {
        "color": _COLOURS[position % len(_COLOURS)],
        "marker": _MARKERS[position % len(_MARKERS)],
        "linestyle": _DASHES[position % len(_DASHES)],
        "linewidth": 1.6,
        "markersize": 5,
    }


def spread(cases: Sequence[StudyCase], most: int) -> list[StudyCase]:
    """Return at most `most` cases, evenly spaced from the smallest to the largest."""
    picks = np.linspace(0, len(cases) - 1, min(most, len(cases))).round().astype(int)
    return [cases[pick] for pick in picks]


def growth(figure: Any, study: Comparison) -> None:
    sizes = sorted({case.size for case in study.cases if case.size})
    panels: list[tuple[str, Callable[[Tally], float | None]]] = [
        ("Seconds to a proof", lambda t: t.mean_of("seconds") if t.proofs == t.runs else None),
        ("Combinations or nodes visited", _visited),
        (
            "Mean gap (%)",
            lambda t: 100 * t.gap if t.gap is not None and t.answers == t.runs else None,
        ),
    ]
    drawn = [p for p in panels[:2] if any(map(p[1], study.by_size.values()))] + panels[2:]
    for axes, (name, measure) in zip(figure.subplots(1, len(drawn), squeeze=False)[0], drawn):
        lines = [[measure(study.by_size[size, m.name]) for size in sizes] for m in study.methods]
        for position, values in enumerate(np.array(lines, float)):
            axes.plot(sizes, values, **style(position))
        reached = np.flatnonzero(np.isfinite(np.array(lines, float)).any(axis=0))
        shown = sizes[: reached.max(initial=0) + 2]  # up to the first size with no point
        axes.set(title=name, xlabel=size_unit(study).capitalize(), xscale="log")
        axes.set_xticks(ticks := _apart(shown), [f"{size:,}" for size in ticks])
        axes.set_xlim(shown[0] / 1.1, shown[-1] * 1.1)
        axes.xaxis.set_minor_locator(NullLocator())
        if name == panels[0][0] and (limit := study.limits["time_limit"]):
            axes.axhline(limit, color="#8c8c8c", linewidth=0.8)
            place = {"xytext": (3, -3), "textcoords": "offset points", "va": "top"}
            axes.annotate("time limit", (sizes[0] / 1.1, limit), color="#566270", **place)
        if name == panels[2][0]:
            _gap_scale(axes, "y")
        else:
            _log_scale(axes, "y")


def profiles(figure: Any, study: Comparison) -> None:
    speed, quality = figure.subplots(1, 2, sharey=True)
    tallies = study.by_method.values()
    times = np.array([[_time_to_reach(score) for score in tally.scores] for tally in tallies])
    fastest = times.min(axis=0)
    ratios = times / np.where(np.isfinite(fastest), fastest, 1)
    gaps = np.array([[_gap(score) for score in tally.scores] for tally in tallies]).clip(min=0)
    for axes, values, start, least in (speed, ratios, 1.0, 2.0), (quality, gaps, 0.0, 0.1):
        end = max(least, 1.3 * values[np.isfinite(values)].max(initial=0))
        for position, own in enumerate(values):
            steps = np.unique([start, *own[np.isfinite(own)], end])
            shares = 100 * np.searchsorted(np.sort(own), steps, side="right") / len(own)
            axes.step(steps, shares, where="post", markevery=[0], clip_on=False, **style(position))
        axes.set(xlim=(start, end), ylim=(-3, 103))
    speed.set(title="Speed to the reference value", xlabel="Time, as a multiple of the fastest")
    speed.set_ylabel("Runs (%)")
    quality.set(title="Quality at the end", xlabel="Gap (%)")
    _log_scale(speed, "x")
    _gap_scale(quality, "x")


def convergence(figure: Any, study: Comparison, cases: Sequence[StudyCase], columns: int) -> None:
    grid = figure.subplots(math.ceil(len(cases) / columns), columns, squeeze=False)
    for axes in grid.flat[len(cases) :]:
        axes.remove()
    for axes, case in zip(grid.flat, cases):
        tallies = [study.by_case[case.name, method.name] for method in study.methods]
        scores = [score for tally in tallies for score in tally.scores if score.counts]
        end = max(_SHORTEST, *(score.row.seconds or 0 for score in scores)) * 1.2
        moments = np.unique([max(t, _SHORTEST) for s in scores for t, _ in s.row.trace] + [end])
        for position, tally in enumerate(tallies):
            gaps = np.median([_gaps_by(score, moments) for score in tally.scores], axis=0)
            gaps[np.isinf(gaps)] = np.nan
            last = [] if np.isnan(gaps[-1]) else [int(np.argmax(gaps == gaps[-1]))]
            axes.step(moments, gaps, where="post", markevery=last, **style(position))
        axes.set(title=case.name, xlabel="Seconds", xlim=(min(moments[0] / 1.3, end / 10), end))
        _log_scale(axes, "x")
        _gap_scale(axes, "y")
    for axes in grid[:, 0]:
        axes.set_ylabel("Gap (%)")


def _visited(tally: Tally) -> float | None:
    if tally.proofs < tally.runs:
        return None
    nodes = mean(score.row.nodes for score in tally.scores)
    return None if nodes is None else max(1.0, nodes)


def _gap(score: Score) -> float:
    if score.gap is None:
        return 0.0 if score.proved else math.inf
    return 100 * score.gap if not score.reached else 0.0


def _gaps_by(score: Score, moments: np.ndarray) -> np.ndarray:
    trace = score.row.trace if score.counts else ()
    gaps = np.array([math.inf, *(100 * score.reference.gap(value) for _, value in trace)])
    return gaps[np.searchsorted([seconds for seconds, _ in trace], moments, side="right")]


def _time_to_reach(score: Score) -> float:
    seconds = (
        score.row.time_to_best if score.reached else score.row.seconds if score.proved else None
    )
    return math.inf if seconds is None else max(seconds, _SHORTEST)


def _apart(sizes: list[int]) -> list[int]:
    """Return the sizes whose tick labels would not overlap."""
    ticks, room = sizes[:1], (sizes[-1] / sizes[0]) ** 0.1
    for size in sizes[1:]:
        if size >= ticks[-1] * room:
            ticks.append(size)
    return ticks


def _log_scale(axes: Any, direction: str) -> None:
    axes.set(**{f"{direction}scale": "log"})
    axis = getattr(axes, f"{direction}axis")
    low, high = axis.get_view_interval()
    decades = LogLocator(subs=(1, 2, 5) if high < 250 * low else (1,))
    axis.set_major_locator(decades if high > 12 * low else MaxNLocator(5, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(_PLAIN)
    axis.set_minor_formatter(NullFormatter())


def _gap_scale(axes: Any, direction: str) -> None:
    """Make the axis logarithmic above 0.1%, so that both small and large gaps show."""
    getattr(axes, f"set_{direction}scale")("symlog", linthresh=0.1, linscale=0.6)
    axis = getattr(axes, f"{direction}axis")
    axis.set_major_locator(
        FixedLocator([-100, -10, -1, -0.1, 0, 0.1, 0.3, 1, 3, 10, 30, 100, 1000])
    )
    axis.set_major_formatter(_PLAIN)
    if direction == "y":
        low, high = np.nan_to_num(axis.get_data_interval(), posinf=0, neginf=0)
        axes.set_ylim(min(1.5 * low, -0.015), max(1.5 * high, 0.15))


_MAPS_CAPTION = (
    "Each method's best plan, with its value and gap. Filled squares are open depots, hollow ones "
    "are unused, and routes have their depot's colour. Methods with the same plan share a map."
)
_COLUMNS = _MOST_CASES = 3
_ROW_HEIGHT = 3.5  # inches

Panel = tuple[StudyCase, list[Score]]


def _map_panels(study: Comparison, cases: Sequence[StudyCase]) -> list[list[Panel]]:
    """Return rows of maps for the largest cases, preferring those on which the methods differ."""
    differing = [
        c for c in cases if len({round(_gap_or_zero(s), 8) for s in _best_runs(study, c)}) > 1
    ]
    placed = (c for c in reversed(differing or cases) if _has_places(c))
    rows = [_plans(study, case) for case in islice(placed, _MOST_CASES)]
    if not differing and sum(map(len, rows)) <= _COLUMNS:
        rows = [[panel for row in rows for panel in row]]
    return [row[i : i + _COLUMNS] for row in rows for i in range(0, len(row), _COLUMNS)]


def _maps_height(rows: Sequence[list[Panel]]) -> float:
    return _ROW_HEIGHT * len(rows)


def _draw_maps(figure: Any, study: Comparison, rows: Sequence[list[Panel]]) -> None:
    grid = figure.add_gridspec(len(rows), max(2, *map(len, rows)))
    for down, row in enumerate(rows):
        for across, (case, group) in enumerate(row):
            _draw_plan(figure.add_subplot(grid[down, across]), case, group)


def _draw_plan(axes: Any, case: StudyCase, group: list[Score]) -> None:
    assert is_routing(case.problem)
    best = group[0]
    plot(check(case.problem, from_record(best.row.result, case.name).plan), axes)
    for clutter in (axes.get_legend(), *axes.texts):
        clutter.remove()
    names = ", ".join(score.row.method for score in group)
    axes.set_title(textwrap.fill(names, 42), loc="left", size=9.5)
    value = f"{number(best.row.objective or 0)} ({percent(best.gap)})"
    axes.set(xticks=[], yticks=[])
    axes.set_xlabel(textwrap.fill(f"{case.name}: {value}", 48), loc="left")


def _has_places(case: StudyCase) -> bool:
    return is_routing(case.problem) and ground_of(case.problem.instance) is not None


def _plans(study: Comparison, case: StudyCase) -> list[Panel]:
    groups: dict[frozenset[Any], list[Score]] = {}
    for score in _best_runs(study, case):
        groups.setdefault(_drawing(score), []).append(score)
    return [(case, group) for group in groups.values()]


def _best_runs(study: Comparison, case: StudyCase) -> list[Score]:
    """Return the best run of each method that has a plan, the best first."""
    tallies = (study.by_case[case.name, method.name] for method in study.methods)
    planned = ([score for score in tally.scores if score.counts] for tally in tallies)
    return sorted((min(scores, key=_gap_or_zero) for scores in planned if scores), key=_gap_or_zero)


def _gap_or_zero(score: Score) -> float:
    return score.gap or 0.0


def _drawing(score: Score) -> frozenset[Any]:
    """Return a key that is equal for plans with the same value and the same map."""
    routes = (score.row.result or {})["routes"]
    tours = ((route["depot"], [stop["site"] for stop in route["stops"]]) for route in routes)
    lines = ((depot, *min(sites, sites[::-1])) for depot, sites in tours)
    return frozenset([round(_gap_or_zero(score), 8), *lines])
