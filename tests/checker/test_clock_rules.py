"""Timetables under the clock and vehicle rules, and a planted violation of each rule."""

from dataclasses import replace

import numpy as np
import pytest

import emlrp
from emlrp import Instance, Model, check
from emlrp.plan import Plan, Route, Stop
from emlrp.report.outputs import verdict_record

HOURS = {"start": "2027-04-26 11:00", "hours": "06:00-12:00; 13:00-18:00"}


def case(truck=None, ash=None, birch=None, hub=None, **tables):
    """On a line, at 1 km a minute: Hub 0, Ash 30, Birch 40, East 50."""
    return Instance.from_tables(
        depots=[{"id": "Hub", "x": 0, "y": 0, **(hub or {})}, {"id": "East", "x": 50, "y": 0}],
        sites=[
            {"id": "Ash", "x": 30, "y": 0, "demand": 5, **(ash or {})},
            {"id": "Birch", "x": 40, "y": 0, "demand": 5, **(birch or {})},
        ],
        vehicles=[{"id": "truck", "capacity": 10, **(truck or {})}],
        **tables,
    )


def trip(*stops, depot="Hub", vehicle="truck-1", **more):
    made = [Stop(stop, {"goods": 5}) if isinstance(stop, str) else stop for stop in stops]
    return Route(vehicle, depot, tuple(made), **more)


def plan(*trips, opened=("Hub", "East")):
    return Plan(opened, trips)


def times(verdict):
    return [(r.departure, *(s.arrival for s in r.stops), r.back) for r in verdict.plan.routes]


BOTH, APART = plan(trip("Ash", "Birch")), plan(trip("Ash"), trip("Birch"))
LATE_STOCK = [
    {"depot": "Hub", "quantity": 6},
    {"depot": "Hub", "quantity": 4, "available_from": 200},
]
PICKS_UP = Stop("Ash", {"goods": 5}, collected=8)


@pytest.mark.parametrize(
    ("changes", "planned", "expected"),
    [
        ({"truck": {"available_from": 20}, "hub": {"load_time": 5}}, BOTH, [(25, 55, 65, 105)]),
        ({"hub": {"opens": 100, "load_time": 5}}, BOTH, [(105, 135, 145, 185)]),
        ({"birch": {"release": 50}, "hub": {"load_time": 5}}, BOTH, [(50, 80, 90, 130)]),
        ({"birch": {"release": 50}, "hub": {"closes": 10}}, BOTH, [(50, 80, 90, 130)]),
        ({"ash": {"earliest": 300}}, BOTH, [(270, 300, 310, 350)]),
        ({"birch": {"earliest": 300}}, BOTH, [(0, 30, 300, 340)]),
        ({"birch": {"earliest": 300}, "truck": {"duty": 240}}, BOTH, [(100, 130, 300, 340)]),
        ({"birch": {"earliest": 300}, "truck": {"cost_per_hour": 1}}, BOTH, [(260, 290, 300, 340)]),
        (
            {"ash": {"latest": 90}, "birch": {"earliest": 300}, "truck": {"cost_per_hour": 1}},
            APART,
            [(60, 90, 120), (260, 300, 340)],
        ),
        ({}, plan(trip("Ash", departure=45)), [(45, 75, 105)]),
        ({"truck": {"unload_rate": 30}}, BOTH, [(0, 30, 50, 100)]),
        ({"stock": LATE_STOCK}, APART, [(0, 30, 60), (200, 240, 280)]),
        (
            {"stock": LATE_STOCK},
            plan(trip("Ash", departure=10), trip("Birch", vehicle="truck-2")),
            [(200, 230, 260), (0, 40, 80)],
        ),
        ({"settings": HOURS}, BOTH, [(0, 30, 40, 140)]),
        ({"settings": HOURS}, APART, [(0, 30, 60), (120, 160, 200)]),
        ({"settings": HOURS, "ash": {"earliest": 90}}, plan(trip("Ash")), [(30, 120, 150)]),
        ({"settings": HOURS, "truck": {"mode": "air"}}, BOTH, [(120, 150, 160, 200)]),
        (
            {"settings": HOURS | {"start": "17:00"}, "truck": {"overnight": False}},
            BOTH,
            [(780, 810, 820, 860)],
        ),
        ({"truck": {"ends": "anywhere"}}, APART, [(0, 30, 60), (60, 100, 100)]),
        ({"truck": {"ends": "depot"}}, BOTH, [(0, 30, 40, 50)]),
        (
            {"truck": {"ends": "anywhere"}, "ash": {"pickup": 8}},
            plan(trip(PICKS_UP)),
            [(0, 30, 50)],
        ),
        (
            {"truck": {"reloads": "any", "depot": "Hub"}},
            plan(trip("Ash"), trip("Birch", depot="East")),
            [(0, 30, 50), (50, 60, 100)],
        ),
    ],
)
def test_timetables(changes, planned, expected):
    instance = case(**changes)
    verdict = check(instance, planned)
    assert not verdict.violations
    assert times(verdict) == expected
    saved = emlrp.read_plan(verdict_record(verdict), instance)
    assert check(instance, saved).plan == verdict.plan


