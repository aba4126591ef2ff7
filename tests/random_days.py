"""Seeded small cases and events, for tests of replanning."""

import numpy as np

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


RULES = {
    "hours": {"settings": {"hours": "06:00-07:00; 07:30-10:00; 11:00-15:00"}},
    "same_day": {"settings": {"hours": "06:00-08:00"}, "vehicles": {"overnight": False}},
    "late": {"vehicles": {"available_from": 20}},
    "duty": {"vehicles": {"duty": 150}},
    "range": {"vehicles": {"range": 80}},
    "unloading": {"vehicles": {"unload_rate": 30}},
    "hire": {"vehicles": {"cost_per_hour": 20}},
    "reloads": {"vehicles": {"reloads": "any", "count": 2, "fixed_cost": 200}},
    "depot": {"vehicles": {"ends": "depot"}},
    "anywhere": {"vehicles": {"ends": "anywhere"}},
    "depot_hours": {"depots": {"opens": 5, "closes": 120}},
    "release": {"sites": {"release": 30}},
    "pickups": {"sites": {"pickup": 0.7}},
    "stock": {},
}


def clock_case(random, rules):
    case = random_case(random)
    tables = {name: case.tables[name].records() for name in ("depots", "sites", "vehicles")}
    tables["settings"] = {"start": "06:00"}
    for rule in rules:
        for name, cells in RULES[rule].items():
            if name == "settings":
                tables[name] |= cells
            else:
                for number, row in enumerate(tables[name]):
                    row |= cells if number == 0 or random.random() < 0.6 else {}
    if "stock" in rules:
        share = case.sites.demand.sum(axis=0) / 4
        tables["stock"] = [
            {"depot": depot, "item": item, "quantity": round(amount, 1), "available_from": minute}
            for depot in case.depots.ids
            for item, amount in zip(case.items.ids, share)
            for minute in (0, 45)
        ]
    return case.with_tables(**tables)


def mixture(seed):
    random, names = np.random.default_rng(seed), list(RULES)
    others = random.choice(names, seed // len(names) % 3 * 3)
    return random, clock_case(random, [names[seed % len(names)], *others])


def week_case(seed):
    """Three days, with a need of each kind, late stock, and a mixture of the clock's rules."""
    random = np.random.default_rng(seed)
    rules = [name for name in RULES if name not in ("hours", "same_day", "stock", "depot_hours")]
    case = clock_case(random, random.choice(rules, seed % 3))
    sites = [row | {"people": 3, "latest": None} for row in case.tables["sites"].records()]
    rate = 1 if case.items.whole.all() else 0.1
    stock = [
        {"depot": depot, "item": item, "quantity": 20 * rate, "day": day}
        for depot, day in (("P0", 1), ("P0", 3), ("P1", 2))
        for item in ("food", "water")
    ]
    return random, case.with_tables(
        settings={"days": 3, "hours": "06:00-07:30" if seed % 2 else "06:00-07:00; 08:00-12:00"},
        sites=sites,
        stock=stock,
        items=[{"id": "food"}, {"id": "water", "per_person_day": rate, "ahead": 1}],
        demand=[row for row in case.tables["demand"].records() if row["item"] == "food"],
    )
