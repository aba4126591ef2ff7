"""Local search over sets of depots, which evaluates every addition, removal and swap at once."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from emlrp.families.coverage.data import CoverageData, Reach, slots_of, with_one_more
from emlrp.instance.parts import Bools, Floats, Ints
from emlrp.solvers.run import Run
from emlrp.tolerances import ROUNDING


class Moves(NamedTuple):
    """The coverage of a set of depots, and its change under each move."""

    covered: float
    members: Ints  # the open depots
    adding: Floats  # by depot: the change in coverage
    removing: Floats  # by member
    swapping: Floats  # member x depot


def moves(reach: Reach, opened: Bools) -> Moves:
    """Return the coverage of the open depots, and its change under each move."""
    members = np.flatnonzero(opened)
    cover = sparse.csr_array(reach.by_depot[members].T)
    zone, slot = slots_of(cover)
    available = np.zeros((slot.max(initial=-1) + 1, len(reach.gain)))
    available[slot, zone] = reach.available[members[cover.indices]]
    chances, covered = [reach.nobody_free()], 0.0
    for row in available:
        covered += float(np.einsum("z,zc,zc", row, chances[-1], reach.gain))
        chances.append(with_one_more(chances[-1], row))
    # A zone's gain from one more free depot: as it is, and without each of its open depots.
    worth, without = np.einsum("zc,zc->z", chances[-1], reach.gain), np.zeros(available.shape)
    gain = reach.gain
    for position in reversed(range(len(available))):
        without[position] = np.einsum("zc,zc->z", chances[position], gain)
        gain = with_one_more(gain[:, ::-1], available[position])[:, ::-1]
    alone = without[slot, zone]
    adding = reach.available * (reach.by_depot @ worth)
    removing = -reach.available[members] * np.bincount(cover.indices, alone, len(members))
    shift = sparse.csr_array((alone - worth[zone], cover.indices, cover.indptr), cover.shape)
    overlap = (reach.by_depot @ shift).toarray().T * reach.available
    return Moves(covered, members, adding, removing, adding + removing[:, None] + overlap)


@dataclass(eq=False)
class LocalSearch:
    """Repairs and improves sets of depots, and keeps the best feasible one in `best`."""

    data: CoverageData
    reach: Reach
    run: Run

    def __post_init__(self) -> None:
        depots, settings = self.data.instance.depots, self.data.instance.settings
        self.rng = np.random.default_rng([self.run.seed, 2])
        self.kept, self.barred, self.cost = (
            depots.locked_open,
            depots.locked_closed,
            depots.open_cost,
        )
        self.most, self.budget = settings.max_depots, settings.budget * (1 + ROUNDING / 2)
        self.tolerance = 1e-12 * float(self.reach.gain.sum())
        self.target = self.data.target * (1 - ROUNDING / 2)
        self.best: Bools | None = None
        self.value = np.inf
        self._known: dict[bytes, tuple[Bools, float]] = {}

    def improved(self, initial: Bools) -> tuple[Bools, float]:
        """Return a local optimum from a set, and its minimised value, or inf if infeasible."""
        opened, passed = self._fitted((initial | self.kept) & ~self.barred), []
        while (key := np.packbits(opened).tobytes()) not in self._known:
            passed.append(key)
            now = moves(self.reach, opened)
            over = self.best is not None and self.run.must_stop()  # a first plan is always made
            step = None if over else self._step(opened, now)
            if step is None:
                self._known[key] = opened, self._value(opened, now.covered)
            else:
                opened = opened.copy()
                opened[step] ^= True
        opened, value = self._known[key]
        self._known = self._known if len(self._known) < 100_000 else {}
        self._known |= dict.fromkeys(passed, (opened, value))
        if value < self.value:
            self.best, self.value = opened, value
        return opened, value

    def without_idle(self, opened: Bools) -> Bools:
        """Return the set without the depots that add no coverage, costliest first."""
        opened = opened.copy()
        while True:
            now = moves(self.reach, opened)
            idle = now.members[(now.removing >= 0) & ~self.kept[now.members]]
            if not len(idle):
                return opened
            opened[idle[self.cost[idle].argmax()]] = False

    def _fits(self, opened: Bools) -> bool:
        return bool(opened.sum() <= self.most and self.cost @ opened <= self.budget)

    def _fitted(self, opened: Bools) -> Bools:
        for depot in self.rng.permutation(np.flatnonzero(opened & ~self.kept)):
            opened[depot] = self._fits(opened)
        return opened

    def _value(self, opened: Bools, covered: float) -> float:
        if not self._fits(opened) or covered < self.target:
            return np.inf
        return -covered if self.data.share is None else float(self.data.price @ opened)

    def _step(self, opened: Bools, now: Moves) -> list[int] | None:
        """Return the depots to open or close next, or None at a local optimum."""
        room, free = self.budget - self.cost @ opened, ~opened & ~self.barred
        movable = ~self.kept[now.members]
        swappable = movable[:, None] & free & (self.cost - self.cost[now.members, None] <= room)
        if self.data.share is not None and now.covered >= self.target:
            return self._saving(now, movable, swappable)
        addable = np.flatnonzero(free & (self.cost <= room) & (len(now.members) < self.most))
        if len(addable):  # even for no gain, since a site may need several
            by_cost = self.data.share is not None or self.budget < np.inf
            price = self.data.price + 1e-9 * self.data.price.max() if by_cost else 1.0
            merit = (now.adding + self.tolerance * self.rng.random(len(free))) / price
            return [addable[merit[addable].argmax()]]
        return _best_swap(now, np.where(swappable, now.swapping, 0), self.tolerance)

    def _saving(self, now: Moves, movable: Bools, swappable: Bools) -> list[int] | None:
        """With the target met, drop a depot, or swap one for less cost or more coverage."""
        price, spare = self.data.price, now.covered - self.target
        droppable = now.members[movable & (-now.removing <= spare)]
        if len(droppable):
            return [
                droppable[(price[droppable] * self.rng.uniform(0.5, 1, len(droppable))).argmax()]
            ]
        saving = np.where(
            swappable & (-now.swapping <= spare), price[now.members, None] - price, -1
        )
        return _best_swap(now, saving, 0) or _best_swap(
            now, now.swapping * (saving == 0), self.tolerance
        )


def _best_swap(now: Moves, merit: Floats, least: float) -> list[int] | None:
    if merit.max(initial=0) <= least:
        return None
    member, depot = divmod(int(merit.argmax()), merit.shape[1])
    return [now.members[member], depot]
