"""Replanning several days, from what really happened."""

from dataclasses import replace

import numpy as np
import pytest
from random_days import random_event, week_case

import emlrp
from emlrp import Plan, Route, Stop
from emlrp.errors import InputError


def case(hours="06:00-18:00", ahead=0, **tables):
    """Ash is an hour from the hub by the bridge, and two by the ford. It needs 10 water a day."""
    given = {
        "depots": [{"id": "Hub", "x": 0, "y": 0}],
        "sites": [{"id": "Ash", "x": 60, "y": 0, "people": 10}],
        "roads": [
            {"from": a, "to": b, "distance": km}
            for a, b, km in (("Hub", "Ash", 60), ("Hub", "Ford", 60), ("Ford", "Ash", 60))
        ],
        "vehicles": [{"id": "truck", "capacity": 30, "count": 2, "fixed_cost": 5}],
        "items": [{"id": "water", "per_person_day": 1, "ahead": ahead}],
        "stock": [{"depot": "Hub", "quantity": 30}],
        "settings": {"start": "06:00", "hours": hours, "days": 3},
    }
    return emlrp.Instance(**given | tables)


def trips(*quantities):
    stops = (Stop("Ash", {"water": quantity}) for quantity in quantities)
    routes = (Route("truck-1", "Hub", (stop,), day=day) for day, stop in enumerate(stops, 1))
    return Plan(("Hub",), tuple(routes))


def replanned(instance, plan, at, *events, **options):
    result = emlrp.replan(instance, plan, at, events, iterations=1500, threads=1, **options)
    verdict = emlrp.check(instance, emlrp.read_plan(result.to_dict(), instance))
    assert verdict.violations == ()
    assert (verdict.cost, verdict.deprivation) == pytest.approx((result.cost, result.deprivation))
    return result


def by_day(result, site=0):
    return result.checked.ledger.delivered[:, site, 0].tolist()


def test_rations_that_did_not_arrive_are_back_in_stock_and_sent_again():
    report = {"event": "delivery_made", "site": "Ash", "quantity": 4}
    result = replanned(case(ahead=2), trips(30), "day 1 19:00", report)
    assert by_day(result)[0] == 4 and sum(by_day(result)) == 24
    assert [(line.day, line.quantity) for line in result.unmet] == [(1, 6)]
    assert result.checked.ledger.stock[:, 0, 0][[0, 2]].tolist() == [26, 6]
    assert "At 19:00: Ash got 4." in str(result)


def test_a_count_of_stock_replaces_the_books_and_what_is_left_is_rationed():
    count = {"event": "stock_counted", "depot": "Hub", "quantity": 10}
    first = replanned(case(), trips(10, 10, 10), "day 1 19:00", count)
    assert by_day(first) == [10, 5, 5]
    assert first.changes[-1].text == "gets 5 water less on day 2; gets 5 water less on day 3"
    again = replanned(case(), first, "day 1 20:00", count | {"quantity": 20})
    assert by_day(again) == [10, 10, 10]


def test_a_road_that_closes_leaves_the_past_alone():
    closure = {"event": "road_closed", "from": "Hub", "to": "Ash"}
    result = replanned(case(), trips(10, 10, 10), "day 1 19:00", closure)
    assert [route.distance for route in result.routes] == [120, 240, 240]
    assert [len(route.stops[0].path) for route in result.routes] == [2, 3, 3]


def test_a_truck_that_spends_the_night_on_a_road_that_closes_turns_back():
    """It has driven 40 of 60 km. Then it takes 40 minutes back, and 120 by the ford."""
    needs = {"demand": [{"site": "Ash", "quantity": 10}], "items": [{"id": "water"}]}
    instance = case("06:00-10:00", **needs)
    plan = Plan(("Hub",), (replace(trips(10).routes[0], departure=200),))
    closure = {"event": "road_closed", "from": "Hub", "to": "Ash"}
    (route,) = replanned(instance, plan, "day 1 19:00", closure).routes
    assert (route.stops[0].arrival, route.distance) == (1440 + 160, 80 + 240)


def test_a_spare_truck_takes_over_and_the_broken_one_loses_its_load():
    breakdown = {"event": "vehicle_broken", "vehicle": "truck-1"}
    plenty = case(stock=[{"depot": "Hub", "quantity": 40}])
    result = replanned(plenty, trips(10, 10, 10), "day 2 06:30", breakdown)
    assert [route.vehicle for route in result.routes] == ["truck-1", "truck-2", "truck-2"]
    assert by_day(result) == [10, 10, 10] and result.checked.ledger.stock[-1, 0, 0] == 0
    assert result.changes[0].text == "has broken down with 10 water on board"


def test_new_people_and_new_sites_need_water_from_the_next_morning():
    plenty = case(stock=[{"depot": "Hub", "quantity": 100}])
    grown = {"event": "demand_changed", "site": "Ash", "people": 15}
    new = {"event": "site_added", "site": "Camp", "node": "Ford", "people": 4, "day": 3}
    result = replanned(plenty, trips(10, 10, 10), "day 1 19:00", grown, new)
    assert (by_day(result), by_day(result, 1), result.deprivation) == ([10, 15, 15], [0, 0, 4], 0)
    kept = replanned(plenty, trips(10, 10, 10), "day 1 19:00", grown, keep="truck-1")
    own = [r.stops[0].delivered["water"] for r in kept.routes if r.vehicle == "truck-1"]
    assert own == [10, 10, 10] and by_day(kept) == [10, 15, 15]


