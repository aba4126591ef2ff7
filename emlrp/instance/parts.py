"""The tables of a case as read-only columns. A limit that is not set is infinity."""
# ruff: noqa: RUF009 - `_optional` returns a dataclass field

from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

# Where a vehicle's last trip ends: at its home depot, at any open depot, or at its last stop.
HOME, DEPOT, ANYWHERE = 0, 1, 2
PICKUP = "pickup"  # the id of the item that stands for what is brought back from sites


def _optional(default: float) -> Any:
    """Declare a column that has this value in every row unless it is given."""
    return field(default=None, kw_only=True, metadata={"default": default})


def index_of(ids: Iterable[str]) -> dict[str, int]:
    """Return the row of each id."""
    return {name: row for row, name in enumerate(ids)}


@dataclass(frozen=True, eq=False)
class IdTable:
    ids: tuple[str, ...]
    names: tuple[str, ...] = field(default=(), kw_only=True, compare=False)  # for display

    def __post_init__(self) -> None:
        if len(self.names) != len(self.ids):
            object.__setattr__(self, "names", self.ids)
        for each in fields(self):
            if "default" in each.metadata and getattr(self, each.name) is None:
                object.__setattr__(self, each.name, np.full(len(self), each.metadata["default"]))
        for column in vars(self).values():
            if isinstance(column, np.ndarray):
                column.flags.writeable = False

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self.__post_init__()  # numba compiles separately for read-only and writable arrays

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def index(self) -> dict[str, int]:
        """The row of each id."""
        return index_of(self.ids)


@dataclass(frozen=True, eq=False)
class Items(IdTable):
    weight: Floats
    volume: Floats
    priority: Floats
    shortage_cost: Floats  # the item's own or else the setting; NaN where shortage is unpriced
    holding_cost: Floats
    whole: Bools  # deliveries are whole numbers, because all demands for the item are
    collected: Bools = _optional(False)  # it is taken from sites to a depot


@dataclass(frozen=True, eq=False)
class Depots(IdTable):
    open_cost: Floats
    capacity: Floats  # total weight shipped
    locked_open: Bools
    locked_closed: Bools
    load_time: Floats
    risk: Floats
    stock: Floats  # depot x item: all that ever arrives
    opens: Floats = _optional(0.0)  # loading starts at or after this
    closes: Floats = _optional(np.inf)  # loading ends by this


@dataclass(frozen=True, eq=False)
class Sites(IdTable):
    demand: Floats  # site x item, as are the next two
    demand_low: Floats
    demand_high: Floats
    people: Floats  # NaN where not given
    district: tuple[str, ...] = field(kw_only=True, compare=False)  # empty where not given
    priority: Floats
    service_time: Floats
    earliest: Floats
    latest: Floats
    admits: Bools  # site x vehicle row
    # Site x vehicle row: a price on each such visit that steers `ga` but is never reported.
    switch_cost: Floats | None = None
    release: Floats = _optional(0.0)  # no trip that serves it departs, loaded, before this


@dataclass(frozen=True, eq=False)
class Vehicles(IdTable):
    """One row for each type of vehicle."""

    capacity: Floats
    volume: Floats
    count: Floats
    depot: Ints  # the home depot's row, or -1 for any
    fixed_cost: Floats
    cost_per_km: Floats
    speed: Floats
    trips: Floats
    shift: Floats  # the minute by which it is back: `ready` plus the length of its shift
    network: Ints  # a position in Instance.networks
    carries: Bools  # vehicle row x item
    ready: Floats  # the minute at which it can first move or load
    # A stand-in depot that is the vehicle itself, under way with its stock on board, or -1.
    # Its first trip leaves from there and ends at home, and does not count against `trips`.
    start: Ints
    duty: Floats = _optional(np.inf)  # the most minutes from first loading to last return
    range: Floats = _optional(np.inf)  # the most km in one trip
    unload_rate: Floats = _optional(np.inf)  # weight an hour
    cost_per_hour: Floats = _optional(0.0)  # on duty
    reloads_anywhere: Bools = _optional(False)
    ends: Ints = _optional(HOME)
    overnight: Bools = _optional(True)  # a trip may end on a later day than it departs
    flies: Bools = _optional(False)  # so each trip lies within one working period

    def name(self, row: int, number: int) -> str:
        """Return what plans call one vehicle of a row, counted from 1."""
        return f"{self.ids[row]}-{number}"

    def row_of(self, name: str) -> int | None:
        """Return the row of a vehicle that a plan calls `truck-2`, or just `truck`."""
        stem, _, number = name.rpartition("-")
        return self.index.get(stem if number.isdigit() and stem in self.index else name)


@dataclass(frozen=True, eq=False)
class StockArrivals:
    """When the stock of a case arrives, if some arrives after the start."""

    times: Floats  # ascending, from 0
    arrived: Floats  # time x depot x item: all that has arrived by then

    def by_time(self, stock: Floats) -> Floats:
        """Return time x depot x item: `stock`, a total, less what is still to come."""
        finite = np.isfinite(self.arrived[-1])
        counted = np.where(finite, self.arrived, 0)
        less = np.maximum(stock - (counted[-1] - counted), 0)
        return np.where(finite, less, np.minimum(self.arrived, stock))


@dataclass(frozen=True)
class Settings:
    split_deliveries: bool = True
    shortfall: bool = True
    shortage: str = "deprivation"
    min_share: float = 0.0
    min_drop: float = 0.0
    whole_units: bool = False
    max_cost: float = np.inf
    max_depots: float = np.inf
    budget: float = np.inf
    detour: float = 1.3
    snap_limit: float = 5.0
    distance_rule: str = "exact"
    risk_cost: float = 0.0
    segment_cost: float = 0.0
    max_road_risk: float = 1.0
    max_route_risk: float = 1.0
    max_route_segments: float = np.inf
    start: str = ""
    hours: str = ""
