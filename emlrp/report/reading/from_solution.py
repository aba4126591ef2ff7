"""A plan from a VRPLIB solution file, which lists each vehicle's customers by number."""

import re
from collections import Counter
from itertools import groupby

import numpy as np

from emlrp.errors import InputError
from emlrp.instance import Instance
from emlrp.plan import Plan, Route, Stop
from emlrp.report.reading.from_json import SavedPlan

_ROUTE = re.compile(r"\s*route\s*#?\s*(\d{1,9})\s*:(.*)", re.IGNORECASE)
_COST = re.compile(r"^\s*cost\s*:?\s*(\d+(?:\.\d+)?)\s*$", re.IGNORECASE | re.MULTILINE)


def is_solution(text: str) -> bool:
    return any(map(_ROUTE.match, text[:2000].splitlines()))


def from_solution(text: str, source: str, instance: Instance) -> SavedPlan:
    """Return the plan in a `.sol` file.

    Places are numbered from 0, depots first, and a depot within a route starts another trip.
    Route k belongs to the k-th vehicle, counted down the vehicles table.
    """
    depots, sites, routes, problems = instance.depots, instance.sites, [], []
    places, visits = len(depots) + len(sites), Counter[str]()
    for line_number, line in enumerate(text.splitlines(), 1):
        where, found = f"{source}, line {line_number}", _ROUTE.match(line)
        if not found or not (words := found[2].split()):
            continue
        if wrong := [
            word for word in words if not re.fullmatch("[0-9]{1,9}", word) or int(word) >= places
        ]:
            problems.append(f"{where}: {wrong[0]!r} is not a place; they are 0 to {places - 1}")
            continue
        vehicle, bases = _vehicle(instance, int(found[1]))
        for at_depot, group in groupby(map(int, words), key=lambda place: place < len(depots)):
            visited = list(group)
            if at_depot:
                bases = visited[-1:]
            elif len(bases) != 1:
                problems.append(f"{where}: does not say which depot the route leaves from")
            else:
                stops = tuple(_stop(instance, place - len(depots)) for place in visited)
                routes.append(Route(vehicle, depots.ids[bases[0]], stops))
                visits.update(stop.site for stop in stops)
    problems += [
        f"{source}: visits {site} {count} times, and a .sol file has no quantities"
        for site, count in visits.items()
        if count > 1
    ]
    if problems or not routes:
        raise InputError(*problems or [f"{source}: has no line such as 'Route #1: 4 2 7'"])
    used = [route.depot for route in routes]
    opened = tuple(dict.fromkeys([*np.compress(depots.locked_open, depots.ids).tolist(), *used]))
    cost = _COST.search(text)
    return SavedPlan(Plan(opened, tuple(routes)), objective=float(cost[1]) if cost else None)


def _vehicle(instance: Instance, number: int) -> tuple[str, list[int]]:
    """Return the name of the fleet's vehicle with this number, and the depots it may leave from."""
    fleet = instance.vehicles
    ends = np.cumsum(fleet.count)
    row = min(int(np.searchsorted(ends, number)), len(fleet) - 1)
    name = fleet.name(row, max(1, number - int(ends[row - 1] if row else 0)))
    return name, np.flatnonzero(instance.bases[row]).tolist()


def _stop(instance: Instance, site: int) -> Stop:
    """Return a stop that delivers and collects all that its site has."""
    items, need = instance.items, instance.sites.demand[site]
    delivered = {
        item: quantity
        for item, quantity, collected in zip(items.ids, need.tolist(), items.collected)
        if quantity and not collected
    }
    return Stop(instance.sites.ids[site], delivered, collected=float(need[items.collected].sum()))
