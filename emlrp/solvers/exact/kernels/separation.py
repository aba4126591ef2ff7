"""Searches for sets of sites on which a fractional solution breaks a cut."""

import numpy as np

from emlrp.compiled import kernel
from emlrp.solvers.exact.kernels.layout import Array


@kernel
def underserved_sets(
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
def crowded_triples(calls: Array, values: Array, most: int) -> tuple[Array, Array]:
    """Triples of sites at which pairs of stops add up to more than 1, and by how much.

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
