"""Published best values, for reports only. No solver can reach this module."""

import csv
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from emlrp.errors import InputError
from emlrp.instance.digest import digest
from emlrp.instance.features import BASIC, named
from emlrp.model import Model
from emlrp.model.model import is_routing
from emlrp.studies.compare.cases import Case
from emlrp.studies.compare.known import Known, own_values

TABLE = Path(__file__).with_name("best_known.csv")
_DESCRIBED = BASIC - named("SCENARIOS RISK_PRICES RISK_LIMITS")  # by the facts below
_FACTS = {
    "depots": "open_cost locked_open locked_closed load_time stock",
    "sites": "demand priority service_time earliest latest admits",
    "vehicles": "capacity volume count depot fixed_cost cost_per_km trips shift carries",
    "items": "weight volume shortage_cost",
    "settings": "split_deliveries shortfall max_depots budget",
}


def best_known_values(cases: Sequence[Case], own: Any = None) -> dict[str, Known]:
    """By case name. The user's own table, matched by name, comes before the shipped one."""
    table = {} if own is None else own_values(own)
    found = {}
    for case in cases:
        names = [case.name, *([case.path.name] if case.path else [])]
        if known := next((table[name] for name in names if name in table), None):
            found[case.name] = known
    if cases and table and not found:
        raise InputError(f"best-known values: none is for a case of this study, such as {names[0]}")
    for case in cases:
        if case.name not in found and is_routing(case.problem):
            candidates = _shipped().get(case.size)
            if candidates and (known := candidates.get(signature(case.problem))):
                found[case.name] = known
    return found


def signature(model: Model) -> str:
    """A digest of what decides the optimum, by content, which stays the same between releases."""
    instance = model.instance
    uncertain = getattr(model, "uncertainty", None)
    if (
        model.constraints
        or uncertain
        or instance.features - _DESCRIBED
        or len(instance.networks) > 1
    ):
        return ""
    facts = [getattr(getattr(instance, t), c) for t, names in _FACTS.items() for c in names.split()]
    total = instance.sites.demand.sum(axis=0) @ instance.items.weight
    every = slice(None)
    legs = [np.round(measure(0, every, every), 3) for measure in (instance.distance, instance.time)]
    return digest(str(model.objective), facts, np.minimum(instance.depots.capacity, total), legs)


@cache
def _shipped() -> dict[int, dict[str, Known]]:
    table: dict[int, dict[str, Known]] = {}
    with TABLE.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            known = Known(float(row["value"]), row["source"])
            table.setdefault(int(row["sites"]), {})[row["signature"]] = known
    return table
