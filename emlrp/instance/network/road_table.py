"""Builds `Roads` from the roads or travel table, the nodes table and the places."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from emlrp.instance.digest import digest
from emlrp.instance.geometry import points_of
from emlrp.instance.headers import column_named, unit_size
from emlrp.instance.network import cache, repair
from emlrp.instance.network.polylines import Polylines, from_wkt
from emlrp.instance.network.roads import RoadCuts, Roads
from emlrp.instance.parts import Bools, Floats, Ints, index_of
from emlrp.instance.problems import Problems
from emlrp.instance.rows import Rows, any_case
from emlrp.wording import counted, listed

_COPIED = ("time", "oneway", "slowdown", "risk", "mode", "name", "alt_name", "ref", "road_class",
           "barred", "allowed", "grade_level", "max_speed")  # fmt: skip


def build_roads(
    rows: Rows,
    nodes: Rows,
    places: Mapping[str, Floats],
    geographic: bool,
    settings: Rows,
    problems: Problems,
) -> Roads:
    """Build the roads of a table, and repair their topology.

    `places` has each place's node name and point, which the node borrows if it has none. Faults
    and repairs are reported to `problems`.
    """
    full = Rows("roads", rows.origin, len(rows), rows.columns)  # travel takes roads' defaults
    own = points_of(nodes, geographic, problems)
    detour = settings["detour"][0] if geographic else 1.0
    limit = settings["join_distance"][0]
    max_weight = weight_limits(full, settings, problems)

    def key() -> str:
        named = full.given("from").any() or full.given("to").any()  # else no place is a node
        tables = [
            (t.origin.source, [*t.columns], [*map(_packed, t.columns.values())])
            for t in (full, nodes)
        ]
        at = ([*places], np.array([*places.values()])) if named else None
        return digest(tables, at, geographic, detour, limit)

    def build() -> tuple[Roads, list[str]]:
        before = len(problems.notes)
        roads = _connected(full, nodes, own, places, geographic, detour, problems)
        roads = _with_gaps_joined(roads, full, limit, problems)
        if len(full) >= cache.LEAST_ROADS:  # a faulty table must not be cached
            problems.raise_any()
        return roads, problems.notes[before:]

    roads, notes = cache.cached("roads", key, build, len(full) >= cache.LEAST_ROADS)
    problems.notes += notes
    return replace(roads, max_weight=max_weight)


def _packed(column: Any) -> Any:
    """Return a column of text as one string, which is quicker to digest."""
    return "\x1f".join(column.tolist()) if column.dtype == object else column


def _connected(
    rows: Rows,
    nodes: Rows,
    own: Floats,
    places: Mapping[str, Floats],
    geographic: bool,
    detour: float,
    problems: Problems,
) -> Roads:
    lines, index = _lines(rows, geographic, problems), index_of(nodes["id"])
    names = _end_names(rows, [*places, *index], problems)
    known = {**places, **{n: point for n, point in zip(nodes["id"], own) if point[0] == point[0]}}
    lines = _oriented(lines, names, known, rows.origin.source, problems)
    levels = np.where(rows["exact_nodes"], 0, rows["grade_level"])
    tail, head, vertex, crossing = _numbered(lines, names, levels, index)
    points, through = np.full((len(index), 2), np.nan), np.ones(len(index), bool)
    ends = (tail, lines.offsets[:-1]), (head, lines.offsets[1:] - 1)
    for node, end in ends:
        points[node[lines.drawn]] = lines.vertices[end[lines.drawn]]
    listed = np.array([index[name] for name in nodes["id"]], np.int64)
    points[listed] = np.where(np.isnan(own), points[listed], own)
    through[listed] = nodes["through"]
    points[crossing] = lines.vertices[vertex]
    surveyed = ~np.isnan(points[:, 0])
    for name, point in places.items():
        if name in index and not surveyed[index[name]]:
            points[index[name]] = point
    vertices = lines.vertices.copy()
    for node, end in ends:  # a road with no line of its own runs straight between its ends
        vertices[end[~lines.drawn]] = points[node[~lines.drawn]]
    lines = Polylines(vertices, lines.offsets, geographic, lines.drawn)
    copied: dict[str, Any] = {column: rows[column] for column in _COPIED}
    return Roads(
        nodes=tuple(index),
        points=points,
        surveyed=surveyed,
        through=through,
        tail=tail,
        head=head,
        distance=_distance(rows, lines, detour, problems),
        closed=_closed(rows, problems),
        polylines=lines,
        cuts=RoadCuts(lines.road[vertex], lines.share(vertex), crossing),
        max_weight=rows["max_weight"],
        **copied,
    )


def _lines(rows: Rows, geographic: bool, problems: Problems) -> Polylines:
    """Read the geometry column. A road without one gets two unknown vertices."""
    given, sizes = rows.given("geometry"), np.full(len(rows), 2)
    drawn, points = given.copy(), np.zeros((0, 2))
    if given.any():
        import shapely

        points, road = shapely.get_coordinates(from_wkt(rows["geometry"][given]), return_index=True)
        road = np.flatnonzero(given)[road]
        counts = np.bincount(road, minlength=len(rows))
        drawn = counts > 1
        drawn[road[~(np.abs(points) <= ((180, 90) if geographic else 1e15)).all(axis=1)]] = False
        points, sizes[drawn] = points[drawn[road]], counts[drawn]
    cause = f"is not a LINESTRING of two or more points{' in degrees' if geographic else ''}"
    problems.cells(rows.origin, "geometry", given & ~drawn, cause)
    vertices = np.full((sizes.sum(), 2), np.nan)
    vertices[np.repeat(drawn, sizes)] = points
    return Polylines(vertices, np.concatenate([[0], np.cumsum(sizes)]), geographic, drawn)


def _end_names(rows: Rows, known: list[str], problems: Problems) -> Any:
    """Return (from, to) x road, with a blank where a line's end has no name."""
    spelt = {column: _as_spelt(rows[column], known) for column in ("from", "to")}
    for column in spelt:
        if respelt := {f"{a} as {b}" for a, b in zip(rows[column], spelt[column]) if a != b}:
            problems.note(f"{rows.origin.source}: {column} takes {listed(sorted(respelt))}.")
        unnamed = ~rows.given(column) & ~rows.given("geometry")
        if column in rows.columns or "geometry" in rows.columns:
            problems.cells(rows.origin, column, unnamed, "is missing")
        else:
            problems.add(f"{rows.origin.source}: has no column {column!r}")
    return np.array([*spelt.values()], object)


