"""Reads .xlsx, .xls and .ods. Cell formats that calamine omits come from the file's own XML."""

import io
import re
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any
from xml.etree import ElementTree

from emlrp.errors import InputError
from emlrp.instance.cells import UNCALCULATED, MergedNumber, MergedText, Percentage, UnknownFormat
from emlrp.instance.schema import MOST_CELLS, MOST_ROWS
from emlrp.io.grid import Grid
from emlrp.io.text import MOST_BYTES, check_size

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
Cell = tuple[int, int]  # a row and a column, from 0

_FILLED = re.compile(rb'<(?:\w+:)?c\s[^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>')
_FORMULA = re.compile(rb"<(?:\w+:)?c\s([^>]*)>\s*(<(?:\w+:)?f\b.*?)</(?:\w+:)?c>", re.DOTALL)
_VALUE = re.compile(rb"<(?:\w+:)?v>([^<]+)<")
_REFERENCE = re.compile(rb'\br="([A-Z]+)(\d+)"')
_BUILT_IN_PERCENTAGES = ("9", "10")
_ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_ODS_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"


@dataclass
class CellFormats:
    """The cells of one sheet whose values need more than calamine gives."""

    uncalculated: list[Cell] = field(default_factory=list)  # formulas with no true value stored
    percentages: list[Cell] = field(default_factory=list)
    merged: list[tuple[Cell, Cell]] = field(default_factory=list)  # first and last cells; .ods only
    size: Cell = (0, 0)  # the rows and columns up to the last filled cell; .xlsx only


class XlsxFormats:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        book, links = (
            ElementTree.fromstring(archive.read(part))
            for part in ("xl/workbook.xml", "xl/_rels/workbook.xml.rels")
        )
        target = {link.get("Id"): PurePosixPath("/xl", link.get("Target", "")) for link in links}
        self._parts = {
            sheet.get("name", ""): archive.read(str(target[link]).lstrip("/"))
            for sheet in book.iterfind(".//{*}sheet")
            for key, link in sheet.items()
            if key.endswith("}id")
        }
        # A program that writes formulas but cannot calculate them sets this, and stores 0.
        asks = (calculation.get("fullCalcOnLoad") for calculation in book.iterfind("{*}calcPr"))
        self._never_calculated = any(answer in ("1", "true") for answer in asks)
        styled = "xl/styles.xml" in archive.namelist()
        self._percent_styles = _percent_styles(archive.read("xl/styles.xml")) if styled else []

    def of(self, sheet: str) -> CellFormats:
        """Return a sheet's size, its percentage cells and its formulas that have no value."""
        part, formats = self._parts.get(sheet, b""), CellFormats()
        if cells := _FILLED.findall(part):
            letters, rows = zip(*cells)
            formats.size = max(map(int, rows)), max(map(_column, set(letters)))
        formulas = _FORMULA.findall(part) if re.search(rb"[<:]f[ >/]", part) else []
        formats.uncalculated = _cells([tag for tag, body in formulas if self._unknown(tag, body)])
        if self._percent_styles:
            styles = "|".join(map(str, self._percent_styles)).encode()
            tags = re.findall(rb'<(?:\w+:)?c\s(?=[^>]*\bs="(?:%b)")([^>]*)(?<!/)>' % styles, part)
            formats.percentages = _cells(tags)
        return formats

    def _unknown(self, tag: bytes, body: bytes) -> bool:
        value = _VALUE.search(body)
        if self._never_calculated:
            return value is None or value[1] == b"0"
        return value is None and b't="str"' not in tag


class OdsFormats:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        content = archive.read("content.xml")
        self._sheets: dict[str, CellFormats] = {}
        if not re.search(rb'-spanned=|:formula=|"percentage"', content):
            return
        formats, row = CellFormats(), 0
        for _, element in ElementTree.iterparse(io.BytesIO(content)):
            if element.tag == f"{_ODS_TABLE}table-row":
                repeats = _count(element, "rows-repeated")
                _add_ods_row(formats, element, range(row, min(row + repeats, MOST_ROWS)))
                row += repeats
                element.clear()
            elif element.tag == f"{_ODS_TABLE}table":
                self._sheets[element.get(f"{_ODS_TABLE}name", "")] = formats
                formats, row = CellFormats(), 0

    def of(self, sheet: str) -> CellFormats:
        """Return what the file says of the formats of a sheet's cells."""
        return self._sheets.get(sheet, CellFormats())


def _add_ods_row(formats: CellFormats, cells: ElementTree.Element, rows: range) -> None:
    column = 0
    for cell in cells:
        repeats, kind = _count(cell, "columns-repeated"), cell.get(_ODS_TYPE)
        height, width = _count(cell, "rows-spanned"), _count(cell, "columns-spanned")
        if height * width > 1:
            formats.merged.append(
                ((rows.start, column), (rows.start + height - 1, column + width - 1))
            )
        if kind == "percentage":
            formats.percentages += ((row, column + n) for row in rows for n in range(repeats))
        elif kind is None and not len(cell) and cell.get(f"{_ODS_TABLE}formula"):
            formats.uncalculated.append((rows.start, column))
        column += repeats


def _count(element: ElementTree.Element, what: str) -> int:
    return int(element.get(f"{_ODS_TABLE}number-{what}", 1))


def _percent_styles(part: bytes) -> list[int]:
    """Return the styles that show a number times 100. A quoted or escaped % does not."""
    styles = ElementTree.fromstring(part)
    own = [
        each.get("numFmtId")
        for each in styles.iterfind("{*}numFmts/{*}numFmt")
        if "%" in re.sub(r'"[^"]*"|[\\_*].', "", each.get("formatCode", ""))
    ]
    return [
        number
        for number, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
        if style.get("numFmtId") in (*_BUILT_IN_PERCENTAGES, *own)
    ]


def _cells(tags: list[bytes]) -> list[Cell]:
    references = map(_REFERENCE.search, tags)
    return [(int(at[2]) - 1, _column(at[1]) - 1) for at in references if at]


def _column(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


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
