"""The expressions that each formulation provides, on which the shared rows are built."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from emlrp.instance.parts import Bools, Floats, Ints
from emlrp.model.scope import Scope
from emlrp.program.builder import Builder
from emlrp.program.expression import Linear


class TripEnds(NamedTuple):
    """Where and when a trip starts, and where it ends."""

    depot: int
    end: int | None = None  # a depot, or None where the checker's default is meant
    not_before: float = 0.0  # the working minute of a departure that has to be stated


class Journey(NamedTuple):
    """One trip or, where trips are chained, all the trips of one vehicle."""

    base: int  # a position in Scope.bases
    trips: list[list[int]]  # sites
    loads: list[Floats] | None = None  # by trip: stop x item
    ends: list[TripEnds] | None = None  # by trip; None if each starts and ends at the base


class Cargo(NamedTuple):
    """Quantities, and where each one goes."""

    quantity: Linear
    stop: Ints  # as the formulation numbers its stops
    depot: Ints
    site: Ints
    item: Ints

    def table(self, values: Floats, stops: int, items: int) -> Floats:
        """Return the quantities of a solution by stop and item."""
        loads = np.zeros((stops, items))
        np.add.at(loads, (self.stop, self.item), self.quantity.value(values))
        return loads


@dataclass(frozen=True, kw_only=True)
class Routing:
    choices: Linear  # the variables that settle the routes
    direct: Bools  # by choice: it makes no trip with two stops
    calls: Linear  # base x site, flattened: the number of stops
    most_calls: Ints  # by base: the most stops at one site
    journeys: Linear  # by base
    trips: Linear  # in all
    travel: Linear  # its cost, with that of hire by the hour
    distance: Callable[[], Linear]  # kilometres by vehicle row
    arrivals: Linear  # by site: at least the time of its last stop, or 0 if nothing counts it
    latest: Linear  # 0 if the objective does not count it
    cargo: Cargo | None  # None where each stop brings its site's whole need
    decode: Callable[[Floats], list[Journey]]
    encode: Callable[[list[Journey]], Floats | None]  # values for `choices`
    cuts: Callable[[Floats], Linear]  # negative at these values, but never in a plan
    depot_use: Linear | None = None  # in runs of one for each depot: a trip starts or ends there
    caveat: str | None = None  # why its optimum may not be that of the scope


def untimed(scope: Scope) -> tuple[Linear, Linear]:
    """Return the arrivals and the latest of a program that does not count them."""
    return Linear.of(np.zeros(len(scope.need))), Linear.of(0)


def latest_of(builder: Builder, scope: Scope, times: Linear, horizon: float) -> Linear:
    """Return a variable that is at least each of the times, if the objective needs it."""
    if not scope.model.objective.latest:
        return Linear.of(0)
    latest = builder.variables("latest", 1, 0, horizon, whole=False)
    builder.at_most("latest", times, latest[np.zeros(len(times), int)])
    return latest
