"""One pass over the days. Each day is annealed with the earlier ones fixed."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from emlrp.instance.parts import HOME, Floats
from emlrp.search.state import NONE, VISIT, Array
from emlrp.solvers.ga.annealer import Annealer, AnnealParams
from emlrp.solvers.ga.days.aggregate import AggregatePlan
from emlrp.solvers.ga.days.operation import Operation
from emlrp.solvers.ga.days.policy import Policy
from emlrp.solvers.ga.days.state import State, Trip, Vehicle
from emlrp.solvers.ga.days.subproblem import Group, Subproblem
from emlrp.solvers.ga.individual import Individual
from emlrp.solvers.ga.problem import Problem
from emlrp.solvers.ga.steering import Steering

_TRIAL, _POLISH = 0.1, 0.1  # shares of a day's iterations
_POLISH_HEAT = (0.05, 0.01)


class Effort(NamedTuple):
    iterations: int  # for each day
    heat: tuple[float, float]
    seed: int
    stop: Array  # its first element ends all annealing


def sweep(
    operation: Operation,
    policy: Policy,
    guide: AggregatePlan,
    earlier: list[Trip] | None,
    effort: Effort,
    abandon: Callable[[], bool],
) -> State | None:
    """Plan every day in turn, and return the result, or None if `abandon` says so first.

    The trips of an `earlier` plan start each day's annealing, and say what later days are expected
    to deliver. Without them, a day starts from the day before, and expects the aggregate plan.
    """
    state, rng, first = (
        State(operation, policy),
        np.random.default_rng(effort.seed),
        len(policy.opened),
    )
    expected = guide.delivered.copy() if earlier is None else _deliveries(state, earlier)
    for day in range(operation.horizon.days):
        if abandon():
            return None
        start = [t for t in (earlier or state.trips) if t.day == day - (not earlier)]
        if earlier is not None:
            expected = np.maximum(expected - _deliveries(state, start if earlier else []), 0)
        subproblem = Subproblem(state, guide, expected)
        if subproblem.model is not None:
            initial = _individual(subproblem, start, first)
            _commit(subproblem, _anneal(subproblem, initial, effort, rng))
        state.end_day()
    return state


def _deliveries(state: State, trips: Iterable[Trip]) -> Floats:
    delivered, first = np.zeros(state.promised.shape), len(state.policy.opened)
    for trip in trips:
        for place, day, quantities in zip(trip.places, trip.days, trip.quantities):
            if place >= first:
                delivered[day, place - first] += quantities
    return delivered


def _individual(day: Subproblem, trips: list[Trip], first: int) -> Individual:
    """Put trips on the groups that can make them. The kernel drops what no longer fits."""
    assert day.model is not None
    case, targets, mornings = day.model.instance, day.targets, day.horizon.mornings
    index: dict[tuple[int, int], list[int]] = {}
    for target, (place, when) in enumerate(zip(targets.place.tolist(), targets.day.tolist())):
        index.setdefault((place, when - day.today if place >= first else 0), []).append(target)
    by_vehicle: dict[Vehicle, list[Trip]] = {}
    for trip in trips:
        by_vehicle.setdefault(trip.vehicle, []).append(trip)
    left, rows, amounts = [group.count for group in day.groups], list[tuple](), []
    periods = [case.trip_periods(kind)[:-1] for kind in range(len(left))]
    for vehicle, own in enumerate(sorted(by_vehicle.values(), key=lambda own: own[0].departure)):
        leaves = own[0].departure - mornings[own[0].day] + day.morning
        fitting = [
            (group.ready > leaves, group.depot < 0, abs(leaves - group.ready), kind)
            for kind, group in enumerate(day.groups)
            if left[kind] and group.row == own[0].vehicle.row and group.depot in (-1, own[0].depot)
        ]
        if not fitting:
            continue
        left[kind := min(fitting)[-1]] -= 1
        for trip in own:
            leaves = (trip.departure - mornings[trip.day] + day.groups[kind].shift) * (1 + 1e-12)
            loads = max(leaves - case.depots.load_time[trip.depot], 0)
            wave = np.searchsorted(case.stock_times, loads, "right") - 1
            labels = len(rows), vehicle, kind, trip.depot, NONE, wave
            period = np.searchsorted(periods[kind], leaves, "right") - 1
            for place, when, quantities in zip(trip.places, trip.days, trip.quantities):
                if found := index.get((place, when - trip.day if place >= first else 0)):
                    found.append(found.pop(0))
                    rows.append((leaves, found[-1], *labels, period))
                    amounts.append(quantities)
    opened = ~case.depots.locked_closed
    return Individual(opened, np.array(rows, VISIT), np.reshape(amounts, (-1, len(case.items))))


def _anneal(
    day: Subproblem, initial: Individual, effort: Effort, rng: np.random.Generator
) -> Individual:
    """Anneal the shortage if vehicles are too few for it, and otherwise the objective."""
    assert day.model is not None
    problem, objective = Problem(day.model), day.model.objective
    annealer, steering = Annealer(problem, effort.stop), Steering(problem, rng)

    def run(
        plan: Individual, share: float, heat: tuple[float, float], **settings: object
    ) -> Individual:
        seed, iterations = int(rng.integers(2**63)), int(share * effort.iterations)
        params = AnnealParams(replace(plan, prices=None), iterations, *heat, seed, **settings)  # type: ignore[arg-type]
        return annealer.run(params)[0]

    ample = steering.at_first(objective, initial.opened)
    found = [run(initial, 0, effort.heat, **ample, pressure=1e4)]
    if steering.excess(found[0]) < 0.02:
        found.append(run(found[0], _TRIAL, effort.heat, **ample))
    if not steering.excess(found[-1]):
        found.append(run(found[-1], 1 - _TRIAL, effort.heat, **ample))
    else:
        steering.scarce = True
        found.append(
            run(initial, 1 - _POLISH, effort.heat, **steering.at_first(objective, initial.opened))
        )
        best = max(found, key=lambda plan: plan.fitness)
        found.append(
            run(best, _POLISH, _POLISH_HEAT, **steering.holding(objective, best), pressure=100.0)
        )
    # The day's own fair shares are not those of the operation, so they do not count.
    return min(found, key=lambda plan: (*plan.fitness.values[:3], *plan.fitness.values[4:]))


def _commit(day: Subproblem, found: Individual) -> None:
    """Enter a day's trips. Those that stop on a later day come last, and are cut to fit."""
    state, case, pending = day.state, day.case, []
    amounts = np.where(case.items.whole, found.amounts.round(), found.amounts)
    labels = found.visits[["vehicle", "kind", "trip", "depot", "end", "departure"]].tolist()
    rows = zip(labels, found.visits["site"].tolist(), amounts)
    for (_, kind), visits in groupby(rows, key=lambda row: row[0][:2]):
        group, vehicle, waiting = day.groups[kind], None, list[Trip]()
        for (*_, depot, end, leaves), stops in groupby(visits, key=lambda row: row[0]):
            _, targets, quantities = zip(*stops)
            places = day.targets.place[list(targets)].tolist()
            vehicle = vehicle or _vehicle(day, group, depot)
            stays = end == NONE and group.final and case.vehicles.ends[group.row] != HOME
            end = end if end != NONE else places[-1] if stays else depot
            leaves = max(leaves, _to_arrive_later(day, kind, depot, targets))
            departure = max(leaves - group.shift + day.morning, group.ready)
            trip = Trip(vehicle, day.today, depot, departure, places, np.array(quantities), end)
            trip.days, _, back_day, back = state.timed(trip)
            today = max(trip.days) == day.targets.day[list(targets)].max() == day.today
            free = not waiting and vehicle.day <= day.today
            if free and today and back_day >= 0 and depot not in places:
                state.add(trip, back_day, back)
            else:
                waiting.append(trip)
        pending.append((group, vehicle, waiting))
    for group, vehicle, waiting in pending:
        for trip in waiting:
            _cut_to_fit(state, trip)
        if vehicle and group.final and case.vehicles.ends[group.row] != HOME:
            vehicle.day = day.horizon.days


