"""Lists the routes of a vehicle row over several days, by labelling.

A stop is a place on a day. A vehicle waits only at its depot and for a window, so the days of its
stops follow from its departure. It could also pass time by stopping again and again, or by
unloading. Such trips are not listed one by one. Inexact routes stand for them: each costs no more,
ends no later and may make the same deliveries, so that a program with them is a relaxation.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from emlrp.instance.parts import ANYWHERE, HOME, Floats
from emlrp.model.days.clock import RowClock, loading_periods
from emlrp.model.depot_fleet import SLACK, consumption
from emlrp.model.scope import Scope, TooLarge
from emlrp.model.trip_graph import NOWHERE
from emlrp.tolerances import ROUNDING

Call = tuple[int, int]  # a place, with depots first, and a day
_MOST_LABELS = 20_000  # for one vehicle row


class DatedRoute(NamedTuple):
    """A trip without its quantities. Minutes are those of `RowClock`, and leave out unloading."""

    depot: int
    period: int  # the position in `loading_periods` of the stock that it draws on
    day: int
    back_day: int
    end: int  # a depot, or NOWHERE
    stops: tuple[Call, ...]
    optional: tuple[Call, ...]  # further stops that an inexact route may make at no cost
    exact: bool
    cost: float
    minutes: float  # from loading to return, with no waiting
    first_loading: float
    last_loading: float
    departure: float  # the earliest that puts each stop on its day
    back: float  # the earliest
    # A departure precedes its day's close, and a stop follows its morning, by a margin above 0.
    loading_margin: float  # which that takes off `last_loading`
    back_margin: float  # and adds to `back`
    slack: float  # the most unloading that leaves each stop on its day and within its window


class _Label(NamedTuple):
    """A partial route. Service at its last stop starts at max(departure + elapsed, waited)."""

    depot: int
    period: int
    day: int
    first_loading: float
    due: float  # the latest return
    first: float  # the departure lies from `first` to `last`, and is later than `after`
    last: float
    after: float = -math.inf
    stops: tuple[Call, ...] = ()
    cost: float = 0.0
    consumed: tuple[float, ...] = ()
    elapsed: float = 0.0
    waited: float = -math.inf
    slack: float = math.inf
    exact: bool = True

    @property
    def at(self) -> Call:
        return self.stops[-1] if self.stops else (self.depot, self.day)

    @property
    def repeats(self) -> bool:
        return self.at in self.stops[:-1]

    @property
    def soonest(self) -> float:
        return max(max(self.first, self.after) + self.elapsed, self.waited)


def most_receivable(scope: Scope) -> Floats:
    """Return day x site x item: the most that a site could take that day."""
    horizon = scope.instance.horizon
    assert horizon is not None
    return horizon.daily + horizon.waiting.cumsum(axis=0) + horizon.coverable


class RowRoutes:
    """The routes of one vehicle row.

    A route makes each stop once, but the last stop of a day may repeat an earlier one, since the
    night has to fall on the leg that follows it.

    Attributes:
        routes: Those that no other dominates.
        fits: By item, the most that one trip can carry.
        caveat: Why some trip of the case has no route that stands for it, if so.
    """

    def __init__(self, scope: Scope, row: int) -> None:
        self.scope, self.row, case = scope, row, scope.instance
        self.case, self.clock, fleet, items = case, RowClock(case, row), case.vehicles, case.items
        self.depots, days = len(case.depots), len(self.clock.length)
        self.usable = np.flatnonzero(~case.depots.locked_closed).tolist()
        self.roams = bool(fleet.reloads_anywhere[row] and len(self.usable) > 1)
        self.origins = self.usable if self.roams else np.flatnonzero(case.bases[row]).tolist()
        self.room = np.array([fleet.capacity[row], fleet.volume[row]])
        self.unit = np.column_stack([items.weight, items.volume * ~items.collected])
        endless = np.full(self.unit.shape, np.inf)
        fits = np.divide(self.room, self.unit, out=endless, where=self.unit > 0).min(axis=1)
        fits = np.where(items.whole, np.floor(fits * SLACK), fits)
        self.fits = np.where(fleet.carries[row], fits, 0)
        units, brought = (
            np.where(items.whole | (self.fits == 0), self.fits, np.inf),
            ~items.collected,
        )
        lightest = items.weight[brought & (units > 0)].min(initial=np.inf)
        by_weight = np.floor(self.room[0] * SLACK / lightest) if 0 < lightest < np.inf else np.inf
        by_weight = by_weight if np.isfinite(units[brought]).all() else np.inf
        self.most_stops = min(units[brought].sum(), by_weight) + units[~brought].sum()
        self.pace = 60 / fleet.unload_rate[row]
        self.unloading = self.pace and self.pace * self.room[0] * (1 + items.collected.any())
        # A transfer is of use where stock is limited, before the last day, or to change depots.
        limited = np.isfinite(case.depots.stock[:, brought]).any(axis=1)
        useful = (limited & (np.arange(days) < days - 1)[:, None]) | self.roams
        needs = (most_receivable(scope) * (self.fits > 0)).any(axis=2) & case.sites.admits[:, row]
        self.visited = np.hstack([useful & ~case.depots.locked_closed, needs])  # day x place
        self.service = np.append(np.zeros(self.depots), case.sites.service_time).tolist()
        self._read_legs()
        self.routes = self._undominated(self._enumerate())

    def _read_legs(self) -> None:
        case, row, priced = self.case, self.row, self.case.in_money
        places = np.union1d(self.usable, np.flatnonzero(self.visited.any(axis=0))).astype(int)
        every = np.arange(len(self.service))
        pairs = every[:, None], every
        distance, time = priced.distance(row, *pairs), priced.time(row, *pairs)
        way = np.isfinite(distance) & np.isfinite(time)
        cost = np.where(way, distance, 0) * priced.vehicles.cost_per_km[row]
        cost, time = np.where(way, cost, np.inf), np.where(way, time, np.inf)
        consumed = consumption(case, row, *pairs)
        self.cost, self.time, self.consumed = cost.tolist(), time.tolist(), consumed.tolist()
        limits, ranges = case.trip_limits, case.vehicles.range
        limits = np.zeros(0) if limits is None else limits[np.isfinite(limits)]
        limits = np.append(limits, ranges[row]) if np.isfinite(ranges).any() else limits
        self.limits = (limits * (1 + ROUNDING / 2)).tolist()
        among = np.ix_(places, places)
        moving = way[among] & (time[among] > 0)
        self.rate = float(min((cost[among][moving] / time[among][moving]).tolist(), default=0))
        self.longest_step = time[among][moving].max(initial=0) + max(self.service)
        measures = [cost, time, *np.moveaxis(consumed, -1, 0)]
        self.caveat = None
        if self.clock.omits_nights:
            self.caveat = "the program leaves out overnight trips that pause when a duty ends"
        driven = self.visited[:, places].sum(axis=0) > 0  # legs between two other depots are not
        for legs in (measure[among] for measure in measures):
            shortest = (legs[:, :, None] + legs).min(axis=1, initial=np.inf)
            if (legs > shortest * (1 + 1e-9))[driven[:, None] | driven].any():
                self.caveat = "some legs are shorter by way of another place"

    def _enumerate(self) -> Iterator[DatedRoute]:
        labels, count = list(self._first_labels()), 0
        while labels:
            longer: list[_Label] = []
            for label in labels:
                longer += self._extensions(label)
                if count + len(longer) > _MOST_LABELS or (label.stops and self.scope.must_stop()):
                    if not label.stops:
                        raise TooLarge
                    self.caveat = f"the program leaves out trips of over {len(label.stops)} stops"
                    return
            count, labels = count + len(longer), []
            for label in longer:
                if not label.exact and label.at[1] > label.day + 1:
                    yield from self._finished(label, open_ended=True)
                    continue
                labels.append(label)
                yield from () if label.repeats else self._finished(label)

    def _first_labels(self) -> Iterator[_Label]:
        case, clock, times = self.case, self.clock, loading_periods(self.case)
        stock = case.stock_by_time[np.searchsorted(case.stock_times, times, "right") - 1]
        for period, day in enumerate(clock.horizon.day_of(times).tolist()):
            if day >= len(clock.length) or not clock.length[day]:
                continue
            morning, close = clock.mornings[day : day + 2].tolist()
            is_morning = times[period] <= clock.horizon.mornings[day]
            arrives = morning + (0 if is_morning else float(times[period] - clock.begins[day]))
            for depot in self.origins:
                load_time = float(case.depots.load_time[depot])
                loading = max(morning, arrives, float(clock.opens[day, depot]))
                more = is_morning or (stock[period, depot] > stock[period - 1, depot]).any()
                if more and loading + load_time <= clock.closes[day, depot] * SLACK:
                    for begin, end in clock.flight_periods(day):
                        first, none = max(loading + load_time, begin), (0.0,) * len(self.limits)
                        yield _Label(depot, period, day, loading, end, first, close, consumed=none)

    def _extensions(self, label: _Label) -> Iterator[_Label]:
        if len(label.stops) >= self.most_stops:
            return
        for day in range(label.at[1] + label.repeats, self.clock.last_day[label.day] + 1):
            for place in np.flatnonzero(self.visited[day]).tolist():
                again = (place, day) in label.stops
                if place == label.depot or (place, day) == label.at:
                    continue
                if again and not (self._may_repeat(place) and day < self.clock.last_day[day]):
                    continue
                if longer := self._stopping(label, place, day):
                    yield longer

    def _may_repeat(self, place: int) -> bool:
        return place < self.depots or self.case.settings.split_deliveries

    def _driving(self, label: _Label, place: int) -> _Label | None:
        """Return the label after its last stop's service and the leg to a place."""
        here = label.at[0]
        step = self.service[here] + self.time[here][place]
        consumed = tuple(a + b for a, b in zip(label.consumed, self.consumed[here][place]))
        if step == math.inf or any(used > most for used, most in zip(consumed, self.limits)):
            return None
        return label._replace(
            cost=label.cost + self.cost[here][place],
            consumed=consumed,
            elapsed=label.elapsed + step,
            waited=label.waited + step,
        )

    def _stopping(self, label: _Label, place: int, day: int) -> _Label | None:
        """Return the label with one more stop, or None if no trip makes that stop next."""
        clock, new = self.clock, self._driving(label, place)
        if new is None:
            return None
        night = float(clock.arrives_after[day, place])
        if day > label.at[1] and night >= max(new.waited, clock.mornings[label.at[1] + 1]):
            early = night - max(new.last + new.elapsed, new.waited)
            if early < -ROUNDING * night:
                new = new._replace(after=max(new.after, night - new.elapsed))
            elif (detour := self._cost_of_passing_time(label, place, day, early)) < math.inf:
                new = new._replace(cost=new.cost + detour, waited=night, exact=False)
            else:
                return None
        new = new._replace(
            stops=(*label.stops, (place, day)),
            first=max(new.first, float(clock.release[label.day, place])),
            waited=max(new.waited, float(clock.earliest[day, place])),
        )
        return self._by(new, min(float(clock.latest[day, place]), new.due))

    @staticmethod
    def _by(label: _Label, deadline: float) -> _Label | None:
        """Return the label if it can be at its last place by a deadline."""
        last, noise = min(label.last, deadline - label.elapsed), ROUNDING * abs(deadline) / 2
        if deadline < 0 or label.first > last + noise or label.waited > deadline + noise:
            return None
        if label.after >= last - noise:
            return None
        return label._replace(last=last, slack=min(label.slack, deadline - label.waited))

    def _cost_of_passing_time(self, label: _Label, place: int, day: int, minutes: float) -> float:
        """Return a lower bound on the further cost of reaching a place over `minutes` later."""
        here, today = label.at
        further = self.most_stops - len(label.stops) - 1
        if minutes >= self.unloading + (
            further and self.longest_step and further * self.longest_step
        ):
            return math.inf
        close = self.clock.latest[today, here] if label.stops else self.clock.mornings[today + 1]
        latest = close + self.service[here] + self.time[here][place] + self.unloading
        days = [each for _, each in label.stops]
        repeats = any(
            self._may_repeat(stop) and (self.service[stop] or days.count(each) > 1)
            for stop, each in label.stops
        )
        passes_night = label.stops and latest > self.clock.arrives_after[day, place]
        if passes_night and (repeats or minutes < self.unloading):
            return 0.0
        unlisted = (d for d in self.usable if d != label.depot and not self.visited[day, d])
        detours = (self.cost[here][d] + self.cost[d][place] for d in unlisted)
        return max(min(detours, default=math.inf) - self.cost[here][place], 0)

    def _finished(self, label: _Label, open_ended: bool = False) -> Iterator[DatedRoute]:
        """Yield the routes that end after a label. If `open_ended`, any later stop is optional."""
        clock, (here, today) = self.clock, label.at
        rule, load_time = self.case.vehicles.ends[self.row], self.case.depots.load_time[label.depot]
        ends = [label.depot] if rule == HOME and not self.roams else self.usable
        for end in [*ends, *[NOWHERE] * int(rule == ANYWHERE)]:
            home = self._driving(label, here if end == NOWHERE else end)
            for day in range(today, clock.last_day[label.day] + 1) if home else ():
                assert home is not None
                morning, close = clock.mornings[day : day + 2].tolist()
                latest = max(home.last + home.elapsed, home.waited) + self.unloading
                done = self._by(home, min(close, home.due))
                if not done or (day > today and latest <= morning and not open_ended):
                    continue
                first, overnight = max(done.first, done.after), day > label.day
                if overnight and first >= clock.mornings[label.day + 1]:
                    continue
                margin = min(1.0, max(done.last - first, 0) / 3) * overnight
                departure = max(done.first, done.after + margin)
                back = max(done.soonest, morning) if open_ended else done.soonest
                loaded = min(done.last, clock.closes[label.day, label.depot])
                yield DatedRoute(
                    label.depot, label.period, label.day, day, end, label.stops,
                    self._later_stops(label, day) if open_ended else (), label.exact,
                    done.cost if done.exact else max(done.cost, self._least_cost(back - done.last)),
                    load_time + done.elapsed, label.first_loading, loaded - load_time,
                    departure, back, max(loaded - clock.mornings[label.day + 1] + margin, 0),
                    max(departure + done.elapsed - back, 0),
                    max(min(done.slack, done.last - departure), 0),
                )  # fmt: skip

    def _later_stops(self, label: _Label, last_day: int) -> tuple[Call, ...]:
        here, today = label.at
        arrival = label.soonest + np.array(self.time[here])
        possible = self.visited & (arrival <= self.clock.latest * SLACK)
        calls = ((place, day) for day, place in np.argwhere(possible).tolist())
        return tuple(
            (place, day)
            for place, day in calls
            if today <= day <= last_day and place != label.depot and (place, day) != label.at
        )

    def _least_cost(self, minutes: float) -> float:
        """Return a lower bound on the cost of any trip that lasts so long."""
        stops, clock = self.most_stops, self.clock
        if (clock.earliest > clock.mornings[:-1, None])[:, self.depots :].any():
            return 0.0
        if not self.case.settings.split_deliveries:
            stops = min(stops, self.visited.sum())
        standing = self.unloading + (max(self.service) and max(self.service) * stops)
        return self.rate * max(minutes - standing, 0)

    def _undominated(self, routes: Iterator[DatedRoute]) -> list[DatedRoute]:
        """Keep the best routes through each set of stops. With pickups, their order counts."""
        alike, ordered = defaultdict(list), self.case.items.collected.any()
        for route in routes:
            stops = route.stops if ordered else frozenset(route.stops)
            figures = (
                not route.exact, route.cost, len(route.stops), route.minutes, route.back,
                -route.last_loading, -route.slack * bool(self.pace),
            )  # fmt: skip
            alike[*route[:5], stops, route.optional].append((np.round(figures, 9).tolist(), route))
        kept = []
        for group in alike.values():
            best: list[list[float]] = []
            for own, route in sorted(group):
                if not any(all(a <= b for a, b in zip(other, own)) for other in best):
                    best.append(own)
                    kept.append(route)
        return kept
