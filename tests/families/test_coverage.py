"""Coverage against a brute force that walks through every state of the depots and the calls."""

import json
from itertools import combinations, product

import numpy as np
import pytest
from typer.testing import CliRunner

import emlrp
from emlrp import Coverage, Instance
from emlrp.cli import application
from emlrp.families.coverage import CoveragePlan
from emlrp.families.coverage.local_search import moves

WITHIN = 5.0


def random_case(seed, depots=6, sites=7, plain=False):
    rng = np.random.default_rng(seed)
    side = 10 * (depots / 6) ** 0.5

    def places(count):
        return {"x": rng.random(count) * side, "y": rng.random(count) * side}

    posts = places(depots) | {"open_cost": rng.integers(1, 6, depots)}
    towns = places(sites) | {"people": rng.integers(1, 100, sites)}
    if not plain:
        posts["busy"] = rng.choice([0, 0.2, 0.5], depots) if seed % 2 else 0.3
        posts["risk"] = 0.1
        towns["depots_needed"] = rng.integers(1, 3, sites)
        towns["call_chance"] = rng.choice([0, 0, 0.3], sites)
    settings = {"model": "coverage", "response_time": WITHIN}
    return Instance.from_tables(depots=posts, sites=towns, settings=settings)


def outcomes(chances):
    for state in product(*([1] if p == 1 else [0] if p == 0 else [0, 1] for p in chances)):
        yield np.array(state), np.prod(np.where(state, chances, 1 - chances))


def covered(case, chosen):
    posts, towns, count = case.tables["depots"], case.tables["sites"], len(case.depots)
    minutes = case.time(0, slice(count), slice(count, None))
    reaches, needed = minutes <= WITHIN, towns["depots_needed"]
    rival = reaches[minutes.argmin(axis=0)] & ~np.eye(len(needed), dtype=bool)
    rival &= reaches.any(axis=0)[:, None]
    free = (1 - posts["busy"]) * (1 - posts["risk"]) * np.isin(range(count), chosen)
    return sum(
        p * q * towns["people"] @ (up @ reaches >= needed + (calls * needed) @ rival)
        for up, p in outcomes(free)
        for calls, q in outcomes(towns["call_chance"])
    )


def subsets(count, most):
    return [list(s) for size in range(most + 1) for s in combinations(range(count), size)]


@pytest.mark.parametrize("seed", range(6))
def test_every_method_finds_the_brute_force_optimum(seed):
    case = random_case(seed)
    allowed = [s for s in subsets(6, 3) if case.depots.open_cost[s].sum() <= 8]
    best = max(covered(case, chosen) for chosen in allowed)
    model = Coverage(case, depots=3, budget=8)
    for solver in ("auto", "highs", "cbc", "implicit", "exhaustive", "ga", "pso"):
        proves = solver not in ("ga", "pso")
        result = model.solve(solver, iterations=None if proves else 5)
        assert result.objective == pytest.approx(best), solver
        assert result.status == ("optimal" if proves else "feasible"), solver


@pytest.mark.parametrize("seed", range(6))
def test_a_share_is_covered_at_least_cost(seed):
    case, share = random_case(seed, plain=seed < 3), 1 if seed < 3 else 0.3
    target = share * case.tables["sites"]["people"].sum() - 1e-9
    costs = [case.depots.open_cost[s].sum() for s in subsets(6, 6) if covered(case, s) >= target]
    for solver in ("auto", "highs", "ga"):
        result = Coverage(case, share=share).solve(
            solver, iterations=50 if solver == "ga" else None
        )
        assert result.objective == min(costs, default=None)
        assert (result.status == "infeasible") == (not costs)


