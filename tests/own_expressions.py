"""Seeded random expressions on tiny invented cases, and their optima by checking every plan."""

import random
from dataclasses import replace
from functools import cache
from itertools import combinations, product

import numpy as np
from tiny_cases import mixed_tables
from uncertain_cases import scenario_tables

import emlrp
from emlrp import Plan, Route, Stop
from emlrp.plan import Standing


@cache
def tiny_case(seed, units=3):
    """A mixed case whose sites need so many units in all."""
    draw, tables = random.Random(seed), mixed_tables(seed, sites=2 + seed % 2, most=2)
    needs = draw.sample(tables["demand"], min(units - seed % 3 // 2, len(tables["demand"])))
    for row in needs:
        row["quantity"] = 1
    for _ in range(units - len(needs)):
        draw.choice(needs)["quantity"] += 1
    if seed % 7 == 0:
        tables["vehicles"][0]["cost_per_km"] = 0
    return emlrp.Instance.from_tables(f"own-{seed}", **tables | {"demand": needs})


@cache
def every_plan(case):
    """Each valid plan of whole units that states no departure."""
    bases = list(product(range(len(case.vehicles)), case.depots.ids))
    fleets, plans = set(), []

    def extend(vehicles, left):
        fleets.add(tuple(sorted(vehicles)))
        for site in range(len(left)):
            for drop in filter(any, product(*(range(int(q) + 1) for q in left[site]))):
                rest, stop = left.copy(), (site, drop)
                rest[site] -= drop
                for base in bases:
                    extend((*vehicles, (base, ((stop,),))), rest)
                for base, trips in vehicles[-1:]:
                    extend((*vehicles[:-1], (base, (*trips, (stop,)))), rest)
                    if trips[-1][-1][0] != site:
                        extend((*vehicles[:-1], (base, (*trips[:-1], (*trips[-1], stop)))), rest)

    extend((), np.array(case.sites.demand))
    for vehicles in sorted(fleets):
        routes = []
        for k, ((row, depot), trips) in enumerate(vehicles):
            name = case.vehicles.name(row, sum(v[0][0] == row for v in vehicles[: k + 1]))
            for trip in trips:
                stops = (Stop(case.sites.ids[s], dict(zip(case.items.ids, q))) for s, q in trip)
                routes.append(Route(name, depot, tuple(stops)))
        for count in range(len(case.depots) + 1):
            for opened in combinations(case.depots.ids, count):
                plan = Plan(opened, tuple(routes))
                if {route.depot for route in routes} <= {*opened} and emlrp.check(case, plan):
                    plans.append(plan)
    return plans


def random_model(case, seed, variables=False, any_sign=True):
    """A model with random expressions, and a function that gives a plan's best own variables.

    Unless `any_sign`, no expression gains from more cost, distance, vehicles or delay.
    """
    draw, model = random.Random(seed), emlrp.Model(case)
    plans = every_plan(case) or [Plan((), ())]
    needs = [(case.sites.ids[s], case.items.ids[i]) for s, i in np.argwhere(case.sites.demand)]

    def term():
        depot, vehicle = draw.choice(case.depots.ids), draw.choice(case.vehicles.ids)
        need, sign = draw.choice(needs), draw.choice((1, 1, -1))
        effort = (
            model.cost,
            model.distance[vehicle],
            15 * model.used[vehicle],
            model.arrival[need[0]],
        )
        others = (
            *(model.shipped[depot], model.delivered[need], model.unmet[need], model.open[depot]),
            draw.choice((model.serves[vehicle, need[0]], model.assign[need[0], depot])),
        )
        if draw.random() < 0.55:
            return draw.choice(effort) * (-1 if any_sign and draw.random() < 0.15 else 1)
        return draw.choice(others) * 15 * sign

    def expression(most):
        return sum(draw.choice((0.5, 1, 2)) * term() for _ in range(draw.randint(1, most)))

    for _ in range(draw.choice((0, 1, 1, 2))):
        total = expression(2)
        model.add(total <= model.check(draw.choice(plans)).value(total) + draw.choice((0, 0.3)))
    objective, kind = expression(3) + 0.125 * model.cost * (draw.random() < 0.5), draw.random()
    parts = [expression(2) for _ in range(2 * variables)]
    if variables:
        largest = model.variable("largest", lower=-np.inf)
        for part in parts:
            model.add(largest >= part)
        model.minimise(largest + objective * (kind < 0.5))
    elif kind < 0.15:
        model.minimise(objective + sum(draw.randint(5, 60) * model.unmet[need] for need in needs))
    elif kind < 0.6 and any(objective.terms.values()):
        model.minimise(objective + draw.choice((0, -50)))
    else:
        names = "cost", "cost", "arrival", "latest + 12*unmet", "arrival + 20*unmet"
        model = model.like(objective=draw.choice(names))

    def completed(plan):
        if not variables:
            return plan
        verdict = model.check(plan)
        return replace(plan, variables={"largest": max(map(verdict.value, parts))})

    return model, completed


def best_standing(model, completed):
    """None if no plan keeps the constraints."""
    verdicts = filter(None, (model.check(completed(plan)) for plan in every_plan(model.case)))
    standings = (verdict.standing for verdict in verdicts)
    return min(standings, key=_rounded, default=None)


def model_with_scenarios(seed):
    """A case with two scenarios under `expected`, with a random limit on some totals."""
    draw = random.Random(seed)
    tables = scenario_tables(seed, sites=2, most=1, scenarios=2)
    case = emlrp.Instance.from_tables(f"own-storms-{seed}", **tables)
    model = emlrp.Model(case, draw.choice(("cost", "arrival")))
    vehicle, site = draw.choice(case.vehicles.ids), draw.choice(case.sites.ids)
    totals = (
        *(model.distance[vehicle] / 20, model.used[vehicle], model.arrival[site] / 15),
        *(model.shipped[draw.choice(case.depots.ids)], model.delivered[site, case.items.ids[0]]),
    )
    model.add(sum(draw.sample(totals, draw.randint(1, 2))) <= draw.choice((0.9, 1.5, 2.2)))
    return model


def best_over_scenarios(model):
    """The expected standing of the best set of depots, or None if no set suits all scenarios."""
    best = {}
    for k in range(len(model.case.scenarios)):
        known = model.in_scenario(k)
        for verdict in filter(None, map(known.check, every_plan(known.case))):
            best.setdefault(verdict.open, {}).setdefault(k, []).append(verdict.standing)
    chances = model.case.scenarios.probability
    standings = (
        chances @ [min(options, key=_rounded) for options in by_scenario.values()]
        for by_scenario in best.values()
        if len(by_scenario) == len(chances)
    )
    return min((Standing(*row) for row in standings), key=_rounded, default=None)


def _rounded(figures):
    return np.round(figures, 8).tolist()
