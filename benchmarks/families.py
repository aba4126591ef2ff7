"""Coverage and stock layout: spopt, the heuristics' gaps, OR-Library, SSLP and Madagascar.

python benchmarks/families.py [PART...] [--every N]

The parts are spopt, heuristics and grey, on invented cases, and orlib, sslp and madagascar, which
need EMLRP_DATA. For spopt, SPOPT_PYTHON names an interpreter that has it. Both sides are timed
from arrays to an answer, with their libraries loaded.
"""

import argparse
import json
import os
import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from printing import header, row
from sets import data_folder, table

import emlrp

HERE = Path(__file__).parent
COVERS = ((5, 20), (10, 10), (10, 25), (15, 10), (12, 20))  # minutes and depots
SWARMS = [("pso", {"variant": variant}) for variant in ("constriction", "momentum", "immune")]
SSLP = {"sslp_5_25_50": -121.6, "sslp_15_45_5": -262.4, "sslp_15_45_10": -260.5}
ANSWER = "Case", "Status", "Objective", "Published", "Seconds"


def example(name):
    return runpy.run_path(str(HERE.parent / "docs/examples" / name))


def invented(seed):
    rng = np.random.default_rng(seed)
    places = {"sites": rng.random((2000, 2)) * 100, "depots": rng.random((200, 2)) * 100}
    return places | {"people": rng.integers(10, 1000, 2000)}


def coverage(arrays, within, count):
    sites, depots = (dict(zip("xy", arrays[name].T)) for name in ("sites", "depots"))
    case = emlrp.Instance.from_tables(
        depots=depots, sites=sites | {"people": arrays["people"]}, settings={"model": "coverage"}
    )
    return emlrp.Coverage(case, response_time=within, depots=count)


def covers(every):
    for seed, (within, count) in list(enumerate(COVERS))[::every]:
        yield f"{count} depots, {within} min", invented(seed), within, count


def spopt(every):
    python = os.environ.get("SPOPT_PYTHON") or sys.exit("Set SPOPT_PYTHON: see --help.")
    coverage(invented(0), 2, 2).solve()
    title = "Maximal covering: 2,000 sites, 200 candidates"
    header(title, "Case", "Status", "Covered", "By spopt", "Seconds", "spopt's", "Times as fast")
    for name, arrays, within, count in covers(every):
        began = time.perf_counter()
        result = coverage(arrays, within, count).solve()
        seconds = time.perf_counter() - began
        with tempfile.TemporaryDirectory() as folder:
            np.savez(file := Path(folder, "case.npz"), within=within, count=count, **arrays)
            peer = [python, "-W", "ignore", HERE / "spopt_peer.py", file]
            value, theirs = json.loads(subprocess.check_output(peer))
        times = f"{seconds:.2f}", f"{theirs:.2f}", f"{theirs / seconds:.1f}"
        row(name, result.status, f"{result.objective:,.0f}", f"{value:,.0f}", *times)


def gaps(title, models, methods, generations):
    names = (" ".join([solver, *parameters.values()]) for solver, parameters in methods)
    header(f"{title}: gaps after {generations} generations", "Case", "Reference", *names)
    for name, model in models:
        proved = model.solve()
        found = (model.solve(solver, iterations=generations, **own) for solver, own in methods)
        cells = (
            f"{abs(f.objective / proved.objective - 1):.2%} ({f.seconds:.1f} s)" for f in found
        )
        row(name, proved.status, *cells)


def heuristics(every):
    models = ((name, coverage(*case)) for name, *case in covers(every))
    gaps("Maximal covering", models, [("ga", {}), *SWARMS], 5)


def grey(every):
    case, attitudes = emlrp.read("storm-season"), ("grey:0.3,expected", "grey:0.9,cvar:0.8")
    models = ((spec, emlrp.Layout(case, uncertainty=spec)) for spec in attitudes[::every])
    gaps("The layout of storm-season", models, SWARMS, 20)


def orlib(every):
    header("OR-Library's warehouses, timed at the command line", *ANSWER)
    for name, known in (line.values() for line in table("reference/orlib_cap/optima.csv")[::every]):
        file, began = data_folder() / f"data/reference/orlib_cap/{name}.txt", time.perf_counter()
        command = [sys.executable, "-m", "emlrp", "solve", file, "--json", "-q"]
        found = json.loads(subprocess.check_output(command))
        seconds = f"{time.perf_counter() - began:.1f}"
        row(name, found["status"], f"{found['objective']:,.3f}", f"{float(known):,.3f}", seconds)


def sslp(every):
    header("Stochastic server location", *ANSWER)
    for name, known in list(SSLP.items())[::every]:
        result = example("sslp.py")["model"](data_folder() / "data/reference/sslp" / name).solve()
        row(name, result.status, f"{result.objective:.1f}", known, f"{result.seconds:.1f}")


def madagascar(every):
    steps, folder = example("madagascar.py"), data_folder() / "data/field/madagascar_esups"
    header("Madagascar, timed from the files", "Case", "Answer", "Published", "Seconds")
    for name, disaster, known in (("1983", "1983-0157-MDG", 98_293), ("mean", None, 327_403)):
        began = time.perf_counter()
        hours = f"{steps['bucket_hours'](steps['read'](folder), disaster):,.0f}"
        row(f"Bucket-hours, {name}", hours, f"{known:,}", f"{time.perf_counter() - began:.1f}")
    began = time.perf_counter()
    result = emlrp.Layout(steps["full_case"](steps["read"](folder)), "time", stock="moved").solve()
    row("15 items, 64 disasters", result.status, "", f"{time.perf_counter() - began:.1f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (spopt, heuristics, grey, orlib, sslp, madagascar)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*", choices=[*parts, []], metavar="PART")
    parser.add_argument("--every", type=int, default=1, help="take every N-th case of a part")
    asked = parser.parse_args()
    for name in asked.parts or parts:
        parts[name](asked.every)