@pytest.mark.parametrize("seed", range(3))
def test_each_move_is_priced_as_the_check_prices_it(seed):
    model = Coverage(random_case(seed, 8, 30), depots=8)
    ids, opened = np.array(model.instance.depots.ids), np.arange(8) % 2 == 0

    def change(*flips):
        after = opened ^ np.isin(range(8), flips)
        return model.check(CoveragePlan(tuple(ids[after]))).covered - now.covered

    now = moves(model.reach, opened)
    assert change() == pytest.approx(0, abs=1e-9)
    for (position, member), other in product(enumerate(now.members), range(1, 8, 2)):
        priced = now.adding[other], now.removing[position], now.swapping[position, other]
        assert priced == pytest.approx((change(other), change(member), change(member, other)))


def test_heuristics_come_near_a_proved_optimum():
    model = Coverage(random_case(1, 60, 400, plain=True), depots=10)
    proved = model.solve()
    assert proved.status == "optimal"
    assert proved.objective == pytest.approx(model.solve("highs").objective)
    assert model.solve("ga", iterations=5).objective >= 0.995 * proved.objective
    for variant in ("constriction", "momentum", "immune"):
        assert (
            model.solve("pso", iterations=2, variant=variant).objective >= 0.98 * proved.objective
        )


def test_scenarios_and_locks_count():
    case = Instance.from_tables(
        depots={"id": ["A", "B", "C"], "x": [0, 1, 50], "y": 0, "status": ["", "", "open"]},
        sites={"id": ["near", "far"], "x": [0, -4.5], "y": 0, "people": [100, 10]},
        scenarios={"id": ["calm", "quake"], "probability": [0.6, 0.4]},
        scenario_outages=[{"scenario": "quake", "depot": "A"}],
        settings={"model": "coverage", "response_time": WITHIN, "max_depots": 2},
    )
    result = emlrp.Model(case).solve()
    assert (result.open, result.objective) == (("B", "C"), pytest.approx(100))
    verdict = emlrp.check(case, CoveragePlan(("A", "B", "Z")))
    assert verdict.covered == pytest.approx(106)
    assert {fault.rule for fault in verdict.violations} == {"unknown_id", "locked_open"}
    assert Coverage(case, depots=0).solve().status == "infeasible"
    with pytest.raises(emlrp.Refused, match="expected value"):
        Coverage(case, uncertainty="worst")


@pytest.mark.parametrize(("km", "covered"), [(8, 110), (7.9, 100)])
def test_a_range_covers_the_way_there_and_back(km, covered):
    case = Instance.from_tables(
        depots={"id": ["A"], "x": 0, "y": 0},
        sites={"id": ["near", "far"], "x": [1, 4], "y": 0, "demand": [100, 0], "pickup": [0, 10]},
        vehicles={"id": ["drone"], "capacity": 5, "range": km},
    )
    assert Coverage(case, response_time=60, depots=1).solve().objective == covered


def test_missing_limits_are_named():
    with pytest.raises(emlrp.InputError, match=r"(?s)response time.*a limit"):
        Coverage(emlrp.read("tiny"))
    with pytest.raises(emlrp.InputError, match="busy must be"):
        Coverage(emlrp.read("rescue-posts"), busy=2)


def test_the_command_saves_a_plan_that_check_prices_alike(tmp_path):
    def run(*words):
        return CliRunner().invoke(application(), [*map(str, words), "--json"])

    saved = tmp_path / "plan.json"
    solved = json.loads(run("cover", "earthquake", "--within", 50, "-p", 2, "-o", saved).stdout)
    checked = json.loads(run("check", "earthquake", saved).stdout)
    assert checked["ok"] and checked["objective"] == solved["objective"] == solved["bound"] > 0
    saved.write_text(json.dumps(solved | {"open": emlrp.read("earthquake").depots.ids}))
    assert run("check", "earthquake", saved).exit_code == 1
    assert run("pareto", "rescue-posts").exit_code == 2
    solved = json.loads(
        run("solve", "rescue-posts", "--setting=response_time=5", "-o", saved).stdout
    )
    assert json.loads(run("check", "rescue-posts", saved).stdout)["covered"] == solved["covered"]