def test_planned_stops_bring_more_before_any_trip_is_added():
    grown = {"event": "demand_changed", "site": "Ash", "people": 16}
    result = replanned(
        case(stock=[{"depot": "Hub", "quantity": 42}]), trips(10, 10, 10), "day 1 19:00", grown
    )
    assert by_day(result) == [10, 16, 16] and result.cost == 3 * 125
    assert [stage["method"] for stage in result.stats["stages"]] == ["greedy"]


def test_a_new_sites_hours_hold_on_every_day():
    plenty = case(stock=[{"depot": "Hub", "quantity": 100}])
    new = {"event": "site_added", "site": "Camp", "node": "Ford", "people": 4}
    result = replanned(
        plenty, trips(10, 10, 10), "day 1 19:00", new | {"earliest": "15:00", "latest": "16:00"}
    )
    arrivals = [s.arrival % 1440 for r in result.routes for s in r.stops if s.site == "Camp"]
    assert by_day(result, 1) == [0, 4, 4] and all(540 <= minute <= 600 for minute in arrivals)


def test_the_past_cannot_be_edited():
    count = {"event": "stock_counted", "depot": "Hub", "quantity": 20}
    plan = replanned(case(), trips(10, 10, 10), "day 1 19:00", count).plan
    edited = replace(plan, routes=(*trips(9).routes, *plan.routes[1:]))
    assert [each.rule for each in emlrp.check(case(), edited).violations] == ["done"]
    early = replace(plan, routes=(*plan.routes, replace(trips(1).routes[0], vehicle="truck-2")))
    assert "day" in [each.rule for each in emlrp.check(case(), early).violations]


def test_faulty_reports_are_all_named():
    events = [
        {"event": "delivery_made", "site": "Ash", "quantity": 1, "day": 2},
        {"event": "demand_changed", "site": "Ash", "quantity": 1, "day": 9},
        {"event": "stock_counted", "depot": "Nowhere", "quantity": 1},
    ]
    with pytest.raises(InputError) as error:
        emlrp.replan(case(), trips(10), "day 1 19:00", events)
    assert all(x in str(error.value) for x in ("has not begun", "after the last day", "Nowhere"))
    with pytest.raises(InputError, match="at needs its day"):
        emlrp.replan(case(), trips(10), "19:00", events)
    tiny = emlrp.read("tiny")
    with pytest.raises(InputError, match="needs a case with the setting days"):
        emlrp.replan(tiny, emlrp.Model(tiny).solve("ga", iterations=50), 5, events[2:])


def stops_by(result, minute):
    stops = ((route.vehicle, stop) for route in result.routes for stop in route.stops)
    return sorted((name, s.site, s.arrival) for name, s in stops if s.arrival < minute)


@pytest.mark.parametrize("seed", range(8))
def test_seeded_weeks_keep_their_past_and_read_back(seed):
    random, instance = week_case(seed)
    first = result = emlrp.Model(instance).solve("ga", iterations=600, threads=1)
    same = {"event": "demand_changed", "site": "P4", "priority": 1}
    quiet = replanned(instance, first, random.uniform(0, 3000), same)
    assert not quiet.changes and quiet.cost == pytest.approx(first.cost)
    assert stops_by(quiet, np.inf) == stops_by(first, np.inf)
    for turn, minute in enumerate(np.cumsum(random.choice([20.5, 47, 700, 1400], 3))):
        reports = [
            {"event": "stock_counted", "depot": "P0", "item": "food", "quantity": 2},
            {"event": "delivery_made", "site": "P8", "quantity": 0},
        ]
        events = [random_event(random, result, f"N{turn}"), reports[random.integers(2)]]
        before, result = result, replanned(instance, result, minute, *events)
        assert stops_by(result, minute) == stops_by(before, minute)


def test_a_driver_gets_new_orders_for_the_days_that_change():
    extra = {"event": "demand_changed", "site": "Ash", "quantity": 5, "day": 3}
    result = replanned(case(), trips(10, 10, 10), "day 1 19:00", extra)
    (orders,) = result.to_dict()["orders"]
    assert [tuple(line.values()) for line in orders["new"]] == [
        (3, 2880, "load", "Hub", "5 water", ""),
        (3, 2940, "deliver", "Ash", "5 water", "was 10 water"),
        (3, 3000, "return", "Hub", "", ""),
    ]
    assert [line["goods"] for line in orders["old"]] == ["10 water", "10 water", ""]
    assert "New orders for truck-1" in str(result)


def test_orders_for_a_trip_under_way_leave_out_its_loading():
    less = {"event": "demand_changed", "site": "Ash", "quantity": 4, "day": 3}
    result = replanned(case(), trips(10, 10, 10), "day 3 06:30", less)
    (orders,) = result.to_dict()["orders"]
    assert [(line["action"], line["goods"], line["remark"]) for line in orders["new"]] == [
        ("deliver", "4 water", "was 10 water"),
        ("return", "", "with 6 water on board"),
    ]
