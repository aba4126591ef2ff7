"""Clock times, ends and pickups in what people read, and in the plans that are read back."""

import pytest

import emlrp
from emlrp import Instance, Plan, Result, Route, Stop, check


def case(**settings):
    """Invented. On a line, at 1 km a minute."""
    return Instance.from_tables(
        depots=[{"id": "Hub", "x": 0, "y": 0}, {"id": "East", "x": 100, "y": 0}],
        sites=[
            {"id": "Ash", "x": 90, "y": 0, "demand": 6, "pickup": 3, "demand_high": 10},
            {"id": "Birch", "x": 10, "y": 0, "demand": 6},
        ],
        vehicles=[{"id": "truck", "capacity": 10, "ends": "depot"}],
        stock=[
            {"depot": "Hub", "quantity": 6},
            {"depot": "Hub", "quantity": 6, "available_from": 405},
        ],
        settings=settings,
    )


CLOCK = {"start": "2027-04-26 11:00", "hours": "06:00-12:00; 13:00-18:00"}
ROUTES = (
    Route("truck-1", "Hub", (Stop("Birch", {"goods": 6}),), departure=405, end="East"),
    Route("truck-2", "Hub", (Stop("Ash", {"goods": 6}, collected=3),), end="Hub"),
)


def result(**settings):
    return Result.of(check(case(**settings), Plan(("Hub", "East"), ROUTES)))


@pytest.mark.parametrize("name", ["plan.html", "plan.csv"])
def test_people_read_clock_times(tmp_path, name):
    result(**CLOCK).save(tmp_path / name)
    text = (tmp_path / name).read_text(encoding="utf-8")
    assert "13:30" in text and "17:55" in text and "2 h 30 min" not in text


def test_the_summary_names_a_later_day_and_another_end():
    line = next(line for line in str(result(**CLOCK)).splitlines() if line.startswith("truck-1"))
    assert line.split()[3:] == ["17:45", "2027-04-27", "07:25", "Birch", ">", "ends", "at", "East"]


def test_json_keeps_minutes():
    first, second = result(**CLOCK).to_dict()["routes"]
    assert (first["departure"], first["back"], first["end"]) == (405, 1225, "East")
    assert (second["stops"][0]["arrival"], second["stops"][0]["collected"]) == (150, 3)


@pytest.mark.parametrize("settings", [CLOCK, {"start": "11:00"}, {}])
@pytest.mark.parametrize("name", ["plan.xlsx", "plan.csv", "plan.json"])
def test_a_saved_plan_checks_the_same(tmp_path, name, settings):
    saved = result(**settings)
    saved.save(tmp_path / name)
    again = check(saved.instance, emlrp.read_plan(tmp_path / name, saved.instance))
    assert again.ok and again.plan.routes == saved.plan.routes


def test_a_typed_plan_may_name_pickups_ends_and_clock_times(tmp_path):
    rows = "Vehicle,Depot,Site,Quantity,Pickup,Not before,Ends at\ntruck 1,Hub,Ash,6,2,1:10 pm,East"
    (tmp_path / "mine.csv").write_text(rows)
    verdict = check(case(**CLOCK), emlrp.read_plan(tmp_path / "mine.csv", case(**CLOCK)))
    (route,) = verdict.plan.routes
    assert verdict.ok and (route.departure, route.end, route.stops[0].collected) == (130, "East", 2)


def test_replanning_reads_and_writes_clock_times():
    plain = case(start="11:00").with_tables(
        sites=[{"id": "Ash", "x": 90, "y": 0, "demand": 6}],
        vehicles=[{"id": "truck", "capacity": 10}],
        stock=None,
    )
    plan = Plan(("Hub",), (Route("truck-1", "Hub", (Stop("Ash", {"goods": 6}),)),))
    events = [{"event": "demand_changed", "site": "Ash", "latest": "14:00", "at": "11:20"}]
    replanned = emlrp.replan(plain, plan, "11:30", events, iterations=10)
    (revision,) = replanned.plan.revisions
    assert (revision.at, revision.events[0]["latest"]) == (30, 180)
    assert "At 11:30: Ash now has the deadline 14:00." in str(replanned)
    with pytest.raises(emlrp.InputError, match="a time from 11:30 on"):
        emlrp.replan(plain, replanned.plan, "11:10", events)
