"""Seeded random cases, invented for tests, that mix every rule and are small enough to prove."""

import random
from collections import Counter
from itertools import permutations

import emlrp

OBJECTIVES = ("cost", "arrival", "latest", "cost + 0.5*arrival", "2*latest + cost")


def classic_tables(seed, sites=5, depots=2, most=9):
    """One item, one visit for each site, no shortfall."""
    draw = random.Random(seed)
    demands = [draw.randint(1, most) for _ in range(sites)]
    total = sum(demands)
    return {
        "depots": [
            _place(draw, f"D{k + 1}")
            | {
                "open_cost": draw.randint(0, 40),
                "capacity": draw.randint(total * 2 // 3, 2 * total),
            }
            for k in range(depots)
        ],
        "sites": [_place(draw, f"S{k + 1}") | {"demand": q} for k, q in enumerate(demands)],
        "vehicles": [
            {"id": "truck", "capacity": draw.randint(most + 1, 3 * most - 2), "trips": 1}
            | {"count": draw.randint(2, sites + 1), "fixed_cost": draw.randint(0, 15)}
        ],
        "settings": {"split_deliveries": False, "shortfall": False},
    }


def mixed_tables(seed, sites=3, most=3, split=None, whole=True):
    """Each rule is present or not by chance. A site needs up to `most` units of an item."""
    draw = random.Random(seed)

    def some(chance=0.25, **columns):
        return {name: value for name, value in columns.items() if draw.random() < chance}

    items = ["water", "tents"][: draw.choice((1, 1, 2))]
    depots = ["A", "B"][: draw.choice((1, 2, 2))]
    fleet = ["truck", "van"][: draw.choice((1, 1, 2))]
    names = [f"S{k + 1}" for k in range(sites)]
    unit = 1 if whole else 0.7
    tables = {
        "items": [
            {"id": item} | some(weight=draw.randint(1, 2), volume=draw.randint(1, 2))
            | some(0.15, shortage_cost=draw.randint(5, 40))
            for item in items
        ],
        "depots": [
            _place(draw, depot) | some(0.6, open_cost=draw.randint(1, 30))
            | some(capacity=draw.randint(2, sites * most), load_time=draw.randint(1, 9))
            | some(0.12, status=draw.choice(("open", "closed") if k else ("open",)))
            for k, depot in enumerate(depots)
        ],
        "sites": [
            _place(draw, name) | some(priority=2, service_time=draw.randint(1, 9))
            | some(0.12, earliest=draw.randint(5, 25), latest=draw.randint(25, 70))
            | some(0.1, vehicles=draw.choice(fleet))
            for name in names
        ],
        "vehicles": [
            {"id": kind, "capacity": draw.randint(most, 3 * most)}
            | some(0.55, count=draw.randint(1, 2), fixed_cost=draw.randint(1, 20))
            | some(trips=draw.randint(1, 2), shift=draw.randint(40, 130), speed=40, cost_per_km=2)
            | some(0.15, volume=draw.randint(2, 2 * most), depot=draw.choice(depots))
            | some(0.15, items=draw.choice(items))
            for kind in fleet
        ],
        "demand": [
            {"site": name, "item": item, "quantity": round(unit * draw.randint(1, most), 1)}
            for name in names
            for item in ([draw.choice(items)] if draw.random() < 0.7 else items)
        ],
        "settings": {
            "split_deliveries": draw.random() < 0.5 if split is None else split,
            "shortfall": draw.random() < 0.7,
        }
        | some(0.1, max_depots=1, budget=draw.randint(10, 40)),
    }  # fmt: skip
    if any("shortage_cost" in item for item in tables["items"]):
        tables["items"] = [{"shortage_cost": "inf"} | item for item in tables["items"]]
    if draw.random() < 0.25:
        tables["stock"] = [
            {"depot": depot, "item": item, "quantity": draw.randint(0, 2 * most)}
            for depot in depots
            for item in items
        ]
    return tables


def with_controls(tables, seed):
    """The tables with few vehicles, and some of the controls on shortage."""
    draw = random.Random(seed + 10**7)
    controls = {
        "min_share": draw.choice((0.2, 0.5, 0.7)),
        "min_drop": draw.choice((1.5, 2, 3)),
        "max_cost": draw.randint(25, 130),
    }
    settings = {name: value for name, value in controls.items() if draw.random() < 0.55}
    settings |= {"shortfall": draw.random() < 0.9, "split_deliveries": draw.random() < 0.7}
    settings |= {"shortage": "weight"} if draw.random() < 0.2 else {}
    people = draw.random() < 0.4
    return tables | {
        "items": [item | {"priority": draw.choice((1, 1, 4))} for item in tables["items"]],
        "sites": [s | ({"people": draw.randint(1, 50)} if people else {}) for s in tables["sites"]],
        "vehicles": [
            row | {"capacity": draw.randint(2, 5), "count": draw.randint(1, 2)}
            | {"trips": draw.randint(1, 3)}
            for row in tables["vehicles"]
        ],
        "settings": tables["settings"] | settings,
    }  # fmt: skip


def scarce_model(seed, objective=None, **sizes):
    """A mixed case with few vehicles, random controls on shortage and a random objective."""
    tables = with_controls(mixed_tables(seed, **sizes), seed)
    objective = objective or random.Random(-seed).choice(("cost", "cost", *OBJECTIVES))
    model = emlrp.Model(emlrp.Instance.from_tables(f"scarce-{seed}", **tables), objective)
    return with_constraints(model, seed + 10**6, 1)


CLOCK_RULES = (
    "hours", "same_day", "aircraft", "available_from", "duty", "range", "unload_rate",
    "cost_per_hour", "reloads", "ends_depot", "ends_anywhere", "opens", "closes", "late_stock",
    "release", "pickup",
)  # fmt: skip


def clock_tables(seed, rules, sites=3, units=5):
    """A case with these `CLOCK_RULES`, whose times are all multiples of 10 minutes."""
    draw = random.Random(seed)

    def some(chance=0.25, **columns):
        return {name: value for name, value in columns.items() if draw.random() < chance}

    def ruled(rule, always, **columns):
        return columns if rule in rules and (always or draw.random() < 0.5) else {}

    def minutes(least, most):
        return draw.randrange(least, most + 1, 10)

    far = draw.random() < 0.7 or {"reloads", "ends_depot"} & set(rules)
    depots, names = ["A", "B"][: 1 + bool(far)], [f"S{k + 1}" for k in range(sites)]
    has_hours = bool({"hours", "same_day", "aircraft"} & set(rules))
    on_a_line = "aircraft" in rules  # they ignore a travel table
    grid = [(x, y) for x in range(0, 70 if on_a_line else 40, 10) for y in (0, 10, 20)]
    spots = draw.sample([spot for spot in grid if not (on_a_line and spot[1])], len(depots) + sites)
    places = {name: {"id": name, "x": x, "y": y} for name, (x, y) in zip(depots + names, spots)}
    items = ["water", "tents"][: draw.choice((1, 1, 1, 2))]
    pickups = draw.choices(names, k=draw.randint(2, 3) * ("pickup" in rules))
    wanted = [*names, *draw.choices(names, k=units)][: units - len(pickups) + bool(pickups)]
    demand = Counter((name, draw.choice(items)) for name in wanted)
    tables = {
        "items": [{"id": item} | some(0.15, weight=2) for item in items],
        "depots": [
            places[depot] | some(0.6, open_cost=draw.randint(1, 30))
            | some(0.2, load_time=10, capacity=draw.randint(2, 6))
            | ruled("opens", not k, opens=minutes(10, 80))
            | ruled("closes", not k, closes=minutes(40, 70) + (130 if "opens" in rules else 0))
            for k, depot in enumerate(depots)
        ],
        "sites": [
            places[name] | some(priority=2, service_time=10)
            | some(earliest=minutes(20, 90), latest=minutes(100, 170) + 60 * has_hours)
            | ruled("release", not k, release=minutes(10, 90))
            | ruled("pickup", True, pickup=pickups.count(name))
            for k, name in enumerate(names)
        ],
        "vehicles": [
            {"id": kind, "capacity": draw.randint(2, 4)}
            | some(0.7, count=draw.choice((1, 1, 2))) | some(0.5, fixed_cost=draw.randint(1, 40))
            | some(trips=draw.randint(1, 3), shift=minutes(100, 240), depot=draw.choice(depots))
            | ruled("same_day", not k, overnight=False)
            | ruled("aircraft", not k, mode="air")
            | ruled("available_from", not k, available_from=minutes(10, 70))
            | ruled("duty", not k, duty=minutes(50, 140))
            | ruled("range", not k, range=minutes(40, 90))
            | ruled("unload_rate", not k, unload_rate=6)
            | ruled("cost_per_hour", not k, cost_per_hour=draw.choice((20, 60, 120)))
            | ruled("reloads", not k, reloads="any")
            | ruled("ends_depot", not k, ends="depot")
            | ruled("ends_anywhere", not k, ends="anywhere")
            for k, kind in enumerate(["truck", "van"][: draw.choice((1, 1, 1, 2))])
        ],
        "demand": [{"site": s, "item": item, "quantity": q} for (s, item), q in demand.items()],
        "settings": {"split_deliveries": draw.random() < 0.6, "shortfall": draw.random() < 0.85}
        | some(0.1, min_share=0.5, min_drop=2, max_cost=draw.randint(60, 200), shortage="weight")
        | some(0.1, shortage_cost=draw.randint(20, 80)),
    }  # fmt: skip
    if has_hours:
        tables["settings"]["start"] = draw.choice(("07:30", "08:00", "08:20"))
        tables["settings"]["hours"] = "08:00-09:00; 10:00-11:20"
    if not on_a_line:
        tables["travel"] = [
            {
                "from": a["id"],
                "to": b["id"],
                "distance": abs(a["x"] - b["x"]) + abs(a["y"] - b["y"]),
            }
            for a, b in permutations(places.values(), 2)
        ]
    if "late_stock" in rules:
        tables["stock"] = [
            {"depot": depot, "item": item, "quantity": draw.randint(0, 3), "available_from": time}
            for depot in depots
            for item in items
            for time in (0, draw.choice((40, 90)))
        ]
    return tables


def clock_model(seed, rules=None, **sizes):
    """A case with these rules, or else a random mixture of them, and a random objective."""
    draw = random.Random(-seed)
    rules = rules or draw.sample(CLOCK_RULES, draw.randint(2, 5))
    case = emlrp.Instance.from_tables(f"clock-{seed}", **clock_tables(seed, rules, **sizes))
    model = emlrp.Model(case, draw.choice(("cost", "cost", *OBJECTIVES)))
    return with_constraints(model, seed + 10**6, int(draw.random() < 0.4))


def with_constraints(model, seed, most=2):
    """Add random constraints that forbid, force or link decisions."""
    draw, case = random.Random(seed), model.instance

    def decision():
        depot, site, vehicle = (
            draw.choice(t.ids) for t in (case.depots, case.sites, case.vehicles)
        )
        return draw.choice(
            (
                model.open[depot],
                model.serves[vehicle, site],
                model.departs[vehicle, depot],
                model.assign[site, depot],
            )
        )

    for _ in range(draw.randint(0, most)):
        one, other = decision(), decision()
        model.add(
            draw.choice((one == 0, one == 1, one + other <= 1, one + other >= 1, one <= other))
        )
    return model


def classic_model(seed, objective="cost", **sizes):
    case = emlrp.Instance.from_tables(f"classic-{seed}", **classic_tables(seed, **sizes))
    return emlrp.Model(case, objective)


def mixed_model(seed, objective=None, constraints=2, **sizes):
    """A mixed case with a random objective and up to `constraints` random constraints."""
    case = emlrp.Instance.from_tables(f"mixed-{seed}", **mixed_tables(seed, **sizes))
    objective = objective or random.Random(-seed).choice(("cost", *OBJECTIVES))
    return with_constraints(emlrp.Model(case, objective), seed + 10**6, constraints)


def _place(draw, name):
    return {"id": name, "x": draw.randint(0, 25), "y": draw.randint(0, 25)}
