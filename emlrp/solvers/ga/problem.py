"""A model as the search sees it."""

import numpy as np

from emlrp.model import Model
from emlrp.search.layout import Array, Case
from emlrp.solvers.ga import arrays
from emlrp.solvers.ga.rows import Rows
from emlrp.solvers.ga.shares import Shares


class Problem:
    def __init__(self, model: Model) -> None:
        self.instance = instance = model.instance.in_money
        self.objective = model.objective
        settings, fleet = instance.settings, instance.vehicles
        priced = ~np.isnan(instance.items.shortage_cost) & settings.shortfall
        priced &= not model.objective.timed
        items = arrays.items(instance, np.where(priced, instance.items.shortage_cost, 0.0))
        self.demand = np.array(instance.sites.demand, order="C")
        self.bulk = self.demand @ items["bulk"]
        # Where nothing is needed only depots are left to choose, and any site will do as a seed.
        wanted = self.bulk > 0 if self.bulk.any() else np.arange(len(self.bulk)) == 0
        self.wanted = np.flatnonzero(wanted).astype(np.int32)
        self.site_bulk = float(self.bulk[wanted].mean()) or 1.0
        self.stock = np.array(instance.depots.stock, order="C")
        self.fleet = np.minimum(fleet.count, arrays.MOST_VISITS).astype(np.int64)
        self.rows = Rows(instance, model.constraints)
        self.shares = Shares(instance, self.demand, ~priced)
        self.round_trips = arrays.round_trips(instance)

        timed = self._timed()
        relief = timed or not self._classic()
        worth = self._worth(items, priced)
        gamma, rise_rate, switch_cost = 0.0, np.zeros_like(self.demand), instance.sites.switch_cost
        if protection := model.protection:
            gamma = float(min(protection.gamma, len(self.wanted)))
            np.divide(protection.rise, self.demand, out=rise_rate, where=self.demand > 0)
        limited = np.isfinite(self.stock).any() or np.isfinite(instance.depots.capacity).any()
        # Reserves, and the cargo of a vehicle under way, are never overdrawn.
        self.may_overdraw = bool(relief and limited and not gamma and (fleet.start < 0).all())
        kinds, depots = arrays.kinds(instance), arrays.depots(instance)
        if not relief:
            kinds["capacity"] *= arrays.SLACK
            depots["capacity"] *= arrays.SLACK
        self.case = Case(
            relief=relief,
            timed=timed,
            split=settings.split_deliveries,
            partial=settings.split_deliveries or settings.shortfall,
            repeats=relief and bool((kinds["trips"] > 1).any()),
            under_way=bool((fleet.start >= 0).any()),
            gamma=gamma,
            rise_rate=rise_rate,
            switch_cost=np.zeros((0, 0))
            if switch_cost is None
            else np.array(switch_cost, order="C"),
            dust=1e-11 * float(min(fleet.capacity.min(), self.bulk.sum()) or 1),
            crumb=1e-11 * float((self.demand * worth).sum() + self.bulk.sum() or 1),
            sites=arrays.sites(instance, self.demand, self.round_trips),
            depots=depots,
            kinds=kinds,
            items=items,
            neighbours=arrays.neighbours(instance, wanted),
            near_depots=np.argsort(self.round_trips, axis=1, kind="stable").astype(np.int32, "C"),
            admits=np.array(instance.sites.admits, order="C"),
            carries=np.array(fleet.carries, order="C"),
            bases=np.array(instance.bases, order="C"),
            worth=worth,
            group=self.shares.group,
            **arrays.matrices(instance, timed),
            **arrays.exposures(instance),
            **self.rows.case_fields(),
        )

    def _timed(self) -> bool:
        instance = self.instance
        return bool(
            self.objective.timed
            or instance.trip_limits is not None
            or (instance.vehicles.start >= 0).any()
            or np.isfinite(instance.sites.latest).any()
            or np.isfinite(instance.vehicles.shift).any()
            or any(np.isinf(network.distance.max()) for network in instance.networks)
        )

    def _classic(self) -> bool:
        """Every trip is alike, and weight is the only limit on one whole visit to each site."""
        instance, fleet = self.instance, self.instance.vehicles
        trips_stand_alone = fleet.trips[0] == 1 or (fleet.fixed_cost[0], fleet.count[0]) == (
            0,
            np.inf,
        )
        return bool(
            not (instance.settings.split_deliveries or instance.settings.shortfall)
            and not self.rows.columns
            and instance.sites.switch_cost is None
            and len(fleet) == 1
            and trips_stand_alone
            and (instance.bases | instance.depots.locked_closed).all()
            and np.isinf(fleet.volume[0])
            and np.isinf(self.stock).all()
            and fleet.carries.all()
            and instance.sites.admits.all()
        )

    def _worth(self, items: Array, priced: Array) -> Array:
        if not self.instance.settings.shortfall:
            return np.tile(items["bulk"], (len(self.demand), 1))
        priority = self.instance.sites.priority
        lowest = priority[priority > 0].min(initial=priority.max()) or 1
        return np.outer(priority / lowest, items["weight"] * ~priced)

    def paid_for(self, opened: Array, visits: Array) -> Array:
        """The depots that a plan really opens."""
        used = np.bincount(visits["depot"], minlength=len(opened)) > 0
        return used | (opened & self.rows.kept_open)

    def delivered(self, visits: Array, amounts: Array) -> Array:
        total = np.zeros_like(self.demand)
        np.add.at(total, visits["site"], amounts)
        return total

    def in_use(self, visits: Array) -> Array:
        """Vehicles of each kind."""
        _, firsts = np.unique(visits["vehicle"], return_index=True)
        return np.bincount(visits["kind"][firsts], minlength=len(self.fleet))
