"""Builds the legs of a travel table, and checks them against the places' coordinates."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from emlrp.instance.geometry import apart
from emlrp.instance.network import modes
from emlrp.instance.network.roads import Roads
from emlrp.instance.parts import Bools, Floats, Ints
from emlrp.instance.problems import Problems, quoted
from emlrp.instance.rows import Rows
from emlrp.wording import counted, listed

_MEASURES = ("distance", "time")
_APART = 1.0  # km; places nearer than this may be one place, or 0 km apart after rounding
# The median leg over its straight line. Flat coordinates may be a sketch, so they allow more.
_DETOURS = {True: (0.9, 20.0), False: (0.05, 50.0)}
# km/h: the plausible speeds of the median leg
_SLOWEST, _FASTEST, _FASTEST_IN_AIR = 2.0, 200.0, 1200.0
_LOCAL = 0.1  # a leg of less than this share of the median leg may be given as zero
_MOST_ZEROS = 0.4  # the share of legs that may be zero on a flat map
_MOST_SHORTCUTS = 0.1  # the share of legs that may be much shorter than their straight lines


def build_legs(rows: Rows, build: Callable[[Rows], Roads | None]) -> Roads | None:
    """Build the legs with `build`. Those with no route are closed, and infinitely long."""
    rows = _with_missing_half(rows)
    no_route = np.isinf(rows["distance"]) | np.isinf(rows["time"])
    if not no_route.any():
        return build(rows)
    columns = {**rows.columns, "status": np.where(no_route, "closed", "").astype(object)}
    for measure in rows.columns.keys() & _MEASURES:
        columns[measure] = np.where(no_route, np.nan, rows[measure])
    legs = build(replace(rows, columns=columns))
    return legs and replace(legs, distance=np.where(no_route, np.inf, legs.distance))


def _with_missing_half(rows: Rows) -> Rows:
    """Fill a matrix's half that has nothing but zeros or no routes from its other half."""
    for measure in sorted(rows.columns.keys() & _MEASURES):
        values = rows[measure]
        void = ((values == 0) | np.isinf(values)) & (rows["from"] != rows["to"])
        if not void.any():
            continue
        order: dict[str, int] = {}
        pairs = zip(rows["from"], rows["to"])
        ends = np.array([order.setdefault(name, len(order)) for pair in pairs for name in pair])
        tail, head = ends[::2], ends[1::2]
        for mode in set(rows["mode"][void]):
            own = np.flatnonzero((rows["mode"] == mode) & (tail != head))
            back = own[_reverse(tail[own], head[own], len(order))]
            paired = (tail[back] == head[own]) & (head[back] == tail[own])
            own, back = own[paired], back[paired]
            for half in (tail[own] > head[own], tail[own] < head[own]):
                # With two places, a zero one way is no sign of a missing half.
                if void[own[half]].all() and (half.sum() > 1 or values[own[half]].all()):
                    values[own[half]] = values[back[half]]
                    break
        rows = rows.with_column(measure, values)
    return rows


def _reverse(tail: Ints, head: Ints, nodes: int) -> Ints:
    """Return the position of each leg's reverse, or of some other leg where it has none."""
    order = np.argsort(tail * nodes + head)
    found = np.searchsorted((tail * nodes + head)[order], head * nodes + tail)
    return order[np.minimum(found, len(order) - 1)]


def check_shared_ids(
    tables: Mapping[str, Rows], points: Floats, geographic: bool, problems: Problems
) -> None:
    """Refuse a depot and a site that share an id in the travel table but are different places."""
    depots, sites, legs = tables["depots"], tables["sites"], tables["travel"]
    by_id = {name: row for row, name in enumerate(depots["id"]) if not depots["node"][row]}
    shared = [
        (by_id[name], row, name)
        for row, (name, node) in enumerate(zip(sites["id"], sites["node"]))
        if name in by_id and not node
    ]
    if not shared or not len(legs):
        return
    loops = legs["from"] == legs["to"]
    length = np.fmax(legs["distance"], legs["time"])
    to_itself = dict(zip(legs["from"][loops], length[loops]))
    # Some matrices fill their whole diagonal with a large number, which says nothing.
    filler = any(km > 0 for name, km in to_itself.items() if name not in {n for *_, n in shared})
    used, labels = {*legs["from"], *legs["to"]}, (depots["name"], sites["name"])
    different = []
    for depot, site, name in shared:
        km, leg = apart(points[depot], points[len(depots) + site], geographic), to_itself.get(name)
        names = {labels[0][depot].casefold(), labels[1][site].casefold()}
        by_leg = leg is not None and 0 < leg < np.inf and not filler
        by_place = km > _APART and (leg != 0 or name.isdigit())
        by_name = name.isdigit() and np.isnan(km) and leg != 0 and len(names - {""}) > 1
        if name in used and (by_leg or by_place or by_name):
            different.append(quoted(name))
    if different:
        problems.doubt(
            f"{legs.origin.source}: cannot tell the depot from the site with the id"
            f" {listed(different)}, and they are different places. Give the depots other ids,"
            " here and in depots"
        )


