"""Reads the benchmark sets that are lists of numbers, and Schneider's JSON.

Location-routing: Prodhon (also Tuzun and Barreto), Schneider and Akca. Vehicle routing, as cases
whose depots are free: Solomon, Cordeau and split delivery. Other problems: OR-Library's
warehouses, and the two-echelon sets.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from emlrp.errors import InputError
from emlrp.instance.geometry import all_apart
from emlrp.instance.parts import Floats
from emlrp.instance.problems import quoted
from emlrp.instance.schema import FORMAT, MOST_PLACES

Tables = dict[str, Any]
Lines = list[list[float]]


def benchmark(depots: Tables, sites: Tables, vehicles: Tables, rule: str) -> Tables:
    """Return a case's tables under the benchmarks' rules: one visit a site, one trip a vehicle."""
    return {
        "format": FORMAT,  # it marks the units as known, as in a saved case
        "depots": {"id": numbered("D", depots), **depots},
        "sites": {"id": numbered("S", sites), **sites},
        "vehicles": {"id": "truck", "trips": 1, **vehicles},
        "settings": {"split_deliveries": False, "shortfall": False, "distance_rule": rule},
    }


def numbered(prefix: str, columns: Tables) -> list[str]:
    """Return an id for each row of the columns: the prefix and a number from 1."""
    return [f"{prefix}{n + 1}" for n in range(len(next(iter(columns.values()))))]


def number_lines(path: Path, text: str) -> Lines:
    """Return the numbers on each line that is not blank."""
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
    """Return the declared numbers of sites and depots, or raise `InputError` if impossible."""
    if sites < 1 or depots < 1 or sites % 1 or depots % 1:
        raise InputError(f"{path}: {sites:g} sites and {depots:g} depots are not possible counts")
    if sites + depots > MOST_PLACES:
        raise InputError(
            f"{path}: declares {sites + depots:,.0f} places; the limit is {MOST_PLACES:,}"
        )
    return int(sites), int(depots)


def expect(path: Path, found: int, expected: int, what: str) -> None:
    """Raise `InputError` if a file has more or fewer numbers or lines than its counts imply."""
    if found != expected:
        cause = "is cut off or has a number missing" if found < expected else "has too much in it"
        raise InputError(f"{path}: {cause}: {found:,} {what} where its counts need {expected:,}")


def block(path: Path, lines: Lines, width: int, what: str) -> Floats:
    """Return the first `width` numbers of each line, as columns."""
    for number, line in enumerate(lines, 1):
        if len(line) < width:
            raise InputError(f"{path}: {what} {number} has {len(line)} numbers, not {width}")
    return np.array([line[:width] for line in lines]).T


def read_prodhon(path: Path, lines: Lines) -> Tables:
    """Return the tables of a file in Prodhon's format. Raises `InputError` if it is faulty."""
    head = [value for line in lines[:2] for value in line]
    expect(path, min(len(head), 2), 2, "numbers")
    sites, depots = counts(path, *head[:2])
    start = 2 if len(lines[0]) == 1 else 1
    if all(len(line) == 4 for line in lines[start : start + depots]):  # keep only x and y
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
    """Return the tables of a file in Akca's format. Raises `InputError` if it is faulty."""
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
    """Return the tables of a file in Schneider's format. Raises `InputError` if it is faulty."""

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


def time_limits(path: Path, closing: Floats, duration: Any) -> Tables:
    """Return `shift` and `duty`, given when each depot closes and the longest time of a route.

    Without time windows no vehicle waits, so the longest time is a shift.
    """
    if len(set(closing)) > 1:
        raise InputError(f"{path}: depots that close at different times are not supported")
    if closing[0] == np.inf:
        return {"shift": duration}
    return {"shift": closing[0], "duty": np.where(duration < closing[0], duration, np.inf).tolist()}


def read_solomon(path: Path, text: str) -> Tables:
    """Return the tables of a file in Solomon's format. Raises `InputError` if it is faulty."""
    rows = ["" if line.strip()[:1].isalpha() else line for line in text.splitlines()]
    rows[next(n for n, line in enumerate(text.splitlines()) if line.strip())] = ""  # the name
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
    """Read one of Cordeau's multi-depot files, in which each depot has its own fleet."""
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
    """Read a split-delivery file of the 12th DIMACS challenge. The depot's point comes first."""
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


