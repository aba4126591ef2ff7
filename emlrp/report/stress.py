"""A stress test as text, JSON or CSV."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from emlrp.files import whole_file
from emlrp.instance.sampling import Hazards
from emlrp.report import formats, summary
from emlrp.report.record import FORMAT, dumps, jsonable
from emlrp.report.units import Units, with_unit
from emlrp.studies.stress.findings import Outcomes, SampleEstimate, Stress, WeakPoint
from emlrp.wording import counted, listed, share

if TYPE_CHECKING:
    from emlrp.report.brief import Section

SUFFIXES = (".json", ".html", ".csv")
MOST_SHOWN = 8  # weak points of each kind
_FIGURES = {
    "shortage_chance": "Chance that a site goes short",
    "worse_chance": "Chance of more shortage than planned",
    "deprivation": "Mean deprivation",
    "mean": "Mean unmet weight",
    "quantile": "Exceeded 1 time in 20",
    "tail_mean": "Mean of that worst 5%",
}
WEAK_POINTS = {
    "sites": ("Site", "Chance of shortage", "Mean unmet weight"),
    "roads": ("Road", "Chance that it alone causes shortage", "Mean weight saved if it were safe"),
    "depots": (
        "Depot",
        "Chance that it alone causes shortage",
        "Mean weight saved if it were safe",
    ),
}


def save(test: Stress, path: Path) -> None:
    """Write a stress test as .json, .html or .csv. Raises `InputError` for any other name."""
    instance = test.verdict.instance
    formats.check_target(path, SUFFIXES, instance.sources)
    formats.check_suits(path, instance)
    with whole_file(path) as draft:
        if path.suffix.lower() == ".html":
            from emlrp.report.brief.stress import page

            draft.write_text(page(test), encoding="utf-8")
        elif path.suffix.lower() == ".json":
            draft.write_text(dumps(record(test)) + "\n", encoding="utf-8")
        else:
            _write_csv(test, draft)


def _write_csv(test: Stress, path: Path) -> None:
    from emlrp.report.tables import Table, write_table

    header = ["kind", "id", "name", "chance", "chance_low", "chance_high"]
    rows = [
        [kind.removesuffix("s"), point.id, point.name, *point.chance, *point.mean]
        for kind in WEAK_POINTS
        for point in getattr(test, kind)
    ]
    write_table(Table([*header, "mean_weight", "mean_weight_low", "mean_weight_high"], rows), path)


def record(test: Stress) -> dict[str, Any]:
    """Return the test as JSON values."""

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
    found = {kind: points(getattr(test, kind)) for kind in WEAK_POINTS}
    tail = {"notes": test.notes, "options": test.options}
    return jsonable(head | {"fixed": outcomes(test.fixed), "rerouted": rerouted} | found | tail)


def chance_words(value: float) -> str:
    """Return a percentage that reads as 0% or 100% only if it is exactly that."""
    return (
        "<0.1%" if 0 < value < 0.001 else ">99.9%" if 0.999 < value < 1 else f"{100 * value:.3g}%"
    )


def rounded_weight(value: float) -> str:
    """Return a sampled weight to about three digits."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _spelt(estimate: SampleEstimate, spell: Callable[[float], str]) -> str:
    value, low, high = map(spell, estimate)
    if estimate.high == np.inf:
        return f"{value} ({low} or more)"
    return value if low == high else f"{value} ({low} to {high})"


def share_met(test: Stress, unmet: float) -> str:
    """Return the share of the mean need that is met if the weight `unmet` is not."""
    return share(max(0.0, 1 - unmet / test.mean_need) if test.mean_need else 1.0)


def finding(test: Stress) -> str:
    """Return the main finding: the need that is met under stress, beside the need as planned."""
    planned = share(1 - test.foreseen / test.need if test.need else 1.0)
    return (
        f"Under stress, this plan meets {share_met(test, test.fixed.mean.value)} of the need on "
        f"average, against {planned} if nothing goes wrong."
    )


def variation(test: Stress) -> str:
    """Return sentences on what differs from one sample to another."""
    case, spread, parts = test.verdict.instance, test.options["spread"], []
    ranged = (case.sites.demand_low < case.sites.demand_high).any(axis=1).sum()
    if len(case.scenarios) and "scenarios" not in case.limits:
        parts.append(f"one of {counted(len(case.scenarios), 'scenario')} comes")
    if ranged:
        parts.append(f"demand varies between its low and high at {counted(ranged, 'site')}")
    if spread:
        parts.append(f"{'other ' * bool(ranged)}demand varies by up to {spread:.0%} either way")
    risky, depots = Hazards(case).risk > 0, len(case.depots)
    counts = {"road": int(risky[depots:].sum()), "depot": int(risky[:depots].sum())}
    if failing := listed(counted(count, noun) for noun, count in counts.items() if count):
        parts.append(f"{failing} may fail by chance")
    varied = "; ".join(parts) or "nothing varies"
    together = test.options["correlation"] if ranged or spread else 0
    return (
        f"In each of {counted(test.fixed.samples, 'sample')}, {varied}. "
        + f"Sites' demands move together, with a correlation of {together:g}. " * bool(together)
        + "The routes and loads are held fixed."
    )


def weights_line(test: Stress) -> str:
    """Return a sentence on the weights that the table's figures are to be compared with."""
    units = Units.of(test.verdict.instance)
    planned = f"leaves {units.weight(test.foreseen)} unmet" if test.foreseen else "meets it all"
    return (
        f"Demand weighs {units.weight(test.need)}, and if nothing goes wrong the plan {planned}. "
        "Brackets give 95% confidence intervals."
    )


def figure_rows(test: Stress) -> list[list[str]]:
    """Return the main table, with its header as the first row."""
    unit = Units.of(test.verdict.instance).weight_unit
    columns = {f"Plan fixed, {counted(test.fixed.samples, 'sample')}": test.fixed}
    if again := test.rerouted:
        columns[f"Rerouted, {counted(again.outcomes.samples, 'sample')}"] = again.outcomes
        columns["The same samples, plan fixed"] = again.fixed
    rows = [["", *columns]]
    for key, label in _FIGURES.items():
        spell = chance_words if key.endswith("chance") else rounded_weight
        label = with_unit(label, unit * (key in ("mean", "quantile", "tail_mean")))
        if key != "worse_chance" or test.foreseen:
            rows.append([label, *(_spelt(getattr(each, key), spell) for each in columns.values())])
    return rows + ([["Mean cost", "", _spelt(again.cost, rounded_weight), ""]] if again else [])


def weak_rows(points: tuple[WeakPoint, ...]) -> list[list[str]]:
    """Return the name, chance and mean weight of the worst points."""
    return [
        [p.name, _spelt(p.chance, chance_words), _spelt(p.mean, rounded_weight)]
        for p in points[:MOST_SHOWN]
    ]


def text(test: Stress) -> str:
    """Return the test as text for a terminal."""
    title = f"{test.verdict.instance.name}: stress test in {test.seconds:.1f} s"
    weak = (summary.table(header, weak_rows(getattr(test, k))) for k, header in WEAK_POINTS.items())
    blocks = [
        [title, finding(test), variation(test), weights_line(test)],
        summary.aligned(figure_rows(test)),
        *weak,
    ]
    return summary.joined([*blocks, summary.note_lines(test.notes)])


def section(test: Stress) -> "Section":
    """Return the test as a section, for `result.save("plan.html", sections=[...])`."""
    from emlrp.report.brief.stress import stress_section

    return stress_section(test)
