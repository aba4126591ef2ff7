"""A trade-off front as text, JSON, CSV or a chart."""

from pathlib import Path
from typing import Any

from emlrp.errors import InputError
from emlrp.files import whole_file
from emlrp.report.formats import check_suits, check_target
from emlrp.report.record import FORMAT, dumps
from emlrp.report.summary import table
from emlrp.report.tables import Table, write_table
from emlrp.report.units import Units, with_unit
from emlrp.studies.front import Front, weight_delivered
from emlrp.wording import counted, listed, number

_MOST_NUMBERED = 25
_HEADINGS = {"total_arrival": "Total arrival"}
_UNITS = {"total_arrival": "minutes, times priority", "deprivation": "0 if all need is met"}


def summary(front: Front) -> str:
    """Return the front as text for a terminal."""
    if not front:
        finding = "no plan exists" if front.exact else "no plan was found"
        return "\n".join([f"{front.instance.name}: {finding}.", *front.notes])
    short = front[0].checked.deprivation * (not trades_deprivation(front))
    return "\n".join(
        [
            f"{front.instance.name}: {_lead(front)}",
            *table(_header(front), _rows(front), most=len(front)),
            *([f"Not all need is met: plan 1 has a deprivation of {short:.4f}."] if short else []),
            f"Method: {front.method}, {front.seconds:.1f} s.",
            *front.notes,
        ]
    )


def _lead(front: Front) -> str:
    claim = "proved complete" if front.exact else "the best found, not proved complete"
    return f"{counted(len(front), 'plan')} on the front of {title(front)}, {claim}."


def title(front: Front) -> str:
    """Return what is traded, as `cost against deprivation`."""
    return " against ".join(axis.name for axis in front.axes)


def trades_deprivation(front: Front) -> bool:
    """Tell whether the second axis is deprivation."""
    return front.axes[1].key == "deprivation"


def _header(front: Front) -> list[str]:
    axes = (_HEADINGS.get(axis.key, axis.name.capitalize()) for axis in front.axes)
    return ["Plan", *axes, *["Sites with nothing"] * trades_deprivation(front), "Open"]


def _rows(front: Front) -> list[list[str]]:
    rows = []
    for position, (result, (first, second)) in enumerate(zip(front, front.points), 1):
        cells = [number(second)]
        if trades_deprivation(front):
            cells = [f"{second:.4f}", number(result.checked.sites_with_nothing)]
        rows.append([str(position), number(first), *cells, listed(result.open, most=5)])
    return rows


def front_record(front: Front) -> dict[str, Any]:
    """Return the front, with each plan's full record, as JSON values."""
    return {
        "format": FORMAT,
        "case": front.instance.name,
        "axes": [axis.key for axis in front.axes],
        "exact": front.exact,
        "method": front.method,
        "stopped_by": front.stopped_by,
        "seconds": round(front.seconds, 3),
        "notes": list(front.notes),
        "points": [
            result.to_dict() | {"weight_delivered": weight_delivered(result.checked)}
            for result in front
        ],
    }


def save(front: Front, path: Path) -> None:
    """Write the format that the name ends in. Raises `InputError` if it cannot be written."""
    check_target(path, front.suffixes, front.instance.sources)
    check_suits(path.with_suffix(".csv"), front.instance)
    if path.suffix.lower() == ".html" and not front:
        raise InputError(f"{path}: there is no plan to write")
    with whole_file(path) as draft:
        if path.suffix.lower() == ".html":
            from emlrp.report.brief.front import page

            draft.write_text(page(front), encoding="utf-8")
        elif path.suffix.lower() == ".json":
            draft.write_text(dumps(front.to_dict()) + "\n", encoding="utf-8")
        elif path.suffix.lower() == ".csv":
            write_table(front.table(), draft)
        else:
            from emlrp.report.fonts import save_figure

            save_figure(chart(front), draft, dpi=150)


def points_table(front: Front) -> Table:
    """Return a row of totals for each routing plan."""
    rows = []
    for position, result in enumerate(front, 1):
        plan, counts = result.checked, (len(result.open), len(result.checked.ledger.trips))
        short = plan.deprivation, plan.sites_with_nothing, weight_delivered(plan)
        rows.append(
            [position, front.cost_of(plan), plan.total_arrival, plan.latest, *counts, *short]
        )
    shortage = ["deprivation", "sites_with_nothing", "weight_delivered"]
    return Table(["plan", "cost", "total_arrival", "latest", "depots", "trips", *shortage], rows)


def chart(front: Front) -> Any:
    """Return a Matplotlib figure of the points, numbered as the plans are."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4.5), layout="constrained")
    axes = figure.subplots()
    values = [[point[axis] for point in front.points] for axis in range(len(front.axes))]
    own = Units.of(front.instance)
    units = _UNITS | {"cost": own.currency, "weight_delivered": own.weight_unit}
    labels = [with_unit(axis.name.capitalize(), units.get(axis.key, "")) for axis in front.axes]
    if len(values) == 2:
        axes.step(*values, "o-", where="post", linewidth=1)
    else:
        figure.colorbar(axes.scatter(values[0], values[1], c=values[2], zorder=3), label=labels[2])
    for position in range(0, len(front), 1 + len(front) // _MOST_NUMBERED):
        at = values[0][position], values[1][position]
        axes.annotate(str(position + 1), at, (6, 5), textcoords="offset points", fontsize=9)
    axes.set_xlabel(labels[0], parse_math=False)
    axes.set_ylabel(labels[1], parse_math=False)
    claim = "proved complete" if front.exact else "best found"
    axes.set_title(f"{counted(len(front), 'plan')}, {claim}", loc="left")
    axes.grid(alpha=0.3)
    return figure
