"""Time stress tests and replans of 200 sites, in Python and at the command line.

Usage: python benchmarks/stress_replan.py [BENCHMARK_FILE ...]

Invented cases are always timed: one with the classic rules, one with the relief rules, and that
one again on a grid of risky roads.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import emlrp


def on_roads(case, side=30):
    random, step = np.random.default_rng(0), 100 / (side - 1)
    nodes = [{"id": f"{i}/{j}", "x": i * step, "y": j * step} for i, j in np.ndindex(side, side)]
    roads = [
        {"from": f"{i}/{j}", "to": f"{i + di}/{j + dj}", "distance": step * random.uniform(1, 1.2)}
        | {"risk": random.uniform(0, 0.004)}
        for i, j in np.ndindex(side, side)
        for di, dj in ((0, 1), (1, 0))
        if max(i + di, j + dj) < side
    ]
    return case.with_tables(nodes=nodes, roads=roads, settings={"snap_limit": 50})


def events_for(result):
    first, last = result.routes[0], result.routes[-1]
    item, quantity = next(iter(last.stops[-1].delivered.items()))
    events = [
        {"event": "vehicle_broken", "vehicle": first.vehicle},
        {"event": "demand_changed", "site": last.stops[-1].site, "item": item}
        | {"quantity": 2 * quantity},
    ]
    if roads := result.instance.roads:
        places = result.checked.ledger.trips[-1].places
        road = result.instance.networks[0].segments(*places[-2:])[0]
        ends = roads.nodes[roads.tail[road]], roads.nodes[roads.head[road]]
        events.append({"event": "road_closed", "from": ends[0], "to": ends[1]})
    return events


def timed(action, *arguments, **options):
    began, used = time.perf_counter(), time.process_time()
    answer = action(*arguments, **options)
    return (
        answer,
        f"{time.perf_counter() - began:5.2f} s ({time.process_time() - used:.2f} s of CPU)",
    )


def shell(folder, *arguments):
    command, began = [sys.executable, "-m", "emlrp", *arguments], time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, cwd=folder)
    return f"{time.perf_counter() - began:5.2f} s"


def measure(name, case, folder):
    result = emlrp.Model(case).solve("ga", time_limit=5)
    at, events = round(result.latest / 4), events_for(result)
    case.save(folder / "case.json")
    result.save(folder / "plan.json")
    (folder / "events.json").write_text(json.dumps(events))
    files = "case.json", "plan.json"
    print(f"{name}: {len(case.sites)} sites, {len(case.items)} items, {len(result.routes)} trips")
    print("  stress, 10,000 samples ", timed(emlrp.stress, case, result, spread=0.3)[1])
    print("    at the command line  ", shell(folder, "stress", *files, "--spread", "0.3"))
    new, seconds = timed(emlrp.replan, case, result, at, events)
    fleet, rise = len(new.checked.ledger.vehicles), new.cost / result.cost - 1
    changed = sum(change.kind == "vehicle" for change in new.changes)
    print("  replan                 ", seconds)
    print(f"    {changed} of {fleet} vehicles change, and the cost by {rise:+.1%}")
    options = "--at", str(at), "--events", "events.json"
    print("    at the command line  ", shell(folder, "replan", *files, *options))


def main(*files):
    relief = emlrp.generate(200, 10, kind="relief")
    cases = {"classic": emlrp.generate(200, 10), "relief": relief, "roads": on_roads(relief)}
    for name, case in (cases | {Path(file).name: emlrp.read(file) for file in files}).items():
        with tempfile.TemporaryDirectory() as folder:
            measure(name, case, Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
