"""The outcomes that a case foresees, each as its differences from the case."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from emlrp.instance import needs
from emlrp.instance.network import modes
from emlrp.instance.network.roads import Roads
from emlrp.instance.parts import Bools, Floats, Ints, Table, index_of
from emlrp.instance.problems import Problems, quoted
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
    factor: Floats  # on time; infinity closes the road


@dataclass(frozen=True, eq=False)
class Scenarios(Table):
    """`Instance.in_scenario` applies one. A case without scenarios has a table of length 0."""

    probability: Floats  # sums to 1
    failed: Bools  # scenario x depot
    demand: DemandChanges
    roads: Outages
    legs: Outages  # as `roads`, for the travel table


def outages_of(entries: list[tuple[int, int, float]]) -> Outages:
    scenario, road, factor = np.reshape(entries, (-1, 3)).T
    return Outages(scenario.astype(np.int64), road.astype(np.int64), factor)


_NONE = np.zeros(0, np.int64)
NO_SCENARIOS = Scenarios(
    (),
    np.zeros(0),
    np.zeros((0, 0), bool),
    DemandChanges(_NONE, _NONE, _NONE, np.zeros((3, 0))),
    outages_of([]),
    outages_of([]),
)


def build_scenarios(
    tables: Mapping[str, Rows],
    items: Mapping[str, int],
    links: tuple[Roads | None, Roads | None],
    problems: Problems,
) -> Scenarios:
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
    on_road = rows.given("from") | rows.given("to")
    problems.cells(
        rows.origin, "depot", ~on_road & ~rows.given("depot"), "give depot, or from and to"
    )
    stray = ~on_road & rows.given("slowdown")
    problems.cells(rows.origin, "slowdown", stray, "applies to a road, not to a depot")
    for column in ("from", "to"):
        problems.cells(rows.origin, column, on_road & ~rows.given(column), "is missing")
    factor = np.where(rows.given("slowdown"), rows["slowdown"], np.inf)
    return [
        outages_of([(when[row], road, factor[row]) for row, road in named])
        for named in roads_named(rows, links, problems)
    ]


def roads_named(
    rows: Rows, links: tuple[Roads | None, Roads | None], problems: Problems
) -> list[list[tuple[int, int]]]:
    """For the roads, then the travel table: each row with each link that its ends name."""
    first, second, mode = rows["from"], rows["to"], rows["mode"]
    entries: list[list[tuple[int, int]]] = [[], []]
    unmatched = rows.given("from") & rows.given("to")
    spelt = {
        node.casefold(): node
        for roads in links
        if roads and unmatched.any()
        for node in roads.nodes
    }
    for row in np.flatnonzero(unmatched):
        found = [
            (kind, road, modes.modes_in(roads.mode[road]))
            for kind, roads in enumerate(links)
            if roads is not None
            for road in roads.between(*(_node(roads, end[row], spelt) for end in (first, second)))
        ]
        hit = [link for link in found if link[2] & modes.modes_in(mode[row])]
        for kind, road, _ in hit if hit or mode[row] else found:
            entries[kind].append((int(row), int(road)))
            unmatched[row] = False
    problems.cells(
        rows.origin,
        "to",
        unmatched,
        lambda row: (
            f"no {mode[row] + ' link' if mode[row] else 'road'} joins"
            f" {quoted(first[row])} and {quoted(second[row])}"
        ),
    )
    return entries


def _node(roads: Roads, name: str, spelt: Mapping[str, str]) -> str:
    """A node's name in another letter case is that name."""
    return name if name in roads.index else spelt.get(name.casefold(), name)
