"""The trips of one vehicle over several days, or of a pool of vehicles that are alike.

Each day has slots for trips that end that day, and then one slot for each later day on which a trip
could end. Every row is linear in the number of vehicles, so a pool's rows are the sums of theirs.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from emlrp.instance.parts import HOME, Floats, Ints
from emlrp.model.days.routes import DatedRoute, RowRoutes, most_receivable
from emlrp.model.supply import TOKEN
from emlrp.model.trip_graph import NOWHERE
from emlrp.program.builder import Builder
from emlrp.program.expression import Linear


class Pool(NamedTuple):
    """Vehicles of one row that share their variables."""

    row: RowRoutes
    routes: Sequence[DatedRoute]
    size: float  # the most vehicles
    slots: int  # for a day's trips, one in each; 0 puts them all in one, in no order

    @property
    def stops(self) -> int:
        """The number of stops that have quantities."""
        return sum(
            (len(r.stops) + len(r.optional)) * (max(self.slots, 1) if r.day == r.back_day else 1)
            for r in self.routes
        )


class Trip(NamedTuple):
    """A trip of a solution."""

    route: DatedRoute
    loads: Floats  # stop x item
    departure: float  # in working minutes


class Vehicles:
    """The variables of a pool. A choice is a route in a slot.

    Attributes:
        trips: By choice, how many are made.
        quantity: What they deliver or collect. `choice`, `place`, `day` and `item` describe each.
        works: By day, how many vehicles work.
        number: How many vehicles there are.
        cost: Of their days, travel and hire.
    """

    def __init__(self, builder: Builder, pool: Pool, exact: bool, whole_loads: bool) -> None:
        """With `exact`, every solution can be driven. Otherwise every plan has a solution."""
        self.builder, self.pool, self.exact, self.row = builder, pool, exact, pool.row
        self.case, self.clock = self.row.case, self.row.clock
        self.days, fleet, row = len(self.clock.length), self.case.vehicles, self.row.row
        nights = {(r.day, r.back_day) for r in pool.routes if r.back_day > r.day}
        slots = sorted([*nights, *[(day, day) for day in range(self.days)] * max(pool.slots, 1)])
        self.leaves, self.returns = np.array(slots).T
        self.overnight = self.returns > self.leaves
        self.single = self.overnight | (pool.slots > 0)  # by slot: one trip for each vehicle
        dates = np.array([(r.day, r.back_day) for r in pool.routes])
        self.slot, route = np.nonzero((np.array(slots)[:, None] == dates).all(axis=2))
        self.routes = [pool.routes[k] for k in route.tolist()]
        with np.errstate(divide="ignore"):
            each = self.clock.length[self.leaves[self.slot]] * (1 + 1e-9) / self.of("minutes")
        each = np.where(self.single[self.slot], 1, np.minimum(np.floor(each), fleet.trips[row]))
        self.most = np.maximum(each, 1) * pool.size
        self.trips = builder.variables("trips", len(route), 0, self.most)
        self.made = self.by_slot(1.0)
        self.works = builder.variables("works", self.days, 0, pool.size)
        self.number = self._positions()
        builder.at_most("works", self.works, self.number[np.zeros(self.days, int)])
        self._quantities(whole_loads)
        self._capacities()
        on_duty = self._times()
        self.cost = self.trips.sum(self.of("cost")) + self.works.sum(fleet.fixed_cost[row])
        self.cost += on_duty.sum(fleet.cost_per_hour[row] / 60)

    def of(self, field: str) -> np.ndarray:
        """Return a field of each choice's route."""
        return np.array([getattr(route, field) for route in self.routes])

    def by_slot(self, weight: Floats | float) -> Linear:
        """Return the sum of weight * trips in each slot."""
        return (self.trips * weight).group(self.slot, len(self.leaves))

    def _positions(self) -> Linear:
        """A trip loads where a vehicle is, which ends as `ends` says. Returns their number."""
        builder, size, depots = self.builder, self.pool.size, len(self.case.depots)
        origin, end, slots = self.of("depot"), self.of("end"), len(self.leaves)
        homes = self.case.bases[self.row.row] & np.isin(np.arange(depots), origin)
        home = builder.variables("home", depots, 0, np.where(homes, size, 0))
        builder.at_most("size", home.sum(), size)
        if (origin == end).all() and not self.row.roams:
            return home.sum()

        def at(depot: Ints, counted: np.ndarray) -> Linear:
            return self.trips.group(
                np.where(counted, self.slot * depots + depot, -1), slots * depots
            )

        moves = origin != end
        arriving, loading = at(end, moves & (end != NOWHERE)), at(origin, origin >= 0)
        change = arriving - at(origin, moves)
        after = change.mix(np.kron(np.tri(slots), np.eye(depots)))
        after += home[np.tile(np.arange(depots), slots)]
        single, before = np.repeat(self.single, depots), after - change
        builder.at_most("loads_where_it_is", loading[single], before[single])
        builder.at_least("is_somewhere", after[~single], 0)
        most = np.zeros(slots)
        np.maximum.at(most, self.slot, self.most)
        most = np.repeat(most, depots)
        bounded = ~single & np.isfinite(most)
        builder.at_most("is_there", loading[bounded], (before + arriving)[bounded] * most[bounded])
        if self.case.vehicles.ends[self.row.row] == HOME:
            builder.equal("returns", after[np.arange(len(after) - depots, len(after))], home)
        return home.sum()

    def _quantities(self, whole_loads: bool) -> None:
        """quantity <= (what fits and what the place can take) * trips, and each stop has some."""
        builder, items, depots = self.builder, self.case.items, len(self.case.depots)
        choice, self.position, place, day = np.array(
            [
                (choice, position, *call)
                for choice, route in enumerate(self.routes)
                for position, call in enumerate(route.stops + route.optional)
            ]
        ).T
        self.is_listed = (
            self.position < np.array([len(route.stops) for route in self.routes])[choice]
        )
        self.stops, self.stop_place, self.stop_day = self.trips[choice], place, day
        self.stop_choice, everything = choice, max(self.case.sites.demand.sum(), 1)
        transfers = np.broadcast_to(everything * ~items.collected, (self.days, depots, len(items)))
        takes = np.concatenate([transfers, most_receivable(self.row.scope)], axis=1)[day, place]
        takes = takes * ~(items.collected & (self.of("end") == NOWHERE)[choice, None])
        self.stop, self.item = np.nonzero(takes * (self.row.fits > 0))
        self.choice, self.place, self.day = (part[self.stop] for part in (choice, place, day))
        self.takes, fits = takes[self.stop, self.item], self.row.fits[self.item]
        is_transfer, whole = self.place < depots, items.whole[self.item]
        most = np.where(is_transfer & np.isfinite(fits), fits, np.minimum(fits, self.takes))
        self.quantity = builder.variables("quantity", len(most), 0, np.inf, whole & whole_loads)
        builder.at_most("stop_is_made", self.quantity, self.trips[self.choice] * most)
        if self.exact or whole.all():
            tokens = self.quantity * np.where(whole, 1, 1 / (TOKEN * np.minimum(most, self.takes)))
            delivers = tokens.group(self.stop, len(choice))
            builder.at_least("stop_delivers", delivers[self.is_listed], self.stops[self.is_listed])
        unbounded = np.flatnonzero(np.isinf(self.most[self.choice]) | ~is_transfer)
        leaves = self.of("day")[self.choice]
        self.only_if("vehicle_works", unbounded, leaves, self.works)

    def only_if(self, name: str, members: Ints, key: Ints, allowed: Linear) -> None:
        """Of some quantities: those with one key, stop and item <= takes * allowed[key]."""
        lines = np.column_stack([key, self.place, self.day, self.item])[members]
        lines, first, line = np.unique(lines, axis=0, return_index=True, return_inverse=True)
        sums = self.quantity[members].group(line, len(lines))
        self.builder.at_most(name, sums, allowed[lines[:, 0]] * self.takes[members[first]])

    def _capacities(self) -> None:
        """The load fits when a trip leaves, and so does what it has collected after each stop."""
        builder, row, choices = self.builder, self.row, len(self.trips)
        collected = self.case.items.collected[self.item]

        def total(size: Floats) -> Linear:
            return (self.quantity * size).group(self.choice, choices)

        for name, unit, room in zip(("capacity", "volume"), row.unit.T, row.room):
            if room < np.inf:
                builder.at_most(name, total(unit[self.item] * ~collected), self.trips * room)
        for item in np.flatnonzero(np.isfinite(row.fits) & self.case.items.whole):
            fits = self.trips * row.fits[item]
            builder.at_most(f"whole_units_{item + 1}", total(1.0 * (self.item == item)), fits)
        if not collected.any() or row.room[0] == np.inf:
            return
        weight, position = row.unit[self.item, 0], self.position[self.stop]
        builder.at_most("collected", total(weight * collected), self.trips * row.room[0])
        if self.exact or not self.case.settings.split_deliveries:
            listed = self.is_listed[self.stop]
            for stop in range(position.max()):
                on_board = np.where(
                    collected, listed & (position <= stop), listed & (position > stop)
                )
                builder.at_most(
                    f"peak_{stop + 1}", total(weight * on_board), self.trips * row.room[0]
                )

    def _times(self) -> Linear:
        """Slots follow each other within a day's minutes. Returns each day's minutes on duty.

        `start` counts from the morning of the day of loading, and `end` from that of the return.
        """
        builder, works, made, night = self.builder, self.works, self.made, self.overnight
        length, mornings, days = (
            self.clock.length,
            self.clock.mornings,
            np.arange(self.days)[:, None],
        )
        fleet, row, slots = self.case.vehicles, self.row.row, len(self.leaves)
        start, end = (builder.variables(name, slots, 0, np.inf, False) for name in ("start", "end"))
        first, last = (builder.variables(n, self.days, 0, np.inf, False) for n in ("first", "last"))
        self.start, morning = start, mornings[self.of("day")]
        last_morning, exact = mornings[self.of("back_day")], self.exact
        unloading = self.quantity * (self.row.unit[self.item, 0] * self.row.pace)
        unloading = unloading.group(self.slot[self.choice], slots)
        busy = self.by_slot(self.of("minutes") + morning - last_morning) + unloading
        builder.at_least("trip_length", end, start + busy)
        opens = self.by_slot(self.of("first_loading") - morning)
        closes = self.by_slot(self.of("last_loading") - self.of("loading_margin") * exact - morning)
        closes += (works[self.leaves] - made) * (length[self.leaves] * ~night)
        soonest = self.by_slot(self.of("back") + self.of("back_margin") * exact - last_morning)
        if exact and self.row.pace:
            builder.at_most("unloading", unloading, self.by_slot(self.of("slack")))
            closes, soonest = closes - unloading, soonest + unloading
        builder.at_least("depot_opens", start[self.single], opens[self.single])
        builder.at_most("in_time", start[self.single], closes[self.single])
        builder.at_least("windows", end[self.single], soonest[self.single])

        came = made.mix((self.leaves < days) & (days <= self.returns))
        stays_out = made.mix((self.leaves <= days) & (days < self.returns))
        free = works - made.mix((self.leaves < days) & (days < self.returns))
        by_day = np.flatnonzero(~night).reshape(self.days, -1)
        earlier, later = by_day[:, :-1].ravel(), by_day[:, 1:].ravel()
        builder.at_least("follows", start[later], end[earlier])
        builder.at_most("slot_order", made[later], made[earlier])
        returned = end.group(np.where(night, self.returns, -1), self.days)
        builder.at_least("follows_the_night", start[by_day[:, 0]], returned)
        builder.at_most("first_loading", first, start[by_day[:, 0]])
        builder.at_most("works_from_the_morning", first, (works - came) * length)
        leaving = start.group(np.where(night, self.leaves, -1), self.days)
        builder.at_least("last_return", last, end[by_day[:, -1]] + stays_out * length - leaving)
        builder.at_least("works_to_the_close", last, stays_out * length)
        builder.at_most("day_length", last, works * length)
        builder.at_most("one_trip", made[self.single], free[self.leaves[self.single]])
        if fleet.trips[row] < np.inf:
            builder.at_most(
                "trips_each", made.group(self.leaves, self.days), free * fleet.trips[row]
            )
        if fleet.duty[row] < length.max():
            builder.at_most("duty", last - first, works * fleet.duty[row])
        return last - first

    def decode(self, values: Floats) -> Iterator[Trip]:
        """Yield the trips of one vehicle in a solution of an exact program, in order."""
        clock, fleet, row = self.clock, self.case.vehicles, self.row.row
        made = np.flatnonzero(self.trips.value(values) > 0.5)
        loads = np.zeros((len(self.stops), len(self.case.items)))
        loads[self.stop, self.item] = self.quantity.value(values)
        nights = [(self.routes[k].day, self.routes[k].back_day) for k in made]
        nights = [(day, back) for day, back in nights if back > day]
        # A duty that is shorter than its day ends at the close, unless it began on the road.
        late = {day for day, _ in nights} - {back for _, back in nights}
        timed = fleet.cost_per_hour[row] or fleet.duty[row] < clock.span.max()
        for choice, start in zip(made, self.start.value(values)[self.slot[made]]):
            route = self.routes[choice]
            day, loaded = route.day, start + self.case.depots.load_time[route.depot]
            departure = max(route.departure, (clock.mornings[day] + loaded) * bool(timed))
            departure += (clock.span - clock.length)[day] * (day in late)
            yield Trip(route, loads[self.stop_choice == choice], clock.working(day, departure))
