"""Writing a program as an MPS or LP file."""

import re
from dataclasses import replace
from pathlib import Path

import highspy

from emlrp.errors import InputError
from emlrp.files import whole_file
from emlrp.program.highs import in_scratch_folder, quiet_highs, relaxation
from emlrp.program.program import Program
from emlrp.program.scaling import with_scaled_rows
from emlrp.tolerances import SMALLEST_COEFFICIENT

LONGEST_NAME = 80  # CBC's LP reader takes 100 characters
# What LP and MPS readers take for a number or a keyword.
_RESERVED = re.compile(
    r"[\d.,(]|inf|nan|e\d|(e|obj|(min|max)(imi[sz]e|imum)?|st\.?|s\.t\.|subject|such|bounds?|free"
    r"|bin(ary|aries)?|gen(erals?)?|int(egers?)?|semis?|sos|end|endata|name|objsense|rows|columns"
    r"|rhs|rhs_v|ranges?|marker|[qc]section|qc?matrix|quadobj|sets|indicators)$",
    re.IGNORECASE,
)


def write_program(program: Program, path: Path) -> None:
    if path.suffix.lower() not in (".mps", ".lp"):
        raise InputError(f"{path}: a program's file name must end in .mps or .lp")
    if (abs(program.tidy_matrix().data) <= SMALLEST_COEFFICIENT).any():
        program = with_scaled_rows(program)  # HiGHS would drop those coefficients
    names = safe_names(program.variable_names()), safe_names(program.row_names())
    content = in_scratch_folder(_content, replace(program, variables={}, rows={}), *names, path)
    with whole_file(path) as draft:
        draft.write_bytes(content)


def _content(
    folder: Path, program: Program, variable_names: list[str], row_names: list[str], path: Path
) -> bytes:
    lp = relaxation(program)
    if program.maximise:
        lp.sense_ = highspy.ObjSense.kMaximize
        lp.col_cost_, lp.offset_ = 0.0 - program.cost, 0.0 - program.offset
    kinds = highspy.HighsVarType.kContinuous, highspy.HighsVarType.kInteger
    lp.integrality_ = [kinds[whole] for whole in program.whole.tolist()]
    lp.model_name_ = safe_names([program.name])[0]
    lp.col_names_, lp.row_names_ = variable_names, row_names
    highs = quiet_highs()
    if highs.passModel(lp) == highspy.HighsStatus.kError:
        raise InputError(f"{path}: the program holds a number too large for a model file")
    file = folder / f"program{path.suffix.lower()}"
    if highs.writeModel(str(file)) == highspy.HighsStatus.kError:
        raise InputError(f"{path}: cannot be written")
    return file.read_bytes()


def safe_names(names: list[str]) -> list[str]:
    """Return distinct names that every reader accepts: `open[St Ann]` is `open(St_Ann)`."""
    brackets = str.maketrans("[]", "()")
    taken: dict[str, None] = {}
    for position, name in enumerate(names):
        safe = re.sub(r"[^A-Za-z0-9_.,()]", "_", name.translate(brackets))[:LONGEST_NAME]
        if not safe or _RESERVED.match(safe):
            safe = "_" + safe
        while safe in taken:
            safe += f"_{position}"
        taken[safe] = None
    return list(taken)
