import csv
import json
from dataclasses import replace
from itertools import product

import brute_force
import numpy as np
import pytest
from tiny_cases import classic_model, classic_tables, mixed_model
from typer.testing import CliRunner
from uncertain_cases import scenario_model

import emlrp
from emlrp.cli import application
from emlrp.studies.series import Series


def true_front(model):
    outcomes = [[round(x, 7) for x in row] for row in brute_force.outcomes(model)]
    least = min((row[:3] for row in outcomes), default=None)
    front = []
    for cost, arrival in sorted(row[3:5] for row in outcomes if row[:3] == least):
        if not front or arrival < front[-1][1]:
            front.append((cost, arrival))
    return [pytest.approx(point) for point in front]


@pytest.mark.parametrize("seed", range(3))
def test_the_classic_front_is_that_of_brute_force(seed):
    model = classic_model(seed, "arrival", sites=4, most=2)
    front = emlrp.pareto(model)
    assert front.exact
    assert front.points == true_front(model)
    assert all(emlrp.check(model, result.plan).ok for result in front)


@pytest.mark.parametrize("seed", range(20))
def test_the_front_keeps_every_rule(seed):
    model = mixed_model(seed, "arrival", sites=2, most=2)
    front = emlrp.pareto(model, "highs")
    assert front.exact
    assert front.points == true_front(model)


@pytest.mark.parametrize("seed", range(4))
def test_the_front_of_deprivation_against_cost_is_that_of_brute_force(seed):
    tables = classic_tables(seed, sites=3, most=3) | {"settings": {}}
    model = emlrp.Model(emlrp.Instance.from_tables(**tables))
    expected = []
    for cost, lost in sorted((round(r[3], 7), round(r[1], 9)) for r in brute_force.outcomes(model)):
        if not expected or lost < expected[-1][1]:
            expected.append((cost, lost))
    front = emlrp.pareto(model, "highs", between=("deprivation", "cost"), threads=1)
    assert front.exact and len(front) > 2
    assert front.points == [pytest.approx(point) for point in expected]


def test_an_unproved_front_ends_with_a_solve_from_its_best_plan(monkeypatch):
    solves, solve = [], Series.solve

    def unproved(series, model, share, start=None):
        result = replace(solve(series, model, share, start), status="feasible")
        solves.append((model.instance.settings.max_cost, start, result))
        return result

    monkeypatch.setattr(Series, "solve", unproved)
    case = emlrp.Instance.from_tables(**classic_tables(0, sites=3, most=3) | {"settings": {}})
    emlrp.pareto(case, "highs", between="cost, deprivation", threads=1)
    assert solves[-1][:2] == (np.inf, solves[0][2].plan) and solves[-2][0] < np.inf


def test_deprivation_against_weight_shows_what_bulky_goods_cost_in_weight(tmp_path):
    case = emlrp.Instance.from_tables(
        depots=[{"id": "D", "x": 0, "y": 0}],
        sites=[{"id": "A", "x": 5, "y": 0}],
        items=[{"id": "rice", "weight": 10, "volume": 1}, {"id": "nets", "weight": 1, "volume": 1}],
        demand=[{"site": "A", "item": item, "quantity": 20} for item in ("rice", "nets")],
        vehicles=[{"id": "van", "capacity": 1000, "volume": 20, "count": 1, "trips": 1}],
    )
    case.save(tmp_path / "case.json")
    arguments = ["pareto", str(tmp_path / "case.json"), "--solver=highs", "--json"]
    run = CliRunner().invoke(application(), [*arguments, "--between=weight,deprivation"])
    points = [(p["weight_delivered"], p["deprivation"]) for p in json.loads(run.stdout)["points"]]
    expected = [(200, 0.5), (182, 0.265625), (155, 0.1953125), (110, 0.15625)]
    assert points == [pytest.approx(point) for point in expected]
    refused = CliRunner().invoke(application(), [*arguments, "--between=weight,cost"])
    assert refused.exit_code == 2 and "cost,deprivation" in refused.output


def test_a_search_gives_no_repeated_or_dominated_point():
    front = emlrp.pareto(emlrp.generate(15, 3), iterations=20, threads=1)
    costs, arrivals = zip(*front.points)
    assert not front.exact and len(front) > 1
    assert list(costs) == sorted(set(costs))
    assert list(arrivals) == sorted(set(arrivals), reverse=True)


