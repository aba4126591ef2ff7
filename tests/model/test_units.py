"""Restating a unit by 1e-6 to 1e9 changes no method's plan or status. The cases are invented."""

import math
import random

import brute_force
import pytest
from tiny_cases import classic_tables, mixed_tables

import emlrp
from emlrp.solvers import registry

COLUMNS = {  # the power of the factor by which each column changes
    "weight": {"weight": 1, "capacity": 1},
    "money": {"open_cost": 1, "fixed_cost": 1, "cost_per_km": 1, "shortage_cost": 1, "budget": 1},
    "distance": {"distance (km)": 1, "cost_per_km": -1},
    "time": dict.fromkeys(
        ("time (min)", "shift", "earliest", "latest", "service_time", "load_time"), 1
    ),
}
ITERATIONS = {"ga": 3000, "ga-binary": 15, "pso": 15}


def tables_of(seed, kind):
    """A case with every default written out, and its travel as a table."""
    if kind == "mixed":
        tables = mixed_tables(seed, sites=2 + seed % 2, most=2)
    else:
        tables = classic_tables(seed, sites=4, most=2) | {"items": [{"id": "goods"}]}
    if kind == "shuttles":  # each trip serves one site
        tables["sites"] = [row | {"demand": 1} for row in tables["sites"]]
        tables["vehicles"] = [{"id": "truck", "capacity": 1, "fixed_cost": 3}]
    places = {row["id"]: (row.pop("x"), row.pop("y")) for row in tables["depots"] + tables["sites"]}
    tables["travel"] = [
        {"from": a, "to": b, "distance (km)": math.dist(p, q), "time (min)": math.dist(p, q)}
        for a, p in places.items()
        for b, q in places.items()
        if a != b
    ]
    tables["items"] = [{"weight": 1} | row for row in tables["items"]]
    for row in tables["vehicles"]:
        row.pop("speed", None)
        row.setdefault("cost_per_km", 1)
    return tables


def restated(tables, unit, factor):
    def changed(row):
        powers = COLUMNS[unit]
        return row | {k: float(row[k]) * factor ** powers[k] for k in powers.keys() & row}

    return {
        name: changed(rows) if name == "settings" else [changed(row) for row in rows]
        for name, rows in tables.items()
    }


def assert_unit_changes_nothing(name, seed, kind, unit, factor):
    tables = tables_of(seed, kind)
    timed = kind == "mixed" and random.Random(seed).random() < (0.7 if unit == "time" else 0.3)
    objective = ("arrival", "latest")[seed % 2] if timed else "cost"
    model, other = (
        emlrp.Model(emlrp.Instance.from_tables(**each), objective)
        for each in (tables, restated(tables, unit, factor))
    )
    options = {"threads": 1, "seed": 1, "iterations": ITERATIONS.get(name)}
    before, after, best = (
        model.solve(name, **options),
        other.solve(name, **options),
        brute_force.best(model),
    )
    assert after.status == before.status
    assert (after.plan is None) == (best is None)
    if best is not None:
        verdict = emlrp.check(model, after.plan)
        assert verdict.ok
        found = pytest.approx(tuple(verdict.standing), abs=1e-6)
        # A heuristic that misses the optimum must miss it in the same way in both units.
        assert tuple(best) == found or (
            name in ITERATIONS and tuple(before.verdict.standing) == found
        )


@pytest.mark.parametrize("unit", COLUMNS)
@pytest.mark.parametrize("name", registry.BUILT_IN)
def test_restating_a_unit_changes_nothing(name, unit):
    seed = 4 * list(registry.BUILT_IN).index(name) + list(COLUMNS).index(unit)
    kinds = {"transform": "shuttles", "cpsat": "classic", "exact": "classic"}
    for draw, factor in enumerate((1e-6, 1e9)):
        kind = kinds.get(name, ("classic", "mixed")[(seed // 4 + draw) % 2 or unit == "time"])
        assert_unit_changes_nothing(name, 2 * seed + draw, kind, unit, factor)
