"""The bilevel `ga` against the exact method, on invented cases.

python benchmarks/bilevel.py [--sites N] [--first SEED] [--cases N] [--iterations N]
"""

import argparse

import numpy as np
from printing import header, row

import emlrp


def invented(seed, sites=4):
    """One hub, and two or three stations. Every third case has deadlines."""
    rng, stations = np.random.default_rng(seed), 2 + seed % 2
    latest = rng.uniform(110, 190, sites) if seed % 3 == 2 else [None] * sites
    return emlrp.Instance.from_tables(
        depots={
            "x": [-30, *rng.integers(0, 50, stations)],
            "y": [0, *rng.integers(0, 50, stations)],
        }
        | {"echelon": ["upper"] + ["local"] * stations, "transfer_time": [0] + [10] * stations}
        | {"open_cost": [0, *rng.integers(5, 30, stations)]},
        sites={"demand": rng.integers(2, 10, sites), "latest": latest}
        | dict(zip("xy", rng.integers(0, 50, (2, sites)))),
        vehicles={"id": ["train", "van"], "echelon": ["upper", "local"], "speed": [120, 60]}
        | {"capacity": [10 * sites, 15], "count": [2, sites]}
        | {"fixed_cost": [20, 5], "cost_per_km": [2, 1]},
    )


def main(sites, first, cases, iterations):
    header(f"Bilevel, {sites} sites", "Case", "Exact", "ga", "Gap", "Stopped by", "Seconds")
    equal = []
    for seed in range(first, first + cases):
        model = emlrp.TwoEchelon(invented(seed, sites), bilevel=True)
        if (exact := model.solve("exact")).status == "optimal":
            found = model.solve("ga", iterations=iterations, threads=1)
            gap = (found.objective or np.inf) / exact.objective - 1
            equal.append(abs(gap) < 1e-6)
            figures = f"{exact.objective:.2f}", f"{found.objective or np.inf:.2f}", f"{gap:+.2%}"
            row(str(seed), *figures, found.stopped_by, f"{found.seconds:.1f}")
    print(f"ga equals the exact method on {sum(equal)} of {len(equal)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, default=4)
    parser.add_argument("--first", type=int, default=100, help="the first case's seed")
    parser.add_argument("--cases", type=int, default=20)
    parser.add_argument("--iterations", type=int, default=100_000)
    main(**vars(parser.parse_args()))
