"""Reads cells as ids, flags, choices, numbers and angles, however people spell them."""

import math
import re
import unicodedata
from collections.abc import Iterable
from datetime import timedelta
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emlrp.instance.parts import Floats
from emlrp.instance.problems import quoted

ERROR_CELL = re.compile(r"#N/A|#NAME\?|#[A-Z][A-Z/0_-]+!|E(rr|RR):\d+")
UNCALCULATED = "#NOT-CALCULATED!"
UNCALCULATED_CAUSE = (
    "is a formula that was never calculated; open the workbook, recalculate it and save it"
)
_MANY = 100  # above this many cells, each distinct text is read only once
_FLAGS = {
    **dict.fromkeys(["true", "yes", "y", "t", "1", "1.0", "on", "是"], 1.0),
    **dict.fromkeys(["false", "no", "n", "f", "0", "0.0", "off", "否"], 0.0),
    "": math.nan,
}
_CHOICES = {
    "open": ["opened", "passable", "开放", "開放", "开", "開", "通行"],
    "closed": ["close", "blocked", "impassable", "关闭", "關閉", "中断", "中斷"],
    "slowed": ["slow", "缓行", "緩行"],
    "candidate": ["候选", "候選", "备选", "備選"],
    "t": ["tonne", "tonnes", "mt"],
    "lb": ["lbs"],
    "point": ["."],
    "comma": [","],
}
_UNLIMITED = {"unlimited", "inf", "infinity", "∞", "no limit", "不限", "无限", "無限"}
_GROUPED = r"[1-9]\d{0,2}(?:G\d{3})+|[1-9]\d?(?:G\d\d)+G\d{3}"  # the second is Indian grouping
_WRITTEN = {
    mark: re.compile(
        rf"[+-]?(?=[.,]?\d)(?:\d*|{_GROUPED.replace('G', group)})(?:[{mark}]\d*)?(?:e[+-]?\d+)?"
    )
    for mark, group in ((".", "[, ']"), (",", "[. ']"))
}
_PLAIN = re.compile(r"-?[0-9]+(\.[0-9]*)?")

SURROGATE = re.compile("[\ud800-\udfff]")


class Percentage(float):
    """A workbook's cell that is shown as a percentage: it holds 0.4 and shows 40%."""


class UnknownFormat(float):
    """A workbook's cell that may or may not be shown as a percentage."""


class MergedNumber(float):
    """A number in a cell that is merged over several rows or columns."""


class MergedText(str):
    """Text in a cell that is merged over several rows."""


def text_of(cell: Any) -> str:
    """Return a cell as text: "" for a blank, and "12" for a spreadsheet's 12.0."""
    if isinstance(cell, str):
        text = cell.strip()
        if text.isascii():
            return text
        return unicodedata.normalize("NFC", text).replace("\xa0", " ").strip("\u200b\ufeff ")
    if isinstance(cell, float | np.floating):
        return "" if math.isnan(cell) else str(int(cell)) if cell.is_integer() else str(cell)
    if isinstance(cell, list | tuple | set | np.ndarray):
        return ";".join(map(text_of, cell)) or "none"
    if isinstance(cell, np.timedelta64 | np.datetime64) and np.isnat(cell):
        return ""
    return "" if cell is None or type(cell).__name__ in ("NAType", "NaTType") else str(cell)


def texts(cells: Any) -> NDArray[Any]:
    """Return each cell's text, in an array of objects."""
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "iu" and cells.ndim == 1:
        return np.array(list(map(str, cells.tolist())), object)
    listed = cells.tolist() if isinstance(cells, np.ndarray) and cells.dtype.kind != "M" else cells
    if len(listed := list(listed)) > _MANY and set(map(type, listed)) == {str}:
        changed = {cell: text for cell in set(listed) if (text := text_of(cell)) != cell}
        return np.array(list(map(changed.get, listed, listed)) if changed else listed, object)
    return np.array([text_of(cell) for cell in listed], object)


def writable(text: str) -> str:
    """Replace lone surrogates, as in a file name that is not UTF-8, which no file can hold."""
    return SURROGATE.sub("\ufffd", text)


