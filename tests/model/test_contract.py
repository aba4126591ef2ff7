"""What every registered solver promises."""

import json
from threading import Event

import pytest
from tiny_cases import classic_model

import emlrp
from emlrp.solvers import registry

NAMES = list(registry.BUILT_IN)
pytestmark = pytest.mark.parametrize("name", NAMES)


def proves(name):
    return registry.load(name).supports.proves


def solve(model, name, **options):
    limits = {} if proves(name) else {"iterations": 30}
    return model.solve(name, **({"threads": 1, "seed": 1} | limits | options))


def shuttles(objective="cost", **settings):
    """Each trip serves one site, which is a case that every method takes."""
    case = emlrp.Instance.from_tables(
        "shuttles",
        depots=[
            {"id": "A", "x": 0, "y": 0, "open_cost": 5, "capacity": 10},
            {"id": "B", "x": 10, "y": 0, "open_cost": 7, "capacity": 15},
        ],
        sites=[{"id": f"S{x}", "x": x, "y": 0, "demand": 5} for x in (1, 2, 8)],
        vehicles=[{"id": "truck", "capacity": 5}],
        settings={"split_deliveries": False, "shortfall": False} | settings,
    )
    return emlrp.Model(case, objective)


@pytest.mark.parametrize(("objective", "best"), [("cost", 22), ("arrival", 5)])
def test_it_finds_the_optimum_and_claims_only_what_it_proves(name, objective, best):
    model = shuttles(objective)
    result = solve(model, name)
    assert result.objective == pytest.approx(best)
    assert emlrp.check(model, result.plan).objective == pytest.approx(best)
    assert result.status == "optimal" or (result.status == "feasible" and not proves(name))
    assert result.bound is None or result.bound <= best + 1e-9
    assert json.loads(result.to_json())["solver"] == name


def test_it_keeps_a_users_constraint(name):
    model = shuttles()
    model.add(model.open["A"] + model.open["B"] <= 1)
    result = solve(model, name)
    assert (result.open, result.objective) == (("B",), pytest.approx(45))


def test_it_names_conflicting_constraints_or_claims_nothing(name):
    model = shuttles()
    model.add(model.open["A"] == 1, "lease")
    model.add(model.open["B"] <= 1, "harmless")
    model.add(model.open["A"] + model.open["B"] <= 1, "one team")
    result = solve(model, name)
    assert result.plan is None
    assert result.status == "infeasible" or (result.status == "unknown" and not proves(name))
    if result.status == "infeasible":
        assert "'lease' and constraint 'one team'" in result.notes[0]
        assert "harmless" not in result.notes[0]


def test_a_case_with_no_demand_opens_nothing(name):
    case = emlrp.Instance.from_tables(
        depots=[{"id": "A", "x": 0, "y": 0, "open_cost": 3}],
        sites=[{"id": "S", "x": 1, "y": 0, "demand": 0}],
        vehicles=[{"id": "truck", "capacity": 5}],
    )
    result = solve(emlrp.Model(case), name)
    assert (result.objective, result.open, result.routes) == (0, (), ())


def test_the_same_seed_gives_the_same_plan(name):
    assert solve(shuttles(), name).plan == solve(shuttles(), name).plan


def test_a_start_is_used_or_refused(name):
    model = shuttles()
    start = model.solve("highs")
    if registry.load(name).supports.warm_start:
        assert solve(model, name, start=start).objective == pytest.approx(22)
    else:
        with pytest.raises(emlrp.Refused, match="warm start"):
            solve(model, name, start=start)


def test_an_interrupted_solve_proves_nothing(name):
    pressed = Event()
    pressed.set()
    result = solve(classic_model(1), name, interrupt=pressed)
    assert result.status in ("feasible", "unknown")
    assert result.stopped_by == "interrupt"


def test_a_large_case_is_solved_or_refused_with_advice(name):
    model = emlrp.Model(emlrp.generate(400, 10))
    if name in ("auto", "ga"):
        assert solve(model, name, iterations=1).status == "feasible"
    else:
        with pytest.raises(emlrp.Refused, match=r"too large.*Use ga"):
            solve(model, name)
