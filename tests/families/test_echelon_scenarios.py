"""Two echelons with road and depot failures, on invented cases."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

import emlrp
from emlrp import Instance, TwoEchelon
from emlrp.uncertainty import Uncertainty

CHANCES = np.array([0.5, 0.3, 0.2])
FAILED = {"calm": None, "one": "A", "two": "B"}


def tables(seed):
    rng = np.random.default_rng(seed)
    return {
        "depots": {"id": [*"ABC", "Hub"], "echelon": ["local"] * 3 + ["upper"]}
        | {"x": rng.random(4) * 30, "y": rng.random(4) * 30, "capacity": [9, 9, 6, 99]}
        | {"open_cost": [*rng.integers(2, 15, 3), 0]},
        "sites": {"id": [*"PQRS"], "x": rng.random(4) * 30, "y": rng.random(4) * 30}
        | {"demand": rng.integers(1, 4, 4), "priority": rng.integers(1, 4, 4)},
        "vehicles": {"id": ["train", "van"], "echelon": ["upper", "local"], "capacity": [12, 5]},
    }


def with_failures(seed, **settings):
    return Instance.from_tables(
        **tables(seed),
        settings=settings,
        scenarios={"id": list(FAILED), "probability": CHANCES},
        scenario_outages={"scenario": ["one", "two"], "depot": ["A", "B"]},
    )


def every_choice(seed):
    """For each set of stations that always serves all sites, the least cost in each scenario."""
    case, costs = tables(seed), {}
    opening = dict(zip("ABC", case["depots"]["open_cost"]))
    sets = [frozenset(s) for size in (1, 2, 3) for s in combinations("ABC", size)]
    for stations in sets:
        status = ["candidate" if name in stations else "closed" for name in "ABC"] + [""]
        free = case | {"depots": case["depots"] | {"status": status, "open_cost": 0}}
        costs[stations] = TwoEchelon(Instance.from_tables(**free)).solve("highs").cost or np.inf
    return np.array(
        [
            [
                costs.get(s - {failed}, np.inf) + sum(map(opening.get, s))
                for failed in FAILED.values()
            ]
            for s in sets
        ]
    )


@pytest.mark.parametrize("seed", range(2))
def test_each_attitude_equals_a_trial_of_every_set_of_stations(seed):
    totals = every_choice(seed)
    for spec in ("expected", "cvar:0.6", "worst", "regret"):
        attitude, own = Uncertainty.parse(spec).scenarios, totals.min(axis=0) * (spec == "regret")
        best = min(attitude.value(row - own, CHANCES) for row in totals)
        result = emlrp.Model(with_failures(seed), uncertainty=spec).solve()
        assert (result.status, result.objective) == ("optimal", pytest.approx(best))


def test_with_one_station_allowed_the_plan_takes_the_one_that_never_fails():
    case = with_failures(0, max_depots=1)
    need, priority = case.sites.demand[:, 0], case.sites.priority
    served = [list(s) for size in range(5) for s in combinations(range(4), size)]
    most = max(need[s] @ priority[s] for s in served if need[s].sum() <= 6)
    for solver in ("auto", "ga"):
        result = TwoEchelon(case, uncertainty="worst").solve(solver, iterations=5000, threads=1)
        assert result.open == ("C",)
        assert result.verdict.unmet_weight == pytest.approx(need @ priority - most)
    strict = TwoEchelon(with_failures(0, max_depots=1, shortfall=False)).solve()
    assert (strict.status == "infeasible") == (need.sum() > 6)


@pytest.fixture(scope="module")
def broken_rail():
    case = emlrp.read("rail-and-air")
    rails = [road for road in case.tables["roads"].records() if road.get("mode") == "rail"]
    cut = [
        {"scenario": "rail cut", "from": r["from"], "to": r["to"], "mode": "rail"} for r in rails
    ]
    case = case.with_tables(scenarios={"id": ["calm", "rail cut"]}, scenario_outages=cut)
    return TwoEchelon(case), TwoEchelon(case).solve("ga", iterations=20_000, threads=1)


def test_helicopters_take_over_when_the_railway_is_cut(broken_rail):
    calm, cut = broken_rail[1].plan.scenarios.values()
    assert not calm.unmet and any(route.vehicle.startswith("train") for route in calm.supply)
    assert all(route.vehicle.startswith("helicopter") for route in cut.supply)
    flown = sum(stop.delivered["goods"] for route in cut.supply for stop in route.stops)
    assert 2500 <= flown <= 3000 and cut.unmet


def test_the_check_drives_each_scenario_on_its_own_roads(broken_rail, tmp_path):
    model, result = broken_rail
    result.save(tmp_path / "plan.json")
    result.save(tmp_path / "plan.html")
    plan = model.read_plan(tmp_path / "plan.json")
    assert model.check(plan).ok and model.check(plan).objective == pytest.approx(result.objective)
    by_rail = replace(plan, scenarios=dict.fromkeys(plan.scenarios, plan.scenarios["calm"]))
    faults = model.check(by_rail).violations
    assert "no_road" in {f.rule for f in faults} and all("rail cut" in f.message for f in faults)
    assert not model.check(replace(plan, scenarios={"calm": plan.scenarios["calm"]})).ok
    assert not model.check(replace(plan, open=plan.open[1:])).ok