def has_durations(cells: Any) -> bool:
    """Return whether any cell holds a duration object, as a spreadsheet or a frame may."""
    if isinstance(cells, np.ndarray) and cells.dtype != object:
        return cells.dtype.kind == "m"
    return any(issubclass(kind, timedelta | np.timedelta64) for kind in set(map(type, cells)))


def in_minutes(cells: Any, scale: float) -> list[Any]:
    """Return the cells with each duration as a number of units that are `scale` minutes long."""
    minute = np.timedelta64(60, "s")
    return [
        float(cell / minute) / scale if isinstance(cell, timedelta | np.timedelta64) else cell
        for cell in cells
    ]


def mostly_numbers(cells: Any) -> bool:
    """Tell whether more of the filled cells are numbers than are not."""
    values, faults = numbers(cells, "any")
    return int((~np.isnan(values)).sum()) > len(faults)


def flags(cells: Any) -> tuple[Floats, dict[int, str]]:
    """Return 1 for yes, 0 for no and otherwise NaN, with the fault of each unreadable row."""
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "bif" and np.isin(cells, (0, 1)).all():
        return cells.astype(float), {}
    words = texts(cells)
    meant = {word: _FLAGS.get(_tidy(word), -1) for word in set(words)}
    values = np.array(list(map(meant.get, words)), float)
    faults = {int(r): f"{quoted(words[r])} is not yes or no" for r in np.flatnonzero(values < 0)}
    return np.where(values < 0, np.nan, values), faults


def choices(cells: Any, allowed: tuple[str, ...]) -> tuple[NDArray[Any], dict[int, str]]:
    """Return the allowed word that each cell means, with the fault of each row that means none."""
    meanings = {word: c for c in ("", *allowed) for word in (c, *_CHOICES.get(c, ()))}
    words = texts(cells)
    meant = {word: meanings.get(_tidy(word)) for word in set(words)}
    faults = {
        row: f"{quoted(word)} is not one of {', '.join(allowed)}"
        for row, word in enumerate(words)
        if meant[word] is None
    }
    return np.array([meant[word] or "" for word in words], object), faults


def decimal_marks(cells: Iterable[Any]) -> set[str]:
    """Return the decimal marks that the cells show for certain: 1,5 does, and 1,250 does not."""
    marks: set[str] = set()
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "fiub":
        return marks
    for text in {cell for cell in cells if isinstance(cell, str) and ("." in cell or "," in cell)}:
        if "." in marks and "," not in text and text.count(".") == 1:
            continue
        readings = _readings(_tidy(text).removesuffix("%").strip())
        if len(readings) == 1:
            marks.update(readings)
    return marks


def numbers(cells: Any, mark: str, percent: bool = False) -> tuple[Floats, dict[int, str]]:
    """Return the values, with NaN where blank or faulty, and the faults by row.

    `mark` is the decimal mark by which to read 1,250 and 1.250. It is "." or ","; "" if unknown;
    "?" if unknown but a point is decimal; or "any" if both are. The prefix "whole" says that the
    cells count things, so that 1250 is preferred to 1.25.
    """
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "fiu" and cells.ndim == 1:
        return cells.astype(float), {}
    values, faults = np.full(len(cells), np.nan), {}
    plain_point = mark in (".", "?", "any")
    for row, cell in enumerate(cells):
        try:
            if type(cell) is str and plain_point and _PLAIN.fullmatch(cell):
                values[row] = float(cell)
            else:
                values[row] = cell if type(cell) in (int, float) else _number(cell, mark, percent)
        except _Unclear as fault:
            faults[row] = f"{quoted(cell)} {fault}"
        except (ValueError, TypeError, OverflowError):
            faults[row] = f"{quoted(cell)} is not a number"
    return values, faults


class _Unclear(ValueError):
    """Says why a cell has no one value."""


