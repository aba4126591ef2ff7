"""Cases that differ a little from another, and share what they can with it."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real

from emlrp.errors import InputError
from emlrp.instance.assumed import assumed_defaults
from emlrp.instance.instance import Instance
from emlrp.instance.problems import listing
from emlrp.instance.rows import unknown


def with_limits(
    instance: Instance, vehicles: int | Mapping[str, int] | None, max_depots: int | None
) -> Instance:
    if vehicles is None and max_depots is None:
        return instance
    fleet, settings = instance.vehicles, instance.settings
    if vehicles is not None:
        if not isinstance(vehicles, Mapping):
            if len(fleet) > 1:
                raise InputError(
                    f"{instance.name}: one number of vehicles does not fit a case with several"
                    f" types ({listing(fleet.ids, 6)}); set each one's count in the vehicles table"
                )
            vehicles = {fleet.ids[0]: vehicles}
        count = fleet.count.copy()
        for name, number in vehicles.items():
            if name not in fleet.index:
                raise InputError(unknown(name, "vehicles", fleet.index))
            count[fleet.index[name]] = _whole("vehicles", number)
        fleet = replace(fleet, count=count)
    if max_depots is not None:
        settings = replace(settings, max_depots=_whole("max_depots", max_depots))
    tables, notes = dict(instance.tables), instance.notes
    if tables:
        if vehicles is not None:
            tables["vehicles"] = tables["vehicles"].with_column("count", fleet.count)
        tables["settings"] = tables["settings"].with_column("max_depots", settings.max_depots)
        before = assumed_defaults(instance.tables)
        if set(before) <= set(notes):
            notes = (*(note for note in notes if note not in before), *assumed_defaults(tables))
    return replace(instance, vehicles=fleet, settings=settings, tables=tables, notes=notes)


def _whole(what: str, number: object) -> float:
    if not isinstance(number, Real) or not float(number).is_integer() or number < 0:
        raise InputError(f"{what} must be a whole number, 0 or more, not {number!r}")
    return float(number)
