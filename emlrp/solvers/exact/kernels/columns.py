"""Between routes and rows: coefficients one way, and reduced costs the other."""

from typing import Any

import numpy as np

from emlrp.compiled import kernel
from emlrp.solvers.exact.kernels.layout import ENTRIES, LOAD, Array, Routes, Rows, Rules
from emlrp.solvers.exact.kernels.paths import carried, count_stop, remembers


@kernel
def coefficients(routes: Routes, rows: Rows, capacity: float) -> Array:
    """Route x row."""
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
    """Take the duals of all but the PAIRS rows from one depot's legs."""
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
    """By depot x place x place `legs`. Infinite for a route that returns to a remembered site."""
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
