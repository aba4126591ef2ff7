"""A model with several days as the search sees it, and the loss of one day's deliveries."""

from typing import Any, NamedTuple

import numpy as np

from emlrp.errors import Refused
from emlrp.instance.goals import Loss
from emlrp.instance.parts import Bools, Floats
from emlrp.model import Model
from emlrp.plan import Stop
from emlrp.solvers.ga.problem import MIN_SHARE_FACTOR
from emlrp.solvers.ga.rows import Rows

SMALL = 60  # sites x days: up to this, passes are cheap, so the search tries many more
# In a larger case, the search counts a site that gets nothing as this share of a mean site's loss.
LEFT_OUT = 0.2
_FEW_UNITS = 24  # up to this many, a loss is evaluated at every whole quantity
_AHEAD_POINTS = np.linspace(0, 1, 7)[1:]
_EVENNESS = 1e-4  # the weight of squared missing fill, beside a shortage of at most 1


class Needs(NamedTuple):
    """The state of each site and item on a morning, before that day's need arises."""

    held: Floats
    outstanding: Floats
    met: Floats  # on all earlier days

    def of(self, sites: Any) -> "Needs":
        return Needs(*(part[sites] for part in self))


class Operation:
    """The arrays that hold for a whole solve. The three losses sum to the shortage goals."""

    def __init__(self, model: Model) -> None:
        self.model, self.case = model, model.instance
        case, fleet = self.case, self.case.vehicles
        assert case.horizon is not None
        self.horizon = horizon = case.horizon
        for constraint in model.constraints:
            if any(decision.family != "open" for decision in constraint.terms):
                raise Refused(
                    f"Over several days, ga takes constraints on open depots alone, and not "
                    f"{constraint.name}. Use the columns sites.vehicles and vehicles.depot."
                )
        self.rows = Rows(case, model.constraints)
        self.priced = ~np.isnan(case.items.shortage_cost) & case.settings.shortfall
        self.priced &= not model.objective.timed
        self.minutes = np.minimum(horizon.ends - horizon.begins, fleet.duty)  # day x vehicle row
        self.pauses = fleet.overnight & ~fleet.flies
        last = np.searchsorted(case.stock_times, horizon.mornings[1:]) - 1
        self.supplied = case.stock_by_time[np.maximum(last, 0)]  # by each day's close
        self.small = model.sites_in_need * horizon.days <= SMALL
        counted = (case.sites.demand > 0) & case.reachable & ~self.priced
        steered = not (self.small or case.goals.by_weight)
        self.left_out_loss: Any = (
            counted.any(axis=1) * steered * LEFT_OUT / max(model.sites_in_need, 1)
        )
        self.so_far, self.own_day, self.total = self._losses()
        if steered:
            self.total = self.total.plus(self._first_delivery(counted))

    def _first_delivery(self, counted: Bools) -> Loss:
        """`left_out_loss`, on a tenth of one day's need for each site's most durable item."""
        need = self.horizon.arising.max(axis=0)
        lasting = np.where(self.horizon.waiting.any(axis=0), self.horizon.days, self.horizon.ahead)
        chosen = np.where(counted, lasting, -1).argmax(axis=1)[:, None] == np.arange(need.shape[1])
        width = np.where(self.case.items.whole, np.ceil(need / 10), need / 10) * (chosen & counted)
        slope = self.left_out_loss[:, None] * (width > 0) / np.where(width > 0, width, 1)
        return Loss(width[..., None], slope[..., None])

    def _losses(self) -> tuple[Loss, Loss, Loss]:
        case, unpriced = self.case, ~self.priced
        goals, demand = case.goals, case.sites.demand
        daily = 0 if goals.by_weight else 1 / self.horizon.days
        so_far, own_day = (loss.of_items(unpriced).times(daily) for loss in case.daily_deprivation)
        total = goals.unmet_weight.of_items(unpriced)
        total = total.times(goals.by_weight / (total.value(0 * demand) or 1))
        steepest = ((so_far.slopes + own_day.slopes)[..., :1].sum(axis=0) + total.slopes).max()
        first = goals.below_min_share.of_items(unpriced)
        if not case.settings.shortfall:
            first = Loss(demand[..., None], np.ones((*demand.shape, 1)))
        if len(least := first.slopes[(first.slopes > 0) & (first.widths > 0)]):
            total = total.plus(first.times(MIN_SHARE_FACTOR * (steepest or 1) / least.min()))
        return so_far, own_day, total

    def next_morning(
        self, day: int, needs: Needs, brought: Floats, sites: Any = slice(None)
    ) -> tuple[Needs, Floats]:
        """Return the needs after a day's deliveries, and the part of its daily need that is met."""
        horizon, on_hand = self.horizon, needs.held + brought
        daily = horizon.daily[day, sites]
        due = daily + needs.outstanding + horizon.waiting[day, sites]
        met, met_daily = np.minimum(on_hand, due), np.minimum(on_hand, daily)
        held = np.minimum(on_hand - met, horizon.coverable[day, sites])
        return Needs(held, due - met - (daily - met_daily), needs.met + met), met_daily

    def room(self, today: int, needs: Needs, promised: Floats, day: int, sites: Any) -> Floats:
        """Return the most that some sites may get on a day, beside the `promised` deliveries."""
        horizon, needs, promised = self.horizon, needs.of(sites), promised[:, sites]
        last = max(
            day, np.flatnonzero(promised.reshape(len(promised), -1).any(axis=1)).max(initial=0)
        )
        most, lapsed = np.full(needs.held.shape, np.inf), 0.0
        for each in range(today, last + 1):
            free = horizon.arising[each, sites] + horizon.coverable[each, sites] - promised[each]
            free = free + needs.outstanding - needs.held
            needs, met_daily = self.next_morning(each, needs, promised[each], sites)
            if each >= day:
                most = np.minimum(most, free + lapsed)
                lapsed = lapsed + horizon.daily[each, sites] - met_daily
        return self.rounded_down(most)

    def stop(self, place: int, quantities: Floats) -> Stop:
        """Return a stop at a place, in the case's own ids."""
        case = self.case
        items, first = case.items, len(case.depots)
        brought = (quantities * ~items.collected).tolist()
        delivered = {item: amount for item, amount in zip(items.ids, brought) if amount > 0}
        if place < first:
            return Stop("", delivered, depot=case.depots.ids[place])
        collected = float(quantities[items.collected].sum())
        return Stop(case.sites.ids[place - first], delivered, collected=collected)

    def rounded_down(self, quantities: Floats) -> Floats:
        """Return quantities by item that are whole where they must be, and 0 if negligible."""
        whole = np.where(self.case.items.whole, np.floor(quantities + 1e-6), quantities)
        return np.where(whole > 1e-12 * self.case.sites.demand.sum(axis=0), whole, 0.0)

    def loss_of_deliveries(
        self,
        today: int,
        needs: Needs,
        day: int,
        sites: Any,
        most: Floats,
        outlooks: list[tuple[float, Floats]],
        even: bool,
    ) -> Loss:
        """Return the convex envelope of the operation's loss, in what some sites get on a day.

        Each outlook is a weight, and all other deliveries by day, site and item. With `even`, a
        small term favours equal fills over the whole operation.
        """
        needs = needs.of(sites)
        points = self._breakpoints(day, needs, sites, most)
        removed = np.zeros(points.shape)
        for weight, others in outlooks:
            state, loss = needs, np.zeros(points.shape)
            for each in range(today, self.horizon.days):
                brought = others[each, sites] + (points if each == day else 0)
                state, met_daily = self.next_morning(each, state, brought, sites)
                if each >= day:
                    loss += _part(self.so_far, (each, sites)).each(state.met)
                    loss += _part(self.own_day, (each, sites)).each(met_daily)
            loss += _part(self.total, sites).each(state.met)
            if even:
                demand = self.case.sites.demand[sites]
                missing = 1 - state.met / np.where(demand > 0, demand, 1)
                loss += _EVENNESS * missing**2 * ~self.priced
            removed += weight * (loss[0] - loss)
        return _envelope(points, removed)

    def _breakpoints(self, day: int, needs: Needs, sites: Any, most: Floats) -> Floats:
        """Point x site x item: ascending quantities, from 0 to `most`, where the loss may bend."""
        whole, horizon = self.case.items.whole, self.horizon
        if whole.all() and most.max(initial=0) <= _FEW_UNITS:
            return np.minimum(np.arange(max(most.max(initial=0), 1) + 1)[:, None, None], most)
        held, met = needs.held[..., None], needs.met[..., None]
        due = horizon.arising[day, sites] + needs.outstanding - needs.held
        due = np.clip(due, 0, most)[..., None]
        bends = (
            self.own_day.ends[day, sites] - held,
            self.so_far.ends[day, sites, :, :-1] - met - held,
            self.total.ends[sites, :, :2] - met - held,
            due * [0, 1],
            due + (most[..., None] - due) * _AHEAD_POINTS,
        )
        points = np.moveaxis(np.concatenate(bends, axis=-1), -1, 0)
        return np.sort(np.clip(np.where(whole, np.ceil(points - 1e-9), points), 0, most), axis=0)


def _part(loss: Loss, index: Any) -> Loss:
    return Loss(loss.ends[index], loss.slopes[index])


def _envelope(points: Floats, removed: Floats) -> Loss:
    """The greatest convex loss below one that removes so much at each point."""
    spans = points[None] - points[:, None]  # from x to
    wide = spans > 1e-9 * points[-1]
    chords = np.where(wide, (removed[None] - removed[:, None]) / np.where(wide, spans, 1), 0)
    steepest = np.maximum.accumulate(chords[:, ::-1], axis=1)[:, ::-1]
    slopes = np.array([steepest[: k + 1, k + 1].min(axis=0) for k in range(len(points) - 1)])
    slopes[slopes < 1e-9 * slopes.max(initial=0)] = 0
    return Loss(np.moveaxis(points[1:], 0, -1), np.moveaxis(slopes, 0, -1))
