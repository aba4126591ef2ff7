"""Stress tests, what-if studies and sweeps over several days."""

import pytest
from random_days import week_case

import emlrp
from emlrp import Plan, Route, Stop


def hub_case(risk=0.0, stock=20, **truck):
    """A truck stocks the hub on day 1, and a van takes two days' water from there on day 2."""
    return emlrp.Instance(
        depots=[{"id": "Port", "x": 0, "y": 0}, {"id": "Hub", "x": 60, "y": 0}],
        sites=[{"id": "Ash", "x": 90, "y": 0, "people": 10, "vehicles": "van"}],
        roads=[
            {"from": "Port", "to": "Hub", "distance": 60, "risk": risk},
            {"from": "Hub", "to": "Ash", "distance": 30},
        ],
        vehicles=[
            {"id": "truck", "capacity": 30, "count": 1, "depot": "Port", **truck},
            {"id": "van", "capacity": 20, "count": 1, "depot": "Hub"},
        ],
        items=[{"id": "water", "per_person_day": 1, "ahead": 1}],
        stock=[{"depot": "Port", "quantity": stock}],
        settings={"start": "06:00", "hours": "06:00-18:00", "days": 3},
    )


SUPPLY = Route("truck-1", "Port", (Stop("", {"water": 20}, depot="Hub"),), day=1)
PLAN = Plan(("Port", "Hub"), (SUPPLY, Route("van-1", "Hub", (Stop("Ash", {"water": 20}),), day=2)))


def test_a_closed_supply_road_empties_the_hub():
    test = emlrp.stress(hub_case(0.25), PLAN, 4000, reroute=6, iterations=300, jobs=1)
    planned = emlrp.check(hub_case(), PLAN).deprivation
    assert test.fixed.mean.value == pytest.approx(10 + 0.25 * 20, abs=0.5)
    assert test.fixed.deprivation.value == pytest.approx(0.75 * planned + 0.25, abs=0.02)
    assert [road.id for road in test.roads] == ["Port - Hub"]
    assert test.rerouted.outcomes.deprivation.value == pytest.approx(
        test.rerouted.fixed.deprivation.value
    )


@pytest.mark.parametrize("seed", range(4))
def test_with_nothing_uncertain_the_samples_are_the_checkers_books(seed):
    case = week_case(seed)[1]
    if case.roads is not None:
        case = case.with_tables(roads=[r | {"risk": 0} for r in case.tables["roads"].records()])
    result = emlrp.Model(case).solve("ga", iterations=300, threads=1)
    test = emlrp.stress(case, result, 2)
    assert test.fixed.deprivation.value == pytest.approx(result.deprivation)
    assert test.fixed.mean.value == pytest.approx(result.checked.ledger.unmet.sum())
    assert emlrp.stress(case, result, 200, spread=0.5).fixed.mean.value > test.fixed.mean.value


def test_whatif_finds_the_stock_and_the_shift_that_bind():
    options = {"solver": "ga", "iterations": 1500, "threads": 1}
    best = emlrp.whatif(hub_case(stock=10), **options).remedies[0]
    assert best.remedy == "More stock: 3 water at Port" and best.share > 0
    best = emlrp.whatif(hub_case(shift=70, overnight=False), **options).remedies[0]
    assert best.remedy == "A shift an hour longer for each truck" and best.share > 0


def test_a_sweep_varies_the_stock_and_the_days():
    options = {"solver": "ga", "iterations": 1500, "threads": 1}
    found = emlrp.sweep(hub_case(), "stock.quantity", [5, 20], **options).results
    assert [each.checked.ledger.received.sum() for each in found.values()] == [5, 20]
    found = emlrp.sweep(hub_case(), "days", [1, 2], **options).results
    assert [each.checked.ledger.received.sum() for each in found.values()] == [0, 10]
