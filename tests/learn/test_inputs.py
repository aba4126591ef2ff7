import csv
import re
import sys
from pathlib import Path

import pandas as pd
import pytest
from browser import chromium, opened
from typer.testing import CliRunner

import emlrp
from emlrp.cli import application

HISTORY = emlrp.bundled_cases()["history"]
PAST = pd.read_csv(HISTORY / "past.csv")[:60].drop(columns="event")
NOW = pd.read_csv(HISTORY / "now.csv")


def estimate(past=PAST, now=NOW, target="kits", **options):
    return emlrp.estimate(past, now, target, **{"learners": "linear", "evaluations": 2} | options)


def edited(frame, **cells):
    frame = frame.astype(object)
    for column, cell in cells.items():
        frame.loc[2, column] = cell
    return frame


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"target": "kitz"}, "has no column 'kitz' (did you mean 'kits'?)"),
        ({"past": PAST[:12]}, "has 12 rows with 'kits' to learn from. At least 20"),
        ({"coverage": 0.99}, "At least 199"),
        ({"coverage": 1}, "coverage must be"),
        ({"past": edited(PAST, kits=-4)}, "row 3, column kits: -4 is negative"),
        ({"past": edited(PAST, kits="many")}, "row 3, column kits: 'many' is not a number"),
        ({"past": edited(PAST, slope="inf")}, "row 3, column slope: 'inf' is too large"),
        ({"past": edited(PAST, population="Total")}, "looks like a totals row"),
        ({"past": PAST.assign(kits=PAST.kits.astype(str) + " kg")}, "holds plain numbers"),
        ({"now": edited(NOW, shaking="strong")}, "row 3, column shaking: 'strong' is not"),
        ({"now": NOW[["id", "x"]]}, "share no column"),
        (
            {"now": pd.concat([NOW, pd.DataFrame({"id": ["Source: a survey"]})])},
            "row 10: has nothing",
        ),
        ({"now": NOW[:0]}, "has no rows"),
        ({"now": NOW.assign(Slope=1)}, "has two columns"),
        ({"features": "kits,slope", "now": PAST}, "'kits' has another role"),
        ({"ignore": "slop"}, "did you mean 'slope'?"),
        ({"learners": "svm-rbff"}, "did you mean 'svm-rbf'?"),
        ({"tuners": "bees"}, "there is no tuner 'bees'"),
        ({"pca": 0}, "pca must be"),
    ],
)
def test_bad_input_is_explained(options, said):
    with pytest.raises(emlrp.InputError, match=re.escape(said)):
        estimate(**options)


def test_faults_in_both_tables_are_told_at_once():
    with pytest.raises(emlrp.InputError) as caught:
        estimate(edited(PAST, kits="x", slope="y"), edited(NOW, poverty="z"))
    assert len(caught.value.problems) == 3


def test_a_spreadsheets_spelling_gives_the_same_rows(tmp_path):
    for name, frame in (("past", PAST), ("now", NOW)):
        frame = frame.assign(building=frame.building.str.upper()) if name == "past" else frame
        text = frame.to_csv(sep=";", decimal=",", index=False)
        (tmp_path / f"{name}.csv").write_text(f"Survey; 2024\n\n{text};;;\n", encoding="utf-16")
    assert estimate(tmp_path / "past.csv", tmp_path / "now.csv").records() == estimate().records()


def test_words_that_a_case_uses_as_headers_may_be_data(tmp_path):
    rows = PAST.assign(kind=["village", "town"] * 30, risk=["high", "low", "low"] * 20)
    rows.to_csv(tmp_path / "past.csv", index=False)
    assert len(estimate(tmp_path / "past.csv", rows).dataset.examples) == 60


def test_blanks_and_new_categories_are_unknown_and_said_to_be():
    found = estimate(edited(PAST, kits="n/a"), edited(NOW, building="adoeb"))
    assert found.added == estimate(PAST.drop(2), edited(NOW, building="")).added
    assert "left out 1 row" in str(found) and "'adoeb' (did you mean 'adobe'?)" in str(found)


def test_levels_keep_their_names_and_a_rare_one_does_no_harm():
    found = estimate(edited(PAST, level="total loss"), target="level", learners="all")
    assert set(found.level) <= {"light", "moderate", "severe"} and "demand" not in found.added


def test_written_rows_stay_text_and_read_back_as_a_case(tmp_path):
    more = {"affected": lambda rows: rows.population // 2, "priorty": lambda rows: rows.slope}
    now = edited(NOW.assign(**more, Demand=1), id="=1+1")
    now.loc[0, "id"] = "007"
    case = emlrp.copy_case("history", tmp_path / "case")
    found = estimate(PAST.assign(**more), now)
    found.save(case / "sites.csv")
    with (case / "sites.csv").open() as file:
        assert [row["id"] for row in csv.DictReader(file)][:3] == ["007", "Ward 2", "'=1+1"]
    sites = emlrp.read(case).sites
    assert sites.ids[2] == "=1+1" and sites.demand[:, 0].tolist() == found.demand.tolist()


@pytest.mark.parametrize(
    ("rows", "now", "said"),
    [
        ({"site": "A", "week": ["01/02/2024", "02/02/2024"]}, None, "cannot put '01/02/2024'"),
        ({"site": "A", "week": [1, 1]}, None, "row 2, column week: is given twice for 'A'"),
        ({"site": "A", "week": [1, 2]}, {"id": "B"}, "'B' has no history"),
        ({"site": "A", "week": ["week 9", "Week 10"]}, None, "At least 20"),
    ],
)
def test_a_faulty_series_is_explained(rows, now, said):
    with pytest.raises(emlrp.InputError, match=re.escape(said)):
        emlrp.forecast(rows | {"kits": 5}, now, target="kits", period="week")


def test_an_input_is_never_overwritten(tmp_path):
    NOW.to_csv(now := tmp_path / "now.csv", index=False)
    before = now.read_bytes()
    words = ["estimate", str(HISTORY / "past.csv"), str(now), "--target", "kits", "--out", str(now)]
    result = CliRunner().invoke(application(), words)
    assert result.exit_code == 2 and "is an input" in result.output and now.read_bytes() == before


def test_without_scikit_learn_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    with pytest.raises(emlrp.Refused, match="pip install scikit-learn"):
        estimate()


def test_nothing_is_unpickled():
    files = Path(emlrp.__file__).parent.glob("learn/*.py")
    assert not [file for file in files if re.search("pickle|joblib", file.read_text())]


def test_the_report_shows_names_as_text(tmp_path):
    name = "<img src=x onerror=alert(1)>$"
    estimate(PAST.rename(columns={"kits": name}), edited(NOW, id=name), name).save(
        tmp_path / "r.html"
    )
    with chromium() as browser, opened(browser, tmp_path / "r.html") as page:
        assert name in page.inner_text("#rows") and page.locator("svg").count() == 2


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y", "%d %b %Y", "%G-W%V", None])
def test_periods_are_put_in_order_however_they_are_written(form):
    weeks = pd.date_range("2023-10-04", periods=30, freq="7D")[::-1]
    rows = pd.DataFrame({"week": weeks.strftime(form) if form else weeks, "kits": range(30, 0, -1)})
    assert emlrp.forecast(rows, target="kits", period="week", learners="linear").demand == [31]


def test_the_order_of_columns_changes_nothing():
    one, other = (estimate(rows, learners="network") for rows in (PAST, PAST.iloc[:, ::-1]))
    assert one.added == other.added
