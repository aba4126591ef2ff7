"""The containers of a case: a folder, a workbook, or a JSON or TOML file that lists tables."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any

from emlrp.errors import InputError
from emlrp.instance import Instance
from emlrp.instance.build import build
from emlrp.instance.cells import text_of, writable
from emlrp.instance.headers import squeeze, table_named
from emlrp.instance.matrices import is_matrix
from emlrp.instance.problems import Problems
from emlrp.instance.qualifiers import suggests_limit
from emlrp.instance.schema import READABLE_FORMATS, TABLES
from emlrp.instance.sheet import Sheet
from emlrp.io import map_files, table_files
from emlrp.io.grid import Layout, as_sheet
from emlrp.io.recipe import Recipe
from emlrp.io.road_files import with_barred
from emlrp.io.workbook import Workbook
from emlrp.wording import listed


class Case:
    """Gathers tables from their files. One that cannot be read does not hide the others' faults."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.problems = Problems()
        self.files: list[Path] = []
        self.tables: dict[str, Any] = {}
        self._implied: dict[str, Sheet] = {}

    def instance(self, name: str) -> Instance:
        tables = self._implied | self.tables
        if "nodes" in self._implied and isinstance(self.tables.get("nodes"), Sheet):
            tables["nodes"] = with_barred(self.tables["nodes"], self._implied["nodes"])
        built = build(self.source, tables, self.problems)
        return replace(
            built, name=writable(name), sources=tuple(file.resolve() for file in self.files)
        )

    def add_folder(self, folder: Path) -> None:
        files = [
            file
            for file in sorted(folder.iterdir())
            if file.suffix.lower() in table_files.SUFFIXES and file.name[0] not in ".~"
        ]
        for file, table in map_files.tables_of(files).items():
            self.files.append(file)
            reading = partial(table_files.read_table, file, Layout(table))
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
        book = Workbook(path)

        def sheet(name: str, table: str) -> dict[str, Sheet]:
            return {table: as_sheet(book.grid(name), Layout(table))}

        self.files.append(path)
        for name in book.sheets:
            if table := table_named(name):
                self._add(table, f"sheet {name}", partial(sheet, name, table), path.parent)
        self._pass_over({name: name for name in book.sheets}, "sheet")

    def add_entries(self, entries: Mapping[str, Any], folder: Path) -> None:
        """Each entry is a table itself, a file's name, or a recipe for reading a file."""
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
        """A misspelt table would take its rules with it, so it is an error."""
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
