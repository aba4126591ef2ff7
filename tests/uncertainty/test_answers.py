"""Known answers, and tiny random cases against brute force."""

import json

import numpy as np
import pytest
from tiny_cases import classic_tables, with_controls
from uncertain_cases import (
    best_over_scenarios,
    best_protected,
    interval_model,
    scenario_model,
    scenario_tables,
)

import emlrp
from emlrp.solvers.vetting import ranks_before

ATTITUDES = ("expected", "cvar:0.6", "worst", "regret")


@pytest.mark.parametrize("name", ["auto", "highs", "scip", "cbc", "implicit", "exhaustive", "ga"])
def test_known_answers(shared, name):
    lines = (shared / "cases" / "answers.jsonl").read_text().splitlines()
    rows = [row for row in map(json.loads, lines) if "--uncertainty" in row["options"]]
    assert len(rows) > 10
    for row in rows:
        case = emlrp.read(shared / "cases" / row["case"])
        result = emlrp.Model(case, uncertainty=row["options"].split()[1]).solve(name)
        assert result.status == ("feasible" if name == "ga" else "optimal"), row
        assert result.objective == pytest.approx(row["objective"]), row
        assert sorted(result.open) == row.get("open", sorted(result.open)), row
        assert emlrp.check(case, result.plan).objective == pytest.approx(result.objective)


@pytest.mark.parametrize("seed", range(24))
def test_scenarios_against_brute_force(seed):
    model = scenario_model(seed, ATTITUDES[seed % 4])
    best = best_over_scenarios(model)
    for name in ("highs", "ga" if seed % 8 < 4 else "implicit"):
        result = model.solve(name)
        if best is None:
            assert result.status == "infeasible" or (name, result.status) == ("ga", "unknown")
        else:
            assert result.verdict.standing[:-1] == pytest.approx(best[:-1], abs=1e-6)
            assert result.status == ("feasible" if name == "ga" else "optimal")


@pytest.mark.parametrize("seed", range(16))
def test_the_planners_controls_in_scenarios(seed):
    tables = with_controls(scenario_tables(seed, sites=2, most=3, scenarios=2), seed)
    model = emlrp.Model(emlrp.Instance.from_tables(**tables), uncertainty=ATTITUDES[seed % 4])
    best, result = best_over_scenarios(model), model.solve("highs", threads=1)
    assert result.status == ("infeasible" if best is None else "optimal")
    for found in (result, model.solve("ga", iterations=3000, threads=1)) if best else ():
        assert found.verdict.standing[:-1] == pytest.approx(best[:-1], abs=1e-6)


@pytest.mark.parametrize("calm", [0, 1], ids=["needs nothing", "needs something"])
def test_a_depot_that_must_be_open_and_always_fails_is_paid_for(calm):
    case = emlrp.Instance.from_tables(
        depots={"id": ["A", "B"], "x": 0, "y": 0, "open_cost": [7, 2], "status": "open"},
        sites=[{"id": "S", "x": 5, "y": 0, "demand": 1}],
        vehicles=[{"id": "truck", "capacity": 2}],
        scenarios={"id": ["calm", "storm"], "probability": 0.5},
        scenario_demand=[{"scenario": "calm", "site": "S", "quantity": calm}],
        scenario_outages={"scenario": ["storm", "calm"][: 1 + calm], "depot": "A"},
    )
    result = emlrp.Model(case).solve("ga", iterations=500, threads=1)
    assert (result.open, result.cost) == (("A", "B"), pytest.approx(14 + 5 * calm))


@pytest.mark.parametrize("seed", range(8))
def test_protection_against_brute_force(seed):
    tables, rng = classic_tables(seed), np.random.default_rng(seed)
    for site in tables["sites"]:
        site["demand_high"] = site["demand"] + int(rng.integers(6))
    case, attitude = emlrp.Instance.from_tables(**tables), emlrp.Budget(0.5 + seed % 4 * 0.7)
    best = best_protected(emlrp.Model(case, uncertainty=attitude))
    for formulation, name in (("routes", "highs"), ("arcs", "highs"), (None, "ga")):
        result = emlrp.Model(case, "cost", attitude, formulation).solve(name)
        assert result.objective == pytest.approx(best)


@pytest.mark.parametrize("seed", range(12))
def test_protected_plans_agree_under_every_rule(seed):
    routes, arcs = (interval_model(seed, formulation=f).solve("highs") for f in ("routes", "arcs"))
    assert routes.status in ("optimal", "infeasible")
    for other in (arcs, interval_model(seed).solve("ga")):
        assert other.verdict is None or not ranks_before(other.verdict, routes.verdict)
    if arcs.status == "optimal":
        assert arcs.objective == pytest.approx(routes.objective)


@pytest.mark.parametrize("seed", range(4))
def test_no_budget_and_one_scenario_are_the_plain_model(seed):
    protected = interval_model(seed)
    plain = protected.under(None).solve("highs")
    assert protected.under("budget:0").solve("highs").objective == pytest.approx(plain.objective)
    case = emlrp.Instance.from_tables(**scenario_tables(seed, scenarios=1))
    plain = emlrp.Model(case.in_scenario(0)).solve("highs")
    for attitude in ATTITUDES[:3]:
        result = emlrp.Model(case, uncertainty=attitude).solve("highs")
        assert result.objective == pytest.approx(plain.objective)


@pytest.mark.parametrize("kind", [emlrp.Worst, emlrp.Regret])
def test_scenario_relaxation_equals_the_full_model(kind):
    tables, rng = classic_tables(3, sites=4, depots=3), np.random.default_rng(0)
    tables["scenario_demand"] = [
        {"scenario": f"s{k}", "site": site["id"], "quantity": int(rng.integers(site["demand"] + 1))}
        for k in range(8)
        for site in tables["sites"]
    ]
    case = emlrp.Instance.from_tables(**tables)
    relaxed, full = (emlrp.Model(case, "cost", kind(relax=r)).solve("highs") for r in (True, False))
    assert relaxed.status == full.status == "optimal"
    assert relaxed.objective == pytest.approx(full.objective)
    assert relaxed.stats["scenarios_in_program"] < full.stats["scenarios_in_program"] == 8
