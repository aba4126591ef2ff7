"""Seeded, invented cases of any size."""

from dataclasses import replace
from typing import Any

import numpy as np

from emlrp.errors import InputError
from emlrp.instance.instance import Instance
from emlrp.instance.parts import Floats
from emlrp.instance.schema import MOST_PLACES

_ITEMS: dict[str, list[Any]] = {
    "id": ["water", "food", "medicine", "tents", "blankets"],
    "weight": [20, 15, 4, 30, 10],
    "volume": [0.025, 0.03, 0.02, 0.2, 0.08],
    "per_person": [0.1, 0.06, 0.01, 0.02, 0.03],
}


def generate(sites: int, depots: int, seed: int = 0, kind: str = "plain") -> Instance:
    """Generate an invented case. The same arguments give the same case.

    Args:
        sites: The number of sites.
        depots: The number of candidate depots.
        seed: The seed of the random numbers.
        kind: `plain` has one item, one type of vehicle and one visit for each site, as the
            benchmarks do. `relief` has five items, three types of vehicle, priorities, deadlines
            and short stock.

    Returns:
        The `Instance`.

    Raises:
        InputError: The kind is unknown, or a number is out of range.
    """
    if kind not in ("plain", "relief"):
        raise InputError(f"kind must be plain or relief, not {kind!r}")
    if sites < 1 or depots < 1 or sites + depots > MOST_PLACES:
        raise InputError(f"give at least 1 site and 1 depot, and at most {MOST_PLACES:,} in all")
    if seed < 0:
        raise InputError("seed must be 0 or more")
    random = np.random.default_rng(seed)
    side = 100 * max(1, sites / 500) ** 0.5
    tables = (_plain if kind == "plain" else _relief)(random, sites, depots)
    tables["depots"] |= _places("D", random.uniform(0.05 * side, 0.95 * side, (depots, 2)))
    tables["sites"] |= _places("S", _settlements(random, sites, side))
    note = f"An invented case, generated from seed {seed}."
    tables["settings"] = {**tables.get("settings", {}), "note": note}
    instance = Instance.from_tables(f"{kind}-{sites}-{depots}-{seed}", **tables)
    return replace(instance, notes=(note,))


def _places(prefix: str, points: Floats) -> dict[str, Any]:
    ids = [f"{prefix}{number}" for number in range(1, len(points) + 1)]
    return {"id": ids, "x": points[:, 0].round(2), "y": points[:, 1].round(2)}


def _settlements(random: np.random.Generator, count: int, side: float) -> Floats:
    """Return the sites' points, of which half are uniform and half cluster around towns."""
    towns = random.uniform(0.1 * side, 0.9 * side, (max(2, count // 40), 2))
    clustered = towns[random.integers(len(towns), size=count)] + random.normal(0, 5, (count, 2))
    scattered = random.uniform(0, side, (count, 2))
    return np.where(random.random((count, 1)) < 0.5, clustered, scattered)


def _plain(random: np.random.Generator, sites: int, depots: int) -> dict[str, Any]:
    demand = random.integers(5, 26, sites)
    needed = max(1.0, depots / 3)  # about a third of the depots must open
    capacity = np.ceil(demand.sum() / needed * random.uniform(1, 1.4, depots)) + 25
    open_cost = np.round((30 + capacity / 4) * random.uniform(0.7, 1.3, depots))
    return {
        "depots": {"capacity": capacity, "open_cost": open_cost},
        "sites": {"demand": demand},
        "vehicles": {"id": "truck", "capacity": 100, "fixed_cost": 10, "trips": 1},
        "settings": {"split_deliveries": False, "shortfall": False},
    }


def _relief(random: np.random.Generator, sites: int, depots: int) -> dict[str, Any]:
    people = np.ceil(random.lognormal(5, 0.6, sites))
    need = np.ceil(np.outer(people, _ITEMS["per_person"])).sum(axis=0)
    held = need * [2.5, 2, 1.5, 0.85, 2]  # tents are short
    stock = np.ceil(random.dirichlet(np.full(depots, 3), len(need)).T * held)
    tonnes = need @ _ITEMS["weight"] / 1000
    dry = "water;food;tents;blankets"
    return {
        "depots": {"open_cost": random.integers(20, 60, depots) * 10, "load_time": 20},
        "sites": {
            "people": people,
            "priority": random.choice([1, 2, 3], sites, p=[0.7, 0.2, 0.1]),
            "service_time": 10,
            "latest": np.where(random.random(sites) < 0.15, 360, np.nan),
            "vehicles": np.where(random.random(sites) < 0.15, "pickup;cold-van", ""),
        },
        "vehicles": {
            "id": ["truck", "pickup", "cold-van"],
            "capacity": [5000, 1500, 800],
            "volume": [20, 6, 4],
            "count": np.ceil([tonnes / 9, tonnes / 10, sites / 12]) + depots // 3,
            "fixed_cost": [120, 60, 80],
            "cost_per_km": [1.5, 0.8, 1],
            "speed": [40, 50, 50],
            "shift": 720,
            "items": [dry, dry, ""],
        },
        "items": _ITEMS,
        "stock": {
            "depot": np.repeat([f"D{n}" for n in range(1, depots + 1)], len(need)),
            "item": _ITEMS["id"] * depots,
            "quantity": stock.ravel(),
        },
    }
