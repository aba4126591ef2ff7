"""One day of the operation as an ordinary case, given the days before it and an outlook.

Its sites are targets: the case's sites today, sites on a later day for trips that arrive then, and
depots that the aggregate plan sends stock to. Its vehicle rows are groups of vehicles that are
alike that morning. Its minutes count from that morning.
"""

from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from emlrp.constraint import Constraint, PlanTerm
from emlrp.instance import Instance, Network
from emlrp.instance.calendar import DAY, ClockTime
from emlrp.instance.features import named
from emlrp.instance.goals import Loss, ShortageGoals
from emlrp.instance.parts import DEPOT, HOME, Bools, Floats, IdTable, Ints, StockArrivals
from emlrp.model import Model
from emlrp.solvers.ga.days.aggregate import AggregatePlan
from emlrp.solvers.ga.days.state import State, Vehicle
from emlrp.uncertainty import Uncertainty

AnyTable = TypeVar("AnyTable", bound=IdTable)
# Under these, a group's minutes may not be shifted to make its day end with the others'.
_FIXED_MOMENTS = named("DEADLINES EARLIEST RELEASE DEPOT_HOURS")
_MOST_LOADS = 20  # targets for one depot, where each may get only one stop
_DETOUR = 0.25  # days that a long trip may add for further stops


@dataclass(eq=False)
class Group:
    """Vehicles of one row that can load at the same depot from the same minute."""

    row: int
    depot: int  # or -1, for any
    ready: float
    end: float  # of their work today
    vehicles: list[Vehicle]  # that have worked before
    count: float
    on_duty: bool = False  # they came back this morning
    overrun: float = 0.0  # the working minutes of later days that their last trip may take
    final: bool = False  # they make no trip after today's
    shift: float = 0.0  # the minutes by which their times in the subproblem are later


class Targets(NamedTuple):
    place: Ints
    day: Ints  # on which a delivery is meant to arrive
    demand: Floats
    ends: Floats  # of the pieces of their losses
    slopes: Floats
    admits: Bools  # target x group


