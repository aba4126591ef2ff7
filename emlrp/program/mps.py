"""Rewrites the parts of an MPS file that HiGHS would misread without a warning."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from emlrp.errors import InputError

_SENSE = "OBJSENSE\n    %s"
_SECTIONS = ("ROWS", "COLUMNS", "RHS", "RANGES", "BOUNDS", "OBJSENSE", "OBJNAME", "ENDATA")
_OTHER_SECTIONS = ("SOS", "SETS", "QUADOBJ", "QMATRIX", "QSECTION", "QCMATRIX", "INDICATORS")
_WITHOUT_VALUE = ("FR", "MI", "PL", "BV")
_SET_LOWER = ("LO", "LI", "FX", "FR", "MI", "BV")


class _Line(NamedTuple):
    position: int
    section: str
    fields: list[str]


def standardised(text: str) -> tuple[str, list[str]]:
    """Return text that HiGHS reads as the format defines it, and notes on what was left out.

    - `OBJSENSE MAXIMIZE` and PuLP's `*SENSE:Maximize` mean maximisation.
    - `OBJNAME` chooses the objective among the N rows.
    - Of several RHS, RANGES or BOUNDS vectors, only the first counts.
    - A negative upper bound removes the default lower bound of 0.

    Raises InputError if `OBJNAME` names no N row.
    """
    lines = _with_plain_sense(text).split("\n")
    data = [line for line in _data_lines(lines) if line.section != "COLUMNS"]
    spaced = any(line.section == "ROWS" and len(line.fields) > 2 for line in data) or any(
        line.section == "COLUMNS" and len(line.fields) in (4, 6) for line in _data_lines(lines)
    )
    if spaced:  # names hold spaces, so the fields are found by their columns
        data = [line._replace(fields=_fixed_fields(lines[line.position], line)) for line in data]
    _choose_objective(lines, data)
    notes, bounds = [], []
    for section in ("RHS", "RANGES", "BOUNDS"):
        named = [(line, _vector(line)) for line in data if line.section == section]
        first, *others = dict.fromkeys(name for _, name in named if name) or [""]
        for line, name in named:
            if name not in (first, ""):
                lines[line.position] = "*"
            elif section == "BOUNDS":
                bounds.append((line, name))
        if others:
            left_out = ", ".join(others[:5])
            notes.append(f"Only the first {section} vector, {first}, is used, and not {left_out}.")
    notes += _free_below_negative_bounds(lines, bounds)
    return "\n".join(lines), notes


def _with_plain_sense(text: str) -> str:
    if re.search(r"(?im)^OBJSENSE", text):
        return re.sub(r"(?im)^OBJSENSE\s+(MAX|MIN)\w*", lambda m: _SENSE % m[1].upper(), text)
    if re.search(r"(?im)^\*SENSE:Max", text):
        return re.sub(r"(?m)^ROWS", _SENSE % "MAX" + "\nROWS", text, count=1)
    return text


def _data_lines(lines: list[str]) -> Iterator[_Line]:
    section = ""
    for position, line in enumerate(lines):
        fields = line.split()
        if not fields or line.startswith("*"):
            continue
        word = fields[0].upper()
        if word == "OBJNAME" and not line[0].isspace():  # its value may be on the same line
            section = word
            yield _Line(position, section, fields[1:])
        elif (word in _SECTIONS and len(fields) == 1) or (
            word in _OTHER_SECTIONS and not line[0].isspace() and len(fields) <= 2
        ):
            section = word
        else:
            yield _Line(position, section, fields)


def _fixed_fields(text: str, line: _Line) -> list[str]:
    if line.section == "OBJNAME":
        return [" ".join(line.fields)] if line.fields else []
    spans = (1, 3), (4, 12), (14, 22), (24, 36), (39, 47), (49, 61)
    return [field for start, stop in spans if (field := text[start:stop].strip())]


def _vector(line: _Line) -> str:
    """The name of the vector that a line belongs to, or "" if the line leaves it out."""
    fields = line.fields
    if line.section != "BOUNDS":
        return fields[0] if len(fields) % 2 else ""
    if len(fields) == 3 and fields[0].upper() == "BV" and fields[2] in ("1", "1.", "1.0"):
        return ""
    return fields[1] if len(fields) >= (3 if fields[0].upper() in _WITHOUT_VALUE else 4) else ""


def _choose_objective(lines: list[str], data: list[_Line]) -> None:
    """Move the row that OBJNAME names to the front of the N rows, where HiGHS looks for it."""
    stated = [line for line in data if line.section == "OBJNAME"]
    if not stated:
        return
    name = [field for line in stated for field in line.fields]
    free = [line for line in data if line.section == "ROWS" and line.fields[0].upper() == "N"]
    chosen = next((line for line in free if line.fields[1:] == name), None)
    if chosen is None:
        raise InputError(f"OBJNAME gives {' '.join(name)!r} as the objective, which is no N row")
    first, own = free[0].position, chosen.position
    lines[first], lines[own] = lines[own], lines[first]
    for line in stated:
        lines[line.position] = "*"


def _free_below_negative_bounds(lines: list[str], bounds: list[tuple[_Line, str]]) -> list[str]:
    columns = [(line, line.fields[1 + bool(name)]) for line, name in bounds if line.fields[1:]]
    bounded = {column for line, column in columns if line.fields[0].upper() in _SET_LOWER}
    freed = []
    for line, column in columns:
        kind, text = line.fields[0], lines[line.position]
        negative = re.match(r"-0*\.?0*[1-9]", line.fields[-1])
        if kind.upper() in ("UP", "UI") and negative and column not in bounded:
            without_value = text[: text.rindex(line.fields[-1])].rstrip()
            lines[line.position] = without_value.replace(kind, "MI", 1) + "\n" + text
            freed.append(column)
    note = f"A negative upper bound removes the lower bound of 0 from {', '.join(freed[:5])}."
    return [note] if freed else []
