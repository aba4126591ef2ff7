"""Each kind of event, on a case small enough to work out by hand."""

from dataclasses import replace

import pytest
from valley_case import ONE_TRIP, trip, valley

import emlrp
from emlrp import InputError, Plan

QUICK = {"iterations": 2000, "threads": 1}
TRUCK = {"id": "truck", "capacity": 10, "count": 1, "fixed_cost": 7}


def road(kind, first, second, **more):
    return {"event": f"road_{kind}", "from": first, "to": second, **more}


def replanned(case, at, *events, plan=ONE_TRIP):
    result = emlrp.replan(case, plan, at, events, **QUICK)
    again = emlrp.check(case, result.plan)
    assert again.ok and again.cost == pytest.approx(result.cost)
    return result


def visits(result):
    return [(r.vehicle, s.site, s.arrival) for r in result.routes for s in r.stops]


def test_with_no_event_nothing_changes():
    wasteful = Plan(("West",), (trip("truck-1", "West", C=2, A=4, B=3),))
    result = emlrp.replan(valley(), wasteful, 5, [])
    assert result.plan == emlrp.check(valley(), wasteful).plan and not result.changes


def test_an_event_that_touches_nothing_changes_nothing():
    result = replanned(valley(), 12, road("closed", "C", "East"))
    assert result.routes == emlrp.check(valley(), ONE_TRIP).plan.routes and not result.changes


def test_a_truck_on_a_road_that_closes_turns_back():
    result = replanned(valley(), 14, road("closed", "A", "B"))
    (route,) = result.routes
    assert visits(result) == [("truck-1", "A", 10), ("truck-1", "B", 48), ("truck-1", "C", 58)]
    assert route.stops[1].path == ("A", "J", "B") and route.path_back[-3:] == ("J", "A", "West")
    assert result.cost == 5 + 7 + (10 + 8 + 30 + 10 + 50)


def test_a_slowed_road_is_finished_at_its_new_pace():
    result = replanned(valley(), 14, road("slowed", "B", "A", slowdown=2))
    assert [arrival for *_, arrival in visits(result)] == [10, 26, 36]


def test_a_truck_that_is_cut_off_delivers_and_stays_until_the_road_reopens():
    shut = [road("closed", *ends) for ends in (("West", "A"), ("C", "East"))]
    first = replanned(valley(), 12, *shut)
    assert not first.unmet and first.cost == 5 + 7 + 30
    assert "stays out" in first.changes[0].text
    second = replanned(valley(), 100, road("reopened", "West", "A"), plan=first.plan)
    assert second.routes[0].back == 130 and visits(second) == visits(first)


def test_a_broken_trucks_goods_are_lost_and_another_takes_over():
    case = valley(stock=[{"depot": "West", "quantity": 12}])
    result = replanned(case, 15, {"event": "Truck breaks down", "vehicle": "Truck 1"})
    assert visits(result)[0] == ("truck-1", "A", 10)
    assert {(name, arrival >= 35) for name, _, arrival in visits(result)[1:]} == {("truck-2", True)}
    assert sum(line.quantity for line in result.unmet) == 2
    assert result.unmet[0].reason.startswith("no stock") and result.routes[0].distance == 15


def test_the_vehicles_of_a_failed_depot_move_to_another():
    case = valley(vehicles=[TRUCK | {"capacity": 5}])
    plan = Plan(("West",), (trip("truck-1", "West", A=4), trip("truck-1", "West", B=3, C=2)))
    result = replanned(case, 5, {"event": "depot_failed", "depot": "West"}, plan=plan)
    assert result.open == ("West", "East") and not result.unmet
    assert [(r.depot, r.departure) for r in result.routes] == [("West", 0), ("East", 40)]


def test_goods_on_board_go_to_a_new_site():
    events = [
        {"event": "demand_changed", "site": "B", "quantity": 0},
        {"event": "site_added", "site": "J", "quantity": 3},
    ]
    result = replanned(valley(vehicles=[TRUCK | {"trips": 1}]), 11, *events)
    assert {site for _, site, _ in visits(result)} == {"A", "C", "J"} and not result.unmet


def test_a_truck_with_nothing_to_deliver_is_recalled_and_its_way_is_paid():
    plan = Plan(("West",), (trip("truck-1", "West", A=4, B=3), trip("truck-2", "West", C=2)))
    result = replanned(valley(), 4, {"event": "demand", "site": "C", "quantity": 0}, plan=plan)
    assert [route.vehicle for route in result.routes] == ["truck-1"]
    assert result.cost == 5 + 14 + 40 + 20


