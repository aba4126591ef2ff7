"""Coverage and stock layout: spopt, the heuristics' gaps, OR-Library, SSLP and Madagascar.

EMLRP_DATA=... SPOPT_PYTHON=/path/to/python python benchmarks/families.py [PART...]

The parts are spopt, heuristics, grey, orlib, sslp and madagascar. SPOPT_PYTHON is an interpreter
that has spopt. Both sides are timed from arrays to an answer, with their libraries loaded.
"""

import json
import os
import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import emlrp

HERE = Path(__file__).parent
COVERS = ((5, 20), (10, 10), (10, 25), (15, 10), (12, 20))  # minutes and depots
VARIANTS = ("constriction", "momentum", "immune")


def data(*parts):
    return Path(os.environ["EMLRP_DATA"], "data", *parts)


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


def spopt():
    coverage(invented(0), 2, 2).solve()
    for seed, (within, count) in enumerate(COVERS):
        arrays, began = invented(seed), time.perf_counter()
        result = coverage(arrays, within, count).solve()
        seconds = time.perf_counter() - began
        with tempfile.TemporaryDirectory() as folder:
            np.savez(file := Path(folder, "case.npz"), within=within, count=count, **arrays)
            peer = [os.environ["SPOPT_PYTHON"], "-W", "ignore", HERE / "spopt_peer.py", file]
            value, theirs = json.loads(subprocess.check_output(peer))
        print(
            f"{within} min, {count} depots: {result.status} {result.objective:,.0f} in "
            f"{seconds:.2f} s; spopt {value:,.0f} in {theirs:.2f} s ({theirs / seconds:.1f}x)"
        )


def gaps(name, model, methods, **limits):
    proved = model.solve()
    for solver, parameters in methods:
        found = model.solve(solver, **limits, **parameters)
        gap = abs(found.objective / proved.objective - 1)
        print(f"{name} ({proved.status}): {solver} {parameters} {gap:.2%}, {found.seconds:.1f} s")


def heuristics():
    methods = [("ga", {}), *(("pso", {"variant": variant}) for variant in VARIANTS)]
    for seed, (within, count) in enumerate(COVERS):
        gaps(
            f"{within} min, {count} depots",
            coverage(invented(seed), within, count),
            methods,
            iterations=5,
        )


def grey():
    methods = [("pso", {"variant": variant}) for variant in VARIANTS]
    for spec in ("grey:0.3,expected", "grey:0.9,cvar:0.8"):
        gaps(
            spec, emlrp.Layout(emlrp.read("storm-season"), uncertainty=spec), methods, iterations=20
        )


def orlib():
    folder = data("reference/orlib_cap")
    for line in (folder / "optima.csv").read_text().split()[1:]:
        (name, known), began = line.split(","), time.perf_counter()
        command = [sys.executable, "-m", "emlrp", "solve", folder / f"{name}.txt", "--json", "-q"]
        found = json.loads(subprocess.check_output(command))
        seconds = time.perf_counter() - began
        print(f"{name}: {found['status']} {found['objective']:.3f} ({known}) in {seconds:.1f} s")


def sslp():
    for folder in sorted(data("reference/sslp").glob("sslp_*")):
        result = example("sslp.py")["model"](folder).solve()
        print(f"{folder.name}: {result.status} {result.objective:.1f} in {result.seconds:.1f} s")


def madagascar():
    steps, began = example("madagascar.py"), time.perf_counter()
    case = steps["full_case"](steps["read"](data("field/madagascar_esups")))
    result = emlrp.Layout(case, "time", stock="moved").solve()
    print(f"Madagascar: {result.status} in {time.perf_counter() - began:.1f} s")


PARTS = {part.__name__: part for part in (spopt, heuristics, grey, orlib, sslp, madagascar)}
for asked in sys.argv[1:] or PARTS:
    PARTS[asked]()
