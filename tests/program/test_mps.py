"""Forms of MPS that HiGHS alone would misread, and folders that it cannot open on Windows."""

import tempfile

import highspy
import numpy as np
import pytest
from milp_programs import program

from emlrp.errors import InputError
from emlrp.program import Program
from emlrp.solvers import solve

MPS = """NAME t
{head}ROWS
 N  cost
 N  gain
 G  low
 G  other
COLUMNS
    x         cost      1              gain      -1
    x         low       1              other     1
RHS
    rhs       low       -5             other     -9
{rest}ENDATA
"""


def read(folder, head="", rest="", change=("", "")):
    (folder / "a.mps").write_text(MPS.format(head=head, rest=rest).replace(*change))
    return Program.read(folder / "a.mps")


def bounds(*lines):
    return "BOUNDS\n" + "".join(f" {kind} {name:10}x         {n}\n" for kind, name, n in lines)


@pytest.mark.parametrize(
    ("head", "rest", "objective", "note"),
    [
        ("", bounds(("UP", "b", -2)), -5, "negative upper"),
        ("", bounds(("UP", "", -0.5)), -5, "negative upper"),
        ("", bounds(("UP", "b", -2), ("LO", "b", -3)), -3, ""),
        ("", bounds(("LO", "b", 0), ("UP", "b", -2)), None, ""),
        ("", bounds(("LO", "b", 1), ("LO", "c", 4), ("UP", "c", 0.5)), 1, "first BOUNDS"),
        ("", "    second    low       7\n", 0, "first RHS"),
        ("OBJNAME\n    gain\n", bounds(("UP", "b", 8)), -8, ""),
        ("OBJNAME gain\n", "    rhs       cost      3\n" + bounds(("UP", "b", 8)), -8, ""),
        ("OBJNAME gain\n", "    rhs       gain      3\n" + bounds(("UP", "b", 8)), -11, ""),
        ("", "    rhs       gain      3\n", 0, ""),
        (
            "OBJNAME gain\n",
            "RANGES\n    r         low       11\n    s         other     10\n",
            -6,
            "first RANGES",
        ),
    ],
    ids=range(11),
)
def test_each_form_has_its_standard_meaning(tmp_path, head, rest, objective, note):
    result = solve(read(tmp_path, head, rest), "highs")
    assert result.objective == objective
    assert [note in text for text in result.notes] == [True] * bool(note)


def test_names_with_spaces_are_read_by_their_columns(tmp_path):
    rest = "    sec ond   low       7\n" + bounds(("UP", "b 1", -2), ("LO", "b 2", -3))
    text = MPS.format(head="", rest=rest).replace("other", "ot er").replace(" N  gain\n", "")
    (tmp_path / "a.mps").write_text(text.replace("              gain      -1", ""))
    assert solve(Program.read(tmp_path / "a.mps"), "highs").objective == -5


def test_what_cannot_be_read_faithfully_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"a.mps: OBJNAME gives 'low'"):
        read(tmp_path, "OBJNAME low\n")
    with pytest.raises(InputError, match="coefficient of 1e-12 or less"):
        read(tmp_path, change=("low       1 ", "low       1e-13"))


@pytest.mark.parametrize("ending", ["mps", "lp"])
def test_a_tiny_coefficient_survives_saving(tmp_path, ending):
    case = program([-1, 0], [[1, -1e-13]], row_upper=0, upper=[np.inf, 1e14], whole=False)
    case.save(tmp_path / f"a.{ending}")
    assert solve(Program.read(tmp_path / f"a.{ending}"), "highs").objective == pytest.approx(-10)


def test_highs_is_given_only_ascii_paths(tmp_path, monkeypatch):
    def fail(*_):
        raise AssertionError("HiGHS was given a path in this process")

    folder = tmp_path / "José 北"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    for method in ("readModel", "writeModel"):
        monkeypatch.setattr(highspy.Highs, method, fail)
    program([2, 3], [[1, 1]], 1).save(folder / "é.mps")
    again = Program.read(folder / "é.mps")
    assert (again.variable_names(), again.cost.tolist()) == (["x(0)", "x(1)"], [2, 3])
    assert [path.name for path in folder.iterdir()] == ["é.mps"]
