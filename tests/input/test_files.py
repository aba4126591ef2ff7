import json
import shutil
from pathlib import Path

import openpyxl
import pytest
from input_cases import case, folder_with, problems_of, said
from typer.testing import CliRunner

import emlrp
from emlrp.cli import application

EXAMPLES = Path(__file__).parents[2] / "docs/examples"
CLEAN = "id,x,y,demand\n007,1.5,2,1250\nCafé,3,4,7\n"


def read(tmp_path, sites, encoding="utf-8", **files):
    return emlrp.read(folder_with(tmp_path / "case", encoding, sites=sites, **files))


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    plain = {
        "Depots": [["id", "x", "y"], ["A", 0, 0]],
        "Fleet": [["id", "capacity"], ["truck", 10]],
    }
    for name, rows in (plain | sheets).items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def run(*words):
    return CliRunner().invoke(application(), list(map(str, words)))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8-sig"),
        (CLEAN, "cp1252"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        (CLEAN.replace("\n", "\r").strip(), "utf-8"),
        ("Needs, day 3\n\n" + CLEAN.replace("\n", ",,\n,,,,,\n"), "utf-8"),
        ("sep=;\nID;X, km;Y, km;DEMAND\n007;1,5;2;1.250\nCafé;3;4;7\n", "utf-8"),
        ('Site ID, X, Y, Demand\n"007" , 1.5, 2, "1,250"\nCafé, 3, 4, 7\n', "utf-8"),
        ("id,x (m),y,demand\n#loc+code,,,#inneed+kits\n007,1500,2,1 250\nCafé,3000,4,7\n", "utf-8"),
        ("编号,横坐标,纵坐标,需求量\n007,１.５,2,1250\nCafé,3,4,7\n", "gb18030"),
    ],
)
def test_csv_as_people_save_it(tmp_path, text, encoding):
    instance = read(tmp_path, text, encoding)
    assert instance.sites.ids == ("007", "Café")
    assert instance.fingerprint == read(tmp_path, CLEAN).fingerprint


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('id,x,y,demand\na,1,2,"1,250"\n', "row 2, column demand: '1,250' could be 1.25 or 1250"),
        ("id;x;y;demand\na;1;2;1.250\n", "could be 1.25 or 1250"),
        ("Title\n\nid,x,y,Demand\n\na,1,2,#N/A\n", "row 5, column Demand: '#N/A' is a spreadsheet"),
        ("id,x,y,demand\na,1,2,1,250\n", "row 2: has 5 cells under 4 headers"),
        ('id,x,y,demand\n"a,1,2,1\nb,1,2,1\n', "stray quote"),
        ("id,x,y,demand,latest\na,1,2,1,9\nb,1,2,1", "cut off"),
        ("id,x,y,demand,demand\na,1,2,1,9\n", "both give demand"),
        ("id,x,y,demand,latest (moons)\na,1,2,1,9\n", "unknown unit"),
        ("", "is empty"),
    ],
)
def test_what_is_unclear_is_named(tmp_path, text, message):
    (problem,) = problems_of(read, tmp_path, text)
    assert "sites.csv" in problem and message in problem


def test_an_accent_late_in_a_long_file_is_read_right(tmp_path):
    rows = "".join(f"{number:0200},1,1,1\n" for number in range(2000))
    assert read(tmp_path, f"id,x,y,demand\n{rows}Café,1,1,1\n").sites.ids[-1] == "Café"


def test_the_decimal_mark_can_be_stated_and_people_are_counted(tmp_path):
    assert read(tmp_path, 'id,x,y,people\na,1,2,"1,250"\n').sites.demand[0, 0] == 1250
    for mark, demand in (("point", 1250), ("comma", 1.25)):
        instance = read(
            tmp_path, 'id,x,y,demand\na,1,2,"1,250"\n', settings=f"decimal_mark,{mark}\n"
        )
        assert instance.sites.demand[0, 0] == demand


@pytest.mark.parametrize(
    "text",
    [
        "budget,9\nshortfall,no\n",
        "Our settings\nName,Value\nBudget,9\nShortfall,FALSE\n",
        "key,setting\nbudget,9\nshortfall,0\n",
        "value,setting\n9,budget\nno,shortfall\n",
        "budget,shortfall\n9,no\n",
    ],
)
def test_settings_run_down_or_across(tmp_path, text):
    settings = read(tmp_path, CLEAN, settings=text).settings
    assert (settings.budget, settings.shortfall) == (9, False)


def test_a_misspelt_file_and_a_broken_one_are_both_told(tmp_path):
    problems = problems_of(read, tmp_path, CLEAN, stok="depot,quantity\nA,1\n", items="")
    assert "did you mean 'stock'" in problems[0] and "is empty" in problems[1]


