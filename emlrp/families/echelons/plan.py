"""A two-echelon plan in the user's own ids."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from emlrp.families.echelons.data import EchelonData
from emlrp.instance import Instance
from emlrp.instance.parts import Floats
from emlrp.plan import Plan, Route, Stop
from emlrp.wording import plain


@dataclass(frozen=True, kw_only=True)
class EchelonPlan(Plan):
    """`open` lists the stations, and `routes` are the local trips."""

    supply: tuple[Route, ...]  # each leaves a hub, and its stops are at stations


@dataclass(frozen=True)
class EchelonScenarioPlan:
    """The stations that are opened beforehand, and the trips of each scenario by its id."""

    open: tuple[str, ...]
    scenarios: Mapping[str, EchelonPlan]


class Tour(NamedTuple):
    """One trip by table rows: an upper one calls at depots, and a local one at sites."""

    row: int
    depot: int
    stops: tuple[int, ...]


def plan_of(data: EchelonData, upper: Iterable[Tour], local: Sequence[Tour]) -> EchelonPlan:
    """Each station is sent what its trips deliver. Local rows are those of `data.local`."""
    depots, demand = data.instance.depots, data.local.sites.demand
    sent = np.zeros(depots.stock.shape)
    for tour in local:
        sent[tour.depot] += demand[list(tour.stops)].sum(axis=0)
    opened = np.flatnonzero(sent.any(axis=1) | data.local.depots.locked_open)
    return EchelonPlan(
        open=tuple(depots.ids[depot] for depot in opened),
        routes=_routes(data.local, local, data.instance.sites.ids, demand),
        supply=_routes(data.instance, upper, depots.ids, sent),
    )


def _routes(
    instance: Instance, tours: Iterable[Tour], ids: Sequence[str], goods: Floats
) -> tuple[Route, ...]:
    numbers: Counter[int] = Counter()
    routes = []
    for row, depot, stops in sorted(tours):
        numbers[row] += 1
        calls = tuple(
            Stop(ids[stop], {k: plain(q) for k, q in zip(instance.items.ids, goods[stop]) if q})
            for stop in stops
        )
        routes.append(
            Route(instance.vehicles.name(row, numbers[row]), instance.depots.ids[depot], calls)
        )
    return tuple(routes)
