"""Reads a case: a folder, a workbook, a JSON or TOML file of tables, or a benchmark file."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any

from emlrp.errors import InputError
from emlrp.instance import Instance
from emlrp.instance.build import build, rounding_note
from emlrp.instance.cells import text_of, writable
from emlrp.instance.gather import is_matrix
from emlrp.instance.headers import squeeze, suggests_limit, table_named
from emlrp.instance.problems import Problems
from emlrp.instance.schema import READABLE_FORMATS, TABLES
from emlrp.instance.sheet import Sheet
from emlrp.io import benchmarks, map_files, table_files, vrplib_files, workbook
from emlrp.io.bundled import bundled_cases
from emlrp.io.grid import TableHints, as_sheet
from emlrp.io.recipe import Recipe
from emlrp.io.table_files import with_through
from emlrp.io.text import parse_json, read_text, read_toml
from emlrp.io.workbook import Workbook
from emlrp.wording import listed, suggestion

_MOST_BENCHMARK_CHARACTERS = 30_000_000
_WHAT_A_CASE_IS = "a folder of tables, a workbook, a JSON or TOML case, or a benchmark file"


def read(path: str | os.PathLike[str], rules: str | None = None) -> Instance:
    """Read and validate a case.

    Args:
        path: A folder, workbook, JSON or TOML case, or benchmark file. If no such path exists, it
            is taken as the name of a bundled case.
        rules: A set of rules to apply, as in `Instance.with_limits`.

    Returns:
        The `Instance`.

    Raises:
        InputError: The case cannot be read or is faulty. It lists every problem.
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
    """Build an instance from tables given in code, some of which are files."""
    case = CaseReader(name)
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
    case, name = CaseReader(str(path)), path.resolve().name if path.is_dir() else path.stem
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
    case = CaseReader(str(path))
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
        tables = benchmarks.read_schneider(path, data)
    else:
        tables = _benchmark_tables(path, text)
    instance = _listed(path, path.stem, tables)
    return replace(instance, notes=rounding_note(instance.settings.distance_rule))


def _benchmark_tables(path: Path, text: str) -> benchmarks.Tables:
    if len(text) > _MOST_BENCHMARK_CHARACTERS:
        raise InputError(f"{path}: is too large for a benchmark file; the limit is 30 MB")
    head = "\n".join(text[:2000].splitlines())
    if re.search(r"^\s*(DIMENSION|EDGE_WEIGHT_TYPE)\s*:", head, re.MULTILINE):
        return vrplib_files.read_vrplib(path, text)
    if re.search(r"^\s*VEHICLE\s+NUMBER\s+CAPACITY", head, re.MULTILINE):
        return benchmarks.read_solomon(path, text)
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
    reader = {4: benchmarks.read_cordeau, 5: benchmarks.read_akca}.get(
        len(first), benchmarks.read_prodhon
    )
    lines = benchmarks.number_lines(path, text)
    if benchmarks.is_split_delivery(lines):
        return benchmarks.read_split_delivery(path, lines)
    return (benchmarks.reader_for(path, lines) or reader)(path, lines)


