import gzip
import re

import numpy as np
import pytest
from programs import brute_force, make, random_program

from emlrp.errors import InputError, Refused
from emlrp.program import Block, Program

MPS = """NAME bag
ROWS
 N worth
 L room
COLUMNS
 m 'MARKER' 'INTORG'
 tent worth 3 room 2
 stove worth 4 room 5
 m 'MARKER' 'INTEND'
RHS
 r room 6 worth -10
BOUNDS
 UP b tent 1
 UP b stove 1
ENDATA
"""
LP = "Maximize\n worth: 3 tent + 4 stove + 10\nSubject To\n room: 2 tent + 5 stove <= 6\n"
LP += "Binary\n tent stove\nEnd\n"


def read(folder, name, text):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return Program.read(folder / name)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("bag.lp", LP),
        ("bag.lp", LP.replace(" ", "\xa0")),
        ("BAG.LP", "\ufeff" + LP.replace("\n", "\r\n").rstrip()),
        ("bag.lp.gz", gzip.compress(LP.encode(), mtime=0)),
        ("bag.mps", MPS.replace("ROWS", "OBJSENSE\n MAX\nROWS")),
        ("bag.mps", MPS.replace("ROWS", "OBJSENSE MAXIMIZE\nROWS")),
        ("bag.mps", "*SENSE:Maximize\n" + MPS),
    ],
    ids=range(7),
)
def test_maximisation_with_an_offset(tmp_path, name, text):
    program = read(tmp_path, name, text)
    assert program.as_written(brute_force(program)) == 14
    assert (program.variable_names(), program.row_names()) == (["tent", "stove"], ["room"])
    for copy in (tmp_path / "copy.mps", tmp_path / "copy.lp"):
        program.save(copy)
        again = Program.read(copy)
        assert again.as_written(brute_force(again)) == 14


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.mps", "", "is empty"),
        ("a.mps", MPS[:90], "cut off"),
        ("a.lp", LP[:-4], "cut off"),
        ("a.mps", MPS.replace("room 5", "room 5,5"), "5,5"),
        ("a.mps", MPS.replace(" L room", " L room\n L room"), "same name"),
        ("a.mps", MPS.replace("room 5", "rom 5"), "rom|valid"),
        ("a.lp", LP.replace("<=", ""), "not a valid LP"),
        ("a.lp", LP.replace("stove <=", "stove + 1 <="), "constant"),
        ("a.lp", LP.encode("utf-16"), "UTF-8"),
        ("a.mps.gz", MPS, "cannot be read"),
        ("a.txt", MPS, "must end in"),
    ],
    ids=range(11),
)
def test_broken_files_name_the_file_and_the_cause(tmp_path, name, text, cause):
    with pytest.raises(InputError, match=rf"(?s){name}: .*({cause})"):
        read(tmp_path, name, text)


def test_what_is_not_linear_is_refused(tmp_path):
    with pytest.raises(Refused, match="quadratic"):
        read(tmp_path, "a.lp", LP.replace("+ 10", "+ [ 2 tent * stove ] / 2"))
    with pytest.raises(Refused, match="semi-continuous"):
        read(tmp_path, "a.mps", MPS.replace("UP b tent 1", "SC b tent 4"))


@pytest.mark.parametrize("ending", ["mps", "lp"])
def test_saving_keeps_the_optimum(tmp_path, ending):
    for seed in range(25):
        program = random_program(seed, 5, 2)
        program.save(tmp_path / f"a.{ending}")
        again = Program.read(tmp_path / f"a.{ending}")
        assert brute_force(again) == pytest.approx(brute_force(program)), seed


@pytest.mark.parametrize("ending", ["mps", "lp"])
def test_any_ids_stay_distinct_names(tmp_path, ending):
    ids = [
        "St Ann",
        "St_Ann",
        "a\nEnd",
        "北",
        "南",
        "7",
        "e1",
        "inflow",
        "free",
        "x<=1",
        "",
        "y" * 999,
    ]
    block = {"": Block(0, len(ids), ids.__getitem__)}
    cost = np.arange(1, len(ids) + 1)
    make(cost, np.eye(len(ids)), 1, variables=block, rows=block).save(tmp_path / f"a.{ending}")
    again = Program.read(tmp_path / f"a.{ending}")
    assert len(set(again.variable_names())) == len(ids)
    assert all(re.fullmatch(r"[A-Za-z_]\w{0,99}", name) for name in again.variable_names())
    assert again.variable_names()[0] == "St_Ann"
    assert brute_force(again) == cost.sum()


def test_saving_where_it_cannot(tmp_path):
    with pytest.raises(InputError, match="cannot be written"):
        make([1], []).save(tmp_path / "missing" / "a.mps")
