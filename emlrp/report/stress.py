"""A stress test as text, JSON, CSV and a section of the plan's brief."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from emlrp.files import whole_file
from emlrp.report import formats, summary
from emlrp.report.record import FORMAT, dumps, jsonable
from emlrp.result import Result
from emlrp.studies.stress.estimates import Estimate
from emlrp.studies.stress.findings import Outcomes, Stress, WeakPoint
from emlrp.wording import counted, number

SUFFIXES = (".json", ".html", ".csv")
_SHOWN, _BARS = 8, 24
_FIGURES = {
    "shortage_chance": "Chance that a site goes short",
    "worse_chance": "Chance of more shortage than planned",
    "deprivation": "Mean deprivation",
    "mean": "Mean unmet weight",
    "quantile": "Exceeded 1 time in 20",
    "tail_mean": "Mean of that worst 5%",
}
_WEAK_POINTS = {
    "sites": ("Site", "Chance of shortage", "Mean unmet weight"),
    "roads": ("Road", "Chance that it alone causes shortage", "Mean weight saved if it were safe"),
    "depots": (
        "Depot",
        "Chance that it alone causes shortage",
        "Mean weight saved if it were safe",
    ),
}


def save(test: Stress, path: Path) -> None:
    instance = test.verdict.instance
    formats.check_target(path, SUFFIXES, instance.sources)
    formats.check_suits(path, instance)
    if path.suffix.lower() == ".html":
        return Result.of(test.verdict).save(path, sections=[section(test)])
    with whole_file(path) as draft:
        if path.suffix.lower() == ".json":
            draft.write_text(dumps(record(test)) + "\n", encoding="utf-8")
        else:
            _write_csv(test, draft)


def _write_csv(test: Stress, path: Path) -> None:
    from emlrp.report.tables import Table, write_table

    header = ["kind", "id", "name", "chance", "chance_low", "chance_high"]
    rows = [
        [kind.removesuffix("s"), point.id, point.name, *point.chance, *point.mean]
        for kind in _WEAK_POINTS
        for point in getattr(test, kind)
    ]
    write_table(Table([*header, "mean_weight", "mean_weight_low", "mean_weight_high"], rows), path)


def record(test: Stress) -> dict[str, Any]:
    def outcomes(each: Outcomes) -> dict[str, Any]:
        return {"samples": each.samples} | {key: getattr(each, key)._asdict() for key in _FIGURES}

    def points(weak: tuple[WeakPoint, ...]) -> list[dict[str, Any]]:
        return [
            p._asdict() | {"chance": p.chance._asdict(), "mean": p.mean._asdict()} for p in weak
        ]

    rerouted = None
    if again := test.rerouted:
        rerouted = outcomes(again.outcomes) | {"cost": again.cost._asdict()}
        rerouted |= {"fixed": outcomes(again.fixed), "sites": points(again.sites)}
    head = {"format": FORMAT, "case": test.verdict.instance.name, "seconds": round(test.seconds, 3)}
    head |= {"confidence": 0.95, "need": test.need, "foreseen": test.foreseen}
    found = {kind: points(getattr(test, kind)) for kind in _WEAK_POINTS}
    tail = {"notes": test.notes, "options": test.options}
    return jsonable(head | {"fixed": outcomes(test.fixed), "rerouted": rerouted} | found | tail)


def _percent(value: float) -> str:
    """Never none or all, unless it is."""
    return (
        "<0.1%" if 0 < value < 0.001 else ">99.9%" if 0.999 < value < 1 else f"{100 * value:.3g}%"
    )


def _weight(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _spelt(estimate: Estimate, spell: Callable[[float], str]) -> str:
    value, low, high = map(spell, estimate)
    if estimate.high == np.inf:
        return f"{value} ({low} or more)"
    return value if low == high else f"{value} ({low} to {high})"


def _lead(test: Stress) -> str:
    planned = f"leaves {_weight(test.foreseen)} unmet" if test.foreseen else "meets it all"
    return (
        f"Demand weighs {number(test.need)}, and with no surprise the plan {planned}. "
        "Brackets give 95% confidence intervals."
    )


def _figures(test: Stress) -> list[list[str]]:
    columns = {f"Plan fixed, {counted(test.fixed.samples, 'sample')}": test.fixed}
    if again := test.rerouted:
        columns[f"Rerouted, {counted(again.outcomes.samples, 'sample')}"] = again.outcomes
        columns["The same samples, plan fixed"] = again.fixed
    rows = [["", *columns]]
    for key, label in _FIGURES.items():
        spell = _percent if key.endswith("chance") else _weight
        if key != "worse_chance" or test.foreseen:
            rows.append([label, *(_spelt(getattr(each, key), spell) for each in columns.values())])
    return rows + ([["Mean cost", "", _spelt(again.cost, _weight), ""]] if again else [])


def _weak_rows(points: tuple[WeakPoint, ...]) -> list[list[str]]:
    return [[p.name, _spelt(p.chance, _percent), _spelt(p.mean, _weight)] for p in points[:_SHOWN]]


def text(test: Stress) -> str:
    title = f"{test.verdict.instance.name}: stress test in {test.seconds:.1f} s"
    weak = (
        summary.table(header, _weak_rows(getattr(test, k))) for k, header in _WEAK_POINTS.items()
    )
    blocks = [[title, _lead(test)], summary.aligned(_figures(test)), *weak]
    return summary.joined([*blocks, summary.note_lines(test.notes)])


def section(test: Stress) -> Any:
    """For `result.save("plan.html", sections=[...])`."""
    from emlrp.report.brief import Section
    from emlrp.report.pages import render

    weak = [
        (header, _weak_rows(points), [p.mean.value / points[0].mean.value for p in points])
        for kind, header in _WEAK_POINTS.items()
        if (points := getattr(test, kind))
    ]
    top = float(np.quantile(test.fixed.unmet, 0.995))
    counts = np.histogram(np.minimum(test.fixed.unmet, top), _BARS, (0, top or 1))[0]
    bars = [
        (count / counts.max(), f"{_weight(n * top / _BARS)} to {_weight((n + 1) * top / _BARS)}: "
         f"{_percent(count / counts.sum())}")
        for n, count in enumerate(counts)
    ]  # fmt: skip
    ticks = [_weight(top * n / 4) for n in range(5)]
    values = {"figures": _figures(test), "weak": weak, "bars": bars if top else [], "ticks": ticks}
    return Section(
        "Stress test", render("stress.html", lead=_lead(test), notes=test.notes, **values)
    )
