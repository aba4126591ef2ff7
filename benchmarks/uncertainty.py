"""Figures for planning under uncertainty, on invented cases.

python benchmarks/uncertainty.py [PART...] [--time-limit SECONDS] [--threads N]

The parts are relaxation, extensive, large and protected, which needs EMLRP_DATA. `large` runs for
the time limit, and is judged by the objective of a longer run:

python benchmarks/uncertainty.py large --time-limit 900 --seed 2
python benchmarks/uncertainty.py large --reference OBJECTIVE
"""

import argparse
import time
from dataclasses import replace

import numpy as np
from printing import header, row
from sets import data_folder

import emlrp


def storms(sites, depots, scenarios, seed=0):
    """Each storm raises demand around a site and lowers it elsewhere. Some put out a depot."""
    case, rng = emlrp.generate(sites, depots, seed=seed), np.random.default_rng(seed)
    places, demand, outages = case.coordinates[depots:], [], []
    for name in (f"storm{k + 1}" for k in range(scenarios)):
        away = np.linalg.norm(places - places[rng.integers(sites)], axis=1)
        factor = (0.4 + np.exp(-((2.5 * away / away.max()) ** 2))) * rng.uniform(0.7, 1.2, sites)
        for (site, item), need in np.ndenumerate((case.sites.demand * factor[:, None]).round()):
            line = {"site": case.sites.ids[site], "item": case.items.ids[item], "quantity": need}
            demand.append({"scenario": name, **line})
        if rng.random() < 0.3:
            outages.append({"scenario": name, "depot": rng.choice(case.depots.ids)})
    return case.with_tables(scenario_demand=demand, scenario_outages=outages or None)


def begin(title):
    header(title, "Run", "Status", "Objective", "Depots", "Seconds")


def show(label, result):
    value = "" if result.objective is None else f"{result.objective:,.2f}"
    row(label, result.status, value, " ".join(result.open), f"{result.seconds:.2f}")
    return result


def warmed(model):
    """With the kernels compiled and loaded."""
    model.solve("ga", iterations=100)
    return model


def relaxation(asked):
    case = storms(7, 5, 50)
    emlrp.Model(case.in_scenario(0)).solve("highs")
    begin("Min-max regret by highs: 7 sites, 5 depots, 50 scenarios")
    relaxed, full = (
        show(label, emlrp.Model(case, "cost", emlrp.Regret(relax=relax)).solve("highs", **limits))
        for label, relax in (("scenario relaxation", True), ("full model", False))
        for limits in [{"time_limit": 2 * asked.time_limit, "threads": asked.threads}]
    )
    print(f"\nRelaxation is {full.seconds / relaxed.seconds:.1f} times as fast.")


def extensive(asked):
    model, threads = warmed(emlrp.Model(storms(10, 5, 42))), asked.threads
    begin("Expected cost: 10 sites, 5 depots, 42 scenarios")
    exact = model.solve("highs", time_limit=2 * asked.time_limit, threads=threads)
    show("extensive form, highs", exact)
    found = model.solve("ga", time_limit=exact.seconds / 10, threads=threads, seed=asked.seed)
    show("decomposition, ga", found)
    when = [step.seconds for step in found.trace if step.objective <= exact.objective * (1 + 1e-6)]
    sooner = when and f"after {when[0]:.2f} s, {exact.seconds / when[0]:.0f} times sooner"
    print(f"\nThe decomposition reaches that value {sooner or 'in no tenth of the time'}.")


def large(asked):
    model = warmed(emlrp.Model(storms(100, 10, 50)))
    begin("Expected cost by ga: 100 sites, 10 depots, 50 scenarios")
    found = model.solve("ga", time_limit=asked.time_limit, threads=asked.threads, seed=asked.seed)
    show(f"seed {asked.seed}, threads {found.options['threads']}", found)
    if asked.reference:
        print(f"\nThat is {found.objective / asked.reference - 1:+.2%} from {asked.reference:,}.")


def protected(asked):
    case = emlrp.read(data_folder() / "data/benchmarks/prodhon/coord200-10-1.dat")
    case = replace(case, sites=replace(case.sites, demand_high=np.ceil(case.sites.demand * 1.3)))
    title = "coord200-10-1 on one thread, with high demand invented at 130%"
    header(title, "Attitude", "Cost", "Iterations a second", "Of the plain rate", "Stress test, s")
    rates = []
    for attitude in (None, "budget:3"):
        model = warmed(emlrp.Model(case, uncertainty=attitude))
        result = model.solve("ga", time_limit=asked.time_limit / 6, threads=1, seed=asked.seed)
        rates.append(rate := result.stats["iterations"] / result.seconds)
        began = time.perf_counter()
        emlrp.stress(model, result.plan, samples=10_000)
        figures = f"{result.cost:,.0f}", f"{rate:,.0f}", f"{rate / rates[0]:.0%}"
        row(attitude or "plain", *figures, f"{time.perf_counter() - began:.2f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (relaxation, extensive, large, protected)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*", choices=[*parts, []], metavar="PART")
    parser.add_argument(
        "--time-limit",
        type=float,
        default=60,
        help="of large; highs gets twice that, and protected a sixth",
    )
    parser.add_argument("--threads", type=int)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--reference", type=float, help="the objective of a longer run of large")
    asked = parser.parse_args()
    for name in asked.parts or parts:
        parts[name](asked)
