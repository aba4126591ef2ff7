"""The master's rows: routes' coefficients and reduced costs, and the separation of cuts."""

from typing import Any

import numpy as np

from emlrp.compiled import kernel
from emlrp.solvers.exact.kernels.labelling import carried, count_stop, remembers
from emlrp.solvers.exact.kernels.layout import ENTRIES, LOAD, Array, Routes, Rows, Rules


@kernel
def coefficients(routes: Routes, rows: Rows, capacity: float) -> Array:
    """Return each route's coefficient in each row, as route x row."""
    home = rows.members.shape[1] - 1
    matrix = np.zeros((len(routes.depot), len(rows.kind)))
    for row in range(len(rows.kind)):
        kind = rows.kind[row]
        for route in range(len(routes.depot)):
            if not rows.depots[row, routes.depot[route]]:
                continue
            if kind == LOAD:
                matrix[route, row] = routes.load[route] / capacity
                continue
            count, state = 0, False  # inside the members, or at an odd count of them
            for position in range(routes.stops.shape[1]):
                site = routes.stops[route, position]
                if site == home:
                    break
                member = rows.members[row, site]
                if kind == ENTRIES:
                    count += member & (not state)
                    state = member
                else:
                    count += member & state
                    state = (state & rows.memory[row, site]) ^ member
            matrix[route, row] = count
    return matrix


@kernel
def charge_legs(legs: Array, rows: Rows, duals: Array, depot: int, share_of_vehicle: Array) -> None:
    """Subtract the duals of all but the PAIRS rows from the costs of one depot's legs."""
    places = len(legs)
    prize = np.zeros(places)
    members = np.zeros(places, np.int64)
    for row in range(len(duals)):
        dual = duals[row]
        if dual == 0 or not rows.depots[row, depot]:
            continue
        size = 0
        for site in range(places - 1):
            if rows.kind[row] == LOAD:
                prize[site] += dual * share_of_vehicle[site]
            elif rows.kind[row] == ENTRIES and rows.members[row, site]:
                prize[site] += dual
                members[size] = site
                size += 1
        for one in range(size):
            for other in range(size):
                legs[members[one], members[other]] += dual
    for origin in range(places):
        for site in range(places):
            legs[origin, site] -= prize[site]


@kernel
def route_prices(routes: Routes, legs: Array, rules: Rules) -> Array:
    """Return each route's reduced cost, or infinity if it breaks the ng-route rule."""
    home = legs.shape[1] - 1
    prices = np.zeros(len(routes.depot))
    odd = np.zeros((2, rules.counts.shape[1]), np.int64)
    for route in range(len(prices)):
        here, memory, price = home, 0, 0.0
        for position in range(routes.stops.shape[1]):
            site: Any = np.int64(routes.stops[route, position])
            price += legs[routes.depot[route], here, site]
            if site == home:
                break
            if remembers(rules, memory, here, site):
                price = np.inf
            price += count_stop(rules, odd, min(position, 1), 1, site)
            here, memory = site, carried(rules, memory, here, site)
        prices[route] = price
    return prices


@kernel
def violated_sets(
    between: Array, visits: Array, loads: Array, elsewhere: float, pull: Array
) -> tuple[Array, Array]:
    """From each site, grow a set by the site that adds the fewest entries, less its `pull`.

    A set needs ceil(its loads - elsewhere) entries. Returns, for each first site, the set that
    lacks the most, and how many it lacks. `between` is the flow both ways between two sites.
    """
    sites = len(visits)
    sets, lacks = np.zeros((sites, sites + 1), np.bool_), np.zeros(sites)
    added, order = np.zeros(sites), np.zeros(sites, np.int64)
    for first in range(sites):
        for site in range(sites):
            added[site] = visits[site]
        newest, entries, load, best_size = first, 0.0, -elsewhere, 0
        for size in range(1, sites + 1):
            order[size - 1] = newest
            entries += added[newest]
            load += loads[newest]
            added[newest] = np.inf
            if np.ceil(load - 1e-12) - entries > lacks[first] + 1e-6:
                lacks[first], best_size = np.ceil(load - 1e-12) - entries, size
            last, least = newest, np.inf
            for site in range(sites):
                added[site] -= between[last, site]
                if added[site] - pull[site] < least:
                    newest, least = site, added[site] - pull[site]
        for position in range(best_size):
            sets[first, order[position]] = True
    return sets, lacks


@kernel
def violated_triples(calls: Array, values: Array, most: int) -> tuple[Array, Array]:
    """Return the triples of sites whose subset row is violated, and by how much.

    `calls` is site x route, and `values` is by route.
    """
    sites, routes = calls.shape
    shared = np.zeros((sites, sites))
    for one in range(sites):
        for route in range(routes):
            if calls[one, route]:
                for other in range(one + 1, sites):
                    shared[one, other] += values[route] * calls[other, route]
    triples, excess, found = np.zeros((most, 3), np.int64), np.zeros(most), 0
    for a in range(sites):
        for b in range(a + 1, sites):
            for c in range(b + 1, sites):
                if shared[a, b] + shared[a, c] + shared[b, c] < 1.02 or found == most:
                    continue
                total = -1.0
                for route in range(routes):
                    stops = calls[a, route] + calls[b, route] + calls[c, route]
                    total += values[route] * (stops >> 1)
                if total > 0.02:
                    triples[found, 0], triples[found, 1], triples[found, 2] = a, b, c
                    excess[found] = total
                    found += 1
    return triples[:found], excess[:found]
