"""VRPLIB files, with the sections that PyVRP and LKH-3 add to the format."""

import re
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from emlrp.errors import InputError
from emlrp.instance.network.base import StraightNetwork
from emlrp.instance.parts import Floats, Ints
from emlrp.io.benchmarks import Tables, benchmark, counts, expect, time_limits
from emlrp.wording import listed

Data = dict[str, Any]

# The keys that give a value for each node, and the columns of sites that they fill.
_BY_NODE = {
    "demand": "demand",
    "linehaul": "demand",
    "backhaul": "pickup",
    "service_time": "service_time",
    "release_time": "release",
}
_BY_VEHICLE = (
    *("vehicles_fixed_cost", "vehicles_unit_distance_cost", "vehicles_depot"),
    *("vehicles_allowed_clients", "vehicles_reload_depot", "vehicles_max_duration"),
)
_UNDERSTOOD = {
    *("name", "comment", "type", "dimension", "capacity", "vehicles", "distance", "depot", "scale"),
    *("edge_weight", "edge_weight_type", "edge_weight_format", "node_coord", "node_coord_type"),
    *("time_window", "pickup_and_delivery", "display_data", "display_data_type"),
    *_BY_NODE,
    *_BY_VEHICLE,
}
_WITH_PICKUPS = ("VRPSPD", "VRPSPDTW", "VRPMPD", "MVRPB")
_TYPES = (
    *("CVRP", "DCVRP", "ACVRP", "VRPTW", "CVRPTW", "MDVRP", "MDVRPTW"),
    *("HFVRP", "SDVRPTW", "MTVRP", "MTVRPTW", "MTVRPTWR", "VRPB", *_WITH_PICKUPS),
)
_SECTION = re.compile(r"^(\w+)_SECTION[ \t:]*", re.MULTILINE)
# CVRPLIB's sets A, B, E, F, M, P and X are rounded, and those of these names are not.
_ROUNDED_SETS = re.compile(r"[ABEFMPX]-n\d+-k\d+")
_UNROUNDED_SETS = re.compile(r"(tai|cmt|golden|li)[_ -]?\d", re.IGNORECASE)
_OPEN_WINDOW = 10_000_000  # LKH-3's files use this value for no deadline


class _Vehicle(NamedTuple):
    capacity: float
    fixed_cost: float
    cost_per_km: float
    duty: float
    depot: int  # a node's number, or 0 for any
    reloads_at: frozenset[int]
    serves: frozenset[int]  # nodes' numbers


def read_vrplib(path: Path, text: str) -> Tables:
    """Return the tables of a VRPLIB file. Raises `InputError` if it is faulty."""
    from vrplib.parse import parse_vrplib

    try:
        ordered, weights = _in_order(path, text)
        data: Data = parse_vrplib(ordered, compute_edge_weights=False)
        if weights is not None and data.get("edge_weight_type", "EXPLICIT") == "EXPLICIT":
            data["edge_weight"] = _matrix(path, data, np.array(weights.split(), float))
        return _tables(path, data, "EOF" in text[-200:])
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{path}: has no {str(error).upper()}; is it cut off?") from error
    except (ValueError, RuntimeError, TypeError, IndexError) as error:
        raise InputError(f"{path}: cannot be read as a VRPLIB file: {error}") from error


def _in_order(path: Path, text: str) -> tuple[str, str | None]:
    """Return the text with each section's rows sorted by their numbers, and its edge weights apart.

    The vrplib package drops the rows' numbers, and knows only two layouts of edge weights.
    """
    from vrplib.parse.parse_utils import text2lines

    head, *parts = _SECTION.split("\n".join(text2lines(text)).partition("\nEOF")[0])
    lines, weights = [head], None
    for name, body in zip(parts[::2], parts[1::2]):
        if name == "EDGE_WEIGHT":
            weights = body
            continue
        rows = text2lines(body)
        if name.lower() in _UNDERSTOOD - {"depot"}:
            rows.sort(key=lambda row: int(row.split()[0]))
            numbers = [int(row.split()[0]) for row in rows]
            if wrong := [n for n, number in enumerate(numbers, 1) if number != n]:
                raise InputError(
                    f"{path}: {name}_SECTION must number its rows from 1, each once; it has"
                    f" {numbers[wrong[0] - 1]} in place of {wrong[0]}"
                )
        lines += [f"{name}_SECTION", *rows]
    return "\n".join(lines), weights


