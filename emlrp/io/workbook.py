"""Workbooks: .xlsx, .xls and .ods."""

import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from emlrp.errors import InputError
from emlrp.instance.cells import UNCALCULATED, MergedNumber, MergedText, Percentage, UnknownFormat
from emlrp.instance.schema import MOST_CELLS
from emlrp.io.cell_formats import Cell, CellFormats, OdsFormats, XlsxFormats
from emlrp.io.grid import Grid
from emlrp.io.text import MOST_BYTES, check_size

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")


class Workbook:
    def __init__(self, path: Path) -> None:
        from python_calamine import CalamineWorkbook

        check_size(path)
        self.path = path
        self._formats = self._guarded(self._read_formats)
        self._book = self._guarded(lambda: CalamineWorkbook.from_path(str(path)))
        self.sheets: list[str] = self._book.sheet_names

    def grid(self, name: str) -> Grid:
        """Return a sheet's cells. Percentages and merged cells have types of their own."""
        from python_calamine import CellError

        source = f"{self.path}, sheet {name}"
        formats = self._formats.of(name) if self._formats else CellFormats()
        height, width = formats.size
        if height * width > MOST_CELLS:  # one stray cell in a far corner would fill the memory
            size = f"{height:,} rows by {width:,} columns"
            raise InputError(f"{source}: spans {size}; the limit is {MOST_CELLS:,} cells")
        merging = self.path.suffix.lower() != ".ods"  # calamine has no merged cells for .ods
        sheet = self._guarded(lambda: self._book.get_sheet_by_name(name, load_merged_cells=merging))
        cells = sheet.to_python(skip_empty_area=False, preserve_errors=True) if sheet.height else []
        rows = [[c.value if isinstance(c, CellError) else c for c in row] for row in cells]
        if self._formats is None:  # in .xls, 0.4 may be shown as 40%
            rows = [[UnknownFormat(c) if _could_be_share(c) else c for c in row] for row in rows]
        for row, column in formats.percentages:
            if row < len(rows) and column < len(rows[row]) and _is_number(rows[row][column]):
                rows[row][column] = Percentage(rows[row][column])
        for row, column in formats.uncalculated:
            rows += [[] for _ in range(row + 1 - len(rows))]
            rows[row] += [""] * (column + 1 - len(rows[row]))
            rows[row][column] = UNCALCULATED
        for first, last in (sheet.merged_cell_ranges or ()) if merging else formats.merged:
            _fill_merged(rows, first, last)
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

    def _read_formats(self) -> XlsxFormats | OdsFormats | None:
        if not zipfile.is_zipfile(self.path):
            return None
        with zipfile.ZipFile(self.path) as archive:
            if sum(part.file_size for part in archive.infolist()) > MOST_BYTES:
                raise InputError(f"{self.path}: is too large once unpacked; the limit is 500 MB")
            if "xl/workbook.xml" in archive.namelist():
                return XlsxFormats(archive)
            return OdsFormats(archive) if "content.xml" in archive.namelist() else None


def _is_number(cell: Any) -> bool:
    return type(cell) in (int, float)


def _could_be_share(cell: Any) -> bool:
    return _is_number(cell) and 0 < cell <= 1


def _fill_merged(rows: list[list[Any]], first: Cell, last: Cell) -> None:
    """Put a merged cell's value in each of its cells. Text, such as a title, goes only down."""
    (top, left), (bottom, right) = first, last
    if top >= len(rows) or left >= len(rows[top]) or rows[top][left] == "":
        return
    value = rows[top][left]
    if isinstance(value, str):
        value, right = MergedText(value) if bottom > top else value, left
    elif _is_number(value):
        value = MergedNumber(value)
    for row in rows[top : bottom + 1]:
        row[left : right + 1] = [value] * len(row[left : right + 1])
