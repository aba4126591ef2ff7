"""An invented plan. Three camps are near its depot, two at one position, and one is far off."""

from relief_case import trip

from emlrp import Instance, Plan, Result, check

ROUTES = (
    trip("truck-1", "Hub", ("Ash", {"water": 9, "tents": 1})),
    trip("truck-1", "Hub", ("Birch", {"water": 2}), ("Cedar", {"water": 3})),
    trip("truck-2", "Hub", ("Éloigné", {"water": 4})),
)


def camp_case(**tables):
    sites = [
        {"id": "Ash", "x": 1, "y": 2, "contact": "Ward office", "phone": "0123"},
        {"id": "Birch", "x": 2, "y": -1, "remarks": "Gate 2"},
        {"id": "Cedar", "x": 2, "y": -1},
        {"id": "Éloigné", "x": 150, "y": 0},
    ]
    return Instance.from_tables(
        depots={"id": ["Hub"], "x": 0, "y": 0},
        sites=sites,
        items={"id": ["water", "tents"], "weight": [10, 30]},
        demand={
            "site": ["Ash", "Ash", "Birch", "Cedar", "Éloigné"],
            "item": ["water", "tents", "water", "water", "water"],
            "quantity": [9, 1, 2, 3, 4],
        },
        vehicles={"id": ["truck"], "capacity": 200},
        settings={"weight_unit": "kg", "currency": "USD"},
    ).with_tables(**tables)


def camp_result(**tables):
    return Result.of(check(camp_case(**tables), Plan(("Hub",), ROUTES)))
