"""The checker evaluates the user's totals, variables and objective, in a saved plan too."""

import json
import math
from dataclasses import replace

import pytest
from typer.testing import CliRunner

import emlrp
from emlrp import Plan, Route, Stop
from emlrp.cli import application
from emlrp.errors import InputError, Refused
from emlrp.result import Result

TABLES = {  # invented
    "items": [{"id": "water", "weight": 2}, {"id": "tents", "weight": 5}],
    "depots": [{"id": "A", "x": 0, "y": 0, "open_cost": 7}, {"id": "B", "x": 0, "y": 50}],
    "sites": [{"id": "S1", "x": 3, "y": 0}, {"id": "S2", "x": 3, "y": 4, "priority": 2}],
    "demand": [
        {"site": "S1", "item": "water", "quantity": 4},
        {"site": "S2", "item": "water", "quantity": 3},
        {"site": "S2", "item": "tents", "quantity": 1},
    ],
    "vehicles": [
        {"id": "truck", "capacity": 30, "speed": 60, "fixed_cost": 10, "cost_per_km": 2},
        {"id": "van", "capacity": 5, "speed": 30},
    ],
}
PLAN = Plan(
    ("A",),
    (
        Route("truck-1", "A", (Stop("S1", {"water": 4}), Stop("S2", {"water": 2}))),
        Route("van-1", "A", (Stop("S2", {"tents": 1}),)),
    ),
)


@pytest.fixture
def model():
    return emlrp.Model(emlrp.Instance.from_tables("two sites", **TABLES))


def totals(model):
    return [
        (model.cost, 7 + 10 + 24 + 10),
        (model.distance["truck"], 12),
        (model.distance["van"], 10),
        (model.used["van"], 1),
        (model.shipped["A"], 17),
        (model.shipped["B"], 0),
        (model.delivered["S2", "water"], 2),
        (model.unmet["S2", "water"], 1),
        (model.arrival["S1"], 3),
        (model.arrival["S2"], 10),
    ]


@pytest.mark.parametrize("position", range(10))
def test_each_total_is_held_to_its_bounds_and_counts_in_the_objective(model, position):
    total, value = totals(model)[position]
    model.add(total == value)
    model.minimise(2 - 3 * total)
    verdict = model.check(PLAN)
    assert verdict.ok and verdict.value(total) == value and verdict.objective == 2 - 3 * value
    model.add(total <= value - 0.001, "less")
    model.add(total >= value + 0.001, "more")
    assert [rule for rule, _ in model.check(PLAN).violations] == ["constraint"] * 2


@pytest.mark.parametrize(
    ("values", "rules"),
    [
        ({"n": 12}, []),
        ({}, ["variable"]),
        ({"n": 12.5}, ["variable"]),
        ({"n": 21}, ["variable"]),
        ({"n": math.nan}, ["variable"]),
        ({"n": 11}, ["constraint"]),
    ],
)
def test_a_variable_needs_a_value_within_its_domain(model, values, rules):
    model.add(model.variable("n", upper=20, whole=True) >= model.distance["truck"])
    assert [rule for rule, _ in model.check(replace(PLAN, variables=values)).violations] == rules


def test_an_item_is_priced_only_if_it_has_a_price_wherever_it_is_needed(model):
    model.minimise(model.arrival["S1"] + 9 * model.unmet["S2", "water"])
    assert model.check(PLAN).standing.shortage > 0
    model.minimise(9 * (model.unmet["S2", "water"] - model.delivered["S1", "water"]))
    assert model.check(PLAN).standing.shortage == 0
    verdict = model.like(objective="latest + 10*unmet").check(PLAN)
    assert (verdict.standing.shortage, verdict.objective) == (0, 10 + 10 * 2 * 2)


def test_a_limit_on_a_total_is_given_as_the_reason_for_unmet_need(model):
    free = model.check(PLAN).unmet[0].reason
    model.add(model.shipped["A"] + model.shipped["B"] <= 17)
    assert "constraint" in model.check(PLAN).unmet[0].reason
    assert "constraint" not in free


@pytest.mark.parametrize("suffix", [".json", ".xlsx"])
def test_a_saved_plan_keeps_its_constraints_objective_and_variables(model, suffix, tmp_path):
    spare = model.variable("spare", lower=-5)
    model.add(model.distance["truck"] + spare <= 15, "fuel")
    model.minimise(model.cost + 0.5 * model.distance["van"] - spare + 1, "own")
    path, case = tmp_path / f"plan{suffix}", tmp_path / "case.json"
    Result.of(model.check(replace(PLAN, variables={"spare": 3}))).save(path)
    verdict = emlrp.check(model.case, emlrp.read_plan(path, model.case))
    assert verdict.ok and (str(verdict.goal), verdict.objective) == ("own", 54)

    model.case.save(case)
    run = CliRunner().invoke(application(), ["check", str(case), str(path), "--json"])
    assert json.loads(run.stdout)["objective"] == 54
    farther = [TABLES["sites"][0] | {"x": 4}, TABLES["sites"][1]]
    model.case.with_tables(sites=farther).save(tmp_path / "moved.json")
    options = [str(tmp_path / "moved.json"), str(path), "--objective", "latest"]
    assert (
        "constraint fuel is broken" in CliRunner().invoke(application(), ["check", *options]).stdout
    )


def test_a_saved_constraint_on_an_id_that_the_case_lacks_is_an_error(model):
    model.add(model.shipped["B"] <= 3, "little")
    record = Result.of(model.check(PLAN)).to_dict()
    fewer = model.case.with_tables(depots=TABLES["depots"][:1])
    with pytest.raises(InputError, match=r"constraint little.*no depot 'B'"):
        emlrp.check(fewer, emlrp.read_plan(record))
    record["options"]["expressions"]["constraints"][0]["terms"] = [["shipped", ["B"], "x"]]
    with pytest.raises(InputError, match="damaged"):
        emlrp.check(model.case, emlrp.read_plan(record))


def test_a_plan_that_holds_only_the_names_of_constraints_opens(model):
    model.add(model.open["A"] == 1, "A is open")
    record = Result.of(model.check(PLAN)).to_dict() | {"format": 1}
    del record["options"]["expressions"]
    assert emlrp.check(model.case, emlrp.read_plan(record)).ok


def test_faulty_expressions_are_errors(model):
    model.add(model.variable("z") <= 1)
    for fault in (
        lambda: model.add(model.variable("z", upper=3) <= 1),
        lambda: model.variable("z", 0.2, 0.8, whole=True),
        lambda: model.minimise(0 * model.cost),
        lambda: model.minimise(math.inf * model.cost),
        lambda: model.minimise(model.cost <= 3),
        lambda: model.add(model.cost <= math.nan),
        lambda: model.cost * model.cost,
        lambda: model.delivered["S1"],
        lambda: model.distance["bus"],
    ):
        with pytest.raises(InputError):
            fault()


def test_what_lacks_expressions_refuses_them_by_name(model):
    model.minimise(model.variable("z"))
    with pytest.raises(Refused, match="variables of one's own"):
        model.solve("ga")
    with pytest.raises(Refused, match="an objective with terms"):
        emlrp.replan(model, replace(PLAN, variables={"z": 0}), at=1)
