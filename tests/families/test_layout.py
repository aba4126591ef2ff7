"""Stock layout against a brute force over depots, sizes and whole units of stock."""

import json
import runpy
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import emlrp
from emlrp import Instance, Layout
from emlrp.cli import application
from emlrp.families.layout import Shipment
from emlrp.uncertainty import Uncertainty

SIZES = {"none": (0, 0), "small": (2, 3), "large": (5, 6)}  # capacity and cost
CHANCES = np.array([0.5, 0.3, 0.2])
ROOT = Path(__file__).parents[2]


def small_case(seed):
    """Two depots and two groups of one site. The first depot fails in the last scenario."""
    rng = np.random.default_rng(seed)
    return Instance.from_tables(
        depots={"id": ["A", "B"], "x": rng.random(2) * 10, "y": 0, "open_cost": rng.random(2)},
        sites={"id": ["P", "Q"], "x": rng.random(2) * 10, "y": 1, "demand": rng.integers(1, 3, 2)}
        | {"group": ["west", "east"], "level": "mild"},
        vehicles={"id": "truck", "capacity": 2},
        items={"id": "goods", "shortage_cost": 15},
        sizes=[{"size": n, "capacity": c, "open_cost": f} for n, (c, f) in SIZES.items() if c],
        levels={"id": ["mild", "grave"], "factor": [1, 2], "response_time": [9, 5]},
        scenarios={"id": ["w", "e", "both"], "probability": CHANCES},
        scenario_groups={"scenario": ["w", "e", "both", "both"]}
        | {"group": ["west", "east"] * 2, "level": ["", "grave", "grave", ""]},
        scenario_outages=[{"scenario": "both", "depot": "A"}],
    )


def every_choice(case):
    """For each choice of sizes, the least total in each scenario. Stock is free, so it is full."""
    km = case.distance(0, slice(2), slice(2, None))
    factors, limits = [(1, 0), (0, 2), (2, 1)], [(9, 9), (9, 5), (5, 9)]
    flows = np.reshape(list(product(range(5), repeat=4)), (-1, 2, 2))
    for chosen in product(SIZES.values(), repeat=2):
        room, cost = np.transpose(chosen)
        totals = []
        for scenario, (factor, limit) in enumerate(zip(factors, limits)):
            short = case.sites.demand[:, 0] * factor - flows.sum(axis=1)
            fits = (flows.sum(axis=2) <= room * [scenario != 2, 1]).all(axis=1)
            fits &= (short >= 0).all(axis=1) & ~(flows * (km > limit)).any(axis=(1, 2))
            totals.append(((flows * km / 2).sum(axis=(1, 2)) + 15 * short.sum(axis=1))[fits].min())
        yield np.array(totals) + cost.sum() + case.depots.open_cost @ (room > 0)


@pytest.mark.parametrize(
    ("seed", "spec"), list(product(range(2), ["expected", "cvar:0.6", "worst", "regret"]))
)
def test_each_attitude_gives_the_brute_force_optimum(seed, spec):
    case, attitude = small_case(seed), Uncertainty.parse(spec).scenarios
    totals = np.array(list(every_choice(case)))
    own = totals.min(axis=0) * (spec == "regret")
    best = min(attitude.value(row - own, CHANCES) for row in totals)
    for solver in ("auto", "implicit"):
        result = emlrp.Model(case, uncertainty=spec).solve(solver)
        assert (result.status, result.objective) == ("optimal", pytest.approx(best, abs=1e-6))
        assert any(np.allclose(row, result.verdict.scores) for row in totals)
        assert sum(result.verdict.costs.values()) == pytest.approx(result.cost)


def test_unpriced_shortage_comes_first_unless_it_is_weighed():
    case = emlrp.read("storm-season")
    quick = Layout(case, "time").solve()
    assert quick.verdict.unmet_weight == pytest.approx(Layout(case, "unmet").solve().objective)
    assert Layout(case, "cost + 0.001*unmet").solve().open == ()


