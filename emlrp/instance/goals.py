"""The shortage goals, as data that the checker, the programs and the search all read.

Each goal is a sum, over sites and items, of a convex piecewise-linear loss in the quantity
received, as in Huang, Smilowitz and Balcik's models of relief routing (2012).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from emlrp.instance.parts import Bools, Floats

if TYPE_CHECKING:
    from emlrp.instance.instance import Instance

# The deprivation curve: the loss at each share of a need that is met.
FILLS = np.array([0, 0.1, 0.25, 0.5, 1])
LOSSES = np.array([1, 0.5, 0.3125, 0.15625, 0])


@dataclass(frozen=True, eq=False)
class Loss:
    """A convex, falling loss for each site and item, which is 0 once its last piece is filled.

    Both arrays are site x item x piece. A piece starts where the one before it ends, and the
    first starts at 0. Pieces may have no width.
    """

    ends: Floats  # the quantity at which each piece ends
    slopes: Floats  # the loss that one unit removes within each piece

    @property
    def widths(self) -> Floats:
        return np.diff(self.ends, prepend=0.0)

    def each(self, received: Floats) -> Floats:
        """Return the loss of each site and item, given the quantities received."""
        return (self.slopes * np.clip(self.ends - received[..., None], 0, self.widths)).sum(axis=-1)

    def value(self, received: Floats) -> float:
        """Return the total loss, given the quantities received by site and item."""
        return float(self.each(received).sum())

    def of_items(self, items: Bools) -> "Loss":
        """Return the loss that counts the given items alone."""
        return replace(self, slopes=self.slopes * items[:, None])

    def times(self, factor: float) -> "Loss":
        """Return the loss multiplied by a positive number."""
        return replace(self, slopes=self.slopes * factor)

    def plus(self, other: "Loss") -> "Loss":
        """Return the sum of two losses."""
        ends = np.sort(np.concatenate([self.ends, other.ends], axis=-1))
        slopes = np.zeros(ends.shape)
        for loss in (self, other):
            within = ends[..., None] <= loss.ends[..., None, :]
            within &= ends[..., None] > (loss.ends - loss.widths)[..., None, :] * (1 + 1e-14)
            slopes += (within * loss.slopes[..., None, :]).sum(axis=-1)
        return Loss(ends, slopes)

    def after(self, received: Floats) -> "Loss":
        """Return the loss as a function of what is delivered on top of `received`."""
        return replace(self, ends=np.maximum(self.ends - received[..., None], 0))

    def in_whole_units(self, whole: Bools) -> "Loss":
        """Return a loss with the same values, whose pieces end at whole numbers for these items.

        The values are the same at whole quantities only. A flow that minimises the new loss under
        whole capacities is whole.
        """
        near = np.round(self.ends)
        ends = np.where(abs(self.ends - near) <= 1e-12 * near, near, self.ends)
        rounded = np.stack([np.floor(ends), np.ceil(ends)], axis=-1).reshape(*ends.shape[:2], -1)
        points = np.where(whole[:, None], np.sort(rounded), np.repeat(self.ends, 2, axis=-1))
        widths = np.diff(points, prepend=0.0)
        lower, starts = points - widths, self.ends - self.widths
        overlaps = np.minimum(points[..., None], self.ends[..., None, :])
        overlaps = np.maximum(overlaps - np.maximum(lower[..., None], starts[..., None, :]), 0)
        removed = (overlaps * self.slopes[..., None, :]).sum(axis=-1)
        return Loss(points, removed / np.where(widths > 0, widths, 1))


class ShortageGoals(NamedTuple):
    """The losses of a case. Each counts every item, priced or not."""

    below_min_share: Loss  # the fill that is missing below the setting `min_share`
    deprivation: Loss
    unmet_weight: Loss  # the weight that is missing, times the site's priority
    by_weight: bool  # the setting `shortage` is "weight"

    @property
    def shortage(self) -> Loss:
        """The loss that is minimised after `below_min_share`."""
        return self.unmet_weight if self.by_weight else self.deprivation

    def ranked(self, unpriced: Bools) -> dict[str, Loss]:
        """Return the goals that come before fair shares, in order, on the unpriced items."""
        goals = {"below_min_share": self.below_min_share, "shortage": self.shortage}
        return {name: loss.of_items(unpriced) for name, loss in goals.items()}

    def after(self, received: Floats) -> "ShortageGoals":
        """Return the goals as functions of what is delivered on top of `received`."""
        losses = self.below_min_share, self.deprivation, self.unmet_weight
        below, deprivation, weight = (loss.after(received) for loss in losses)
        return ShortageGoals(below, deprivation, weight, self.by_weight)


def shortage_goals(cases: Sequence["Instance"], probability: Floats) -> list[ShortageGoals]:
    """Return the goals of a case in each of its scenarios.

    Totals of need and people, and the sum of weights, are means over the scenarios, so that a
    larger disaster counts for more. A case without scenarios is one scenario of probability 1.
    """
    chances = list(zip(probability.tolist(), (case.sites.demand for case in cases)))
    rate = deprivation_rates(cases[0], chances)
    return [_goals(case, rate) for case in cases]


def deprivation_rates(case: "Instance", chances: Sequence[tuple[float, Floats]]) -> Floats:
    """Return each need's weight in deprivation, divided by its quantity.

    `chances` pairs each probability with the needs, site x item, that then arise.
    """
    sites, items = case.sites, case.items
    total = np.sum([chance * demand.sum(axis=0) for chance, demand in chances], axis=0)
    rate = np.outer(sites.priority, items.priority / np.where(total > 0, total, 1))
    if np.isfinite(sites.people).all() and sites.people.any():
        people = np.sum([chance * (sites.people @ (need > 0)) for chance, need in chances], axis=0)
        # An item that only sites without people need counts as if one person needed it.
        rate = rate * np.where(people > 0, people, 1) / sites.people.sum()
    return rate / (sum(chance * (rate * demand).sum() for chance, demand in chances) or 1)


def deprivation_loss(demand: Floats, rate: Floats) -> Loss:
    """Return the deprivation curve of each need, given its `deprivation_rates`."""
    return Loss(demand[..., None] * FILLS[1:], rate[..., None] * -np.diff(LOSSES) / np.diff(FILLS))


def _goals(case: "Instance", rate: Floats) -> ShortageGoals:
    """Return one scenario's goals. `rate` is each need's weight divided by its quantity."""
    demand, depots, settings = case.sites.demand, case.depots, case.settings
    stock, total = depots.stock[~depots.locked_closed].sum(axis=0), demand.sum(axis=0)
    least = np.minimum(settings.min_share, stock / np.where(total > 0, total, 1))
    per_unit = (least > 0) * (demand > 0) / np.where(demand > 0, demand, 1)
    weight = np.outer(case.sites.priority, case.items.weight)
    return ShortageGoals(
        Loss((demand * least)[..., None], per_unit[..., None]),
        deprivation_loss(demand, rate),
        Loss(demand[..., None], weight[..., None]),
        settings.shortage == "weight",
    )


class DailyDeprivation(NamedTuple):
    """Two losses, with arrays of day x site x item x piece. A day's deprivation is their sum.

    The operation's deprivation is the mean over its days. `min_share`, unmet weight and fair shares
    use the whole operation's need, so they are in `Instance.goals`.
    """

    so_far: Loss  # of all need that was met up to and including that day
    own_day: Loss  # of that day's `Horizon.daily` need that was met

    def each(self, met: Floats, met_daily: Floats) -> Floats:
        """Return day x site x item: each need's part of its day's deprivation.

        `met` is all need that is met on each day, and `met_daily` the part of it that would lapse.
        """
        return self.so_far.each(met.cumsum(axis=0)) + self.own_day.each(met_daily)


def daily_deprivation(case: "Instance") -> DailyDeprivation:
    """Return the losses of a case with a horizon. Each day's weights follow the need so far."""
    assert case.horizon is not None
    daily, so_far = case.horizon.daily, case.horizon.arising.cumsum(axis=0)
    rate = np.array([deprivation_rates(case, [(1.0, need)]) for need in so_far])
    own_share = np.where(daily > 0, 0.5, 0.0)
    return DailyDeprivation(
        deprivation_loss(so_far, rate * (1 - own_share)),
        deprivation_loss(daily, rate * own_share * so_far / np.where(daily > 0, daily, 1)),
    )
