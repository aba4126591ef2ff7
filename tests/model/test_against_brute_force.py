"""On seeded tiny cases, every exact method agrees with a search that assumes nothing."""

import random

import brute_force
import pytest
from tiny_cases import (
    OBJECTIVES,
    classic_model,
    classic_tables,
    mixed_model,
    mixed_tables,
    scarce_model,
    with_constraints,
)

import emlrp
from emlrp.solvers.mip_driver import depot_tree

EXACT = ("highs", "scip", "cbc", "implicit", "exhaustive", "cpsat")
SMALL = [s for s in range(70) if brute_force.size(mixed_model(s, sites=2 + s % 2, most=2)) <= 30]


def assert_agrees(result, best, proved=True):
    if best is None:
        assert result.plan is None
        assert result.status == "infeasible" or not proved
        return
    assert result.status == "optimal" or not proved
    assert result.bound is None or result.bound <= best.objective + 1e-6
    if result.status == "optimal":
        assert result.verdict.standing._asdict() == pytest.approx(best._asdict(), abs=1e-6)


@pytest.mark.parametrize("seed", range(10))
def test_classic_cases(seed):
    objective = OBJECTIVES[seed % len(OBJECTIVES)]
    model = with_constraints(classic_model(seed, objective, sites=4, most=2), seed)
    best = brute_force.best(model)
    for name in EXACT[: -1 if "latest" in objective else None]:
        assert_agrees(model.solve(name, threads=1), best)


@pytest.mark.parametrize("seed", SMALL)
def test_mixed_rules(seed):
    model = mixed_model(seed, sites=2 + seed % 2, most=2)
    best = brute_force.best(model)
    for name in ("highs", EXACT[1 + seed % 3]):
        assert_agrees(model.solve(name, threads=1), best)


@pytest.mark.parametrize("seed", range(24))
def test_the_planners_controls(seed):
    model = scarce_model(seed, sites=2 + seed % 2, most=4 - seed % 2 * 2)
    best = brute_force.best(model)
    assert_agrees(model.solve(("highs", "scip", "highs", "implicit")[seed % 4], threads=1), best)
    model.formulation = "arcs"
    result = model.solve("highs", threads=1)
    assert_agrees(result, best, proved="caps the number of stops" not in " ".join(result.notes))


@pytest.mark.parametrize("seed", range(8))
def test_cpsat_takes_the_controls_on_whole_quantities(seed):
    model = scarce_model(seed, "cost", sites=2, most=3)
    assert_agrees(model.solve("cpsat", threads=1), brute_force.best(model))


def test_min_drop_can_call_for_two_trips_that_are_not_full():
    case = emlrp.Instance.from_tables(
        depots=[{"id": "D", "x": 0, "y": 0}],
        sites=[{"id": "A", "x": 5, "y": 0, "demand": 6}],
        vehicles=[{"id": "van", "capacity": 5}],
        settings={"min_drop": 3},
    )
    result = emlrp.Model(case).solve("highs")
    assert [route.stops[0].delivered["goods"] for route in result.routes] == [3, 3]


@pytest.mark.parametrize("seed", range(24))
def test_arc_flow(seed):
    model = mixed_model(seed, sites=2 + seed % 2, most=2, split=seed % 2 == 0)
    model.formulation = "arcs"
    assert_agrees(model.solve("highs"), brute_force.best(model))


@pytest.mark.parametrize("seed", range(20))
def test_no_false_proof_where_a_detour_is_shorter(seed):
    tables, draw = mixed_tables(seed, most=2), random.Random(seed)
    places = [row["id"] for row in tables["depots"] + tables["sites"]]
    tables["travel"] = [
        {"from": a, "to": b, "distance": draw.randint(1, 20), "time": draw.randint(1, 20)}
        for a in places
        for b in places
        if a != b
    ]
    model = emlrp.Model(emlrp.Instance.from_tables(**tables), OBJECTIVES[seed % 3])
    result, split = model.solve("highs"), tables["settings"]["split_deliveries"]
    assert_agrees(result, brute_force.best(model), proved=not split)
    assert result.status != "infeasible" or brute_force.best(model) is None


@pytest.mark.parametrize("split", [True, False])
def test_a_weightless_need_that_only_a_detour_reaches_may_be_skipped(split):
    legs = {("D", "A"): 5, ("A", "B"): 5, ("D", "B"): 50}
    case = emlrp.Instance.from_tables(
        depots=[{"id": "D"}],
        sites=[{"id": "A", "demand": 1}, {"id": "B", "demand": 1, "latest": 20}],
        items=[{"id": "letters", "weight": 0}],
        vehicles=[{"id": "bike", "capacity": 5}],
        travel=[{"from": a, "to": b, "distance": 5, "time": t} for (a, b), t in legs.items()],
        settings={"split_deliveries": split},
    )
    model = emlrp.Model(case)
    assert_agrees(model.solve("highs"), brute_force.best(model))


@pytest.mark.parametrize("seed", range(12))
def test_filtering_split_routes_loses_no_optimum(seed, monkeypatch):
    for name, columns in {"_MANY_CHOICES": 5, "_HELD": 4, "_BATCH": 3}.items():
        monkeypatch.setattr(depot_tree, name, columns)
    tables = classic_tables(seed, sites=4, most=2) | {"settings": {}}
    del tables["vehicles"][0]["trips"]
    model = with_constraints(emlrp.Model(emlrp.Instance.from_tables(**tables)), seed, most=1)
    assert_agrees(
        model.solve(("highs", "implicit")[seed % 2], assist=True), brute_force.best(model)
    )


@pytest.mark.parametrize("seed", range(14))
def test_both_formulations_agree_on_quantities_that_are_not_whole(seed):
    results = []
    for formulation in ("routes", "arcs"):
        model = mixed_model(seed, sites=2, whole=False)
        model.formulation = formulation
        results.append(model.solve("highs"))
    routes, arcs = results
    assert routes.status == arcs.status
    assert routes.objective == pytest.approx(arcs.objective)
    assert all(line.quantity > 1e-5 for result in results for line in result.unmet)