@pytest.mark.parametrize(
    ("changes", "planned", "rule"),
    [
        ({"truck": {"available_from": 20, "shift": 79}}, BOTH, "shift"),
        ({"truck": {"duty": 84}, "hub": {"load_time": 5}}, BOTH, "duty"),
        ({"truck": {"duty": 240}, "ash": {"latest": 99}, "birch": {"earliest": 300}}, BOTH, "duty"),
        ({"truck": {"duty": 240}, "hub": {"closes": 99}, "birch": {"earliest": 300}}, BOTH, "duty"),
        ({"truck": {"range": 79}}, APART, "range"),
        ({"hub": {"closes": 59}}, APART, "depot_hours"),
        ({"hub": {"closes": 199}, "stock": LATE_STOCK}, BOTH, "depot_hours"),
        ({"ash": {"latest": 229}, "stock": LATE_STOCK}, BOTH, "deadline"),
        ({"ash": {"latest": 79}, "birch": {"release": 50}}, BOTH, "deadline"),
        ({"ash": {"latest": 40}}, plan(trip("Ash", departure=11)), "deadline"),
        ({"birch": {"latest": 49}, "truck": {"unload_rate": 30}}, BOTH, "deadline"),
        ({"settings": HOURS, "truck": {"mode": "air", "speed": 10}}, BOTH, "period"),
        ({"truck": {"overnight": False, "speed": 3}}, BOTH, "period"),
        ({"truck": {"cost_per_hour": 3}, "settings": {"max_cost": 83}}, BOTH, "max_cost"),
        ({}, plan(trip("Ash", end="East")), "end"),
        ({"truck": {"ends": "depot"}}, plan(trip("Ash", end="East"), trip("Birch")), "end"),
        ({"truck": {"ends": "depot"}}, plan(trip("Ash", end="East"), opened=("Hub",)), "end"),
        ({"truck": {"reloads": "any"}}, plan(trip("Ash", end="East"), trip("Birch")), "end"),
        ({"truck": {"ends": "depot"}}, plan(trip("Ash", end="Mars")), "unknown_id"),
        ({"truck": {"reloads": "any", "depot": "East"}}, BOTH, "home_depot"),
        ({}, plan(trip("Ash"), trip("Birch", depot="East")), "one_depot"),
        ({"ash": {"pickup": 8}}, plan(trip(PICKS_UP, "Birch")), "capacity"),
        ({"ash": {"pickup": 7}}, plan(trip(PICKS_UP)), "surplus"),
        ({"ash": {"pickup": 8}, "truck": {"items": "goods"}}, plan(trip(PICKS_UP)), "items"),
        ({"ash": {"pickup": 8}, "settings": {"shortfall": False}}, BOTH, "shortfall"),
    ],
)
def test_planted_violations(changes, planned, rule):
    assert [v.rule for v in check(case(**changes), planned).violations] == [rule]


def test_hire_is_paid_for_time_on_duty_and_yields_to_arrival():
    instance = case(truck={"cost_per_hour": 6}, birch={"earliest": 300}, hub={"load_time": 10})
    assert check(instance, BOTH).costs["hire"] == 9
    hurried = check(Model(instance, "arrival"), BOTH)
    assert (hurried.costs["hire"], hurried.total_arrival) == (34, 340)


def test_arrival_totals_count_breaks():
    verdict = check(case(settings=HOURS), APART)
    assert (verdict.total_arrival, verdict.latest) == (190, 160)


def test_a_pickup_takes_no_depot_capacity_and_ignores_min_drop():
    instance = case(ash={"pickup": 8}, hub={"capacity": 10}, settings={"min_drop": 9})
    only_collects = Stop("Ash", {}, collected=1)
    verdict = check(instance, plan(trip("Birch", "Ash"), trip(only_collects)))
    assert not verdict.violations
    assert verdict.plan.routes[1].stops[0].collected == 1
    assert [(line.item, line.quantity) for line in verdict.unmet] == [("pickup", 7)]


def test_a_reserve_stays_free_along_the_whole_trip():
    instance = case(ash={"pickup": 8, "demand_high": 8})
    verdict = check(Model(instance, uncertainty="budget:1"), plan(trip(PICKS_UP)))
    assert verdict.ok is False
    assert [v.rule for v in verdict.violations] == ["protection"]


def random_case(rng):
    def maybe(**columns):
        return {
            key: 10 * int(rng.integers(*span))
            for key, span in columns.items()
            if rng.random() < 0.5
        }

    def site():
        row = maybe(earliest=(0, 30), release=(0, 15), service_time=(0, 3), latest=(3, 30))
        return row | ({"latest": row["latest"] + row.get("earliest", 0)} if "latest" in row else {})

    return case(
        truck=maybe(duty=(8, 30), available_from=(0, 6), shift=(20, 60), range=(6, 12))
        | {"cost_per_hour": 60, "mode": rng.choice(["air", "road"]), "depot": "Hub"},
        ash=site(),
        birch=site(),
        hub=maybe(opens=(0, 6), closes=(8, 30), load_time=(0, 3)),
        settings={"start": "06:00", "hours": "06:00-08:00; 08:20-10:00; 10:20-20:00"},
    )


