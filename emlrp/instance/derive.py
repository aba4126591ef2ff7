"""Derives a case from another: with other tables, limits or rules, or in one scenario."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from emlrp.errors import InputError, Refused
from emlrp.instance.build import assumed_defaults, build
from emlrp.instance.instance import Instance
from emlrp.instance.needs import for_demand
from emlrp.instance.network.linked import LegNetwork, LinkedNetwork, RoadNetwork
from emlrp.instance.network.roads import Roads
from emlrp.instance.parts import Bools, Floats, Vehicles
from emlrp.instance.problems import Problems
from emlrp.instance.rows import Rows, unknown
from emlrp.instance.sampling import with_sampled_scenarios
from emlrp.instance.scenarios import NO_SCENARIOS
from emlrp.instance.schema import TABLES
from emlrp.instance.travel import shared
from emlrp.wording import listed


def with_tables(instance: Instance, changes: Mapping[str, Any]) -> Instance:
    """Return the case rebuilt with some tables replaced. A mapping of settings is merged in.

    Raises:
        InputError: The new tables are invalid.
        Refused: The case no longer matches its own tables.
    """
    before = _rebuilt(instance)
    unchanged = {table: rows for table, rows in instance.tables.items() if len(rows)}
    if isinstance(changes.get("settings"), Mapping):
        changes = {**changes, "settings": unchanged["settings"].records()[0] | changes["settings"]}
    if hasattr(changes.get("roads"), "edges"):
        unchanged.pop("nodes", None)
    problems = Problems()
    problems.weighted = {table for table, rows in unchanged.items() if "priority" in rows.columns}
    changed = build(instance.name, {**unchanged, **changes}, problems, instance.networks)
    # What the readers said still holds, and a benchmark's defaults are not assumptions.
    notes = [note for note in instance.notes if note not in before.notes or note in changed.notes]
    quiet = not set(assumed_defaults(instance.tables)) <= set(instance.notes)
    unsaid = {*before.notes, *(assumed_defaults(changed.tables) if quiet else ())}
    notes += [note for note in changed.notes if note not in unsaid and note not in notes]
    return replace(changed, notes=tuple(notes), sources=instance.sources, limits=instance.limits)


def tables_of(instance: Instance) -> Mapping[str, Rows]:
    """Return the instance's tables, provided that they still describe it."""
    return _rebuilt(instance).tables


def _rebuilt(instance: Instance) -> Instance:
    given = {table: rows for table, rows in instance.tables.items() if len(rows)}
    rebuilt = build(instance.name, given, Problems()) if given else None
    if rebuilt is None or rebuilt.fingerprint != instance.fingerprint:
        raise Refused(f"{instance.name} was changed after it was built, so it has no tables")
    return rebuilt


def in_scenario(instance: Instance, scenario: int | str) -> Instance:
    """Return the case in one scenario, which is given by position or by id.

    Raises:
        InputError: There is no such scenario.
    """
    scenarios, sites = instance.scenarios, instance.sites
    number = scenarios.index.get(scenario, -1) if isinstance(scenario, str) else scenario
    if not 0 <= number < len(scenarios):
        raise InputError(unknown(str(scenario), "scenarios", scenarios.index))
    need = np.array([sites.demand, sites.demand_low, sites.demand_high])
    changes, own = scenarios.demand, scenarios.demand.scenario == number
    need[:, changes.site[own], changes.item[own]] = changes.need[:, own]
    changed = replace(
        instance,
        sites=replace(sites, demand=need[0], demand_low=need[1], demand_high=need[2]),
        items=for_demand(instance.items, need[0]),
        scenarios=NO_SCENARIOS,
    )
    changed = disrupted(changed, scenarios.failed[number], None, None)
    hit = (
        links.restricted(sections) if links and len(sections.road) else None
        for links, sections in (
            (instance.roads, scenarios.roads.of(number)),
            (instance.legs, scenarios.legs.of(number)),
        )
    )
    return relinked(changed, *hit)


def disrupted(
    instance: Instance, failed: Bools | None, roads: Floats | None, legs: Floats | None
) -> Instance:
    """Return the case with failed depots, and with a factor on the time of each road and leg."""
    changes: dict[str, Any] = {"tables": {}}
    if failed is not None and failed.any():
        capacity = np.where(failed, 0, instance.depots.capacity)
        stock = np.where(failed[:, None], 0, instance.depots.stock)
        changes["depots"] = replace(instance.depots, capacity=capacity, stock=stock)
    slowed = (
        None if links is None or factors is None else links.slowed(factors)
        for links, factors in ((instance.roads, roads), (instance.legs, legs))
    )
    return relinked(replace(instance, **changes), *slowed)


def relinked(instance: Instance, roads: Roads | None, legs: Roads | None) -> Instance:
    """Return the case with its roads, its travel table or both in another state."""
    changes: dict[str, Any] = {"tables": {}}
    links: dict[type, Roads] = {}
    for field, kind, changed in (("roads", RoadNetwork, roads), ("legs", LegNetwork, legs)):
        if changed is not None:
            changes[field] = links[kind] = changed
    if links:
        fleet = instance.vehicles
        by_vehicle = [
            network.on(links[type(network)], speed)
            if isinstance(network, LinkedNetwork) and type(network) in links
            else network
            for network, speed in zip((instance.networks[n] for n in fleet.network), fleet.speed)
        ]
        changes["networks"], network = shared(by_vehicle, instance.networks)
        changes["vehicles"] = replace(fleet, network=network)
    return replace(instance, **changes)


_ROUNDINGS = TABLES["settings"]["distance_rule"].choices
_LATENCY = "Latency rules: depot capacities, opening costs and vehicles' fixed costs are ignored."


def with_limits(
    instance: Instance,
    vehicles: int | Mapping[str, int] | None,
    max_depots: int | None,
    rules: str | None,
) -> Instance:
    """Return the case with other vehicle counts, `max_depots` or rules, where not None."""
    asked = {"vehicles": vehicles, "max_depots": max_depots, "rules": rules}
    given = {name: limit for name, limit in asked.items() if limit is not None}
    if not given:
        return instance
    if rules is not None:
        instance = _with_rules(instance, rules)
    fleet, settings = instance.vehicles, instance.settings
    if vehicles is not None:
        fleet = _with_counts(instance.name, fleet, vehicles)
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
    """Return the case with some settings replaced, and recorded for saved plans."""
    if not settings:
        return instance
    changed = instance.with_tables(settings=dict(settings))
    given = {**instance.limits.get("settings", {}), **settings}
    return replace(changed, limits={**instance.limits, "settings": given})


def with_samples(instance: Instance, count: int | None, seed: int) -> Instance:
    """Return the case with `count` sampled scenarios, or as it is if `count` is None."""
    if count is None:
        return instance
    count, seed = int(_whole("scenarios", count)), int(_whole("the seed", seed))
    limits = {**instance.limits, "scenarios": count, "scenario_seed": seed}
    return replace(with_sampled_scenarios(instance, count, seed), limits=limits)


def _with_rules(instance: Instance, rules: str) -> Instance:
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


def _with_counts(case: str, fleet: Vehicles, vehicles: int | Mapping[str, int]) -> Vehicles:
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
