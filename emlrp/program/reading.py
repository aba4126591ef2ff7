"""Reading anyone's MPS or LP file. HiGHS parses it; whatever HiGHS would skip is an error here."""

import gzip
import re
import zlib
from dataclasses import replace
from pathlib import Path

import highspy
import numpy as np
from scipy import sparse

from emlrp.errors import InputError, Refused
from emlrp.program.highs import in_scratch_folder, quiet_highs
from emlrp.program.mps import standardised
from emlrp.program.program import Block, Program
from emlrp.tolerances import SMALLEST_COEFFICIENT

LARGEST_FILE = 500_000_000
MOST_PROBLEMS = 20
_TINY = (
    f"has a coefficient of {SMALLEST_COEFFICIENT:g} or less, which would be lost; rescale its row"
)
_LOSSES = re.compile(r"ignored|duplicate|not defined|same name", re.IGNORECASE)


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
