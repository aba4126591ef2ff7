"""Times of the two enumerations. MIPLIB files are read from $EMLRP_DATA, if it is set."""

import os
import time
from pathlib import Path

import emlrp
from emlrp.solvers import solve

MIPLIB = ["p0033", "stein27", "lseu", "enigma", "mod008", "p0201"]
SEEDS = range(3)


def show(title: str, problem: emlrp.Model | emlrp.Program, solver: str) -> None:
    started = time.perf_counter()
    result = solve(problem, solver, time_limit=60)
    seconds, stats = time.perf_counter() - started, result.stats
    visited = stats.get("nodes", stats.get("visited"))
    print(
        f"| {title} | {solver} | {result.status} | {result.objective:.6g} | {visited:,} "
        f"| {stats['combinations']:.3g} | {seconds:.2f} |"
    )


def main() -> None:
    for solver in ("exhaustive", "implicit"):  # so that compiling is not timed
        emlrp.Model(emlrp.generate(4, 2)).solve(solver)
    print("| Problem | Method | Status | Objective | Visited | Combinations | Seconds |")
    print("|---|---|---|--:|--:|--:|--:|")
    for sites, depots, solver in [(8, 3, "exhaustive"), (12, 4, "implicit"), (15, 4, "implicit")]:
        for objective in ("cost", "arrival"):
            for seed in SEEDS:
                model = emlrp.Model(emlrp.generate(sites, depots, seed), objective)
                show(f"{sites} sites, {depots} depots, {objective}, seed {seed}", model, solver)
    if data := os.environ.get("EMLRP_DATA"):
        for name in MIPLIB:
            path = Path(data, "data/reference/miplib3_binary", f"{name}.mps")
            show(name, emlrp.Program.read(path), "implicit")


if __name__ == "__main__":
    main()
