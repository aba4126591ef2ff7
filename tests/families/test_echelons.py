"""Two echelons against a brute force over every pair of an upper and a local plan."""

import json
import random
from dataclasses import replace
from importlib import import_module
from itertools import combinations, permutations, product
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import emlrp
from emlrp import Instance, Route, Stop, TwoEchelon
from emlrp.cli import application

STATIONS, SITES, HUB = (0, 1, 2), (4, 5, 6, 7), 3  # places


def tiny_case(seed):
    rng = np.random.default_rng(seed)
    late = rng.uniform(25, 60, 4) if seed % 2 else [None] * 4
    return Instance.from_tables(
        depots={"x": rng.random(4) * 20, "y": rng.random(4) * 20}
        | {"echelon": ["local"] * 3 + ["upper"], "open_cost": [*rng.integers(0, 20, 3), 0]}
        | {"capacity": [*rng.integers(4, 9, 3), 99], "load_time": rng.integers(0, 3, 4)}
        | {"transfer_time": rng.integers(0, 6, 4), "transfer_cost": rng.random(4)},
        sites={"x": rng.random(4) * 20, "y": rng.random(4) * 20, "demand": rng.integers(1, 4, 4)}
        | {"priority": rng.integers(1, 3, 4), "service_time": 2, "latest": late},
        vehicles={"id": ["train", "van"], "echelon": ["upper", "local"], "speed": [90, 60]}
        | {"capacity": [rng.integers(5, 10), 5], "fixed_cost": [15, 6], "cost_per_km": [2, 1]}
        | {"count": [2, 3 + seed % 3]},
    )


def arrangements(things):
    """Every way to put the things in ordered lists."""
    if not things:
        yield ()
    for size in range(len(things)):
        for others in combinations(things[1:], size):
            rest = tuple(thing for thing in things[1:] if thing not in others)
            for order, more in product(permutations((things[0], *others)), arrangements(rest)):
                yield (order, *more)


def drive(case, row, depot, stops, dwell):
    """A trip's cost, and when it reaches each stop."""
    path, fleet = [depot, *stops, depot], case.vehicles
    km = case.distance(row, path[:-1], path[1:])
    steps = km[:-1] * 60 / fleet.speed[row] + [0, *(dwell[stop] for stop in stops[:-1])]
    cost = fleet.fixed_cost[row] + fleet.cost_per_km[row] * km.sum()
    return cost, case.depots.load_time[depot] + steps.cumsum()


def local_plans(case):
    """Rows of cost, the stations' loads, and each site's station and time after its goods."""
    need, dwell = np.append([0] * 4, case.sites.demand), np.append([0] * 4, case.sites.service_time)
    for trips in arrangements(SITES):
        if len(trips) > case.vehicles.count[1] or any(need[list(t)].sum() > 5 for t in trips):
            continue
        for homes in product(STATIONS, repeat=len(trips)):
            cost, load, home, minutes = 0, np.zeros(3), np.zeros(8), np.zeros(8)
            for station, trip in zip(homes, map(list, trips)):
                price, minutes[trip] = drive(case, 1, station, trip, dwell)
                cost, home[trip] = cost + price, station
                load[station] += need[trip].sum()
            yield [cost, *load, *home[4:], *minutes[4:]]


