"""Columns and cells that could be read in a wrong way. All figures are invented."""

import random
import zipfile
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from input_cases import ON_ROADS, PLAIN, case, folder_with, problems_of, road, said

import emlrp


def one_site(columns, **tables):
    return case(sites={"id": "S", "x": 1, "y": 1} | columns, **tables)


def read(tmp_path, sites, encoding="utf-8", **files):
    return emlrp.read(folder_with(tmp_path / "case", encoding, sites=sites, **files))


@pytest.mark.parametrize(
    "columns",
    [
        {"Affected (households)": 40, "Total IDPs": 200},
        {"Population": 4000, "People in need": 200},
        {"Population": 4000, "Affected": 900, "In need": 200},
        {"Population (host)": 4000, "Population (displaced)": 200},
        {"Affected (%)": 5, "Affected (individuals)": 200},
        {"people": 200, "Population": 4000, "Households": 40},
    ],
)
def test_the_people_in_need_are_chosen(columns):
    assert one_site(columns).sites.demand[0, 0] == 200


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"Affected (households)": 40}, "Households"),
        ({"People (families)": 40}, "Households"),
        ({"Households": 40}, "Households"),
        ({"Population (thousands)": 4}, "thousands"),
        ({"Population": 4000, "Number of IDPs": 200}, "whole population"),
        ({"People": 4000, "People in need": 200}, "both give people"),
    ],
)
def test_other_counts_are_refused(columns, message):
    assert message in problems_of(one_site, columns)[0]


@pytest.mark.parametrize(
    "columns",
    [
        "Population,PiN_24\n,,,#population,#inneed",
        "Total,PiN_24\n,,,#population,#inneed",
        "Affected,Heads\n,,,#affected+hh,#affected+ind",
        "Population,Heads\n,,,#population+host,#population+idps",
    ],
)
def test_hxl_tags_say_who_is_counted(tmp_path, columns):
    assert read(tmp_path, f"id,x,y,{columns}\nS,1,1,4000,200\n").sites.demand[0, 0] == 200


def test_hxl_tags_stand_in_for_headers_that_nearly_spell_a_column(tmp_path):
    text = "Site,Y_coord_dd,X_coord_dd,IDPs\n#loc+name,#geo+lat,#geo+lon,#affected\nS,10.1,30.2,9\n"
    instance = read(tmp_path, text, depots="id,lat,lon\nA,10,30\n")
    assert instance.coordinates[1].tolist() == [30.2, 10.1] and "not used" not in said(instance)


@pytest.mark.parametrize(
    "words", ["1 = highest", "1=most urgent, 3=least", "rank", "1 is top", "1-5", "lower is first"]
)
def test_a_rank_is_not_a_priority(words):
    (problem,) = problems_of(one_site, {"demand": 1, f"Priority ({words})": 2})
    assert "looks like a rank" in problem


@pytest.mark.parametrize("words", ["5 = highest", "1 = low, 3 = high", "weight"])
def test_a_weight_is_a_priority(words):
    assert one_site({"demand": 1, f"Priority ({words})": 2}).sites.priority[0] == 2


def test_priorities_from_1_to_n_are_a_rank_unless_called_weights(tmp_path):
    def ranked(header, values):
        return case(sites={"x": range(len(values)), "y": 1, "demand": 1, header: values})

    (problem,) = problems_of(ranked, "Priority", [3, 1, 5, 2, 4])
    assert "column Priority: holds each of 1 to 5 once" in problem
    assert ranked("Priority", [3, 1, 2]).sites.priority[0] == 3
    assert ranked("Priority", [3, 1, 5, 2, 2]).sites.priority[0] == 3
    weighted = ranked("priority (weight)", [3, 1, 5, 2, 4])
    weighted = weighted.with_tables(sites=weighted.tables["sites"].records())
    weighted.save(tmp_path / "case.json")
    assert emlrp.read(tmp_path / "case.json").sites.priority.tolist() == [3, 1, 5, 2, 4]


def test_a_district_typed_in_several_ways_is_one():
    names = ["Upper Hills", "upper  hills ", "", "UPPER HILLS"]
    found = case(sites={"x": range(4), "y": 1, "demand": 1, "district": names}).sites.district
    assert found == ("Upper Hills", "Upper Hills", "", "Upper Hills")


def test_projected_metres_are_not_km():
    def utm(x, y):
        return case(
            depots={x: 500_000, y: 1_105_000}, sites={x: 503_000, y: 1_109_000, "demand": 1}
        )

    assert "metres" in problems_of(utm, "X", "Y")[0]
    assert utm("X (m)", "Y (m)").distance(0, 0, 1) == pytest.approx(5)
    assert utm("x_km", "y_km").distance(0, 0, 1) == 5000


