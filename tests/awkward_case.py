"""A plan on roads, with a closed one, shortage, and names that could be taken for code."""

from relief_case import trip

from emlrp import Instance, Plan, Result, check

SCRIPT = "</title></script><script>alert(1)</script>"
FORMULA = '=HYPERLINK("http://example.invalid","x")'
VEHICLE = '[4x4] "a/b" <b> of the district\'s own fleet'


def awkward_case():
    return Instance.from_tables(
        "<i>valley</i>",
        depots={
            "id": ["A", "B"],
            "name": ["北川仓库", "$a_b$"],
            "lon": [103.0, 103.3],
            "lat": 31,
            "open_cost": 9,
        },
        sites={
            "id": ["007", FORMULA, SCRIPT],
            "name": ["龙池镇", FORMULA, SCRIPT],
            "lon": [103.1, 103.2, 103.3],
            "lat": [31.1, 31.1, 31.2],
        },
        items={"id": ["water", "weight"], "weight": [1, 2]},
        demand={
            "site": ["007", FORMULA, FORMULA, SCRIPT],
            "item": ["water", "water", "weight", "water"],
            "quantity": [12, 6, 1.125, 5],
        },
        vehicles={"id": ["truck", VEHICLE], "capacity": 10},
        nodes={"id": ["J"], "lon": [103.0], "lat": [31.1]},
        roads={
            "from": ["A", "J", "007", FORMULA, FORMULA],
            "to": ["J", "007", FORMULA, "B", SCRIPT],
            "distance": [12, 10, 10, 15, 15],
            "status": ["open"] * 4 + ["closed"],
        },
    )


ROUTES = (
    trip("truck-1", "A", ("007", {"water": 10})),
    trip("truck-1", "A", ("007", {"water": 2}), (FORMULA, {"water": 3})),
    trip(f"{VEHICLE}-1", "A", (FORMULA, {"water": 2, "weight": 1.125})),
)


def awkward_result():
    return Result.of(check(awkward_case(), Plan(("A",), ROUTES)))
