"""Finds the roads that a closure names, in a case, a scenario or an event.

A row gives `from` and `to`, or else any of `road`, a point and an `area`.
"""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from emlrp.instance.headers import squeeze
from emlrp.instance.network import modes
from emlrp.instance.network.roads import NO_SECTIONS, Roads, Sections
from emlrp.instance.parts import Bools, Floats, Ints
from emlrp.instance.problems import Problems, quoted, suggestion
from emlrp.instance.rows import Rows
from emlrp.wording import listed, number

LOCATORS = ("from", "to", "road", "area", "lat", "lon", "x", "y", "radius")
Links = tuple[Roads | None, Roads | None]  # the roads, then the travel table
_REACH = 0.2  # the most km from a point to the road that it names
_BESIDE = 0.04  # km between the two carriageways of one road
_PARALLEL = 0.08  # km between the two bores of one tunnel
_BRIDGE_BONUS, _ROAD_BONUS = 0.02, 0.03  # km by which a point prefers a bridge, and a motor road
_HALF_SPOT = 0.0005  # km of road that a point closes on each side
_CORRIDOR = 0.015  # km from a line within which a road is taken to follow it
_REOPENED = 0.05  # km from a reopened section within which a closed point reopens too
_MINOR = ("path", "footway", "steps", "construction", "not_a_road")
Part = tuple[int, float, float]  # a road, and two shares of its length


class Hits(NamedTuple):
    """The sections of road that rows name. Their factor is the row's slowdown, or infinity."""

    row: Ints
    sections: Sections


class _NoRoad(LookupError):
    """Holds the column at fault, and the cause."""


def locates(rows: Rows) -> Bools:
    """Return which rows have a cell that locates a road."""
    return np.any([rows.given(column) for column in LOCATORS], axis=0)


def roads_named(rows: Rows, about: Bools, links: Links, problems: Problems) -> list[Hits]:
    """Return what the rows in the mask `about` name: in the roads, and in the travel table.

    A row that names nothing is reported to `problems`. So are areas, if all lie far from the roads.
    """
    found: list[list[tuple[float, ...]]] = [[], []]
    finder, records, faults = _Finder(links), rows.records(), {}
    for row in np.flatnonzero(about).tolist():
        factor = records[row].get("slowdown", np.inf)
        try:
            for kind, part in finder.find(records[row]):
                found[kind].append((row, *part, factor))
        except _NoRoad as fault:
            faults[row] = fault.args
    areas = np.flatnonzero(about & rows.given("area")).tolist()
    if areas and not faults and not finder.area_in_bounds:
        faults[areas[0]] = "area", "lies outside the roads; are its coordinates swapped?"
    for row, (column, cause) in faults.items():
        problems.cells(rows.origin, column, np.arange(len(rows)) == row, cause)
    tables = (np.reshape(entries, (-1, 5)).T for entries in found)
    return [Hits(t[0].astype(np.int64), Sections(t[1].astype(np.int64), *t[2:])) for t in tables]


def with_closures(rows: Rows, links: Links, problems: Problems) -> Links:
    """Apply a case's `closures` to the roads and the travel table, and note the roads hit."""
    if not len(rows):
        return links
    hits = roads_named(rows, np.ones(len(rows), bool), links, problems)
    for roads, (_, sections) in zip(links, hits):
        closing = np.isinf(sections.factor)
        for verb, part in (("closes", closing), ("slows", ~closing)):
            if roads and part.any():
                named = listed(labels(roads, sections.where(part)), 12)
                problems.note(f"{rows.origin.source}: {verb} {named}.")
    if not any(len(hit.row) for hit in hits):
        problems.note(f"{rows.origin.source}: touches no road.")
    first, second = (roads and roads.restricted(hit.sections) for roads, hit in zip(links, hits))
    return first, second


