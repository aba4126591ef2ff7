"""Workbooks: .xlsx, .xls and .ods."""

import re
import zipfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any
from xml.etree import ElementTree

from emlrp.errors import InputError
from emlrp.instance.schema import MOST_CELLS
from emlrp.io.grid import Grid
from emlrp.io.text import MOST_BYTES, check_size

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
_FILLED = re.compile(rb'<(?:\w+:)?c\s[^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>')
_FORMULA = re.compile(rb"<(?:\w+:)?c\s([^>]*)>\s*(<(?:\w+:)?f\b.*?)</(?:\w+:)?c>", re.DOTALL)
_VALUE = re.compile(rb"<(?:\w+:)?v>([^<]+)<")


class Workbook:
    def __init__(self, path: Path) -> None:
        from python_calamine import CalamineWorkbook

        check_size(path)
        self.path = path
        self._parts = self._guarded(self._sheet_parts)
        self._book = self._guarded(lambda: CalamineWorkbook.from_path(str(path)))
        self.sheets: list[str] = self._book.sheet_names

    def grid(self, name: str) -> Grid:
        from python_calamine import CellError

        source, part = f"{self.path}, sheet {name}", self._parts.get(name, b"")
        _refuse_vast(source, part)
        merging = self.path.suffix.lower() != ".ods"  # calamine refuses to look there
        sheet = self._guarded(lambda: self._book.get_sheet_by_name(name, load_merged_cells=merging))
        cells = sheet.to_python(skip_empty_area=False, preserve_errors=True) if sheet.height else []
        rows = [[c.value if isinstance(c, CellError) else c for c in row] for row in cells]
        for (top, left), (bottom, _) in (sheet.merged_cell_ranges or ()) if merging else ():
            if bottom < len(rows) and left < len(rows[top]) and isinstance(rows[top][left], str):
                for below in rows[top : bottom + 1]:  # a name merged down several rows is in each
                    below[left] = rows[top][left]
        for row, column in _uncalculated(part):
            rows += [[] for _ in range(row + 1 - len(rows))]
            rows[row] += [""] * (column + 1 - len(rows[row]))
            rows[row][column] = "#NOT-CALCULATED!"
        return Grid(source, rows)

    def _guarded(self, action: Callable[[], Any]) -> Any:
        try:
            return action()
        except InputError:
            raise
        except Exception as error:  # each library on the way has errors of its own
            cause = (
                f"cannot be read as a workbook ({error}); is it cut off, or locked by a password?"
            )
            raise InputError(f"{self.path}: {cause}") from error

    def _sheet_parts(self) -> dict[str, bytes]:
        """The XML of each sheet of an .xlsx file."""
        if not zipfile.is_zipfile(self.path):
            return {}
        with zipfile.ZipFile(self.path) as archive:
            if sum(part.file_size for part in archive.infolist()) > MOST_BYTES:
                raise InputError(f"{self.path}: is too large once unpacked; the limit is 500 MB")
            if "xl/workbook.xml" not in archive.namelist():
                return {}
            book, links = (
                ElementTree.fromstring(archive.read(part))
                for part in ("xl/workbook.xml", "xl/_rels/workbook.xml.rels")
            )
            target = {
                link.get("Id"): PurePosixPath("/xl", link.get("Target", "")) for link in links
            }
            return {
                sheet.get("name", ""): archive.read(str(target[link]).lstrip("/"))
                for sheet in book.iterfind(".//{*}sheet")
                for key, link in sheet.items()
                if key.endswith("}id")
            }


def _uncalculated(part: bytes) -> list[tuple[int, int]]:
    """The cells whose formulas have no stored value, which calamine reads as blank."""
    formulas = _FORMULA.findall(part) if re.search(rb"[<:]f[ >/]", part) else []
    places = [
        re.search(rb'\br="([A-Z]+)(\d+)"', tag)
        for tag, content in formulas
        if not _VALUE.search(content) and b't="str"' not in tag
    ]
    return [(int(at[2]) - 1, _column(at[1]) - 1) for at in places if at]


def _refuse_vast(source: str, part: bytes) -> None:
    """One stray cell in a far corner would make a grid that no memory holds."""
    if cells := _FILLED.findall(part):
        letters, rows = zip(*cells)
        width, height = max(map(_column, set(letters))), max(map(int, rows))
        if width * height > MOST_CELLS:
            size = f"{height:,} rows by {width:,} columns"
            raise InputError(f"{source}: spans {size}; the limit is {MOST_CELLS:,} cells")


def _column(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
