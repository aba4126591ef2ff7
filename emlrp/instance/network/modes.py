"""Which roads each mode of transport may use."""

from collections.abc import Collection, Mapping

import numpy as np

from emlrp.instance.network.roads import Roads, words_in
from emlrp.instance.parts import Bools
from emlrp.instance.problems import Problems, quoted, suggestion
from emlrp.instance.rows import Rows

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
    return set(words_in(cell)) or {PLAIN}


def modes_of(roads: Roads | None) -> set[str]:
    return set() if roads is None else set().union(*map(modes_in, set(roads.mode)))


def served_by(mode: str, offered: Collection[str]) -> set[str]:
    """The road modes that a vehicle's mode uses: its own, and plain roads if it goes by land.

    With none of those, it uses those of its kind: a helicopter takes the links marked air.
    """
    family = FAMILY.get(mode)
    own = {mode, PLAIN if family == PLAIN else mode}.intersection(offered)
    return own or {other for other in offered if family and FAMILY.get(other) == family}


def refuse_slips(
    tables: Mapping[str, Rows],
    wanted: list[str],
    served: Mapping[str, set[str]],
    problems: Problems,
) -> None:
    """A slip in a mode must not send a truck straight across a closed road."""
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
    allowed = {cell for cell in set(roads.mode) if modes & modes_in(cell)}
    return np.array([cell in allowed for cell in roads.mode])