def brute_force(case):
    """The least cost, the least arrival, and the leader's best arrival and cost."""
    table, depots = np.array(list(local_plans(case))), case.tables["depots"]
    cost, load, home, minutes = table[:, 0], table[:, 1:4], table[:, 4:8].astype(int), table[:, 8:]
    least, led = [], []
    for used in (s for size in (1, 2, 3) for s in combinations(STATIONS, size)):
        for trips in (t for t in arrangements(used) if len(t) <= 2):
            ready, upper = np.zeros(3), depots["open_cost"][list(used)].sum()
            for trip in map(list, trips):
                price, reached = drive(case, 0, HUB, trip, depots["transfer_time"])
                ready[trip], upper = reached + depots["transfer_time"][trip], upper + price
            arrivals = ready[home] + minutes
            arrival, in_time = (
                arrivals @ case.sites.priority,
                (arrivals <= case.sites.latest).all(1),
            )
            sizes = (
                range(1, int(case.depots.capacity[s]) + 1) if s in used else [0] for s in STATIONS
            )
            for supply in map(np.array, product(*sizes)):
                fits = np.flatnonzero(in_time & (load <= supply).all(axis=1))
                if len(fits) and all(
                    supply[list(t)].sum() <= case.vehicles.capacity[0] for t in trips
                ):
                    taken = fits[np.lexsort([arrival[fits], cost[fits].round(9)])[0]]
                    total = upper + supply @ depots["transfer_cost"][:3] + cost[taken]
                    least.append((total, arrival[fits].min()))
                    led.append((round(arrival[taken], 9), total))
    return (*np.min(least, axis=0), *min(led)) if led else None


@pytest.mark.parametrize("seed", range(6))
def test_each_form_equals_brute_force(seed):
    case = tiny_case(seed)
    known = brute_force(case)
    cheap, soon = (TwoEchelon(case, goal).solve("highs") for goal in ("cost", "arrival"))
    led = TwoEchelon(case, bilevel=True).solve()
    assert {cheap.status, soon.status, led.status} == {"optimal" if known else "infeasible"}
    if known:
        assert (cheap.cost, soon.objective, led.objective, led.cost) == pytest.approx(known)
        found = TwoEchelon(case).solve("ga", iterations=10_000, threads=1)
        assert found.cost == pytest.approx(cheap.cost, rel=0.05)


def test_the_search_minds_transfer_costs_and_the_follower():
    case = tiny_case(113)
    least, _, soonest, _ = brute_force(case)
    assert TwoEchelon(case).solve("ga").cost == pytest.approx(least)
    assert soonest - 1e-6 <= TwoEchelon(case, bilevel=True).solve("ga").objective <= 1.1 * soonest


