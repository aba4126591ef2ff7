"""`ga` keeps constraints on totals, and minimises expressions."""

import pytest
from own_expressions import (
    best_over_scenarios,
    best_standing,
    model_with_scenarios,
    random_model,
    tiny_case,
)
from tiny_cases import CLOCK_RULES, classic_tables, clock_tables

import emlrp
from emlrp.instance.features import IN_SEARCH
from emlrp.solvers.protocol import ModelOutcome, Supports


@pytest.mark.parametrize("seed", range(5, 13))
def test_it_finds_the_optimum_of_brute_force(seed):
    for k in range(4):
        model, completed = random_model(tiny_case(seed), 10 * seed + k, any_sign=False)
        best = best_standing(model, completed)
        result = model.solve("ga", iterations=20_000, threads=1, advice=False)
        assert (result.plan is None) == (best is None)
        assert best is None or tuple(result.verdict.standing) == pytest.approx(
            tuple(best), abs=1e-6
        )


@pytest.mark.parametrize("seed", range(len(CLOCK_RULES)))
def test_its_own_objective_is_the_checkers_under_the_clocks_rules(seed):
    rules = [list(CLOCK_RULES)[seed - step] for step in (0, 3)]
    case = emlrp.Instance.from_tables(**clock_tables(seed, rules, sites=4, units=9))
    model, site, depot = emlrp.Model(case), case.sites.ids[0], case.depots.ids[0]
    km = sum(model.distance[vehicle] for vehicle in case.vehicles.ids)
    model.minimise(0.5 * model.cost + km + 3 * model.arrival[site] - 2 * model.shipped[depot] + 7)
    model.add(model.cost + km <= 400)
    steps = []
    result = model.solve("ga", iterations=1500, threads=1, advice=False, on_progress=steps.append)
    assert result.plan is None or steps[-1].objective == pytest.approx(result.objective)


def two_fleets():
    tables = classic_tables(4, sites=7, depots=3)
    truck = {"id": "diesel", "capacity": 20, "fixed_cost": 3, "trips": 1}
    van = truck | {"id": "electric", "capacity": 12, "cost_per_km": 1.3}
    return emlrp.Instance.from_tables(**tables | {"vehicles": [truck, van]})


@pytest.mark.parametrize("use", ["cap", "price", "score", "shipped", "used"])
def test_it_matches_the_proved_optimum_of_a_planners_expression(use):
    model = emlrp.Model(two_fleets().with_limits(max_depots=2))
    cheapest = model.solve("highs", threads=1)
    emissions = 0.9 * model.distance["diesel"] + 0.1 * model.distance["electric"]
    busiest = max((model.shipped[depot] for depot in cheapest.open), key=cheapest.value)
    if use == "cap":
        model.add(emissions <= 0.6 * cheapest.value(emissions))
    elif use == "price":
        model.minimise(emissions)
    elif use == "score":
        model.minimise(model.cost - sum(99 * k * model.open[f"D{k}"] for k in (1, 2, 3)))
    elif use == "shipped":
        model.add(busiest + model.used["diesel"] <= 0.6 * cheapest.value(busiest))
    else:
        model.add(2 * model.used["diesel"] + model.used["electric"] / 9 <= 2.5)
    best = model.solve("highs", threads=1)
    assert best.status == "optimal" and best.cost > cheapest.cost
    found = model.solve("ga", iterations=20_000, threads=1)
    assert found.objective == pytest.approx(best.objective)


@pytest.mark.parametrize("seed", range(6))
def test_it_keeps_limits_on_totals_in_each_scenario(seed):
    model = model_with_scenarios(seed)
    best, result = best_over_scenarios(model), model.solve("ga", iterations=8000, threads=1)
    assert (result.plan is None) == (best is None)
    assert best is None or tuple(result.verdict.standing) == pytest.approx(tuple(best), abs=1e-6)


class Idle:
    supports = Supports("opens two depots, and makes no trip", proves=False, features=IN_SEARCH)

    def solve_model(self, model, run, start=None):
        return ModelOutcome(status="feasible", plan=emlrp.Plan(("D1", "D2"), ()))


def test_a_depot_that_a_constraint_names_is_closed_if_nothing_needs_it():
    model = emlrp.Model(two_fleets().with_tables(settings={"shortfall": True}))
    model.add(model.open["D1"] <= model.open["D2"])
    model.add(model.open["D2"] == 1)
    assert model.solve(Idle(), advice=False).open == ("D2",)
    model.minimise(model.cost - 500 * model.open["D1"])
    assert model.solve(Idle(), advice=False).open == ("D1", "D2")
