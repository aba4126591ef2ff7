"""Plan several days at once, against planning each day alone with the same books and total time.

Usage: python benchmarks/week.py [nepal] [month] [--seconds S] [--iterations N] [--seed N]
"""

import argparse
import json
import os
import resource
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from printing import header, row

import emlrp
from emlrp.instance.goals import Loss

CLOCK = {"start": "2015-05-04 06:00", "hours": "06:00-18:00"}
ITEMS = [
    {"id": "water", "weight": 20, "per_person_day": 0.15},
    {"id": "food", "weight": 10, "per_person_day": 0.05, "ahead": 3},
    {"id": "tarpaulin", "weight": 5, "per_person": 0.2},
]


def with_stock(tables, depot, days, share):
    """A share of all need reaches one depot, in equal parts on every other day but the last two."""
    tables |= {"items": ITEMS, "settings": CLOCK | {"days": days}}
    need = emlrp.Instance(**tables).sites.demand.sum(axis=0)
    arrivals = range(1, max(days - 1, 2), 2)
    stock = [
        {"depot": depot, "item": item["id"], "day": day, "quantity": share * total // len(arrivals)}
        for item, total in zip(ITEMS, need)
        for day in arrivals
    ]
    return emlrp.Instance(**tables, stock=stock)


def nepal():
    """The camps are real (CCCM cluster, Nepal 2015). All else is invented."""
    source = json.loads(Path(os.environ["EMLRP_DATA"], "data/relief/nepal-scarce.json").read_text())
    tables = {name: source[name] for name in ("depots", "sites", "vehicles")}
    tables["vehicles"][2]["mode"] = "air"
    return with_stock(tables, "Kathmandu", 7, 0.8)


def month(sites=500, days=30):
    """An invented case."""
    rng = np.random.default_rng(1)
    towns = rng.uniform(-90, 90, (12, 2))
    points = towns[rng.integers(len(towns), size=sites)] + rng.normal(0, 12, (sites, 2))
    people = rng.lognormal(5, 0.8, sites).round() + 10
    tables = {
        "depots": [{"id": "Port", "x": 0, "y": 0, "load_time": 30, "status": "open"}]
        + [
            {"id": f"Hub {n}", "x": x, "y": y, "load_time": 30, "open_cost": 2000}
            for n, (x, y) in enumerate(towns[:7], 1)
        ],
        "sites": [
            {"id": f"Camp {n}", "x": x, "y": y, "people": count, "service_time": 20}
            for n, ((x, y), count) in enumerate(zip(points, people), 1)
        ],
        "vehicles": [
            {"id": "truck", "capacity": 8000, "count": 24, "speed": 25, "fixed_cost": 150},
            {"id": "pickup", "capacity": 1500, "count": 20, "speed": 30, "fixed_cost": 60},
        ],
    }
    return with_stock(tables, "Port", days, 0.8)


def day_by_day(case, limits):
    """Solve each day as a one-day case that minimises that day's deprivation, given the books.

    Each vehicle starts at the depot that has the stock, and is back there by the evening.
    """
    days, routes, depot = case.horizon.days, [], int(case.depots.stock.sum(axis=1).argmax())
    opened, so_far, own_day = (case.depots.ids[depot],), *case.daily_deprivation
    limits = {name: type(value)(value / days) for name, value in limits.items()}
    for day in range(days):
        ledger = emlrp.check(case, emlrp.Plan(opened, tuple(routes))).ledger
        loss = Loss(so_far.ends[day], so_far.slopes[day]).after(ledger.books.met.sum(axis=0))
        loss = loss.plus(Loss(own_day.ends[day], own_day.slopes[day]))
        due = ledger.books.due[day]
        loss = Loss(np.minimum(loss.ends, due[..., None]), loss.slopes)
        home = np.full(len(case.vehicles), depot)
        alone = replace(
            case,
            horizon=None,
            stock_arrivals=None,
            tables={},
            sites=replace(case.sites, demand=due, demand_low=due, demand_high=due),
            depots=replace(case.depots, stock=ledger.stock[day]),
            vehicles=replace(case.vehicles, depot=home, shift=case.horizon.ends[0].copy()),
            inherited_goals=case.goals._replace(deprivation=loss),
        )
        found = emlrp.Model(alone).solve("ga", threads=2, advice=False, sooner=False, **limits)
        routes += [replace(route, day=day + 1, departure=None) for route in found.routes]
    return emlrp.check(case, emlrp.Plan(opened, tuple(routes)))


def at_once(case, limits, seed):
    return emlrp.Model(case).solve("ga", threads=2, seed=seed, **limits).verdict


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=["nepal"])
    parser.add_argument("--seconds", type=float, help="by default 60 for nepal, 300 for month")
    parser.add_argument("--iterations", type=int)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-baseline", action="store_true")
    options = parser.parse_args()
    emlrp.Model(month(10, 2)).solve("ga", iterations=100)  # loads the kernel
    for name in options.cases:
        case, seconds = {"nepal": (nepal, 60.0), "month": (month, 300.0)}[name]
        case, limits = case(), {"time_limit": options.seconds or seconds}
        limits = {"iterations": options.iterations} if options.iterations else limits
        header(name, "Method", "Deprivation", "Sites with nothing", "Cost", "s", "CPU s", "Peak MB")
        methods = [
            ("All days at once", at_once, [options.seed]),
            ("Each day alone", day_by_day, []),
        ]
        for label, method, more in methods[: 2 - options.no_baseline]:
            wall, cpu = time.perf_counter(), time.process_time()
            verdict = method(case, limits, *more)
            assert verdict.ok, verdict
            seconds = f"{time.perf_counter() - wall:.0f}", f"{time.process_time() - cpu:.0f}"
            memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
            figures = (
                f"{verdict.deprivation:.4f}",
                verdict.sites_with_nothing,
                f"{verdict.cost:,.0f}",
            )
            row(label, *figures, *seconds, memory)


if __name__ == "__main__":
    main()
