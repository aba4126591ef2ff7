"""Each method's best plan for some cases, on maps of one scale."""

import json
import math
import textwrap
from collections.abc import Sequence
from typing import Any

from emlrp.checker import check
from emlrp.model import Model
from emlrp.report.comparison.spelling import percent
from emlrp.report.maps.figure import plot
from emlrp.report.maps.ground import ground_of
from emlrp.report.saved import from_json
from emlrp.studies.compare import Comparison
from emlrp.studies.compare.cases import Case
from emlrp.studies.compare.scores import Score
from emlrp.wording import number

CAPTION = (
    "Each method's best plan. Filled squares are open depots, hollow ones are unused, and routes "
    "have their depot's colour. Methods with the same routes share a map."
)
_MOST_COLUMNS = 4


def has_places(case: Case) -> bool:
    return isinstance(case.problem, Model) and ground_of(case.problem.instance) is not None


def height(study: Comparison, cases: Sequence[Case], width: float) -> float:
    rows, columns = _shape(_panels(study, cases))
    return rows * (min(0.8 * width / columns, 3.6) + 0.6)


def draw(figure: Any, study: Comparison, cases: Sequence[Case]) -> None:
    panels = _panels(study, cases)
    rows, columns = _shape(panels)
    grid, row = figure.add_gridspec(rows, columns), 0
    for case, groups in panels.items():
        assert isinstance(case.problem, Model)
        for position, group in enumerate(groups):
            axes = figure.add_subplot(grid[row + position // columns, position % columns])
            best = group[0]
            plot(check(case.problem, from_json(json.dumps(best.row.result), case.name).plan), axes)
            for clutter in (axes.get_legend(), *axes.texts):
                clutter.remove()
            axes.set(
                xticks=[],
                yticks=[],
                xlabel=f"{number(best.row.objective or 0)} ({percent(best.gap)})",
            )
            names = ", ".join(score.row.method for score in group)
            axes.set_title(textwrap.fill(names, 130 // columns), loc="left", size=9)
            axes.set_ylabel(case.name if position == 0 else "", weight="bold")
        row += math.ceil(len(groups) / columns)


def _panels(study: Comparison, cases: Sequence[Case]) -> dict[Case, list[list[Score]]]:
    """For each case, the methods' best runs, grouped by plan, the best first."""
    panels = {}
    for case in cases:
        groups: dict[frozenset[Any], list[Score]] = {}
        tallies = (study.by_case[case.name, method.name] for method in study.methods)
        planned = ([score for score in tally.scores if score.counts] for tally in tallies)
        for score in sorted((min(scores, key=_gap) for scores in planned if scores), key=_gap):
            groups.setdefault(_drawing(score), []).append(score)
        panels[case] = list(groups.values())
    return panels


def _gap(score: Score) -> float:
    return score.gap or 0.0


def _drawing(score: Score) -> frozenset[Any]:
    """The same for plans of equal value that look the same."""
    routes = (score.row.result or {})["routes"]
    tours = ((route["depot"], [stop["site"] for stop in route["stops"]]) for route in routes)
    lines = ((depot, *min(sites, sites[::-1])) for depot, sites in tours)
    return frozenset([round(_gap(score), 8), *lines])


def _shape(panels: dict[Case, list[list[Score]]]) -> tuple[int, int]:
    columns = min(_MOST_COLUMNS, max(2, *map(len, panels.values())))
    return sum(math.ceil(len(groups) / columns) for groups in panels.values()), columns
