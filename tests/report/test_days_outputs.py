"""The brief, the workbook and the other outputs of a plan for several days. All is invented."""

import json
import shutil
import subprocess
from dataclasses import replace

import openpyxl
import pytest
from browser import chromium, opened
from random_days import random_event, week_case

import emlrp
from emlrp import InputError, Plan, Result, Route, Stop, check
from emlrp.report import differences


def case(**tables):
    """On a line, at 1 km a minute. The mule works from the hub, and Far is ten hours away."""
    given = {
        "depots": [{"id": "Port", "x": 0, "y": 0}, {"id": "Hub", "x": 60, "y": 0}],
        "sites": [
            {"id": "Ash", "x": 90, "y": 0, "people": 4, "district": "Hills"},
            {"id": "Far", "x": -600, "y": 0, "people": 6, "district": "Coast"},
        ],
        "vehicles": [{"id": "truck", "capacity": 20}, {"id": "mule", "capacity": 8}],
        "items": [{"id": "water", "per_person_day": 1, "ahead": 1}],
        "stock": [{"depot": "Port", "quantity": 20}, {"depot": "Port", "quantity": 5, "day": 3}],
        "settings": {"start": "2027-04-26 06:00", "hours": "06:00-12:00", "days": 4},
    }
    return emlrp.Instance(**given | tables)


ROUTES = (
    Route("truck-1", "Port", (Stop("", {"water": 12}, depot="Hub"),), day=1),
    Route("truck-2", "Port", (Stop("Far", {"water": 8}),), day=1),
    Route("mule-1", "Hub", (Stop("Ash", {"water": 8}),), day=2),
    Route("mule-1", "Hub", (Stop("Ash", {"water": 1}),), day=4),
)


@pytest.fixture(scope="module")
def week():
    return Result.of(check(case(), Plan(("Port", "Hub"), ROUTES)))


@pytest.fixture
def tab(week, tmp_path):
    week.save(tmp_path / "plan.html")
    with chromium() as browser, opened(browser, tmp_path / "plan.html") as page:
        yield page


def reread(result, path):
    return check(result.instance, emlrp.read_plan(path, result.instance))


def test_the_brief_shows_each_day_on_screen_and_on_paper(tab):
    def cells(title, name):
        rows = tab.locator(f"section:has(h2:text-is('{title}')) tr:has(th:text-is('{name}'))")
        rows = rows.or_(
            tab.locator(f"section:has(h2:text-is('{title}')) tr:has(a:text-is('{name}'))")
        )
        return [" ".join(text.split()) for text in rows.last.locator("td").all_inner_texts()]

    assert "Over 4 days, send 3 vehicles from Port and Hub. 42% of" in tab.inner_text("h1")
    assert cells("Need met by day", "All needs") == ["0%", "100%", "60%", "10%"]
    assert cells("Need met by day", "Coast") == ["0%", "100%", "33%", "0%"]
    assert cells("Calendar", "Ash") == ["0%", "100% 8 water", "100%", "25% 1 water"]
    assert cells("Stock", "water") == ["12 +12", "4 −8", "4", "3 −1"]

    last = tab.locator(".one-day").last
    last.locator("> summary").click()
    assert last.locator(".ground .trip").count() == 2  # the truck is still on its way back
    assert last.locator(".ground .unserved").get_attribute("data-tip") == "Far\nLacks 6 water"
    last.locator(".day[data-vehicle='mule-1'] summary").click()
    last.locator("a[data-vehicle='mule-1']").click()
    assert "2Ash" in last.locator(".label").all_text_contents()
    last.locator("[data-sheet='mule-1']").click()
    assert "Vehicle: mule-1 · Day 4" in tab.inner_text(".sheet[open]")

    if not shutil.which("pdftotext"):
        pytest.skip("pdftotext is not installed")
    tab.evaluate("print = () => {}")
    tab.locator("[data-print='.sheets']").first.dispatch_event("click")
    read = subprocess.run(["pdftotext", "-layout", "-", "-"], input=tab.pdf(), stdout=-1)
    first, second = (" ".join(text.split()) for text in read.stdout.decode().split("\f")[:-1])
    assert "truck-1 · Day 1" in first and "Hub (Depot) 07:00 12 water" in first
    assert "2027-04-27" in second and "10:00" in second  # it arrives on the next day


