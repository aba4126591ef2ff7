import math
import re
from pathlib import Path

import pytest
from relief_case import COST, FIRST, PLAN, SECOND, THIRD, case, trip

import emlrp
from emlrp import Instance, Model, Plan, Result, check
from emlrp.plan import Response


def plan_of(*routes, opened=("A", "B")):
    return Plan(opened, routes)


def test_totals_and_times_are_as_worked_out_by_hand():
    verdict = check(case(), PLAN)
    assert verdict.ok
    assert verdict.costs == {"opening": 150, "vehicles": 10, "travel": 70, "shortage": 0}
    assert verdict.objective == verdict.cost == COST
    # Load until 5, P at 10, wait at Q until 20, back at 30, load until 35, P at 40.
    routes = verdict.plan.routes
    assert [[stop.arrival for stop in route.stops] for route in routes] == [[10, 20], [40], [20]]
    assert [(route.departure, route.back) for route in routes] == [(5, 30), (35, 47), (0, 40)]
    assert (verdict.total_arrival, verdict.latest) == (2 * 40 + 20 + 20, 40)
    assert (verdict.unmet_weight, verdict.fair_share, verdict.unmet) == (0, 3, ())
    assert check(Model(case(), "cost + 0.5*arrival"), PLAN).objective == COST + 60


def test_shortage_is_priced_under_cost_alone():
    prices = {("items", "water"): {"shortage_cost": 7}}
    instance, short = case(prices, settings={"shortage_cost": "inf"}), plan_of(FIRST, THIRD)
    priced, timed = check(instance, short), check(Model(instance, "arrival"), short)
    assert (priced.cost, priced.unmet_weight, priced.fair_share) == (COST - 10 + 70, 0, 1)
    assert (timed.cost, timed.unmet_weight, timed.fair_share) == (COST - 10, 2 * 10, 2.5)


STOCK = [
    {"depot": depot, "item": item, "quantity": quantity}
    for depot, item, quantity in [("A", "water", 23), ("A", "tents", 3), ("B", "water", 8)]
]
ROADS = [{"from": a, "to": b, "distance": 5} for a, b in ["AP", "PQ", "CQ", "BC"]] + [
    {"from": "B", "to": "R", "distance": 5, "oneway": True}
]
TIGHTER_CASES = {
    "locked_open": lambda: case({("depots", "C"): {"status": "open"}}),
    "locked_closed": lambda: case({("depots", "B"): {"status": "closed"}}),
    "max_depots": lambda: case(settings={"max_depots": 1}),
    "budget": lambda: case(settings={"budget": 149.99}),
    "max_cost": lambda: case(settings={"max_cost": COST - 0.01}),
    "min_drop": lambda: case(settings={"min_drop": 10.5}),
    "depot_capacity": lambda: case({("depots", "A"): {"capacity": 29}}),
    "stock": lambda: case(stock=STOCK),
    "count": lambda: case({("vehicles", "van"): {"count": 0}}),
    "home_depot": lambda: case({("vehicles", "van"): {"depot": "A"}}),
    "trips": lambda: case({("vehicles", "truck"): {"trips": 1}}),
    "shift": lambda: case({("vehicles", "truck"): {"shift": 46.9}}),
    "capacity": lambda: case({("vehicles", "truck"): {"capacity": 19}}),
    "volume": lambda: case({("vehicles", "truck"): {"volume": 8}}),
    "items": lambda: case({("vehicles", "truck"): {"items": "water"}}),
    "access": lambda: case({("sites", "R"): {"vehicles": "truck"}}),
    "deadline": lambda: case({("sites", "P"): {"latest": 39}}),
    "split_deliveries": lambda: case(settings={"split_deliveries": False}),
    "no_road": lambda: case(roads=ROADS),
}
WRONG_PLANS = {
    "depot_not_open": plan_of(*PLAN.routes, opened=("A",)),
    "one_depot": plan_of(FIRST, SECOND, trip("truck-1", "B", ("R", {"water": 8}))),
    "whole": plan_of(FIRST, SECOND, trip("van-1", "B", ("R", {"water": 7.5}))),
    "surplus": plan_of(FIRST, SECOND, trip("van-1", "B", ("R", {"water": 9}))),
    "empty_trip": plan_of(*PLAN.routes, trip("van-2", "B")),
    "empty_stop": plan_of(*PLAN.routes, trip("van-2", "B", ("R", {"water": 0}))),
    "quantity": plan_of(FIRST, trip("van-1", "B", ("R", {"water": 8, "tents": -1}))),
    "unknown_id": plan_of(*PLAN.routes, trip("bus-1", "B", ("R", {"water": 1}))),
}


def rules(verdict):
    return {violation.rule for violation in verdict.violations}


@pytest.mark.parametrize("rule", TIGHTER_CASES)
def test_a_tighter_case_breaks_one_rule(rule):
    verdict = check(TIGHTER_CASES[rule](), PLAN)
    assert rules(verdict) == {rule}
    assert not verdict.ok
    assert len(verdict.plan.routes) == 3


