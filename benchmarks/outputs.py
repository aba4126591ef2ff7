"""Time the command line's start-up, the checker and each output format.

Usage: python benchmarks/outputs.py [SITES]
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import emlrp


def timed(action, *arguments):
    began = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - began


def shell(*arguments):
    command = [sys.executable, "-m", "emlrp", *arguments]
    subprocess.run(command, check=True, capture_output=True)


def main(sites=2000):
    for arguments in (["--help"], ["solve", "tiny"], ["solve", "tiny", "--solver", "ga"]):
        shell(*arguments)  # fills the caches
        seconds = min(timed(shell, *arguments) for _ in range(3))
        print(f"emlrp {' '.join(arguments):<28}{seconds:6.2f} s")
    for kind in ("plain", "relief"):
        instance = emlrp.generate(sites, 30, kind=kind)
        result = emlrp.Model(instance).solve("ga", time_limit=10)
        stops = sum(len(route.stops) for route in result.routes)
        print(f"\n{kind}: {sites:,} sites, {stops:,} stops, {len(result.unmet):,} unmet lines")
        print(f"  check, with reasons {timed(recheck, result):6.2f} s")
        with tempfile.TemporaryDirectory() as folder:
            for suffix in (".json", ".html", ".xlsx", ".csv", ".geojson", ".png"):
                path = Path(folder, "plan" + suffix)
                seconds = timed(result.save, path)
                print(f"  write {suffix:<13} {seconds:6.2f} s {path.stat().st_size / 1e6:6.2f} MB")
                if suffix in (".json", ".xlsx", ".csv"):
                    print(f"  read {suffix:<14} {timed(emlrp.read_plan, path, instance):6.2f} s")


def recheck(result):
    return emlrp.check(result.instance, result.plan).plan


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
