"""Growth with size, performance profiles and convergence."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.ticker import (
    FixedLocator,
    FuncFormatter,
    LogLocator,
    MaxNLocator,
    NullFormatter,
    NullLocator,
)

from emlrp.report.comparison.spelling import size_unit
from emlrp.studies.compare import Comparison
from emlrp.studies.compare.cases import StudyCase
from emlrp.studies.compare.scores import Score, Tally, mean

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8c8c8c", "#222222")
_MARKERS = "osD^vP*Xh"
_DASHES = ("-", (0, (5, 2)), (0, (1.5, 1.5)), (0, (6, 2, 1.5, 2)))
_PLAIN = FuncFormatter(lambda value, _: f"{value:,.10g}")
_SHORTEST = 1e-3  # seconds


def style(position: int) -> dict[str, Any]:
    """Dashes and markers differ too, since methods that tie are drawn on top of each other."""
    return {
        "color": _COLOURS[position % len(_COLOURS)],
        "marker": _MARKERS[position % len(_MARKERS)],
        "linestyle": _DASHES[position % len(_DASHES)],
        "linewidth": 1.6,
        "markersize": 5,
    }


def spread(cases: Sequence[StudyCase], most: int) -> list[StudyCase]:
    """Some cases, evenly from the smallest to the largest."""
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
    """The sizes whose labels would not collide."""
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
    """Logarithmic above 0.1%, so that near misses and far ones both show."""
    getattr(axes, f"set_{direction}scale")("symlog", linthresh=0.1, linscale=0.6)
    axis = getattr(axes, f"{direction}axis")
    axis.set_major_locator(
        FixedLocator([-100, -10, -1, -0.1, 0, 0.1, 0.3, 1, 3, 10, 30, 100, 1000])
    )
    axis.set_major_formatter(_PLAIN)
    if direction == "y":
        low, high = np.nan_to_num(axis.get_data_interval(), posinf=0, neginf=0)
        axes.set_ylim(min(1.5 * low, -0.015), max(1.5 * high, 0.15))