@pytest.mark.parametrize("seed", [0, 4, 7, 27, 28])
def test_the_bilevel_search_equals_the_exact_method(seed, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    model = TwoEchelon(import_module("bilevel").invented(seed), bilevel=True)
    found = model.solve("ga", iterations=100_000, threads=1)
    assert found.objective == pytest.approx(model.solve("exact").objective)


def test_a_local_trip_waits_for_its_goods():
    case = Instance.from_tables(
        depots={"id": ["H", "T"], "x": [0, 120], "y": 0, "echelon": ["upper", ""]}
        | {"transfer_time": [0, 30], "transfer_cost": [0, 2], "load_time": [5, 10]},
        sites={"id": "S", "x": [150], "y": 0, "demand": 4},
        vehicles={
            "id": ["plane", "van"],
            "echelon": ["upper", ""],
            "capacity": 9,
            "speed": [240, 60],
        },
    )
    result = emlrp.Model(case).solve()
    assert (result.routes[0].departure, result.latest) == (5 + 30 + 30 + 10, 105)
    assert result.cost == 240 + 2 * 4 + 60
    hurried = case.with_tables(sites={"id": "S", "x": [150], "y": 0, "demand": 4, "latest": 100})
    assert [fault.rule for fault in emlrp.check(hurried, result.plan).violations] == ["deadline"]
    assert TwoEchelon(hurried).solve().status == "infeasible"


def test_the_check_names_each_broken_rule():
    model = TwoEchelon(emlrp.read("rail-and-air"))
    plan = model.solve("ga", iterations=5000, threads=1).plan

    def broken(*supply):
        return {fault.rule for fault in model.check(replace(plan, supply=supply)).violations}

    def flight(number, station, weight):
        return Route(f"helicopter-{number}", "Airbase", (Stop(station, {"goods": weight}),))

    assert broken(*plan.supply) == set()
    assert broken() == {"supply"}
    assert {"one_call", "trips"} <= broken(*plan.supply, *plan.supply)
    assert {"capacity", "depot_capacity"} <= broken(flight(1, "Mill", 9000))
    assert "count" in broken(*(flight(n, "Mill", 1) for n in (1, 2, 3)))
    assert "no_road" in broken(Route("train-1", "Railhead", (Stop("Airstrip", {"goods": 1}),)))
    assert {"hub", "station"} <= broken(
        replace(flight(1, "Mill", 1), depot="Mill"), flight(2, "Ash", 1)
    )


def test_a_site_that_is_cut_off_goes_short():
    case = emlrp.read("rail-and-air")
    roads = [
        r | {"status": "closed"} if r["to"] == "Dale" or r["from"] == "Dale" else r
        for r in case.tables["roads"].records()
    ]
    case = case.with_tables(roads=roads)
    result = TwoEchelon(case).solve("ga", iterations=5000, threads=1)
    assert [(line.site, line.quantity) for line in result.unmet] == [("Dale", 600)]
    assert (
        TwoEchelon(case.with_tables(settings={"shortfall": False})).solve().status == "infeasible"
    )


def test_what_is_not_built_is_refused_by_name():
    case = emlrp.read("rail-and-air")
    with pytest.raises(emlrp.Refused, match="split_deliveries"):
        TwoEchelon(case.with_tables(settings={"split_deliveries": True}))
    with pytest.raises(emlrp.Refused, match="bilevel"):
        TwoEchelon(case, bilevel=True).solve("highs")
    with pytest.raises(emlrp.InputError, match="echelon"):
        TwoEchelon(emlrp.read("tiny"))


def test_a_search_repeats_exactly_and_keeps_a_start():
    model = TwoEchelon(tiny_case(0))
    first, again = (model.solve("ga", iterations=3000, seed=3, threads=n) for n in (1, 2))
    assert first.plan == again.plan
    assert model.solve("ga", iterations=10, start=first, threads=1).cost <= first.cost


@pytest.mark.parametrize(
    ("file", "published"),
    [("2e_prodhon/coord20-5-1-2e.dat", 89075), ("2e_nguyen/25-5Nb.txt", 64562)],
)
def test_benchmarks_through_the_command_line(shared, tmp_path, file, published):
    path, saved = str(shared / "data/benchmarks" / file), str(tmp_path / "plan.json")
    for words in (
        ["solve", path, "--iterations", "300000", "--threads", "1", "-o", saved],
        ["check", path, saved],
    ):
        assert (
            json.loads(CliRunner().invoke(application(), [*words, "--json"]).stdout)["cost"]
            == published
        )


def test_a_search_obeys_its_seed_and_leaves_random_alone():
    rng = np.random.default_rng(0)
    case = Instance.from_tables(
        depots={"x": rng.random(5) * 50, "y": rng.random(5) * 50, "open_cost": [30] * 4 + [0]}
        | {"echelon": ["local"] * 4 + ["upper"]},
        sites={"x": rng.random(50) * 50, "y": rng.random(50) * 50}
        | {"demand": rng.integers(1, 9, 50)},
        vehicles={"id": ["train", "van"], "echelon": ["upper", "local"], "capacity": [150, 25]},
    )
    results = []
    for state in (1, 2, 3):
        random.seed(state)
        before = random.getstate()
        results.append(TwoEchelon(case).solve("ga", iterations=60_000, seed=3, threads=1))
        assert random.getstate() == before
    assert results[0].stats["generations"] > 0
    assert results[0].plan == results[1].plan == results[2].plan


def test_tight_tolerances_cut_off_no_optimum():
    assert TwoEchelon(tiny_case(17)).solve("highs").cost == pytest.approx(190.100076)


def test_a_limit_that_is_over_still_allows_the_minimum_of_work():
    model = TwoEchelon(tiny_case(2))
    hurried = model.solve("ga", time_limit=1e-6)
    assert hurried.stopped_by == "time_limit" and hurried.stats["iterations"] >= 2000
    assert hurried.objective == pytest.approx(model.solve("highs").objective)
