import csv
import runpy

import numpy as np
import pytest
from input_cases import problems_of

import emlrp
from emlrp import Plan, Route, Stop


def verdict_of(instance, tours):
    """Tours are (depot, sites), numbered from 1."""
    routes = [
        Route(
            f"truck-{number}",
            f"D{depot}",
            tuple(Stop(f"S{s}", {"goods": instance.sites.demand[s - 1, 0]}) for s in sites),
        )
        for number, (depot, sites) in enumerate(tours, 1)
    ]
    return emlrp.check(instance, Plan(tuple({route.depot for route in routes}), tuple(routes)))


def test_a_prodhon_file_costs_a_hundredfold_but_takes_plain_time(tmp_path):
    path = tmp_path / "any name"
    path.write_text("2\n1\n\n0 0\n\n1 1\n3 4\n\n70\n\n140\n\n5\n6\n\n900\n\n1000\n\n0\n")
    instance = emlrp.read(path)
    assert (instance.distance(0, 0, 1), instance.time(0, 0, 1)) == (142, 2**0.5)
    assert instance.sites.ids == ("S1", "S2") and instance.vehicles.trips[0] == 1
    assert not instance.settings.split_deliveries and not instance.settings.shortfall
    latency = emlrp.read(path, rules="latency")
    assert latency.distance(0, 0, 2) == 5 and latency.depots.capacity[0] == np.inf
    instance.save(tmp_path / "case.json")
    assert emlrp.read(tmp_path / "case.json").fingerprint == instance.fingerprint
    path.write_text(path.read_text().replace("\n6\n", "\n-6\n"))
    assert (
        "any name, sites, row 2, column demand: -6 is negative" in problems_of(emlrp.read, path)[0]
    )


def test_location_routing_files_agree_with_the_referee(shared):
    referee = runpy.run_path(str(shared / "tools/referee.py"))["read"]
    folder = shared / "data/benchmarks"
    paths = [*folder.glob("[pbt]*/*.dat"), *sorted(folder.glob("schneider/*.json"))[::25]]
    assert len(paths) > 80
    for path in paths:
        instance, expected = emlrp.read(path), referee(path)
        assert (instance.networks[0].distance == expected.distances()).all()
        assert (instance.sites.demand[:, 0] == expected.demand).all()
        assert (instance.depots.capacity == expected.depot_capacity).all()
        assert (instance.depots.open_cost == expected.open_cost).all()
        assert instance.vehicles.fixed_cost[0] == expected.route_cost


def test_akca_and_cordeau(shared):
    akca = emlrp.read(shared / "data/benchmarks/akca/r30x5a-1")
    assert (len(akca.sites), akca.vehicles.capacity[0], akca.sites.demand[0, 0]) == (30, 350, 61)
    assert (akca.depots.open_cost[0], akca.depots.capacity[0]) == (100, 1000)
    cordeau = emlrp.read(shared / "data/reference/vrplib/p01.txt")
    assert cordeau.sites.demand.sum() == 777 and cordeau.coordinates[0].tolist() == [20, 20]
    assert cordeau.vehicles.count.tolist() == [4] * 4 and cordeau.vehicles.depot.tolist() == [
        0,
        1,
        2,
        3,
    ]


def test_published_latency_solutions_give_their_values(shared):
    folder = shared / "data/reference/latency"
    rows = list(csv.DictReader((folder / "bks.csv").read_text().splitlines()))
    assert len(emlrp.read(folder / "instances/coordOr117.dat").depots) == 14
    for row in (row for row in rows if row["status"] == "reproduced"):
        instance = emlrp.read(folder / row["instance_file"], rules="latency")
        instance = instance.with_limits(int(row["max_vehicles"]), int(row["max_open_depots"]))
        lines = (folder / row["solution_file"]).read_text().splitlines()
        tours = [[int(word) for word in line.split()] for line in lines if line.strip()]
        verdict = verdict_of(instance, [(t[0] - len(instance.sites), t[1:]) for t in tours])
        assert verdict.ok and verdict.total_arrival == pytest.approx(float(row["bks"]), abs=0.011)


@pytest.mark.parametrize(
    ("name", "cost"),
    [
        ("E-n13-k4.vrp", 247),
        ("P-n16-k8.vrp", 450),
        ("A-n32-k5.vrp", 784),
        ("M-n101-k10.vrp", 820),
        ("X-n101-k25.vrp", 27591),
        ("CMT6.vrp", 555.43),
        ("C101.txt", 827.3),
        ("R101.txt", 1637.7),
    ],
)
def test_published_routing_solutions_give_their_costs(shared, name, cost):
    path = shared / "data/reference/vrplib" / name
    lines = path.with_suffix(".sol").read_text().splitlines()
    tours = [(1, list(map(int, line.split(":")[1].split()))) for line in lines if "Route" in line]
    verdict = verdict_of(emlrp.read(path), tours)
    assert verdict.ok and verdict.cost == pytest.approx(cost, abs=0.005)


@pytest.mark.parametrize(
    "name",
    [
        "benchmarks/prodhon/coord20-5-1.dat",
        "benchmarks/akca/r30x5a-1",
        "benchmarks/schneider/100-10-1c.json",
        "reference/vrplib/A-n32-k5.vrp",
        "reference/vrplib/E-n13-k4.vrp",
        "reference/vrplib/p01.txt",
    ],
)
def test_a_file_cut_off_anywhere_is_refused(shared, tmp_path, name):
    text, path = (shared / "data" / name).read_text(), tmp_path / "cut"
    for share in np.linspace(0.002, 0.93, 40):
        path.write_text(text[: int(share * len(text))])
        assert str(path) in problems_of(emlrp.read, path)[0]


def test_a_vrplib_rule_that_is_not_built_is_refused_by_name(shared, tmp_path):
    text = (shared / "data/reference/vrplib/P-n16-k8.vrp").read_text()
    (tmp_path / "a.vrp").write_text(
        text.replace("DEPOT_SECTION", "PRIZE_SECTION\n1 0\nDEPOT_SECTION")
    )
    assert "not supported: PRIZE" in problems_of(emlrp.read, tmp_path / "a.vrp")[0]
