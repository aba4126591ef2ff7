"""Time building programs, and proofs through them.

Usage: python benchmarks/formulation.py [PRODHON_FOLDER]
"""

import sys
import time
from dataclasses import replace
from pathlib import Path

import emlrp


def build(sites: int, depots: int) -> None:
    models = [emlrp.Model(emlrp.generate(sites, depots, seed)) for seed in range(4)]
    seconds = []
    for model in models:
        began = time.perf_counter()
        program = model.program()
        seconds.append(time.perf_counter() - began)
    print(
        f"build {sites} x {depots}: first {seconds[0]:.2f} s, then at most {max(seconds[1:]):.2f} s"
    )
    print(f"  {program!r}")


def prove(case: emlrp.Instance, solver: str, title: str) -> None:
    result = emlrp.Model(case).solve(solver, time_limit=30, threads=1)
    print(f"{title}, {solver}: {result.status} {result.objective:.2f} in {result.seconds:.2f} s")


def main() -> None:
    build(100, 10)
    for sites, depots, solver in ((8, 3, "exhaustive"), (12, 4, "implicit"), (12, 4, "highs")):
        case = emlrp.generate(sites, depots)
        prove(case, solver, f"{sites} x {depots}")
        settings = replace(case.settings, split_deliveries=True, shortfall=True)
        prove(replace(case, settings=settings), solver, f"{sites} x {depots} with split deliveries")
    for folder in sys.argv[1:]:
        for file in sorted(Path(folder).glob("coord20-*.dat")):
            prove(emlrp.read(file), "highs", file.name)


if __name__ == "__main__":
    main()
