import csv
import json
from dataclasses import replace

import openpyxl
import pytest
from awkward_case import FORMULA, ROUTES, SCRIPT, awkward_result
from matplotlib.figure import Figure

from emlrp import InputError, check, read_plan
from emlrp.report import outputs


@pytest.fixture(scope="module")
def result():
    return awkward_result()


def test_json_has_the_contracts_keys_and_reads_back(result, tmp_path):
    result.save(tmp_path / "plan.json")
    saved = json.loads((tmp_path / "plan.json").read_text(encoding="utf-8"))
    assert saved == result.to_dict()
    assert {
        key: saved[key] for key in ("format", "status", "objective", "bound", "cost", "open")
    } == {
        "format": 2,
        "status": "feasible",
        "objective": 9 + 44 + 64 + 64,
        "bound": None,
        "cost": 181,
        "open": ["A"],
    }
    stop = {"site": "007", "arrival": 22, "delivered": {"water": 10}, "path": ["A", "J", "007"]}
    assert saved["routes"][0]["stops"] == [stop]
    assert saved["routes"][0]["path_back"] == ["007", "J", "A"]
    reason = "cut off: no open road reaches it and leads back"
    assert saved["unmet"][1] == {"site": SCRIPT, "item": "water", "quantity": 5, "reason": reason}
    read = read_plan(tmp_path / "plan.json").routes
    assert tuple(replace(route, departure=None) for route in read) == ROUTES
    assert check(result.instance, read_plan(tmp_path / "plan.json")).plan == result.plan


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ('{"routes": [{"vehi', "cut off"),
        ('{"depots": []}', "not a plan"),
        ('{"format": 3, "routes": []}', "newer release"),
        ('{"status": "infeasible", "routes": []}', "holds no plan"),
        ('{"routes": [7]}', "route 1: must be an object"),
        ('{"routes": [{"vehicle": "v", "depot": "A", "stop": []}]}', 'has no "stops"'),
        (
            '{"routes": [{"vehicle": "v", "depot": "A", "stops": '
            '[{"site": "P", "delivered": {"goods": NaN}}]}]}',
            "route 1, stop 1: the quantity",
        ),
        ('{"routes": [], "options": {"max_depots": "two"}}', "whole number"),
    ],
)
def test_a_broken_plan_file_is_named_with_its_cause(tmp_path, text, cause):
    (tmp_path / "plan.json").write_text(text)
    with pytest.raises(InputError, match=f"plan.json.*{cause}"):
        read_plan(tmp_path / "plan.json")


def test_the_workbook_has_driver_sheets_loading_lists_and_shortages_all_as_text(result, tmp_path):
    result.save(tmp_path / "plan.xlsx")
    book = openpyxl.load_workbook(tmp_path / "plan.xlsx")
    shown = [sheet.title for sheet in book if sheet.sheet_state == "visible"]
    assert shown[:6] == ["Summary", "Stops", "Loading", "Shortages", "Depots", "truck-1"]
    assert len(shown) == 7
    assert [row[4] for row in book["truck-1"].iter_rows(5, 7, values_only=True)] == [
        "007",
        "007",
        FORMULA,
    ]
    assert list(book["Loading"].values)[-1][:7] == ("A", "Total", None, None, 17, 1.125, 19.25)
    assert [row[6] for row in book["Shortages"].iter_rows(5, values_only=True)] == [1, 5]
    cells = [cell for sheet in book for row in sheet for cell in row]
    assert not [cell for cell in cells if cell.data_type == "f" or cell.hyperlink]


def test_csv_keeps_formulas_inert(result, tmp_path):
    result.save(tmp_path / "short.csv", table="shortages")
    with (tmp_path / "short.csv").open(encoding="utf-8-sig") as file:
        assert [row["site"] for row in csv.DictReader(file)] == [f"'{FORMULA}", SCRIPT]


def test_geojson(result, tmp_path):
    result.save(tmp_path / "plan.geojson")
    features = json.loads((tmp_path / "plan.geojson").read_text(encoding="utf-8"))["features"]
    kinds = [feature["properties"]["kind"] for feature in features]
    assert kinds == ["depot"] * 2 + ["site"] * 3 + ["trip"] * 3 + ["closed road"]
    assert features[5]["geometry"]["coordinates"][:3] == [[103, 31], [103, 31.1], [103.1, 31.1]]
    assert features[4]["properties"]["unmet water"] == 5


def test_frames(result):
    frames = result.frames()
    assert frames["stops"]["water"].sum() == frames["trips"]["water"].sum() == 17
    assert frames["trips"]["weight"].sum() == frames["depots"]["weight"].sum() == 19.25
    assert frames["shortages"]["unmet"].tolist() == [1, 5]


@pytest.mark.filterwarnings("ignore:Glyph")
def test_plot(result, tmp_path):
    axes = result.plot(Figure().add_subplot())
    assert {"Closed road", "Gets nothing"} <= {text.get_text() for text in axes.get_legend().texts}
    result.save(tmp_path / "map.png")
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")


def test_a_write_that_fails_leaves_the_old_file(result, tmp_path, monkeypatch):
    def half(_, path):
        path.write_text("{")
        raise OSError(28, "No space left on device")

    (tmp_path / "plan.json").write_text("old")
    monkeypatch.setattr(outputs, "write_json", half)
    with pytest.raises(InputError, match="No space left"):
        result.save(tmp_path / "plan.json")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