@pytest.mark.parametrize("header", ["risk (%)", "Risk %", "risk_pct", "% risk", "Risk (percent)"])
def test_a_header_in_percent(header):
    depots = {"id": ["A", "B", "C"], "x": 0, "y": 0, header: [0.5, "40%", 20]}
    assert case(depots=depots).depots.risk == pytest.approx([0.005, 0.4, 0.2])


@pytest.mark.parametrize(
    ("text", "degrees"),
    [
        ("10°06'00\"N", 10.1),
        ("10° 06′ 36″ S", -10.11),
        ("N 10 06.6", 10.11),
        ("-0°30'", -0.5),
        ("10,5° S", -10.5),
        ("10:06:36", 10.11),
        ("10d06m36s", 10.11),
        ("10º06'36''s", -10.11),
        ("北纬10度6分", 10.1),
    ],
)
def test_degrees_and_minutes(text, degrees):
    instance = case(depots={"lat": 0, "lon": 1}, sites={"lat": text, "lon": "1°30'W", "demand": 1})
    assert instance.coordinates[1] == pytest.approx([-1.5, degrees])


@pytest.mark.parametrize(
    ("text", "message"), [("10°06'E", "swapped"), ("10°66'N", "not degrees"), ("-10°6'N", "two")]
)
def test_faulty_degrees_and_minutes(text, message):
    sites = {"lat": text, "lon": 1, "demand": 1}
    assert message in problems_of(case, depots={"lat": 0, "lon": 1}, sites=sites)[0]


@pytest.mark.parametrize("header", ["service_time", "service_time (h)"])
def test_durations_are_minutes(header):
    frame = pd.DataFrame(PLAIN["sites"]).assign(**{header: pd.to_timedelta(["90min", None])})
    records = [PLAIN["sites"][0] | {header: timedelta(hours=1.5)}, PLAIN["sites"][1]]
    for sites in (frame, frame.to_dict("records"), records):
        assert case(sites=sites).sites.service_time.tolist() == [90, 0]
    assert "is a duration" in problems_of(case, sites=frame.assign(demand=frame[header]))[0]


@pytest.mark.parametrize(
    ("header", "cell"),
    [
        ("max_axle_load", 5),
        ("MaxHeight (m)", 3),
        ("Bridge limit", 5),
        ("Access", "4x4 only"),
        ("Road condition", "Damaged"),
        ("限高", 3),
    ],
)
def test_an_unused_limit_is_refused(header, cell):
    roads = [road("A", "S1", 1, **{header: cell}), road("A", "S2", 1)]
    (problem,) = problems_of(case, **ON_ROADS, roads=roads)
    assert repr(header) in problem and "looks like a limit" in problem


@pytest.mark.parametrize(
    ("header", "cell"),
    [("admin1", "East"), ("note: max width", 3), ("Road condition", "fair")],
)
def test_other_unused_columns_are_noted(header, cell):
    roads = [road("A", "S1", 1, **{header: cell}), road("A", "S2", 1)]
    assert f"columns not used: {header!r}" in said(case(**ON_ROADS, roads=roads))


def test_a_case_file_must_ignore_a_limit_by_name(tmp_path):
    (tmp_path / "fleet.csv").write_text("id,Load,max_stops\ntruck,10,2\n")
    entry = {"file": str(tmp_path / "fleet.csv"), "columns": {"capacity": "Load"}}
    assert "'max_stops' looks like a limit" in problems_of(case, vehicles=entry)[0]
    assert case(vehicles=entry | {"ignore": ["max_stops"]}).fingerprint == case().fingerprint


def test_a_file_of_closures_is_not_passed_over(tmp_path):
    (problem,) = problems_of(read, tmp_path, "id,x,y,demand\nS,1,1,1\n", closures="from,to\nA,S\n")
    assert "closures.csv" in problem


SITES, ITEMS = {"id": ["S1", "S2"], "x": 1, "y": 1}, {"id": ["water", "rice"]}
WIDE = {"Water (l)": [4, 2], "rice": [1, None]}


@pytest.mark.parametrize(
    "tables",
    [
        {"sites": SITES, "items": ITEMS, "demand": {"site": SITES["id"], **WIDE, "Total": [5, 2]}},
        {"sites": SITES, "demand": {"site": SITES["id"], "name": ["Ash", "Birch"], **WIDE}},
        {"sites": SITES | WIDE, "items": ITEMS},
    ],
)
def test_needs_with_a_column_for_each_item(tables):
    assert case(**tables).sites.demand.tolist() == [[4, 1], [2, 0]]


def test_stock_with_a_column_for_each_item():
    needs, held = {"sites": SITES | WIDE, "items": ITEMS}, {"water": 9, "rice": "-"}
    for stock in ({"stock": {"depot": "A"} | held}, {"depots": PLAIN["depots"][0] | held}):
        assert case(**needs, **stock).depots.stock.tolist() == [[9, 0]]
    misspelt = {"depot": "A", "water": 9, "rise": 1}
    assert "did you mean 'rice'" in problems_of(case, **needs, stock=misspelt)[0]


