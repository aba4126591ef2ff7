"""Joins the vehicles' trips over several days with the depots' stock and the sites' needs."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from emlrp.instance.goals import Loss
from emlrp.instance.parts import Bools, Floats, Ints
from emlrp.model import opening, own_rules, shortage
from emlrp.model.days.clock import loading_periods
from emlrp.model.days.vehicles import Pool, Trip, Vehicles
from emlrp.model.plans import without_needless_delays
from emlrp.model.scope import Scope
from emlrp.model.trip_graph import NOWHERE
from emlrp.plan import Plan, Route, Stop
from emlrp.program.builder import Builder
from emlrp.program.expression import Linear
from emlrp.wording import plain

if TYPE_CHECKING:
    from emlrp.model.model import Model

_MOST_STOPS = 60_000  # that have quantities


def unstated(model: "Model") -> list[str]:
    """Return what messages call each rule of a model with several days that the program lacks."""
    horizon = model.instance.horizon
    assert horizon is not None
    opens, closes = (
        np.hstack(tables)
        for tables in ((horizon.earliest, horizon.opens), (horizon.latest, horizon.closes))
    )
    rules = {
        "min_drop": model.instance.settings.min_drop,
        "a budget of rises in demand": model.protection is not None,
        "an objective other than cost": not model.objective.is_cost,
        "a window that passes midnight": (
            (opens > closes) & (closes >= 0) & (opens < np.inf)
        ).any(),
    }
    return [name for name, used in rules.items() if used]


class DailyProgram:
    """The program of some pools of vehicles, with its goals in order.

    With `exact`, each pool is one vehicle with exact routes, and each solution is a plan.
    Without `whole_loads`, only a site's daily totals of whole items are whole, which solves faster.

    Raises:
        TooLarge: if the pools have too many routes.
    """

    def __init__(
        self, scope: Scope, pools: Sequence[Pool], exact: bool, whole_loads: bool = True
    ) -> None:
        scope.spend(sum(pool.stops for pool in pools), _MOST_STOPS)
        case, builder = scope.instance, Builder()
        assert case.horizon is not None
        self.scope, self.case, self.horizon, self.builder = scope, case, case.horizon, builder
        needs = np.stack([case.horizon.daily, case.horizon.waiting])
        self.whole = case.items.whole & (needs == needs.round()).all(axis=(0, 1, 2))
        self.is_open = opening.open_depots(builder, case)
        self.vehicles = [
            Vehicles(builder.within(f"vehicles_{k + 1}"), pool, exact, whole_loads)
            for k, pool in enumerate(pools)
        ]
        self._fleet()
        self._depots()
        running = _total([vehicles.cost for vehicles in self.vehicles], 1)
        opening.cost_limit(builder, case, self.is_open, running)
        met, met_daily = self._sites(self._deliveries())
        demand, items = case.sites.demand.ravel(), len(case.items)
        received = met.group(np.arange(len(met)) % len(demand), len(demand))
        if not case.settings.shortfall:
            builder.at_least("demand", received, demand)
        cost = self.is_open.sum(case.depots.open_cost) + running
        cost += shortage.shortage_cost(scope, received)
        self.own = own_rules.own_constraints(builder, scope.model, {"open": self.is_open})
        self._decisions()
        self.goals: dict[str, Linear] = {}
        if case.settings.shortfall and scope.priced.sum() < items:
            self.goals = self._shortage(received, met, met_daily)
        self.goals["objective"] = cost * scope.model.objective.cost
        self.program = builder.build(next(iter(self.goals.values())), case.name)

    def _fleet(self) -> None:
        """The vehicles of a row <= count, and their trips use open depots alone."""
        builder, fleet, is_open = self.builder, self.case.vehicles, self.is_open
        numbers = [own.number.group(np.array([own.row.row]), len(fleet)) for own in self.vehicles]
        used = _total(numbers, len(fleet))
        builder.at_most("count", used, fleet.count, fleet.ids.__getitem__)
        for before, own in zip(self.vehicles, self.vehicles[1:]):
            if before.pool is own.pool:  # to break symmetry
                own.builder.at_most("vehicle_order", own.works.sum(), before.works.sum())
        for own in self.vehicles:
            origin, end, depots = own.of("depot"), own.of("end"), len(is_open)
            transfers = own.is_listed & (own.stop_place < depots)
            choice = np.concatenate([*[np.arange(len(origin))] * 2, own.stop_choice[transfers]])
            depot = np.concatenate([origin, end, own.stop_place[transfers]])
            uses = np.unique(np.column_stack([choice, depot]), axis=0)
            choice, depot = uses[(uses[:, 1] != NOWHERE) & np.isfinite(own.most[uses[:, 0]])].T
            # The choices of a slot exclude each other, unless it holds all of a day's trips.
            slot = own.slot[choice]
            key = np.column_stack([np.where(own.single[slot], slot, -1 - choice), depot])
            _, first, line = np.unique(key, axis=0, return_index=True, return_inverse=True)
            allowed = is_open[depot[first]] * own.most[choice[first]]
            own.builder.at_most("depot_is_open", own.trips[choice].group(line, len(first)), allowed)
            linked = (own.place >= depots) | np.isinf(own.most[own.choice])
            for name, key in (
                ("supplier_is_open", origin[own.choice]),
                ("end_is_open", np.where(end == origin, NOWHERE, end)[own.choice]),
                ("hub_is_open", np.where(own.place < depots, own.place, NOWHERE)),
            ):
                own.only_if(name, np.flatnonzero(linked & (key != NOWHERE)), key, is_open)

    def _deliveries(self) -> Linear:
        """Returns day x site x item. Without splits, a site has at most one stop on each day."""
        (days, sites, items), depots = self.horizon.daily.shape, len(self.is_open)

        def visit(place: Ints, day: Ints) -> Ints:
            return np.where(place >= depots, day * sites + place - depots, -1)

        if not self.case.settings.split_deliveries:
            stops = [
                v.stops.group(
                    np.where(v.is_listed, visit(v.stop_place, v.stop_day), -1), days * sites
                )
                for v in self.vehicles
            ]
            self.builder.at_most("one_stop", _total(stops, days * sites), 1)
        size = days * sites * items
        parts = [
            v.quantity.group(visit(v.place, v.day) * items + v.item, size) for v in self.vehicles
        ]
        return _total(parts, size)

    def _depots(self) -> None:
        """All that is loaded by the end of a loading period <= what has arrived by its start, with
        the transfers of earlier days. The weight loaded <= capacity.
        """
        case, times = self.case, loading_periods(self.case)
        stock = case.stock_by_time[np.searchsorted(case.stock_times, times, "right") - 1]
        (periods, depots, items), lines = stock.shape, stock[0].size
        next_morning = np.searchsorted(times, self.horizon.mornings[1:])
        loaded = brought = Linear.of(np.zeros(stock.size))
        for own in self.vehicles:
            line = (own.of("period") * depots + own.of("depot"))[own.choice] * items + own.item
            loaded += own.quantity.group(
                np.where(case.items.collected[own.item], -1, line), stock.size
            )
            line = (next_morning[own.day] * depots + own.place) * items + own.item
            in_time = (own.place < depots) & (line < stock.size)
            brought += own.quantity.group(np.where(in_time, line, -1), stock.size)
        self.builder.at_most("stock", _so_far(loaded - brought, periods), stock.ravel())
        weight = loaded * np.tile(case.items.weight, periods * depots)
        shipped = weight.group(np.arange(stock.size) % lines // items, depots)
        self.builder.at_most("depot_capacity", shipped, case.depots.capacity)

    def _sites(self, delivered: Linear) -> tuple[Linear, Linear]:
        """What a site holds from the day before, and is delivered = met_daily + met_waiting + held.

        It meets need that waits only once the day's own is met, and holds only once both are.
        Returns all that is met, and met_daily, each day x site x item.
        """
        builder, horizon, days = self.builder, self.horizon, self.horizon.days
        daily, coverable = horizon.daily.ravel(), horizon.coverable.ravel()
        arisen, size = horizon.waiting.cumsum(axis=0).ravel(), len(daily)

        in_units = np.resize(self.whole, size)

        def where(name: str, present: Bools, most: Floats | None = None) -> Linear:
            members = np.flatnonzero(present)
            upper, whole = (1.0, True) if most is None else (most[members], in_units[members])
            return builder.variables(name, len(members), 0, upper, whole).group(members, size)

        met_daily, met_waiting = (
            where("met_daily", daily > 0, daily),
            where("met", arisen > 0, arisen),
        )
        held, following = where("held", coverable > 0, coverable), np.arange(size) + size // days
        kept = held.group(np.where(following < size, following, -1), size)
        builder.equal("site_stock", kept + delivered, met_daily + met_waiting + held)
        waits = arisen - _so_far(met_waiting, days)
        both, holds = (daily > 0) & (arisen > 0), where("holds", coverable > 0)
        satisfied = where("daily_need_is_met", both)
        builder.at_most("daily_need_first", met_waiting[both], (satisfied * arisen)[both])
        builder.at_least("daily_need_is_met", met_daily[both], (satisfied * daily)[both])
        builder.at_most("holds", held, holds * coverable)
        builder.at_least("holds_after_daily_need", met_daily, holds * daily)
        builder.at_least("need_that_waits", waits, 0)
        builder.at_most("holds_after_need_that_waits", waits, (1 - holds) * arisen)
        return met_daily + met_waiting, met_daily

    def _shortage(self, received: Linear, met: Linear, met_daily: Linear) -> dict[str, Linear]:
        """Return the goals that come before the objective, as the checker counts them."""
        scope, horizon, items = self.scope, self.horizon, self.case.items

        def total(name: str, loss: Loss, got: Linear, need: Floats) -> Linear:
            flat = Loss(*(a.reshape(-1, *a.shape[-2:]) for a in (loss.ends, loss.slopes)))
            flat, need = flat.of_items(~scope.priced), need.reshape(-1, len(items))
            return shortage.convex_loss(self.builder, name, flat, got, need, self.whole, True)

        losses, demand = shortage.counted_losses(scope), self.case.sites.demand
        if not self.case.goals.by_weight:
            del losses["shortage"]
        goals = {name: total(name, loss, received, demand) for name, loss in losses.items()}
        if "shortage" not in goals:
            by_day, so_far = self.case.daily_deprivation, horizon.arising.cumsum(axis=0)
            loss = total("so_far", by_day.so_far, _so_far(met, horizon.days), so_far)
            loss += total("own_day", by_day.own_day, met_daily, horizon.daily)
            goals["shortage"] = loss * (1 / horizon.days)
        shares = shortage.fair_shares(self.builder, scope, received)
        return goals | {"fair shares": (1 - shares).sum()}

    def _decisions(self) -> None:
        """decision <= the stops that would make it 1, and their quantities <= need * decision."""
        depots, need = len(self.is_open), self.case.sites.demand.sum()
        for k, decision in enumerate(self.own.decisions):
            stops, quantities = [], []
            for own in self.vehicles:
                site, depot = own.stop_place - depots, own.of("depot")[own.stop_choice]
                row = np.full(len(site), own.row.row)
                axes = {"serves": (row, site), "departs": (row, depot), "assign": (site, depot)}
                causes = (site >= 0) & (np.transpose(axes[decision.family]) == decision.rows).all(1)
                stops.append(own.stops.sum(causes))
                quantities.append(own.quantity.sum(causes[own.stop]))
            decided = self.own.decided[[k]]
            self.builder.at_most(f"decision_{k + 1}_has_trip", decided, _total(stops, 1))
            self.builder.at_most(
                f"trip_sets_decision_{k + 1}", _total(quantities, 1), decided * need
            )

    def decode(self, values: Floats) -> Plan:
        """Return the plan of a solution of an exact program."""
        used: Counter[int] = Counter()
        routes = []
        for own in self.vehicles:
            trips, row = list(own.decode(values)), own.row.row
            used[row] += bool(trips)
            routes += [self._route(self.case.vehicles.name(row, used[row]), t) for t in trips]
        opened = np.flatnonzero(self.is_open.value(values) > 0.5)
        plan = Plan(tuple(self.case.depots.ids[depot] for depot in opened), tuple(routes))
        return without_needless_delays(self.scope, plan)

    def _route(self, vehicle: str, trip: Trip) -> Route:
        case, route, items, ids = self.case, trip.route, self.case.items, self.case.depots.ids
        noise = 1e-9 * trip.loads.max()
        loads = np.where(
            abs(trip.loads - trip.loads.round(6)) <= noise, trip.loads.round(6), trip.loads
        )
        stops = []
        for (place, _), load in zip(route.stops, np.where(items.whole, loads.round(), loads)):
            brought = zip(items.ids, (load * ~items.collected).tolist())
            stops.append(
                Stop(
                    case.sites.ids[place - len(ids)] if place >= len(ids) else "",
                    {item: plain(quantity) for item, quantity in brought if quantity > 0},
                    collected=plain(max(float(load[items.collected].sum()), 0.0)),
                    depot=ids[place] if place < len(ids) else None,
                )
            )
        departure = float(case.calendar.real(trip.departure, True))
        end = None if route.end == NOWHERE else ids[route.end]
        return Route(vehicle, ids[route.depot], tuple(stops), departure, end=end, day=route.day + 1)


def _total(parts: Sequence[Linear], size: int) -> Linear:
    return sum(parts, Linear.of(np.zeros(size)))


def _so_far(by_period: Linear, periods: int) -> Linear:
    """Return the running totals of expressions that are ordered by period first."""
    return by_period.mix(sparse.kron(np.tri(periods), sparse.eye(len(by_period) // periods)))
