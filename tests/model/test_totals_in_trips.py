"""The caps of the trip-indexed formulation keep an optimum under the user's totals."""

import random

import numpy as np
import pytest
from tiny_cases import CLOCK_RULES, clock_tables

import emlrp
from emlrp.model.trip_graph import TripGraph


def model_with_totals(seed):
    """An invented case under some rules of the clock, with random totals in its goal and limits."""
    draw = random.Random(seed)
    rules = draw.sample(CLOCK_RULES, draw.randint(1, 3))
    case = emlrp.Instance.from_tables(**clock_tables(seed, rules, sites=2, units=4))
    model = emlrp.Model(case, formulation="trips")
    needs = [(case.sites.ids[s], case.items.ids[i]) for s, i in np.argwhere(case.sites.demand)]

    def total():
        depot, vehicle = draw.choice(case.depots.ids), draw.choice(case.vehicles.ids)
        need, sign = draw.choice(needs), draw.choice((1, -1))
        amounts = model.shipped[depot], model.delivered[need], model.unmet[need]
        efforts = model.distance[vehicle] / 20, model.used[vehicle], model.arrival[need[0]] / 30
        return draw.choice((*efforts, *(sign * amount for amount in amounts)))

    model.add(total() + total() <= draw.choice((-1, 1, 2, 3)))
    model.minimise(0.1 * model.cost + 10 * (total() + total()))
    return model


def with_and_without_caps(seed, monkeypatch):
    capped = model_with_totals(seed).solve("highs", threads=1, advice=False)
    with monkeypatch.context() as patch:
        patch.setattr(TripGraph, "_trips_after_exchanges", lambda _: np.inf)
        patch.setattr(TripGraph, "_affordable", lambda *_: np.inf)
        patch.setattr(TripGraph, "one_trip_each", False)
        patch.setattr(TripGraph, "in_any_order", False)
        return capped, model_with_totals(seed).solve("highs", threads=1, advice=False)


@pytest.mark.parametrize("seed", range(6))
def test_lifting_the_caps_finds_no_better_plan(seed, monkeypatch):
    capped, free = with_and_without_caps(seed, monkeypatch)
    assert capped.status == free.status and capped.status in ("optimal", "infeasible")
    assert capped.plan is None or capped.verdict.standing.ties(free.verdict.standing)


@pytest.mark.parametrize("formulation", ["trips", None])
def test_a_limit_on_vehicles_used_joins_trips_that_cost_nothing_to_part(formulation):
    case = emlrp.Instance(
        depots=[{"id": "Hub", "x": 0, "y": 0}],
        sites=[{"id": "Ash", "x": 10, "y": 0, "demand": 3}],
        vehicles=[{"id": "van", "capacity": 1}],
    )
    model = emlrp.Model(case, formulation=formulation)
    model.add(model.used["van"] <= 1)
    result = model.solve("highs", threads=1)
    assert result.status == "optimal" and [r.vehicle for r in result.routes] == ["van-1"] * 3
