"""Gaps to the best known values on the public sets, for emlrp's methods and the peers."""

import argparse
import math
import shlex
import sys
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path

import peers
import sets

import emlrp
from emlrp.report.comparison.findings import STATUS, cautions, design, percent, seconds
from emlrp.report.comparison.tables import methods
from emlrp.report.summary import aligned
from emlrp.studies.compare import Comparison
from emlrp.studies.compare.comparison import Tally

REFEREED = ("prodhon", "tuzun", "barreto", "schneider")


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", choices=sets.SETS)
    parser.add_argument("--solvers", default="ga", help=f"also {', '.join(peers.PEERS)}")
    parser.add_argument("--time-limit", type=float, default=10)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--jobs", type=int, help="runs at a time; by default, cores / threads")
    parser.add_argument("--only", default="*", help="patterns for file names, with commas")
    parser.add_argument("--every", type=int, default=1, help="take every Nth file")
    parser.add_argument("--scheduler", help="a Dask scheduler's address")
    parser.add_argument("--folder", type=Path, default=Path(__file__).with_name("results"))
    return parser.parse_args()


def run(name: str, asked: argparse.Namespace) -> Comparison:
    patterns = asked.only.split(",")
    cases = [c for c in sets.cases(name) if any(fnmatch(c["path"].name, p) for p in patterns)]
    return emlrp.compare(
        cases[:: asked.every],
        {solver: peers.PEERS.get(solver, solver) for solver in asked.solvers.split(",")},
        **{
            key: getattr(asked, key)
            for key in ("time_limit", "threads", "seeds", "jobs", "scheduler")
        },
        store=asked.folder / "runs",
    )


def cell(tally: Tally) -> str:
    if not tally.plans:
        return STATUS[tally.scores[0].row.status]
    if tally.proofs == tally.runs:
        return f"{percent(tally.gap)}, proved in {seconds(tally.mean_of('seconds'))}"
    gap = percent(tally.gap) + "*" * (tally.plans < tally.runs)
    bound, value = tally.mean_of("bound"), tally.scores[0].reference.value
    found = f"{gap} at {seconds(tally.mean_of('time_to_best'))}"
    return f"{found}, bound {bound / value:.1%}" if bound and value else found


def show(study: Comparison) -> None:
    names, summary = [method.name for method in study.methods], methods(study)
    rows = [[c.name, *(cell(study.by_case[c.name, name]) for name in names)] for c in study.cases]
    print(*aligned([["", *names], *rows]), "", sep="\n")
    print(*aligned([summary.columns, *summary.rows]), *cautions(study), sep="\n")


def refereed(study: Comparison) -> bool:
    """Whether the referee, which shares no code with emlrp, gets the same cost for every plan."""
    referee = peers.tool("referee")
    files = {case.name: referee.read(case.path) for case in study.cases}
    planned, disputes = [row for row in study.rows if row.objective is not None], 0
    for row in planned:
        try:
            ruling = referee.cost(files[row.case], referee.routes_of(row.result))
        except ValueError as error:
            ruling = error
        if isinstance(ruling, ValueError) or not math.isclose(ruling, row.objective, rel_tol=1e-9):
            disputes += 1
            print(f"DISPUTED: {row.method}, {row.case}, seed {row.seed}: {row.objective}; {ruling}")
    print(f"The referee agrees on {len(planned) - disputes} of {len(planned)} plans.")
    return not disputes


def main() -> int:
    asked, agreed = options(), True
    for name in asked.sets:
        study = replace(run(name, asked), title=name, command=shlex.join(["python", *sys.argv]))
        print(f"\n{name}: {design(study)}\n")
        show(study)
        agreed &= name not in REFEREED or refereed(study)
        stem = f"{name}-{asked.time_limit:g}s-{asked.threads}t"
        written = [
            path for kind in ("html", "csv") for path in study.save(asked.folder / f"{stem}.{kind}")
        ]
        print("Wrote", *dict.fromkeys(written))
        if not study.complete:
            return 1
    return 0 if agreed else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except emlrp.EmlrpError as error:
        sys.exit(str(error))
