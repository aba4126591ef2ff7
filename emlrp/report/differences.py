"""How one checked plan differs from another."""

import math
from typing import Any

import numpy as np

from emlrp.checker import Verdict
from emlrp.report.days import day_of, visits
from emlrp.report.summary import aligned
from emlrp.wording import listed, number

_LABELS = {
    "violations": "Violations",
    "deprivation": "Deprivation",
    "sites_with_nothing": "Sites with nothing",
    "unmet_weight": "Unmet weight x priority",
    "fair_share": "Fair shares (more is better)",
    "objective": "Objective",
    "cost": "Cost",
    "total_arrival": "Total arrival (min)",
    "latest": "Last arrival (min)",
    "depots": "Open depots",
    "vehicles": "Vehicles",
    "trips": "Trips",
    "distance": "Distance (km)",
}


def figures(verdict: Verdict) -> dict[str, float]:
    ledger = verdict.ledger
    counts = {
        "violations": len(verdict.violations),
        "depots": int(ledger.open.sum()),
        "vehicles": len(ledger.vehicles),
        "trips": len(ledger.trips),
        "distance": sum(trip.distance for trip in ledger.trips),
    }
    return {key: counts[key] if key in counts else getattr(verdict, key) for key in _LABELS}


def changes(verdict: Verdict, other: Verdict) -> dict[str, list[str]]:
    """Return the depots, vehicles and sites that `verdict`'s plan treats differently."""
    depots, sites = verdict.instance.depots.ids, verdict.instance.sites.ids
    mine, theirs = verdict.ledger, other.ledger
    work, other_work = _work(verdict), _work(other)
    extra, both = mine.received.copy(), slice(min(len(mine.received), len(theirs.received)))
    extra[both] -= theirs.received[both]  # a replan may have added sites
    noise = 1e-9 * verdict.instance.sites.demand
    return {
        "opened": [d for d, flag in zip(depots, mine.open & ~theirs.open) if flag],
        "closed": [d for d, flag in zip(depots, ~mine.open & theirs.open) if flag],
        "changed vehicles": [v for v in work | other_work if work.get(v) != other_work.get(v)],
        "sites that get more": [s for s, flag in zip(sites, np.any(extra > noise, 1)) if flag],
        "sites that get less": [s for s, flag in zip(sites, np.any(extra < -noise, 1)) if flag],
    }


def _work(verdict: Verdict) -> dict[str, list[tuple[Any, ...]]]:
    return {
        name: [
            (day_of(trip), trip.places, [v.quantities.round(9).tolist() for v in visits(trip)])
            for trip in trips
        ]
        for name, trips in verdict.ledger.vehicles.items()
    }


def record(verdict: Verdict, other: Verdict) -> dict[str, Any]:
    totals = {key: value if math.isfinite(value) else None for key, value in figures(other).items()}
    return totals | {key.replace(" ", "_"): names for key, names in changes(verdict, other).items()}


def blocks(verdict: Verdict, other: Verdict, name: str) -> list[list[str]]:
    changed = [
        f"{key.capitalize()}: {listed(x)}" for key, x in changes(verdict, other).items() if x
    ]
    if not changed:
        return [[f"{name} is the same plan."]]
    mine, theirs, rows = figures(verdict), figures(other), [("", "This plan", name, "Change")]
    for key, label in _LABELS.items():
        step = round(mine[key] - theirs[key], 9)
        spell = "{:.4f}".format if key == "deprivation" else number
        change = f"{'+' * (step > 0)}{spell(step)}" if step and math.isfinite(step) else ""
        rows.append((label, spell(mine[key]), spell(theirs[key]), change))
    return [aligned(rows), changed]
