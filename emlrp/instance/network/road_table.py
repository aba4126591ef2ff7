"""Builds `Roads` from the roads or travel table, and repairs the topology of their lines."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from emlrp.instance.digest import digest
from emlrp.instance.geometry import apart, points_of
from emlrp.instance.headers import column_named, unit_size
from emlrp.instance.network import cache
from emlrp.instance.network.polylines import Polylines, from_wkt
from emlrp.instance.network.roads import RoadCuts, Roads, components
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
    backwards = drawn_backwards(lines, tail, head, points)
    if backwards.any():
        count = counted(int(backwards.sum()), "line")
        problems.note(f"{source}: turned round {count} drawn from `to` to `from`.")
    return turned_round(lines, backwards)


def _numbered(
    lines: Polylines, names: Any, levels: Floats, index: dict[str, int]
) -> tuple[Ints, Ints, Ints, Ints]:
    """Return the roads' tails and heads, the inner vertices at junctions, and their nodes.

    New nodes join `index`. Lines whose ends have no names meet wherever they share a vertex.
    """
    loose = lines.drawn & (names == "").any(axis=0)
    vertex, crossing = np.zeros(0, np.int64), []
    if loose.any():
        found = junctions(lines, loose, names, levels)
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
    cuts = near_misses(roads, loose, rows["exact_nodes"], limit)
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


_DECIMALS = 7  # about a centimetre, in degrees


class Junctions(NamedTuple):
    """The vertices at which lines end or meet."""

    vertex: Ints
    name: Any  # of each one's node


def node_name(point: Any) -> str:
    """Return the id of a node that is known only by its coordinates."""
    return f"{point[0]:.7f} {point[1]:.7f}"


def drawn_backwards(lines: Polylines, tail: Ints, head: Ints, points: Floats) -> Bools:
    """Return which roads' lines run from their head to their tail.

    `tail` and `head` are -1 for an unnamed end, and `points` has the nodes' known positions.
    Where neither end has one, the other lines at those nodes decide.
    """
    road = np.flatnonzero(lines.drawn & (tail >= 0) & (head >= 0) & (tail != head))
    ends = lines.vertices[[lines.offsets[road], lines.offsets[road + 1] - 1]]
    nodes = np.array([tail[road], head[road]])
    ahead, back = (
        np.nan_to_num(apart(points[nodes], pair, lines.geographic)).sum(axis=0)
        for pair in (ends, ends[::-1])
    )
    spot = _point_numbers(ends.reshape(-1, 2), lines.geographic).reshape(2, -1)
    pairs = np.array([nodes * spot.size + spot, nodes * spot.size + spot[::-1]])
    _, which, counts = np.unique(pairs, return_inverse=True, return_counts=True)
    votes = counts[which].reshape(pairs.shape).sum(axis=1)
    backwards = np.zeros(len(tail), bool)
    backwards[road] = np.where(ahead + back > 0, back < ahead, votes[1] > votes[0])
    return backwards


def turned_round(lines: Polylines, roads: Bools) -> Polylines:
    """Return the lines with the vertices of these roads in reverse order."""
    vertex = np.arange(len(lines.vertices))
    mirrored = (lines.offsets[:-1] + lines.offsets[1:] - 1)[lines.road] - vertex
    order = np.where(roads[lines.road], mirrored, vertex)
    return Polylines(lines.vertices[order], lines.offsets, lines.geographic, lines.drawn)


def junctions(lines: Polylines, loose: Bools, ends: Any, levels: Floats) -> Junctions:
    """Find where the `loose` lines end, or share a vertex with another line.

    `ends` has each road's `from` and `to`, which name the junctions at those vertices. A bridge or
    tunnel does not meet a road that passes through one of its inner vertices on another level.
    """
    is_end = np.zeros(len(lines.vertices), bool)
    end_vertex = np.array([lines.offsets[:-1], lines.offsets[1:] - 1])
    is_end[end_vertex] = True
    vertex = np.flatnonzero(loose[lines.road] | (is_end & lines.drawn[lines.road]))
    spot = _point_numbers(lines.vertices[vertex], lines.geographic)
    arms, level = np.where(is_end[vertex], 1, 2), levels[lines.road[vertex]]
    count, suffix = spot.max() + 1, np.zeros(len(vertex))
    total, separated = np.bincount(spot, arms), spot.copy()
    for number, value in enumerate(np.unique(level[level != 0]), 1):
        own = level == value
        passing = np.bincount(spot[own & (arms == 2)], minlength=count) > 0
        crossed = passing & (total - np.bincount(spot[own], arms[own], count) >= 2)
        moved = own & crossed[spot]
        separated[moved], suffix[moved] = spot[moved] + number * count, value
    shared = np.bincount(separated)[separated] > 1
    kept = loose[lines.road[vertex]] & (shared | is_end[vertex])
    named = lines.drawn & (ends != "")
    stated = dict(zip(separated[np.searchsorted(vertex, end_vertex[named])].tolist(), ends[named]))
    spots, first, which = np.unique(separated[kept], return_index=True, return_inverse=True)
    points, levels = lines.vertices[vertex[kept][first]].tolist(), suffix[kept][first].tolist()
    names = [
        stated.get(number) or node_name(point) + (f" level {value:g}" if value else "")
        for number, point, value in zip(spots.tolist(), points, levels)
    ]
    return Junctions(vertex[kept], np.array(names, object)[which])


def near_misses(roads: Roads, loose: Bools, exact: Bools, limit: float) -> RoadCuts:
    """Return the cuts that join each dead end of a `loose` road to roads within `limit` km.

    An end joins the nearest road of each class. It does not join a bridge or tunnel part of the
    way along. An `exact` end joins only a road that it is not otherwise connected to.
    """
    pieces, lines = roads.pieces, roads.polylines
    degree = np.bincount(np.concatenate([pieces.tail, pieces.head]), minlength=len(roads.nodes))
    node, own = np.concatenate([roads.tail, roads.head]), np.tile(np.arange(len(roads)), 2)
    other_end = np.concatenate([roads.head, roads.tail])
    spur = (lines.length[own] <= limit) & (degree[other_end] > 1)
    dead = (degree[node] == 1) & loose[own] & ~spur & roads.through[node]
    node, own = node[dead], own[dead]
    end, road, share, away = lines.within(roads.points[node], limit)
    node, own = node[end], own[end]
    midway = np.minimum(share, 1 - share) * lines.length[road] > limit
    other_level = (roads.grade_level[road] != 0) & (
        roads.grade_level[road] != roads.grade_level[own]
    )
    component = components(len(roads.nodes), pieces.tail, pieces.head, "weak")
    connected = component[node] == component[roads.tail[road]]
    fits = (road != own) & lines.drawn[road] & ~(midway & other_level) & ~(exact[own] & connected)
    fits &= roads.mode[road] == roads.mode[own]
    nearest: dict[tuple[int, str], int] = {}
    for pair in np.flatnonzero(fits)[np.argsort(away[fits], kind="stable")].tolist():
        nearest.setdefault((node[pair], roads.road_class[road[pair]]), pair)
    # Two dead ends that face each other need one cut.
    once = {
        (frozenset((own[pair], road[pair])), *roads.points[node[pair]].round(3)): pair
        for pair in sorted(nearest.values())
    }
    kept = np.array(list(once.values()), np.int64)
    return RoadCuts(road[kept], share[kept], node[kept])


def _point_numbers(points: Floats, geographic: bool) -> Ints:
    """Return the same number for points that coincide. Longitudes 180 and -180 are one meridian."""
    x, y = points.round(_DECIMALS).T
    x = np.where(x == 180, -180, x) if geographic else x
    return np.unique(x + 1j * y, return_inverse=True)[1]
