"""Seeded days with three rounds of random events."""

from dataclasses import replace

import numpy as np
import pytest
from random_days import done_by, random_case, random_event

import emlrp


@pytest.mark.parametrize("seed", range(12))
def test_the_past_stays_and_every_plan_reads_back(seed, tmp_path):
    random = np.random.default_rng(seed)
    model = emlrp.Model(random_case(random), random.choice(["cost", "cost", "arrival", "latest"]))
    result, minute = model.solve("ga", iterations=500, threads=1), 0.0
    for turn in range(3):
        minute += random.choice([0, 3.5, 17.25, 41.5])
        events = [random_event(random, result, f"N{turn}{n}") for n in range(3)]
        events = list({event.get("site", n): event for n, event in enumerate(events)}.values())
        before = result
        result = emlrp.replan(model, before, minute, events, iterations=500, threads=1)
        assert "repair" not in [stage["method"] for stage in result.stats["stages"]]
        if minute:
            assert done_by(result, minute - 1e-9) == done_by(before, minute - 1e-9)
        for name in ("plan.json", "plan.xlsx"):
            result.save(tmp_path / name)
            verdict = emlrp.check(model, emlrp.read_plan(tmp_path / name, model.case))
            assert verdict.violations == () and verdict.cost == pytest.approx(result.cost)
        result.save(tmp_path / "plan.html")
        for trip in result.checked.ledger.trips:
            assert sum(s.km for way in trip.ways for s in way.steps) == pytest.approx(trip.distance)


@pytest.mark.parametrize("seed", range(12))
def test_cutting_a_day_at_any_minute_moves_nothing(seed):
    """The event changes nothing, so every vehicle must go on exactly as it would have."""
    random = np.random.default_rng(seed)
    case = random_case(random)
    first = emlrp.Model(case).solve("ga", iterations=300, threads=1)
    same = ({"event": "demand_changed", "site": "P4", "priority": 1},)
    minutes = np.sort(random.uniform(0, first.latest, 3))
    revisions = tuple(emlrp.plan.Revision(at, same, first.open, first.routes) for at in minutes)
    verdict = emlrp.check(case, replace(first.plan, revisions=revisions))
    assert verdict.ok and verdict.cost == pytest.approx(first.cost)
    assert verdict.total_arrival == pytest.approx(first.total_arrival)
