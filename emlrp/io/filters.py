"""The row filters of a case file."""

from typing import Any

import numpy as np

from emlrp.errors import InputError
from emlrp.instance.cells import decimal_marks, numbers, text_of, texts
from emlrp.instance.parts import Bools
from emlrp.instance.problems import quoted
from emlrp.instance.sheet import Sheet
from emlrp.wording import listed

_TEXT_TESTS: dict[str, Any] = {
    "is": str.__eq__,
    "starts": str.startswith,
    "contains": str.__contains__,
}
_TESTS = (*_TEXT_TESTS, "not", "min", "max", "blank")


def passing(source: str, sheet: Sheet, header: str, cells: Any, rule: Any) -> Bools:
    """The rows that pass every test of a rule. A bare value or list stands for `is`."""
    words = [text.casefold() for text in texts(cells)]
    passed = np.ones(len(words), bool)
    for test, operand in (rule if isinstance(rule, dict) else {"is": rule}).items():
        if test in _TEXT_TESTS or test == "not":
            wanted = [
                text_of(v).casefold() for v in (operand if type(operand) is list else [operand])
            ]
            fits = _TEXT_TESTS.get(test, str.__eq__)
            found = np.array([any(fits(word, each) for each in wanted) for word in words], bool)
            passed &= ~found if test == "not" else found
        elif test == "blank" and isinstance(operand, bool):
            passed &= np.array([not word for word in words], bool) == operand
        elif test in ("min", "max") and isinstance(operand, int | float):
            values = _values(sheet, header, cells)
            passed &= values >= operand if test == "min" else values <= operand
        else:
            raise InputError(
                f"{source}: {quoted(test)} = {operand!r} is not a test; there are {listed(_TESTS)}"
                " (min and max take a number, and blank takes true or false)"
            )
    return passed


def _values(sheet: Sheet, header: str, cells: Any) -> np.ndarray:
    marks = decimal_marks(cells)
    values, faults = numbers(cells, marks.pop() if len(marks) == 1 else sheet.unproved_mark)
    if faults:
        raise InputError(
            *(
                f"{sheet.source}, row {sheet.numbers[r]}, column {header}: {c}"
                for r, c in faults.items()
            )
        )
    return values