def _number(cell: Any, mark: str, percent: bool) -> float:
    if isinstance(cell, timedelta | np.timedelta64) and text_of(cell):
        raise _Unclear("is a duration, and this column is not a time")
    if (
        isinstance(cell, Number)
        and not isinstance(cell, np.timedelta64)
        and not isinstance(cell, bool)
    ):
        return float(cell)  # type: ignore[arg-type]
    if isinstance(cell, list | tuple | np.ndarray):
        raise TypeError
    text = _tidy(text_of(cell))
    if not text or text in _UNLIMITED:
        return math.inf if text else math.nan
    if text == UNCALCULATED.casefold():
        raise _Unclear(UNCALCULATED_CAUSE)
    if ERROR_CELL.fullmatch(text.upper()):
        raise _Unclear("is a spreadsheet error, not a number")
    if re.search(r"\d:\d\d", text):
        raise _Unclear("is a date or clock time; give a plain number (durations are in minutes)")
    if percent and text.endswith("%"):
        return _number(text[:-1], "any", False) / 100
    readings = _readings(text)
    values = sorted(set(readings.values()), key=abs)
    if not values:
        raise ValueError
    if len(values) == 1 or mark == "any":
        return values[0]
    if mark.startswith("whole"):
        mark = mark.removeprefix("whole").replace("?", ".")
        if not values[0].is_integer():
            if not mark or mark not in text:
                return values[1]
            mark = ""
    if mark in readings or (mark == "?" and "." in text):
        return readings.get(mark, readings["."])
    raise _Unclear(
        f"could be {values[0]:g} or {values[1]:g}; write it without a thousands separator,"
        " or set decimal_mark to point or comma in settings"
    )


def _tidy(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("’", "'")
    return text.strip().casefold().removesuffix("°")


def _readings(text: str) -> dict[str, float]:
    """Return the value under each decimal mark that the text allows."""
    return {
        mark: float(re.sub(rf"[^\d{mark}e+-]", "", text).replace(",", "."))
        for mark, pattern in _WRITTEN.items()
        if pattern.fullmatch(text)
    }


_HEMISPHERES = {
    "lat": {"n": 1, "north": 1, "北纬": 1, "北緯": 1, "s": -1, "south": -1, "南纬": -1, "南緯": -1},
    "lon": {"e": 1, "east": 1, "东经": 1, "東經": 1, "w": -1, "west": -1, "西经": -1, "西經": -1},
}
_SIDE = "|".join(sorted((word for axis in _HEMISPHERES.values() for word in axis), reverse=True))
_PART = r"\d+(?:[.,]\d+)?"
_ANGLE = re.compile(
    rf"(?P<before>{_SIDE})?\s*(?P<sign>[-−+])?\s*(?P<degrees>{_PART})"
    rf"(?:(?:\s*(?:[°º˚度:]|deg|d)\s*|\s+)(?:(?P<minutes>{_PART})"
    rf"(?:(?:\s*(?:['′’´`分:]|min|(?P<lettered>m))\s*|\s+)(?:(?P<seconds>{_PART})"
    rf"\s*(?:[\"″”“秒]|['′’´]{{2}}|sec|(?(lettered)s))?)?)?)?)?\s*(?P<after>{_SIDE})?"
)


def in_degrees(cells: Any, axis: str) -> tuple[Any, dict[int, str]]:
    """Return the cells with angles such as 10°06'30"N as numbers, and the faults by row.

    `axis` is `lat` or `lon`. Cells in other forms are returned as they are.
    """
    if getattr(cells, "dtype", None) is not None and cells.dtype.kind in "fiu":
        return cells, {}
    converted, faults = list(cells), {}
    for row, cell in enumerate(converted):
        angle = _ANGLE.fullmatch(cell.strip().casefold()) if isinstance(cell, str) else None
        if not angle or not (angle["minutes"] or angle["before"] or angle["after"]):
            continue
        parts = [p.replace(",", ".") for p in angle.group("degrees", "minutes", "seconds") if p]
        side, negative = angle["before"] or angle["after"], angle["sign"] in ("-", "−")
        sign = _HEMISPHERES[axis].get(side) if side else -1 if negative else 1
        converted[row] = (sign or 1) * sum(float(part) / 60**n for n, part in enumerate(parts))
        if sign is None:
            faults[row] = f"{cell!r} is on the other axis; are latitude and longitude swapped?"
        elif (angle["before"] and angle["after"]) or (negative and sign > 0):
            faults[row] = f"{cell!r} names two hemispheres"
        elif any(float(part) >= 60 for part in parts[1:]) or "." in "".join(parts[:-1]):
            faults[row] = f"{cell!r} is not degrees, minutes and seconds"
    return converted, faults
