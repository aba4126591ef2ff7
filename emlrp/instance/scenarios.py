"""The outcomes that a case foresees, each as its differences from the case."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from emlrp.instance import needs
from emlrp.instance.network.closures import locates, roads_named
from emlrp.instance.network.roads import NO_SECTIONS, Roads, Sections
from emlrp.instance.parts import Bools, Floats, IdTable, Ints, index_of
from emlrp.instance.problems import Problems
from emlrp.instance.rows import Rows
from emlrp.uncertainty import sum_to_one


class DemandChanges(NamedTuple):
    scenario: Ints
    site: Ints
    item: Ints
    need: Floats  # (nominal, low, high) x change


class Outages(NamedTuple):
    scenario: Ints
    road: Ints
    start: Floats  # the section that is hit, as shares of the road's length
    end: Floats
    factor: Floats  # on time; infinity closes the section

    def of(self, scenario: int) -> Sections:
        """Return the sections that one scenario slows or closes."""
        return Sections(*self[1:]).where(self.scenario == scenario)


@dataclass(frozen=True, eq=False)
class Scenarios(IdTable):
    """`Instance.in_scenario` applies one. A case without scenarios has a table of length 0."""

    probability: Floats  # sums to 1
    failed: Bools  # scenario x depot
    demand: DemandChanges
    roads: Outages
    legs: Outages  # as `roads`, for the travel table


_NONE = np.zeros(0, np.int64)
NO_SCENARIOS = Scenarios(
    (),
    np.zeros(0),
    np.zeros((0, 0), bool),
    DemandChanges(_NONE, _NONE, _NONE, np.zeros((3, 0))),
    Outages(_NONE, *NO_SECTIONS),
    Outages(_NONE, *NO_SECTIONS),
)


def build_scenarios(
    tables: Mapping[str, Rows],
    items: Mapping[str, int],
    links: tuple[Roads | None, Roads | None],
    problems: Problems,
) -> Scenarios:
    """Return the scenarios that the tables describe. Faulty rows are added to `problems`."""
    rows, changes, outages = (
        tables[t] for t in ("scenarios", "scenario_demand", "scenario_outages")
    )
    naming = changes, outages, tables["scenario_groups"]
    named = [name for table in naming for name in table["scenario"] if name]
    ids = tuple(rows["id"]) if len(rows) else tuple(dict.fromkeys(named))
    if not ids:
        return NO_SCENARIOS
    depots, index = tables["depots"], index_of(ids)
    needs.refuse_size(rows.origin.source, "scenarios x depots", len(ids), len(depots))
    scenario = changes.lookup("scenario", index, "scenarios", problems)
    site = changes.lookup("site", index_of(tables["sites"]["id"]), "sites", problems)
    item = needs.item_column(changes, items, problems)
    needs.pairs_once(changes, "site", problems, scenario, site, item)
    when = outages.lookup("scenario", index, "scenarios", problems)
    depot = outages.lookup("depot", index_of(depots["id"]), "depots", problems)
    failed = np.zeros((len(ids), len(depots)), bool)
    failed[when[depot >= 0], depot[depot >= 0]] = True
    return Scenarios(
        ids,
        _probabilities(rows, len(ids), problems),
        failed,
        DemandChanges(scenario, site, item, needs.listed_ranges(changes, problems)),
        *_road_outages(outages, when, links, problems),
    )


def _probabilities(rows: Rows, count: int, problems: Problems) -> Floats:
    given, stated = rows.given("probability"), rows["probability"]
    if not given.any():
        problems.note(f"The {count} scenarios are taken as equally likely.")
        return np.full(count, 1 / count)
    problems.cells(rows.origin, "probability", ~given, "is missing; give all or none")
    if np.isfinite(stated).all() and not sum_to_one(stated):
        problems.add(f"{rows.origin.source}: probabilities sum to {stated.sum():.6g}, not 1")
        return stated
    return stated / stated.sum()


def _road_outages(
    rows: Rows, when: Ints, links: tuple[Roads | None, Roads | None], problems: Problems
) -> list[Outages]:
    on_road = locates(rows)
    cause = "give depot, or else road, a point, an area, or from and to"
    problems.cells(rows.origin, "depot", ~on_road & ~rows.given("depot"), cause)
    stray = ~on_road & rows.given("slowdown")
    problems.cells(rows.origin, "slowdown", stray, "applies to a road, not to a depot")
    return [
        Outages(when[row], *sections)
        for row, sections in roads_named(rows, on_road, links, problems)
    ]
