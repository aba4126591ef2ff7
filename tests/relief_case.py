"""A small case that uses every rule, with a valid plan whose totals are worked out by hand."""

from dataclasses import dataclass
from typing import Any

from emlrp import Instance, Plan, Route, Stop
from emlrp.solvers.protocol import Supports


def tables():
    return {
        "depots": [
            {"id": "A", "x": 0, "y": 0, "open_cost": 100, "capacity": 60, "load_time": 5},
            {"id": "B", "x": 30, "y": 0, "open_cost": 50},
            {"id": "C", "x": 0, "y": 40, "open_cost": 70},
        ],
        "sites": [
            {"id": "P", "x": 3, "y": 4, "priority": 2, "service_time": 2},
            {"id": "Q", "x": 6, "y": 8, "earliest": 20, "latest": 60},
            {"id": "R", "x": 30, "y": 10},
        ],
        "vehicles": [
            {
                "id": "truck",
                "capacity": 20,
                "volume": 9,
                "count": 1,
                "fixed_cost": 10,
                "shift": 200,
            },
            {"id": "van", "capacity": 10, "count": 2, "cost_per_km": 2, "speed": 30},
        ],
        "items": [{"id": "water", "weight": 1}, {"id": "tents", "weight": 2, "volume": 3}],
        "demand": [
            {"site": "P", "item": "water", "quantity": 20},
            {"site": "Q", "item": "water", "quantity": 4},
            {"site": "Q", "item": "tents", "quantity": 3},
            {"site": "R", "item": "water", "quantity": 8},
        ],
    }


def case(changes=None, **more):
    """`changes` maps a table and an id to new cells; `more` adds or replaces tables."""
    given = tables() | more
    for (table, name), cells in (changes or {}).items():
        next(row for row in given[table] if row["id"] == name).update(cells)
    return Instance.from_tables("relief", **given)


def trip(vehicle, depot, *stops):
    return Route(vehicle, depot, tuple(Stop(site, delivered) for site, delivered in stops))


FIRST = trip("truck-1", "A", ("P", {"water": 10}), ("Q", {"water": 4, "tents": 3}))
SECOND = trip("truck-1", "A", ("P", {"water": 10}))
THIRD = trip("van-1", "B", ("R", {"water": 8}))
PLAN = Plan(("A", "B"), (FIRST, SECOND, THIRD))
COST = 150 + 10 + (20 + 10) + 2 * 20


@dataclass(frozen=True)
class Scripted:
    """A solver that gives back whatever the test's function does."""

    script: Any = None
    supports = Supports("scripted", proves=True, warm_start=True)

    def solve_model(self, model, run, start=None):
        return self.script(run)
