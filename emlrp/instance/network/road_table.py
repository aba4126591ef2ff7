"""Builds `Roads` from the roads or travel table, the nodes table and the places."""

from collections.abc import Mapping
from itertools import chain

import numpy as np

from emlrp.instance.network.polylines import Polylines, from_wkt
from emlrp.instance.network.roads import Cuts, Roads
from emlrp.instance.parts import Bools, Floats, Ints, index_of
from emlrp.instance.places import points_of
from emlrp.instance.problems import Problems
from emlrp.instance.rows import Rows, any_case
from emlrp.wording import listed


def node_name(point: Floats) -> str:
    return f"{point[0]:.7f} {point[1]:.7f}"


def build_roads(
    rows: Rows,
    nodes: Rows,
    places: Mapping[str, Floats],
    geographic: bool,
    detour: float,
    problems: Problems,
) -> Roads:
    """`places` has each place's node name and point, which the node borrows if it has none."""
    full = Rows("roads", rows.origin, len(rows), rows.columns)  # travel takes roads' defaults
    lines = _lines(full, geographic, problems)
    index = index_of(nodes["id"])
    tail, head, crossings = _ends(full, lines, index, places, problems)
    points, through = np.full((len(index), 2), np.nan), np.ones(len(index), bool)
    for end, vertex in ((tail, slice(2)), (head, slice(-2, None))):
        points[end[list(lines)]] = np.reshape([line[vertex] for line in lines.values()], (-1, 2))
    own = points_of(nodes, geographic, problems)
    listed = np.array([index[name] for name in nodes["id"]], np.int64)
    points[listed] = np.where(np.isnan(own), points[listed], own)
    through[listed] = nodes["through"]
    surveyed = ~np.isnan(points[:, 0])
    for name, point in places.items():
        if name in index and not surveyed[index[name]]:
            points[index[name]] = point
    polylines = _polylines(lines, points[tail], points[head], geographic)
    road, position, node = crossings.T
    points[node], surveyed[node] = polylines.vertices[polylines.offsets[road] + position], True
    return Roads(
        nodes=tuple(index),
        points=points,
        surveyed=surveyed,
        through=through,
        tail=tail,
        head=head,
        distance=_distance(full, polylines, detour, problems),
        time=full["time"],
        oneway=full["oneway"],
        closed=_closed(full, problems),
        slowdown=full["slowdown"],
        risk=full["risk"],
        mode=full["mode"],
        polylines=polylines,
        cuts=Cuts(road, polylines.share(polylines.offsets[road] + position), node),
    )


def _lines(rows: Rows, geographic: bool, problems: Problems) -> dict[int, list[float]]:
    texts = rows["geometry"]
    lines, faulty = {}, np.zeros(len(rows), bool)
    limit = 180 if geographic else np.inf
    for row in np.flatnonzero(rows.given("geometry")).tolist():
        line = from_wkt(texts[row])
        if line and abs(sum(line)) < np.inf and max(map(abs, line)) <= limit:
            lines[row] = line
        else:
            faulty[row] = True
    cause = f"is not a LINESTRING of two or more points{' in degrees' if geographic else ''}"
    problems.cells(rows.origin, "geometry", faulty, cause)
    return lines


def _ends(
    rows: Rows,
    lines: Mapping[int, list[float]],
    index: dict[str, int],
    places: Mapping[str, Floats],
    problems: Problems,
) -> tuple[Ints, Ints, Ints]:
    """Each road's end nodes, and its crossings as (road, vertex, node). New nodes join `index`.

    Lines whose ends have no names meet wherever they share a vertex.
    """
    spelt = {column: _as_spelt(rows[column], [*places, *index]) for column in ("from", "to")}
    for column in spelt:
        if respelt := {f"{a} as {b}" for a, b in zip(rows[column], spelt[column]) if a != b}:
            problems.note(f"{rows.origin.source}: {column} takes {listed(sorted(respelt))}.")
        unnamed = ~rows.given(column) & ~rows.given("geometry")
        if column in rows.columns or "geometry" in rows.columns:
            problems.cells(rows.origin, column, unnamed, "is missing")
        else:
            problems.add(f"{rows.origin.source}: has no column {column!r}")
    loose = [row for row in lines if not (spelt["from"][row] and spelt["to"][row])]
    vertices = {row: list(zip(line[::2], line[1::2])) for row, line in lines.items() if loose}
    met = {
        line[end]: spelt[column][row]
        for column, end in (("from", 0), ("to", -1))
        for row, line in vertices.items()
        if spelt[column][row]
    }
    seen: set[tuple[float, float]] = set()
    for row in loose:
        for position, vertex in enumerate(vertices[row]):
            if vertex not in met and (vertex in seen or position in (0, len(vertices[row]) - 1)):
                met[vertex] = node_name(np.array(vertex))
            seen.add(vertex)
        for column, end in (("from", 0), ("to", -1)):
            spelt[column][row] = spelt[column][row] or met[vertices[row][end]]
    tail, head = ([index.setdefault(name, len(index)) for name in spelt[c]] for c in spelt)
    crossings = [
        (row, position, index.setdefault(met[vertex], len(index)))
        for row in loose
        for position, vertex in enumerate(vertices[row][1:-1], 1)
        if vertex in met
    ]
    return np.array(tail), np.array(head), np.array(crossings, np.int64).reshape(-1, 3)


def _as_spelt(names: np.ndarray, known: list[str]) -> list[str]:
    """A known name in another letter case is that name."""
    others = set(names).difference(known)
    folded = any_case(index_of(known)) if others else {}
    spelling = {n: known[row] for n in others if (row := folded.get(n.casefold(), -1)) >= 0}
    return list(map(spelling.get, names, names))


def _polylines(
    lines: Mapping[int, list[float]], start: Floats, end: Floats, geographic: bool
) -> Polylines:
    """A road with no line of its own runs straight between its ends."""
    sizes, drawn = np.full(len(start), 2), np.zeros(len(start), bool)
    sizes[list(lines)], drawn[list(lines)] = [len(line) // 2 for line in lines.values()], True
    offsets = np.concatenate([[0], np.cumsum(sizes)])
    vertices = np.empty((offsets[-1], 2))
    vertices[offsets[:-1]], vertices[offsets[1:] - 1] = start, end
    vertices[np.repeat(drawn, sizes)] = np.fromiter(chain(*lines.values()), float).reshape(-1, 2)
    return Polylines(vertices, offsets, geographic)


def _distance(rows: Rows, polylines: Polylines, detour: float, problems: Problems) -> Floats:
    distance, source = rows["distance"], rows.origin.source
    if not np.isnan(distance).any():
        return distance
    distance = np.where(np.isnan(distance) & rows.given("geometry"), polylines.length, distance)
    ends = polylines.vertices[[polylines.offsets[:-1], polylines.offsets[1:] - 1], 0]
    straight = np.where(np.isnan(ends).any(axis=0), np.nan, polylines.length * detour)
    for estimate, how in (
        (straight, f"the straight line{f' times {detour:g}' if detour != 1 else ''}"),
        (rows["time"], "their time at 60 km/h"),
    ):
        guessed = np.isnan(distance) & ~np.isnan(estimate)
        if "distance" in rows.columns:  # a gap in a column is a slip unless a time stands in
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
