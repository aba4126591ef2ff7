"""The vehicle-routing benchmarks, as cases whose depots are free: VRPLIB, Solomon, Cordeau."""

from pathlib import Path
from typing import Any

import numpy as np

from emlrp.errors import InputError
from emlrp.io.classic import Lines, Tables, benchmark, block, counts, expect, number_lines
from emlrp.wording import listed

_UNDERSTOOD = {
    *("name", "comment", "type", "dimension", "capacity", "vehicles", "distance", "depot"),
    *("edge_weight", "edge_weight_type", "edge_weight_format", "node_coord", "node_coord_type"),
    *("demand", "service_time", "time_window", "display_data", "display_data_type"),
}
_TYPES = ("CVRP", "DCVRP", "ACVRP", "VRPTW", "CVRPTW", "MDVRP", "MDVRPTW")


def read_vrplib(path: Path, text: str) -> Tables:
    from vrplib.parse import parse_vrplib

    try:
        data: dict[str, Any] = parse_vrplib(text, compute_edge_weights=False)
        return _vrplib_tables(path, data)
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{path}: has no {str(error).upper()}; is it cut off?") from error
    except (ValueError, RuntimeError, TypeError, IndexError) as error:
        raise InputError(f"{path}: cannot be read as a VRPLIB file: {error}") from error


def _vrplib_tables(path: Path, data: dict[str, Any]) -> Tables:
    beyond = [key.upper() for key in data if key not in _UNDERSTOOD]
    beyond += (
        [f"TYPE {data['type']}"] if str(data.get("type", "CVRP")).upper() not in _TYPES else []
    )
    if beyond:
        raise InputError(f"{path}: not supported: {listed(beyond)}")
    size, depots = data["dimension"], np.array(data["depot"], np.int64)
    counts(path, size - len(depots), len(depots))
    for section in ("node_coord", "demand", "time_window", "service_time", "edge_weight"):
        if isinstance(data.get(section), list | np.ndarray):
            expect(path, len(data[section]), size, f"rows in {section.upper()}_SECTION")
    sites = np.setdiff1d(np.arange(size), depots)
    place = dict(zip("xy", np.array(data["node_coord"], float).T)) if "node_coord" in data else {}
    facts = {**place, "demand": np.array(data["demand"], float)}
    if "service_time" in data:
        facts["service_time"] = np.broadcast_to(data["service_time"], size)
    fleet = {
        "capacity": data["capacity"],
        "count": data.get("vehicles"),
        "shift": data.get("distance"),
    }
    if "time_window" in data:
        windows = np.array(data["time_window"], float)
        facts["earliest"], facts["latest"] = windows.T
        fleet["shift"] = _working_day(path, windows[depots], data.get("distance", 0))
    ids = [f"D{n + 1}" for n in range(len(depots))]
    tables = benchmark(
        {"id": ids, **{axis: values[depots] for axis, values in place.items()}},
        {column: values[sites] for column, values in facts.items()},
        fleet,
        _rounding(path, data),
    )
    if "edge_weight" in data:
        order, names = np.concatenate([depots, sites]), np.array(ids + tables["sites"]["id"])
        first, second = np.nonzero(~np.eye(size, dtype=bool))
        distance = np.array(data["edge_weight"], float)[order[first], order[second]]
        tables["travel"] = {"from": names[first], "to": names[second], "distance": distance}
    return tables


def _rounding(path: Path, data: dict[str, Any]) -> str:
    """EUC_2D is rounded by its definition, but the sets with decimal coordinates never are."""
    kind = data["edge_weight_type"]
    if kind == "EUC_2D" and "time_window" in data:
        return "tenths"
    if kind == "EUC_2D":
        return "nearest" if np.array(data["node_coord"]).dtype.kind == "i" else "exact"
    if kind not in ("CEIL_2D", "EXPLICIT"):
        raise InputError(f"{path}: EDGE_WEIGHT_TYPE {kind} is not supported")
    return "up" if kind == "CEIL_2D" else "exact"


def _working_day(path: Path, windows: np.ndarray, duration: float) -> float:
    """Vehicles leave at time 0, so a depot's window is a shift."""
    if windows[:, 0].any() or len(set(windows[:, 1])) > 1:
        raise InputError(
            f"{path}: depots that open late, or close at different times, are not supported"
        )
    if 0 < duration < windows[0, 1]:
        raise InputError(
            f"{path}: a limit on a route's duration beside time windows is not supported"
        )
    return float(windows[0, 1])


def read_solomon(path: Path, text: str) -> Tables:
    rows = ["" if line.strip()[:1].isalpha() else line for line in text.splitlines()]
    rows[next(n for n, line in enumerate(text.splitlines()) if line.strip())] = ""  # its name
    lines = number_lines(path, "\n".join(rows))
    if len(lines) < 3 or len(lines[0]) != 2:
        raise InputError(f"{path}: needs the fleet, the depot and customers; is it cut off?")
    _, x, y, demand, earliest, latest, service = block(path, lines[1:], 7, "node")
    facts = {"x": x, "y": y, "demand": demand, "earliest": earliest, "latest": latest}
    shift = _working_day(path, np.array([[earliest[0], latest[0]]]), 0)
    return benchmark(
        {"x": x[:1], "y": y[:1]},
        {column: values[1:] for column, values in (facts | {"service_time": service}).items()},
        {"count": lines[0][0], "capacity": lines[0][1], "shift": shift},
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
    shift: Any = np.where(duration > 0, duration, np.inf)
    if kind == 6:
        windows = np.array([line[-2:] for line in lines[1 + depots :]])
        facts["earliest"], facts["latest"] = windows[:sites].T
        shift = _working_day(path, windows[sites:], shift.min())
    homes = [f"D{n + 1}" for n in range(depots)]
    fleet = {"depot": homes, "count": count, "capacity": capacity, "shift": shift}
    ids = [f"truck_{home}" for home in homes]
    return benchmark({"x": depot_x, "y": depot_y}, facts, {"id": ids, **fleet}, "exact")