def reset(roads: Roads, sections: Sections, reopening: bool) -> Roads:
    """Lift earlier slowdowns from these sections, and closures too if `reopening`.

    A point lifts the whole of each restriction that it touches, and an area only what it covers.
    """
    before, whole = roads.restrictions(), np.flatnonzero(roads.slowdown != 1)
    whole = whole[roads.closed[whole] | (roads.slowdown[whole] < 1)]  # not among `restrictions`
    zeros = np.zeros(len(whole))
    before = before.plus(Sections(whole, zeros, zeros + 1, roads.slowdown[whole]))
    hit = np.isin(before.road, sections.road) & (reopening | np.isfinite(before.factor))
    parts = list(zip(*before.where(hit)))
    for road, start, end, _ in zip(*sections):
        per_km = 1 / max(roads.polylines.length[road], 1e-9)
        is_point = end - start < 3 * _HALF_SPOT * per_km
        margin = _REOPENED * per_km * is_point
        touched = [
            p for p in parts if p[0] == road and p[1] < end + margin and p[2] > start - margin
        ]
        parts = [part for part in parts if part not in touched]
        for _, first, last, factor in () if is_point else touched:
            rest = (first, start), (end, last)
            parts += [(road, a, b, factor) for a, b in rest if b - a > 1e-9]
    left = Sections._make(map(np.array, zip(*parts))) if parts else NO_SECTIONS
    clear = replace(
        roads, closed=np.zeros(len(roads), bool), slowdown=np.ones(len(roads)), sections=NO_SECTIONS
    )
    after = before.where(~hit).plus(left)
    closing = np.isinf(after.factor)
    return clear.restricted(after.where(~closing)).restricted(after.where(closing))


def labels(roads: Roads, sections: Sections) -> list[str]:
    """Return the names of the sections' roads, the most closed first and unnamed ones last."""
    km: dict[str, float] = {}
    for road, start, end, _ in zip(*sections):
        label = roads.label(road)
        km[label] = km.get(label, 0) + roads.distance[road] * (end - start)
    return sorted(km, key=lambda label: (label.startswith("unnamed"), -km[label]))


def roads_hit(record: Mapping[str, Any], roads: Roads | None) -> str:
    """Describe the roads that a row hits, as the singular subject of a sentence."""
    if "from" in record:
        return f"The road {record['from']} - {record.get('to')}"
    try:
        parts = [(*part, 1) for _, part in _Finder((roads, None)).find(record)]
    except _NoRoad:
        parts = []
    names = labels(roads, Sections._make(map(np.array, zip(*parts)))) if roads and parts else []
    named = listed(names, 5) or record.get("road", "")
    point = ", ".join(f"{record[axis]:.7g}" for axis in ("lat", "lon", "x", "y") if axis in record)
    if "area" in record or "radius" in record:
        where = f"within {number(record['radius'])} km of {point}" if point else "in the area"
        return f"Every road {where} ({named or 'there is none'})"
    named = f"The {named}" if named.startswith("unnamed") else f"The road {named}".strip()
    return f"{named} at {point}" if point else named


def _plain(name: str) -> str:
    """Return a name without case, Latin accents, spaces or punctuation."""
    return squeeze(re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name)))


