"""Stress tests with the plan held fixed, against exact answers."""

import json
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from valley_case import ONE_TRIP, trip, valley

import emlrp
from emlrp import InputError, Plan
from emlrp.studies.stress import findings
from emlrp.studies.stress.simulation import Demand

TWO_TRIPS = Plan(("West",), (trip("truck-1", "West", A=4), trip("truck-2", "West", B=3, C=2)))


def near(estimate, truth):
    """Within twice the interval, which fails by chance about once in 10,000 seeds."""
    return abs(estimate.value - truth) <= estimate.high - estimate.low + 1e-9


def ranged(**changes):
    sites = {"id": ["A", "B", "C"], "demand": [4, 3, 2]}
    return valley(sites=sites | {"demand_low": [2, 3, 2], "demand_high": [8, 3, 2]}, **changes)


def test_with_nothing_uncertain_the_plan_does_as_planned():
    short = Plan(("West",), (trip("truck-1", "West", A=4, B=1),))
    test = emlrp.stress(valley(), short, 50)
    assert test.fixed.mean == (4, 4, 4) and test.fixed.worse_chance.value == 0
    assert [(p.id, p.mean.value) for p in test.sites] == [("B", 2), ("C", 2)]
    assert len(test.notes) == 2


def test_failures_agree_with_enumeration():
    risks = {"WestA": 0.1, "AB": 0.2, "BC": 0.3, "CEast": 0.9}
    depots = [{"id": "West", "risk": 0.05}, {"id": "East", "risk": 0.5}]
    test = emlrp.stress(valley(risks, depots=depots), TWO_TRIPS, 40_000)

    def unmet(failing):
        return next((lost for lost, fails in zip((9, 9, 5, 2), failing) if fails), 0)

    chances, states = np.array([0.05, 0.1, 0.2, 0.3]), np.array([*product((0, 1), repeat=4)])
    weights = np.where(states, chances, 1 - chances).prod(axis=1)
    mean = weights @ [unmet(state) for state in states]
    assert near(test.fixed.mean, mean) and near(test.fixed.shortage_chance, 1 - weights[0])
    assert test.fixed.quantile.value == test.fixed.tail_mean.value == 9
    saved = {point.id: point.mean for point in (*test.depots, *test.roads)}
    assert saved.keys() == {"West", "West - A", "A - B", "B - C"}
    for position, name in enumerate(["West", "West - A", "A - B", "B - C"]):
        safe = [unmet(state * (np.arange(4) != position)) for state in states]
        assert near(saved[name], mean - weights @ safe)


@pytest.mark.parametrize(
    "limit",
    [
        {},  # the truck takes 10
        {
            "vehicles": [{"id": "truck", "capacity": 99}],
            "stock": [{"depot": "West", "quantity": 10}],
        },
        {"vehicles": [{"id": "truck", "capacity": 99}], "depots": [{"id": "West", "capacity": 10}]},
    ],
)
def test_a_rise_is_met_as_far_as_there_is_room(limit):
    """A is triangular on (2, 4, 8) and goes short above 5: a chance of 9/24, by 1 on average."""
    test = emlrp.stress(ranged(**limit), ONE_TRIP, 40_000)
    assert near(test.fixed.shortage_chance, 0.375) and near(test.fixed.mean, 0.375)
    edge = 3 - np.sqrt(0.05 * 24)
    assert near(test.fixed.quantile, edge) and near(test.fixed.tail_mean, edge + (3 - edge) / 3)


@pytest.mark.parametrize("attitude", ["box", "budget:6"])
def test_a_fully_protected_plan_never_goes_short(attitude):
    case = emlrp.read("tiny")
    result = emlrp.Model(case, uncertainty=attitude).solve("highs")
    assert emlrp.stress(case, result, 2000, correlation=1).fixed.shortage_chance.value == 0


