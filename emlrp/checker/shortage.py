"""Why each unmet need is unmet, and what would lift each obstacle."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from emlrp.checker.ledger import Ledger
from emlrp.checker.obstacles import ExtraDelivery, Obstacle
from emlrp.checker.own_constraints import OwnConstraints
from emlrp.instance.parts import Bools, Floats, Ints
from emlrp.plan import Unmet
from emlrp.wording import amount_of, listed, plain

if TYPE_CHECKING:
    from emlrp.checker.verdict import Verdict

# Each obstacle's reason, as "cause: detail", and its remedy.
WORDS = {
    Obstacle.NO_CARRIER: (
        "no vehicle: none is available that can carry it",
        "A vehicle that can carry {items}",
    ),
    Obstacle.NO_DEPOT: (
        "no depot: the vehicles that can carry it have no depot that may open",
        "A depot that may open, with a vehicle that can carry {items}",
    ),
    Obstacle.NO_ACCESS: (
        "no access: no vehicle that can carry it may call there",
        "A vehicle that may call at {sites} and can carry {items}",
    ),
    Obstacle.CUT_OFF: (
        "cut off: no open road reaches it and leads back",
        "Reopening a road to {sites}, or a vehicle that needs none",
    ),
    Obstacle.TOO_HEAVY: (
        "cut off: no open road that bears the vehicle's weight reaches it and leads back",
        "A lighter vehicle, or an open road to {sites} that bears more",
    ),
    Obstacle.UNAVAILABLE: (
        "no vehicle: none that could bring it works on that day",
        "Vehicles that work on more days, for {sites}",
    ),
    Obstacle.TRANSFERS: (
        "stock elsewhere: another depot has some left, but too little is brought over in time",
        "More or earlier transfers between depots, of {amounts}",
    ),
    Obstacle.NO_DIRECT_LEG: (
        "no direct leg: the travel table leads there only by way of other sites",
        "Travel times between the depots and {sites}",
    ),
    Obstacle.RANGE: (
        "out of range: even a direct trip is longer than the vehicle's range",
        "A vehicle with a longer range, or a depot nearer to {sites}",
    ),
    Obstacle.DEPOT_HOURS: (
        "depot hours: every depot that could serve it closes before a vehicle can load",
        "Longer depot hours, or vehicles that are available sooner, for {sites}",
    ),
    Obstacle.PERIOD: (
        "working hours: even a direct trip cannot end in the working period or day that it leaves",
        "Longer working hours, or a depot nearer to {sites}",
    ),
    Obstacle.DUTY: (
        "no vehicle time: even a direct trip is longer than the duty",
        "A longer duty, or a depot nearer to {sites}",
    ),
    Obstacle.LATE_STOCK: (
        "late stock: what is left arrives too late to be delivered in time",
        "Stock that arrives sooner: {amounts}",
    ),
    Obstacle.CLOSED: (
        "depot hours: the vehicles that could bring it are busy until the depot has closed",
        "Longer hours at {depot}, or one more {vehicle} there",
    ),
    Obstacle.OFF_DUTY: (
        "no vehicle time: another trip from a depot that has it would exceed the duty",
        "A longer duty, or one more {vehicle} at {depot}",
    ),
    Obstacle.DEADLINE: (
        "deadline: even a direct trip arrives too late",
        "A nearer depot, a faster vehicle or a later deadline for {sites}",
    ),
    Obstacle.SHIFT: (
        "no vehicle time: even a direct trip is longer than the shift",
        "Longer shifts, or a depot nearer to {sites}",
    ),
    Obstacle.ROUTE_LIMIT: (
        "route limit: even a direct trip runs too much risk, or has too many segments",
        "A higher max_route_risk or max_route_segments, for {sites}",
    ),
    Obstacle.STOCK: (
        "no stock: none is left at any depot that can serve it",
        "More stock: {amounts}",
    ),
    Obstacle.DEPOT_CAPACITY: (
        "depot capacity: every depot that could supply it ships all that it can",
        "More depot capacity, for {amounts}",
    ),
    Obstacle.MAX_DEPOTS: (
        "depot limit: only a further depot could supply it, and max_depots is reached",
        "Allowing one more depot, such as {depot}",
    ),
    Obstacle.BUDGET: (
        "budget: only a further depot could supply it, and the budget cannot open one",
        "A larger budget, to open a depot such as {depot}",
    ),
    Obstacle.ONE_STOP: (
        "one stop only: split deliveries are off, and no single load can bring more",
        "Allowing split deliveries to {sites}",
    ),
    Obstacle.NO_SPARE_VEHICLE: (
        "no spare vehicle: none that could bring it works from a depot that could supply it",
        "One more {vehicle} at {depot}",
    ),
    Obstacle.TRIPS: (
        "no trips left: the vehicles that could bring it make all the trips that they may",
        "One more {vehicle} at {depot}",
    ),
    Obstacle.FLEET: (
        "no vehicle time: another trip from a depot that has it would end after the shift",
        "One more {vehicle} at {depot}",
    ),
    Obstacle.BUSY: (
        "deadline: the vehicles that could bring it are busy until too late",
        "One more {vehicle} at {depot}",
    ),
    Obstacle.MIN_DROP: (
        "minimum drop: no further stop could bring min_drop, or the whole need at once",
        "A lower min_drop, for {sites}",
    ),
    Obstacle.MAX_COST: (
        "cost limit: one more delivery would take the cost past max_cost",
        "A higher max_cost",
    ),
    Obstacle.CONSTRAINT: (
        "constraint: one more delivery would break a constraint of the model",
        "Easing the constraints that keep {sites} short",
    ),
    Obstacle.PRICE: (
        "cheaper to leave short: a trip for it would cost more than its shortage",
        "A higher shortage cost, if {sites} should be served whatever the trip costs",
    ),
    Obstacle.NOTHING: (
        "not planned: there is stock and vehicle time for more",
        "Planning deliveries to {sites}, by hand or with a longer solve",
    ),
}


class Advice(NamedTuple):
    """A remedy for a plan's shortage. One that was not tried has no share and no verdict."""

    remedy: str
    share: float | None = None  # the share of the plan's deprivation that the remedy removes
    verdict: "Verdict | None" = None  # on the improved plan, in the case with the remedy


