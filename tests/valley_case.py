"""A small invented case on roads, whose timetable is easy to follow: a kilometre takes a minute.

West --10-- A --10-- B --10-- C --10-- East, and a bypass A --15-- J --15-- B.
"""

import emlrp
from emlrp import Plan, Route, Stop

ROADS = [("West", "A", 10), ("A", "B", 10), ("B", "C", 10), ("C", "East", 10)]
ROADS += [("A", "J", 15), ("J", "B", 15)]


def valley(risks=(), **changes):
    risk = dict(risks)
    tables = {
        "depots": [{"id": "West", "open_cost": 5}, {"id": "East", "open_cost": 50}],
        "sites": {"id": ["A", "B", "C"], "demand": [4, 3, 2]},
        "vehicles": [{"id": "truck", "capacity": 10, "count": 2, "fixed_cost": 7}],
        "roads": [
            {"from": a, "to": b, "distance": km, "risk": risk.get(a + b, 0)} for a, b, km in ROADS
        ],
    }
    return emlrp.Instance.from_tables("valley", **tables | changes)


def trip(vehicle, depot, **loads):
    return Route(vehicle, depot, tuple(Stop(s, {"goods": q}) for s, q in loads.items()))


ONE_TRIP = Plan(("West",), (trip("truck-1", "West", A=4, B=3, C=2),))
