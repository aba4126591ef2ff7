"""What the default solver promises."""

import pytest
from tiny_cases import classic_model, classic_tables

import emlrp
from emlrp.solvers.auto.bounding import with_bounds
from emlrp.solvers.protocol import ModelOutcome
from emlrp.solvers.run import Run


def test_it_says_what_it_chose():
    assert classic_model(0).solve().stats["chose"] == "highs"
    large = emlrp.Model(emlrp.generate(40, 3)).solve(iterations=2)
    assert any(note.startswith("auto chose ga") for note in large.notes)


def test_it_names_a_conflict_in_a_case_too_large_to_formulate():
    model = emlrp.Model(emlrp.generate(400, 10).with_limits(max_depots=9))
    model.add(sum(model.open[depot] for depot in model.instance.depots.ids) >= 10, "all")
    result = model.solve(time_limit=60)
    assert result.status == "infeasible"
    assert "max_depots and constraint 'all'" in result.notes[0]


def test_a_limit_that_is_over_before_it_starts_still_gives_a_good_plan():
    model = classic_model(3)
    assert model.solve(time_limit=1e-6).objective == pytest.approx(model.solve("highs").objective)
    assert emlrp.Model(emlrp.read("floods")).solve(time_limit=1e-6).status == "feasible"


@pytest.mark.parametrize("seed", range(8))
def test_the_classic_bound_holds_where_vehicles_reload_and_shortfall_is_on(seed):
    tables = classic_tables(seed, sites=6) | {"settings": {"split_deliveries": False}}
    tables["vehicles"][0] |= {"trips": 2 + seed % 3, "fixed_cost": 100, "shift": 200}
    model = emlrp.Model(emlrp.Instance.from_tables(**tables))
    best = model.solve("highs")
    bounded = with_bounds(model, ModelOutcome(status="feasible", plan=best.plan), Run())
    assert best.status == "optimal"
    assert 100 < bounded.bound <= best.objective


def test_the_classic_bound_is_not_used_where_going_short_may_pay():
    tables = classic_tables(0) | {"settings": {"split_deliveries": False, "shortage_cost": 1}}
    model, full = emlrp.Model(emlrp.Instance.from_tables(**tables)), classic_model(0).solve()
    found = ModelOutcome(status="feasible", plan=full.plan)
    assert with_bounds(model, found, Run()).bound <= model.solve("highs").objective
