"""Sets of depots worth searching, by a quick estimate of every scenario at once."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from emlrp.instance.goals import Loss
from emlrp.instance.parts import Bools, Floats
from emlrp.model import Model
from emlrp.solvers.ga.depot_estimate import interleave
from emlrp.solvers.ga.scenarios.subproblem import ScenarioSubproblem
from emlrp.solvers.scenarios import is_regret

_TRAVEL_FACTORS = (
    1.0,
    0.6,
)  # the estimate overrates travel on long trips, so it is tried at less too
_PRICE_STEPS = 4
_ALL_SETS = 5  # with no more free depots than this, every set is estimated
_WORK = 3e7  # scenarios x sites x depots, over all estimates


class Shortlist:
    """Each site pays its share of a full trip from the open depot that is cheapest at a price on
    capacity. Rules on depots come first, then unpriced shortage, as in a plan."""

    def __init__(
        self, model: Model, subproblems: Sequence[ScenarioSubproblem], chances: Floats
    ) -> None:
        self.model, self.subproblems, self.chances = model, subproblems, chances
        self.siting, depots = subproblems[0].estimator.siting, model.instance.depots
        self.serve = np.zeros((len(depots), len(subproblems), len(model.instance.sites)))
        self.capacity = np.array(
            [subproblem.estimator.siting.capacity for subproblem in subproblems]
        )
        for k, subproblem in enumerate(subproblems):
            useful = self.capacity[k, :, None] > 0
            self.serve[:, k, subproblem.problem.wanted] = np.where(
                useful, subproblem.estimator.cost.T, np.inf
            )
        bulk = subproblems[0].problem.case.items["bulk"]
        self.need = np.array([subproblem.demand * bulk for subproblem in subproblems])
        self.weight = self.need.sum(axis=2)
        self.stock = np.array([subproblem.problem.stock * bulk for subproblem in subproblems])
        self.unpriced = subproblems[0].unpriced | (not model.instance.settings.shortfall)
        self.price = np.where(self.unpriced, 0, model.instance.items.shortage_cost) / bulk
        losses = [
            subproblem.instance.goals.shortage.of_items(self.unpriced) for subproblem in subproblems
        ]
        self.loss = Loss(*(np.array([getattr(x, p) for x in losses]) for p in ("ends", "slopes")))
        self.demand = np.array([subproblem.demand for subproblem in subproblems])
        self.seen: dict[bytes, tuple[Bools, float, Floats, Floats, Floats]] = {}

    def ranked(self, seeds: list[Bools], must_stop: Callable[[], object]) -> list[Bools]:
        """Return sets of depots, best first, after a best-first walk from the seeds.

        However short the time, it estimates a few dozen sets, or fewer on a very large case.
        """
        depots, free = self.model.instance.depots, self.siting.free
        first = [~depots.locked_closed, *seeds]
        for bits in range(2 ** len(free) * (len(free) <= _ALL_SETS)):
            first.append(depots.locked_open | np.isin(range(len(depots)), _members(free, bits)))
        most, expanded = np.clip(_WORK / self.serve.size, 40, 500), set[bytes | None]()
        fewest, keys = np.clip(_WORK / 30 / self.serve.size, 2, 40), {}

        def may_go_on() -> bool:
            return len(self.seen) < fewest or not must_stop()

        while first and len(self.seen) < most and may_go_on():
            for opened in first:
                if opened.tobytes() not in self.seen and may_go_on():
                    keys[opened.tobytes()] = self.estimate(opened)
            best = min(keys.keys() - expanded, key=lambda k: (keys[k], k), default=None)
            expanded.add(best)
            first = [] if best is None else list(self.neighbours(self.seen[best][0]))
        return interleave([self._by(travel_factor) for travel_factor in _TRAVEL_FACTORS])

    def estimate(self, opened: Bools) -> tuple[float, ...]:
        """Return a set's estimated breach of the rules on depots, shortage and objective."""
        if opened.tobytes() not in self.seen:
            self.seen[opened.tobytes()] = opened, *self._estimate(opened)
        return self._key(opened.tobytes(), 0.8)

    def neighbours(self, opened: Bools) -> Iterator[Bools]:
        """With one depot opened or closed, or moved to one nearby."""
        depots = np.arange(len(opened))
        for depot in self.siting.free:
            yield opened ^ (depots == depot)
            near = self.siting.near[depot]
            for other in near[~opened[near]][: 4 * int(opened[depot])]:
                yield opened ^ (depots == depot) ^ (depots == other)

    def _by(self, travel_factor: float) -> list[Bools]:
        least = 0.0
        if is_regret(self.model):
            totals = np.array([self._totals(key, travel_factor) for key in self.seen])
            short = np.array([entry[2] for entry in self.seen.values()])
            least = np.where(short <= short.min(axis=0) + 1e-9, totals, np.inf).min(axis=0)
        keys = {key: self._key(key, travel_factor, least) for key in self.seen}
        order = sorted(keys, key=keys.__getitem__)
        best = keys[order[0]]
        settings = self.model.instance.settings
        # With few depots or a limit on cost, sets that seem to leave more shortage are tried too.
        few = settings.shortfall and (
            len(self.siting.free) <= _ALL_SETS or settings.max_cost < np.inf
        )
        sound = [key for key in order if keys[key][: 2 - few] <= best[: 2 - few]]
        return [self.seen[key][0] for key in sound]

    def _totals(self, key: bytes, travel_factor: float) -> Floats:
        opened, _, _, travel, forfeit = self.seen[key]
        return self.siting.open_cost @ opened + travel_factor * travel + forfeit

    def _key(
        self, key: bytes, travel_factor: float, least: Floats | float = 0.0
    ) -> tuple[float, ...]:
        attitude, (_, breach, short, _, _) = self.model.uncertainty.scenarios, self.seen[key]
        assert attitude is not None
        if is_regret(self.model) or not self.model.instance.settings.shortfall:
            shortage = short.sum()
        else:
            shortage = attitude.value(short, self.chances)
        total = attitude.value(self._totals(key, travel_factor) - least, self.chances)
        return round(breach, 9), round(shortage, 9), total

    def _estimate(self, opened: Bools) -> tuple[float, Floats, Floats, Floats]:
        """The breach of rules and, by scenario, unpriced shortage, travel and priced shortage."""
        siting, serve = self.siting, self.serve[opened]
        value = siting.rows[:-1] @ opened
        outside = np.maximum(siting.row_lower[:-1] - value, value - siting.row_upper[:-1])
        reached = np.isfinite(serve).any(axis=0)
        within = np.einsum("ks,ksi->ki", reached, self.need)
        supplied = np.minimum(within, self.stock[:, opened].sum(axis=1))
        room = self.capacity[:, opened].sum(axis=1)
        for group in (self.unpriced, ~self.unpriced):
            asked = supplied[:, group].sum(axis=1)
            supplied[:, group] *= (np.minimum(asked, room) / np.maximum(asked, 1e-300))[:, None]
            room = np.maximum(room - asked, 0)
        short = self.need.sum(axis=1) - supplied
        share = supplied.sum(axis=1) / np.maximum(within.sum(axis=1), 1e-300)
        weight = self.weight * reached * share[:, None]
        travel = _allocation(np.where(reached, serve, 0), weight, self.capacity[:, opened].T)
        fill = np.expand_dims(reached, 2) * (supplied / np.maximum(within, 1e-300))[:, None]
        lost = self.loss.each(self.demand * fill).sum(axis=(1, 2))
        instance = self.model.instance
        too_dear = instance.depots.open_cost @ opened > instance.settings.max_cost
        return np.maximum(outside, 0).sum() + too_dear, lost, travel, short @ self.price


def _members(free: np.ndarray, bits: int) -> np.ndarray:
    return free[bits >> np.arange(len(free)) & 1 == 1]


def _allocation(serve: Floats, weight: Floats, capacity: Floats) -> Floats:
    """By scenario: a Lagrangian bound on serving every site within the capacities."""
    best, price = np.zeros(len(weight)), np.zeros(capacity.shape)
    capacity = np.clip(capacity, 1e-300, weight.sum() + 1)
    for done in range(_PRICE_STEPS * bool(len(serve))):
        cost = serve + price[:, :, None] * weight
        cheapest = cost.min(axis=0)
        best = np.maximum(best, cheapest.sum(axis=1) - (price * capacity).sum(axis=0))
        shipped = ((cost == cheapest) * weight).sum(axis=2)
        excess = np.minimum(shipped, 2 * capacity) / capacity - 1
        unit = best / np.maximum(weight.sum(axis=1), 1e-300)
        price = np.maximum(price + unit * excess / (1 + done), 0)
        if not price.any():
            break
    return best
