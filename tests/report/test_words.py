"""What pages, sheets and pictures say, read without a browser."""

import re
import warnings
from pathlib import Path

import openpyxl
import pytest
from camp_case import ROUTES, camp_case, camp_result
from markupsafe import Markup
from relief_case import trip

import emlrp
from emlrp import InputError, Instance, Plan, Result, check
from emlrp.instance.schema import LABELS, LANGUAGES
from emlrp.plan import Response
from emlrp.report import fonts
from emlrp.report.brief import page
from emlrp.report.document import document_of
from emlrp.report.drivers import labels_of


def words(html):
    return Markup(re.sub(r"<(script|style)>.*?</\1>", "", html, flags=re.S)).striptags()


def test_the_brief_names_units_and_keeps_the_method_for_the_end():
    before, method = words(page(camp_result())).rsplit("Method", 1)
    assert all(text in before for text in ("2 × truck", "1 × tents", " USD", "Weight (kg)"))
    assert not re.search("feasible|Total arrival|1 tents", before)
    assert "Total arrival" in method


@pytest.mark.parametrize("relative", [False, True])
def test_a_page_names_files_without_their_folders(tmp_path, monkeypatch, relative):
    folder = tmp_path / "private plans" / "my case"
    folder.parent.mkdir()
    emlrp.copy_case("tiny", folder)
    header, *rows = (folder / "sites.csv").read_text().splitlines()
    (folder / "sites.csv").write_text("\n".join([f"{header},colour", *(f"{r},red" for r in rows)]))
    monkeypatch.chdir(tmp_path)
    case = emlrp.read(folder.relative_to(tmp_path) if relative else folder)
    case = case.with_tables(settings={"shortfall": True})
    text = words(page(Result.of(check(case, Plan((), ())))))
    assert "sites.csv: columns not used" in text
    assert not re.search("private|my case", text.replace("· my case", "").removeprefix("my case"))


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_translated_sheet_can_be_edited_and_read_back(tmp_path, language):
    result, path = camp_result(settings={"language": language}), tmp_path / "plan.xlsx"
    labels = labels_of(result.instance)
    assert tuple(labels) == LABELS
    assert ("machine translation" in labels["notice"]) == (language != "en")
    result.save(path)
    book = openpyxl.load_workbook(path)
    sheet = book["truck-1"]
    assert sheet.row_dimensions[4].hidden == (language != "en")
    shown = [cell.value for cell in sheet[4 if language == "en" else 3]]
    columns = dict(zip(shown, sheet.iter_cols(min_row=5, values_only=True)))
    assert columns[labels["loading_order"]] == (1, 2, 1)
    assert columns[labels["trip_load"]] == ("9 water, 1 × tents (120 kg)", "5 water (50 kg)", None)
    assert columns[labels["contact"]][0] == "Ward office, 0123"
    sheet.cell(7, shown.index("water") + 1, 1)
    book.save(path)
    edited = emlrp.read_plan(path, result.instance)
    assert [stop.delivered for stop in edited.routes[1].stops] == [{"water": 2}, {"water": 1}]


def test_a_case_has_its_own_labels_from_a_saved_file(tmp_path):
    camp_result().save(file := tmp_path / "mine.csv", table="labels")
    file.write_text(file.read_text("utf-8-sig").replace(",Trip", ",<Safari>"), "utf-8")
    result = camp_result(labels=file)
    assert "<Safari> 2" in words(page(result))
    assert "Tournée 2" in words(page(result, language="fr"))
    with pytest.raises(InputError, match="'tripp'"):
        camp_case(labels={"label": ["tripp"], "text": ["Safari"]})
    with pytest.raises(InputError, match="no labels in 'sw'"):
        page(result, language="sw")


def test_every_scenario_is_shown_with_what_differs_and_why_depots_are_open():
    case = Instance.from_tables(
        depots={"id": ["Main", "Spare"], "x": [0, 9], "y": 0},
        sites={"id": ["P", "Q"], "x": [1, 2], "y": 1, "people": [40, 10]},
        vehicles={"id": ["van"], "capacity": 90},
        scenarios={"id": list("abcde")},
        scenario_outages={"scenario": ["e"], "depot": ["Main"]},
        scenario_demand={"scenario": ["b"], "site": ["Q"], "quantity": [12]},
    )
    stops = ("P", {"goods": 40}), ("Q", {"goods": 10})
    responses = [Response(name, (trip("van-1", "Main", *stops),)) for name in "abcd"]
    responses.append(Response("e", (trip("van-1", "Spare", stops[0]),)))
    plan = Plan(("Main", "Spare"), (), uncertainty="expected", scenarios=tuple(responses))
    text = words(page(Result.of(check(case, plan))))
    assert "In e (20% chance), 10 people (20%) at 1 site get nothing." in text
    assert all(f"If {name} comes" in text for name in "abcde")
    assert "More need at Q. All need weighs 52, not 50" in text
    assert "It is used in e, and ships a weight of up to 40. It is in use when Main fails" in text


def test_the_stress_page_leads_with_its_finding_and_marks_the_weak_road(tmp_path):
    roads = {"from": ["Hub", "Ash", "Ash", "Hub"], "to": ["Ash", "Birch", "Cedar", "Éloigné"]}
    case = camp_case(roads=roads | {"distance": [3, 4, 4, 160], "risk": [0, 0, 0, 0.5]})
    test = emlrp.stress(case, Plan(("Hub",), ROUTES))
    test.save(tmp_path / "stress.html")
    html = (tmp_path / "stress.html").read_text("utf-8")
    assert "<h1>Under stress, this plan meets 90% of the need on average, against 100%" in html
    assert "1 road may fail by chance" in html
    road, site = (
        int(re.search(rf"translate\((\d+) \d+\)[^>]*><title>{name}\n", html)[1])
        for name in ("Hub - Éloigné", "Éloigné")
    )
    assert road == pytest.approx(10_000, abs=2) and site > 18_000
    ticks = re.findall(r'<span style="left:([\d.]+)%">(\d+)</span>', html)
    assert [(float(at), int(weight)) for at, weight in ticks] == [
        (2.5 * w, w) for w in range(0, 41, 10)
    ]


def test_coverage_states_its_time_limit_and_counts_whole_people():
    text = words(page(emlrp.Model(emlrp.read("rescue-posts")).solve()))
    assert "of the people within 15 min" in text
    assert re.search(r"\d{3},\d{3} of 147,300 people", text)


def test_a_layout_map_has_every_supply_line():
    result = emlrp.Model(emlrp.read("storm-season")).solve("highs")
    drawn = {trip_line.trip.vehicle for trip_line in document_of(result.verdict).scene().trip_lines}
    assert drawn == {f"{line.depot} to {line.site}" for line in result.plan.shipments}


def test_a_picture_finds_a_font_or_says_once_which_is_missing(tmp_path, monkeypatch):
    import matplotlib

    folder = Path(matplotlib.get_data_path(), "fonts", "ttf")
    monkeypatch.setattr(fonts, "_font_files", lambda: sorted(map(str, folder.glob("*.ttf"))))
    fonts._fonts_with.cache_clear()

    def warned(name):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("default")
            depots = {"id": ["Hub"], "name": name, "x": 0, "y": 0}
            camp_result(depots=depots).save(tmp_path / "map.png")
        return [str(each.message) for each in caught]

    assert warned("Ⓐ") == []  # the default font lacks it, and another of Matplotlib's has it
    (message,) = warned("काठमाडौं 北川")
    assert message.startswith("No font for Chinese and Devanagari is installed")
    fonts._fonts_with.cache_clear()
