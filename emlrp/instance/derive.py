"""Cases that differ a little from another, and share what they can with it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from emlrp.errors import InputError, Refused
from emlrp.instance.assumed import assumed_defaults
from emlrp.instance.build import build
from emlrp.instance.instance import Instance
from emlrp.instance.needs import for_demand
from emlrp.instance.network.linked import LegNetwork, LinkedNetwork, RoadNetwork
from emlrp.instance.network.roads import Roads
from emlrp.instance.parts import Bools, Floats
from emlrp.instance.problems import Problems
from emlrp.instance.rows import Rows, unknown
from emlrp.instance.scenarios import NO_SCENARIOS
from emlrp.instance.travel import shared


def with_tables(instance: Instance, changes: Mapping[str, Any]) -> Instance:
    before = _rebuilt(instance)
    unchanged = {table: rows for table, rows in instance.tables.items() if len(rows)}
    if isinstance(changes.get("settings"), Mapping):
        changes = {**changes, "settings": unchanged["settings"].records()[0] | changes["settings"]}
    if hasattr(changes.get("roads"), "edges"):
        unchanged.pop("nodes", None)
    changed = build(instance.name, {**unchanged, **changes}, Problems(), instance.networks)
    # What the readers said still holds, and a benchmark's defaults are not assumptions.
    notes = [note for note in instance.notes if note not in before.notes or note in changed.notes]
    quiet = not set(assumed_defaults(instance.tables)) <= set(instance.notes)
    unsaid = {*before.notes, *(assumed_defaults(changed.tables) if quiet else ())}
    notes += [note for note in changed.notes if note not in unsaid and note not in notes]
    return replace(changed, notes=tuple(notes), sources=instance.sources, limits=instance.limits)


def tables_of(instance: Instance) -> Mapping[str, Rows]:
    """The instance's tables, provided that they still describe it."""
    return _rebuilt(instance).tables


def _rebuilt(instance: Instance) -> Instance:
    given = {table: rows for table, rows in instance.tables.items() if len(rows)}
    rebuilt = build(instance.name, given, Problems()) if given else None
    if rebuilt is None or rebuilt.fingerprint != instance.fingerprint:
        raise Refused(f"{instance.name} was changed after it was built, so it has no tables")
    return rebuilt


def in_scenario(instance: Instance, scenario: int | str) -> Instance:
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
    """The case with its roads, its travel table or both in another state."""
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
