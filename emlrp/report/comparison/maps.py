"""Each method's best plan for some cases, on maps."""

import textwrap
from collections.abc import Sequence
from itertools import islice
from typing import Any

from emlrp.checker import check
from emlrp.model.model import is_routing
from emlrp.report.comparison.spelling import percent
from emlrp.report.maps.ground import ground_of
from emlrp.report.outputs import plot
from emlrp.report.reading.from_json import from_record
from emlrp.studies.compare import Comparison
from emlrp.studies.compare.cases import StudyCase
from emlrp.studies.compare.scores import Score
from emlrp.wording import number

CAPTION = (
    "Each method's best plan, with its value and gap. Filled squares are open depots, hollow ones "
    "are unused, and routes have their depot's colour. Methods with the same plan share a map."
)
_COLUMNS = _MOST_CASES = 3
_ROW_HEIGHT = 3.5  # inches

Panel = tuple[StudyCase, list[Score]]


def panels(study: Comparison, cases: Sequence[StudyCase]) -> list[list[Panel]]:
    """Rows of maps, for the largest cases on which the methods differ, if there are any."""
    differing = [c for c in cases if len({round(_gap(s), 8) for s in _best_runs(study, c)}) > 1]
    placed = (c for c in reversed(differing or cases) if _has_places(c))
    rows = [_plans(study, case) for case in islice(placed, _MOST_CASES)]
    if not differing and sum(map(len, rows)) <= _COLUMNS:
        rows = [[panel for row in rows for panel in row]]
    return [row[i : i + _COLUMNS] for row in rows for i in range(0, len(row), _COLUMNS)]


def height(rows: Sequence[list[Panel]]) -> float:
    return _ROW_HEIGHT * len(rows)


def draw(figure: Any, study: Comparison, rows: Sequence[list[Panel]]) -> None:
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
    """One for each method that has a plan, the best first."""
    tallies = (study.by_case[case.name, method.name] for method in study.methods)
    planned = ([score for score in tally.scores if score.counts] for tally in tallies)
    return sorted((min(scores, key=_gap) for scores in planned if scores), key=_gap)


def _gap(score: Score) -> float:
    return score.gap or 0.0


def _drawing(score: Score) -> frozenset[Any]:
    """The same for plans of equal value that look the same."""
    routes = (score.row.result or {})["routes"]
    tours = ((route["depot"], [stop["site"] for stop in route["stops"]]) for route in routes)
    lines = ((depot, *min(sites, sites[::-1])) for depot, sites in tours)
    return frozenset([round(_gap(score), 8), *lines])
