"""The two-echelon sets, against the best runs in published_runs.csv (which are not records).

EMLRP_DATA=... python benchmarks/two_echelons.py [--time-limit 30] [--every N] [--only TEXT]
"""

import argparse
from statistics import fmean

from printing import header, row
from sets import data_folder, table

import emlrp


def compared(name, cost, published, *more):
    row(name, f"{cost:,.0f}", f"{published:,.0f}", f"{cost / published - 1:+.2%}", *more)


def main(asked):
    runs = [run for run in table("benchmarks/published_runs.csv") if run["set"].startswith("2e_")]
    runs = [run for run in runs if asked.only in f"{run['set']}/{run['file']}"]
    sets = {}
    header(
        f"Two echelons: {asked.time_limit:g} s, threads {asked.threads}",
        "File",
        "Cost",
        "Published",
        "Gap",
    )
    for run in runs[:: asked.every]:
        case = emlrp.read(data_folder() / "data/benchmarks" / run["set"] / run["file"])
        result = emlrp.TwoEchelon(case).solve(time_limit=asked.time_limit, threads=asked.threads)
        sets.setdefault(run["set"], []).append(pair := (result.cost, float(run["best"])))
        compared(run["file"], *pair)
    header("By set", "Set", "Mean cost", "Published", "Gap", "Files", "Better", "Worse")
    for name, pairs in sets.items():
        counts = len(pairs), sum(a < b for a, b in pairs), sum(a > b for a, b in pairs)
        compared(name, *map(fmean, zip(*pairs)), *counts)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--time-limit", type=float, default=30)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--every", type=int, default=1, help="take every N-th file")
    parser.add_argument("--only", default="", help="files whose set or name contains this")
    main(parser.parse_args())
