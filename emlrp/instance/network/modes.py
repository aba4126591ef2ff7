"""Modes and routing profiles: the roads that each kind of vehicle may use, and how fast."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from emlrp.instance.network.roads import Roads, words_in
from emlrp.instance.parts import Bools, Floats
from emlrp.instance.problems import Problems, quoted, suggestion
from emlrp.instance.rows import Rows
from emlrp.instance.schema import PROFILES
from emlrp.wording import counted

PLAIN = "road"
_FAMILIES = {
    "road": "road roads ground land drive driving truck lorry car van pickup jeep 4x4 4wd tractor"
    " motorbike motorcycle foot walk porter porters mule mules donkey 公路 陆运 陸運 卡车 卡車",
    "air": "air helicopter heli drone uav plane airplane aircraft fly flight 空运 空運 航空 直升机"
    " 直升機 无人机 無人機",
    "water": "water boat ship barge ferry river sea 水运 水運 水路 船",
    "straight": "straight direct",
}
FAMILY = {word: family for family, words in _FAMILIES.items() for word in words.split()}


def modes_in(cell: str) -> set[str]:
    """Return the modes that a cell names, or the plain mode if it names none."""
    return set(words_in(cell)) or {PLAIN}


def modes_of(roads: Roads | None) -> set[str]:
    """Return every mode that some road has."""
    return set() if roads is None else set().union(*map(modes_in, set(roads.mode)))


def served_by(mode: str, offered: Collection[str]) -> set[str]:
    """Return the road modes that a vehicle uses: its own, and plain roads if it goes by land.

    With none of those, it uses those of its kind: a helicopter takes the links marked air.
    """
    family = FAMILY.get(mode)
    own = {mode, PLAIN if family == PLAIN else mode}.intersection(offered)
    return own or {other for other in offered if family and FAMILY.get(other) == family}


def refuse_unknown_modes(
    tables: Mapping[str, Rows],
    wanted: list[str],
    served: Mapping[str, set[str]],
    problems: Problems,
) -> None:
    """Report misspelt modes, since a vehicle with no roads would travel in straight lines."""
    links = tables["roads"], tables["travel"]
    offered = {
        mode: rows for rows in links for cell in set(rows["mode"]) for mode in modes_in(cell)
    }
    unknown = [bool(offered and not served[mode] and mode not in FAMILY) for mode in wanted]
    choices = f"; use {', '.join(sorted(offered))}, or air, boat or straight to go straight"
    problems.cells(
        tables["vehicles"].origin,
        "mode",
        unknown,
        lambda row: (
            f"no road has the mode {quoted(wanted[row])}"
            + (suggestion(wanted[row], {*offered, *FAMILY}) or choices)
        ),
    )
    for mode in sorted(set(offered).difference(*served.values())):
        rows, hint = offered[mode], suggestion(mode, {*wanted, *FAMILY})
        if mode not in FAMILY and not any(unknown) and (hint or not all(served.values())):
            marked = [mode in modes_in(cell) for cell in rows["mode"]]
            cause = f"no vehicle has the mode {quoted(mode)}{hint}"
            problems.cells(rows.origin, "mode", marked, cause)
        elif rows.table != "roads" or not rows.given("road_class").any():
            problems.note(f"{rows.origin.source}: no vehicle uses the mode {mode}.")


def usable(roads: Roads, modes: set[str]) -> Bools:
    """Return whether each road has one of these modes."""
    allowed = {cell for cell in set(roads.mode) if modes & modes_in(cell)}
    return np.array([cell in allowed for cell in roads.mode])


# Km/h for each profile, or 0 where it is barred. A road takes the least over its class and its
# conditions. The figures are planning assumptions, which a case's `speeds` table overrides.
# fmt: off
SPEEDS: dict[str, tuple[float, ...]] = {
    #                truck  car  4x4  motorbike  foot  boat
    "motorway":      (80,   100, 90,  80,        0,    0),
    "trunk":         (60,   80,  75,  65,        4,    0),
    "primary":       (50,   65,  60,  55,        4,    0),
    "secondary":     (40,   55,  50,  45,        4,    0),
    "tertiary":      (30,   40,  40,  40,        4,    0),
    "unclassified":  (25,   30,  30,  30,        4,    0),
    "residential":   (20,   25,  25,  25,        4,    0),
    "living_street": (8,    10,  10,  10,        4,    0),
    "service":       (10,   15,  15,  15,        4,    0),
    "firm_track":    (12,   15,  20,  20,        4,    0),
    "track":         (0,    0,   15,  15,        4,    0),
    "path":          (0,    0,   0,   8,         3,    0),
    "footway":       (0,    0,   0,   0,         4,    0),
    "steps":         (0,    0,   0,   0,         2,    0),
    "ferry":         (10,   10,  10,  10,        10,   15),
    "river":         (0,    0,   0,   0,         0,    10),
    "construction":  (0,    0,   0,   0,         0,    0),
    "not_a_road":    (0,    0,   0,   0,         0,    0),
    # Conditions
    "unpaved":       (25,   30,  35,  30,        4,    10),
    "rough":         (0,    0,   12,  12,        3,    10),
    "very_rough":    (0,    0,   0,   6,         3,    10),
    "alpine":        (0,    0,   0,   0,         0,    0),
    "ford":          (0,    0,   5,   5,         2,    10),
    "private":       (0,    0,   0,   0,         4,    10),
    # Where a road's `allowed` names a profile that its class bars, and from a place to its road
    "allowed":       (10,   10,  10,  10,        4,    10),
    "off_road":      (15,   15,  20,  15,        3,    5),
}
# fmt: on
_WORDS = {
    "car": "car van",
    "4x4": "4x4 4wd jeep pickup tractor",
    "motorbike": "motorbike motorcycle",
    "foot": "foot walk porter porters mule mules donkey",
    "boat": "water boat ship barge ferry river sea 水运 水運 水路 船",
}
_PROFILE = {word: profile for profile, words in _WORDS.items() for word in words.split()}
Speeds = Mapping[str, Mapping[str, float]]  # by class or condition, then by profile


class Profile(NamedTuple):
    """The speed and access of one vehicle profile on each road."""

    name: str
    speed: Floats  # km/h; NaN for a road with no class, and 0 for one that is barred
    blocked: Bools  # a public road of a class that suits it, but barred by access or condition
    oneway: Bools  # walkers may go against the traffic on a road that has a class
    off_road: float  # km/h from a place to its road; NaN if no road has a class


def speed_table(overrides: Rows, roads: Rows, problems: Problems) -> Speeds:
    """Return the default speeds with the case's own, and report unknown road classes."""
    table = {name: dict(zip(PROFILES, speeds)) for name, speeds in SPEEDS.items()}
    cells = roads["road_class"]
    used = {cell: words_in(cell) for cell in set(cells)}
    in_use = {word for words in used.values() for word in words}
    names = [name.casefold() for name in overrides["road_class"]]
    overrides.refuse_repeats("road_class", [n or None for n in names], "the class", problems)
    problems.cells(
        overrides.origin,
        "road_class",
        [bool(name) and name not in table and name not in in_use for name in names],
        lambda row: f"no road has the class {quoted(names[row])}{suggestion(names[row], SPEEDS)}",
    )
    for name, record in zip(names, overrides.records()):
        own = {profile: float(record[profile]) for profile in PROFILES if profile in record}
        table[name] = table.get(name, dict.fromkeys(PROFILES, 0.0)) | own
    if unknown := {cell: w for cell, words in used.items() for w in words if w not in table}:
        problems.cells(
            roads.origin,
            "road_class",
            [cell in unknown for cell in cells],
            lambda row: (
                f"{quoted(unknown[cells[row]])} has no speed"
                + (suggestion(unknown[cells[row]], table) or "; add it to a speeds table")
            ),
        )
    for column in ("barred", "allowed"):
        listed = roads[column]
        if wrong := {cell for cell in set(listed) if not set(words_in(cell)) <= set(PROFILES)}:
            cause = f"must list some of {', '.join(PROFILES)}, with ; between"
            problems.cells(roads.origin, column, [cell in wrong for cell in listed], cause)
    return table


