"""Crossover and mutation of depots and routes. The kernel repairs what they leave unserved."""

import numpy as np

from emlrp.search.state import Array
from emlrp.solvers.ga.depot_estimate import DepotSetEstimator
from emlrp.solvers.ga.individual import Individual
from emlrp.solvers.ga.problem import Problem

FLEET_CHANCES = (0.4, 0.2, 0.4)  # of grafting a kind, a depot, or one kind at one depot
REGION = 100  # the most sites that one crossover takes from the second parent


def cross(
    estimator: DepotSetEstimator, rng: np.random.Generator, child: Individual, donor: Individual
) -> None:
    """Graft the donor's trips around a random site onto the child, with their depots."""
    problem = estimator.problem
    if not len(donor.visits) or not len(child.visits):
        return
    near = problem.travel.neighbours[rng.choice(donor.visits["site"])]
    near = near[: 1 + int(rng.random() * min(REGION, len(problem.wanted) * 0.4))]
    # A vehicle's trips depend on each other only through time.
    unit = "vehicle" if problem.rules.timed and rng.random() < 0.5 else "trip"
    grafted = np.isin(donor.visits[unit], donor.visits[unit][np.isin(donor.visits["site"], near)])
    covered = np.isin(child.visits["site"], donor.visits["site"][grafted])
    displaced = covered | (_share(child.visits[unit], covered)[child.visits[unit]] > 0.5)

    opened = child.opened.copy()
    lost = _share(child.visits["depot"], displaced, len(opened)) > 0.5
    opened[lost & ~donor.opened] = False
    opened[donor.visits["depot"][grafted]] = True
    if estimator.admissible(opened, child.opened):
        child.opened = opened
    child.changed = np.union1d(donor.visits["site"][grafted], child.visits["site"][displaced])
    child.keep(~displaced)
    child.extend(donor, grafted)


def cross_fleets(
    estimator: DepotSetEstimator, rng: np.random.Generator, child: Individual, donor: Individual
) -> None:
    """Replace the child's vehicles of one kind, one depot or both with the donor's."""
    if not len(donor.visits):
        return
    drawn = rng.choice(donor.visits)
    labels = [["kind"], ["depot"], ["kind", "depot"]][rng.choice(3, p=FLEET_CHANCES)]
    grafted, displaced = (
        np.isin(visits["vehicle"], visits["vehicle"][visits[labels] == drawn[labels]])
        for visits in (donor.visits, child.visits)
    )
    opened = child.opened.copy()
    opened[donor.visits["depot"][grafted]] = True
    if estimator.admissible(opened, child.opened):
        child.opened = opened
    child.changed = np.union1d(donor.visits["site"][grafted], child.visits["site"][displaced])
    child.keep(~displaced)
    # If vehicles are too many the kernel leaves out the last, so the child's own follow at random.
    places = rng.permutation(child.visits["vehicle"].max(initial=0) + 1)[child.visits["vehicle"]]
    child.extend(donor, grafted)
    child.keep(np.argsort(np.append(places, np.full(grafted.sum(), -1)), kind="stable"))


def _share(labels: Array, marked: Array, count: int = 0) -> Array:
    """For each label, the share of its rows that are marked."""
    return np.bincount(labels, marked, count) / np.maximum(1, np.bincount(labels, minlength=count))


def other_depots(
    estimator: DepotSetEstimator, rng: np.random.Generator, opened: Array, among: Array
) -> Array | None:
    """Open or close a depot, or swap neighbouring ones. Return None if no change is admissible."""
    for _ in range(20 if len(among) else 0):
        changed, depot = opened.copy(), rng.choice(among)
        changed[depot] ^= True
        for _ in range(rng.choice(3, p=[0.3, 0.55, 0.15])):
            near = estimator.siting.near[depot]
            near = near[
                (opened[near] != opened[depot])
                & (changed[near] == opened[near])
                & np.isin(near, among)
            ]
            if len(near):
                changed[near[min(rng.geometric(0.4), len(near)) - 1]] ^= True
        if estimator.admissible(changed, opened):
            return changed
    return None