@pytest.mark.parametrize("seed", range(40))
def test_no_stated_departure_shortens_duty_without_delaying_the_return(seed):
    instance = random_case(np.random.default_rng(seed))
    for planned in (BOTH, APART):
        best = check(instance, planned)
        assert times(check(instance, best.plan)) == times(best)
        if best.ok:
            visited = [site for each in best.ledger.trips for site in each.sites]
            assert instance.in_time(0)[0, visited].all()
        for departure in range(0, 400, 10):
            first, *rest = planned.routes
            stated = plan(replace(first, departure=departure), *rest)
            other = check(Model(instance, "arrival"), stated)
            if other.ok and other.ledger.trips[-1].back == best.ledger.trips[-1].back:
                assert best.ok
                assert best.costs["hire"] <= other.costs["hire"]


@pytest.mark.parametrize("seed", range(40))
def test_in_time_agrees_with_the_checker_on_direct_trips(seed):
    instance = random_case(np.random.default_rng(seed))
    for column, site in enumerate(("Ash", "Birch")):
        rules = {v.rule for v in check(instance, plan(trip(site))).violations}
        if rules != {"duty"}:  # `in_time` does not count waiting after the depot has closed
            assert instance.in_time(0)[0, column] == (not rules)


ONE = {"count": 1, "depot": "Hub", "capacity": 5}


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"truck": ONE}, "not planned"),
        ({"truck": ONE | {"range": 70}}, "out of range"),
        ({"truck": ONE | {"range": 70, "ends": "anywhere"}}, "not planned"),
        ({"truck": ONE | {"duty": 70}}, "longer than the duty"),
        ({"truck": ONE | {"duty": 139}}, "would exceed the duty"),
        ({"truck": ONE | {"duty": 140}}, "not planned"),
        ({"truck": ONE, "hub": {"closes": 59}}, "busy until the depot has closed"),
        ({"truck": ONE, "birch": {"release": 100, "latest": 139}}, "arrives too late"),
        (
            {
                "truck": ONE,
                "birch": {"latest": 239},
                "stock": [{"depot": "Hub", "quantity": 5}, LATE_STOCK[1]],
            },
            "late stock",
        ),
        (
            {
                "truck": ONE,
                "birch": {"latest": 240},
                "stock": [{"depot": "Hub", "quantity": 5}, LATE_STOCK[1]],
            },
            "not planned",
        ),
        (
            {"truck": ONE, "stock": [{"depot": d, "quantity": 5} for d in ("Hub", "East")]},
            "no stock",
        ),
        (
            {
                "truck": ONE | {"reloads": "any"},
                "birch": {"latest": 60},
                "stock": [{"depot": d, "quantity": 5} for d in ("Hub", "East")],
            },
            "not planned",
        ),
        (
            {
                "truck": ONE | {"mode": "air"},
                "settings": {"start": "06:00", "hours": "06:00-07:10"},
            },
            "working hours",
        ),
    ],
)
def test_why_birch_goes_short(changes, reason):
    (line,) = check(case(**changes), plan(trip("Ash"))).unmet
    assert reason in line.reason


@pytest.mark.parametrize(("duty", "reason"), [(191, "no vehicle time"), (192, "not planned")])
def test_a_fuller_load_needs_the_time_to_unload_it(duty, reason):
    instance = emlrp.Instance(
        depots=[{"id": "Hub", "x": 0, "y": 0}],
        sites=[{"id": "Ash", "x": 60, "y": 0, "demand": 10}],
        vehicles=[{"id": "truck", "capacity": 30, "count": 1, "unload_rate": 5, "duty": duty}],
    )
    route = Route("truck-1", "Hub", (Stop("Ash", {"goods": 5}),))
    (line,) = emlrp.check(instance, Plan(("Hub",), (route,))).unmet
    assert line.reason.startswith(reason)


def test_a_weight_limit_is_named_where_it_may_be_what_cuts_a_site_off():
    instance = emlrp.Instance(
        depots=[{"id": "Hub", "x": 0, "y": 0}],
        sites=[{"id": "Ash", "x": 60, "y": 0, "demand": 10}],
        vehicles=[{"id": "truck", "capacity": 30}],
        roads=[{"from": "Hub", "to": "Ash", "distance": 60, "max_weight": 20}],
    )
    (line,) = emlrp.check(instance, Plan((), ())).unmet
    assert "bears the vehicle's weight" in line.reason


def test_why_a_pickup_is_left():
    instance = case(truck={"count": 1, "trips": 1}, ash={"pickup": 12}, hub={"capacity": 10})
    for collected, reason in ((9, "not planned"), (10, "no trips left")):
        planned = plan(trip("Birch", replace(PICKS_UP, collected=collected)))
        (line,) = check(instance, planned).unmet
        assert line.item == "pickup" and reason in line.reason
