"""The limits and conventions that a command's options lay over a case."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

from emlrp.errors import InputError
from emlrp.instance.assumed import assumed_defaults
from emlrp.instance.instance import Instance
from emlrp.instance.parts import Vehicles
from emlrp.instance.rows import unknown
from emlrp.instance.sampling import with_sampled_scenarios
from emlrp.instance.schema import TABLES
from emlrp.wording import listed

_ROUNDINGS = TABLES["settings"]["distance_rule"].choices
_LATENCY = "Latency rules: depot capacities, opening costs and vehicles' fixed costs are ignored."


def with_limits(
    instance: Instance,
    vehicles: int | Mapping[str, int] | None,
    max_depots: int | None,
    rules: str | None,
) -> Instance:
    asked = {"vehicles": vehicles, "max_depots": max_depots, "rules": rules}
    given = {name: limit for name, limit in asked.items() if limit is not None}
    if not given:
        return instance
    if rules is not None:
        instance = _under(instance, rules)
    fleet, settings = instance.vehicles, instance.settings
    if vehicles is not None:
        fleet = _counted(instance.name, fleet, vehicles)
    if max_depots is not None:
        settings = replace(settings, max_depots=_whole("max_depots", max_depots))
    tables, notes = dict(instance.tables), instance.notes
    if tables:
        if vehicles is not None:
            tables["vehicles"] = tables["vehicles"].with_column("count", fleet.count)
        if max_depots is not None:
            tables["settings"] = tables["settings"].with_column("max_depots", max_depots)
        before = assumed_defaults(instance.tables)
        if set(before) <= set(notes):
            notes = (*(note for note in notes if note not in before), *assumed_defaults(tables))
    limits = {**instance.limits, **given}
    return replace(
        instance, vehicles=fleet, settings=settings, tables=tables, notes=notes, limits=limits
    )


def with_settings(instance: Instance, settings: Mapping[str, Any] | None) -> Instance:
    if not settings:
        return instance
    changed = instance.with_tables(settings=dict(settings))
    given = {**instance.limits.get("settings", {}), **settings}
    return replace(changed, limits={**instance.limits, "settings": given})


def with_samples(instance: Instance, count: int | None, seed: int) -> Instance:
    if count is None:
        return instance
    count, seed = int(_whole("scenarios", count)), int(_whole("the seed", seed))
    limits = {**instance.limits, "scenarios": count, "scenario_seed": seed}
    return replace(with_sampled_scenarios(instance, count, seed), limits=limits)


def _under(instance: Instance, rules: str) -> Instance:
    if rules in _ROUNDINGS:
        return instance.with_tables(settings={"distance_rule": rules})
    if rules != "latency":
        raise InputError(f"rules must be one of latency, {', '.join(_ROUNDINGS)}, not {rules!r}")
    plain = instance.with_tables(settings={"distance_rule": "exact"})
    depots = plain.tables["depots"].with_column("capacity", float("inf"))
    plain = plain.with_tables(
        depots=depots.with_column("open_cost", 0),
        vehicles=plain.tables["vehicles"].with_column("fixed_cost", 0),
    )
    return replace(plain, notes=tuple(dict.fromkeys((_LATENCY, *plain.notes))))


def _counted(case: str, fleet: Vehicles, vehicles: int | Mapping[str, int]) -> Vehicles:
    if not isinstance(vehicles, Mapping):
        if len(fleet) > 1:
            raise InputError(
                f"{case}: one number of vehicles does not fit a case with several types"
                f" ({listed(fleet.ids, 6)}); set each one's count in the vehicles table"
            )
        vehicles = {fleet.ids[0]: vehicles}
    count = fleet.count.copy()
    for name, number in vehicles.items():
        if name not in fleet.index:
            raise InputError(unknown(name, "vehicles", fleet.index))
        count[fleet.index[name]] = _whole("vehicles", number)
    return replace(fleet, count=count)


def _whole(what: str, number: object) -> float:
    if not isinstance(number, Real) or not float(number).is_integer() or number < 0:
        raise InputError(f"{what} must be a whole number, 0 or more, not {number!r}")
    return float(number)
