"""The location-routing benchmarks: Prodhon's layout (also Tuzun and Barreto), Schneider, Akca."""

from pathlib import Path
from typing import Any

import numpy as np

from emlrp.errors import InputError
from emlrp.instance.parts import Floats
from emlrp.instance.problems import quoted
from emlrp.instance.schema import FORMAT, MOST_PLACES

Tables = dict[str, Any]
Lines = list[list[float]]


def benchmark(depots: Tables, sites: Tables, vehicles: Tables, rule: str) -> Tables:
    """Tables under the benchmarks' rules: one visit for each site, one trip for each vehicle."""
    return {
        "format": FORMAT,  # as in a saved case, the units are not in doubt
        "depots": {"id": numbered("D", depots), **depots},
        "sites": {"id": numbered("S", sites), **sites},
        "vehicles": {"id": "truck", "trips": 1, **vehicles},
        "settings": {"split_deliveries": False, "shortfall": False, "distance_rule": rule},
    }


def numbered(prefix: str, columns: Tables) -> list[str]:
    return [f"{prefix}{n + 1}" for n in range(len(next(iter(columns.values()))))]


def number_lines(path: Path, text: str) -> Lines:
    """The numbers on each line that has any."""
    lines = []
    for number, line in enumerate(text.replace("\x1a", "").splitlines(), 1):
        try:
            values = [float(word) for word in line.split()]
            if not all(abs(value) < np.inf for value in values):
                raise ValueError
        except ValueError:
            raise InputError(f"{path}, line {number}: {quoted(line)} is not all numbers") from None
        if values:
            lines.append(values)
    return lines


def counts(path: Path, sites: float, depots: float) -> tuple[int, int]:
    if sites < 1 or depots < 1 or sites % 1 or depots % 1:
        raise InputError(f"{path}: {sites:g} sites and {depots:g} depots are not possible counts")
    if sites + depots > MOST_PLACES:
        raise InputError(
            f"{path}: declares {sites + depots:,.0f} places; the limit is {MOST_PLACES:,}"
        )
    return int(sites), int(depots)


def expect(path: Path, found: int, expected: int, what: str) -> None:
    if found != expected:
        cause = "is cut off or has a number missing" if found < expected else "has too much in it"
        raise InputError(f"{path}: {cause}: {found:,} {what} where its counts need {expected:,}")


def block(path: Path, lines: Lines, width: int, what: str) -> Floats:
    """The first `width` numbers of each line, as columns."""
    for number, line in enumerate(lines, 1):
        if len(line) < width:
            raise InputError(f"{path}: {what} {number} has {len(line)} numbers, not {width}")
    return np.array([line[:width] for line in lines]).T


def read_prodhon(path: Path, lines: Lines) -> Tables:
    head = [value for line in lines[:2] for value in line]
    expect(path, min(len(head), 2), 2, "numbers")
    sites, depots = counts(path, *head[:2])
    start = 2 if len(lines[0]) == 1 else 1
    if all(len(line) == 4 for line in lines[start : start + depots]):  # two are not coordinates
        lines = [line[:2] if row < start + depots else line for row, line in enumerate(lines)]
    numbers = np.array([value for line in lines for value in line])
    sizes = [2, 2 * depots, 2 * sites, 1, depots, sites, depots, 1, 1]
    expect(path, len(numbers), sum(sizes), "numbers")
    _, at, to, load, capacity, demand, opening, route, real = np.split(
        numbers, np.cumsum(sizes[:-1])
    )
    if real[0] not in (0, 1):
        raise InputError(f"{path}: the last number must be 0 or 1 (real costs), not {real[0]:g}")
    return benchmark(
        {"x": at[::2], "y": at[1::2], "capacity": capacity, "open_cost": opening},
        {"x": to[::2], "y": to[1::2], "demand": demand},
        {"capacity": load, "fixed_cost": route},
        "exact" if real[0] else "hundredfold",
    )


def read_akca(path: Path, lines: Lines) -> Tables:
    sites, depots = counts(path, *lines[0][:2])
    expect(path, len(lines), 2 + sites + depots, "lines")
    load, route, per_unit = lines[0][2:]
    rule = {0.0: "exact", 1.0: "up", 2.0: "nearest"}.get(lines[1][-1])
    if rule is None:
        raise InputError(f"{path}: the distance code must be 0, 1 or 2, not {lines[1][-1]:g}")
    if per_unit:
        raise InputError(f"{path}: a cost per unit carried ({per_unit:g}) is not supported")
    _, x, y, demand = block(path, lines[2 : 2 + sites], 4, "customer")
    _, depot_x, depot_y, opening, capacity, _ = block(path, lines[2 + sites :], 6, "depot")
    return benchmark(
        {"x": depot_x, "y": depot_y, "capacity": capacity, "open_cost": opening},
        {"x": x, "y": y, "demand": demand},
        {"capacity": load, "fixed_cost": route},
        rule,
    )


def read_schneider(path: Path, data: dict[str, Any]) -> Tables:
    def columns(table: str, **keys: str) -> Tables:
        return {column: [row[key] for row in data[table]] for column, key in keys.items()}

    try:
        return benchmark(
            columns("depots", x="x", y="y", capacity="capacity", open_cost="costs"),
            columns("customers", x="x", y="y", demand="demand"),
            {"capacity": data["vehicle_capacity"], "fixed_cost": data["vehicle_costs"]},
            "hundredfold",
        )
    except KeyError as error:
        raise InputError(f"{path}: {error} is missing from this Schneider file") from error
    except TypeError as error:
        raise InputError(f"{path}: depots and customers must be lists of records") from error