NAMES = {
    "cp1252": "Jérémie Ouanaminthe Léogâne Gonaïves Miragoâne Chókwè Mocímboa Manhiça Peñas Évêque",
    "cp1251": "Київ Харків Одеса Львів Бишкек Душанбе Херсон Суми",
    "cp1256": "حلب دمشق حمص إدلب صنعاء عدن تعز الخرطوم",
    "gb18030": "汶川 北川 绵竹 什邡 青川 茂县 都江堰 映秀镇",
    "big5": "花蓮 光復 玉里 鳳林 壽豐 吉安 新城 萬榮鄉",
}


@pytest.mark.parametrize("encoding", NAMES)
def test_a_short_file_is_read_right_or_refused(tmp_path, encoding):
    draw, refused = random.Random(0), 0
    for _ in range(15):
        names = tuple(draw.sample(NAMES[encoding].split(), draw.randint(2, 5)))
        text = "id,x,y,demand\n" + "".join(f"{name},1,{draw.random():.4f},1\n" for name in names)
        try:
            assert read(tmp_path, text, encoding).sites.ids == names
        except emlrp.InputError as error:
            refused += 1
            assert "encoding" in str(error)
    assert refused <= (0 if encoding == "cp1252" else 2)


def book_of(path, edit, header="latest"):
    """A case's workbook with two sites, whose sheet `edit` completes."""
    with xlsxwriter.Workbook(path) as book:
        sheets = {
            "depots": [["id", "x", "y"], ["A", 0, 0]],
            "vehicles": [["id", "capacity"], ["truck", 10]],
            "sites": [["id", "x", "y", "demand", header], ["S1", 1, 1, 5], ["S2", 2, 2, 7]],
        }
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
        edit(book, sheet)
    return path


def test_a_formula_that_nothing_calculated_is_not_zero(tmp_path):
    path = book_of(tmp_path / "a.xlsx", lambda _, sheet: sheet.write_formula("D2", "=10*5"))
    (problem,) = problems_of(emlrp.read, path)
    assert "row 2, column demand" in problem and "never calculated" in problem
    book_of(path, lambda _, sheet: sheet.write_formula("D2", "=10*5", None, 50))
    assert emlrp.read(path).sites.demand[0, 0] == 50


def test_a_cell_shown_as_a_percentage_holds_a_share(tmp_path):
    def edit(book, sheet):
        sheet.write("E2", 0.4, book.add_format({"num_format": "0.0%"}))
        sheet.write("E3", 0.4, book.add_format({"num_format": '0.0"%"'}))

    sites = emlrp.read(book_of(tmp_path / "a.xlsx", edit, "call_chance (%)")).tables["sites"]
    assert sites["call_chance"] == pytest.approx([0.4, 0.004])


def test_a_merged_limit_holds_for_each_row_and_a_merged_amount_is_refused(tmp_path):
    path = book_of(tmp_path / "a.xlsx", lambda _, sheet: sheet.merge_range("E2:E3", 90))
    assert emlrp.read(path).sites.latest.tolist() == [90, 90]
    for amount in (12, "12"):
        book_of(path, lambda _, sheet, amount=amount: sheet.merge_range("D2:D3", amount))
        assert "row 2, column demand: 12 is merged" in problems_of(emlrp.read, path)[0]


def test_merged_cells_and_percentages_in_ods(tmp_path):
    def cell(value, kind="float", more=""):
        if isinstance(value, str):
            text = f"<text:p>{value}</text:p>"
            return f'<table:table-cell office:value-type="string">{text}</table:table-cell>'
        return f'<table:table-cell office:value-type="{kind}" office:value="{value}" {more}/>'

    rows = [
        map(cell, ["id", "x", "y", "load_time", "risk (%)"]),
        [
            *map(cell, ["A", 0, 0]),
            cell(9, more='table:number-rows-spanned="2"'),
            cell(0.4, "percentage"),
        ],
        [*map(cell, ["B", 0, 0]), "<table:covered-table-cell/>", cell(0.4)],
    ]
    body = "".join(f"<table:table-row>{''.join(row)}</table:table-row>" for row in rows)
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="Day 3">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    depots = case(depots=tmp_path / "a.ods").depots
    assert depots.load_time.tolist() == [9, 9] and np.allclose(depots.risk, [0.4, 0.004])


@pytest.mark.parametrize("name", ["Read me", "How this was collected"])
def test_a_sheet_of_prose_beside_the_one_table(tmp_path, name):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"Column": ["id", "demand"], "Meaning": "text"}).to_excel(
            book, sheet_name=name
        )
        pd.DataFrame(PLAIN["sites"]).to_excel(book, sheet_name="Round 2", index=False)
    assert case(sites=tmp_path / "a.xlsx").fingerprint == case().fingerprint
