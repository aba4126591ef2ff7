"""Seeded random cases with intervals or scenarios, invented for tests, and their true optima."""

import random
from itertools import permutations, product

import brute_force
import numpy as np
from tiny_cases import CLOCK_RULES, OBJECTIVES, clock_tables, mixed_tables, with_constraints

import emlrp


def interval_model(seed, sites=3, most=3, split=None, formulation=None):
    draw, tables = random.Random(-seed), mixed_tables(seed, sites, most, split)
    for line in tables["demand"]:
        line["high"] = line["quantity"] + draw.choice((0, 1, 1, 2, 3))
    case = emlrp.Instance.from_tables(f"interval-{seed}", **tables)
    gamma = draw.choice((0.5, 1, 1, 1.5, 2))
    return emlrp.Model(case, draw.choice(("cost", *OBJECTIVES)), f"budget:{gamma}", formulation)


def scenario_tables(seed, sites=3, most=2, scenarios=3):
    draw, tables = random.Random(-seed), mixed_tables(seed, sites, most)
    names, weights = [f"s{k}" for k in range(scenarios)], draw.choices((1, 2, 5), k=scenarios)
    return tables | {
        "scenarios": [{"id": n, "probability": w / sum(weights)} for n, w in zip(names, weights)],
        "scenario_demand": [
            line | {"scenario": name, "quantity": draw.randint(0, most)}
            for name in names
            for line in tables["demand"]
        ],
        "scenario_outages": [
            {"scenario": name, "depot": draw.choice(tables["depots"])["id"]}
            for name in names
            if draw.random() < 0.25
        ],
    }


def scenario_model(seed, attitude, **sizes):
    case = emlrp.Instance.from_tables(f"storms-{seed}", **scenario_tables(seed, **sizes))
    objective = random.Random(seed).choice(("cost", "cost", *OBJECTIVES))
    return with_constraints(emlrp.Model(case, objective, attitude), seed + 10**6, 1)


def uncertain_clock_model(seed, attitude):
    """A mixture of the clock's rules, with intervals under `budget:G` and otherwise scenarios."""
    draw = random.Random(-seed)
    robust = attitude.startswith("budget")
    rules = draw.sample([rule for rule in CLOCK_RULES if rule != "late_stock" or not robust], 3)
    tables = clock_tables(seed, rules, sites=2 + robust, units=4 if robust else 3)
    for line in tables["demand"] if robust else ():
        line["high"] = line["quantity"] + draw.choice((0, 1, 2))
    for depot in tables["depots"] if robust else ():
        depot.pop("capacity", None)
    if not robust:
        tables["scenarios"] = [
            {"id": "dry", "probability": 0.75},
            {"id": "wet", "probability": 0.25},
        ]
        tables["scenario_demand"] = [
            line | {"scenario": "wet", "quantity": draw.randint(0, 2)} for line in tables["demand"]
        ]
        tables["scenario_outages"] = [{"scenario": "wet", "depot": "A"}][: draw.random() < 0.25]
    case = emlrp.Instance.from_tables(f"uncertain-clock-{seed}", **tables)
    return emlrp.Model(case, draw.choice(("cost", "cost", *OBJECTIVES)), attitude)


def aggregate(attitude, totals, chances):
    word, _, level = attitude.partition(":")
    if word == "cvar":
        return min(t + chances @ np.maximum(totals - t, 0) / (1 - float(level)) for t in totals)
    return chances @ totals if word == "expected" else totals.max()


def _lowest(rows):
    return min(rows, key=lambda row: [round(x, 7) for x in row], default=None)


def best_over_scenarios(model):
    """The figures of a standing, by trying every set of depots."""
    case, attitude, tables = model.instance, str(model.uncertainty.scenarios), []
    weights = brute_force.need_weights(case.in_scenarios, case.scenarios.probability)
    for bits in product((0, 1), repeat=len(case.depots)):
        rows = [_best_with(model.in_scenario(k), bits, own) for k, own in enumerate(weights)]
        tables.append(rows)
    optima = [_lowest(filter(None, rows)) for rows in zip(*tables)]
    tables = [np.array(rows) for rows in tables if all(rows)]
    if tables and attitude == "regret":
        tables = [table - optima for table in tables]
    chances = case.scenarios.probability
    return _lowest([aggregate(attitude, each, chances) for each in table.T] for table in tables)


def _best_with(model, bits, weights):
    case = model.instance
    for depot, bit in zip(case.depots.ids, bits):
        model.add(model.open[depot] == bit)
    return brute_force.best(model, weights)


def best_protected(model):
    """The least cost of whole deliveries by one type of truck, trying every rise of every trip."""
    case, gamma = model.instance, model.uncertainty.demand.gamma
    sites, depots, fleet = case.sites, case.depots, case.vehicles
    demand, rise = sites.demand[:, 0], (sites.demand_high - sites.demand)[:, 0]

    def worst(members):
        shares = np.clip(gamma - np.arange(len(members)), 0, 1)
        return demand[members].sum() + max(shares @ rise[list(o)] for o in permutations(members))

    def length(depot, order):
        places = [depot, *(len(depots) + site for site in order), depot]
        return case.distance(0, places[:-1], places[1:]).sum()

    costs = []
    for trips in _partitions(list(range(len(sites)))):
        if len(trips) > fleet.count[0] or max(map(worst, trips)) > fleet.capacity[0]:
            continue
        for homes in product(range(len(depots)), repeat=len(trips)):
            served = {d: [s for t, h in zip(trips, homes) if h == d for s in t] for d in homes}
            if all(worst(members) <= depots.capacity[d] for d, members in served.items()):
                travel = (min(length(d, o) for o in permutations(t)) for t, d in zip(trips, homes))
                fixed = depots.open_cost[list(served)].sum() + len(trips) * fleet.fixed_cost[0]
                costs.append(fixed + sum(travel))
    return min(costs, default=None)


def _partitions(members):
    if not members:
        yield []
        return
    for rest in _partitions(members[1:]):
        yield [members[:1], *rest]
        for k, part in enumerate(rest):
            yield [*rest[:k], [members[0], *part], *rest[k + 1 :]]