def relocate(estimator: DepotSetEstimator, child: Individual, opened: Array) -> None:
    """Move to another set of depots, freeing the sites that lose theirs or gain a nearer one."""
    ways, sites = estimator.problem.round_trips, child.visits["site"]
    new = opened & ~child.opened
    nearer = ways[sites][:, new].min(axis=1, initial=np.inf) < ways[sites, child.visits["depot"]]
    freed = nearer | ~opened[child.visits["depot"]]
    near = estimator.problem.travel.neighbours[sites[freed], :10]
    child.changed = np.unique(near)
    child.opened = opened
    child.keep(~freed)


def move_trips(problem: Problem, child: Individual, opened: Array) -> None:
    """Move to another set of depots with whole trips, each entering its ring at the best edge."""
    visits, distance, ways = (
        child.visits.copy(),
        problem.travel.distance[0],
        problem.travel.distance_to[0],
    )
    depots, order = np.flatnonzero(opened), np.arange(len(visits))
    moved = np.zeros(len(visits), bool)
    for rows in np.split(order.copy(), np.flatnonzero(np.diff(visits["trip"])) + 1)[: len(visits)]:
        firsts = problem.case.sites["place"][visits["site"][rows]]
        lasts = np.roll(firsts, 1)
        detour = distance[np.ix_(lasts, depots)] + ways[np.ix_(firsts, depots)]
        detour -= distance[lasts, firsts][:, None]
        entry, column = np.unravel_index(detour.argmin(), detour.shape)
        if not (opened[visits["depot"][rows[0]]] and child.opened[depots[column]]):
            visits["depot"][rows], order[rows], moved[rows] = (
                depots[column],
                np.roll(rows, -entry),
                True,
            )
    child.visits, child.opened = visits, opened
    child.changed = np.unique(problem.travel.neighbours[visits["site"][moved], :10])
    child.keep(order)


def move_vehicle(problem: Problem, rng: np.random.Generator, child: Individual) -> None:
    """Base one vehicle at another open depot, or let two of different kinds swap their trips.

    The kernel drops the visits for which a vehicle then has no time, and finds it new ones.
    """
    visits = child.visits.copy()
    if not len(visits):
        return
    # A vehicle that makes many trips matters more, and is drawn more often.
    firsts = np.unique(visits["trip"], return_index=True)[1]
    one, other = (
        visits[visits["vehicle"] == visits["vehicle"][rng.choice(firsts)]][0] for _ in range(2)
    )
    own, theirs = visits["vehicle"] == one["vehicle"], visits["vehicle"] == other["vehicle"]
    depots = np.flatnonzero(child.opened & problem.case.bases[one["kind"]])
    depots = depots[depots != one["depot"]]
    if one["kind"] != other["kind"] and (rng.random() < 0.3 or not len(depots)):
        visits["kind"][theirs], visits["kind"][own] = one["kind"], other["kind"]
        near, own = visits["site"][theirs], own | theirs
    elif len(depots):
        visits["depot"][own] = depot = rng.choice(depots)
        near = np.argsort(problem.round_trips[:, depot], kind="stable")[:20]
        # One visit at the new depot keeps the vehicle there, even if all its others are dropped.
        last = np.flatnonzero(own)[-1]
        admitted = near[problem.case.admits[near, one["kind"]] & (problem.bulk[near] > 0)]
        visits["site"][last] = rng.choice(admitted) if len(admitted) else visits["site"][last]
        visits["trip"][last] = visits["trip"].max() + 1
    else:
        return
    child.changed = np.union1d(near, problem.travel.neighbours[child.visits["site"][own], :6])
    child.changed = child.changed[problem.bulk[child.changed] > 0]
    child.visits = visits


def retire_vehicle(problem: Problem, rng: np.random.Generator, child: Individual) -> bool:
    """Do without a lightly loaded vehicle for one run. False if the others are too few.

    Left alone, annealing starts another trip long before it finds a tight packing.
    """
    _, firsts, vehicle = np.unique(child.visits["vehicle"], return_index=True, return_inverse=True)
    load = np.bincount(vehicle, child.amounts @ problem.case.items["weight"])
    most = (problem.case.kinds["capacity"] * problem.case.kinds["trips"]).max()
    if len(load) < 2 or ((len(load) - 1) * most < load.sum() and len(problem.fleet) == 1):
        return False
    retired = (load * rng.uniform(1, 1.5, len(load))).argmin()
    kind = child.visits["kind"][firsts[retired]]
    child.keep(vehicle != retired)
    child.fleet, child.changed = problem.fleet.copy(), None
    child.fleet[kind] = min(problem.fleet[kind], problem.in_use(child.visits)[kind])
    return True
