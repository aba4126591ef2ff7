"""Stock layout on invented cases: `auto` in a short time, against long runs and HiGHS.

python benchmarks/layout.py [--seconds S] [--seeds N] [--sites N] [--depots N]

The reference is the better of `auto` with another seed, and `highs`, each with six times as long.
"""

import argparse

import numpy as np
from printing import header, row

import emlrp

ATTITUDES = ("expected", "cvar:0.8", "worst", "regret")


def invented(seed, sites=160, depots=60, scenarios=10):
    """Nine regions, of which each scenario strikes two. One depot fails in each."""
    rng = np.random.default_rng(seed)
    places, tents = rng.random((sites, 2)) * 300, rng.integers(20, 200, sites)
    regions = [f"{x:.0f}{y:.0f}" for x, y in places // 100]
    names, ids = [f"w{n}" for n in range(scenarios)], [f"S{n}" for n in range(sites)]
    struck = [rng.choice(sorted(set(regions)), 2, replace=False) for _ in names]
    return emlrp.Instance.from_tables(
        depots={
            "id": [f"D{n}" for n in range(depots)],
            "open_cost": rng.integers(800, 4000, depots),
        }
        | dict(zip("xy", rng.random((2, depots)) * 300)),
        sites={"id": ids, "group": regions, "level": rng.choice(["moderate", "severe"], sites)}
        | dict(zip("xy", places.T)),
        vehicles={"id": "truck", "capacity": 5, "cost_per_km": 10, "speed": 40},
        items={"id": ["tents", "kits"], "weight": [0.04, 0.01]}
        | {"shortage_cost": [280, 70], "holding_cost": [9, 2]},
        demand={"site": ids * 2, "item": ["tents"] * sites + ["kits"] * sites}
        | {"quantity": np.append(tents, tents * rng.integers(2, 7, sites))},
        sizes={"size": ["shed", "warehouse", "hub"], "capacity": [20, 50, 110]}
        | {"open_cost": [3500, 7000, 13000]},
        levels={"id": ["moderate", "severe"], "factor": [1, 2], "response_time": [240, 150]},
        scenarios={"id": names},
        scenario_groups={"scenario": np.repeat(names, 2), "group": np.concatenate(struck)},
        scenario_outages={"scenario": names}
        | {"depot": [f"D{n}" for n in rng.integers(depots, size=scenarios)]},
    )


def main(seconds, seeds, sites, depots):
    title = f"{sites} sites, {depots} depots, 3 sizes and 10 scenarios, in {seconds:g} s"
    header(title, "Case", "Attitude", "auto", "auto, longer", "highs, longer", "Gap")
    for seed in range(101, 101 + seeds):
        for attitude in ATTITUDES:
            case = invented(seed, sites, depots)
            plan = emlrp.Layout(case, uncertainty=attitude).solve(time_limit=seconds).plan
            model = emlrp.Layout(case, uncertainty=attitude)
            own = model.check(plan).objective  # under regret, against proved scenario optima
            longer = [model.solve(s, time_limit=6 * seconds, seed=1) for s in ("auto", "highs")]
            values = [own, *(np.inf if r.objective is None else r.objective for r in longer)]
            row(str(seed), attitude, *(f"{v:,.0f}" for v in values), f"{own / min(values) - 1:.2%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--seeds", type=int, default=1, help="how many cases")
    parser.add_argument("--sites", type=int, default=160)
    parser.add_argument("--depots", type=int, default=60)
    main(**vars(parser.parse_args()))