def check_lengths(rows: Rows, legs: Roads, geographic: bool, problems: Problems) -> None:
    """Refuse distances and times that contradict each other, or the places' coordinates."""
    straight = apart(legs.points[legs.tail], legs.points[legs.head], geographic)
    used = ~legs.closed & (legs.tail != legs.head)
    stated, far = rows.given("distance"), used & (straight > _APART)
    zero = far & np.where(stated, legs.distance == 0, legs.time == 0)
    if zero.any():
        # In a national matrix, a town and its own depot are 0 km apart.
        local = straight[zero].max() < _LOCAL * np.median(straight[far])
        named = _legs_named(rows, zero, straight)
        if local or (not geographic and zero.sum() < _MOST_ZEROS * far.sum()):
            problems.note(f"{named}: taken as zero, as given.")
        else:
            problems.doubt(
                f"{named}: a leg cannot be zero between places that are apart. Give its length,"
                " leave it blank, or write null for no route"
            )
    measured = far & stated & ~zero
    if measured.any() and not _check_detours(rows, legs, straight, measured, geographic, problems):
        return
    km = np.where(stated, legs.distance, straight)
    timed = used & (km > _APART) & (legs.time > 0)
    if "time" not in rows.with_units:
        for mode in sorted(set(legs.mode[timed])):
            own = timed & (legs.mode == mode)
            if own.sum() > 2 or far[own].any():
                speed = float(np.median(60 * km[own] / legs.time[own]))
                _check_speed(rows, mode, speed, problems)


def _check_detours(
    rows: Rows, legs: Roads, straight: Floats, measured: Bools, geographic: bool, problems: Problems
) -> bool:
    """Compare legs with straight lines, and tell whether the distances are in km."""
    least, most = _DETOURS[geographic]
    ratio = float(np.median(legs.distance[measured] / straight[measured]))
    allowance = _APART / 2 / float(np.median(straight[measured]))  # for rounding to whole km
    if not least * (1 - allowance) <= ratio <= most and (
        geographic or "distance" not in rows.with_units
    ):
        likely = "metres or seconds" if ratio > most else "miles" if ratio > 0.5 else "hours"
        problems.doubt(
            f"{rows.origin.source}: read as km, the legs are {ratio:,.4g} times the straight lines"
            f" between the places' coordinates. Are they {likely}? State the unit in the header or"
            " the corner cell, as in distance (m) or time (h), or correct the coordinates"
        )
        return False
    short = measured & (legs.distance < 0.7 * straight - _APART) & geographic
    if short.any():
        many = short.sum() > max(1, _MOST_SHORTCUTS * measured.sum())
        (problems.doubt if many else problems.note)(
            f"{_legs_named(rows, short, straight)}: shorter than the straight line. Check the"
            " order of the rows and columns, and the coordinates."
        )
    return True


def _check_speed(rows: Rows, mode: str, speed: float, problems: Problems) -> None:
    flown = any(modes.FAMILY.get(each) not in ("road", "water") for each in modes.modes_in(mode))
    if not _SLOWEST <= speed <= (_FASTEST_IN_AIR if flown else _FASTEST):
        problems.doubt(
            f"{rows.origin.source}: read as km and minutes, the legs take a speed of {speed:,.4g}"
            " km/h. State the units in the headers or the corner cell, as in time (s), time (h),"
            " time (min) or distance (m)"
        )


def _legs_named(rows: Rows, mask: Bools, straight: Floats) -> str:
    first = int(np.argmax(mask))
    leg = f"{rows['from'][first]} to {rows['to'][first]}, {straight[first]:,.1f} km apart"
    others = f", and {counted(int(mask.sum()) - 1, 'other leg')}" if mask.sum() > 1 else ""
    return f"{rows.origin.at(first)} ({leg}){others}"
