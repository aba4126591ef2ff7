"""A plan for several days held fixed, driven through many samples at once.

Every trip keeps its day, stops and quantities, as far as its depot has the stock. A depot or road
that fails does so for the whole operation, so a depot that it cuts off from supply runs short.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from emlrp.checker.days.ledger import DailyLedger
from emlrp.instance import Instance
from emlrp.instance.goals import FILLS, LOSSES
from emlrp.instance.horizon import Horizon
from emlrp.instance.parts import Bools, Floats, Ints
from emlrp.instance.sampling import Hazards
from emlrp.instance.spots import network_of
from emlrp.studies.stress.demand import Demand
from emlrp.studies.stress.held import Losses
from emlrp.tolerances import ROUNDING


def need_profiles(case: Instance) -> tuple[Floats, Floats]:
    """Return day x site x item: the share of each total need that lapses, and that which waits."""
    horizon, sites = case.horizon, case.sites
    assert horizon is not None
    waiting = np.where(sites.demand > 0, horizon.waiting, horizon.waiting_high)
    total = np.maximum((horizon.daily + waiting).sum(axis=0), 1e-300)
    return horizon.daily / total, waiting / total


class _Call(NamedTuple):
    place: int
    day: int
    quantities: Floats
    hazards: Ints  # positions in `HeldDays.hazards`, of all that the trip passes up to here


class HeldDays:
    """As `Held`. `case` has the nominal demand, and `ledger` that which the plan was made for."""

    def __init__(
        self, case: Instance, ledger: DailyLedger, demand: Demand, hazards: Hazards
    ) -> None:
        items, self._ledger, self._cells = case.items, ledger, (demand.site, demand.item)
        self.weight = items.weight if items.weight.any() else np.ones(len(items))
        self._profiles = [part[:, demand.site, demand.item, None] for part in need_profiles(case)]
        nothing = np.zeros(ledger.delivered.shape)
        self._importance = [
            loss.each(nothing)[:, demand.site, demand.item] for loss in case.daily_deprivation
        ]
        passed = []
        for trip in ledger.dated_trips:
            network, seen = network_of(case, trip.row), {trip.depot}
            for origin, place in pairwise(trip.places[:-1]):
                seen |= set(hazards.of_road[network.segments(origin, place)].tolist())
                own = seen | ({place} if place < len(case.depots) else set())
                passed.append([hazard for hazard in own if hazards.risk[hazard] > 0])
        self.hazards = np.unique([hazard for each in passed for hazard in each]).astype(int)
        positions = (np.searchsorted(self.hazards, each) for each in passed)
        self._calls = [
            [_Call(call.place, call.day, call.quantities, next(positions)) for call in trip.calls]
            for trip in ledger.dated_trips
        ]
        quiet = np.zeros((len(self.hazards), 1), bool)
        self.foreseen = float(self.losses(demand.mode[:, None], quiet).unmet.sum())

    def losses(self, demand: Floats, failing: Bools) -> Losses:
        """`demand` is cell x sample, and `failing` has a row for each of `self.hazards`."""
        (site, item), horizon = self._cells, self._ledger.horizon
        delivered, blame = self._deliveries(failing)
        met, deprivation = self._needs_met(horizon, demand, delivered[:, site, item])
        unmet = np.zeros((delivered.shape[1], failing.shape[1]))
        lacking = np.where(demand - met > 1e3 * ROUNDING * demand, demand - met, 0)
        np.add.at(unmet, site, lacking * self.weight[item, None])
        return Losses(unmet, blame, deprivation)

    def _deliveries(self, failing: Bools) -> tuple[Floats, Floats]:
        """Return day x site x item x sample, and the weight that each hazard alone holds up."""
        ledger, samples, depots = self._ledger, failing.shape[1], len(self._ledger.open)
        delivered = np.zeros((*ledger.delivered.shape, samples))
        transferred = np.zeros((*ledger.transferred.shape, samples))
        shipped, blame = np.zeros(transferred.shape[1:]), np.zeros(failing.shape)
        for trip, calls in zip(ledger.dated_trips, self._calls):
            load, depot = trip.load[:, None], trip.depot
            stock = ledger.supplied[trip.day, depot, :, None] - shipped[depot]
            stock = np.maximum(stock + transferred[: trip.day, depot].sum(axis=0), 0)
            short = (load > 0) & (stock < load * (1 - ROUNDING))
            loaded = np.divide(stock, load, out=np.ones(stock.shape), where=short)
            for place, day, quantities, hazards in calls:
                goods, blocks = quantities[:, None] * loaded, failing[hazards].sum(axis=0)
                blame[hazards] += failing[hazards] * (blocks == 1) * (self.weight @ goods)
                goods = goods * (blocks == 0)
                shipped[depot] += goods * (load > 0)  # what a trip brings back stays in stock
                if place < depots:
                    transferred[day, place] += goods
                else:
                    delivered[day, place - depots] += goods
        return delivered, blame

    def _needs_met(
        self, horizon: Horizon, demand: Floats, brought: Floats
    ) -> tuple[Floats, Floats]:
        """Return the need that is met, as cell x sample, and each sample's deprivation."""
        daily, waiting = (profile * demand for profile in self._profiles)
        so_far, ahead = (daily + waiting).cumsum(axis=0), horizon.ahead[self._cells[1]]
        held = outstanding = met = np.zeros(brought.shape[1:])
        deprivation = np.zeros(brought.shape[2])
        for day in range(horizon.days):
            on_hand, due = held + brought[day], daily[day] + waiting[day] + outstanding
            today, own = np.minimum(on_hand, due), np.minimum(on_hand, daily[day])
            last = np.minimum(day + ahead, horizon.days - 1)
            held = np.minimum(on_hand - today, so_far[last, np.arange(len(last))] - so_far[day])
            outstanding, met = due - today - (daily[day] - own), met + today
            for weights, got, need in zip(self._importance, (met, own), (so_far[day], daily[day])):
                fill = np.divide(got, need, out=np.ones(got.shape), where=need > 0)
                deprivation += weights[day] @ np.interp(fill, FILLS, LOSSES)
        return met, deprivation / horizon.days
