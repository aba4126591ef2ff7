"""Every family's answer in every format, with names that must stay text."""

import csv
import json
import pickle
from contextlib import suppress
from functools import partial
from itertools import product

import openpyxl
import pytest
from browser import chromium, opened

import emlrp
from emlrp.checker import BaseVerdict
from emlrp.solvers.auto import Auto

NAMES = ["<script>alert(1)</script>", "=1+1"]
CASE = {
    "depots": {"id": ["hub", *NAMES], "x": [0, 5, 25], "y": [0, 5, 0], "open_cost": [0, 1, 1]},
    "sites": {"id": ["a", "b"], "x": [6, 26], "y": [5, 1], "demand": 3},
    "vehicles": {"id": ["lorry", "van"], "capacity": 3},
}


@pytest.fixture(params=["coverage", "layout", "echelons"], scope="module")
def model(request):
    tables = dict(CASE)
    if request.param == "echelons":
        tables["depots"] = CASE["depots"] | {"echelon": ["upper", "", ""]}
        tables["vehicles"] = CASE["vehicles"] | {"echelon": ["upper", ""]}
    settings = {"model": request.param, "response_time": 3, "max_depots": 2}
    return emlrp.Model(emlrp.Instance.from_tables(**tables, settings=settings))


def test_each_format_holds_the_plan(model, tmp_path):
    result = model.solve()
    assert result.open == tuple(NAMES)
    assert result.to_dict().keys() >= {"cost", "total_arrival", "open", "routes", "unmet"}
    for suffix in ("json", "csv", "xlsx", "geojson", "svg", "html"):
        result.save(tmp_path / f"plan.{suffix}")
    assert model.check(model.read_plan(tmp_path / "plan.json")).objective == result.objective
    with (tmp_path / "plan.csv").open(encoding="utf-8-sig") as file:
        assert "'=1+1" in {cell for row in csv.reader(file) for cell in row}
    cells = [
        c for sheet in openpyxl.load_workbook(tmp_path / "plan.xlsx") for r in sheet for c in r
    ]
    assert {cell.data_type for cell in cells if cell.value == "=1+1"} == {"s"}
    features = json.loads((tmp_path / "plan.geojson").read_text())["features"]
    assert sum(feature["geometry"]["type"] == "Point" for feature in features) == 5
    assert NAMES[0] not in result._repr_html_()
    with chromium() as browser, opened(browser, tmp_path / "plan.html") as page:
        assert page.locator(".ground .mark").count() == 5
        assert NAMES[0] in page.locator("table").first.inner_text()


@pytest.mark.parametrize("damage", [{"open": 3}, {"format": 3}, {"model": "other"}])
def test_a_damaged_plan_is_named(model, tmp_path, damage):
    path = tmp_path / "plan.json"
    path.write_text(json.dumps(model.solve().to_dict() | damage))
    with pytest.raises(emlrp.InputError, match=r"plan\.json"):
        model.read_plan(path)


def test_sampling_does_not_turn_a_case_into_one_of_routing(model):
    with pytest.raises(emlrp.InputError, match=f"a case of {model.family}"):
        model.instance.with_sampled_scenarios(5)


def test_limits_on_route_risk_are_refused(model):
    with pytest.raises(emlrp.Refused, match="route risk or segments"):
        type(model)(emlrp.read("earthquake").with_tables(settings={"max_route_segments": 3}))


def test_every_model_takes_the_one_path(model):
    result = model.solve()
    assert isinstance(model, emlrp.Model) and type(model) is not emlrp.Model
    assert type(result) is emlrp.Result and isinstance(result.verdict, BaseVerdict)
    for case in (model, model.instance, pickle.loads(pickle.dumps(model)), model.like()):
        assert emlrp.check(case, result).objective == result.objective
    given = emlrp.Result.of(model.check(result)).to_dict()
    assert (given["model"], given["options"]) == (model.family, model.options)
    assert model.under("box").options["uncertainty"] == "box"


def test_what_only_routing_has_is_refused_by_name(model, tmp_path):
    for member in ("open", "assign", "cost", "add", "minimise", "variable", "in_scenario"):
        with pytest.raises(emlrp.Refused, match=f"{model.family} model has no {member}"):
            getattr(model, member)
    with pytest.raises(emlrp.Refused, match="formulation"):
        emlrp.Model(model.instance, formulation="arcs")
    result = model.solve()
    studies = [emlrp.pareto, emlrp.whatif, emlrp.protection_price, emlrp.information_value]
    studies += [partial(emlrp.stress, plan=result), lambda case: emlrp.replan(case, result, 0)]
    for study, case in product(studies, (model, model.instance)):
        with pytest.raises(emlrp.Refused, match=f"not for {model.family}"):
            study(case)
    with pytest.raises(emlrp.InputError, match="must end in"):
        result.save(tmp_path / "plan.txt")


def test_a_method_is_not_chosen_by_its_name(model):
    class Renamed(Auto):
        pass

    ours, theirs = model.solve(Renamed()), model.solve("auto")
    methods = [
        {stage["method"] for stage in r.stats["stages"]} - {r.solver} for r in (ours, theirs)
    ]
    assert methods[0] == methods[1] and ours.stats.get("nodes") == theirs.stats.get("nodes")


def test_each_member_of_a_routing_model_is_there_or_refused(model):
    for member in dir(emlrp.Model(emlrp.read("tiny"))):
        with suppress(emlrp.Refused):
            assert hasattr(model, member), member