class Subproblem:
    """`model` is None if nothing can be delivered today."""

    def __init__(self, state: State, guide: AggregatePlan, expected: Floats) -> None:
        """`expected` has the deliveries that later days are expected to make."""
        self.state, self.guide, self.expected = state, guide, expected
        self.operation, self.policy, self.today = state.operation, state.policy, state.today
        self.case, self.horizon = state.operation.case, state.operation.horizon
        self.morning = float(self.horizon.mornings[self.today])
        self.stock = self._stock()
        self.groups = self._groups()
        self.taken: set[Vehicle] = set()  # that have been given trips today
        self.model: Model | None = None
        if not self.groups:
            return
        self.close = max(group.end for group in self.groups)
        self.rows = np.array([group.row for group in self.groups])
        self.arrives, self.returns = self._direct_trips()
        parts = [self._sites(self.today, np.arange(len(self.case.sites))), *self._later_sites()]
        self.targets = _joined([*parts, *self._depots()])
        if self.targets.demand.any():
            self._allow_overruns()
            self.model = self._model()

    def _stock(self) -> StockArrivals:
        """What each depot may ship today, after the part that is kept for later days."""
        case, today, guide = self.case, self.today, self.guide
        times = case.stock_times
        later = (times > self.morning) & (times < self.horizon.mornings[today + 1])
        waves = [np.count_nonzero(times <= self.morning) - 1, *np.flatnonzero(later)]
        there = np.maximum(case.stock_by_time[waves] - self.state.drawn(), 0)
        kept, planned = guide.kept[today] * self.policy.saving[today], guide.loads[today]
        pace = self.policy.pace[today] if today + 1 < self.horizon.days else 1.0
        # A depot with less than was planned shares the lack between today and later days.
        share = np.minimum(there[-1], planned + kept) * planned / np.maximum(planned + kept, 1e-300)
        most = np.maximum(there[-1] - kept, share) * pace
        most = np.where(case.items.whole, np.round(most), most)
        arrived = self.operation.rounded_down(np.minimum(there, most))
        return StockArrivals(np.maximum(times[waves] - self.morning, 0), arrived)

    def _groups(self) -> list[Group]:
        state, horizon, fleet, today = self.state, self.horizon, self.case.vehicles, self.today
        stocked = self.policy.opened & self.stock.arrived[-1].any(axis=1)
        groups: dict[tuple[int, int, float], Group] = {}

        def group(row: int, depot: int, vehicle: Vehicle | None = None) -> Group:
            ready, end = horizon.begins[today, row], horizon.ends[today, row]
            if on_duty := vehicle is not None and vehicle.day == today:
                assert vehicle is not None
                ready, end = vehicle.free, min(end, vehicle.began + fleet.duty[row])
            new = Group(row, depot, ready, end, [], 0, on_duty)
            return groups.setdefault((row, depot, ready if on_duty else -1), new)

        for vehicle in state.vehicles:
            plenty = fleet.count[vehicle.row] == np.inf and vehicle.day < today
            if vehicle.day <= today and not plenty:
                own = group(vehicle.row, vehicle.depot, vehicle)
                own.vehicles.append(vehicle)
                own.count += 1
        for row, depot in np.argwhere(state.unused > 0).tolist():
            home = int(fleet.depot[row]) if depot == len(stocked) else depot
            group(row, home).count += state.unused[row, depot]

        def can_work(group: Group) -> bool:
            bases = self._bases(group) & self.policy.opened
            roams = fleet.reloads_anywhere[group.row]
            supplied = (bases & stocked).any() or (roams and bases.any())
            return bool(supplied and group.ready < group.end and fleet.trips[group.row] > 0)

        return list(filter(can_work, groups.values()))

    def _bases(self, group: Group) -> Bools:
        depots = np.arange(len(self.case.depots))
        return self.case.bases[group.row] if group.depot < 0 else depots == group.depot

    def _direct_trips(self) -> tuple[Floats, Floats]:
        """Place x group: the minutes after its day at which a direct trip arrives, and ends."""
        case, places = self.case, np.arange(len(self.case.depots) + len(self.case.sites))
        stocked, found = self.policy.opened & self.stock.arrived[-1].any(axis=1), []
        for group in self.groups:
            depots = np.flatnonzero(self._bases(group) & stocked)[:, None]
            minutes = min(group.end - group.ready, case.vehicles.duty[group.row])
            there = case.time(group.row, depots, places) + case.depots.load_time[depots] - minutes
            there[depots == places] = np.inf
            stay = np.append(np.zeros(len(stocked)), case.sites.service_time)
            back = there + stay + case.time(group.row, places, depots)
            found.append([times.min(axis=0, initial=np.inf) for times in (there, back)])
        arrives, returns = np.transpose(found, (1, 2, 0))
        return arrives, returns

    def _sites(self, day: int, sites: Ints) -> Targets:
        """The targets for deliveries that arrive on a day."""
        operation, state, horizon, policy = self.operation, self.state, self.horizon, self.policy
        case, today, needs = self.case, self.today, state.needs
        room = operation.room(today, needs, state.promised, day, sites)
        due = np.maximum(room - horizon.coverable[day, sites], 0)
        most = due + operation.rounded_down((room - due) * policy.ahead[today])
        wanted = (policy.site_worth[day, sites] > 0) & (horizon.release[today, sites] < np.inf)
        wanted &= (horizon.earliest[day, sites] < np.inf) & (horizon.latest[day, sites] >= 0)
        if case.settings.min_drop or not policy.top_up[today]:
            wanted &= due.any(axis=1) | ~needs.held[sites].any(axis=1) & (
                not case.settings.min_drop
            )
        if not case.settings.split_deliveries:
            wanted &= ~state.promised[day, sites].any(axis=1)
        most *= wanted[:, None]
        trust, others = policy.trust[today], self.expected + state.promised
        others[day] = state.promised[day]
        outlooks = [pair for pair in ((trust, others), (1 - trust, state.promised)) if pair[0]]
        loss = operation.loss_of_deliveries(
            today, needs, day, sites, most, outlooks, policy.even[today]
        )
        useful = (loss.ends * (loss.slopes > 0)).max(axis=-1)
        if case.settings.min_drop:  # a smaller stop is allowed only if it brings all that is due
            useful = np.maximum(useful, np.minimum(due, most))
        demand = np.where(operation.priced, most, useful)
        light = demand @ case.items.weight < case.settings.min_drop
        demand[light & state.promised[day, sites].any(axis=1)] = 0
        admits = case.sites.admits[np.ix_(sites, self.rows)]
        admits = admits & (operation.pauses[self.rows] | (day == today))
        slopes = loss.slopes * policy.site_worth[day, sites, None, None]
        ends = np.minimum(loss.ends, demand[..., None])
        return Targets(
            len(case.depots) + sites, np.full(len(sites), day), demand, ends, slopes, admits
        )

    def _later_sites(self) -> list[Targets]:
        """The sites that vehicles which may stay out overnight reach only on a later day."""
        operation, today, first = self.operation, self.today, len(self.case.depots)
        if self.policy.overrun[today] < 0 or today + 1 == self.horizon.days:
            return []
        able = self.case.sites.admits[:, self.rows] & operation.pauses[self.rows]
        late = np.where(able, self.arrives[first:], np.inf)
        lag = np.ceil(late / np.maximum(operation.minutes[today + 1, self.rows], 1e-9)).min(axis=1)
        lag = np.maximum(lag, self.policy.early[today] | self._closes_too_soon(late))
        lags = np.unique(lag[(lag > 0) & (today + lag < self.horizon.days)])
        return [self._sites(today + int(days), np.flatnonzero(lag == days)) for days in lags]

    def _closes_too_soon(self, late: Floats) -> Any:
        """By site: a trip that leaves tomorrow morning would miss tomorrow's time window."""
        horizon, day = self.horizon, self.today + 1
        minutes = [min(g.end - g.ready, self.case.vehicles.duty[g.row]) for g in self.groups]
        arrival = (late + minutes + horizon.begins[day, self.rows]).min(axis=1)
        return (arrival > horizon.latest[day]) & (horizon.latest[day] >= horizon.earliest[day])

    def _depots(self) -> list[Targets]:
        """The depots that get stock: what the aggregate plan has sent by now, and they lack."""
        guide, today, case, state, found = self.guide, self.today, self.case, self.state, []
        planned = guide.transfers[: today + 1].sum(axis=0) * (today + 1 < self.horizon.days)
        there = (self.operation.supplied[today - 1] if today else 0) - state.drawn()
        lacking = guide.stock[today] + guide.transfers[today].sum(axis=0) - there
        unsent = planned.sum(axis=0) - state.transferred.sum(axis=0)
        wanted = np.maximum(np.minimum(unsent, lacking), 0) * self.policy.transfer[today]
        for depot in np.flatnonzero(wanted.any(axis=1) & self.policy.opened):
            amounts, sources = wanted[depot], planned[:, depot].any(axis=1)
            admits = np.array([(self._bases(group) & sources).any() for group in self.groups])
            if not admits.any():
                continue
            loads, capacity = 1, case.vehicles.capacity[self.rows[admits]].max()
            if not case.settings.split_deliveries:
                loads = int(
                    np.clip(np.ceil(amounts @ case.items.weight / capacity), 1, _MOST_LOADS)
                )
            amounts = np.where(case.items.whole, np.ceil(amounts / loads - 1e-6), amounts / loads)
            marginal, mean = guide.worth[today + 1, depot], guide.mean_worth
            worth = np.column_stack(
                [np.maximum(mean, 1.3 * marginal), np.maximum(mean / 2, 1.2 * marginal)]
            )
            worth *= self.policy.transfer_worth[today] * ~self.operation.priced[:, None]
            day = today + int(self.arrives[depot, admits].min() > 0)
            one = depot, day, amounts, np.outer(amounts, [0.6, 1]), worth, admits
            found.append(Targets(*(np.repeat(np.array(part)[None], loads, axis=0) for part in one)))
        return found

    def _allow_overruns(self) -> None:
        """Decide how far each group's last trip may pass the end of its day."""
        operation, targets, today = self.operation, self.targets, self.today
        fleet, chosen = self.case.vehicles, self.policy.overrun[today]
        able = targets.admits & operation.pauses[self.rows] & np.c_[targets.demand.any(axis=1)]
        returns = np.where(able, self.returns[targets.place], np.inf)
        # A delivery for a later day ends after that day's morning, however near its site is.
        onward = (self.returns - np.nan_to_num(self.arrives, posinf=0))[targets.place]
        returns = np.maximum(returns, np.where(targets.day[:, None] > today, onward + 1, -np.inf))
        far = returns.min(axis=1) > 0
        aligned = not (self.case.features & _FIXED_MOMENTS or len(self.stock.times) > 1)
        for column, group in enumerate(self.groups):
            later = operation.minutes[today + 1 :, group.row]
            group.final = not later.any() or chosen == np.inf
            left = (later * np.cumprod(later > 0)).sum() * operation.pauses[group.row]
            if chosen < 0 or not left:
                continue
            own = returns[far & (returns[:, column] <= left), column]
            needed = own.max() + _DETOUR * later[0] if len(own) else 0.0
            one_way = far & able[:, column] & (self.arrives[targets.place, column] <= left)
            if fleet.ends[group.row] != HOME and (returns[one_way, column] > left).any():
                group.final, needed = True, left
            group.overrun = min(max(chosen * later[0], needed), left)
            if group.overrun:
                group.end = min(group.end, group.ready + fleet.duty[group.row])
                group.shift = (self.close - group.end) * aligned

    def _model(self) -> Model:
        case, targets, state, today = self.case, self.targets, self.state, self.today
        model, first = self.operation.model, len(case.depots)
        places = np.ix_(*[np.append(np.arange(first), targets.place)] * 2)
        networks = []
        for whole in case.networks:
            time = None if whole.time is None else whole.time[places]
            networks.append(Network(whole.distance[places], time))
            if case.features & named("RISK_PRICES RISK_LIMITS"):
                networks[-1].exposure = whole.exposure[:, places[0], places[1]]
        start = (
            case.calendar.real(self.morning, True) - case.calendar.minutes_to(ClockTime(0))
        ) % DAY
        money = case.settings.max_cost - state.spent
        if money < np.inf:
            later = self.guide.spending[today + 1 :].sum() * self.policy.saving[today]
            money *= (self.guide.spending[today] + 1e-9) / (
                self.guide.spending[today] + later + 1e-9
            )
        settings = replace(
            case.settings, start=str(ClockTime(start)), shortfall=True, shortage="deprivation",
            min_share=0.0, max_cost=max(money, 0.0), max_depots=np.inf, budget=np.inf,
        )  # fmt: skip
        loss, none = Loss(targets.ends, targets.slopes), np.zeros((*targets.demand.shape, 1))
        prices = np.where(self.operation.priced, case.items.shortage_cost, np.nan)
        instance = Instance(
            name=case.name,
            depots=self._depot_table(),
            sites=self._site_table(),
            vehicles=self._vehicle_table(),
            items=replace(case.items, shortage_cost=prices),
            networks=tuple(networks),
            settings=settings,
            inherited_goals=ShortageGoals(Loss(none, none), loss, loss, False),
            stock_arrivals=self.stock if len(self.stock.times) > 1 else None,
        )
        attitude = Uncertainty(model.uncertainty.demand) if model.protection else None
        day = Model(instance, model.objective, attitude)
        roaming = instance.vehicles.reloads_anywhere | (instance.vehicles.depot < 0)
        for target in np.flatnonzero((targets.place < first) & (targets.admits @ roaming)).tolist():
            own_stock = PlanTerm("assign", (target, int(targets.place[target])))
            day.constraints.append(Constraint({own_stock: 1.0}, -np.inf, 0.0))
        return day

    def _window(self, opens: Floats, closes: Floats, day: Any) -> tuple[Floats, Floats]:
        """Minutes from each day's morning. Of a window that passes midnight, the longer part."""
        morning, close = self.horizon.mornings[day], self.horizon.mornings[day + 1]
        wraps = (opens > closes) & (closes >= 0) & (opens < np.inf)
        late = close - opens > closes - morning
        opens, closes = np.where(wraps & ~late, 0, opens), np.where(wraps & late, np.inf, closes)
        return np.clip(opens - morning, 0, close - morning), np.maximum(closes - morning, 0)

    def _depot_table(self) -> Any:
        case, horizon, today = self.case, self.horizon, self.today
        opens, closes = self._window(horizon.opens[today], horizon.closes[today], today)
        shut = (horizon.opens[today] == np.inf) | (horizon.closes[today] < 0)
        if any(group.overrun for group in self.groups):
            closes = np.minimum(closes, self.close - self.morning - 1)
        weight = case.items.weight
        used = self.state.loaded.sum(axis=0) @ weight + self.state.reserves(weight[:, None])[:, 0]
        # Capacity that the aggregate plan uses on later days is kept for them, as stock is.
        left, planned = np.maximum(case.depots.capacity - used, 0), self.guide.loads @ weight
        kept = planned[today + 1 :].sum(axis=0) * self.policy.saving[today]
        share = np.minimum(left / np.maximum(planned[today] + kept, 1e-300), 1) * planned[today]
        return replace(
            case.depots,
            open_cost=np.zeros(len(shut)),
            capacity=np.minimum(np.maximum(left - kept, share) * (1 + 1e-6), left),
            locked_open=np.zeros(len(shut), bool),
            locked_closed=~self.policy.opened | shut,
            stock=self.stock.arrived[-1].copy(),
            opens=opens,
            closes=closes,
        )

    def _site_table(self) -> Any:
        case, horizon, targets, today = self.case, self.horizon, self.targets, self.today
        is_site = targets.place >= len(case.depots)
        site, day = np.maximum(targets.place - len(case.depots), 0), targets.day
        earliest, latest = self._window(horizon.earliest[day, site], horizon.latest[day, site], day)
        earliest, latest = earliest * is_site, np.where(is_site, latest, np.inf)
        # In the subproblem, each later day follows the one before with no idle minutes between.
        pausing = self.rows[self.operation.pauses[self.rows]]
        lengths = self.operation.minutes[today + 1 :, pausing].max(axis=1, initial=0)
        bounds = np.cumsum([0, self.close - self.morning, *lengths])
        begins, ends = bounds[day - today], bounds[day - today + 1]
        earliest = np.where(day > today, begins + np.maximum(earliest, 1), earliest)
        if any(group.overrun for group in self.groups) or (day > today).any():
            latest = np.minimum(begins + latest, ends)
        far_depot = ~is_site & (day > today)
        protection = self.operation.model.protection
        rise = protection.rate[site] * is_site[:, None] if protection else 0
        return replace(
            _taken(case.sites, site),
            demand=targets.demand,
            demand_low=targets.demand,
            demand_high=targets.demand * (1 + rise),
            admits=targets.admits & (earliest <= latest)[:, None],
            service_time=case.sites.service_time[site] * is_site,
            earliest=np.where(far_depot, 0, np.minimum(earliest, latest)),
            latest=np.where(far_depot, np.inf, latest),
            release=np.clip(horizon.release[today, site] - self.morning, 0, DAY) * is_site,
        )

    def _vehicle_table(self) -> Any:
        fleet = _taken(self.case.vehicles, self.rows)

        def column(name: str) -> Any:
            return np.array([getattr(group, name) for group in self.groups])

        overrun, shift = column("overrun"), column("shift") - self.morning
        roams = fleet.reloads_anywhere & (overrun == 0)
        nightly = np.where(roams & (fleet.ends != HOME), DEPOT, HOME)
        paid_days = 1.0 * ~column("on_duty")
        if self.case.settings.max_cost < np.inf:
            paid_days += np.ceil(overrun / self.operation.minutes[:, self.rows].max(axis=0))
        return replace(
            fleet,
            count=column("count").astype(float),
            depot=column("depot"),
            fixed_cost=fleet.fixed_cost * paid_days,
            ready=column("ready") + shift,
            shift=column("end") + overrun + shift,
            duty=np.where(overrun > 0, np.inf, fleet.duty),
            reloads_anywhere=roams,
            ends=np.where(column("final"), fleet.ends, nightly),
            overnight=np.ones(len(fleet), bool),
        )


def _taken(table: AnyTable, rows: Ints) -> AnyTable:
    """Some rows of a table, which may repeat."""
    columns: dict[str, Any] = {}
    for each in fields(table):
        column = getattr(table, each.name)
        if isinstance(column, np.ndarray):
            columns[each.name] = column[rows]
        elif isinstance(column, tuple) and len(column) == len(table):
            columns[each.name] = tuple(column[row] for row in rows.tolist())
    return replace(table, **columns)


def _joined(parts: list[Targets]) -> Targets:
    """All targets, with pieces of no width added to the losses that have fewer."""
    pieces = max(part.ends.shape[-1] for part in parts)

    def padded(array: Floats) -> Floats:
        return np.pad(array, ((0, 0), (0, 0), (0, pieces - array.shape[-1])), "edge")

    alike = (part._replace(ends=padded(part.ends), slopes=padded(part.slopes)) for part in parts)
    return Targets(*map(np.concatenate, zip(*alike)))
