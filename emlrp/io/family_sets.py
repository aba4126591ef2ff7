"""Benchmarks of the other families: OR-Library's warehouses, and the two-echelon sets."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from emlrp.errors import InputError
from emlrp.instance.geometry import all_apart
from emlrp.instance.parts import Floats
from emlrp.io.classic import Lines, Tables, benchmark, counts, expect, numbered


def reader_for(path: Path, lines: Lines) -> Callable[[Path, Lines], Tables] | None:
    """By how many numbers there are or, for a damaged file's message, by its name or shape."""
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
    """The numbers after the two counts, in runs of these sizes."""
    numbers = np.array([value for line in lines for value in line])
    expect(path, len(numbers), 2 + sum(sizes), "numbers")
    return np.split(numbers[2:], np.cumsum(sizes[:-1]))


def read_warehouses(path: Path, lines: Lines) -> Tables:
    """The file prices all of a site's demand. A leg's length is that cost for one unit."""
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
    sites, depots = counts(path, *lines[0][::-1])
    loads, fixed, hub, stations, needs = _split(path, lines, 2, 2, 2, 4 * depots, 3 * sites)
    return _two_echelons(hub, stations.reshape(-1, 4), needs.reshape(-1, 3), loads, fixed, 10)


def read_prodhon_echelons(path: Path, lines: Lines) -> Tables:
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
    """An upper leg costs twice as much as a local one, and is rounded up after doubling."""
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