class _Finder:
    def __init__(self, links: Links) -> None:
        self.links, self.area_in_bounds = links, False
        self._by_mode: dict[str, Bools] = {}

    def find(self, record: Mapping[str, Any]) -> Iterator[tuple[int, Part]]:
        """Yield each part that a row names, after 0 for the roads or 1 for the travel table."""
        given = [column for column in LOCATORS if column in record]
        if "from" in record or "to" in record:
            if others := [column for column in given if column not in ("from", "to", "road")]:
                raise _NoRoad(others[0], "cannot go with from and to; give one or the other")
            yield from self._between(record)
            return
        if not given:
            raise _NoRoad("road", "is missing; give road, a point, an area, or from and to")
        if (roads := self.links[0]) is None:
            raise _NoRoad(given[0], "the case has no roads")
        among, point = self._candidates(roads, record), self._point(roads, record)
        if given != ["road"] and not roads.polylines.placed.any():
            raise _NoRoad(given[-1], "the roads have no coordinates; give road, or from and to")
        if "area" in record or "radius" in record:
            parts = self._inside(roads, among, record, point)
        elif point is not None:
            parts = _at_point(roads, among, point, given[-1])
        else:
            parts = [(road, 0.0, 1.0) for road in np.flatnonzero(among).tolist()]
        yield from ((0, part) for part in parts)

    def _between(self, record: Mapping[str, Any]) -> list[tuple[int, Part]]:
        for column in ("from", "to"):
            if column not in record:
                raise _NoRoad(column, "is missing")
        ends, mode = (record["from"], record["to"]), record.get("mode", "")
        found = [
            (kind, road, modes.modes_in(roads.mode[road]))
            for kind, roads in enumerate(self.links)
            if roads is not None
            for road in roads.between(
                *(e if e in roads.index else self._nodes.get(e.casefold(), e) for e in ends)
            )
            if "road" not in record or road in self._names.get(_plain(record["road"]), ())
        ]
        hit = [link for link in found if link[2] & modes.modes_in(mode)]
        if not (hit := hit if hit or mode else found):
            what = f"{mode} link" if mode else f"road {record.get('road', '')}".strip()
            raise _NoRoad("to", f"no {what} joins {quoted(ends[0])} and {quoted(ends[1])}")
        return [(kind, (int(road), 0.0, 1.0)) for kind, road, _ in hit]

    @cached_property
    def _nodes(self) -> dict[str, str]:
        return {node.casefold(): node for roads in self.links if roads for node in roads.nodes}

    @cached_property
    def _spellings(self) -> dict[str, list[int]]:
        """The roads that have each name or reference."""
        spellings: dict[str, list[int]] = {}
        roads = self.links[0]
        for column in (roads.name, roads.alt_name, roads.ref) if roads else ():
            for road in np.flatnonzero(column != "").tolist():
                for name in column[road].split(";"):
                    spellings.setdefault(name, []).append(road)
        return spellings

    @cached_property
    def _names(self) -> dict[str, list[int]]:
        names: dict[str, list[int]] = {}
        for name, roads in self._spellings.items():
            names.setdefault(_plain(name), []).extend(roads)
        return names

    def _candidates(self, roads: Roads, record: Mapping[str, Any]) -> Bools:
        """Return the roads of the row's name and mode; by default, all but air and water links."""
        mode = record.get("mode", "")
        if mode not in self._by_mode:
            offered = modes.modes_of(roads)
            wanted = {m for m in offered if modes.FAMILY.get(m, modes.PLAIN) == modes.PLAIN}
            if mode:
                wanted = set().union(*(modes.served_by(m, offered) for m in modes.modes_in(mode)))
            self._by_mode[mode] = modes.usable(roads, wanted)
        among = self._by_mode[mode]
        if mode and not among.any():
            raise _NoRoad("mode", f"no road has the mode {quoted(mode)}")
        if "road" not in record:
            return among
        name = record["road"]
        named = np.zeros(len(roads), bool)
        named[self._names.get(_plain(name), [])] = True
        if not named.any():
            near = [n for n in self._spellings if _plain(name) in _plain(n) or n[:2] == name[:2]]
            hint = suggestion(name, self._spellings) or suggestion(name, near[:2000])
            raise _NoRoad("road", f"no road has the name or ref {quoted(name)}{hint}")
        named[_other_carriageways(roads, named)] = True
        return named & among if mode or (named & among).any() else named

    def _point(self, roads: Roads, record: Mapping[str, Any]) -> Floats | None:
        axes, others = (("lon", "lat"), ("x", "y"))[:: 1 if roads.polylines.geographic else -1]
        if not any(column in record for column in (*axes, *others, "radius")):
            return None
        if "area" in record:
            raise _NoRoad("area", "cannot go with a point or a radius; give one or the other")
        for axis in axes:
            if axis not in record:
                raise _NoRoad(axis, f"is missing; a point on these roads has {listed(axes)}")
        return np.array([[record[axis] for axis in axes]], float)

    def _inside(
        self, roads: Roads, among: Bools, record: Mapping[str, Any], point: Floats | None
    ) -> list[Part]:
        import shapely

        lines, shortest = roads.polylines, 0.0
        if point is not None:
            radius = record["radius"] * lines.scale(point)[0]
            area = shapely.Point(lines.projected(point)[0]).buffer(radius)
            if not len(lines.tree.query(area, "intersects")):
                raise _NoRoad("radius", "no road is that near to the point")
        else:
            shape = shapely.from_wkt(record["area"], on_invalid="ignore")
            if shape is None or shape.is_empty or not shapely.get_dimensions(shape):
                raise _NoRoad("area", "is not a WKT POLYGON or LINESTRING, or a file of them")
            corners = shapely.get_coordinates(shape)
            if not (np.abs(corners) <= ((360, 90) if lines.geographic else 1e15)).all():
                raise _NoRoad("area", "is not in longitude and latitude")
            area = shapely.transform(shape, lines.projected)
            if shapely.get_dimensions(shape) == 1:  # a road that only crosses the line stays open
                width = _CORRIDOR * lines.scale(corners)[0]
                area, shortest = area.buffer(width, cap_style="flat"), 4 * width
            elif not area.is_valid:
                area = shapely.union_all(shapely.make_valid(shapely.get_parts(area)))
            self.area_in_bounds = self.area_in_bounds or area.intersects(self._bounds)
        road = np.sort(lines.tree.query(area, "intersects"))
        road = road[among[road]]
        shapely.prepare(area)
        whole = shapely.covers(area, lines.shapes[road])
        crossing = road[~whole]
        cut = shapely.line_merge(shapely.intersection(lines.shapes[crossing], area), directed=True)
        inside, of = shapely.get_parts(cut, return_index=True)
        long = shapely.length(inside) > shortest
        inside, crossing = inside[long], crossing[of[long]]
        start, end = (lines.share_of(crossing, shapely.get_point(inside, n)) for n in (0, -1))
        looped = end <= start  # it passes the point at which a ring road starts and ends
        return [
            *((r, 0.0, 1.0) for r in road[whole].tolist()),
            *zip(crossing.tolist(), start.tolist(), np.where(looped, 1, end).tolist()),
            *((r, 0.0, e) for r, e in zip(crossing[looped].tolist(), end[looped].tolist()) if e),
        ]

    @cached_property
    def _bounds(self) -> Any:
        """The box round the roads, widened on each side by its own size."""
        import shapely

        assert self.links[0]
        west, south, east, north = shapely.total_bounds(self.links[0].polylines.shapes)
        margin = max(east - west, north - south)
        return shapely.box(west - margin, south - margin, east + margin, north + margin)


