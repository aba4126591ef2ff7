"""A program as a HiGHS model, and a folder in which HiGHS can open files."""

import tempfile
from collections.abc import Callable
from contextlib import chdir, closing
from pathlib import Path
from typing import Any, TypeVar

import highspy
import numpy as np

from emlrp.program.program import Program
from emlrp.tolerances import SMALLEST_COEFFICIENT

T = TypeVar("T")


def relaxation(program: Program) -> highspy.HighsLp:
    """Return the program's LP relaxation, in HiGHS's form."""
    columns = program.tidy_matrix().tocsc()
    lp = highspy.HighsLp()
    lp.num_row_, lp.num_col_ = columns.shape
    lp.col_cost_, lp.offset_ = program.cost, program.offset
    lp.col_lower_, lp.col_upper_ = program.lower, program.upper
    lp.row_lower_, lp.row_upper_ = program.row_lower, program.row_upper
    lp.a_matrix_.start_ = columns.indptr.astype(np.int32)
    lp.a_matrix_.index_ = columns.indices.astype(np.int32)
    lp.a_matrix_.value_ = columns.data.astype(float)
    return lp


def quiet_highs() -> highspy.Highs:
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("small_matrix_value", SMALLEST_COEFFICIENT)
    return highs


def in_scratch_folder(function: Callable[..., T], *arguments: Any) -> T:
    """Return `function(folder, *arguments)`, for a temporary folder with an ASCII path.

    On Windows, HiGHS cannot open any other path. If the temporary folder has one, the function
    runs in a child process, whose working folder can be changed without affecting other threads.
    """
    if tempfile.gettempdir().isascii():
        with tempfile.TemporaryDirectory() as folder:
            return function(Path(folder), *arguments)
    from emlrp.isolation import Child

    with closing(Child()) as child:
        return child.call(_in_working_folder, function, *arguments)


def _in_working_folder(function: Callable[..., T], *arguments: Any) -> T:
    from emlrp.isolation import scratch

    with chdir(scratch()):
        return function(Path(), *arguments)
