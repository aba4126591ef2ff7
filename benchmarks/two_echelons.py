"""The two-echelon sets, against the best runs in published_runs.csv (which are not records).

EMLRP_DATA=... python benchmarks/two_echelons.py [--time-limit 30] [--threads 1] [--every N]
"""

import argparse
import csv
import os
from pathlib import Path
from statistics import fmean

import emlrp

parser = argparse.ArgumentParser()
parser.add_argument("--time-limit", type=float, default=30)
parser.add_argument("--iterations", type=int, help="for each site, in place of the time limit")
parser.add_argument("--threads", type=int, default=1)
parser.add_argument("--every", type=int, default=1, help="take every N-th file")
parser.add_argument("--only", default="", help="files whose names contain this")
asked = parser.parse_args()

folder = Path(os.environ["EMLRP_DATA"]) / "data/benchmarks"
with (folder / "published_runs.csv").open() as file:
    runs = [
        r for r in csv.DictReader(file) if r["set"].startswith("2e_") and asked.only in r["file"]
    ]
pairs = {}
for run in runs[:: asked.every]:
    case, best = emlrp.read(folder / run["set"] / run["file"]), float(run["best"])
    limit = (
        {"iterations": asked.iterations * len(case.sites)}
        if asked.iterations
        else {"time_limit": asked.time_limit}
    )
    result = emlrp.TwoEchelon(case).solve(threads=asked.threads, **limit)
    pairs.setdefault(run["set"], []).append((result.cost, best))
    gap = result.cost / best - 1
    print(
        f"{run['file']:<24}{result.cost:>9,.0f}{best:>9,.0f}{gap:>+8.2%}{result.seconds:>6.1f} s",
        flush=True,
    )
for name, costs in pairs.items():
    ours, theirs = map(fmean, zip(*costs))
    print(f"{name}: mean {ours:,.0f} against {theirs:,.0f} ({ours / theirs - 1:+.2%})")
