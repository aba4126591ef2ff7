"""Invents earthquakes, weekly needs and depot ratings. Run, it rewrites instances/history."""

from pathlib import Path

import numpy as np
import pandas as pd

FRAGILITY = {
    "adobe": 6.6,
    "brick": 7.4,
    "timber": 8.1,
    "concrete": 8.8,
}  # half fall at this shaking


def areas(rng, count):
    return pd.DataFrame(
        {
            "population": rng.lognormal(7.3, 0.7, count).round().astype(int),
            "shaking": rng.uniform(5.5, 9.5, count).round(1),
            "building": rng.choice(list(FRAGILITY), count, p=[0.3, 0.35, 0.15, 0.2]),
            "poverty": rng.beta(2, 4, count).round(2),
            "slope": rng.gamma(2, 6, count).round().astype(int),
        }
    )


def history(seed, events=40, each=25):
    """Kits follow the homes that fall. Each event is better or worse than its shaking suggests."""
    rng = np.random.default_rng(seed)
    rows = areas(rng, events * each)
    rows.insert(0, "event", np.repeat([f"quake-{n + 1}" for n in range(events)], each))
    excess = rows.shaking - rows.building.map(FRAGILITY) + 0.02 * rows.slope
    homeless = (0.5 + rows.poverty) / (1 + np.exp(-1.5 * excess)) * 0.6
    luck = np.repeat(rng.normal(0, 0.1, events), each) + rng.normal(0, 0.2, len(rows))
    homeless *= np.exp(luck)
    rows["kits"] = rng.poisson(rows.population * homeless / 5)
    rows["level"] = np.array(["light", "moderate", "severe"])[np.digitize(homeless, [0.12, 0.35])]
    return rows


def criteria(rng, count):
    scores = rng.integers(1, 11, (count, 3))
    table = pd.DataFrame(scores, columns=["access", "safety", "storage"])
    return table.assign(cold_chain=rng.choice(["yes", "no"], count))


def ratings(seed, count=120):
    """Out of 100. Poor access or safety is not made up for by the other criteria."""
    rng = np.random.default_rng(seed)
    rows = criteria(rng, count)
    merit = 6 * np.sqrt(rows.access * rows.safety) + 9 * np.log(rows.storage)
    merit += 12 * (rows.cold_chain == "yes") * (rows.access / 10) + rng.normal(3, 3, count)
    return rows.assign(rating=merit.clip(0, 100).round().astype(int))


def weekly(rng, sites, weeks=16):
    level = np.log(sites.population.to_numpy() / 12) + rng.normal(
        -0.04, 0.08, (weeks, len(sites))
    ).cumsum(0)
    return pd.DataFrame(
        {
            "site": np.tile(sites.id, weeks),
            "week": np.repeat(np.arange(1, weeks + 1), len(sites)),
            "kits": rng.poisson(np.exp(level)).ravel(),
        }
    )


def storms(seed, events=45, drift=0.0):
    """Events from 1980 to 2020, which differ in size far more than their districts do."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 10, events)
    year, kind, scale = (
        np.repeat(each, sizes)
        for each in (
            np.sort(rng.integers(1980, 2021, events)),
            rng.choice(3, events),
            rng.normal(8, 1.4, events),
        )
    )
    district = rng.integers(12, size=len(year))
    log_size = scale + 0.7 * kind + 0.1 * district + drift * (year - 2000)
    return pd.DataFrame(
        {
            "event": np.repeat([f"E{n}" for n in range(events)], sizes),
            "year": year,
            "kind": np.array(["epidemic", "flood", "storm"])[kind],
            "district": [f"district {n}" for n in district],
            "affected": np.exp(log_size + rng.normal(0, 0.6, len(year))).round(),
        }
    )


def shared_walk(seed, sites=40, weeks=17, shock=0.2, noise=0.08):
    """Each site's weekly need is its size, times a random walk that all share, times noise."""
    rng = np.random.default_rng(seed)
    walk = rng.normal(0, shock, (weeks, 1)).cumsum(axis=0)
    kits = np.exp(rng.normal(4.5, 0.6, sites) + walk + rng.normal(0, noise, (weeks, sites)))
    return pd.DataFrame(
        {
            "site": [f"S{n}" for n in range(sites)] * weeks,
            "week": np.repeat(np.arange(weeks), sites),
            "kits": kits.round().ravel(),
        }
    )


def write_case(folder):
    rng = np.random.default_rng(7)
    now = areas(rng, 9)
    now.insert(0, "id", [f"Ward {n}" for n in range(1, 10)])
    now.insert(1, "x", rng.integers(0, 60, 9))
    now.insert(2, "y", rng.integers(0, 40, 9))
    depots = pd.DataFrame(
        {
            "id": ["Airstrip", "Market", "Quarry", "School"],
            "x": [8, 30, 34, 52],
            "y": [10, 30, 16, 12],
            "open_cost": [220, 180, 90, 160],
            "capacity": [1400, 900, 920, 800],
            "access": [9, 7, 4, 6],
            "safety": [8, 6, 2, 8],
            "storage": [6, 5, 9, 4],
            "cold_chain": ["yes", "no", "no", "yes"],
        }
    )
    note = "An invented case: its earthquakes, wards, depots and ratings are not real."
    tables = {
        "past": history(0),
        "now": now,
        "weekly": weekly(rng, now),
        "ratings": ratings(0),
        "candidates": depots,
        "depots": depots.iloc[:, :5],
        "sites": now[["id", "x", "y"]].assign(demand=now.population // 15),  # a rule of thumb
        "vehicles": pd.DataFrame([{"id": "truck", "capacity": 700, "fixed_cost": 40, "speed": 40}]),
        "settings": pd.DataFrame({"setting": ["note", "split_deliveries"], "value": [note, "no"]}),
    }
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)


if __name__ == "__main__":
    write_case(Path(__file__).parents[1] / "instances" / "history")
