"""From what a planner typed to the case's own ids."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from emlrp.instance import Instance
from emlrp.instance.parts import index_of
from emlrp.instance.rows import any_case, unknown


class Names:
    """Each look-up takes an id or a name in any letter case, or raises a `LookupError`."""

    def __init__(self, instance: Instance) -> None:
        self.instance = instance
        self.depot = _finder("depots", instance.depots.ids, instance.depots.names)
        self.site = _finder("sites", instance.sites.ids, instance.sites.names)
        self.item = _finder("items", instance.items.ids)
        self._kind = _finder("vehicles", instance.vehicles.ids)

    def vehicle(self, text: str) -> str:
        """Return a vehicle's name: `truck-2` for `Truck 2`, or for `2` if there is one type."""
        kinds = self.instance.vehicles.ids
        if len(kinds) == 1 and text.isdigit() and text != kinds[0]:
            text = f"{kinds[0]}-{text}"
        for pattern in (r"(.+)-([0-9]{1,9})", r"(.+)()", r"(.+?)[\s_#-]*([0-9]{1,9})"):
            if parts := re.fullmatch(pattern, text):
                with suppress(LookupError):
                    return f"{self._kind(parts[1])}-{int(parts[2] or 1)}"
        return self._kind(text)

    def only_base(self, vehicle: str) -> list[str]:
        """Return the vehicle's depot, if it can have only one."""
        bases = np.flatnonzero(self.instance.bases[self.instance.vehicles.row_of(vehicle)])
        return [self.instance.depots.ids[bases[0]]] if len(bases) == 1 else []


def _finder(table: str, ids: Sequence[str], names: Sequence[str] = ()) -> Callable[[str], str]:
    index, loose = index_of(ids), {}
    for row, name in enumerate(names):
        loose[name.casefold()] = -1 if name.casefold() in loose else row
    loose |= any_case(index)

    def find(text: str) -> str:
        row = index.get(text, loose.get(text.casefold()))
        if row is None:
            raise LookupError(unknown(text, table, index))
        if row < 0:
            raise LookupError(f"{text!r} could be several {table}; give the exact id")
        return ids[row]

    return find