def test_a_heuristic_program_solver_is_refused():
    with pytest.raises(emlrp.Refused, match="cannot trace a front"):
        emlrp.pareto(classic_model(0), "ga-binary")


def test_the_command_prints_and_saves(tmp_path):
    case = tmp_path / "case.json"
    case.write_text(json.dumps(classic_tables(1, sites=4)))
    outputs = [f"--out={tmp_path}/front.{kind}" for kind in ("json", "csv", "svg")]
    run = CliRunner().invoke(application(), ["pareto", str(case), "--json", *outputs])
    printed = json.loads(run.stdout)
    assert run.exit_code == 0 and printed["exact"]
    assert printed == json.loads((tmp_path / "front.json").read_text())
    rows = csv.DictReader((tmp_path / "front.csv").read_text().splitlines())
    assert [float(row["cost"]) for row in rows] == pytest.approx(
        [p["cost"] for p in printed["points"]]
    )
    assert "<svg" in (tmp_path / "front.svg").read_text()
    assert CliRunner().invoke(application(), ["pareto", str(case), "-o", str(case)]).exit_code == 2


def true_expected_front(model):
    """For each set of depots, combine every scenario's outcomes that have its least shortage."""
    case, rows = model.instance, []
    weights = brute_force.need_weights(case.in_scenarios, case.scenarios.probability)
    for bits in product((0, 1), repeat=len(case.depots)):
        outcomes = []
        for k, own in enumerate(weights):
            known = model.in_scenario(k)
            for depot, bit in zip(case.depots.ids, bits):
                known.add(known.open[depot] == bit)
            found = {tuple(np.round(row[:5], 9)) for row in brute_force.outcomes(known, own)}
            outcomes.append([row for row in found if row[:3] == min(found)[:3]])
        rows += [case.scenarios.probability @ np.array(each) for each in product(*outcomes)]
    rows, front = sorted(np.round(row, 7).tolist() for row in rows), []
    for *short, cost, arrival in rows:
        if short == rows[0][:3] and (not front or arrival < front[-1][1]):
            front.append((cost, arrival))
    return [pytest.approx(point) for point in front]


@pytest.mark.parametrize("seed", range(12))
def test_the_expected_front_over_scenarios_is_that_of_brute_force(seed):
    model = scenario_model(seed, "expected", sites=2, scenarios=2).like(objective="arrival")
    front = emlrp.pareto(model, "highs", threads=1)
    assert front.exact and front.points == true_expected_front(model)


def storms(**settings):
    tables = classic_tables(2, sites=3) | {"settings": {"split_deliveries": False} | settings}
    tables["scenarios"] = [{"id": "dry", "probability": 0.75}, {"id": "wet", "probability": 0.25}]
    tables["scenario_demand"] = [{"scenario": "wet", "site": "S2", "quantity": 0}]
    return emlrp.Instance.from_tables("storms", **tables)


def test_a_front_under_the_worst_case_runs_from_the_cheapest_plan_to_the_soonest(tmp_path):
    model = emlrp.Model(storms(), uncertainty="worst")
    front = emlrp.pareto(model, "highs", threads=1)
    assert not front.exact and len(front) > 1
    assert front.points[0][0] == pytest.approx(model.solve("highs").objective)
    soonest = model.like(objective="arrival").solve("highs")
    assert front.points[-1][1] == pytest.approx(soonest.objective)
    for suffix in (".json", ".csv", ".html"):
        front.save(tmp_path / f"front{suffix}")
    with pytest.raises(emlrp.Refused, match="regret"):
        emlrp.pareto(model.under("regret"))


@pytest.mark.parametrize("between", ["cost, deprivation", "weight, deprivation"])
def test_deprivation_is_traded_over_scenarios(between):
    case = storms().with_tables(vehicles={"id": "van", "capacity": 9, "count": 1, "trips": 1})
    front = emlrp.pareto(case, "highs", between=between, threads=1)
    assert front.points[-1][1] == pytest.approx(emlrp.Model(case).solve("highs").deprivation)
    assert len(front) > 1 or between.startswith("weight")
    assert all(len(result.scenarios) == 2 for result in front)


def test_a_front_keeps_a_limit_on_a_total():
    model = classic_model(0, "arrival", sites=4, most=2)
    points = emlrp.pareto(model, "highs").points
    model.add(model.cost <= points[-1][0] - 0.01)
    assert emlrp.pareto(model, "highs").points == [pytest.approx(p) for p in points[:-1]]
