"""Reading a saved answer back."""

from pathlib import Path
from typing import Any

from emlrp.errors import InputError
from emlrp.families import FAMILIES
from emlrp.instance.schema import FORMAT, READABLE_FORMATS
from emlrp.io.text import parse_json, read_text
from emlrp.report.reading.from_json import Reader

__all__ = ["Reader", "open_saved", "saved_family"]


def saved_family(path: Path) -> str | None:
    """The family whose answer a file holds, if it says."""
    record = parse_json(path, read_text(path)) if path.suffix.lower() == ".json" else None
    named = record.get("model") if isinstance(record, dict) else None
    return named if isinstance(named, str) and named in FAMILIES else None


def open_saved(path: Path, family: str) -> tuple[dict[str, Any], Reader]:
    if path.suffix.lower() != ".json":
        raise InputError(f"{path}: a {family} plan is read from .json")
    record = parse_json(path, read_text(path))
    if not isinstance(record, dict) or record.get("model", family) != family:
        raise InputError(f"{path}: is not a {family} plan")
    if str(record.get("format", FORMAT)) not in READABLE_FORMATS:
        raise InputError(f"{path}: format {record['format']!r} needs a newer release of emlrp")
    if record.get("status") in ("infeasible", "unknown"):
        raise InputError(f"{path}: holds no plan: its status is {record['status']}")
    return record, Reader(str(path))
