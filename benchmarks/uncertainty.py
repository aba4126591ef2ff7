"""Figures for planning under uncertainty, on invented cases.

Name the parts to run: relaxation, extensive, large (16 minutes), protected. The default is all.
`large` takes the two time limits as further arguments, and `protected` needs EMLRP_DATA.
"""

import os
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

import emlrp


def storms(sites, depots, scenarios, seed=0, kind="plain"):
    """Each storm raises demand around a site and lowers it elsewhere. Some put out a depot."""
    case, rng = emlrp.generate(sites, depots, seed=seed, kind=kind), np.random.default_rng(seed)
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


def line(label, result):
    value = "none" if result.objective is None else f"{result.objective:,.3f}"
    print(f"  {label:<24}{value:>14}  {result.status:<9}{result.seconds:7.2f} s  {result.open}")
    return result


def relaxation():
    case = storms(7, 5, 50)
    emlrp.Model(case.in_scenario(0)).solve("highs")
    print("Min-max regret: 7 sites, 5 depots, 50 scenarios")
    relaxed = line("scenario relaxation", emlrp.Model(case, uncertainty="regret").solve("highs"))
    full = emlrp.Model(case, uncertainty=emlrp.Regret(relax=False)).solve("highs", time_limit=300)
    print(f"  {line('full model', full).seconds / relaxed.seconds:.1f} times as fast")


def extensive():
    model = emlrp.Model(storms(11, 5, 20))
    model.solve("ga", iterations=100)
    print("Expected cost: 11 sites, 5 depots, 20 scenarios")
    exact = line("extensive form, highs", model.solve("highs", time_limit=300))
    found = line("decomposition, ga", model.solve("ga", time_limit=exact.seconds / 10))
    reached = [step[0] for step in found.trace if step[1] <= exact.objective * (1 + 1e-6)]
    print(f"  reached after {reached[0]:.2f} s" if reached else "  not reached")


def large(short=60, long=900):
    model = emlrp.Model(storms(100, 10, 50))
    model.solve("ga", iterations=100)
    print("Expected cost: 100 sites, 10 depots, 50 scenarios")
    quick = line(f"{short} s", model.solve("ga", time_limit=float(short), seed=1))
    slow = line(f"{long} s", model.solve("ga", time_limit=float(long), seed=2))
    print(f"  {quick.objective / slow.objective - 1:+.2%} above the long run")


def protected():
    case = emlrp.read(Path(os.environ["EMLRP_DATA"]) / "data/benchmarks/prodhon/coord200-10-1.dat")
    case = replace(case, sites=replace(case.sites, demand_high=np.ceil(case.sites.demand * 1.3)))
    print("coord200-10-1, with high demand invented at 130%")
    rates = []
    for attitude in (None, "budget:3"):
        model = emlrp.Model(case, uncertainty=attitude)
        model.solve("ga", iterations=100)
        result = line(attitude or "plain", model.solve("ga", time_limit=10, threads=1))
        rates.append(result.stats["iterations"] / result.seconds)
    print(f"  iterations a second: {rates[0]:,.0f} and {rates[1]:,.0f} ({rates[1] / rates[0]:.0%})")


if __name__ == "__main__":
    limits = [word for word in sys.argv[1:] if word.isdigit()]
    for part in (relaxation, extensive, large, protected):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part(*(limits if part is large else ()))