class CaseReader:
    """Gathers a case's tables from their files, and collects every table's faults."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.problems = Problems()
        self.files: list[Path] = []
        self.tables: dict[str, Any] = {}
        self._implied: dict[str, Sheet] = {}

    def instance(self, name: str) -> Instance:
        """Build the case from the tables read so far. Raises `InputError` with every problem."""
        tables = self._implied | self.tables
        if "nodes" in self._implied and isinstance(self.tables.get("nodes"), Sheet):
            tables["nodes"] = with_through(self.tables["nodes"], self._implied["nodes"])
        built = build(self.source, tables, self.problems)
        return replace(
            built, name=writable(name), sources=tuple(file.resolve() for file in self.files)
        )

    def add_folder(self, folder: Path) -> None:
        """Read each file of a folder that stands for a table."""
        files = [
            file
            for file in sorted(folder.iterdir())
            if file.suffix.lower() in table_files.SUFFIXES and file.name[0] not in ".~"
        ]
        for file, table in map_files.tables_of(files).items():
            self.files.append(file)
            reading = partial(table_files.read_table, file, TableHints(table))
            self._add(table, str(file), reading, folder)
        unused = [file for file in files if file not in self.files]
        unused = [file for file in unused if not self.refuse_unused_map(file)]
        self._pass_over({f.name: f.stem for f in unused if f.suffix.lower() != ".json"}, "file")

    def refuse_unused_map(self, file: Path) -> bool:
        """Report a file that seems to hold roads or closures, and return whether it does."""
        if fault := map_files.unused_fault(file):
            self.problems.add(fault)
        return bool(fault)

    def add_workbook(self, path: Path) -> None:
        """Read each sheet of a workbook that is named after a table."""
        book = Workbook(path)

        def sheet(name: str, table: str) -> dict[str, Sheet]:
            return {table: as_sheet(book.grid(name), TableHints(table))}

        self.files.append(path)
        for name in book.sheets:
            if table := table_named(name):
                self._add(table, f"sheet {name}", partial(sheet, name, table), path.parent)
        self._pass_over({name: name for name in book.sheets}, "sheet")

    def add_entries(self, entries: Mapping[str, Any], folder: Path) -> None:
        """Add each entry: a table itself, a file's name, or a recipe for reading a file."""
        for key, entry in entries.items():
            table = table_named(key)
            if key == "format":
                if text_of(entry) not in READABLE_FORMATS:
                    raise InputError(f"{self.source}: format {entry!r} needs a newer emlrp")
                self.problems.saved, self.problems.format = True, int(text_of(entry))
            elif key in ("note", "notes", "description"):
                self.problems.notes += map(str, entry if isinstance(entry, list) else [entry])
            elif table == "travel" and is_matrix(entry):
                self.tables[key] = entry
            elif table and isinstance(entry, str | os.PathLike | dict | list):
                self._add(table, key, partial(self._entry, table, entry, folder), folder)
            elif key != "name":
                self.tables[key] = entry

    def _entry(self, table: str, entry: Any, folder: Path) -> dict[str, Sheet]:
        source = f"{self.source}, {table}"
        if isinstance(entry, str | os.PathLike):
            entry = {"file": os.fspath(entry)}
        if not isinstance(entry, dict) or not entry.keys() & {"file", "columns", "where"}:
            return {table: Sheet.of(source, entry)}
        if "file" not in entry:
            raise InputError(f"{source}: names no file")
        recipe = Recipe.of(source, table, entry)
        self.files.append(folder / recipe.file)
        sheets = table_files.read_table(folder / recipe.file, recipe.layout)
        return sheets | {table: recipe.apply(sheets[table])}

    def _add(
        self, table: str, label: str, reading: Callable[[], dict[str, Sheet]], folder: Path
    ) -> None:
        if table in self.tables:
            self.problems.add(f"{self.source}: {label} gives the {table} table a second time")
            return
        try:
            sheets = reading()
            self.tables[table], outlines = map_files.with_outlines(sheets.pop(table), table, folder)
            self.files += outlines
            self._implied |= sheets
        except InputError as error:
            self.tables[table] = error

    def _pass_over(self, stems: Mapping[str, str], kind: str) -> None:
        """Note the unused files or sheets. One that looks like a table or a limit is an error."""
        absent = {squeeze(table): table for table in TABLES if table not in self.tables}
        unused = []
        for name, stem in stems.items():
            if table_named(stem) or squeeze(stem) in table_files.PROSE:
                continue
            if close := get_close_matches(squeeze(stem), absent, 1, 0.8):
                hint = f"did you mean {absent[close[0]]!r}?"
                self.problems.add(f"{self.source}: the {kind} {name!r} is not a table ({hint})")
            elif suggests_limit(stem):
                self.problems.add(
                    f"{self.source}: the {kind} {name!r} is not a table, so a plan would ignore its"
                    " limits or closures. Put them in the tables, or start its name with 'note'"
                )
            else:
                unused.append(name)
        if unused:
            self.problems.note(f"{self.source}: {kind}s not used: {listed(unused)}.")
