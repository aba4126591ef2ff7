"""Clock times, working hours and the other columns of time, as people write them."""

import datetime as dt

import numpy as np
import pytest
import xlsxwriter
from input_cases import problems_of

import emlrp
from emlrp import Instance
from emlrp.instance.calendar import Calendar

START = "2027-04-26 06:00"


def case(start=START, hours=None, site=None, truck=None, depot=None, **tables):
    return Instance.from_tables(
        depots=[{"id": "Hub", "x": 0, "y": 0, **(depot or {})}],
        sites=[{"id": "Ash", "x": 30, "y": 0, "demand": 1, **(site or {})}],
        vehicles=[{"id": "truck", "capacity": 10, **(truck or {})}],
        settings={"start": start, "hours": hours},
        **tables,
    )


@pytest.mark.parametrize(
    ("cell", "minute"),
    [
        *(
            (text, 690)
            for text in ("17:30", "17:30:00", "5:30 PM", "5:30p.m.", "17h30", "１７：３０")
        ),
        *((text, 690) for text in ("2027-04-26 17:30", "2027-04-26T17:30:00", "2027/4/26 17:30")),
        *((text, 690) for text in ("26/04/2027 17:30", "4/26/2027 17:30", "26 Apr 2027 17:30")),
        ("April 26, 2027 5:30 PM", 690),
        (690, 690),
        ("5 pm", 660),
        ("12:15 am", 1095),
        ("24:00", 1080),
        ("05:00", 1380),
        ("2027-04-28 06:00", 2880),
        ("Day 2 07:00", 1500),
        (dt.time(17, 29, 59, 999_999), 690),
        (dt.datetime(2027, 4, 27, 6), 1440),
        (np.datetime64("2027-04-27T06:00:00.000000000"), 1440),
        (dt.timedelta(hours=2), 120),
    ],
)
def test_a_deadline_as_people_write_it(cell, minute):
    assert case(site={"latest": cell}).sites.latest[0] == minute


@pytest.mark.parametrize(
    ("start", "earliest", "latest", "window"),
    [
        ("11:00", "08:00", "17:00", (0, 360)),
        ("22:00", "01:00", "03:00", (180, 300)),
        ("18:00", "08:00", "17:00", (840, 1380)),
        ("06:00", "22:00", "02:00", (960, 1200)),
        ("11:00", "08:00", None, (0, np.inf)),
        ("22:00", "01:00", None, (180, np.inf)),
        ("06:00", "day 2 08:00", "09:00", (1560, 1620)),
        ("06:00", "08:00", "day 3 06:00", (120, 2880)),
    ],
)
def test_the_day_of_a_time_that_names_none(start, earliest, latest, window):
    sites = case(start, site={"earliest": earliest, "latest": latest}).sites
    assert (sites.earliest[0], sites.latest[0]) == window


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"start": None, "site": {"latest": "17:30"}}, "needs the setting start"),
        ({"start": "06:00", "site": {"latest": "2027-04-26 17:30"}}, "start needs one too"),
        ({"site": {"latest": "04/05/2027 17:30"}}, "its day or its month first"),
        ({"site": {"latest": "2027-02-30 17:30"}}, "not a date"),
        ({"site": {"latest": 46503.385}}, "without its format"),
        ({"site": {"latest": 0.729}}, "without its format"),
        ({"site": {"latest": "17.30"}}, "could be a time or minutes"),
        ({"truck": {"Unload rate (kg/min)": 9}}, "give the weight for an hour"),
        ({"site": {"latest": "25:10"}}, "not a time of day"),
        ({"site": {"latest": "2027-04-27"}}, "has no time of day"),
        ({"site": {"latest": "2027-04-26 17:30+05:45"}}, "time zone"),
        ({"site": {"latest": "2027-04-25 17:30"}}, "before the start"),
        ({"site": {"Latest (hh:mm)": 1730}}, "is not a time such as"),
        ({"site": {"earliest": "day 2 09:00", "latest": 60}}, "07:00 is before earliest"),
        ({"site": {"service_time": "0:30"}}, "durations are in minutes"),
        ({"start": "dawn"}, "column start: 'dawn' is not a time"),
        ({"start": None, "hours": "06:00-18:00"}, "needs start"),
        ({"hours": "6 till late"}, "is not a list of periods"),
        ({"hours": "06:00-12:00", "depot": {"opens": "13:00", "closes": "14:00"}}, "no working"),
        ({"truck": {"Unload rate (t/h)": 1}, "depot": {"Capacity (kg)": 9}}, "one unit"),
    ],
)
def test_a_faulty_time_gives_one_message(given, cause):
    (problem,) = problems_of(case, **given)
    assert cause in problem


def test_a_header_in_minutes_allows_a_number_that_looks_like_a_time():
    assert case(site={"latest (min)": 17.3}).sites.latest.tolist() == [17.3]


