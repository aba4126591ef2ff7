"""Reading anyone's MPS or LP file. HiGHS parses it; whatever HiGHS would skip is an error here."""

import gzip
import re
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import highspy
import numpy as np
from scipy import sparse

from emlrp.errors import InputError, Refused
from emlrp.program.highs import in_scratch_folder, quiet_highs
from emlrp.program.program import Block, Program
from emlrp.tolerances import SMALLEST_COEFFICIENT

LARGEST_FILE = 500_000_000
MOST_PROBLEMS = 20
_TINY = (
    f"has a coefficient of {SMALLEST_COEFFICIENT:g} or less, which would be lost; rescale its row"
)
_LOSSES = re.compile(r"ignored|duplicate|not defined|same name", re.IGNORECASE)
_SENSE = "OBJSENSE\n    %s"
_SECTIONS = ("ROWS", "COLUMNS", "RHS", "RANGES", "BOUNDS", "OBJSENSE", "OBJNAME", "ENDATA")
_OTHER_SECTIONS = ("SOS", "SETS", "QUADOBJ", "QMATRIX", "QSECTION", "QCMATRIX", "INDICATORS")
_WITHOUT_VALUE = ("FR", "MI", "PL", "BV")
_SET_LOWER = ("LO", "LI", "FX", "FR", "MI", "BV")


def read_program(path: Path) -> Program:
    name = Path(path.stem if path.suffix.lower() == ".gz" else path.name)
    kind = name.suffix.lower()
    if kind not in (".mps", ".lp"):
        raise InputError(f"{path}: a program's file name must end in .mps or .lp")
    text = _text(path)
    ending = "ENDATA" if kind == ".mps" else "End"
    if not re.search(rf"(?im)(^|[ \t]){ending}[ \t]*(\\.*)?$", text):
        cause = f"has no {ending} line, so it may be cut off" if text.strip() else "is empty"
        raise InputError(f"{path}: {cause}")
    try:
        text, notes = standardised(text) if kind == ".mps" else (text, [])
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return replace(in_scratch_folder(_parse, text, path, name), notes=tuple(notes))


def _text(path: Path) -> str:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", errors="backslashreplace") as file:
            text = file.read(LARGEST_FILE + 1)
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: cannot be read: {cause}") from error
    if len(text) > LARGEST_FILE:
        raise InputError(f"{path}: is larger than the limit of {LARGEST_FILE // 10**6} MB")
    if "\0" in text:
        raise InputError(f"{path}: is not plain text; save it as UTF-8")
    return text.replace("\N{NO-BREAK SPACE}", " ")  # HiGHS would take it as part of a name


def _parse(folder: Path, text: str, path: Path, name: Path) -> Program:
    highs, kind = quiet_highs(), name.suffix.lower()
    copy, log = folder / f"program{kind}", folder / "log"
    copy.write_text(text + "\n", encoding="utf-8")
    highs.setOptionValue("log_to_console", False)
    highs.setOptionValue("log_file", str(log))
    highs.setOptionValue("output_flag", True)
    failed = highs.readModel(str(copy)) == highspy.HighsStatus.kError
    highs.setOptionValue("log_file", "")
    problems = [f"is not a valid {kind[1:].upper()} file"] * failed + [
        _TINY if "at/below tolerance" in line else line.partition(":")[2].strip()
        for line in log.read_text(errors="replace").splitlines()
        if (line.startswith("ERROR") or (line.startswith("WARNING") and _LOSSES.search(line)))
        and str(copy) not in line
    ]
    if problems:
        raise InputError(*(f"{path}: {problem}" for problem in problems[:MOST_PROBLEMS]))
    return _program(highs, path, name.stem)


def _program(highs: highspy.Highs, path: Path, name: str) -> Program:
    lp = highs.getLp()
    rows, columns = lp.num_row_, lp.num_col_
    kinds = np.array([int(kind) for kind in lp.integrality_] or [0] * columns)
    if not columns:
        raise InputError(f"{path}: has no variables")
    if highs.getHessianNumNz():
        raise Refused(f"{path}: has a quadratic objective; only linear programs are solved")
    if (kinds > int(highspy.HighsVarType.kInteger)).any():
        raise Refused(f"{path}: has semi-continuous variables; model each with a 0-1 variable")
    if not np.isfinite(lp.col_cost_).all():
        raise InputError(f"{path}: has a cost that is not finite")
    maximise = lp.sense_ == highspy.ObjSense.kMaximize
    sign = -1.0 if maximise else 1.0
    entries = lp.a_matrix_
    matrix = (np.array(entries.value_, float), np.array(entries.index_, int), entries.start_)
    return Program(
        cost=sign * np.array(lp.col_cost_) + 0.0,
        matrix=sparse.csc_array(matrix, shape=(rows, columns)).tocsr(),
        row_lower=np.array(lp.row_lower_, float),
        row_upper=np.array(lp.row_upper_, float),
        lower=np.array(lp.col_lower_, float),
        upper=np.array(lp.col_upper_, float),
        whole=kinds == int(highspy.HighsVarType.kInteger),
        variables=_named(lp.col_names_),
        rows=_named(lp.row_names_),
        offset=sign * lp.offset_ + 0.0,
        name=name,
        maximise=maximise,
    )


def _named(names: list[str]) -> dict[str, Block]:
    return {"": Block(0, len(names), names.__getitem__)} if names else {}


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
    """Return the name of the vector that a line belongs to, or "" if the line leaves it out."""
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
