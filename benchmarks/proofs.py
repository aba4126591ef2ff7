"""What `exact` proves on the Prodhon files, and the bounds that `auto` gives at each size.

python benchmarks/proofs.py 20 50 100 auto [--only 'coord50-5-1*'] [--time-limit SECONDS] [--peer]
"""

import argparse
import subprocess
import sys
import time
from fnmatch import fnmatch
from pathlib import Path

import sets

import emlrp

LIMITS = {"20": 60, "50": 600, "100": 60, "200": 60}  # seconds
GENERATED = [(20, 5), (50, 5), (100, 10), (300, 15), (1000, 30), (10_000, 300)]


def peer_seconds(path: Path, limit: float) -> str:
    """The two-index flow model on HiGHS."""
    script = sets.data_folder() / "tools/peer_milp.py"
    command = [sys.executable, str(script), "HIGHS", str(limit), str(path)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()[-1]


def prodhon(sites: str, options: argparse.Namespace) -> None:
    limit = options.time_limit or LIMITS[sites]
    print("\n| File | Status | Cost | Bound | Of best known | Nodes | Seconds | CPU | Peer |")
    print("|---|---|--:|--:|--:|--:|--:|--:|--:|")
    for row in sets.table("benchmarks/bks.csv"):
        if not (row["file"].startswith(f"coord{sites}-") and fnmatch(row["file"], options.only)):
            continue
        path = sets.data_folder() / "data/benchmarks" / row["set"] / row["file"]
        started = time.process_time()
        result = emlrp.Model(emlrp.read(path)).solve("exact", time_limit=limit, threads=1)
        used = time.process_time() - started
        print(
            f"| {path.stem} | {result.status} | {result.objective:.0f} | {result.bound:.0f} "
            f"| {result.bound / float(row['bks']):.2%} | {result.stats.get('nodes', 0)} "
            f"| {result.seconds:.2f} | {used:.2f} "
            f"| {peer_seconds(path, limit) if options.peer else ''} |",
            flush=True,
        )


def automatic(options: argparse.Namespace) -> None:
    print("\n| Sites | Depots | Methods | Gap to the bound | Seconds |\n|--:|--:|---|--:|--:|")
    for sites, depots in GENERATED:
        limit = options.time_limit or (10 if sites <= 1000 else 60)
        result = emlrp.Model(emlrp.generate(sites, depots)).solve(time_limit=limit, threads=1)
        print(
            f"| {sites:,} | {depots} | {result.stats['chose']} | {result.gap:.2%} "
            f"| {result.seconds:.2f} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="+", choices=[*LIMITS, "auto"])
    parser.add_argument("--only", default="*", help="a pattern of file names")
    parser.add_argument("--time-limit", type=float)
    parser.add_argument("--peer", action="store_true", help="also time a plain MILP model")
    options = parser.parse_args()
    emlrp.Model(emlrp.generate(25, 5)).solve("exact")  # so that compiling is not timed
    for group in options.groups:
        if group == "auto":
            automatic(options)
        else:
            prodhon(group, options)


if __name__ == "__main__":
    main()