def test_workbooks(tmp_path):
    rows = [["Day 3"], [], ["ID", "X", "Y", "Demand"], ["007", 1.5, 2, 1250], ["Café", 3, "4", 7]]
    instance = emlrp.read(workbook(tmp_path / "a.xlsx", Sites=rows, Contacts=[["a"]]))
    assert instance.fingerprint == read(tmp_path, CLEAN).fingerprint
    assert "sheets not used: Contacts" in said(instance)


@pytest.mark.parametrize("ending", ["xls", "ods"])
def test_workbooks_that_libreoffice_saved(tmp_path, ending):
    saved = Path(__file__).with_name("saved")
    assert emlrp.read(saved / f"case.{ending}").fingerprint == read(tmp_path, CLEAN).fingerprint
    (problem,) = problems_of(emlrp.read, saved / f"error.{ending}")
    assert "sheet Sites, row 4, column latest" in problem


def test_strange_headers_are_not_passed_over_for_a_row_of_data(tmp_path):
    text = "900,in all,,,\nQ1 Code,Q2 Kind,Q3 East,Q4 North,Q5 Heads\n7,Camp,1,2,900\n"
    with pytest.raises(emlrp.InputError, match="has no column 'demand'") as caught:
        read(tmp_path, text)
    assert "columns not used: 'Q2 Kind'" in " ".join(caught.value.notes)


def test_a_missing_column_of_places_is_one_problem(tmp_path):
    (problem,) = problems_of(
        read, tmp_path, "demand,name\n" + "".join(f"1,S{n}\n" for n in range(50))
    )
    assert "each of its 50 rows has no place" in problem


def test_a_table_is_replaced_by_a_file_which_is_then_an_input(tmp_path):
    (tmp_path / "next.csv").write_text(CLEAN, encoding="utf-8")
    changed = case().with_tables(sites=tmp_path / "next.csv")
    assert changed.fingerprint == read(tmp_path, CLEAN).fingerprint
    assert tmp_path / "next.csv" in changed.sources


def test_a_no_break_space_is_a_space(tmp_path):
    assert read(tmp_path, "id,x,y,demand\nWard\xa01,1,2,3\n").sites.ids == ("Ward 1",)


def test_a_bundled_case_keeps_its_path_outside_the_repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert emlrp.read("instances/tiny").fingerprint == emlrp.read("tiny").fingerprint


def test_error_cells_and_uncalculated_formulas_are_not_blanks(tmp_path):
    rows = [["id", "x", "y", "demand", "latest"], ["a", 1, 1, 1, "#DIV/0!"], ["b", 1, 1, 1, "=1+1"]]
    first, second = problems_of(emlrp.read, workbook(tmp_path / "a.xlsx", sites=rows))
    assert "sheet sites, row 2, column latest: '#DIV/0!'" in first and "row 3" in second


def test_a_stray_cell_in_the_far_corner_is_refused(tmp_path):
    path = workbook(tmp_path / "a.xlsx", sites=[["id"]])
    book = openpyxl.load_workbook(path)
    book["sites"]["XFD100000"] = 1
    book.save(path)
    assert "spans 100,000 rows" in problems_of(emlrp.read, path)[0]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", b'{"depots": [{"id"', "cut off"),
        ("a.json", b'{"depots": [], "depots": []}', "given twice"),
        ("a.json", b"[" * 100_000, "nested too deeply"),
        ("a.json", b'{"format": 3}', "newer emlrp"),
        ("a.xlsx", b"PK\x03\x04", "cannot be read as a workbook"),
        ("a.toml", b"[sites", "not valid TOML"),
        ("a.csv", CLEAN.encode(), "holds one table"),
        ("a.dat", b"900000000\n5\n", "the limit is"),
        ("a.dat", b"2\n1\n0 0\n1 1\n", "cut off"),
        ("a.dat", bytes(range(256)), "text"),
    ],
)
def test_broken_files_are_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    problem = problems_of(emlrp.read, tmp_path / name)[0]
    assert name in problem and message in problem


@pytest.mark.parametrize("name", ["case.json", "case.xlsx", "folder"])
def test_a_saved_case_reads_back_the_same(tmp_path, name):
    ids = ["=1+1", "007", "震区, 北", "-x"]
    awkward = case(sites={"id": ids, "x": 1.125, "y": -2, "people": 1.125}).with_limits(2, 1)
    for number, instance in enumerate(
        [awkward, emlrp.read("earthquake"), emlrp.generate(9, 2, 0, "relief")]
    ):
        instance.save(path := tmp_path / f"{number}{name}")
        assert emlrp.read(path).fingerprint == instance.fingerprint


def test_saving_overwrites_no_input_and_writes_no_formula(tmp_path):
    instance = case(sites={"id": "=1+1", "x": 1, "y": 1, "demand": 1})
    instance.save(tmp_path / "a.xlsx")
    assert openpyxl.load_workbook(tmp_path / "a.xlsx")["sites"]["A2"].data_type == "s"
    assert (
        "never overwritten"
        in problems_of(emlrp.read(tmp_path / "a.xlsx").save, tmp_path / "a.xlsx")[0]
    )
    instance.save(tmp_path / "folder")
    assert "'=1+1" in (tmp_path / "folder/sites.csv").read_text()
    assert "exists already" in problems_of(instance.save, tmp_path / "folder")[0]