@dataclass(frozen=True, eq=False)
class Shortage:
    """The unmet needs of a plan, and the obstacle to each."""

    ledger: Ledger
    priced: Bools
    constraints: OwnConstraints
    spent: float  # the cost that `max_cost` limits

    @cached_property
    def lines(self) -> tuple[Unmet, ...]:
        instance, unmet = self.ledger.instance, self.ledger.unmet
        return tuple(
            Unmet(
                instance.sites.ids[site],
                instance.items.ids[item],
                plain(unmet[site, item]),
                WORDS[Obstacle(self._obstacles[site, item])][0],
            )
            for site, item in np.argwhere(unmet)
        )

    @cached_property
    def blocked(self) -> dict[Obstacle, Bools]:
        """Each obstacle's unmet needs, as site x item, in falling order of deprivation."""
        short = self.ledger.unmet > 0
        found = map(Obstacle, np.unique(self._obstacles[short]))
        needs = {obstacle: short & (self._obstacles == obstacle) for obstacle in found}
        return dict(sorted(needs.items(), key=lambda pair: -self.losses[pair[1]].sum()))

    @cached_property
    def losses(self) -> Floats:
        """Site x item: each need's part of the deprivation."""
        return self.ledger.instance.goals.deprivation.each(self.ledger.met)

    def remedies(self, except_for: Collection[Obstacle] = ()) -> tuple[Advice, ...]:
        """Return what would lift each obstacle but those given. None has a share."""
        left = (pair for pair in self.blocked.items() if pair[0] not in except_for)
        return tuple(map(Advice, dict.fromkeys(self._remedy(*pair) for pair in left)))

    @cached_property
    def _obstacles(self) -> Ints:
        furthest = np.zeros(self.ledger.unmet.shape, np.int64)
        for delivery in self._deliveries(self.ledger.unmet > 0):
            cell = delivery.sites, delivery.item
            furthest[cell] = np.maximum(furthest[cell], self._stopped_at(delivery).max(axis=0))
        return furthest

    def _deliveries(self, needs: Bools) -> Iterator[ExtraDelivery]:
        money = self.ledger.instance.settings.max_cost - self.spent
        for item in np.flatnonzero(needs.any(axis=0)):
            for row in range(len(self.ledger.instance.vehicles)):
                yield ExtraDelivery(
                    self.ledger, row, int(item), np.flatnonzero(needs[:, item]), money
                )

    def _stopped_at(self, delivery: ExtraDelivery) -> Ints:
        stopped = delivery.stopped_at()
        if self.constraints.all:
            for depot, column in np.argwhere(stopped == Obstacle.NOTHING).tolist():
                site = int(delivery.sites[column])
                if self.constraints.forbid(delivery.row, depot, site, delivery.item):
                    stopped[depot, column] = Obstacle.CONSTRAINT
        if self.priced[delivery.item] and (stopped == Obstacle.NOTHING).any():
            stopped[(stopped == Obstacle.NOTHING) & ~delivery.pays()] = Obstacle.PRICE
        return stopped

    def _remedy(self, obstacle: Obstacle, blocked: Bools) -> str:
        instance, words = self.ledger.instance, WORDS[obstacle][1]
        loss = np.where(blocked, self.losses, 0).sum(axis=1)
        sites = sorted(np.flatnonzero(blocked.any(axis=1)), key=lambda site: -loss[site])
        amounts = np.where(blocked, self.ledger.unmet, 0).sum(axis=0)
        lacking = {item: amount for item, amount in zip(instance.items.ids, amounts) if amount}
        row, depot = self._best_base(obstacle, blocked) if "{depot}" in words else (0, 0)
        return words.format(
            sites=listed((instance.sites.names[site] for site in sites), most=4),
            items=listed(lacking),
            amounts=listed(amount_of(amount, item) for item, amount in lacking.items()),
            vehicle=instance.vehicles.ids[row],
            depot=instance.depots.names[depot],
        )

    def _best_base(self, obstacle: Obstacle, blocked: Bools) -> tuple[int, int]:
        """Return the vehicle type and depot that could bring most by direct trips."""
        instance, ledger, fleet = self.ledger.instance, self.ledger, self.ledger.instance.vehicles
        weight, minutes, needs = np.zeros((3, len(fleet), len(instance.depots)))
        for delivery in self._deliveries(blocked):
            held_up = delivery.stopped_at() == obstacle
            quantity = np.minimum(
                held_up @ ledger.unmet[delivery.sites, delivery.item], delivery.stock_left
            )
            weight[delivery.row] += quantity * instance.items.weight[delivery.item]
            minutes[delivery.row] += np.nan_to_num(delivery.round_trip, posinf=0).sum(
                1, where=held_up
            )
            needs[delivery.row] += held_up.sum(axis=1)
        round_trip = np.maximum(minutes / np.maximum(needs, 1), 1e-9)
        trips = np.clip(fleet.shift[:, None] / round_trip, 1, np.maximum(fleet.trips, 1)[:, None])
        brought = np.minimum(weight, np.minimum(trips, 1e9) * fleet.capacity[:, None])
        keys = -round_trip, brought, np.broadcast_to(ledger.open, needs.shape), needs > 0
        return divmod(int(np.lexsort([key.ravel() for key in keys])[-1]), len(instance.depots))
