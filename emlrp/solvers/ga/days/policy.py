"""The choices that hold through one pass over the days, and random changes to them."""

from dataclasses import dataclass, replace

import numpy as np

from emlrp.instance.parts import Bools, Floats, Ints
from emlrp.solvers.ga.days.operation import Operation

NO_OVERRUN = -1.0


@dataclass(frozen=True, eq=False)
class Policy:
    """The arrays after `homes` have an entry for each day."""

    opened: Bools
    # Vehicle row x depot: how many are based there. The others take the depot of their first trip.
    homes: Ints
    # The days by which a vehicle's last trip may pass the day's end. At 0, it does so only for the
    # places that are too far for a day's trip.
    overrun: Floats
    early: Bools  # trips may leave for the next day's needs at any site
    ahead: Floats  # the share of what may be brought ahead that is offered
    top_up: Bools  # sites that already hold that day's need may be visited
    trust: Floats  # the weight of the deliveries that later days are expected to make
    saving: (
        Floats  # a factor on the stock, capacity and money that the aggregate plan keeps for later
    )
    pace: Floats  # a factor on the stock that a day may then ship
    transfer: Floats  # a factor on the aggregate plan's transfers
    transfer_worth: Floats  # a factor on their worth
    even: Bools  # favour equal fills over the whole operation
    site_worth: Floats  # day x site: a factor on its loss; at 0 it is not visited

    @classmethod
    def default(cls, operation: Operation, opened: Bools, homes: Ints) -> "Policy":
        days = operation.horizon.days
        firsts = {name: np.full(days, values[0]) for name, values in _VALUES.items()}
        sites = np.ones((days, len(operation.case.sites)))
        return cls(opened, homes, **firsts, site_worth=sites)

    def with_every_day(self, **values: float) -> "Policy":
        """Return the policy with some choices set alike on all days."""
        return replace(self, **{k: np.full_like(getattr(self, k), v) for k, v in values.items()})


# The values that each choice may take. The first is its default.
_VALUES: dict[str, tuple[float, ...]] = {
    "overrun": (0.0, NO_OVERRUN, 0.15, 0.3, 0.5, 1.0),
    "early": (False, True),
    "ahead": (1.0, 0.0, 0.34, 0.5, 0.67),
    "top_up": (False, True),
    "trust": (0.9, 0.0, 0.4, 0.7, 1.0),
    "saving": (1.0, 0.0, 0.5, 0.8, 0.9, 1.1, 1.3),
    "pace": (1.0, 0.6, 0.8, 0.9, 1.1, 1.25, 1.5),
    "transfer": (1.0, 0.0, 0.5, 0.8, 1.25, 2.0),
    "transfer_worth": (1.0, 0.3, 0.6, 2.0, 10.0),
    "even": (False, True),
}


def mutated(policy: Policy, operation: Operation, rng: np.random.Generator, small: bool) -> Policy:
    """Return a policy with one random change. A small case also gets changes to single sites."""
    draw, days = rng.random(), operation.horizon.days
    if draw < 0.12:
        return _other_depots(policy, operation, rng)
    if draw < 0.27:
        return _other_home(policy, operation, rng)
    if small and draw < 0.5:
        worth = policy.site_worth.copy()
        worth[rng.integers(days), rng.integers(worth.shape[1])] = rng.choice([0, 0, 0.3, 1, 1, 3])
        return replace(policy, site_worth=worth)
    name = str(rng.choice(list(_VALUES)[: None if small else -1]))
    values, choice = (
        (*_VALUES[name], *[np.inf] * (small and name == "overrun")),
        getattr(policy, name).copy(),
    )
    first, last = np.sort(rng.integers(days, size=2))
    chosen = [slice(None), slice(None), slice(first, last + 1), first][rng.integers(3 + small)]
    choice[chosen] = rng.choice([value for value in values if value != choice[first]])
    return replace(policy, **{name: choice})


def _other_depots(policy: Policy, operation: Operation, rng: np.random.Generator) -> Policy:
    """Close a depot, open one, or both."""
    depots, rows = operation.case.depots, operation.rows
    free = np.flatnonzero(~depots.locked_open & ~depots.locked_closed)
    for _ in range(10 * bool(len(free))):
        opened = policy.opened.copy()
        opened[rng.choice(free, rng.integers(1, 3))] ^= True
        value = rows.on_open @ opened
        if opened.any() and ((rows.lower <= value) & (value <= rows.upper)).all():
            homes = policy.homes * opened
            for depot in np.flatnonzero(opened & ~policy.opened)[:1]:
                homes[:, depot] = (policy.homes - homes).sum(axis=1) * operation.case.bases[
                    :, depot
                ]
            return replace(policy, opened=opened, homes=homes)
    return policy


def _other_home(policy: Policy, operation: Operation, rng: np.random.Generator) -> Policy:
    """Base one vehicle elsewhere, or leave its depot to its first trip."""
    fleet, bases = operation.case.vehicles, operation.case.bases & policy.opened
    rows = np.flatnonzero(np.isfinite(fleet.count) & (bases.sum(axis=1) > 1))
    if not len(rows):
        return policy
    row, homes = rng.choice(rows), policy.homes.copy()
    counts = np.append(homes[row], fleet.count[row] - homes[row].sum())
    counts[rng.choice(len(counts), p=counts / counts.sum())] -= 1
    counts[rng.choice(np.flatnonzero(np.append(bases[row], True)))] += 1
    homes[row] = counts[:-1]
    return replace(policy, homes=homes)