def _to_arrive_later(day: Subproblem, kind: int, depot: int, targets: tuple[int, ...]) -> float:
    """The departure from which a trip reaches its first target of a later day without waiting."""
    assert day.model is not None
    case, group, minutes, place = day.model.instance, day.groups[kind], 0.0, depot
    for target in targets:
        minutes += case.time(kind, place, place := len(case.depots) + target)
        if day.targets.day[target] > day.today:
            last = group.end + group.shift - day.morning - 1
            return float(min(case.sites.earliest[target] - minutes, last))
        minutes += case.sites.service_time[target]
    return 0.0


def _vehicle(day: Subproblem, group: Group, depot: int) -> Vehicle:
    """Take a vehicle of a group, if possible one that has worked before."""
    state = day.state
    if group.vehicles:
        return group.vehicles.pop(0)
    if day.case.vehicles.count[group.row] == np.inf:
        for vehicle in state.vehicles:
            idle = vehicle.day < day.today and vehicle not in day.taken
            if idle and (vehicle.row, vehicle.depot) == (group.row, depot):
                day.taken.add(vehicle)
                return vehicle
    based = group.depot >= 0 and state.unused[group.row, group.depot] > 0
    day.taken.add(vehicle := state.new_vehicle(group.row, depot, group.depot if based else -1))
    return vehicle


def _cut_to_fit(state: State, trip: Trip) -> None:
    """Lower a trip's quantities to what its stops may take on their days, and enter it."""
    operation, case = state.operation, state.operation.case
    first, least = len(case.depots), case.settings.min_drop
    if trip.vehicle.day > state.today:
        return
    while trip.places:
        trip.days, in_time, back_day, back = state.timed(trip)
        quantities = trip.quantities * np.c_[in_time]
        for stop, (place, day) in enumerate(zip(trip.places, trip.days)):
            if place == trip.depot or place in trip.places[:stop]:
                quantities[stop] = 0
            elif place >= first:
                site = np.array([place - first])
                room = operation.room(state.today, state.needs, state.promised, day, site)[0]
                quantities[stop] = np.minimum(quantities[stop], room)
                due = room - operation.horizon.coverable[day, place - first]
                whole_need = (quantities[stop] >= (due if (due > 0).any() else room)).all()
                second = state.promised[day, site].any()
                small = quantities[stop] @ case.items.weight < least and (second or not whole_need)
                quantities[stop] *= not (small or (second and not case.settings.split_deliveries))
        quantities[-1] *= back_day >= 0
        if (quantities == trip.quantities).all():
            state.add(trip, back_day, back)
            return
        kept, stays = quantities.any(axis=1), trip.end >= first
        trip.places = [place for place, keep in zip(trip.places, kept) if keep]
        trip.quantities = quantities[kept]
        trip.end = trip.places[-1] if stays and trip.places else trip.end
