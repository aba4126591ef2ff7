"""The page of a stress test: its finding, a histogram, and the weak points on the map."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from emlrp.checker import ScenarioVerdict
from emlrp.report import stress
from emlrp.report.brief import Heading, document
from emlrp.report.brief.sections import Section, timelines
from emlrp.report.document import document_of
from emlrp.report.headline import Fact
from emlrp.report.maps.ground import ground_of
from emlrp.report.maps.scene import Mark, Scene, halfway, scene_of
from emlrp.report.maps.svg import scene_map
from emlrp.report.pages import render
from emlrp.report.units import Units, with_unit
from emlrp.result import Result
from emlrp.studies.stress.findings import Stress
from emlrp.wording import number

_BARS_PER_TICK, _MOST_TICKS = 5, 5


def page(test: Stress) -> str:
    """Return the test as one HTML document, followed by an outline of the plan that it tested."""
    result, content = Result.of(test.verdict), document_of(test.verdict)
    result = replace(result, notes=(*test.notes, *result.notes))
    heading = Heading(stress.finding(test), stress.variation(test), _facts(test), "Stress test")
    outline = render("outline.html", headline=content.headline(), facts=content.facts())
    sections = [stress_section(test), Section("The plan, if nothing goes wrong", outline)]
    vehicles = None if isinstance(test.verdict, ScenarioVerdict) else timelines(result)
    method = [*content.method_facts(), Fact("Seed", str(test.options["seed"]))]
    return document(result, heading, [*sections, vehicles], method)


def _facts(test: Stress) -> list[Fact]:
    fixed, units = test.fixed, Units.of(test.verdict.instance)

    def short(weight: float) -> str:
        return f"{stress.rounded_weight(weight)} {units.weight_unit}".rstrip()

    worse = stress.chance_words(fixed.worse_chance.value)
    facts = [
        Fact("Need met", stress.share_met(test, fixed.mean.value), "on average, by weight"),
        Fact(
            "Weight unmet",
            short(fixed.mean.value),
            f"1 time in 20, over {short(fixed.quantile.value)}",
        ),
        Fact("Chance of more shortage", worse, "than the plan foresees"),
    ]
    if again := test.rerouted:
        met = stress.share_met(test, again.outcomes.mean.value)
        same = stress.share_met(test, again.fixed.mean.value)
        facts.append(Fact("Need met if rerouted", met, f"{same} in the same samples if not"))
    for label, points in (("Weakest road", test.roads), ("Weakest depot", test.depots)):
        if points:
            saved = f"making it safe saves {short(points[0].mean.value)} on average"
            facts.append(Fact(label, points[0].name, saved))
    return facts


def stress_section(test: Stress) -> Section:
    """Return the test's figures, histogram, map and weak points."""
    case = test.verdict.instance
    unit, depots = Units.of(case).weight_unit, len(case.depots)
    places = {
        "sites": [depots + case.sites.index[point.id] for point in test.sites],
        "roads": [_road_place(test, rank) for rank in range(len(test.roads))],
        "depots": [case.depots.index[point.id] for point in test.depots],
    }
    weak = []
    for kind in ("roads", "depots", "sites"):
        if points := getattr(test, kind):
            *titles, weight = stress.WEAK_POINTS[kind]
            parts = (point.mean.value / (points[0].mean.value or 1) for point in points)
            rows = list(zip(stress.weak_rows(points), places[kind], parts))
            weak.append(([*titles, with_unit(weight, unit)], rows))
    html = render(
        "stress.html",
        lead=stress.weights_line(test),
        figures=stress.figure_rows(test),
        weak=weak,
        map=scene_map(_scene(test)),
        **_histogram(test.fixed.unmet, unit),
    )
    return Section("Stress test", html)


def _road_place(test: Stress, rank: int) -> int:
    """Return the number by which a table links to a weak road's mark. It follows the sites'."""
    return len(test.verdict.instance.depots) + len(test.verdict.instance.sites) + rank


def _scene(test: Stress) -> Scene | None:
    """Return the plan's map with the weakest roads marked, and each site's chance of shortage."""
    case, scene, ground = (
        test.verdict.instance,
        scene_of(test.verdict),
        ground_of(test.verdict.instance),
    )
    if scene is None or ground is None:
        return None
    chances = {len(case.depots) + case.sites.index[p.id]: p.chance.value for p in test.sites}
    marks = [
        mark._replace(facts=[f"Chance of shortage: {stress.chance_words(chance)}", *mark.facts])
        if (chance := chances.get(mark.place))
        else mark
        for mark in scene.marks
    ]
    (points, starts), lines = ground.roads(), []
    for rank, (road, row) in enumerate(zip(test.roads[: stress.MOST_SHOWN], test.road_rows)):
        line = points[starts[row] : starts[row + 1]]
        if len(line) > 1 and np.isfinite(line).all():
            lines.append(line)
            facts = [
                f"Chance that it alone causes shortage: {stress.chance_words(road.chance.value)}"
            ]
            middle = np.array(halfway(line)[0])
            marks.append(Mark("weak", middle, road.name, facts, "", _road_place(test, rank)))
    return replace(scene, marks=marks, weak_roads=tuple(lines))


def _histogram(unmet: np.ndarray, unit: str) -> dict[str, Any]:
    """Return bars of equal width from zero, with a tick at a round number on every fifth edge."""
    top = float(np.quantile(unmet, 0.995))
    if not top:
        return {"bars": []}
    power = 10 ** math.floor(math.log10(top / _MOST_TICKS))
    step = next(size * power for size in (1, 2, 5, 10) if size * power * _MOST_TICKS >= top)
    ticks = math.ceil(top / step)
    end = step * ticks
    counts, edges = np.histogram(np.minimum(unmet, end), ticks * _BARS_PER_TICK, (0, end))
    shares = [stress.chance_words(count / len(unmet)) for count in counts]
    beyond = ". The last bar includes larger weights." * bool(unmet.max() > end)
    return {
        "bars": [
            (count / counts.max(), f"{number(low)} to {number(high)}: {part}")
            for count, low, high, part in zip(counts, edges, edges[1:], shares)
        ],
        "ticks": [(n / ticks, number(n * step)) for n in range(ticks + 1)],
        "tallest": shares[counts.argmax()],
        "axis": with_unit("Unmet weight", unit) + beyond,
    }
