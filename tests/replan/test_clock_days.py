"""Seeded days under mixtures of the clock's rules."""

from dataclasses import replace

import numpy as np
import pytest
from random_days import done_by, mixture, random_event

import emlrp
from emlrp import Route, Stop


def times(verdict):
    return sorted(
        (trip.vehicle, trip.departure, *trip.arrivals, trip.back, trip.places[-1])
        for trip in verdict.ledger.real_trips
    )


def assert_same_times(one, other):
    for mine, theirs in zip(times(one), times(other), strict=True):
        assert mine[0] == theirs[0] and mine[1:] == pytest.approx(theirs[1:])


SEEDS = range(28, 42)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_past_stays_and_every_plan_reads_back(seed, tmp_path):
    random, case = mixture(seed)
    model = emlrp.Model(case, random.choice(["cost", "cost", "arrival"]))
    result, minute = model.solve("ga", iterations=400, threads=1, advice=False), 0.0
    for turn in range(3):
        minute += random.choice([3.5, 17.25, 41.5, 65.5])
        events = [random_event(random, result, f"N{turn}{n}") for n in range(2)]
        events = list({event.get("site", n): event for n, event in enumerate(events)}.values())
        before = result
        result = emlrp.replan(model, before, minute, events, iterations=300, threads=1)
        assert done_by(result, minute - 1e-9) == done_by(before, minute - 1e-9)
        verdict = emlrp.check(model, emlrp.read_plan(result.to_dict(), model.case))
        assert verdict.violations == () and verdict.cost == pytest.approx(result.cost)
        assert_same_times(verdict, result.checked)
    result.save(tmp_path / "plan.html")
    result.save(tmp_path / "plan.xlsx")
    assert emlrp.check(model, emlrp.read_plan(tmp_path / "plan.xlsx", model.case)).violations == ()


@pytest.mark.parametrize("seed", SEEDS)
def test_an_event_that_changes_nothing_moves_nothing(seed):
    """The checker of ordinary plans gives the times that a replanned day must keep."""
    random, case = mixture(seed)
    first = emlrp.Model(case).solve("ga", iterations=400, threads=1, advice=False)
    same = ({"event": "demand_changed", "site": "P4", "priority": 1},)
    minutes = np.sort(random.uniform(0, first.latest, 3))
    revisions = tuple(emlrp.plan.Revision(at, same, first.open, first.routes) for at in minutes)
    verdict = emlrp.check(case, replace(first.plan, revisions=revisions))
    assert verdict.violations == () and verdict.cost == pytest.approx(first.cost)
    assert_same_times(verdict, first.checked)
    replanned = emlrp.replan(case, first, minutes[1], same, iterations=100, threads=1)
    assert_same_times(replanned.checked, first.checked)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_kept_vehicle_keeps_its_times(seed):
    model = emlrp.Model(mixture(seed)[1])
    first = model.solve("ga", iterations=30, threads=1, advice=False)
    for name in [route.vehicle for route in first.routes[:1]]:
        again = model.solve("ga", start=first, keep=name, iterations=400, threads=1, advice=False)
        kept, now = ([r for r in each.routes if r.vehicle == name] for each in (first, again))
        assert [(r.stops, r.end) for r in now] == [(r.stops, r.end) for r in kept]


def helicopter_case(hours="06:00-18:00", pickup=0, **helicopter):
    """It flies a km a minute, to A at 20 km and on to B at 40."""
    return emlrp.Instance(
        depots=[{"id": "Hub", "x": 0, "y": 0}],
        sites=[
            {"id": "A", "x": 20, "y": 0, "demand": 2, "pickup": pickup},
            {"id": "B", "x": 40, "y": 0, "demand": 2, "pickup": 1},
        ],
        vehicles=[
            {"id": "heli", "capacity": 10, "count": 1, "mode": "air", "trips": 1} | helicopter
        ],
        settings={"start": "06:00", "hours": hours},
    )


def flown(case, at, event, pickup=0):
    stops = Stop("A", {"goods": 2}, collected=pickup), Stop("B", {"goods": 2}, collected=1)
    plan = emlrp.Plan(("Hub",), (Route("heli-1", "Hub", stops),))
    return emlrp.replan(case, plan, at, [event], iterations=500, threads=1)


@pytest.mark.parametrize(
    ("limits", "served"),
    [
        ({"range": 100}, "ABC"),
        ({"range": 99}, "AB"),
        ({"duty": 100}, "ABC"),
        ({"duty": 99}, "AB"),
        ({"hours": "06:00-07:40; 09:00-18:00"}, "ABC"),
        ({"hours": "06:00-07:39; 09:00-18:00"}, "AB"),
    ],
)
def test_the_km_and_minutes_so_far_count_against_the_limits(limits, served):
    new = {"event": "site_added", "site": "C", "x": 50, "y": 0, "item": "pickup", "quantity": 3}
    (route,) = flown(helicopter_case(**limits), "06:30", new).routes
    assert "".join(sorted(stop.site for stop in route.stops)) == served


def test_what_is_on_board_limits_further_pickups():
    more = {"event": "demand_changed", "site": "B", "item": "pickup", "quantity": 9}
    result = flown(helicopter_case(pickup=6), "06:30", more, pickup=6)
    assert [stop.collected for stop in result.routes[0].stops] == [6, 4]
    assert "06:40  Collect a weight of 4 from B" in str(result)


def test_a_delayed_aircraft_drops_the_stop_that_would_pass_its_period():
    late = {"event": "vehicle_late", "vehicle": "heli-1", "delay": 30}
    result = flown(helicopter_case("06:00-07:40; 09:00-18:00"), "06:30", late)
    assert [(len(route.stops), route.back) for route in result.routes] == [(1, 90)]