CASE_FILE = """
depots = [{ id = "A", x = 0, y = 0 }]
vehicles = { capacity = 10 }
[sites]
file = "theirs.csv"
columns = { id = "Ref", demand = "Kits", "latest (h)" = "Due", priority = "Need" }
values = { priority = { urgent = 3, "*" = 1 } }
where = { Active = ["yes", "y"], Kits = { min = 1 } }
constants = { latest = 9, service_time = 5 }
"""
THEIRS = "Ref,x,y,Kits,Due,Need,Active\n"
THEIRS += "a,1,1,4,2,Urgent,Y\nb,1,1,5,,low,yes\nc,1,1,6,,,no\nd,1,1,0,,,y\n"


def test_a_case_file_maps_filters_and_supplies(tmp_path):
    (tmp_path / "theirs.csv").write_text(THEIRS)
    (tmp_path / "case.toml").write_text(CASE_FILE)
    instance = emlrp.read(tmp_path)
    sites = instance.sites
    assert sites.ids == ("a", "b") and sites.priority.tolist() == [3, 1]
    assert sites.latest.tolist() == [120, 9] and sites.service_time.tolist() == [5, 5]
    assert "Active leaves out 1 row (4)" in said(instance) and len(instance.sources) == 2


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"Kits",', '"Kitts",', "did you mean 'Kits'"),
        ("where", "were", "did you mean 'where'"),
        ("service_time", "servce_time", "not a column of sites"),
        ("min = 1", "least = 1", "is not a test"),
        ("min = 1", "min = 99", "no row"),
        ('"*" = 1', '"x" = 1', "theirs.csv, row 3, column Need: 'low' is not a number"),
        ("theirs.csv", "gone.csv", "gone.csv: no such file"),
    ],
)
def test_faulty_case_files(tmp_path, old, new, message):
    (tmp_path / "theirs.csv").write_text(THEIRS)
    (tmp_path / "case.toml").write_text(CASE_FILE.replace(old, new))
    assert message in problems_of(emlrp.read, tmp_path)[0]


@pytest.mark.parametrize("name", ["case.xlsx", "case.json", "folder"])
def test_the_template_is_a_valid_case_and_is_never_overwritten(tmp_path, name):
    assert run("init", tmp_path / name).exit_code == 0
    assert "is valid: 2 depots, 3 sites" in run("validate", tmp_path / name).stdout
    assert run("init", tmp_path / name).exit_code == 2


def test_validate_lists_every_problem(tmp_path):
    folder = folder_with(tmp_path, sites="id,x,y,demand\na,1,1,-1\na,,,1\n")
    result = run("validate", folder, "--json")
    assert result.exit_code == 2 and len(json.loads(result.stdout)["problems"]) == 3
    assert "has 3 problems" in run("validate", folder).stderr


def test_bundled_cases_say_that_they_are_invented_and_can_be_copied(tmp_path):
    for name in emlrp.bundled_cases():
        copy = emlrp.read(emlrp.copy_case(name, tmp_path / name))
        assert copy.fingerprint == emlrp.read(name).fingerprint and "invented" in said(copy)


def example(shared, tmp_path, name, data):
    shutil.copy(shared / "data/field" / data, tmp_path)
    return Path(shutil.copy(EXAMPLES / f"{name}.toml", tmp_path))


FIELD = [
    ("nepal", "nepal_2015/CCCM_Nepal_DTM_R2.csv", 141),
    ("taiwan", "taiwan_shelters_zh/shelters.csv", 198),
    ("india", "hxl_idmc_india_2023/event_data_IND.csv", 107),
]


@pytest.mark.parametrize(("name", "data", "sites"), FIELD)
def test_field_files_go_unedited_to_a_plan(shared, tmp_path, name, data, sites):
    instance = emlrp.read(example(shared, tmp_path, name, data))
    assert len(instance.sites) == sites and "assumptions" in said(instance)
    result = emlrp.Model(instance).solve("ga", time_limit=2, threads=1)
    assert emlrp.check(instance, result.plan).ok and not result.plan.unmet


def test_field_totals(shared, tmp_path):
    def people(path):
        return emlrp.read(path).tables["sites"]["people"].sum()

    nepal, taiwan, india = (example(shared, tmp_path, name, data) for name, data, _ in FIELD)
    assert people(taiwan) == 20_561
    india.write_text(india.read_text().replace("where =", "#").replace("columns =", "#"))
    assert people(india) == 112_759
    unfiltered = nepal.read_text().split("[sites.where]")[0]
    nepal.write_text(unfiltered)
    assert [problem.count("has no place") for problem in problems_of(emlrp.read, nepal)] == [1] * 3
    nepal.write_text(unfiltered.replace("service_time = 20", "lat = 27.7, lon = 85.3"))
    assert people(nepal) == 66_756
