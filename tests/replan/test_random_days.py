"""Seeded days with three rounds of random events."""

from dataclasses import replace

import numpy as np
import pytest

import emlrp
from emlrp.instance.events import KINDS


def random_case(random):
    places = [f"P{n}" for n in range(9)]
    x, y = random.uniform(0, 40, (2, 9)).round(1)
    axes = ("x", "y") if random.random() < 0.7 else ("lon", "lat")
    x, y = (x, y) if axes[0] == "x" else (x / 100, y / 100)
    pairs = [(a, b) for a in range(9) for b in range(a) if a == b + 1 or random.random() < 0.2]
    every = [(a, b) for a in range(9) for b in range(a)]
    links = {
        name: [
            {"from": places[a], "to": places[b], "distance": random.integers(4, 25)}
            | ({"risk": random.uniform(0, 0.2)} if name == "roads" else {})
            for a, b in p
        ]
        for name, p in (("roads", pairs), ("travel", every))
    }
    kind = random.choice(["roads", "roads", "travel", "straight"])
    if kind == "travel" and axes[0] == "lon":  # random legs would contradict real coordinates
        axes, x, y = ("x", "y"), 100 * x, 100 * y
    grain = random.choice([1, 0.1])
    return emlrp.Instance.from_tables(
        depots={"id": places[:3], axes[0]: x[:3], axes[1]: y[:3], "open_cost": 20}
        | {"load_time": random.choice([0, 10]), "capacity": random.choice([40, 500])},
        sites={"id": places[3:], axes[0]: x[3:], axes[1]: y[3:], "service_time": 5}
        | {"earliest": random.choice([0, 0, 40], 6), "latest": random.choice([150, 900], 6)},
        demand=[
            {"site": site, "item": item, "quantity": round(random.integers(1, 8) * grain, 1)}
            for site in places[3:]
            for item in ("food", "water")
        ],
        vehicles={"id": ["truck", "van"], "capacity": [18 * grain, 9 * grain], "count": [2, 2]}
        | {"fixed_cost": 15, "shift": random.choice([200, 900]), "trips": random.choice([2, 9])},
        settings={"split_deliveries": random.random() < 0.7}
        | random.choice([{}, {}, {"risk_cost": 80}, {"max_route_segments": 5}]),
        **({kind: links[kind]} if kind in links else {}),
    )


def random_event(random, result, name):
    instance, kind = result.instance, random.choice(list(KINDS))
    links = instance.roads or instance.legs
    event = {"event": kind}
    if kind.startswith("road") and links:
        road = random.integers(len(links))
        if kind == "road_slowed":
            event = {"event": "road_reopened", "slowdown": 3}
        return event | {"from": links.nodes[links.tail[road]], "to": links.nodes[links.head[road]]}
    if kind == "depot_failed":
        return event | {"depot": random.choice(instance.depots.ids)}
    if kind == "vehicle_broken":
        return event | {"vehicle": f"{random.choice(['truck', 'van'])}-1"}
    if kind == "vehicle_late":
        return event | {"vehicle": f"{random.choice(['truck', 'van'])}-2", "delay": 25}
    need = {"item": "water", "quantity": random.integers(0, 9)}
    if kind == "site_added":
        place = dict(zip(("lon", "lat") if instance.geographic else "xy", instance.coordinates[4]))
        return event | need | {"site": name} | ({"node": "P4"} if links else place)
    return {"event": "demand_changed", "site": random.choice(instance.sites.ids), **need}


def done_by(result, minute):
    stops = ((r.vehicle, s) for r in result.routes for s in r.stops if s.arrival <= minute)
    return sorted((name, s.site, s.arrival, sorted(s.delivered.items())) for name, s in stops)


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
