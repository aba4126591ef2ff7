"""With the user's totals, variables and objectives, the programs agree with brute force."""

import numpy as np
import pytest
from own_expressions import (
    best_over_scenarios,
    best_standing,
    model_with_scenarios,
    random_model,
    tiny_case,
)
from tiny_cases import classic_tables

import emlrp
from emlrp.errors import Refused


def assert_agrees(result, best):
    if best is None:
        assert result.plan is None
    elif result.status == "optimal":
        assert tuple(result.verdict.standing) == pytest.approx(tuple(best), abs=1e-6)
    else:
        assert result.status != "infeasible"
        assert result.bound is None or result.bound <= best.objective + 1e-6


@pytest.mark.parametrize("seed", range(5, 13))
def test_expressions_that_gain_from_no_detour_are_proved(seed):
    for k, formulation in enumerate((None, "arcs", None, "trips", None)):
        model, completed = random_model(tiny_case(seed), 10 * seed + k, k == 4, any_sign=False)
        best, model.formulation = best_standing(model, completed), formulation
        result = model.solve("highs", threads=1, advice=False)
        assert result.status == ("infeasible" if best is None else "optimal")
        assert_agrees(result, best)


@pytest.mark.parametrize("seed", range(5, 11))
@pytest.mark.parametrize("total", ["cost", "distance", "used", "arrival"])
def test_no_false_proof_where_more_of_a_total_is_better(seed, total):
    case = tiny_case(seed)
    model, site = emlrp.Model(case), case.sites.ids[case.sites.demand.sum(axis=1).argmax()]
    key = site if total == "arrival" else case.vehicles.ids[0]
    model.minimise(-(model.cost if total == "cost" else getattr(model, total)[key]))
    try:
        result = model.solve("highs", threads=1, advice=False)
    except Refused as refusal:
        assert "later arrival" in str(refusal) and case.settings.split_deliveries
        return
    assert_agrees(result, best_standing(model, lambda plan: plan))
    if total == "used" and not case.settings.split_deliveries:
        assert result.status in ("optimal", "infeasible")


def test_limits_on_arrival_keep_a_dearer_order_of_the_same_stops():
    tables = classic_tables(1, sites=6, depots=1) | {"vehicles": {"id": "van", "capacity": 99}}
    tables["depots"][0]["capacity"] = 99
    model = emlrp.Model(emlrp.Instance.from_tables(**tables))
    cheapest = model.solve("highs", threads=1, sooner=False)
    route = cheapest.routes[0]
    stop = route.stops[2]
    site, minute = stop.site, 0.99 * min(stop.arrival, route.back - stop.arrival)
    model.add(model.arrival[site] <= minute)
    sites = [row | {"latest": minute} if row["id"] == site else row for row in tables["sites"]]
    deadline = emlrp.Model(model.case.with_tables(sites=sites)).solve("highs", threads=1)
    result = model.solve("highs", threads=1)
    assert result.status == "optimal" and result.cost > cheapest.cost
    assert result.cost == pytest.approx(deadline.cost)


@pytest.mark.parametrize("solver", ["highs", "scip", "cbc", "implicit", "exact", "auto"])
def test_a_variable_gives_the_largest_least_delivery(solver):
    sites = [{"id": f"S{k}", "x": k, "y": 1, "demand": 2.5 + k} for k in range(3)]
    case = emlrp.Instance.from_tables(
        depots={"id": "D", "x": 0, "y": 0},
        sites=sites,
        vehicles={"id": "van", "capacity": 7, "count": 1, "trips": 1},
    )
    model = emlrp.Model(case)
    least, got = (
        model.variable("least"),
        [model.delivered[s["id"], case.items.ids[0]] for s in sites],
    )
    for each in got:
        model.add(least <= each)
    model.minimise(-least - 0.001 * sum(got))
    result = model.solve(solver, threads=1)
    assert result.status == "optimal" and result.objective == pytest.approx(-7 / 3 - 0.007)
    assert result.plan.variables["least"] == pytest.approx(7 / 3)
    assert np.allclose([result.value(each) for each in got], 7 / 3)


def test_scenarios_refuse_a_constraint_on_cost_by_name():
    tables = classic_tables(0)
    scenarios = [{"id": name, "probability": 0.5} for name in "ab"]
    model = emlrp.Model(emlrp.Instance.from_tables(**tables | {"scenarios": scenarios}))
    model.add(model.cost <= 10**6)
    for attempt in (model.solve, model.program):
        with pytest.raises(Refused, match="scenarios cannot take constraints on cost"):
            attempt()


@pytest.mark.parametrize("seed", range(8))
def test_limits_on_totals_hold_in_each_scenario(seed):
    model = model_with_scenarios(seed)
    best, result = best_over_scenarios(model), model.solve("highs", threads=1)
    assert result.status == ("infeasible" if best is None else "optimal")
    assert_agrees(result, best)


def two_depots(capacity, **settings):
    return emlrp.Instance.from_tables(
        depots=[{"id": "A", "x": 0, "y": 0}, {"id": "B", "x": 20, "y": 0}],
        sites=[
            {"id": "S1", "x": 3, "y": 0, "demand": 4},
            {"id": "S2", "x": 5, "y": 0, "demand": 4},
        ],
        vehicles={"id": "van", "capacity": capacity},
        settings={"shortfall": False} | settings,
    )


@pytest.mark.parametrize("formulation", ["routes", "arcs", "trips"])
@pytest.mark.parametrize(("capacity", "count"), [(4, 1), (4, 2), (8, 2)])
def test_free_vehicles_can_be_held_to_a_number(formulation, capacity, count):
    model = emlrp.Model(two_depots(capacity, split_deliveries=False), formulation=formulation)
    model.add(model.used["van"] == count)
    result = model.solve("highs", threads=1)
    assert (result.status, result.cost) == ("optimal", 16)


@pytest.mark.parametrize("formulation", ["routes", "arcs", "trips"])
def test_limits_on_shipments_split_a_need_that_any_trip_could_carry(formulation):
    model = emlrp.Model(two_depots(99), formulation=formulation)
    model.add(model.shipped["A"] <= 3)
    model.add(model.shipped["B"] <= 5)
    result = model.solve("highs", threads=1)
    assert (result.status, result.cost) == ("optimal", 6 + 34)