def _oriented(
    lines: Polylines, names: Any, known: Mapping[str, Floats], source: str, problems: Problems
) -> Polylines:
    """Return the lines, each running from its `from` to its `to`."""
    if not (lines.drawn & (names != "").all(axis=0)).any():
        return lines
    index = index_of(tuple(dict.fromkeys(filter(None, names.ravel()))))
    tail, head = (np.array([index.get(name, -1) for name in end]) for end in names)
    points = np.array([known.get(name, (np.nan, np.nan)) for name in index])
    backwards = repair.drawn_backwards(lines, tail, head, points)
    if backwards.any():
        count = counted(int(backwards.sum()), "line")
        problems.note(f"{source}: turned round {count} drawn from `to` to `from`.")
    return repair.turned_round(lines, backwards)


def _numbered(
    lines: Polylines, names: Any, levels: Floats, index: dict[str, int]
) -> tuple[Ints, Ints, Ints, Ints]:
    """Return the roads' tails and heads, the inner vertices at junctions, and their nodes.

    New nodes join `index`. Lines whose ends have no names meet wherever they share a vertex.
    """
    loose = lines.drawn & (names == "").any(axis=0)
    vertex, crossing = np.zeros(0, np.int64), []
    if loose.any():
        found = repair.junctions(lines, loose, names, levels)
        ends = np.array([lines.offsets[:-1], lines.offsets[1:] - 1])
        names, unnamed = names.copy(), loose & (names == "")
        names[unnamed] = found.name[np.searchsorted(found.vertex, ends[unnamed])]
        inner = ~np.isin(found.vertex, ends)
        vertex, crossing = found.vertex[inner], found.name[inner]
    tail, head, node = (
        np.array([index.setdefault(name, len(index)) for name in column], np.int64)
        for column in (*names, crossing)
    )
    return tail, head, vertex, node