@pytest.mark.parametrize("day", [2, "Day 2", "2027-04-27", "27 Apr 2027", dt.date(2027, 4, 27)])
def test_a_day_may_be_a_date(day):
    stock = [{"depot": "Hub", "quantity": 5, "Arrival date": day}]
    instance = Instance.from_tables(
        depots=[{"id": "Hub", "x": 0, "y": 0}],
        sites=[{"id": "Ash", "x": 30, "y": 0, "demand": 1}],
        vehicles=[{"id": "truck", "capacity": 10, "first_day": day, "last_day": day}],
        stock=stock,
        settings={"start": START, "days": 3},
    )
    assert instance.horizon.usable.ravel().tolist() == [False, True, False]
    assert instance.stock_times.tolist() == [0, 18 * 60]


def test_every_moment_becomes_working_minutes():
    instance = case(
        "11:00",
        "06:00-12:00; 13:00-18:00",
        site={"Release time": "12:30", "earliest": 150, "latest": "day 2 06:30"},
        truck={"Ready at": "13:10", "shift": 100, "Max range (mi)": 100},
        depot={"Opens at": "11:20", "Closing time (hh:mm)": "20:00"},
        stock=[{"depot": "Hub", "quantity": 2}, {"depot": "Hub", "quantity": 3, "ETA": "14:00"}],
    )
    sites, fleet, depots = instance.sites, instance.vehicles, instance.depots
    assert (sites.release, sites.earliest, sites.latest) == (60, 90, 390)
    assert (fleet.ready, fleet.shift, depots.opens, depots.closes) == (70, 170, 20, 360)
    assert fleet.range == pytest.approx(160.9344)
    assert instance.stock_times.tolist() == [0, 120]
    assert instance.stock_by_time.ravel().tolist() == [2, 5]


@pytest.mark.parametrize("name", ["case.json", "case.xlsx", "folder"])
def test_clock_times_are_saved_as_such_and_follow_the_start(tmp_path, name):
    case(site={"latest": "5:30 pm", "earliest": 10}).save(tmp_path / name)
    later = emlrp.read(tmp_path / name).with_tables(settings={"start": "07:00"})
    assert (later.sites.earliest[0], later.sites.latest[0]) == (10, 630)


def test_a_workbook_with_time_cells(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "case.xlsx") as book:
        time, date, long = (
            book.add_format({"num_format": shown}) for shown in ("h:mm", "d/m/yy h:mm", "[h]:mm")
        )
        sheets = {
            "depots": [["id", "x", "y"], ["Hub", 0, 0]],
            "sites": [["id", "x", "y", "demand", "latest"], *([s, 1, 1, 1] for s in "ABC")],
            "vehicles": [["id", "capacity"], ["truck", 5]],
            "settings": [["setting", "value"], ["start"]],
        }
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for row, cells in enumerate(rows):
                sheet.write_row(row, 0, cells)
        sheet.write_datetime(1, 1, dt.datetime(2027, 4, 26, 6), date)
        sites = book.get_worksheet_by_name("sites")
        sites.write_number(1, 4, 17.5 / 24, time)
        sites.write_datetime(2, 4, dt.datetime(2027, 4, 27, 7, 10), date)
        sites.write_number(3, 4, 1, long)
    assert emlrp.read(tmp_path / "case.xlsx").sites.latest.tolist() == [690, 1510, 1080]


@pytest.mark.parametrize("seed", range(20))
def test_working_minutes_agree_with_counting_them(seed):
    rng = np.random.default_rng(seed)
    edges = np.roll(np.sort(rng.choice(24, 4, replace=False)), seed % 2).reshape(2, 2)
    start = int(rng.integers(24))
    calendar = Calendar.of(f"{start}:00", "; ".join(f"{a}:00-{b}:00" for a, b in edges))
    real = np.arange(3 * 1440)
    hour = (start + real // 60) % 24
    works = np.any([(hour - a) % 24 < (b - a) % 24 for a, b in edges], axis=0)
    assert (calendar.working(real + 1) == works.cumsum()).all()
    counted = np.arange(works.sum())
    assert (calendar.real(counted, begins=True) == real[works]).all()
    assert (calendar.real(counted + 1) == real[works] + 1).all()
    assert sum(b - a for a, b in calendar.breaks(0, len(real))) == (~works).sum()


def test_an_items_row_sets_the_priority_and_price_of_pickups():
    items = [
        {"id": "Pickup", "priority": 9, "shortage_cost": 50},
        {"id": "rice", "shortage_cost": 2},
    ]
    found = case(site={"pickup": 3}, items=items).items
    assert found.ids == ("rice", "pickup") and found.collected.tolist() == [False, True]
    assert (found.priority.tolist(), found.shortage_cost.tolist()) == ([1, 9], [2, 50])