def test_the_workbook_has_loading_lists_and_drivers_pages_by_day(week, tmp_path):
    week.save(tmp_path / "plan.xlsx")
    book = openpyxl.load_workbook(tmp_path / "plan.xlsx")

    def rows(name, *columns):
        return [[row[n] for n in columns] for row in book[name].iter_rows(5, values_only=True)]

    totals = [row[:2] + row[3:] for row in rows("Loading", 0, 1, 2, 5) if row[2] == "Total"]
    assert totals == [["Port", 1, 20], ["Hub", 2, 8], ["Hub", 4, 1]]
    assert rows("mule-1", 2, 4, 5) == [[2, "06:00", "Ash"], [4, "06:00", "Ash"]]
    assert [len(book[name].row_breaks.brk) for name in ("Loading", "mule-1")] == [2, 1]
    assert rows("Calendar", 2, 3, 4, 5)[0] == [None, "8 water", None, "1 water"]


def test_a_trip_moved_to_another_day_is_checked_there(week, tmp_path):
    week.save(tmp_path / "plan.xlsx")
    book = openpyxl.load_workbook(tmp_path / "plan.xlsx")
    book["mule-1"]["C6"] = 3
    book.save(tmp_path / "plan.xlsx")
    moved = reread(week, tmp_path / "plan.xlsx")
    assert moved.ok and moved.ledger.delivered[:, 0, 0].tolist() == [0, 8, 1, 0]
    assert differences.changes(moved, week.verdict)["changed vehicles"] == ["mule-1"]
    book["mule-1"]["C5"] = 1  # before the hub has stock
    book.save(tmp_path / "plan.xlsx")
    assert "stock" in [each.rule for each in reread(week, tmp_path / "plan.xlsx").violations]


def test_a_typed_table_has_days_and_stops_at_depots(week, tmp_path):
    path = tmp_path / "mine.csv"
    path.write_text(
        "Vehicle,Depot,Day,Site,Water\ntruck 1,Port,1,hub,12\ntruck 2,Port,1,Far,8\n"
        "mule,Hub,4,Ash,1\n,,2,Ash,8\n"
    )
    assert reread(week, path).plan == week.plan
    path.write_text("vehicle,depot,day,site,water\nmule,Hub,,Ash,1\n,,5,Ash,1\n,,1.5,Ash,1\n")
    with pytest.raises(InputError, match=r"(?s)row 3.*5 is not a day.*1\.5.*row 2.*missing"):
        reread(week, path)
    path.write_text("vehicle,depot,day,site\nmule,Hub,2,Ash\n")
    with pytest.raises(InputError, match="needs a column quantity"):
        reread(week, path)


def test_frames_and_geojson_have_the_days(week, tmp_path):
    frames = week.frames()
    assert check(week.instance, emlrp.read_plan(frames, week.instance)).plan == week.plan
    assert frames["stock"].query("depot == 'Port'")["left"].tolist() == [0, 0, 5, 5]
    assert frames["calendar"].query("site == 'Far'")["held"].tolist() == [0, 2, 0, 0]
    short = frames["shortages"].query("site == 'Far' and day == 3").iloc[0]
    assert (short["demand"], short["delivered"], short["unmet"]) == (6, 2, 4)
    week.save(tmp_path / "plan.geojson")
    features = [
        f["properties"] for f in json.loads((tmp_path / "plan.geojson").read_text())["features"]
    ]
    trips = [(each["day"], each["to_depots"]) for each in features if each["kind"] == "trip"]
    assert trips == [(1, ["Hub"]), (1, []), (2, []), (4, [])]
    week.save(tmp_path / "plan.txt")
    assert "mule-1, trip 2 (day 4)" in (tmp_path / "plan.txt").read_text()


@pytest.mark.parametrize("departure", [1500, 1500.25])
@pytest.mark.parametrize("name", ["plan.xlsx", "plan.csv"])
def test_a_chosen_departure_is_read_back(tmp_path, name, departure):
    hired = case(
        vehicles=[{"id": "truck", "capacity": 20}, {"id": "mule", "capacity": 8, "duty": 90}]
    )
    routes = (*ROUTES[:2], replace(ROUTES[2], departure=departure))
    saved = Result.of(check(hired, Plan(("Port", "Hub"), routes)))
    saved.save(tmp_path / name)
    assert reread(saved, tmp_path / name).plan.routes[2].departure == departure


@pytest.mark.parametrize("seed", range(4))
def test_solved_and_replanned_days_are_written_and_read_back(tmp_path, seed):
    random, instance = week_case(seed)
    result = emlrp.Model(instance).solve("ga", iterations=300, threads=1)
    event = random_event(random, result, "New")
    for each in (result, emlrp.replan(instance, result.plan, 1470, [event], iterations=300)):
        for name in ("plan.html", "plan.txt", "plan.xlsx"):
            each.save(tmp_path / name)
        again = check(instance, emlrp.read_plan(tmp_path / "plan.xlsx", instance))
        assert (
            again.ok and again.ledger.delivered.tolist() == each.verdict.ledger.delivered.tolist()
        )
        assert (again.cost, again.total_arrival) == pytest.approx((each.cost, each.total_arrival))
