"""Which roads each mode of transport may use."""

import re
from collections.abc import Collection

import numpy as np

from emlrp.instance.parts import Bools
from emlrp.instance.roads import Roads

PLAIN = "road"
_FAMILIES = {
    "road": "road roads ground land drive driving truck lorry car van pickup jeep 4x4 4wd tractor"
    " motorbike motorcycle foot walk porter mule 公路 陆运 陸運 卡车 卡車",
    "air": "air helicopter heli drone uav plane airplane aircraft fly flight 空运 空運 航空 直升机"
    " 直升機 无人机 無人機",
    "water": "water boat ship barge ferry river sea 水运 水運 水路 船",
    "straight": "straight direct",
}
FAMILY = {word: family for family, words in _FAMILIES.items() for word in words.split()}


def modes_in(cell: str) -> set[str]:
    return {word.strip() for word in re.split("[;,|、，；]", cell.casefold()) if word.strip()} or {
        PLAIN
    }


def modes_of(roads: Roads | None) -> set[str]:
    return set() if roads is None else set().union(*map(modes_in, set(roads.mode)))


def served_by(mode: str, offered: Collection[str]) -> set[str]:
    """The road modes that a vehicle's mode uses: its own, and plain roads if it goes by land.

    With none of those, it uses those of its kind: a helicopter takes the links marked air.
    """
    family = FAMILY.get(mode)
    own = {mode, PLAIN if family == PLAIN else mode}.intersection(offered)
    return own or {other for other in offered if family and FAMILY.get(other) == family}


def usable(roads: Roads, modes: set[str]) -> Bools:
    allowed = {cell for cell in set(roads.mode) if modes & modes_in(cell)}
    return np.array([cell in allowed for cell in roads.mode])
