"""The last stage of a solve, which brings deliveries forward at no cost."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest

import emlrp
from emlrp.plan import Plan, Route, Stop
from emlrp.solvers.earlier_arrival import sooner
from emlrp.solvers.run import Run


def trip(vehicle, *sites):
    return Route(vehicle, "Store", tuple(Stop(site, {"goods": 5}) for site in sites))


def valley(vehicles, **sites):
    """An invented dead-end road with villages at 3, 12 and 100 km."""
    ends = ["Store", "A", "B", "C"]
    return emlrp.Instance.from_tables(
        depots=[{"id": "Store"}],
        sites={"id": ends[1:], "demand": 5, **sites},
        roads={"from": ends[:-1], "to": ends[1:], "distance": [3, 9, 88]},
        vehicles=[{"id": "truck", "speed": 60, **vehicles}],
    )


def improved(case, *routes, kept=()):
    model, plan = emlrp.Model(case), Plan(("Store",), routes)
    return sooner(model, plan, emlrp.check(model, plan), Run(), kept)


def test_villages_are_served_on_the_way_out():
    case, start = valley({"capacity": 20, "count": 1}), Plan(("Store",), (trip("truck-1", *"CBA"),))
    result = emlrp.Model(case).solve("highs", start=start)
    assert (result.status, result.cost, result.total_arrival) == ("optimal", 200, 115)
    assert "earlier arrival" in str(result.stats)
    assert "earlier arrival" not in str(emlrp.Model(case).solve("highs", sooner=False).stats)


def test_a_deadline_stops_a_move():
    case = valley({"capacity": 20, "count": 1}, service_time=1, latest=[900, 900, 101])
    verdict, _ = improved(case, trip("truck-1", *"CBA"))
    assert verdict.ok and verdict.total_arrival == 3 + 101 + 190


def test_a_standing_truck_takes_a_trip_unless_it_is_kept():
    case = valley({"capacity": 5, "count": 2})
    routes = trip("truck-1", "C"), trip("truck-1", "B"), trip("truck-2", "A")
    assert improved(case, *routes)[0].total_arrival == 3 + 12 + 106
    assert improved(case, *routes, kept=["truck-2"])[0].total_arrival == 3 + 12 + 124


def test_a_cheap_way_to_halve_arrival_time_is_reported_and_not_taken():
    """The one-way ring costs 1 km more in the direction that reaches the near villages first."""
    km = {("Store", "A"): 3, ("A", "Store"): 2, ("A", "C"): 100, ("C", "A"): 100}
    km |= {("Store", "C"): 100, ("C", "Store"): 100}
    case = emlrp.Instance.from_tables(
        depots=[{"id": "Store"}],
        sites={"id": ["A", "C"], "demand": 5},
        travel=[{"from": a, "to": b, "distance": far} for (a, b), far in km.items()],
        vehicles=[{"id": "truck", "capacity": 20, "count": 1, "speed": 60}],
    )
    verdict, (remark,) = improved(case, trip("truck-1", "C", "A"))
    assert (verdict.cost, verdict.total_arrival) == (202, 300)
    assert "from 5 h 00 min to 1 h 46 min" in remark


def neighbours(routes):
    """Every plan that is one move away."""
    for n, route in enumerate(routes):
        rest, stops = routes[:n] + routes[n + 1 :], route.stops
        orders = [stops[::-1]]
        for i, j in permutations(range(len(stops)), 2):
            others = stops[:i] + stops[i + 1 :]
            orders.append((*others[:j], stops[i], *others[j:]))
        yield from ((*rest[:n], replace(route, stops=order), *rest[n:]) for order in orders)
        for vehicle in {other.vehicle for other in routes}:
            moved = replace(route, vehicle=vehicle)
            yield from ((*rest[:k], moved, *rest[k:]) for k in range(len(routes)))


@pytest.mark.parametrize("seed", range(10))
def test_no_free_move_is_left(seed):
    random, names = np.random.default_rng(seed), [f"S{n}" for n in range(9)]
    parents = [["Store", *names][random.integers(max(0, n - 1), n + 1)] for n in range(9)]
    case = emlrp.Instance.from_tables(
        depots=[{"id": "Store", "load_time": 10}],
        sites={"id": names, "demand": 15, "priority": random.integers(1, 4, 9), "service_time": 4}
        | {"earliest": random.choice([0, 0, 150 * (seed % 2)], 9)},
        roads={"from": parents, "to": names, "distance": random.integers(1, 30, 9)},
        vehicles={"id": ["truck", "van"], "capacity": [20, 15], "count": 2, "speed": [40, 60]},
    )
    vehicles = ["truck-1"] * (6 if seed % 3 == 0 else 3) + ["truck-2", "van-1"]
    visits = iter([*random.permutation(names), *random.permutation(names), *names])
    routes = [trip(v, *(next(visits) for _ in range(random.integers(2, 4)))) for v in vehicles]
    before = emlrp.check(case, Plan(("Store",), tuple(routes)))
    verdict, _ = improved(case, *routes)
    assert verdict.ok and verdict.cost <= before.cost
    assert verdict.total_arrival < before.total_arrival
    for other in neighbours(tuple(replace(r, departure=None) for r in verdict.plan.routes)):
        moved = emlrp.check(case, Plan(("Store",), other))
        if moved.ok and moved.cost <= verdict.cost:
            assert moved.total_arrival >= verdict.total_arrival * (1 - 1e-8)
