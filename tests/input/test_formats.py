"""Shortage prices, and the files in format_1, which release 0.1.0 saved from an invented case."""

import json
from pathlib import Path

import numpy as np
import pytest

import emlrp

SAVED = Path(__file__).parent / "format_1"
COST = 146.34720742920274  # as regret.json states it


def priced(*prices, **settings):
    names = ["water", "tents"]
    return emlrp.Instance.from_tables(
        depots=[{"id": "D", "x": 0, "y": 0}],
        sites=[{"id": "A", "x": 1, "y": 0}],
        items=[{"id": name, "shortage_cost": price} for name, price in zip(names, prices)],
        demand=[{"site": "A", "item": name, "quantity": 5} for name in names],
        vehicles=[{"id": "van", "capacity": 5, "count": 1, "trips": 1}],
        settings=settings,
    )


def test_a_blank_beside_a_price_is_an_error():
    with pytest.raises(emlrp.InputError, match=r"(?s)shortage_cost.*water has none.*inf"):
        priced(None, 30)
    assert priced(None, 30, shortage_cost=4).items.shortage_cost.tolist() == [4, 30]


@pytest.mark.parametrize("endless", ["inf", np.inf, "unlimited"])
def test_inf_keeps_an_item_ahead_of_any_price(endless):
    result = emlrp.Model(priced(endless, 1e6, shortage_cost=2)).solve("highs", threads=1)
    assert result.routes[0].stops[0].delivered == {"water": 5}
    assert result.cost == 2 + 5e6


@pytest.mark.parametrize("name", ["case.json", "case.xlsx", "case"])
def test_a_case_in_format_1_opens_and_saves_as_format_2(name, tmp_path):
    case = emlrp.read(SAVED / name)
    np.testing.assert_equal(case.items.shortage_cost, [np.nan, 30])
    assert [world.sites.demand.sum() for world in case.in_scenarios] == [8, 14]
    case.save(tmp_path / name)
    again = emlrp.read(tmp_path / name)
    assert again.fingerprint == case.fingerprint
    assert again.tables["items"]["shortage_cost"].tolist() == [np.inf, 30]


def test_format_2_does_not_excuse_a_blank_price(tmp_path):
    emlrp.read(SAVED / "case.json").save(tmp_path / "new.json")
    record = json.loads((tmp_path / "new.json").read_text())
    assert record["format"] == 2
    del record["items"][0]["shortage_cost"]
    (tmp_path / "new.json").write_text(json.dumps(record))
    with pytest.raises(emlrp.InputError, match="water has none"):
        emlrp.read(tmp_path / "new.json")


@pytest.mark.parametrize("name", ["regret.json", "regret.xlsx"])
def test_a_regret_plan_in_format_1_keeps_its_optima(name, tmp_path):
    case = emlrp.read(SAVED / "case.json")
    plan = emlrp.read_plan(SAVED / name, case)
    assert plan.scenarios[1].optimum == pytest.approx((0, 10, 0.5, COST, COST))
    verdict = emlrp.check(case, plan)
    assert verdict.ok and verdict.estimated
    assert (verdict.cost, *verdict.standing) == pytest.approx((COST, 0, 0, 0, 0, 0))
    assert not emlrp.check(case.with_limits(settings={"shortage": "weight"}), plan).estimated
    emlrp.Result.of(verdict).save(tmp_path / name)
    assert emlrp.read_plan(tmp_path / name, case).scenarios == plan.scenarios


def test_a_solve_from_a_regret_plan_in_format_1_finds_the_optima_anew():
    case = emlrp.read(SAVED / "case.json")
    model, start = emlrp.Model(case, uncertainty="regret"), emlrp.read_plan(SAVED / "regret.json")
    result, fresh = (model.solve("highs", start=plan, threads=1) for plan in (start, None))
    assert result.status == "optimal" and not result.verdict.estimated
    for mine, theirs in zip(result.plan.scenarios, fresh.plan.scenarios):
        assert mine.optimum == pytest.approx(theirs.optimum)


def test_stock_layout_allows_a_blank_price_and_refuses_item_priorities():
    case = priced(None, 30, model="layout")
    with pytest.raises(emlrp.InputError, match="an item's priority: not kept in a case of layout"):
        case.with_tables(items=[{"id": "water", "priority": 2}, {"id": "tents"}])
