"""Deprivation over several days, as data that the checker, the programs and the search all read."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from emlrp.instance.goals import Loss, deprivation_loss, deprivation_rates
from emlrp.instance.parts import Floats

if TYPE_CHECKING:
    from emlrp.instance.instance import Instance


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
