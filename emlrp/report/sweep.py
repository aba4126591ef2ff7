"""A sweep or a what-if study as text, JSON, CSV or a figure."""

from numbers import Real
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Any

import numpy as np

from emlrp.checker import ScenarioVerdict
from emlrp.files import whole_file
from emlrp.report import headline, people
from emlrp.report.formats import check_suits, check_target
from emlrp.report.record import FORMAT, dumps, jsonable
from emlrp.report.summary import aligned, joined, note_lines
from emlrp.report.tables import Table, write_table
from emlrp.result import Result
from emlrp.studies.sweep import Sweep
from emlrp.studies.whatif import WhatIf
from emlrp.wording import counted, listed, number, share

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from emlrp.instance import Instance

SUFFIXES = (".json", ".csv", ".png", ".svg", ".pdf")
_TOTALS = (
    "status", "objective", "bound", "cost", "total_arrival", "latest",
    "deprivation", "sites_with_nothing", "people_with_nothing",
)  # fmt: skip
_COLOUR = "#1d6673"


def check_output(path: Path, case: "Instance", *inputs: Path) -> None:
    """Raise `InputError` if a study of the case cannot be written there."""
    check_target(path, SUFFIXES, [*inputs, *case.sources])
    check_suits(path.with_suffix(".csv"), case)


def save(study: Sweep | WhatIf, path: Path) -> None:
    check_output(path, study.case)
    with whole_file(path) as draft:
        if path.suffix.lower() == ".json":
            draft.write_text(dumps(study.to_dict()) + "\n", encoding="utf-8")
        elif path.suffix.lower() == ".csv":
            rows = whatif_rows(study) if isinstance(study, WhatIf) else study.to_dict()["rows"]
            cells = [(row | {"open": "; ".join(row["open"])}).values() for row in rows]
            write_table(Table(list(rows[0]), [list(row) for row in cells]), draft)
        else:
            from emlrp.report.fonts import save_figure

            save_figure(study.figure(), draft, dpi=150)


def _totals(result: Result) -> dict[str, Any]:
    verdict = result.verdict
    single = verdict is not None and not isinstance(verdict, ScenarioVerdict)
    return jsonable(
        {name: getattr(result, name) for name in _TOTALS}
        | {
            "need_met": people.overall_fill(result.checked) if single else None,
            "vehicles_used": len(result.checked.ledger.vehicles) if single else None,
            "open": result.open,
            "seconds": round(result.seconds, 3),
        }
    )


def _table(header: list[str], rows: list[tuple[list[str], Result]]) -> list[str]:
    """Return each row's own cells, followed by the totals of its result that say something."""
    totals = [_totals(result) for _, result in rows]
    short = any(row["deprivation"] for row in totals)
    counts_people = any(row["people_with_nothing"] is not None for row in totals)
    left_out = "people_with_nothing" if counts_people else "sites_with_nothing"
    keys = ["deprivation", "need_met", left_out] * short + ["objective", "cost"]
    if all(row["objective"] == row["cost"] for row in totals):
        keys.remove("objective")
    keys = [key for key in keys if any(row[key] is not None for row in totals)]
    lines = [header + [key.replace("_", " ").capitalize() for key in keys]]
    for (cells, _), row in zip(rows, totals):
        spelt = ((share if k == "need_met" else number, row[k]) for k in keys)
        lines.append(cells + ["" if value is None else spell(value) for spell, value in spelt])
    return aligned(lines)


def sweep_record(sweep: Sweep) -> dict[str, Any]:
    rows = [
        {"value": "unlimited" if value == np.inf else jsonable(value), **_totals(result)}
        for value, result in sweep.results.items()
    ]
    return {"format": FORMAT, "case": sweep.case.name, "name": sweep.name, "rows": rows}


def sweep_summary(sweep: Sweep) -> str:
    rows = [
        ([str(value), result.status, listed(result.open, most=4)], result)
        for value, result in sweep.results.items()
    ]
    title = f"{sweep.case.name}: a plan for each value of {sweep.name}"
    return joined([[title], _table([sweep.name.rpartition(".")[2], "Status", "Open"], rows)])


def sweep_figure(sweep: Sweep) -> "Figure":
    results = sweep.results.values()
    goal = next(iter(results)).options.get("objective", "objective")
    panels = {str(goal).capitalize(): [result.objective for result in results]}
    if any(result.deprivation for result in results):
        panels = {"Deprivation": [result.deprivation for result in results], **panels}
    figure = _figure(7, 1.5 + 2.5 * len(panels))
    numeric = all(isinstance(value, Real) and np.isfinite(float(value)) for value in sweep.results)
    places = np.array(list(sweep.results) if numeric else range(len(results)))
    order = np.argsort(places)
    for axes, (label, values) in zip(
        figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0], panels.items()
    ):
        axes.plot(places[order], np.array(values, float)[order], "o-", color=_COLOUR, linewidth=1)
        for place in places[[value is None for value in values]]:
            axes.axvline(place, color="#a3241c", linestyle=":", label="no plan")
        if None in values:
            axes.legend(axes.lines[-1:], ["no plan"])
        axes.set_ylabel(label)
        axes.grid(alpha=0.3)
    if not numeric or len(places) <= 10:
        axes.set_xticks(places, [str(value) for value in sweep.results], parse_math=False)
    axes.set_xlabel(sweep.name, parse_math=False)
    figure.axes[0].set_title(sweep.case.name, loc="left", parse_math=False)
    return figure


