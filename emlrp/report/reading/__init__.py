"""Reading a plan back: a saved result, an edited workbook, a table of stops or a .sol file."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from emlrp.errors import InputError
from emlrp.instance import Instance
from emlrp.io import workbook
from emlrp.io.text import parse_json, read_text
from emlrp.plan import Plan
from emlrp.report.reading.from_json import SavedPlan, from_record
from emlrp.report.reading.from_sheets import from_csv, from_frames, from_workbook
from emlrp.report.reading.from_solution import from_solution, is_solution

if TYPE_CHECKING:
    from pandas import DataFrame

__all__ = ["SavedPlan", "read_plan", "read_saved"]


def read_plan(
    path: "str | Path | dict[str, Any] | DataFrame", instance: Instance | None = None
) -> Plan:
    """Read the decisions of a plan.

    Args:
        path: A JSON file or record. Given the case, also a workbook, a CSV file of stops, a VRPLIB
            `.sol` file, all that `Result.frames()` gives, or its frame of stops alone.
        instance: The plan's case.

    Returns:
        The plan, which is not yet checked.

    Raises:
        InputError: The plan cannot be read. It lists every problem.
    """
    frames = path if isinstance(path, dict) else {"stops": path}
    if hasattr(frames.get("stops"), "columns"):
        if instance is None:
            raise InputError("a frame of stops needs its case: read_plan(frame, instance)")
        return from_frames(frames, instance).plan
    if isinstance(path, dict):
        return from_record(path, "the plan", instance).plan
    return read_saved(path, instance).plan


def read_saved(path: str | Path, instance: Instance | None = None) -> SavedPlan:
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix in (".html", ".geojson", ".png", ".svg", ".pdf"):
        raise InputError(
            f"{path}: is for looking at. A plan is read from .json, .xlsx, .csv or .sol."
        )
    if suffix not in workbook.SUFFIXES:
        text = read_text(path)
        if suffix == ".json" or text.lstrip().startswith("{"):
            return from_record(parse_json(path, text), str(path), instance)
    if instance is None:
        raise InputError(f"{path}: a table of stops needs its case: read_plan(path, instance)")
    if suffix not in workbook.SUFFIXES and (suffix == ".sol" or is_solution(text)):
        return from_solution(text, str(path), instance)
    return (from_workbook if suffix in workbook.SUFFIXES else from_csv)(path, instance)
