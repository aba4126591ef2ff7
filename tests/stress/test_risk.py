"""Route risk and complexity: reported, priced and limited; and scenarios sampled from risks."""

import math
from itertools import permutations

import numpy as np
import pytest
from valley_case import ONE_TRIP, valley

import emlrp
from emlrp import InputError, Plan, Route, Stop

WHOLE = {"split_deliveries": False, "shortfall": False}


def test_each_route_reports_its_risk_and_segments():
    result = emlrp.Result.of(emlrp.check(valley({"AB": 0.2, "BC": 0.1}), ONE_TRIP))
    (route,) = result.to_dict()["routes"]
    assert route["risk"] == pytest.approx(1 - (0.8 * 0.9) ** 2) and route["segments"] == 6
    assert "Highest route risk  48%" in str(result)


@pytest.mark.parametrize("solver", ["highs", "implicit", "ga"])
def test_a_price_or_a_limit_sends_trucks_round_a_risky_road(solver):
    def solved(**settings):
        case = valley({"AB": 0.5}, depots=[{"id": "West"}], settings=WHOLE | settings)
        return emlrp.Model(case).solve(solver, **({"iterations": 500} if solver == "ga" else {}))

    assert solved(risk_cost=10).cost == pytest.approx(67 + 10 * 2 * math.log(2))
    assert solved(segment_cost=2).cost == 67 + 12
    for result in (solved(risk_cost=100), solved(max_road_risk=0.4)):
        assert result.cost == 107 and result.routes[0].risk == 0


def web(seed, **settings):
    random, places = np.random.default_rng(seed), ["D", "A", "B", "C", "E"]
    roads = [
        {"from": a, "to": b, "distance": random.uniform(5, 20), "risk": random.uniform(0, 0.1)}
        for n, a in enumerate(places)
        for b in places[:n]
    ]
    return emlrp.Instance.from_tables(
        depots=[{"id": "D"}],
        sites={"id": places[1:], "demand": 1},
        vehicles={"id": "truck", "capacity": 4, "count": 1, "shift": 500},
        roads=roads,
        settings=WHOLE | settings,
    )


def best_by_brute_force(model):
    verdicts = []
    for order in permutations("ABCE"):
        for cuts in range(8):
            text = "".join(site + " " * (cuts >> n & 1) for n, site in enumerate(order))
            trips = (tuple(Stop(site, {"goods": 1}) for site in part) for part in text.split())
            plan = Plan(("D",), tuple(Route("truck-1", "D", stops) for stops in trips))
            verdicts.append(emlrp.check(model, plan))
    return min((verdict.objective for verdict in verdicts if verdict.ok), default=None)


@pytest.mark.parametrize("formulation", ["routes", "arcs"])
@pytest.mark.parametrize(
    ("seed", "objective", "settings"),
    [
        (0, "cost", {"max_route_risk": 0.16}),
        (1, "arrival", {"max_route_segments": 3}),
        (2, "cost", {"max_route_risk": 0.18, "max_route_segments": 4, "risk_cost": 60}),
        (3, "cost", {"max_route_risk": 0.01}),
        (4, "cost", {"risk_cost": 300, "segment_cost": 4}),
    ],
)
def test_programs_and_ga_agree_with_brute_force(formulation, seed, objective, settings):
    model = emlrp.Model(web(seed, **settings), objective, formulation=formulation)
    result, best = model.solve("highs"), best_by_brute_force(model)
    assert result.objective == pytest.approx(best)
    assert result.status == ("infeasible" if best is None else "optimal")
    assert model.solve("ga", iterations=2000, threads=1).objective == pytest.approx(best)


def test_a_site_beyond_the_limit_goes_short_for_that_reason():
    case = valley({"BC": 0.3}, depots=[{"id": "West"}], settings={"max_route_risk": 0.2})
    (line,) = emlrp.Model(case).solve().unmet
    assert line.site == "C" and line.reason.startswith("route limit")
    assert [v.rule for v in emlrp.check(case, ONE_TRIP).violations] == ["route_risk"]
    assert emlrp.Model(case).solve("ga", iterations=500).unmet == (line,)


def test_sampled_scenarios_follow_the_risks_and_the_seed():
    case = valley({"AB": 0.3}, depots=[{"id": "West", "risk": 0.1}, {"id": "East"}])
    sampled = case.with_sampled_scenarios(20_000, seed=3)
    assert sampled.scenarios.probability == pytest.approx([0.63, 0.27, 0.07, 0.03], abs=0.02)
    assert sampled.in_scenario(1).distance(0, 2, 3) == 30
    assert sampled.in_scenario(2).depots.capacity[0] == 0
    assert sampled.fingerprint == case.with_limits(**sampled.limits).fingerprint
    assert sampled.fingerprint != case.with_sampled_scenarios(20_000, seed=4).fingerprint
    with pytest.raises(InputError, match="nothing to sample"):
        valley().with_sampled_scenarios(10)


def test_samples_keep_the_cases_own_scenarios():
    changes = [{"scenario": "storm", "site": "A", "quantity": 9}]
    case = valley({"AB": 0.5}, scenarios={"id": ["calm", "storm"]}, scenario_demand=changes)
    states = case.with_sampled_scenarios(200).in_scenarios
    found = {(state.sites.demand[0, 0], state.roads.closed[1]) for state in states}
    assert found == {(4, False), (4, True), (9, False), (9, True)}


def test_both_directions_of_a_street_fail_together():
    ways = [("D", "A"), ("A", "D")]
    case = emlrp.Instance.from_tables(
        depots=[{"id": "D"}],
        sites=[{"id": "A", "demand": 1}],
        vehicles=[{"id": "truck", "capacity": 1}],
        roads=[{"from": a, "to": b, "distance": 3, "oneway": True, "risk": 0.5} for a, b in ways],
    )
    assert len(case.with_sampled_scenarios(100).scenarios) == 2
