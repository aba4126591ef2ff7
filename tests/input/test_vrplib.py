"""VRPLIB's layouts, rounding and solution files, on invented files."""

import numpy as np
import pytest
from input_cases import problems_of
from typer.testing import CliRunner

import emlrp
from emlrp.cli import application

MATRIX = np.array([[0, 1, 2, 3], [1, 0, 4, 5], [2, 4, 0, 6], [3, 5, 6, 0]])
POINTS = "NODE_COORD_SECTION\n1 0 0\n2 1 1\n3 6 8\n4 0 5\n"
DEMAND = "DEMAND_SECTION\n1 0\n2 1\n3 9\n4 2\n"


def vrp(tmp_path, body=POINTS, kind="EUC_2D", name="t", demand=DEMAND):
    head = f"NAME : {name}\nTYPE : CVRP\nDIMENSION : 4\nCAPACITY : 10\nEDGE_WEIGHT_TYPE : {kind}\n"
    (tmp_path / "a.vrp").write_text(f"{head}{body}{demand}DEPOT_SECTION\n1\n-1\nEOF\n")
    return emlrp.read(tmp_path / "a.vrp")


@pytest.mark.parametrize(
    ("layout", "weights"),
    [
        ("FULL_MATRIX", "0 1 2 3 1 0\n4 5 2 4 0 6\n3 5 6 0"),
        ("UPPER_ROW", "1 2 3\n4 5\n6"),
        ("LOWER_COL", "1 2 3 4 5 6"),
        ("LOWER_ROW", "1 2 4 3 5 6"),
        ("UPPER_COL", "1\n2 4\n3 5 6"),
        ("UPPER_DIAG_ROW", "0 1 2 3 0 4 5 0 6 0"),
        ("LOWER_DIAG_COL", "0 1 2 3 0 4 5 0 6 0"),
        ("LOWER_DIAG_ROW", "0 1 0 2 4 0 3 5 6 0"),
        ("UPPER_DIAG_COL", "0 1 0 2 4 0 3 5 6 0"),
    ],
)
def test_every_layout_of_a_matrix(tmp_path, layout, weights):
    body = f"EDGE_WEIGHT_FORMAT : {layout}\nEDGE_WEIGHT_SECTION\n{weights}\n"
    assert (vrp(tmp_path, body, "EXPLICIT").networks[0].distance == MATRIX).all()
    assert "too much" in problems_of(vrp, tmp_path, body + "7\n", "EXPLICIT")[0]


def test_rows_carry_their_node_numbers(tmp_path):
    points, demand = (
        "NODE_COORD_SECTION\n4 0 5\n1 0 0\n3 6 8\n2 1 1\n",
        "DEMAND_SECTION\n1 0\n3 9\n2 1\n4 2\n",
    )
    assert vrp(tmp_path, points, demand=demand).fingerprint == vrp(tmp_path).fingerprint
    twice = DEMAND.replace("3 9", "2 9")
    assert "2 in place of 3" in problems_of(vrp, tmp_path, demand=twice)[0]


@pytest.mark.parametrize(
    ("name", "kind", "y", "length"),
    [
        ("F-n4-k2", "EUC_2D", "1.5", 2),
        ("Tai4a", "EUC_2D", "1", 2**0.5),
        ("t\nCOMMENT : 31.42", "EUC_2D", "1", 2**0.5),
        ("t", "EUC_2D", "1", 1),
        ("t", "EXACT_2D", "1", 2**0.5),
    ],
)
def test_each_set_has_its_rounding(tmp_path, name, kind, y, length):
    instance = vrp(tmp_path, POINTS.replace("2 1 1", f"2 1 {y}"), kind, name)
    assert instance.distance(0, 0, 1) == pytest.approx(length)


def test_check_reads_a_solution_file(tmp_path):
    instance, solution = vrp(tmp_path), tmp_path / "a.sol"
    solution.write_text("Route #1: 1 2\r\nRoute #2:\t3 \r\nRoute #3:\r\nCost 31\r\n")
    verdict = emlrp.check(instance, emlrp.read_plan(solution, instance))
    assert verdict.ok and verdict.cost == 1 + 9 + 10 + 5 + 5
    done = CliRunner().invoke(application(), ["check", str(tmp_path / "a.vrp"), str(solution)])
    assert done.exit_code == 0 and "objective of 31, but it is 30" in done.stdout
    solution.write_text("Route #1: 1 4\nRoute #2: 3 3\n")
    first, second = problems_of(emlrp.read_plan, solution, instance)
    assert "line 1: '4' is not a place" in first and "S3 2 times" in second