@pytest.mark.parametrize("correlation", [0, 0.6, 1])
def test_demand_is_triangular_and_correlated(correlation):
    sites = emlrp.read("tiny").sites
    draws = Demand(sites, correlation, 0).draw(np.random.default_rng(1), 20_000)
    corners = np.hstack([sites.demand_low, sites.demand, sites.demand_high])
    assert draws.mean(axis=1) == pytest.approx(corners.mean(axis=1), abs=0.03)
    assert (draws >= sites.demand_low).all() and (draws <= sites.demand_high).all()
    assert np.corrcoef(draws)[0, 1] == pytest.approx(correlation, abs=0.03)


def test_intervals_cover_the_truth_19_times_in_20():
    random = np.random.default_rng(0)
    runs = random.exponential(size=(1000, 2000))
    for estimate, truth in (
        (findings.mean, 1),
        (lambda x: findings.quantile(x, 0.95), np.log(20)),
        (lambda x: findings.tail_mean(x, 0.95), np.log(20) + 1),
        (lambda x: findings.chance((x > 3).sum(), len(x)), np.exp(-3)),
    ):
        assert 0.92 < np.mean([low <= truth <= high for _, low, high in map(estimate, runs)]) < 0.98


def test_samples_start_from_the_cases_scenarios():
    case = valley(
        scenarios={"id": ["calm", "storm"], "probability": [0.8, 0.2]},
        scenario_outages=[{"scenario": "storm", "depot": "West"}],
    )
    assert near(emlrp.stress(case, ONE_TRIP, 5000).fixed.mean, 0.2 * 9)
    assert emlrp.stress(case, emlrp.Model(case).solve("highs"), 100).fixed.mean.value == 0


def test_a_seed_repeats_and_the_record_is_json(tmp_path):
    first, again, other = (emlrp.stress(ranged(), ONE_TRIP, 500, seed=s) for s in (1, 1, 2))
    assert first.fixed.mean == again.fixed.mean != other.fixed.mean
    first.save(tmp_path / "test.json")
    saved = json.loads((tmp_path / "test.json").read_text())
    assert saved["fixed"]["mean"] == first.fixed.mean._asdict() and saved["sites"][0]["id"] == "A"


def test_an_empty_plan_leaves_everything_unmet():
    assert emlrp.stress(valley({"AB": 0.5}), Plan((), ()), 10).fixed.mean.value == 9


def test_bad_options_and_broken_plans_are_refused():
    with pytest.raises(InputError) as caught:
        emlrp.stress(valley(), ONE_TRIP, 0, correlation=2, spread=-1, reroute=1)
    assert len(caught.value.problems) == 4
    with pytest.raises(InputError, match="fails the check"):
        emlrp.stress(valley(), replace(ONE_TRIP, open=()))


def test_a_few_samples_put_no_upper_limit_on_the_tail():
    test = emlrp.stress(ranged(), ONE_TRIP, 20)
    assert test.to_dict()["fixed"]["tail_mean"]["high"] is None and "or more" in str(test)


def test_mean_deprivation_is_the_checkers_in_each_state():
    case = emlrp.Instance.from_tables(
        depots=[{"id": "D", "x": 0, "y": 0, "risk": 0.25}],
        sites=[{"id": "A", "x": 1, "y": 0, "priority": 3}, {"id": "B", "x": 2, "y": 0}],
        items=[{"id": "water", "weight": 5}, {"id": "insulin", "weight": 0.1, "priority": 2}],
        demand={"site": ["A", "B", "B"], "item": ["water", "water", "insulin"], "quantity": 10},
        vehicles=[{"id": "van", "capacity": 40}],
    )
    stops = emlrp.Stop("A", {"water": 3}), emlrp.Stop("B", {"water": 1, "insulin": 7})
    plan = emlrp.Plan(("D",), (emlrp.Route(case.vehicles.name(0, 1), "D", stops),))
    fixed, planned = emlrp.stress(case, plan, 500).fixed, emlrp.check(case, plan).deprivation
    failed = fixed.worse_chance.value
    assert 0.15 < failed < 0.35
    assert fixed.deprivation.value == pytest.approx(failed + (1 - failed) * planned)
