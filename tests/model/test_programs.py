import numpy as np
import pytest
from tiny_cases import CLOCK_RULES, classic_model, classic_tables, clock_tables, mixed_tables

import emlrp
from emlrp.model.formulation import add_operations
from emlrp.model.opening import open_depots
from emlrp.model.routes import select_routes
from emlrp.model.scope import Scope
from emlrp.program.builder import Builder
from emlrp.solvers import registry, solve
from emlrp.solvers.mip_driver.greedy import greedy_plan
from emlrp.solvers.mip_driver.incumbent import UNIMPROVED
from emlrp.solvers.run import Run


def test_a_builder_writes_rows_as_they_read():
    builder = Builder()
    x = builder.variables("x", 3, label="abc".__getitem__)
    y = builder.variables("y", 1, 0, 9, whole=False)
    builder.at_most("pairs", x.group(np.array([0, 0, 1]), 2) + 1, [np.inf, 2], "pq".__getitem__)
    builder.at_least("link", y, x.sum([1, 2, 3]) - 4)
    program = builder.build(2 * y + 7)
    assert program.variable_names() == ["x[a]", "x[b]", "x[c]", "y[0]"]
    assert program.row_names() == ["pairs[q]", "link[0]"]
    assert program.matrix.toarray().tolist() == [[0, 0, 1, 0], [-1, -2, -3, 1]]
    assert (program.row_upper[0], program.row_lower[1]) == (1, -4)
    assert (program.cost.tolist(), program.offset) == ([0, 0, 0, 2], 7)


def test_operations_can_be_repeated_around_shared_depots():
    model, builder = classic_model(0), Builder()
    is_open = open_depots(builder, model.instance)
    cost = is_open.sum(model.instance.depots.open_cost)
    for part in ("dry", "wet"):
        scope = Scope(model, whole=True)
        cost += 0.5 * add_operations(builder.within(part), scope, select_routes, is_open).cost
    program = builder.build(cost)
    assert {"open", "dry.route", "wet.route"} <= set(program.variables)
    assert solve(program, "highs").objective == pytest.approx(model.solve("highs").objective)


def test_size_chooses_the_formulation():
    small, large = (emlrp.Model(emlrp.generate(sites, 3)).program() for sites in (8, 80))
    assert "route" in small.variables and small.binary.all()
    assert "drive" in large.variables
    with pytest.raises(emlrp.Refused, match="arcs or ga"):
        emlrp.Model(emlrp.generate(80, 3)).program("routes")
    with pytest.raises(emlrp.InputError, match="routes, arcs or trips"):
        classic_model(0).program("flows")


@pytest.mark.parametrize("name", ["routes", "arcs"])
def test_an_exported_program_has_the_models_optimum(name, tmp_path):
    model = classic_model(3, sites=4)
    model.program(name).save(tmp_path / "case.mps")
    again = solve(emlrp.Program.read(tmp_path / "case.mps"))
    assert again.objective == pytest.approx(model.solve("highs").objective)


@pytest.mark.parametrize("name", ["routes", "arcs"])
@pytest.mark.parametrize("objective", ["cost", "arrival"])
def test_a_plan_goes_into_a_program_and_comes_back(name, objective):
    tables = classic_tables(2)
    tables["vehicles"][0] |= {"count": 1, "trips": 9}
    model = emlrp.Model(emlrp.Instance.from_tables(**tables), objective)
    result, formulation = model.solve("highs"), model.formulate(name)
    values = solve(formulation.pinned_to(result.plan), "highs").values
    assert formulation.program.value(values) == pytest.approx(result.objective)
    assert emlrp.check(model, formulation.decode(values)).objective == pytest.approx(
        result.objective
    )


@pytest.mark.parametrize("seed", (1, 2, 3))
def test_cuts_and_sifting_lose_no_optimum(seed):
    model = classic_model(seed, "cost" if seed < 3 else "arrival", sites=9, depots=3)
    plain = registry.create("highs").solve_program(model.program("routes"), Run())
    for model.formulation in ("routes", "arcs")[: 2 if seed == 1 else 1]:
        result = model.solve("highs")
        assert (result.status, result.objective) == ("optimal", pytest.approx(plain.objective))


