import numpy as np
import pytest
from programs import make

from emlrp.errors import InputError
from emlrp.program import Block

PROGRAM = make(
    [2, 3, 1],
    [[1, 1, 0]],
    row_upper=1,
    whole=[True, True, False],
    offset=5.0,
    variables={"open": Block(0, 2, "AB".__getitem__), "load": Block(2, 3)},
    rows={"budget": Block(0, 1)},
)


def test_names_and_summary():
    assert PROGRAM.variable_names() == ["open[A]", "open[B]", "load[0]"]
    assert "2 0-1, 0 other whole and 1 continuous" in repr(PROGRAM)
    assert PROGRAM.summary().splitlines()[1].split() == ["2", "variables", "open"]


def test_value_and_violations():
    assert PROGRAM.value([1, 0, 0.5]) == 7.5
    assert PROGRAM.violations([1, 0, 0.5]) == []
    assert PROGRAM.violations([1, 0.5, np.nan]) == [
        "load[0] is nan, outside 0 to 1",
        "open[B] is 0.5, not a whole number",
        "budget[0] is 1.5, outside -inf to 1",
    ]
    with pytest.raises(InputError, match="3 variables, not 2"):
        PROGRAM.value([1, 0])
