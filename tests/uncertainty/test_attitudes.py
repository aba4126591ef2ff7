"""What each attitude means, and what is refused."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import emlrp
from emlrp.uncertainty import Uncertainty


def line_case(**tables):
    """Two sites, 10 and 20 km along a road from depot A. B is at the far end."""
    given = {
        "depots": [
            {"id": "A", "x": 0, "y": 0, "open_cost": 5},
            {"id": "B", "x": 30, "y": 0, "open_cost": 8},
        ],
        "sites": [
            {"id": "S1", "x": 10, "y": 0, "demand": 4, "demand_low": 2, "demand_high": 7},
            {"id": "S2", "x": 20, "y": 0, "demand": 4, "demand_low": 3, "demand_high": 6},
        ],
        "vehicles": [{"id": "truck", "capacity": 10}],
    }
    return emlrp.Instance.from_tables("line", **(given | tables))


def one_site_at_a_time(**tables):
    demand = [{"scenario": s, "site": x, "quantity": 0} for s, x in (("w", "S2"), ("e", "S1"))]
    return line_case(scenario_demand=demand, **tables)


@pytest.mark.parametrize(
    ("spec", "demand"),
    [
        ("box", [7, 6]),
        (" Fuzzy : 0.75", [5.5, 5]),
        ("fuzzy:0.25", [3, 3.5]),
        (emlrp.Grey(0.2), [3, 3.6]),
        ("budget:1", [4, 4]),
        (None, [4, 4]),
    ],
)
def test_planned_demand(spec, demand):
    model = emlrp.Model(line_case(), uncertainty=spec)
    result = model.solve("highs")
    assert result.checked.ledger.received[:, 0] == pytest.approx(demand)
    for case in (model, model.case, result.instance):
        assert emlrp.check(case, result.plan).unmet == ()
        assert emlrp.check(case, result.plan).ok


def test_grey_intervals_by_scenario():
    line = {"scenario": "wet", "site": "S1", "low": 5, "high": 8}
    case = line_case(scenarios=[{"id": "dry"}, {"id": "wet"}], scenario_demand=[line])
    result = emlrp.Model(case, uncertainty="grey:0.5,worst").solve("highs")
    received = {n: list(r.checked.ledger.received[:, 0]) for n, r in result.scenarios.items()}
    assert received == {"dry": [4.5, 4.5], "wet": [6.5, 4.5]}


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("budget", "give it a number"),
        ("budget:-1", "0 or more"),
        ("fuzzy:nan", "from 0 to 1"),
        ("cvar:1", "write worst"),
        ("box:2", "takes no number"),
        ("regert", "did you mean 'regret'"),
        ("budget:1,5", "point for decimals"),
        ("box,grey:0.5", "do not combine"),
        ("worst", "needs scenarios"),
    ],
)
def test_bad_attitudes(spec, words):
    with pytest.raises(emlrp.InputError, match=words):
        emlrp.Model(line_case(), uncertainty=spec)


def test_attitudes_are_spelt_as_they_are_read():
    assert str(Uncertainty.parse([emlrp.CVaR(0.9), emlrp.Budget(2)])) == "budget:2,cvar:0.9"


@pytest.mark.parametrize(
    ("tables", "words"),
    [
        ({}, "the load weighs 11, over a capacity of 10"),
        ({"stock": [{"depot": "A", "quantity": 10}]}, "goods totals 11, over a stock of 10"),
        ({"depots": [{"id": "A", "x": 0, "y": 0, "capacity": 10}]}, "it ships 11"),
    ],
)
def test_the_checker_tries_the_worst_case(tables, words):
    stops = tuple(emlrp.Stop(site, {"goods": 4}) for site in ("S1", "S2"))
    plan, case = emlrp.Plan(("A",), (emlrp.Route("truck-1", "A", stops),)), line_case(**tables)
    assert emlrp.check(emlrp.Model(case, uncertainty="budget:0.6"), plan).ok
    broken = emlrp.check(case, replace(plan, uncertainty="budget:1")).violations
    assert any(words in violation.message for violation in broken)


def test_the_front_keeps_its_protection():
    front = emlrp.pareto(emlrp.Model(line_case(), uncertainty="budget:1"))
    assert front.exact
    assert min(len(result.routes) for result in front) == 2


@pytest.mark.parametrize("name", ["highs", "ga"])
def test_stock_is_pooled_where_holding_is_dear(name):
    for price, stock, total in ((0.1, [4, 4], 33.8), (3, [4], 47)):
        case = one_site_at_a_time(items=[{"id": "goods", "holding_cost": price}])
        result = emlrp.Model(case).solve(name)
        assert [held["goods"] for held in result.plan.stock.values()] == stock
        assert result.objective == pytest.approx(total)


@pytest.mark.parametrize("name", ["highs", "ga"])
def test_max_cost_is_shared_between_stock_and_routes(name):
    case = emlrp.Instance.from_tables(
        depots=[{"id": "A", "x": 0, "y": 0, "open_cost": 10}],
        sites=[{"id": "S", "x": 5, "y": 0, "water": 40, "rice": 40}],
        items={"id": ["water", "rice"], "holding_cost": [1, 5]},
        vehicles=[{"id": "truck", "capacity": 100}],
        scenarios={"id": ["wet", "dry"], "probability": 0.5},
        settings={"max_cost": 60, "shortfall": True},
    )
    limits = {"iterations": 20_000} if name == "ga" else {}
    result = emlrp.Model(case).solve(name, threads=1, **limits)
    assert result.plan.stock == {"A": {"water": 20, "rice": 4}}
    assert result.deprivation == pytest.approx((0.15625 + 0.5) / 2)


def test_the_search_trims_stock_for_depots_that_did_not_lead():
    items = [{"id": "goods", "holding_cost": 2, "shortage_cost": 8}]
    model = emlrp.Model(emlrp.read("floods").with_tables(items=items), uncertainty="worst")
    assert model.solve("ga").objective < 1.02 * 638.1  # the bound that highs proves


@pytest.mark.parametrize("name", ["highs", "ga", "auto"])
def test_a_scenario_that_no_plan_can_serve_is_named(name):
    outages = [{"scenario": "flood", "depot": depot} for depot in "AB"]
    scenarios = [{"id": "calm"}, {"id": "flood"}]
    case = line_case(scenarios=scenarios, scenario_outages=outages, settings={"shortfall": False})
    result = emlrp.Model(case).solve(name)
    assert result.status == "infeasible"
    assert "scenario flood" in result.notes[0]


def test_an_unproved_regret_is_called_an_estimate():
    model = emlrp.Model(one_site_at_a_time(), uncertainty="regret")
    found = model.solve("ga", start=model.under("expected").solve("highs"))
    assert found.objective == pytest.approx(model.solve("highs").objective)
    assert "estimate" in found.notes[0]


def test_the_search_repeats_on_any_threads_or_executor():
    model, limits = emlrp.Model(emlrp.read("floods")), {"iterations": 20_000, "seed": 3}
    with ThreadPoolExecutor(2) as executor:
        sent = model.solve("ga", executor=executor, **limits)
        with pytest.raises(emlrp.Refused, match="only ga and auto"):
            model.solve("highs", executor=executor)
    assert sent.plan == model.solve("ga", threads=1, **limits).plan


def test_the_price_of_protection():
    price = emlrp.protection_price(line_case(), "budget", [1, 0], "highs")
    assert price.prices == pytest.approx({0: 0, 1: 53 / 45 - 1})


def test_the_value_of_information():
    scenarios = [{"id": "w", "probability": 0.5}, {"id": "e", "probability": 0.5}]
    value = emlrp.information_value(one_site_at_a_time(scenarios=scenarios), "highs")
    # One trip from A serves the mean demand, both depots serve best, and foresight opens one.
    assert (value.vss, value.evpi, value.proved) == (35 - 33, 33 - 26.5, True)


@pytest.mark.parametrize("attitude", ["expected", "cvar:0.5", "worst", "regret"])
def test_any_programs_become_two_stages(attitude):
    model = emlrp.Model(emlrp.read("floods"), uncertainty=attitude)
    scenarios = model.instance.scenarios
    programs = {name: model.in_scenario(name).program() for name in scenarios.ids}
    found = emlrp.TwoStage(programs, scenarios.probability, attitude).solve("highs")
    result = model.solve("highs")
    assert (found.status, found.objective) == ("optimal", pytest.approx(result.objective))
    assert found.totals == pytest.approx({n: r.objective for n, r in result.scenarios.items()})
    assert np.array_equal(found.first_stage["open"], result.checked.ledger.open)


@pytest.mark.parametrize(("spec", "demand"), [("fuzzy:0.75", [6, 5]), ("grey:0.2", [3, 4])])
def test_whole_units_rounds_whole_needs_up(spec, demand):
    model = emlrp.Model(line_case(settings={"whole_units": True}), uncertainty=spec)
    result = model.solve("highs")
    assert list(result.checked.ledger.received[:, 0]) == demand
    assert model.instance.items.whole.all() and not emlrp.check(model.case, result.plan).unmet


@pytest.mark.parametrize(("wet", "planned"), [(6, [7, 5]), (6.25, [6.5, 4.5])])
def test_whole_units_holds_in_scenarios_unless_a_need_there_is_fractional(wet, planned):
    line = {"scenario": "wet", "site": "S1", "quantity": wet, "low": 5, "high": 8}
    scenarios, settings = [{"id": "dry"}, {"id": "wet"}], {"whole_units": True}
    case = line_case(scenarios=scenarios, scenario_demand=[line], settings=settings)
    known = emlrp.Model(case, uncertainty="grey:0.5").in_scenario("wet")
    assert list(known.instance.sites.demand[:, 0]) == planned
