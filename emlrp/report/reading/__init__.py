"""Reading a plan back: a saved result, an edited workbook or a typed table of stops."""

from pathlib import Path
from typing import Any

from emlrp.errors import InputError
from emlrp.instance import Instance
from emlrp.io import workbook
from emlrp.io.text import parse_json, read_text
from emlrp.plan import Plan
from emlrp.report.reading.from_json import from_record
from emlrp.report.reading.from_sheets import from_csv, from_workbook
from emlrp.report.reading.saved import Saved

__all__ = ["Saved", "read_plan", "read_saved"]


def read_plan(path: str | Path | dict[str, Any], instance: Instance | None = None) -> Plan:
    """The decisions in a JSON file or record or, given their case, in a workbook or CSV file."""
    if isinstance(path, dict):
        return from_record(path, "the plan", instance).plan
    return read_saved(path, instance).plan


def read_saved(path: str | Path, instance: Instance | None = None) -> Saved:
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix in (".html", ".geojson", ".png", ".svg", ".pdf"):
        raise InputError(f"{path}: is for looking at. A plan is read from .json, .xlsx or .csv.")
    if suffix not in workbook.SUFFIXES:
        text = read_text(path)
        if suffix == ".json" or text.lstrip().startswith("{"):
            return from_record(parse_json(path, text), str(path), instance)
    if instance is None:
        raise InputError(f"{path}: a table of stops needs its case: read_plan(path, instance)")
    return (from_workbook if suffix in workbook.SUFFIXES else from_csv)(path, instance)
