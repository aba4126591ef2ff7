"""The template that `emlrp init` writes: every table and column, with notes and an example."""

import math
from pathlib import Path
from typing import Any

from emlrp.instance.schema import REQUIRED, TABLES, Column
from emlrp.io.bundled import refuse_existing
from emlrp.io.saving import write_tables

_EXAMPLE: dict[str, list[dict[str, Any]]] = {
    "depots": [
        {"id": "Airfield", "lat": 27.90, "lon": 84.50, "open_cost": 400},
        {"id": "School", "lat": 28.02, "lon": 84.71, "open_cost": 150, "capacity": 4000},
    ],
    "sites": [
        {"id": "Upper village", "lat": 28.10, "lon": 84.66, "people": 320, "priority": 2},
        {"id": "River camp", "lat": 27.96, "lon": 84.62, "people": 540},
        {"id": "Ridge", "lat": 28.07, "lon": 84.80, "people": 150, "latest": 240},
    ],
    "vehicles": [{"id": "truck", "capacity": 3000, "count": 2, "speed": 30, "shift": 600}],
    "items": [
        {"id": "water", "weight": 10, "per_person": 0.3},
        {"id": "food", "weight": 15, "per_person": 0.1},
    ],
    "settings": [{}],
}
_GUIDE = (
    "Fill in depots, sites and vehicles. Leave the other sheets empty if you do not need them.",
    "The example rows are invented. Replace them with yours.",
    "A place is lat and lon, or x and y, or its id's own node in roads or travel.",
    "Distances are in km and times in minutes from the start. Use one unit of weight throughout.",
    "To use clock times such as 17:30, give start in the settings sheet: the time of minute 0.",
    "A blank cell takes the default. Then run: emlrp validate FILE, and emlrp solve FILE",
)


def write_template(path: Path) -> None:
    refuse_existing(path)
    write_tables({table: _EXAMPLE.get(table, []) for table in TABLES}, path, template=True)


def add_notes(book: Any) -> None:
    sheet, bold = book.add_worksheet("Notes"), book.add_format({"bold": True})
    sheet.set_column(0, 1, 20)
    sheet.set_column(2, 2, 90)
    sheet.write_column(0, 0, _GUIDE)
    row = len(_GUIDE)
    for table, columns in TABLES.items():
        sheet.write_string(row + 1, 0, table + " (required)" * (table in REQUIRED), bold)
        for row, (name, column) in enumerate(columns.items(), row + 1):  # noqa: B020
            sheet.write_row(row, 1, [name, describe(column)])
        row += 1


def annotate(book: Any, sheet: Any, table: str, grid: list[list[Any]]) -> None:
    """Comments on the headers, lists of choices, and text cells in which 007 stays 007."""
    as_text = book.add_format({"num_format": "@"})
    if table == "settings":
        for row, (name, _) in enumerate(grid[1:], 1):
            sheet.write_comment(row, 0, describe(TABLES[table][name]), {"x_scale": 2})
        return
    for position, name in enumerate(grid[0]):
        column = TABLES[table][name]
        sheet.write_comment(0, position, describe(column), {"x_scale": 2})
        if column.kind == "text":
            sheet.set_column(position, position, 16, as_text)
        if options := column.choices or ("yes", "no") * (column.kind == "flag"):
            sheet.data_validation(
                1, position, 9999, position, {"validate": "list", "source": list(options)}
            )


def describe(column: Column) -> str:
    unit = f", in {column.unit}" if column.unit not in ("", "weight", "volume", "weight/h") else ""
    unit = ", as a clock time or in minutes from the start" if column.moment else unit
    choices = f": {', '.join(column.choices)}" if column.choices else ""
    default = column.default
    if column.required:
        ending = " Required."
    elif isinstance(default, str):
        ending = f" Default: {default}." if default else ""
    elif column.kind == "flag":
        ending = f" Default: {'yes' if default else 'no'}."
    else:
        shown = "unlimited" if math.isinf(default) else f"{default:g}"
        ending = "" if math.isnan(default) else f" Default: {shown}."
    return f"{column.meaning}{unit}{choices}.{ending}"
