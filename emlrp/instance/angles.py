"""Reads latitudes and longitudes that are written in degrees, minutes and seconds."""

import re
from typing import Any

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
