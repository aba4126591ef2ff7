"""Vehicle-routing benchmarks, as cases whose depots are free: Solomon, Cordeau, split delivery."""

from pathlib import Path

import numpy as np

from emlrp.errors import InputError
from emlrp.io.classic import Lines, Tables, benchmark, block, counts, expect, number_lines
from emlrp.io.vrplib_files import time_limits


def read_solomon(path: Path, text: str) -> Tables:
    rows = ["" if line.strip()[:1].isalpha() else line for line in text.splitlines()]
    rows[next(n for n, line in enumerate(text.splitlines()) if line.strip())] = ""  # its name
    lines = number_lines(path, "\n".join(rows))
    if len(lines) < 3 or len(lines[0]) != 2:
        raise InputError(f"{path}: needs the fleet, the depot and customers; is it cut off?")
    _, x, y, demand, earliest, latest, service = block(path, sorted(lines[1:]), 7, "node")
    facts = {"x": x, "y": y, "demand": demand, "earliest": earliest, "latest": latest}
    return benchmark(
        {"x": x[:1], "y": y[:1], "opens": earliest[:1]},
        {column: values[1:] for column, values in (facts | {"service_time": service}).items()},
        {"count": lines[0][0], "capacity": lines[0][1], "shift": latest[0]},
        "tenths",
    )


def read_cordeau(path: Path, lines: Lines) -> Tables:
    """Each depot has a fleet of its own."""
    kind, count, *sizes = lines[0]
    if kind not in (2, 6):
        raise InputError(f"{path}: Cordeau type {kind:g} is not supported; types 2 and 6 are")
    sites, depots = counts(path, *sizes)
    expect(path, len(lines), 1 + 2 * depots + sites, "lines")
    duration, capacity = block(path, lines[1 : 1 + depots], 2, "fleet")
    _, x, y, service, demand = block(path, lines[1 + depots : -depots], 5, "customer")
    _, depot_x, depot_y = block(path, lines[-depots:], 3, "depot")
    facts = {"x": x, "y": y, "demand": demand, "service_time": service}
    places, closing = {"x": depot_x, "y": depot_y}, np.full(depots, np.inf)
    if kind == 6:
        windows = np.array([line[-2:] for line in lines[1 + depots :]])
        facts["earliest"], facts["latest"] = windows[:sites].T
        places["opens"], closing = windows[sites:].T
    homes = [f"D{n + 1}" for n in range(depots)]
    fleet = {"depot": homes, "count": count, "capacity": capacity}
    fleet |= time_limits(path, closing, np.where(duration > 0, duration, np.inf))
    ids = [f"truck_{home}" for home in homes]
    return benchmark(places, facts, {"id": ids, **fleet}, "exact")


def is_split_delivery(lines: Lines) -> bool:
    """Tell whether the numbers are a count of sites, a capacity, the demands and the points."""
    return len(lines[0]) == 2 and sum(map(len, lines)) == 4 + 3 * lines[0][0]


def read_split_delivery(path: Path, lines: Lines) -> Tables:
    """The layout of the 12th DIMACS challenge's split-delivery sets. The depot's point is first."""
    sites, _ = counts(path, lines[0][0], 1)
    numbers = np.array([value for line in lines[1:] for value in line])
    x, y = numbers[sites:].reshape(-1, 2).T
    tables = benchmark(
        {"x": x[:1], "y": y[:1]},
        {"x": x[1:], "y": y[1:], "demand": numbers[:sites]},
        {"capacity": lines[0][1]},
        "nearest",
    )
    tables["settings"]["split_deliveries"] = True
    return tables