def profile_on(roads: Roads, mode: str, table: Speeds) -> Profile:
    """Apply a mode's profile to every road. A mode that has none is routed as a truck."""
    name = _PROFILE.get(mode, "truck")

    def speed_of(cell: str, barred: str, allowed: str) -> tuple[float, bool]:
        words = words_in(cell)
        of_class, *conditions = [table[w][name] if w in table else 0 for w in words] or [np.nan]
        if name in words_in(allowed):
            of_class = of_class or table["allowed"][name]
        speed = 0 if name in words_in(barred) else min([of_class, *conditions])
        return speed, speed == 0 and of_class != 0 and not {"private", "service"} & set(words)

    keys = list(zip(roads.road_class, roads.barred, roads.allowed))
    distinct = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    speed, blocked = np.array([speed_of(*key) for key in distinct])[[distinct[k] for k in keys]].T
    off_road = table["off_road"][name] or SPEEDS["off_road"][PROFILES.index(name)]
    classed = roads.road_class != ""
    oneway = roads.oneway & ~(classed & (name == "foot"))
    return Profile(name, speed, blocked.astype(bool), oneway, off_road if classed.any() else np.nan)


def notes_on(roads: Roads, profile: Profile, of_mode: Bools) -> list[str]:
    """Return notes on the defaults that shape a profile's routes."""
    if np.isnan(profile.speed[of_mode]).all():
        return []
    notes = [f"Roads are used by class, at the speeds of the {profile.name} profile."]
    if fords := sum("ford" in cell for cell in roads.road_class[profile.blocked & of_mode]):
        notes.append(
            f"The {profile.name} profile keeps off {counted(fords, 'ford')}. To cross, give ford a"
            " speed in a speeds table."
        )
    return notes