def _with_gaps_joined(roads: Roads, rows: Rows, limit: float, problems: Problems) -> Roads:
    loose = roads.polylines.drawn & ~(rows.given("from") & rows.given("to"))
    if not loose.any() or not limit:
        return roads
    cuts = repair.near_misses(roads, loose, rows["exact_nodes"], limit)
    if not len(cuts.node):
        return roads
    ends = list(dict.fromkeys(roads.nodes[node] for node in cuts.node))
    problems.note(
        f"{rows.origin.source}: joined {counted(len(ends), 'dead end')} to a road within"
        f" {1000 * limit:g} m, at {listed(ends, 4)}."
    )
    return replace(roads, cuts=RoadCuts._make(map(np.concatenate, zip(roads.cuts, cuts))))


def _as_spelt(names: np.ndarray, known: list[str]) -> list[str]:
    """Return the names, with each that differs from a known one only in case replaced by it."""
    others = set(names).difference(known)
    folded = any_case(index_of(known)) if others else {}
    spelling = {n: known[row] for n in others if (row := folded.get(n.casefold(), -1)) >= 0}
    return list(map(spelling.get, names, names))


def _distance(rows: Rows, polylines: Polylines, detour: float, problems: Problems) -> Floats:
    distance, source = rows["distance"], rows.origin.source
    if not np.isnan(distance).any():
        return distance
    distance = np.where(np.isnan(distance) & rows.given("geometry"), polylines.length, distance)
    straight = np.where(polylines.placed, polylines.length * detour, np.nan)
    for estimate, how in (
        (straight, f"the straight line{f' times {detour:g}' if detour != 1 else ''}"),
        (rows["time"], "their time at 60 km/h"),
    ):
        guessed = np.isnan(distance) & ~np.isnan(estimate)
        if "distance" in rows.columns:  # then a blank is an error, unless there is a time
            guessed &= rows.given("time")
        if guessed.any():
            problems.note(f"{source}: {guessed.sum():,} rows have no distance, so it is {how}.")
            distance = np.where(guessed, estimate, distance)
    missing = np.isnan(distance) & (rows["status"] != "closed")
    if "distance" in rows.columns or "time" in rows.columns or not missing.all():
        problems.cells(rows.origin, "distance", missing, "is missing")
    else:
        problems.add(f"{source}: has no column 'distance' or 'time'")
    return np.nan_to_num(distance)


def _closed(rows: Rows, problems: Problems) -> Bools:
    unsaid = (rows["status"] == "slowed") & ~rows.given("slowdown") & ~rows.given("time")
    problems.cells(rows.origin, "status", unsaid, "a slowed road needs a slowdown or a time")
    return rows["status"] == "closed"


_KG = {"kg": 1, "t": 1000, "lb": 0.45359237}


def with_weight_unit(tables: Mapping[str, Rows]) -> Rows:
    """Return the settings, with the `weight_unit` that a header such as `capacity (t)` gives."""
    settings = tables["settings"]
    if settings.given("weight_unit")[0] or not tables["roads"].given("max_tonnes").any():
        return settings
    for table, column in (("vehicles", "capacity"), ("vehicles", "weight"), ("items", "weight")):
        header = tables[table].origin.headers.get(column, "")
        size = unit_size("weight", (column_named(table, header) or ("", ""))[1])
        if unit := next((unit for unit, kg in _KG.items() if kg == size), None):
            return settings.with_column("weight_unit", unit)
    return settings


def weight_limits(roads: Rows, settings: Rows, problems: Problems) -> Floats:
    """Return each road's limit: the lower of its `max_weight` and its `max_tonnes`."""
    if roads.given("max_tonnes").any() and not settings.given("weight_unit")[0]:
        problems.note(
            "The roads' weight limits are in tonnes, and the case's weights are taken as kg."
            " If they are not, set weight_unit."
        )
    per_tonne = 1000 / _KG[settings["weight_unit"][0]]
    return np.minimum(roads["max_weight"], roads["max_tonnes"] * per_tonne)