def _matrix(path: Path, data: Data, weights: Floats) -> Floats:
    """Return the full matrix of edge weights, which may be wrapped over lines in any way."""
    layout, size = data["edge_weight_format"], data["dimension"]
    counts(path, size - 1, 1)
    what = "numbers in EDGE_WEIGHT_SECTION"
    if layout == "FULL_MATRIX":
        expect(path, len(weights), size * size, what)
        return weights.reshape(size, size)
    triangle = re.fullmatch(r"(UPPER|LOWER)(_DIAG)?_(ROW|COL)", str(layout))
    if not triangle:
        raise InputError(f"{path}: EDGE_WEIGHT_FORMAT {layout} is not supported")
    offset = 0 if triangle[2] else 1
    expect(path, len(weights), size * (size + 1) // 2 - offset * size, what)
    # One triangle's columns are the other triangle's rows.
    upper = (triangle[1] == "UPPER") == (triangle[3] == "ROW")
    rows, columns = np.triu_indices(size, offset) if upper else np.tril_indices(size, -offset)
    matrix = np.zeros((size, size))
    matrix[rows, columns] = matrix[columns, rows] = weights
    return matrix


def _tables(path: Path, data: Data, complete: bool) -> Tables:
    kind = data["type"] = str(data.get("type", "CVRP")).upper()
    beyond = [key.upper() for key in data if key not in _UNDERSTOOD]
    if kind not in (_WITH_PICKUPS if "pickup_and_delivery" in data else _TYPES):
        beyond.append(f"TYPE {kind}")
    if beyond:
        raise InputError(f"{path}: not supported: {listed(beyond)}")
    size = data["dimension"]
    depots = np.array(data.get("depot", [0]) if complete else data["depot"], np.int64)
    counts(path, size - len(depots), len(depots))
    for section in ("node_coord", "time_window", "pickup_and_delivery", "edge_weight", *_BY_NODE):
        if isinstance(data.get(section), list | np.ndarray):
            expect(path, len(data[section]), size, f"rows in {section.upper()}_SECTION")
    sites, nodes = np.setdiff1d(np.arange(size), depots), _nodes(data)
    place = {axis: nodes[axis][depots] for axis in "xy" if axis in nodes}
    if "earliest" in nodes and nodes["earliest"][depots].any():
        place["opens"] = nodes["earliest"][depots]
    tables = benchmark(
        {"id": [f"D{n + 1}" for n in range(len(depots))], **place},
        {column: values[sites] for column, values in nodes.items()},
        {},
        _rounding(path, data),
    )
    closing = nodes["latest"][depots] if "latest" in nodes else np.full(len(depots), np.inf)
    if np.ndim(data["capacity"]) or data.keys() & set(_BY_VEHICLE):
        _add_listed_fleet(path, data, tables, depots, sites, closing)
    else:
        limits = time_limits(path, closing, data.get("distance") or np.inf)
        tables["vehicles"] |= {
            "capacity": data["capacity"],
            "count": data.get("vehicles"),
            **limits,
        }
    if "edge_weight" in data or kind == "VRPB":
        _add_travel(data, tables, np.concatenate([depots, sites]), nodes)
    return tables


def _nodes(data: Data) -> dict[str, Floats]:
    """Return the columns of sites, with a row for each depot too."""
    nodes = dict(zip("xy", np.array(data["node_coord"], float).T)) if "node_coord" in data else {}
    for key, column in _BY_NODE.items():
        if key in data:
            nodes[column] = np.broadcast_to(np.array(data[key], float), data["dimension"])
    if "time_window" in data:
        nodes["earliest"], nodes["latest"] = np.array(data["time_window"], float).T
    if "pickup_and_delivery" in data:
        columns = ("earliest", "latest", "service_time", "pickup", "demand")
        nodes |= zip(columns, np.array(data["pickup_and_delivery"], float).T[1:], strict=True)
        nodes["latest"] = np.where(nodes["latest"] < _OPEN_WINDOW, nodes["latest"], np.inf)
    return nodes | {"demand": nodes["demand"]}  # this raises KeyError if it is missing


def _add_listed_fleet(
    path: Path, data: Data, tables: Tables, depots: Ints, sites: Ints, closing: Floats
) -> None:
    """Add the fleet of a file that lists every vehicle. Identical vehicles become one row."""
    count = int(min(data.get("vehicles") or len(sites), 1e6))
    scale = 100 if data["type"] == "HFVRP" else 1  # that set gives its costs in hundredths

    def each(key: str, default: Any) -> list[Any]:
        cells = data.get(key, default)
        if not isinstance(cells, list | np.ndarray):
            return [cells] * count
        expect(path, len(cells), count, f"rows in {key.upper()}_SECTION")
        return list(cells)

    def node_sets(key: str, default: Any) -> list[frozenset[int]]:
        if key not in data:
            return [frozenset(default)] * count
        return [frozenset(np.ravel(cell).astype(int).tolist()) for cell in each(key, None)]

    fleet = Counter(map(
        _Vehicle,
        each("capacity", None),
        np.divide(each("vehicles_fixed_cost", 0), scale),
        np.divide(each("vehicles_unit_distance_cost", scale), scale),
        each("vehicles_max_duration", data.get("distance") or np.inf),
        each("vehicles_depot", 0 if len(depots) > 1 else depots[0] + 1),
        node_sets("vehicles_reload_depot", ()),
        node_sets("vehicles_allowed_clients", sites + 1),
    ))  # fmt: skip
    position, rows = {node + 1: n for n, node in enumerate(depots.tolist())}, []
    for number, (vehicle, alike) in enumerate(fleet.items(), 1):
        if vehicle.depot and vehicle.depot not in position:
            raise InputError(f"{path}: VEHICLES_DEPOT_SECTION: node {vehicle.depot} is no depot")
        if vehicle.reloads_at not in (set(), {vehicle.depot}, position.keys()):
            raise InputError(f"{path}: reloading at some depots but not all is not supported")
        home = [position[vehicle.depot]] if vehicle.depot else slice(None)
        rows.append({
            "id": f"V{number}",
            "count": alike,
            "depot": tables["depots"]["id"][position[vehicle.depot]] if vehicle.depot else "",
            "trips": np.inf if vehicle.reloads_at else 1,
            "reloads": "any" if len(vehicle.reloads_at) > 1 else "home",
            **{name: getattr(vehicle, name) for name in ("capacity", "fixed_cost", "cost_per_km")},
            **time_limits(path, closing[home], vehicle.duty),
        })  # fmt: skip
    tables["vehicles"] = rows
    if "vehicles_allowed_clients" in data:
        tables["sites"]["vehicles"] = [
            ";".join(row["id"] for row, own in zip(rows, fleet) if node in own.serves) or "none"
            for node in (sites + 1).tolist()
        ]


def _add_travel(data: Data, tables: Tables, order: Ints, nodes: dict[str, Floats]) -> None:
    if "edge_weight" in data:
        distance = np.array(data["edge_weight"], float)
    else:
        points = np.column_stack([nodes["x"], nodes["y"]])
        distance = StraightNetwork(points, False, 1.0, tables["settings"]["distance_rule"]).distance
    if data["type"] == "VRPB":
        # A route delivers first and then collects. A leg that breaks this does not exist.
        delivers, collects = nodes["demand"] > 0, nodes["pickup"] > 0
        barred = np.outer(collects, delivers) | np.outer(~delivers & ~collects, collects)
        distance = np.where(barred, np.inf, distance)
    names = np.array(tables["depots"]["id"] + tables["sites"]["id"])
    first, second = np.nonzero(~np.eye(len(order), dtype=bool))
    legs = distance[order[first], order[second]]
    tables["travel"] = {"from": names[first], "to": names[second], "distance": legs}


def _rounding(path: Path, data: Data) -> str:
    """Return the distance rule. EUC_2D means rounded, but many sets have their own convention."""
    kind = data["edge_weight_type"]
    if kind not in ("EUC_2D", "EXACT_2D", "CEIL_2D", "EXPLICIT"):
        raise InputError(f"{path}: EDGE_WEIGHT_TYPE {kind} is not supported")
    if kind != "EUC_2D":
        return "up" if kind == "CEIL_2D" else "exact"
    if data["type"] in ("HFVRP", "SDVRPTW", *_WITH_PICKUPS) or "vehicles_depot" in data:
        return "exact"
    if "time_window" in data:
        return "tenths"
    name, comment = (str(data.get(key, "")) for key in ("name", "comment"))
    if _ROUNDED_SETS.match(name):
        return "nearest"
    # a fractional optimum
    if _UNROUNDED_SETS.match(name) or re.fullmatch(r"\d+\.\d*[1-9]", comment):
        return "exact"
    return "nearest" if np.array(data["node_coord"]).dtype.kind == "i" else "exact"
