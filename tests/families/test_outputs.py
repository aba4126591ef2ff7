"""Every family's answer in every format, with names that must stay text."""

import csv
import json

import openpyxl
import pytest
from browser import chromium, opened

import emlrp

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
    with pytest.raises(emlrp.Refused, match="max_route_segments"):
        type(model)(emlrp.read("earthquake").with_tables(settings={"max_route_segments": 3}))
