"""A trade-off front as text, JSON, CSV, a chart or a section of the brief."""

import csv
from base64 import b64encode
from io import BytesIO
from pathlib import Path
from typing import Any

from emlrp.errors import InputError
from emlrp.files import whole_file
from emlrp.report.formats import check_target
from emlrp.report.record import dumps
from emlrp.report.summary import table
from emlrp.studies.front import Front
from emlrp.wording import counted, listed, number

SUFFIXES = (".json", ".html", ".csv", ".png", ".svg", ".pdf")
_HEADER = ["Plan", "Cost", "Total arrival", "Open"]


def summary(front: Front) -> str:
    if not front:
        finding = "no plan exists" if front.exact else "no plan was found"
        return "\n".join([f"{front.instance.name}: {finding}.", *front.notes])
    short = front[0].checked.unmet_weight
    return "\n".join(
        [
            f"{front.instance.name}: {_lead(front)}",
            *table(_HEADER, _rows(front), most=len(front)),
            *([f"Each leaves {number(short)} unmet, by weight times priority."] if short else []),
            f"Method: {front.method}, {front.seconds:.1f} s.",
            *front.notes,
        ]
    )


def _lead(front: Front) -> str:
    claim = "proved complete" if front.exact else "the best found, not proved complete"
    return (
        f"{counted(len(front), 'plan')} on the front of cost against total arrival time, {claim}."
    )


def _rows(front: Front) -> list[list[str]]:
    return [
        [str(position), number(cost), number(arrival), listed(result.open, most=5)]
        for position, (result, (cost, arrival)) in enumerate(zip(front, front.points), 1)
    ]


def front_record(front: Front) -> dict[str, Any]:
    return {
        "format": 1,
        "case": front.instance.name,
        "exact": front.exact,
        "method": front.method,
        "stopped_by": front.stopped_by,
        "seconds": round(front.seconds, 3),
        "notes": list(front.notes),
        "points": [result.to_dict() for result in front],
    }


def save(front: Front, path: Path) -> None:
    check_target(path, SUFFIXES, front.instance.sources)
    if path.suffix.lower() == ".html":
        return _write_brief(front, path)
    with whole_file(path) as draft:
        if path.suffix.lower() == ".json":
            draft.write_text(dumps(front_record(front)) + "\n", encoding="utf-8")
        elif path.suffix.lower() == ".csv":
            _write_csv(front, draft)
        else:
            _chart(front).savefig(draft, dpi=150)


def _write_csv(front: Front, path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["plan", "cost", "total_arrival", "latest", "depots", "trips"])
        writer.writerows(
            [position, plan.cost, plan.total_arrival, plan.latest, len(plan.open), len(plan.routes)]
            for position, plan in enumerate(front, 1)
        )


def _write_brief(front: Front, path: Path) -> None:
    from emlrp.report.brief import Section
    from emlrp.report.pages import render

    if not front:
        raise InputError(f"{path}: there is no plan to write")
    drawing = BytesIO()
    _chart(front).savefig(drawing, format="svg")
    chart = b64encode(drawing.getvalue()).decode()
    html = render("front.html", lead=_lead(front), chart=chart, header=_HEADER, rows=_rows(front))
    front[0].save(path, sections=[Section("Cost against arrival time", html)])


def _chart(front: Front) -> Any:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4.5), layout="constrained")
    axes = figure.subplots()
    costs, arrivals = ([point[axis] for point in front.points] for axis in (0, 1))
    axes.step(costs, arrivals, "o-", where="post", linewidth=1)
    axes.set(xlabel="Cost", ylabel="Total arrival time (minutes, times priority)")
    claim = "proved complete" if front.exact else "best found"
    axes.set_title(f"{counted(len(front), 'plan')}, {claim}", loc="left")
    axes.grid(alpha=0.3)
    return figure