def test_a_split_beats_whole_deliveries():
    case = emlrp.Instance.from_tables(
        depots=[{"id": "A", "x": 0, "y": 0}],
        sites=[{"id": f"S{y}", "x": 100, "y": y, "demand": 2} for y in (-1, 0, 1)],
        vehicles=[{"id": "truck", "capacity": 3}],
    )
    result = emlrp.Model(case).solve("highs")
    assert (result.status, len(result.routes)) == ("optimal", 2)


def test_an_unproved_plan_says_why_and_has_a_true_bound():
    tables = classic_tables(0, sites=14) | {"settings": {}}
    result = emlrp.Model(emlrp.Instance.from_tables(**tables), "arrival").solve(
        "highs", iterations=5
    )
    assert result.bound is None or result.bound <= result.objective
    assert result.status == "optimal" or "No plan is proved optimal" in " ".join(result.notes)


@pytest.mark.parametrize("seed", range(12))
def test_the_first_plan_keeps_every_rule_of_the_tables(seed):
    tables = mixed_tables(seed, sites=9, whole=seed % 3 > 0)
    tables["settings"] = {"split_deliveries": seed % 2 == 0}
    model = emlrp.Model(emlrp.Instance.from_tables(**tables), ("cost", "arrival")[seed % 4 // 2])
    assert emlrp.check(model, greedy_plan(Scope(model), Run())).violations == ()


@pytest.mark.parametrize("seed", range(8))
def test_the_first_plan_keeps_the_rules_of_the_clock(seed):
    tables = clock_tables(seed, [*CLOCK_RULES[3 + seed :: 3], "duty"], sites=9, units=20)
    model = emlrp.Model(emlrp.Instance.from_tables(**tables | {"settings": {}}))
    plan = greedy_plan(Scope(model), Run())
    assert plan.routes
    assert emlrp.check(model, plan).violations == ()


@pytest.mark.parametrize("name", ["highs", "implicit"])
def test_a_method_with_no_time_gives_its_first_plan_and_says_so(name):
    model = emlrp.Model(emlrp.generate(60, 4))
    result = model.solve(name, time_limit=1e-3, assist=True)
    assert (result.status, result.stopped_by) == ("feasible", "time_limit")
    assert UNIMPROVED in result.notes
    assert len(result.routes) < 15


@pytest.mark.parametrize("formulation", ["routes", "arcs"])
@pytest.mark.parametrize("objective", ["cost", "latest"])
@pytest.mark.parametrize("lack", ["stock", "vehicles", "depots", "time"])
def test_with_nothing_to_give_every_need_is_listed_as_unmet(lack, objective, formulation):
    tables = classic_tables(0, sites=4, depots=1) | {"settings": {}}
    if lack == "stock":
        tables["stock"] = [{"depot": "D1", "item": "goods", "quantity": 0}]
    tables["vehicles"][0] |= {"vehicles": {"count": 0}, "time": {"shift": 0.01}}.get(lack, {})
    tables["depots"][0] |= {"status": "closed"} if lack == "depots" else {}
    model = emlrp.Model(emlrp.Instance.from_tables(**tables), objective, formulation=formulation)
    result = model.solve("highs")
    assert (result.status, result.routes, len(result.unmet)) == ("optimal", (), 4)


@pytest.mark.parametrize("name", ["highs", "implicit"])
def test_many_full_loads_are_counted_rather_than_listed(name):
    case = emlrp.Instance.from_tables(
        depots=[{"id": "A", "x": 0, "y": 0}],
        sites=[{"id": f"S{x}", "x": x, "y": 0, "demand": 10_050} for x in (10, 20)],
        vehicles=[{"id": "truck", "capacity": 100, "count": 2}],
    )
    result = emlrp.Model(case).solve(name)
    assert (result.status, result.objective) == ("optimal", 100 * 20 + 101 * 40)
