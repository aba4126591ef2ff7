"""The program methods over several days. All data is invented."""

import pytest
from brute_force_days import optimum, tiny_week
from week_case import case, deliveries

import emlrp
from emlrp import Plan, Route, Stop
from emlrp.errors import Refused

HUBS = [{"id": "Hub", "x": 0, "y": 0}, {"id": "Post", "x": 300, "y": 0, "open_cost": 50}]


def proved(model, method="highs"):
    model = model if isinstance(model, emlrp.Model) else emlrp.Model(model)
    result = model.solve(method, threads=1, advice=False)
    assert result.status == "optimal"
    return result


@pytest.mark.parametrize("seed", [*range(4, 14), *range(15, 26), 29, 47, 51, 55])
def test_tiny_weeks_are_proved_and_agree_with_brute_force(seed):
    week = tiny_week(seed)
    assert proved(emlrp.Instance(**week)).verdict.standing[:4] == pytest.approx(optimum(week))


@pytest.mark.parametrize("seed", [1, 3, 5])
def test_the_search_agrees_with_brute_force(seed):
    week = tiny_week(seed)
    result = emlrp.Model(emlrp.Instance(**week)).solve("ga", iterations=10_000, threads=1)
    assert result.verdict.standing[:4] == pytest.approx(optimum(week))


@pytest.mark.parametrize("seed", [31, 37])
def test_a_plan_is_only_feasible_where_overnight_trips_are_left_out(seed):
    week = tiny_week(seed)
    result = emlrp.Model(emlrp.Instance(**week)).solve("highs", threads=1)
    assert optimum(week) < result.verdict.standing[:4]
    assert (result.status, result.bound) == ("feasible", None)
    assert "leaves out overnight trips" in result.notes[0]


@pytest.mark.parametrize("method", ["highs", "scip", "cbc", "exact", "auto"])
def test_camps_take_turns(method):
    camps = [{"x": 300, "people": 10}, {"x": -300, "people": 10}]
    result = proved(case(2, camps, {"capacity": 10}), method)
    assert (result.deprivation, result.cost) == pytest.approx((0.4140625, 1200))


def test_an_unlimited_fleet_is_paid_on_each_day_that_stock_arrives():
    stock = [{"depot": "Hub", "quantity": 5, "day": day} for day in (1, 3)]
    week = case(
        3, [{"x": 30, "demand": 10}], {"count": None, "fixed_cost": 5}, stock=stock, items=[]
    )
    result = proved(week)
    assert deliveries(result) == [(1, "S0", 5), (3, "S0", 5)] and result.cost == 130


def test_a_hub_is_stocked_for_the_next_day():
    fleet = [
        {"id": "truck", "capacity": 10, "count": 1, "depot": "Hub"},
        {"id": "mule", "capacity": 10, "count": 1, "depot": "Post", "speed": 5},
    ]
    stock = [{"depot": "Hub", "quantity": 50}]
    ridge = [{"x": 320, "people": 5, "vehicles": "mule"}]
    result = proved(case(2, ridge, depots=HUBS, stock=stock, vehicles=fleet))
    assert deliveries(result) == [(1, "Post", 5), (2, "S0", 5)] and result.cost == 690


def test_rations_are_brought_ahead_where_that_saves_trips():
    food = [{"id": "food", "per_person_day": 1, "ahead": 2}]
    result = proved(case(6, [{"x": 50, "people": 10}], items=food))
    assert deliveries(result) == [(1, "S0", 30), (4, "S0", 30)]


def test_one_trip_serves_two_days_where_its_service_passes_the_night():
    result = proved(case(2, [{"x": 50, "people": 10, "service_time": 30}]))
    assert deliveries(result) == [(1, "S0", 10), (2, "S0", 10)] and result.cost == 100


def test_no_false_proof_where_repeated_stops_could_fill_a_day():
    week = case(3, [{"x": 300, "people": 10, "service_time": 120}])
    stops = [10, 2, 2, 2, 2, 1, 1, 10]
    route = Route("truck-1", "Hub", tuple(Stop("S0", {"water": q}) for q in stops), 400, day=1)
    known = emlrp.check(week, Plan(("Hub",), (route,)))
    assert known.ok and (known.deprivation, known.cost) == (0, 600)
    result = emlrp.Model(week).solve("highs", threads=1)
    assert result.bound <= 600 and (result.status == "feasible" or result.cost == 600)


def test_constraints_on_trips_hold():
    depots = [HUBS[0], HUBS[1] | {"x": 40}]
    model = emlrp.Model(case(2, [{"x": 50, "people": 10}], {"capacity": 10}, depots=depots))
    assert proved(model.like(objective="0.5*cost")).objective == 45
    model.add(model.assign["S0", "Post"] == 0)
    assert proved(model).cost == 200
    model.add(model.departs["truck", "Post"] == 1)
    assert model.solve(threads=1).status == "infeasible"


def test_need_that_no_plan_meets_is_proved_impossible():
    week = case(2, [{"x": 800, "people": 10}], settings={"shortfall": False})
    assert emlrp.Model(week).solve("highs", threads=1).status == "infeasible"


@pytest.mark.parametrize(
    ("rule", "site", "settings", "options"),
    [
        ("min_drop", {}, {"min_drop": 2}, {}),
        ("other than cost", {}, {}, {"objective": "arrival"}),
        ("passes midnight", {"earliest": "22:00", "latest": "03:00"}, {"hours": None}, {}),
    ],
)
def test_rules_that_the_program_lacks_are_refused_and_searched(rule, site, settings, options):
    model = emlrp.Model(case(2, [{"x": 50, "people": 10} | site], settings=settings), **options)
    with pytest.raises(Refused, match=rule):
        model.solve("highs")
    assert model.solve(iterations=300, threads=1).status == "feasible"


def test_a_large_week_is_refused_and_searched():
    model = emlrp.Model(case(7, [{"x": x + 1, "people": 1} for x in range(60)]))
    with pytest.raises(Refused, match="too large"):
        model.solve("highs")
    assert model.solve(iterations=100, threads=1).stats["chose"] == "ga"
