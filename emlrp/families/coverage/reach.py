"""Coverage as the solvers see it: zones of sites that the same depots reach."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from emlrp.families.coverage.data import CoverageData, State
from emlrp.instance.parts import Bools, Floats, Ints
from emlrp.tolerances import ROUNDING


@dataclass(frozen=True, eq=False)
class Reach:
    cover: sparse.csr_array  # zone x depot
    gain: Floats  # zone x count: the people covered by one more free depot, given so many
    available: Floats

    @staticmethod
    def of(data: CoverageData, usable: Bools) -> "Reach":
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
        """Zone x count: the chance that so many of its depots are free, before any is opened."""
        chances = np.zeros(self.gain.shape)
        chances[:, 0] = 1
        return chances


def with_one_more(chances: Floats, available: Floats) -> Floats:
    """The chances of each count once a depot is added. Counts past the last are dropped."""
    moved = chances * available[:, None]
    chances = chances - moved
    chances[:, 1:] += moved[:, :-1]
    return chances


def slots_of(matrix: sparse.csr_array) -> tuple[Ints, Ints]:
    """Each entry's row, and its place among that row's entries."""
    rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    return rows, np.arange(len(rows)) - matrix.indptr[rows]


def most_open(data: CoverageData) -> int:
    depots, settings = data.instance.depots, data.instance.settings
    affordable = (np.sort(depots.open_cost).cumsum() <= settings.budget * (1 + ROUNDING)).sum()
    return int(min(affordable, settings.max_depots))


def _gains(data: CoverageData, state: State, depth: int) -> Floats:
    """Site x count: people, times the chance that it takes exactly count + 1 free depots."""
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