@pytest.mark.parametrize("rule", WRONG_PLANS)
def test_a_wrong_plan_breaks_one_rule(rule):
    assert rules(check(case(), WRONG_PLANS[rule])) == {rule}


def test_max_cost_leaves_out_priced_shortage_and_holds_in_each_scenario():
    short = plan_of(FIRST, THIRD)
    verdict = check(case(settings={"max_cost": COST - 10, "shortage_cost": 7}), short)
    assert verdict.ok and (verdict.spending, verdict.cost) == (COST - 10, COST + 60)
    storms = case(scenarios=[{"id": "dry"}, {"id": "wet"}], settings={"max_cost": COST - 1})
    responses = Response("dry", short.routes), Response("wet", PLAN.routes)
    (violation,) = check(storms, Plan(PLAN.open, (), scenarios=responses)).violations
    assert violation.rule == "max_cost" and violation.message.startswith("in wet:")


def test_a_stop_under_min_drop_must_bring_the_whole_need():
    strict = case(settings={"min_drop": 100})
    assert check(strict, plan_of(THIRD)).ok
    assert rules(check(strict, plan_of(trip("van-1", "B", ("R", {"water": 7}))))) == {"min_drop"}


def test_shortfall_off_forbids_unmet_need():
    assert rules(check(case(settings={"shortfall": False}), plan_of(FIRST, THIRD))) == {"shortfall"}


RISING = [{"site": "R", "item": "water", "quantity": 8, "high": 11}]
UNCERTAIN = {
    "protection": lambda: check(Model(case(demand=RISING), "cost", "budget:1"), plan_of(THIRD)),
    "scenario": lambda: check(
        case(scenarios=[{"id": "dry"}, {"id": "wet"}]),
        Plan(PLAN.open, (), scenarios=(Response("dry", PLAN.routes),)),
    ),
}


@pytest.mark.parametrize("rule", UNCERTAIN)
def test_a_plan_that_overlooks_uncertainty_breaks_one_rule(rule):
    assert rules(UNCERTAIN[rule]()) == {rule}


def test_a_result_stands_for_its_plan_and_anything_else_is_named():
    assert check(case(), Result.of(check(case(), PLAN))).cost == COST
    with pytest.raises(emlrp.InputError, match="read_plan"):
        check(case(), "plan.json")
    with pytest.raises(emlrp.InputError, match="not str"):
        check("tiny", PLAN)


def test_every_rule_has_a_planted_violation():
    source = "".join(p.read_text() for p in (Path(emlrp.__file__).parent / "checker").glob("*.py"))
    named = set(re.findall(r'(?:Violation|_over)\(\s*"(\w+)"', source))
    others = "".join(p.read_text() for p in Path(__file__).parent.glob("test_*_rules.py"))
    named -= {rule for rule in named if f'"{rule}"' in others}
    assert named <= {
        *TIGHTER_CASES,
        *WRONG_PLANS,
        "shortfall",
        "constraint",
        "transfer",
        *UNCERTAIN,
    }


@pytest.mark.parametrize(
    ("family", "taken", "not_taken"),
    [
        ("open", "B", "C"),
        ("serves", ("van", "R"), ("van", "P")),
        ("departs", ("truck", "A"), ("truck", "B")),
        ("assign", ("Q", "A"), ("Q", "B")),
    ],
)
def test_own_constraints(family, taken, not_taken):
    for key, value in ((taken, 1), (not_taken, 0)):
        model = Model(case())
        model.add(getattr(model, family)[key] == value)
        assert check(model, PLAN).ok
        model.add(getattr(model, family)[key] == 1 - value, "the wrong one")
        (violation,) = check(model, PLAN).violations
        assert "the wrong one" in violation.message


def test_limits_that_are_met_exactly_hold():
    exact = {
        ("depots", "A"): {"capacity": 30},
        ("vehicles", "truck"): {"shift": 47, "trips": 2},
        ("sites", "P"): {"latest": 40},
    }
    assert check(case(exact, settings={"budget": 150, "max_depots": 2}), PLAN).ok


@pytest.mark.parametrize(("capacity", "fits"), [(0.3, True), (0.2999999, False)])
def test_decimals_are_exact(capacity, fits):
    instance = Instance.from_tables(
        depots=[{"id": "A", "x": 0, "y": 0}],
        sites={"id": ["P", "Q"], "x": [1, 2], "y": 0, "demand": [0.1, 0.2]},
        vehicles=[{"id": "van", "capacity": capacity}],
    )
    route = trip("van", "A", ("P", {"goods": 0.1}), ("Q", {"goods": 0.2}))
    assert check(instance, Plan(("A",), (route,))).ok == fits


@pytest.mark.parametrize("quantity", [math.nan, math.inf, "8", None])
def test_a_quantity_that_is_no_number_is_caught(quantity):
    assert "quantity" in rules(
        check(case(), plan_of(trip("van-1", "B", ("R", {"water": quantity}))))
    )


def test_scenarios_are_refused_rather_than_ignored():
    with pytest.raises(emlrp.Refused, match="has scenarios"):
        check(case(scenario_outages=[{"scenario": "flood", "depot": "A"}]), PLAN)