def _fleet(result: Result) -> dict[str, int]:
    """Return the count of each type of vehicle that has one."""
    fleet = result.checked.instance.vehicles
    return {name: int(count) for name, count in zip(fleet.ids, fleet.count) if 0 < count < np.inf}


def _fleet_words(result: Result) -> str:
    return listed(f"{count:,} {name}" for name, count in _fleet(result).items())


def whatif_record(study: WhatIf) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "case": study.case.name,
        "present": _totals(study.present),
        "remedies": [
            {"remedy": words, "share": part, **_totals(result)}
            for words, part, result in study.remedies
        ],
        "fleets": [
            {"vehicles": sum(_fleet(result).values()), "count": _fleet(result), **_totals(result)}
            for result in study.fleets
        ],
        "notes": list(study.notes),
    }


def whatif_rows(study: WhatIf) -> list[dict[str, Any]]:
    before = study.present.checked.deprivation
    rows = [("present", "", 0.0, study.present), *(("remedy", *each) for each in study.remedies)]
    rows += [
        ("fleet", _fleet_words(result), 1 - result.checked.deprivation / before, result)
        for result in (study.fleets if before else ())
    ]
    return [
        {"kind": kind, "change": words, "share": part, **_totals(result)}
        for kind, words, part, result in rows
    ]


def whatif_summary(study: WhatIf) -> str:
    rows = [(["As it is", ""], study.present)]
    rows += [([words, headline.percent(part)], result) for words, part, result in study.remedies]
    short = study.present.checked.deprivation
    lead = "the deprivation that each change removes" if short else "every need is met already"
    blocks = [[f"{study.case.name}: {lead}"], _table(["Change", "Removes"], rows)]
    if study.fleets:
        fleets = [([f"{sum(_fleet(r).values()):,}", _fleet_words(r)], r) for r in study.fleets]
        blocks += [
            _table(["Vehicles", "Fleet"], fleets) if len(fleets) > 1 else [],
            [_on_the_largest(study.fleets[-1])],
        ]
    method = "Each row is a checked plan. Unless it is proved optimal, a better one may exist."
    return joined([*blocks, note_lines([*study.notes, method])])


def _on_the_largest(result: Result) -> str:
    verdict, fleet = result.checked, counted(sum(_fleet(result).values()), "vehicle")
    if not verdict.deprivation:
        counts = zip(verdict.instance.vehicles.ids, verdict.ledger.fleet_used)
        used = listed(f"{number(count)} {name}" for name, count in counts if count)
        return f"A fleet of {fleet} meets every need. Its plan uses {used}."
    causes = dict.fromkeys(x.partition(":")[0] for x in headline.shortage_by_reason(verdict))
    return f"No fleet that was tried does better than {fleet}. What is left: {listed(causes)}."


def whatif_figure(study: WhatIf) -> "Figure":
    heights = [0.9 + 0.36 * len(study.remedies)] + [3.2] * (len(study.fleets) > 1)
    figure = _figure(8, sum(heights) + 0.3)
    parts = figure.subfigures(len(heights), height_ratios=heights, squeeze=False)[:, 0]
    bars, places = parts[0].subplots(), range(len(study.remedies))
    drawn = bars.barh(places, [100 * each.share for each in study.remedies], color=_COLOUR)
    bars.bar_label(drawn, [headline.percent(each.share) for each in study.remedies], padding=3)
    labels = [fill(each.remedy, 48, max_lines=2) for each in study.remedies]
    bars.set_yticks(places, labels, parse_math=False, fontsize=9)
    bars.invert_yaxis()
    bars.margins(x=0.15)
    bars.set_xlabel("Deprivation removed (%)")
    bars.set_title(study.case.name, loc="left", parse_math=False)
    if len(study.fleets) > 1:
        curve, sizes = parts[1].subplots(), [sum(_fleet(each).values()) for each in study.fleets]
        losses = [each.checked.deprivation for each in study.fleets]
        curve.plot(sizes, losses, "o-", color=_COLOUR, linewidth=1, clip_on=False)
        curve.set(xlabel="Vehicles", ylabel="Deprivation", ylim=(0, None))
        curve.locator_params(axis="x", integer=True)
        curve.grid(alpha=0.3)
    return figure


def _figure(width: float, height: float) -> "Figure":
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), layout="constrained")
