"""A case as the coverage model reads it: by site for the check, and by zone for the solvers."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from emlrp.families.rules import direct_minutes, within
from emlrp.instance import Instance
from emlrp.instance.parts import Bools, Floats, Ints
from emlrp.tolerances import ROUNDING

GA_DEFAULTS = {"population": 16, "crossover": 0.8, "mutation": 0.6}


class CoverageScenario(NamedTuple):
    """The case in one scenario."""

    probability: float
    people: Floats
    minutes: Floats  # depot x site, by the quickest vehicle
    reaches: Bools  # depot x site


@dataclass(frozen=True, eq=False)
class CoverageData:
    """What the case and the model's options say about coverage."""

    instance: Instance  # with the limits on depots
    states: list[CoverageScenario]
    needed: Ints  # by site
    call_chance: Floats  # by site
    available: Floats  # by depot
    share: float | None  # of the people, which must be covered; None to cover the most
    response_time: Floats  # by site, in minutes

    @cached_property
    def people(self) -> Floats:
        """The people at each site, expected over the scenarios."""
        return np.sum([state.probability * state.people for state in self.states], axis=0)

    @cached_property
    def price(self) -> Floats:
        """Each depot's cost in set covering: its opening cost, or 1 if all of those are 0."""
        cost = self.instance.depots.open_cost
        return cost if cost.any() else np.ones(len(cost))

    @property
    def target(self) -> float:
        """The number of people that must be covered."""
        return (self.share or 0.0) * float(self.people.sum())


def _minutes_in_range(case: Instance, row: int) -> Floats:
    """Return `direct_minutes`, with infinity where the way there and back exceeds the range."""
    minutes, most = direct_minutes(case, row), case.vehicles.range[row]
    if most == np.inf:
        return minutes
    depots, sites = slice(len(case.depots)), slice(len(case.depots), None)
    km = case.distance(row, depots, sites) + case.distance(row, sites, depots).T
    return np.where(within(km, most), minutes, np.inf)


def states_of(
    base: Instance, planned: Instance, response_time: Floats
) -> Iterator[CoverageScenario]:
    """Yield the case in each scenario. `planned` has the demands that the attitude gives."""
    scenarios, rows = planned.scenarios, base.tables["sites"]
    for number in range(len(scenarios) or 1):
        case = planned.in_scenario(number) if len(scenarios) else planned
        minutes = np.min(
            [_minutes_in_range(case, row) for row in range(len(case.vehicles))], axis=0
        )
        if len(scenarios):
            minutes[scenarios.failed[number]] = np.inf
        need, usual = (each.sites.demand.sum(axis=1) for each in (case, base))
        # A site's people are scaled by the ratio of this scenario's demand to the usual one.
        scale = np.divide(need, usual, out=np.ones(len(need)), where=usual > 0)
        people = np.where(rows.given("people"), rows["people"] * scale, need)
        probability = float(scenarios.probability[number]) if len(scenarios) else 1.0
        yield CoverageScenario(
            probability, people * base.sites.priority, minutes, within(minutes, response_time)
        )


@dataclass(frozen=True, eq=False)
class Reach:
    """The sites, merged into zones that the same depots reach."""

    cover: sparse.csr_array  # zone x depot
    gain: Floats  # zone x count: the people covered by one more free depot, given so many
    available: Floats

    @staticmethod
    def of(data: CoverageData, usable: Bools) -> "Reach":
        """Return the zones for the `usable` depots, without those that gain nothing from them."""
        usable = usable & (data.available > 0)
        covers = [(state.reaches & usable[:, None]).T for state in data.states]
        depth = min(max(cover.sum(axis=1).max() for cover in covers), most_open(data))
        depth = max(1, depth if data.call_chance.any() else min(depth, data.needed.max()))
        gain = np.vstack([_gains(data, state, depth) for state in data.states])
        cover = np.vstack(covers)
        packed = np.ascontiguousarray(np.packbits(cover, axis=1))
        keys = packed.view(f"V{packed.shape[1]}").ravel()
        _, first, zone = np.unique(keys, return_index=True, return_inverse=True)
        merged = np.zeros((len(first), depth))
        np.add.at(merged, zone, gain)
        merged[np.arange(depth) >= cover[first].sum(axis=1)[:, None]] = 0
        kept, depth = merged.any(axis=1), 1 + np.flatnonzero(merged.any(axis=0)).max(initial=0)
        matrix = sparse.csr_array(cover[first[kept]], dtype=float)
        return Reach(matrix, merged[kept, :depth], data.available)

    @cached_property
    def by_depot(self) -> sparse.csr_array:
        return sparse.csr_array(self.cover.T)

    def nobody_free(self) -> Floats:
        """Return, by zone and count, the chance of so many free depots when none is open."""
        chances = np.zeros(self.gain.shape)
        chances[:, 0] = 1
        return chances


def with_one_more(chances: Floats, available: Floats) -> Floats:
    """Return the chance of each count once a depot is added. Counts past the last are dropped."""
    moved = chances * available[:, None]
    chances = chances - moved
    chances[:, 1:] += moved[:, :-1]
    return chances


def slots_of(matrix: sparse.csr_array) -> tuple[Ints, Ints]:
    """Return each entry's row, and its position among that row's entries."""
    rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    return rows, np.arange(len(rows)) - matrix.indptr[rows]


def most_open(data: CoverageData) -> int:
    """Return the most depots that `max_depots` and the budget allow."""
    depots, settings = data.instance.depots, data.instance.settings
    affordable = (np.sort(depots.open_cost).cumsum() <= settings.budget * (1 + ROUNDING)).sum()
    return int(min(affordable, settings.max_depots))


def _gains(data: CoverageData, state: CoverageScenario, depth: int) -> Floats:
    """Return, by site and count, people times the chance of needing count + 1 free depots."""
    takes = (data.needed[:, None] == np.arange(1, depth + 1)).astype(float)
    nearest = state.minutes.argmin(axis=0)
    calling = (data.call_chance > 0) & state.reaches.any(axis=0) & (state.people > 0)
    for rival in np.flatnonzero(calling):
        hit = np.flatnonzero(state.reaches[nearest[rival]])
        hit, need = hit[hit != rival], data.needed[rival]
        moved = takes[hit] * data.call_chance[rival]
        takes[hit] -= moved
        takes[hit, need:] += moved[:, : max(0, depth - need)]
    return takes * (state.probability * state.people)[:, None]
