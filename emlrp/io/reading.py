"""Recognises what a path holds, and reads it."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from emlrp.errors import InputError
from emlrp.instance import Instance
from emlrp.instance.assumed import rounding_note
from emlrp.instance.headers import table_named
from emlrp.io import (
    classic,
    family_sets,
    map_files,
    routing_sets,
    table_files,
    vrplib_files,
    workbook,
)
from emlrp.io.bundled import bundled_cases
from emlrp.io.containers import Case
from emlrp.io.text import parse_json, read_text, read_toml
from emlrp.wording import suggestion

_MOST_BENCHMARK_CHARACTERS = 30_000_000
_WHAT_A_CASE_IS = "a folder of tables, a workbook, a JSON or TOML case, or a benchmark file"


def read(path: str | os.PathLike[str], rules: str | None = None) -> Instance:
    """Read a case, a benchmark file, or the bundled case of that name if no such path exists.

    `rules` is as in `Instance.with_limits`. An `InputError` lists every problem.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(
            f"read takes a path, not {type(path).__name__}. For tables in code, use "
            "Instance(depots=..., sites=..., vehicles=...)."
        )
    try:
        return _read(_located(Path(path))).with_limits(rules=rules)
    except OSError as error:
        raise InputError(f"{error.filename or path}: cannot be read: {error.strerror}") from error


def from_entries(name: str, entries: Mapping[str, Any]) -> Instance:
    """Tables in code, of which some are files."""
    case = Case(name)
    case.add_entries(entries, Path())
    return case.instance(name)


def _located(path: Path) -> Path:
    if path.exists():
        return path
    cases, name = bundled_cases(), path.as_posix().removeprefix("instances/")
    if name not in cases:
        raise InputError(f"{path}: no such file or folder{suggestion(str(path), cases)}")
    return cases[name]


def _read(path: Path) -> Instance:
    case, name = Case(str(path)), path.resolve().name if path.is_dir() else path.stem
    if (path / "case.toml").is_file():
        return _listed(path / "case.toml", name, read_toml(path / "case.toml"))
    if path.is_dir():
        case.add_folder(path)
    elif path.suffix.lower() in workbook.SUFFIXES:
        case.add_workbook(path)
    elif path.suffix.lower() == ".toml":
        return _listed(
            path, path.resolve().parent.name if name == "case" else name, read_toml(path)
        )
    else:
        return _by_content(path, read_text(path))
    return case.instance(name)


def _listed(path: Path, name: str, entries: Mapping[str, Any]) -> Instance:
    case = Case(str(path))
    case.files.append(path)
    case.add_entries(entries, path.parent)
    if path.name == "case.toml" and not case.tables.keys() & {"roads", "travel"}:
        for file in sorted(path.parent.iterdir()):
            if table_named(map_files.stem_of(file)) == "roads" and file not in case.files:
                case.problems.add(f"{file}: is not used. Add roads = {file.name!r} to {path.name}")
    return case.instance(str(entries.get("name", name)))


def _by_content(path: Path, text: str) -> Instance:
    if text.lstrip()[0] in "{[" or path.suffix.lower() == ".json":
        data = parse_json(path, text)
        if not isinstance(data, dict) or "features" in data or "routes" in data:
            raise InputError(f"{path}: is not a case, which is an object of tables such as depots")
        if "vehicle_capacity" not in data:
            return _listed(path, path.stem, data)
        tables = classic.read_schneider(path, data)
    else:
        tables = _benchmark_tables(path, text)
    instance = _listed(path, path.stem, tables)
    return replace(instance, notes=rounding_note(instance.settings.distance_rule))


def _benchmark_tables(path: Path, text: str) -> classic.Tables:
    if len(text) > _MOST_BENCHMARK_CHARACTERS:
        raise InputError(f"{path}: is too large for a benchmark file; the limit is 30 MB")
    head = "\n".join(text[:2000].splitlines())
    if re.search(r"^\s*(DIMENSION|EDGE_WEIGHT_TYPE)\s*:", head, re.MULTILINE):
        return vrplib_files.read_vrplib(path, text)
    if re.search(r"^\s*VEHICLE\s+NUMBER\s+CAPACITY", head, re.MULTILINE):
        return routing_sets.read_solomon(path, text)
    first = text.lstrip()[:200].splitlines()[0].split()
    if not all(re.fullmatch(r"[-+.\de]+", word) for word in first) or len(first) not in (
        1,
        2,
        4,
        5,
    ):
        one = (
            "holds one table at most"
            if path.suffix.lower() in table_files.SUFFIXES
            else "is not known"
        )
        raise InputError(f"{path}: {one}; a case is {_WHAT_A_CASE_IS}")
    reader = {4: routing_sets.read_cordeau, 5: classic.read_akca}.get(
        len(first), classic.read_prodhon
    )
    lines = classic.number_lines(path, text)
    if routing_sets.is_split_delivery(lines):
        return routing_sets.read_split_delivery(path, lines)
    return (family_sets.reader_for(path, lines) or reader)(path, lines)
