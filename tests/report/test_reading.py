from dataclasses import replace

import openpyxl
import pytest
from awkward_case import awkward_result
from relief_case import COST, FIRST, PLAN, SECOND, THIRD, case, trip

from emlrp import InputError, Model, Plan, Result, check, read_plan
from emlrp.report.reading import read_saved


@pytest.mark.parametrize("name", ["plan.xlsx", "plan.csv"])
def test_what_is_written_reads_back_the_same(tmp_path, name):
    result = awkward_result()
    result.save(tmp_path / name)
    saved = read_saved(tmp_path / name, result.instance)
    assert check(result.instance, saved.plan).plan == result.plan
    assert saved.notes == ()


def typed(tmp_path, text, encoding="utf-8", instance=None):
    (tmp_path / "mine.csv").write_bytes(text.encode(encoding))
    return read_plan(tmp_path / "mine.csv", instance or case())


@pytest.mark.parametrize(
    "text",
    [
        "vehicle,depot,trip,site,water,tents\ntruck-1,A,1,P,10,\ntruck-1,A,1,Q,4,3\ntruck-1,A,2,P,10,0\nvan-1,B,1,R,8,\n",
        "My plan\r\n\r\nVehicle;From;Trip;Site;WATER;Tents;Notes\r\n"
        "Truck 1;a;1;p;10,0;;ring first\r\n;;;q;4;3;\r\n;;2;p;10;;\r\n\r\nVan;b;;r;8;;\r\n",
        "车辆,仓库,车次,受灾点,物资,数量\ntruck,A,1,P,water,10\ntruck,A,1,Q,water,4\ntruck,A,1,Q,tents,3\ntruck,A,2,P,water,10\nvan,B,1,R,water,8\n",
        "site,stop,trip,vehicle,depot,water,tents\nP,1,2,truck1,A,10,\nQ,2,1,truck1,A,4,3\nR,1,1,van1,B,8,\nP,1,1,truck1,A,10,\n",
    ],
    ids=["clean", "as typed", "a row for each item", "numbered stops"],
)
def test_typed_tables(tmp_path, text):
    assert typed(tmp_path, text, "utf-8-sig") == PLAN


def test_without_quantities_each_stop_brings_the_whole_need(tmp_path):
    instance = case({("vehicles", "van"): {"depot": "B"}})
    assert typed(tmp_path, "vehicle,site\nvan,R\n", instance=instance) == Plan(("B",), (THIRD,))
    with pytest.raises(InputError, match=r"row 3.*needs quantities"):
        typed(tmp_path, "vehicle,site\nvan,R\nvan 2,R\n", instance=instance)


@pytest.mark.parametrize("stop", ["R", {"site": "R"}, {"site": "R", "delivered": {"water": 8}}])
def test_a_typed_record_may_leave_out_quantities(stop):
    record = {"format": "1", "routes": [{"vehicle": "van-1", "depot": "B", "stops": [stop]}]}
    assert (
        check(case(), read_plan(record, case())).plan == check(case(), Plan(("B",), (THIRD,))).plan
    )


def test_a_misspelt_key_is_not_taken_for_the_whole_need():
    stops = [{"site": "R", "deliverd": {"water": 1}}]
    with pytest.raises(InputError, match="misspelt as 'deliverd'"):
        read_plan({"routes": [{"vehicle": "van-1", "depot": "B", "stops": stops}]}, case())


def test_one_type_of_vehicle_needs_only_numbers(tmp_path):
    vans = case(vehicles=[{"id": "van", "capacity": 10}])
    plan = typed(tmp_path, "Truck,Depot,Route,Site\n1,B,1,R\n", instance=vans)
    assert plan == Plan(("B",), (THIRD,))


def test_every_fault_is_named_by_row_and_column(tmp_path):
    with pytest.raises(InputError) as error:
        typed(tmp_path, "vehicle,depot,site,water\nbus,A,P,1\ntruck,Z,,ten\ntruck,A,PP,-1\n")
    places = {problem.split(": ")[0].split("mine.csv, ")[1] for problem in error.value.problems}
    faults = ["2 vehicle", "3 depot", "3 site", "3 water", "4 site", "4 water"]
    assert places == {"row {}, column {}".format(*fault.split()) for fault in faults}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("vehicle,depot,site,watr\nvan,B,R,8\n", "did you mean 'water'"),
        ("vehicle,depot,site,quantity\nvan,B,R,8\n", "needs a column item"),
        ("vehicle,site,water\nvan,R,8\n", "column depot: is missing"),
        ("vehicle,depot,site,water\nvan,A,P,1\nvan,B,R,1\n", "cannot leave from A and B"),
    ],
)
def test_nothing_is_guessed(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        typed(tmp_path, text)


def edited(tmp_path, cells, delete=None):
    path = tmp_path / "plan.xlsx"
    Result.of(check(Model(case().with_limits(max_depots=3), "arrival"), PLAN)).save(path)
    book = openpyxl.load_workbook(path)
    for address, value in cells.items():
        sheet, cell = address.split("!")
        book[sheet][cell] = value
    if delete:
        book[delete[0]].delete_rows(delete[1])
    book.save(path)
    return read_saved(path, case())


LESS = trip("van-1", "B", ("R", {"water": 5}))


@pytest.mark.parametrize("cells", [["Stops!G8"], ["van-1!H5"], ["Stops!G8", "van-1!H5"]])
def test_an_edit_counts_on_either_sheet(tmp_path, cells):
    saved = edited(tmp_path, dict.fromkeys(cells, 5))
    assert saved.plan == replace(PLAN, routes=(FIRST, SECOND, LESS))
    assert saved.original == PLAN
    assert saved.options == {"objective": "arrival", "max_depots": 3}


def test_edits_that_disagree_are_refused(tmp_path):
    with pytest.raises(InputError, match="van-1 is changed in one way"):
        edited(tmp_path, {"Stops!G8": 5, "van-1!H5": 6})


@pytest.mark.parametrize("row", [("Stops", 8), ("van-1", 5)])
def test_a_deleted_row_is_a_dropped_stop(tmp_path, row):
    saved = edited(tmp_path, {}, delete=row)
    assert saved.plan == Plan(("A", "B"), (FIRST, SECOND))
    assert "paid for, but without trips: B" in saved.notes[0]


def test_moving_a_vehicle_opens_its_new_depot(tmp_path):
    saved = edited(tmp_path, {"Stops!B8": "C", "Depots!C6": "No"})
    assert saved.plan.open == ("A", "C")
    assert check(case(), saved.plan).cost == pytest.approx(COST - 50 + 70 - 40 + 4 * 1800**0.5)


def test_closing_a_depot_that_has_trips_fails_the_check(tmp_path):
    (violation,) = check(case(), edited(tmp_path, {"Depots!C6": "no"}).plan).violations
    assert violation.rule == "depot_not_open"
