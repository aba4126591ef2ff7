"""Routing benchmarks with fleets, release times, duty, split deliveries and pickups."""

import runpy

import numpy as np
import pytest
from input_cases import problems_of

import emlrp
from emlrp import Instance, Plan, Route, Stop

HEAD = "NAME: invented\nTYPE: {}\nDIMENSION: 3\nCAPACITY: 10\nEDGE_WEIGHT_TYPE: {}\n"
POINTS = "NODE_COORD_SECTION\n1 0 0\n2 3 4\n3 6 8\n"
END = "DEPOT_SECTION\n1\n-1\nEOF\n"


def read(tmp_path, text):
    (tmp_path / "case.vrp").write_text(text)
    return emlrp.read(tmp_path / "case.vrp")


@pytest.mark.parametrize(
    "name",
    [
        "mixed_fleet/X101-FSMFD.vrp",
        "mixed_fleet/X139-HD.vrp",
        "multi_depot/PR11A.vrp",
        "multi_trip/C201R0.25.vrp",
        "site_access/PR01.vrp",
        "split/SD3.txt",
        "split/p02_1030.cri",
    ],
)
def test_a_file_gives_the_case_that_the_sets_referee_makes(shared, name):
    path = shared / "data/rich" / name
    expected = Instance.from_tables(**runpy.run_path(shared / "tools/rich.py")["read"](path))
    assert emlrp.read(path).fingerprint == expected.fingerprint


def test_simultaneous_pickups_and_deliveries(tmp_path):
    rows = "1 0 0 10000000 0 0 0\n2 0 0 10000000 2 7 1\n3 0 0 10000000 2 0 9\n"
    text = HEAD.format("VRPSPD", "EXACT_2D") + POINTS + "PICKUP_AND_DELIVERY_SECTION\n" + rows + END
    case = read(tmp_path, text)
    assert case.items.ids == ("goods", "pickup")
    assert case.sites.demand.tolist() == [[1, 7], [9, 0]]
    assert np.isinf(case.sites.latest).all() and case.sites.service_time.tolist() == [2, 2]
    (tmp_path / "pairs.vrp").write_text(text.replace("VRPSPD", "PDPTW"))
    assert "not supported: TYPE PDPTW" in problems_of(emlrp.read, tmp_path / "pairs.vrp")[0]


def test_backhauls_come_after_deliveries(tmp_path):
    needs = "DEMAND_SECTION\n1 0\n2 0\n3 4\nBACKHAUL_SECTION\n1 0\n2 5\n3 0\n"
    case = read(tmp_path, HEAD.format("VRPB", "EUC_2D") + POINTS + needs + END)
    stops = Stop("S2", {"goods": 4}), Stop("S1", {}, collected=5)
    right, wrong = (
        emlrp.check(case, Plan(("D1",), (Route("truck-1", "D1", order),)))
        for order in (stops, stops[::-1])
    )
    assert right.ok and right.cost == 20 and not wrong.ok
    for solver in ("highs", "ga"):
        assert emlrp.Model(case).solve(solver, iterations=500).cost == 20
