"""The relief models beside location-routing: coverage, stock layout and two echelons."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from emlrp.families.base.family import Family

FAMILIES = {
    "coverage": "emlrp.families.coverage:Coverage",
    "layout": "emlrp.families.layout:Layout",
    "echelons": "emlrp.families.echelons:TwoEchelon",
}


def family_class(name: str) -> "type[Family]":
    return resolve_name(FAMILIES[name])
