"""A trade-off front as text, JSON, CSV or a chart."""

import csv
from pathlib import Path
from typing import Any

from emlrp.files import whole_file
from emlrp.report.formats import check_target
from emlrp.report.record import dumps
from emlrp.report.summary import table
from emlrp.studies.front import Front
from emlrp.wording import counted, listed, number

SUFFIXES = (".json", ".csv", ".png", ".svg", ".pdf")


def summary(front: Front) -> str:
    if not front:
        finding = "no plan exists" if front.exact else "no plan was found"
        return "\n".join([f"{front.instance.name}: {finding}.", *front.notes])
    claim = "proved complete" if front.exact else "the best found, not proved complete"
    rows = [
        [str(position), number(cost), number(arrival), listed(result.open, most=5)]
        for position, (result, (cost, arrival)) in enumerate(zip(front, front.points), 1)
    ]
    short = front[0].checked.unmet_weight
    return "\n".join(
        [
            f"{front.instance.name}: {counted(len(front), 'plan')} on the front of cost against "
            f"total arrival time, {claim}.",
            *table(["Plan", "Cost", "Total arrival", "Open"], rows, most=len(rows)),
            *([f"Each leaves {number(short)} unmet, by weight times priority."] if short else []),
            f"Method: {front.method}, {front.seconds:.1f} s.",
            *front.notes,
        ]
    )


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
    with whole_file(path) as draft:
        if path.suffix.lower() == ".json":
            draft.write_text(dumps(front_record(front)) + "\n", encoding="utf-8")
        elif path.suffix.lower() == ".csv":
            _write_csv(front, draft)
        else:
            _draw(front, draft)


def _write_csv(front: Front, path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["plan", "cost", "total_arrival", "latest", "depots", "trips"])
        writer.writerows(
            [position, plan.cost, plan.total_arrival, plan.latest, len(plan.open), len(plan.routes)]
            for position, plan in enumerate(front, 1)
        )


def _draw(front: Front, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4.5), layout="constrained")
    axes = figure.subplots()
    costs, arrivals = ([point[axis] for point in front.points] for axis in (0, 1))
    axes.step(costs, arrivals, "o-", where="post", linewidth=1)
    axes.set(xlabel="Cost", ylabel="Total arrival time (minutes, times priority)")
    claim = "proved complete" if front.exact else "best found"
    axes.set_title(f"{counted(len(front), 'plan')}, {claim}", loc="left")
    axes.grid(alpha=0.3)
    figure.savefig(path, dpi=150)
