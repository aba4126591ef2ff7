"""What a plan for several days costs and what it breaks."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from emlrp.checker.days.ledger import DailyLedger, DatedTrip
from emlrp.checker.days.shortage import DailyShortage
from emlrp.checker.replanned.trips import leg_paths
from emlrp.checker.verdict import Verdict, by_item, route_of
from emlrp.instance import Instance
from emlrp.plan import Plan, Route, Standing, Stop
from emlrp.wording import plain


@dataclass(frozen=True, eq=False, repr=False)
class DailyVerdict(Verdict):
    """The verdict on a plan for several days. Its `ledger` has the books of each day."""

    ledger: DailyLedger

    @cached_property
    def costs(self) -> dict[str, float]:
        fixed = float(self.ledger.vehicle_days.sum(axis=0) @ self.instance.vehicles.fixed_cost)
        return super().costs | {"vehicles": fixed}

    @cached_property
    def deprivation_by_day(self) -> tuple[float, ...]:
        """Each day's deprivation. `deprivation` is their mean."""
        return tuple(self.ledger.losses.sum(axis=(1, 2)).tolist())

    @cached_property
    def deprivation(self) -> float:
        return float(np.mean(self.deprivation_by_day))

    @cached_property
    def standing(self) -> Standing:
        if self.instance.goals.by_weight:
            return super().standing
        shortage = self.ledger.losses[..., ~self.priced].sum() / self.ledger.horizon.days
        return super().standing._replace(shortage=float(shortage))

    @cached_property
    def shortage(self) -> DailyShortage:
        return DailyShortage(self.ledger, self.priced, self.constraints, self.spending)

    @cached_property
    def plan(self) -> Plan:
        ids = self.instance.depots.ids
        opened = tuple(ids[depot] for depot in np.flatnonzero(self.ledger.open))
        trips = (trip for trip in self.ledger.real_trips if isinstance(trip, DatedTrip))
        revisions = self.ledger.revisions  # which account for any trip that ended before a stop
        routes = tuple(_route(self.instance, trip) for trip in trips if trip.calls or not revisions)
        variables = self.constraints.variables
        plan = Plan(opened, routes, self.unmet, str(self.uncertainty), variables=variables)
        return replace(plan, revisions=revisions)


def _route(case: Instance, trip: DatedTrip) -> Route:
    stops, depots, collected = [], len(case.depots), case.items.collected
    for (place, quantities, day, arrival, _), path in zip(trip.calls, leg_paths(case, trip)):
        site = case.sites.ids[place - depots] if place >= depots else ""
        delivered = by_item(case, (quantities * ~collected).tolist())
        depot = case.depots.ids[place] if place < depots else None
        taken = plain(quantities[collected].sum())
        stops.append(Stop(site, delivered, arrival, path, taken, depot, day + 1))
    return replace(route_of(case, trip), stops=tuple(stops), day=trip.day + 1)