def test_the_check_names_each_broken_rule():
    model = Layout(emlrp.read("storm-season"))
    plan = model.solve().plan
    first, depot = plan.shipments[0], plan.open[0]

    def broken(**changes):
        return {fault.rule for fault in model.check(replace(plan, **changes)).violations}

    assert broken() == set()
    assert broken(open=plan.open[1:]) == {"depot_not_open"}
    assert broken(sizes={}) == {"size"}
    assert broken(stock={**plan.stock, depot: {"tents": 1e6, "kits": 1e6}}) == {"capacity"}
    assert broken(shipments=(first._replace(quantity=1e5),)) == {"stock", "surplus"}
    assert broken(shipments=(first._replace(quantity=-1), first._replace(site="?"))) == {
        "quantity",
        "unknown_id",
    }
    late = Shipment("delta flood", "Port", "Highlands 1", "kits", 1, "truck")
    assert {"failed", "response_time"} <= broken(shipments=(late,))


def test_todays_positions_are_priced_against_the_best():
    case = emlrp.read("storm-season")
    today, moved = (Layout(case, stock=how).solve() for how in ("today", "moved"))
    assert today.open == ("Capital", "Port")
    assert moved.to_dict()["today"]["objective"] == pytest.approx(today.objective)
    assert moved.objective < today.objective
    assert (moved.verdict.ledger.stock.sum(axis=0) <= case.depots.stock.sum(axis=0)).all()


def test_a_front_trades_cost_for_need():
    front = Layout(small_case(0)).front(("cost", "unmet"), points=4)
    costs, unmet = np.transpose([(a.cost, a.verdict.unmet_weight) for a in front])
    assert len(front) >= 3 and costs[0] == 0
    assert (np.diff(costs) > 0).all() and (np.diff(unmet) < 0).all()
    with pytest.raises(emlrp.InputError, match="time_limit"):
        Layout(small_case(0)).front(time_limit=-1)


def test_one_source_for_each_site_without_split_deliveries():
    tables = {
        "depots": {"x": [0, 1, 9], "y": 0, "capacity": [3, 3, 6]},
        "sites": {"x": 0, "y": 0, "demand": [5]},
    }
    for split, cost in ((True, 2), (False, 45)):
        settings = {"model": "layout", "split_deliveries": split}
        assert Layout(Instance.from_tables(**tables, settings=settings)).solve().objective == cost


def test_bad_groups_and_levels_are_named_by_row():
    case = small_case(0).with_tables(
        scenario_groups={"scenario": "w", "group": ["wets", "east"], "level": ["", "x"]}
    )
    with pytest.raises(emlrp.InputError, match=r"(?s)row 1.*did you mean 'west'.*row 2.*levels"):
        Layout(case)


def test_the_swarm_solves_the_grey_scenario_model_in_a_comparison(tmp_path):
    model = Layout(emlrp.read("storm-season"), uncertainty="grey:0.7,expected")
    study = emlrp.compare(model, ["highs", "pso"], iterations=8, threads=1)
    proved, found = ({row.method: row for row in study.rows}[name] for name in ("highs", "pso"))
    assert proved.status == "optimal"
    assert proved.objective * (1 - 1e-6) <= found.objective <= proved.objective * 1.02
    study.save(tmp_path / "report.html")
    assert "pso" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("name", ["cap41", "cap92", "cap133"])
def test_or_library_optima(shared, name, tmp_path):
    folder, saved = shared / "data/reference/orlib_cap", str(tmp_path / "plan.json")
    known = dict(line.split(",") for line in (folder / "optima.csv").read_text().split())
    for words in (["solve", "-o", saved], ["check", saved]):
        words.insert(1, str(folder / f"{name}.txt"))
        record = json.loads(CliRunner().invoke(application(), [*words, "--json"]).stdout)
        assert record["objective"] == pytest.approx(float(known[name]), abs=2e-3)


def test_madagascars_known_answers(shared):
    example = runpy.run_path(str(ROOT / "docs/examples/madagascar.py"))
    data = example["read"](shared / "data/field/madagascar_esups")
    assert round(example["bucket_hours"](data, "1983-0157-MDG")) == 98_293
    assert round(example["bucket_hours"](data)) == 327_403


def test_server_location_through_the_scenario_machinery(shared):
    example = runpy.run_path(str(ROOT / "docs/examples/sslp.py"))
    result = example["model"](shared / "data/reference/sslp/sslp_5_25_50").solve()
    assert (result.status, result.objective) == ("optimal", pytest.approx(-121.6))