def _other_carriageways(roads: Roads, named: Bools) -> list[int]:
    """Return the unnamed one-way roads beside these, such as a tunnel's second bore."""
    lines = roads.polylines
    own = np.flatnonzero(named & roads.oneway & lines.drawn)
    if not len(own):
        return []
    import shapely

    width = _PARALLEL * lines.scale(roads.points[roads.tail[own]]).max()
    corridor = shapely.union_all(shapely.buffer(lines.shapes[own], width))
    alike = {(roads.kind(road), roads.grade_level[road]) for road in own.tolist()}
    return [
        road
        for road in lines.tree.query(corridor, "covers").tolist()
        if roads.oneway[road] and not (roads.name[road] or roads.ref[road])
        if (roads.kind(road), roads.grade_level[road]) in alike
        if lines.length[road] > 3 * _PARALLEL and roads.tail[road] != roads.head[road]
    ]


def _at_point(roads: Roads, among: Bools, point: Floats, column: str) -> list[Part]:
    """Return the section of road at a point, and that of the road's other carriageway."""
    lines = roads.polylines
    _, road, share, away = lines.within(point, _REACH)
    road, share, away = road[among[road]], share[among[road]], away[among[road]]
    if not len(road):
        cause = f"no such road is within {1000 * _REACH:g} m; check the point, or give a radius"
        raise _NoRoad(column, cause)
    major = np.array([roads.kind(r) not in _MINOR for r in road])
    crossing = (roads.grade_level[road] > 0) | np.array(
        ["ford" in c for c in roads.road_class[road]]
    )
    best = int(np.argmin(away - _BRIDGE_BONUS * crossing - _ROAD_BONUS * major))
    chosen = road[best]
    _, near, at, gap = lines.within(lines.point(road[[best]], share[[best]]), _BESIDE)
    alike = np.array([roads.label(r) == roads.label(chosen) for r in near])
    carriageway = alike & roads.oneway[near] & roads.oneway[chosen]
    sidewalk = (roads.grade_level[near] > 0) & (gap < _BESIDE / 2)
    twin = (carriageway | sidewalk | (gap < 1e-3)) & (
        roads.grade_level[near] == roads.grade_level[chosen]
    )
    twin &= among[near] & (near != chosen) & (at > 0) & (at < 1)
    parts = []
    for hit, middle in zip([chosen, *near[twin]], [share[best], *at[twin]]):
        half = _HALF_SPOT / max(lines.length[hit], 1e-9)
        parts.append((int(hit), max(middle - half, 0.0), min(middle + half, 1.0)))
    return parts
