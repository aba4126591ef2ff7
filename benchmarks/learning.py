"""Coverage, stability, forecasts, tuners against a grid, centres against k-means, and speed.

python benchmarks/learning.py [PART...] [--seeds N]

The parts are coverage, stability, forecasts, tuners, centres and speed.
Every error and coverage is measured on rows that were set aside before `estimate` saw the table.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import invented_history
import numpy as np
import pandas as pd
from sklearn import datasets

import emlrp
from emlrp.learn.method import TUNERS

FINE = 80  # evaluations; the grid has at least five times as many


def bundled(name, target=None):
    frame = getattr(datasets, f"load_{name}")(as_frame=True).frame
    return frame.rename(columns={target: "y"}) if target else frame.rename(columns={"target": "y"})


def quantities():
    return {
        "diabetes": bundled("diabetes"),
        "wine (proline)": bundled("wine", "proline"),
        "breast cancer (worst area)": bundled("breast_cancer", "worst area"),
        "iris (petal length)": bundled("iris", "petal length (cm)"),
        "invented history": invented("kits", "level"),
    }


def classes():
    tables = {f"{name} (class)": bundled(name) for name in ("iris", "wine", "breast_cancer")}
    return tables | {"invented history (level)": invented("level", "kits")}


def invented(target, other):
    return invented_history.history(1).drop(columns=other).rename(columns={target: "y"})


def splits(frame, seeds, count=3):
    """Each row is held out once for each seed. An event is held out whole."""
    groups = pd.factorize(frame.event)[0] if "event" in frame else np.arange(len(frame))
    for seed in range(seeds):
        fold = np.random.default_rng(seed).permutation(groups.max() + 1)[groups] % count
        for k in range(count):
            yield seed, frame[fold != k], frame[fold == k].drop(columns="y"), frame.y[fold == k]


def coverage(seeds):
    print("90% intervals, with default settings")
    for name, frame in quantities().items():
        inside = []
        for seed, past, now, actual in splits(frame, seeds):
            found = emlrp.estimate(past, now, "y", seed=seed)
            inside += list((found.demand_low <= actual) & (actual <= found.demand_high))
        print(f"  {name:28} cover {np.mean(inside):.1%} of {len(inside)} rows", flush=True)


def stability(cases):
    print("Invented storms after 2012: the totals of five seeds")
    for case in range(cases):
        rows = invented_history.storms(case, drift=0.04 * (case % 3 - 1))
        past, now = rows[rows.year <= 2012], rows[rows.year > 2012]
        found = [emlrp.estimate(past, now, "affected", seed=seed) for seed in range(5)]
        totals = [each.demand.sum() for each in found]
        print(
            f"  {min(totals):12,.0f} to {max(totals):12,.0f}, truly {now.affected.sum():12,.0f};",
            *sorted({each.learner for each in found}),
            flush=True,
        )


def forecasts(cases, **options):
    print("Invented sites that share a random walk: the next week")
    for sites, weeks, shock in ((40, 17, 0.2), (15, 9, 0.1), (20, 30, 0.03)):
        ratios, inside = [], []
        for case in range(cases):
            rows = invented_history.shared_walk(case, sites, weeks, shock)
            last, actual = rows.kits.to_numpy().reshape(weeks, sites)[-2:]
            found = emlrp.forecast(rows[:-sites], target="kits", period="week", **options)
            ratios.append(np.linalg.norm(found.demand - actual) / np.linalg.norm(last - actual))
            inside.append((found.demand_low <= actual) & (actual <= found.demand_high))
        print(
            f"  {sites} sites, {weeks - 1} weeks, shocks {shock:.0%}: cover {np.mean(inside):.1%};"
            f" error over the last value's {np.mean(ratios):.2f}, at most {max(ratios):.2f}",
            flush=True,
        )


def tuners(seeds, learner):
    print(f"{learner}: held-out error (over the grid's: held out, in tuning; evaluations)")
    for name, frame in (quantities() | classes()).items():
        errors, tuned, cells, numeric = {}, {}, [], name in quantities()
        for tuner in TUNERS:
            losses, reached = [], []
            for seed, past, now, actual in splits(frame, seeds):
                options = {"learners": learner, "tuners": tuner, "evaluations": FINE, "seed": seed}
                kind = "number" if numeric else "class"
                found = emlrp.estimate(past, now, "y", kind=kind, **options)
                reached.append(found.validation.chosen.curve[-1])
                if numeric:
                    losses += list((found.demand - actual) ** 2)
                else:
                    losses += list(actual.astype(str) != found.level)
            errors[tuner] = np.mean(losses) ** (0.5 if numeric else 1)
            tuned[tuner] = np.mean(reached)
            excess = ", ".join(f"{each[tuner] / each['grid'] - 1:+.1%}" for each in (errors, tuned))
            spent = found.validation.chosen.evaluations
            cells.append(f"{tuner} {errors[tuner]:.4g} ({excess}; {spent})")
        print(f"  {name:28}", *cells, sep="  ", flush=True)


def centres(seeds):
    print("RBF networks: the centres' scatter, and held-out error")
    tables = {"invented ratings": invented_history.ratings(1).rename(columns={"rating": "y"})}
    tables |= {name: quantities()[name] for name in ("diabetes", "wine (proline)")}
    for name, frame in tables.items():
        scatters, losses = [], {"rbf-ants": [], "rbf-kmeans": []}
        for seed, past, now, actual in splits(frame, seeds):
            for learner, own in losses.items():
                scores = emlrp.score_sites(past, now, "y", learner=learner, seed=seed)
                own += list((scores.score - actual) ** 2)
                scatters.append([each.scatter for each in scores.centres])
        cells = [
            f"{learner} {scatter:.4g}, {np.mean(own) ** 0.5:.4g}"
            for (learner, own), scatter in zip(losses.items(), np.mean(scatters, axis=0))
        ]
        print(f"  {name:28}", *cells, sep="  ", flush=True)


def speed():
    print("emlrp estimate, start to finish")
    for events, target in ((4, "kits"), (40, "kits"), (40, "level"), (800, "kits")):
        with tempfile.TemporaryDirectory() as folder:
            past, now, out = (Path(folder, f"{name}.csv") for name in ("past", "now", "sites"))
            invented_history.history(2, events).to_csv(past, index=False)
            invented_history.areas(np.random.default_rng(3), 200).to_csv(now, index=False)
            started = time.perf_counter()
            command = ["estimate", past, now, "--target", target, "--out", out]
            subprocess.run(
                [sys.executable, "-m", "emlrp", *command], check=True, capture_output=True
            )
        print(f"  {25 * events:6,} past rows, {target}: {time.perf_counter() - started:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["coverage", "tuners", "centres", "speed"])
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--learner", default="lssvm-rbf", help="the one that the tuners tune")
    asked = parser.parse_args()
    parts = {
        "coverage": lambda: coverage(asked.seeds),
        "stability": lambda: stability(3 * asked.seeds),
        "forecasts": lambda: forecasts(10 * asked.seeds),
        "tuners": lambda: tuners(asked.seeds, asked.learner),
        "centres": lambda: centres(asked.seeds),
        "speed": speed,
    }
    for part in asked.parts:
        parts[part]()
