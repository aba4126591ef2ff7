"""Seeded days under mixtures of the clock's rules."""

from dataclasses import replace

import numpy as np
import pytest
from random_days import done_by, mixture, random_event

import emlrp


def times(verdict):
    return sorted(
        (trip.vehicle, trip.departure, *trip.arrivals, trip.back, trip.places[-1])
        for trip in verdict.ledger.real_trips
    )


def assert_same_times(one, other):
    for mine, theirs in zip(times(one), times(other), strict=True):
        assert mine[0] == theirs[0] and mine[1:] == pytest.approx(theirs[1:])


SEEDS = range(14, 42)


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