def reader_for(path: Path, lines: Lines) -> Callable[[Path, Lines], Tables] | None:
    """Return the reader that fits the count of numbers, or else the file's name or first lines."""
    numbers = [value for line in lines for value in line]
    first, second = [*numbers, 0, 0][:2]
    if [len(line) for line in lines[:5]] == [2, 2, 2, 2, 4]:
        return read_nguyen
    if len(lines[0]) == 2 and (
        len(numbers) == 2 + 2 * first + second * (1 + first) or path.stem.startswith("cap")
    ):
        return read_warehouses
    if len(lines[0]) == 1 and (
        len(numbers) == 9 + 3 * first + 4 * second or path.stem.endswith("-2e")
    ):
        return read_prodhon_echelons
    return None


def _split(path: Path, lines: Lines, *sizes: int) -> list[Floats]:
    """Return the numbers after the two counts, in runs of these sizes."""
    numbers = np.array([value for line in lines for value in line])
    expect(path, len(numbers), 2 + sum(sizes), "numbers")
    return np.split(numbers[2:], np.cumsum(sizes[:-1]))


def read_warehouses(path: Path, lines: Lines) -> Tables:
    """Read an OR-Library file. A leg's length is the file's cost divided by the site's demand."""
    sites, depots = counts(path, *lines[0][::-1])
    places, needs = _split(path, lines, 2 * depots, sites * (1 + depots))
    demand, cost = needs[:: 1 + depots], needs.reshape(sites, -1)[:, 1:]
    if (cost[demand == 0] > 0).any():
        raise InputError(f"{path}: a site with no demand has a cost, which is not supported")
    tables = benchmark(
        {"capacity": places[::2], "open_cost": places[1::2]},
        {"demand": demand},
        {"capacity": 1},
        "exact",
    )
    tables["settings"] |= {"model": "layout", "split_deliveries": True}
    tables["travel"] = {
        "from": np.tile(tables["depots"]["id"], sites),
        "to": np.repeat(tables["sites"]["id"], depots),
        "distance": (cost / np.where(demand > 0, demand, 1)[:, None]).ravel(),
    }
    return tables


def read_nguyen(path: Path, lines: Lines) -> Tables:
    """Return the tables of a two-echelon file in Nguyen's format, or raise `InputError`."""
    sites, depots = counts(path, *lines[0][::-1])
    loads, fixed, hub, stations, needs = _split(path, lines, 2, 2, 2, 4 * depots, 3 * sites)
    return _two_echelons(hub, stations.reshape(-1, 4), needs.reshape(-1, 3), loads, fixed, 10)


def read_prodhon_echelons(path: Path, lines: Lines) -> Tables:
    """Return the tables of a two-echelon file in Prodhon's format, or raise `InputError`."""
    expect(path, min(len(lines), 2), 2, "lines")
    sites, depots = counts(path, lines[0][0], lines[1][0])
    sizes = 2, 2 * depots, 2 * sites, 2, depots, sites, depots, 2, 1
    hub, at, to, loads, capacity, demand, opening, fixed, real = _split(path, lines, *sizes)
    if real[0]:
        raise InputError(f"{path}: the last number must be 0 (whole costs), not {real[0]:g}")
    stations = np.column_stack([at.reshape(-1, 2), capacity, opening])
    needs = np.column_stack([to.reshape(-1, 2), demand])
    return _two_echelons(hub, stations, needs, loads[::-1], fixed[::-1], 100)


def _two_echelons(
    hub: Floats, stations: Floats, needs: Floats, loads: Floats, fixed: Floats, scale: int
) -> Tables:
    """Return a two-echelon case. Upper legs cost double, and are rounded up after doubling."""
    depots = dict(
        zip(("x", "y", "capacity", "open_cost"), np.vstack([stations, [*hub, np.inf, 0]]).T)
    )
    ids = [*numbered("D", {"": stations}), "H"]
    tables = benchmark(
        {"id": ids, **depots, "echelon": ["local"] * len(stations) + ["upper"]},
        dict(zip(("x", "y", "demand"), needs.T)),
        {"id": ["trunk", "truck"], "capacity": loads, "fixed_cost": fixed}
        | {"echelon": ["upper", "local"], "mode": ["trunk", "straight"]},
        "tenfold" if scale == 10 else "hundredfold",
    )
    tail, head = np.triu_indices(len(ids), 1)
    length = all_apart(np.column_stack([depots["x"], depots["y"]]), False)[tail, head]
    ends = {"from": np.array(ids)[tail], "to": np.array(ids)[head]}
    tables["travel"] = ends | {
        "distance": np.ceil(2 * scale * length),
        "time": length,
        "mode": "trunk",
    }
    return tables
