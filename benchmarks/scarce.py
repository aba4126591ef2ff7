"""`ga` where vehicles are too few, on the Nepal camps and on invented cases.

python benchmarks/scarce.py CASE... [--time-limit SECONDS] [--seeds N] [--baseline SECONDS]

A CASE is `nepal`, or a number of invented sites. The baseline is $EMLRP_DATA/tools/scarce.py.
Both get one thread.
"""

import argparse
import json
import runpy

import numpy as np
import sets
from printing import header, row

import emlrp


def invented(sites, seed):
    """Return the tables of a case whose fleet can carry about a sixth of the weight needed."""
    draw, side, scale = np.random.default_rng(seed), 14 * sites**0.5, sites / 141
    towns = draw.uniform(0.1 * side, 0.9 * side, (max(3, sites // 15), 2))
    clustered = towns[draw.integers(len(towns), size=sites)] + draw.normal(0, 7, (sites, 2))
    xy = np.where(draw.random((sites, 1)) < 0.6, clustered, draw.uniform(0, side, (sites, 2)))
    depots = draw.uniform(0.15 * side, 0.85 * side, (round(sites**0.5 / 2.6), 2))
    fleet = [("truck", 4000, 9, 22, 660), ("pickup", 1200, 5, 30, 660), ("heli", 1500, 1, 170, 480)]
    return {
        "depots": [
            {"id": f"D{k}", "x": x, "y": y, "load_time": 30} for k, (x, y) in enumerate(depots)
        ],
        "sites": [
            {"id": f"S{k}", "x": x, "y": y, "people": int(draw.lognormal(5.3, 1)) + 10}
            | {"service_time": 20}
            | ({"vehicles": "heli"} if draw.random() < 0.1 else {})
            for k, (x, y) in enumerate(xy)
        ],
        "items": [
            {"id": item, "weight": weight, "per_person": need}
            for item, weight, need in (("water", 20, 0.4), ("food", 10, 0.2), ("kits", 2, 0.05))
        ],
        "vehicles": [
            {"id": name, "capacity": load, "count": max(1, round(count * scale))}
            | {"speed": speed, "shift": shift}
            for name, load, count, speed, shift in fleet
        ],
    }


def tables_of(name):
    if name != "nepal":
        return invented(int(name), seed=7)
    return json.loads((sets.data_folder() / "data/relief/nepal-scarce.json").read_text())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+")
    parser.add_argument("--time-limit", type=float, default=5)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--baseline", type=float)
    asked = parser.parse_args()
    emlrp.Model(emlrp.generate(20, 3, kind="relief")).solve("ga", iterations=100)  # not timed
    header("Deprivation", "Case", "Least", "Most", "Baseline")
    for name in asked.cases:
        tables, baseline = tables_of(name), ""
        model = emlrp.Model(emlrp.Instance.from_tables(**tables))
        found = [
            model.solve("ga", time_limit=asked.time_limit, threads=1, seed=seed).deprivation
            for seed in range(1, asked.seeds + 1)
        ]
        if asked.baseline:
            peer = runpy.run_path(sets.data_folder() / "tools/scarce.py")
            baseline = (
                f"{peer['judge'](tables, peer['solve'](tables, asked.baseline))['deprivation']:.4f}"
            )
        row(name, f"{min(found):.4f}", f"{max(found):.4f}", baseline)
