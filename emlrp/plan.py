"""A plan in the user's own ids. Solvers give the decisions; the checker fills in the rest."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Stop:
    site: str
    delivered: Mapping[str, float]  # by item; a stop delivers something
    arrival: float | None = None  # the start of service
    path: tuple[str, ...] = ()  # the road nodes of the leg that ends here


@dataclass(frozen=True)
class Route:
    """One trip. A vehicle makes its trips in the order in which the plan lists them."""

    vehicle: str  # as Vehicles.name gives it
    depot: str
    stops: tuple[Stop, ...]
    departure: float | None = None  # after loading
    back: float | None = None
    distance: float | None = None
    path_back: tuple[str, ...] = ()


@dataclass(frozen=True)
class Unmet:
    site: str
    item: str
    quantity: float
    reason: str


@dataclass(frozen=True)
class Plan:
    open: tuple[str, ...]
    routes: tuple[Route, ...]
    unmet: tuple[Unmet, ...] = ()