def test_what_was_delivered_stays_delivered_when_demand_falls():
    result = replanned(valley(), 12, {"event": "demand_changed", "site": "A", "quantity": 1})
    assert result.routes[0].stops[0].delivered == {"goods": 4}


def test_a_rise_allows_one_more_stop_where_deliveries_may_not_be_split():
    case = valley(settings={"split_deliveries": False, "shortfall": False})
    result = replanned(case, 12, {"event": "demand_changed", "site": "A", "quantity": 6})
    assert [site for _, site, _ in visits(result)].count("A") == 2 and not result.unmet


def test_a_delay_may_outlast_the_shift_only_to_finish_the_trip():
    case = valley(vehicles=[TRUCK | {"shift": 60}])
    more = {"event": "demand_changed", "site": "A", "quantity": 5}
    result = replanned(case, 12, road("slowed", "B", "C", slowdown=2), more)
    assert [route.back for route in result.routes] == [80]
    assert [(line.site, line.quantity) for line in result.unmet] == [("A", 1)]


def test_on_open_ground_a_truck_turns_where_it_is():
    case = emlrp.Instance.from_tables(
        depots=[{"id": "D", "x": 0, "y": 0}],
        sites=[{"id": "A", "x": 10, "y": 0, "demand": 2}],
        vehicles=[TRUCK],
    )
    events = [
        {"event": "demand_changed", "site": "A", "quantity": 0},
        {"event": "site_added", "site": "N", "x": 4, "y": 3, "quantity": 2},
    ]
    result = replanned(case, 4, *events, plan=Plan(("D",), (trip("truck-1", "D", A=2),)))
    assert visits(result) == [("truck-1", "N", 7)] and result.routes[0].back == 12


@pytest.mark.parametrize(
    ("routes", "rule"),
    [
        ([trip("truck-1", "West", B=3, A=4, C=2)], "done"),
        ([trip("truck-1", "West", A=3, B=3, C=2)], "done"),
        ([trip("truck-1", "West", A=4, B=4, C=2)], "on_board"),
        ([*ONE_TRIP.routes, trip("truck-2", "West", B=1)], "broken"),
        ([*ONE_TRIP.routes, trip("truck-1", "East", B=1)], "home_depot"),
    ],
)
def test_the_check_holds_an_edited_plan_to_its_history(routes, rule):
    events = [
        {"event": "vehicle_broken", "vehicle": "truck-2"},
        {"event": "demand_changed", "site": "B", "quantity": 4},
    ]
    edited = replace(replanned(valley(), 12, *events).plan, routes=tuple(routes))
    assert rule in [violation.rule for violation in emlrp.check(valley(), edited).violations]


def test_every_fault_in_the_events_is_told_at_once():
    events = [
        {"event": "flood"},
        road("closed", "A", "C"),
        road("slowed", "A", "B"),
        {"event": "depot_failed", "depot": "Wset"},
        {"event": "vehicle_broken", "vehicle": "truck-9"},
        {"event": "demand_changed", "site": "A"},
        {"event": "site_added", "site": "B", "quantity": -1},
        {"event": "depot_failed", "depot": "East", "site": "A"},
    ]
    with pytest.raises(InputError) as caught:
        emlrp.replan(valley(), ONE_TRIP, 5, events)
    assert {f"events, row {n}" for n in range(1, 9)} == {p[:13] for p in caught.value.problems}


def test_a_new_site_without_a_place_is_blamed_on_its_row():
    with pytest.raises(InputError, match=r"events, row 1.*has no place"):
        emlrp.replan(valley(), ONE_TRIP, 5, [{"event": "site_added", "site": "N", "quantity": 1}])


def test_time_does_not_run_backwards():
    first = replanned(valley(), 14, road("closed", "A", "B"))
    with pytest.raises(InputError, match="from 14 on"):
        emlrp.replan(valley(), first.plan, 10, [road("reopened", "A", "B")])


def test_one_breakdown_leaves_most_drivers_alone():
    case = emlrp.generate(100, 5)
    before = emlrp.Model(case).solve("ga", iterations=20_000, threads=1)
    event = {"event": "vehicle_broken", "vehicle": before.routes[0].vehicle}
    result = replanned(case, 5, event, plan=before.plan)
    assert not result.unmet
    assert sum(change.kind == "vehicle" for change in result.changes) <= len(before.routes) / 3
