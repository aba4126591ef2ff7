"""The rules that a case may use, so that a method can refuse by name those that it lacks.

A case lists the features that it uses. A method or a model family lists those that it takes.
"""

from collections.abc import Set
from enum import Enum
from typing import TYPE_CHECKING, Protocol

import numpy as np

from emlrp.errors import Refused
from emlrp.instance.exposure import prices
from emlrp.instance.parts import ANYWHERE, DEPOT
from emlrp.wording import listed

if TYPE_CHECKING:
    from emlrp.instance.instance import Instance


class Feature(Enum):
    """Each value is what messages call the feature."""

    OWN_TOTALS = "constraints on totals"
    OWN_COST = "constraints on cost"
    OWN_OBJECTIVE = "an objective with terms other than cost and time"
    OWN_VARIABLES = "variables of one's own"
    OWN_DISTANCE_AND_RISK = "distance in an expression, where route risk is priced"
    SCENARIOS = "scenarios"
    UNDER_WAY = "vehicles under way"
    SPLITS = "split deliveries"
    MIXED_FLEET = "several types of vehicle"
    SHORTFALL = "shortfall"
    RELOADS = "vehicles that make several trips"
    DEADLINES = "deadlines"
    SHIFTS = "shifts"
    RISK_PRICES = "prices on route risk or segments"
    RISK_LIMITS = "limits on route risk or segments"
    VOLUME = "limits on volume"
    STOCK = "a stock table"
    ACCESS = "limits on access"
    SEVERAL_ITEMS = "several items"
    EARLIEST = "a site's earliest"
    HOME_DEPOTS = "home depots"
    FLEET_SIZE = "a count of vehicles"
    DEPOT_CAPACITY = "depot capacities"
    OPENING_LIMITS = "limits on which depots open"
    SHORTAGE_PRICES = "a shortage_cost"
    MIN_SHARE = "min_share"
    MIN_DROP = "min_drop"
    MAX_COST = "max_cost"
    HOURS = "working hours"
    SAME_DAY = "vehicles that may not stay out overnight"
    LATE_START = "a vehicle's available_from"
    DUTY = "a vehicle's duty"
    RANGE = "a vehicle's range"
    UNLOAD_RATE = "a vehicle's unload_rate"
    HIRE = "a vehicle's cost_per_hour"
    RELOADS_ANYWHERE = "reloading at any depot"
    ENDS_AT_DEPOT = "ending at any depot"
    ENDS_ANYWHERE = "ending at the last stop"
    DEPOT_HOURS = "a depot's opens or closes"
    STOCK_ARRIVALS = "stock that arrives later"
    RELEASE = "a site's release"
    PICKUPS = "pickups"
    DAYS = "several days"


Features = frozenset[Feature]


class HasFeatures(Protocol):
    """A case, or a model, which adds the features of the user's expressions to its case's."""

    @property
    def features(self) -> Features: ...


def named(names: str) -> Features:
    """Return the features with these names, which have spaces between them."""
    return frozenset(Feature[name] for name in names.split())


# What a method that reads the model itself takes, unless its `Supports` lists features.
BASIC = named(
    "SCENARIOS SPLITS MIXED_FLEET SHORTFALL RELOADS DEADLINES SHIFTS RISK_PRICES RISK_LIMITS VOLUME"
    " STOCK ACCESS SEVERAL_ITEMS EARLIEST HOME_DEPOTS FLEET_SIZE DEPOT_CAPACITY OPENING_LIMITS"
    " SHORTAGE_PRICES"
)
# What a user's expressions add to a case.
EXPRESSIONS = named("OWN_TOTALS OWN_COST OWN_OBJECTIVE OWN_VARIABLES OWN_DISTANCE_AND_RISK")
# What the 0-1 programs state, and so what every method that solves programs takes.
IN_PROGRAMS = (
    BASIC
    | EXPRESSIONS
    | named(
        "MIN_SHARE MIN_DROP MAX_COST HOURS SAME_DAY LATE_START DUTY RANGE UNLOAD_RATE HIRE"
        " RELOADS_ANYWHERE ENDS_AT_DEPOT ENDS_ANYWHERE DEPOT_HOURS STOCK_ARRIVALS RELEASE PICKUPS"
    )
)
# What the search keeps.
IN_SEARCH = BASIC | named(
    "MIN_SHARE MIN_DROP MAX_COST UNDER_WAY HOURS SAME_DAY LATE_START DUTY RANGE UNLOAD_RATE HIRE"
    " RELOADS_ANYWHERE ENDS_AT_DEPOT ENDS_ANYWHERE DEPOT_HOURS STOCK_ARRIVALS RELEASE PICKUPS"
    " DAYS OWN_TOTALS OWN_COST OWN_OBJECTIVE"
)
# What replanning keeps.
IN_REPLANS = BASIC | named(
    "MIN_SHARE MIN_DROP MAX_COST HOURS SAME_DAY LATE_START DUTY RANGE UNLOAD_RATE HIRE"
    " RELOADS_ANYWHERE ENDS_AT_DEPOT ENDS_ANYWHERE DEPOT_HOURS STOCK_ARRIVALS RELEASE PICKUPS"
)
# These only forbid plans, delay them or add to their cost. A lower bound on cost or a proof of
# infeasibility that ignores them still holds.
RESTRICTIONS = named(
    "DEADLINES SHIFTS RISK_PRICES RISK_LIMITS VOLUME STOCK ACCESS MIN_DROP MAX_COST HOURS SAME_DAY"
    " LATE_START DUTY RANGE UNLOAD_RATE HIRE DEPOT_HOURS STOCK_ARRIVALS RELEASE"
)


def features_of(case: "Instance") -> Features:
    """Return the features that a case uses."""
    depots, sites, fleet, settings = case.depots, case.sites, case.vehicles, case.settings
    used = {
        Feature.SCENARIOS: len(case.scenarios),
        Feature.UNDER_WAY: (fleet.start >= 0) | (sites.switch_cost is not None),
        Feature.SPLITS: settings.split_deliveries,
        Feature.MIXED_FLEET: len(fleet) > 1,
        Feature.SHORTFALL: settings.shortfall,
        Feature.RELOADS: fleet.trips > 1,
        Feature.DEADLINES: np.isfinite(sites.latest),
        Feature.SHIFTS: np.isfinite(fleet.shift),
        Feature.RISK_PRICES: prices(settings),
        Feature.RISK_LIMITS: case.trip_limits is not None,
        Feature.VOLUME: np.isfinite(fleet.volume),
        Feature.STOCK: np.isfinite(depots.stock),
        Feature.ACCESS: not (fleet.carries.all() and sites.admits.all()),
        Feature.SEVERAL_ITEMS: len(case.items) > 1,
        Feature.EARLIEST: sites.earliest,
        Feature.HOME_DEPOTS: fleet.depot >= 0,
        Feature.FLEET_SIZE: np.isfinite(fleet.count),
        Feature.DEPOT_CAPACITY: np.isfinite(depots.capacity),
        Feature.OPENING_LIMITS: depots.locked_open
        | depots.locked_closed
        | (min(settings.max_depots, settings.budget) < np.inf),
        Feature.SHORTAGE_PRICES: ~np.isnan(case.items.shortage_cost) & settings.shortfall,
        Feature.MIN_SHARE: settings.min_share,
        Feature.MIN_DROP: settings.min_drop,
        Feature.MAX_COST: settings.max_cost < np.inf,
        Feature.HOURS: case.calendar.has_breaks,
        Feature.SAME_DAY: ~fleet.overnight,
        Feature.LATE_START: fleet.ready,
        Feature.DUTY: np.isfinite(fleet.duty),
        Feature.RANGE: np.isfinite(fleet.range),
        Feature.UNLOAD_RATE: np.isfinite(fleet.unload_rate),
        Feature.HIRE: fleet.cost_per_hour,
        Feature.RELOADS_ANYWHERE: fleet.reloads_anywhere,
        Feature.ENDS_AT_DEPOT: fleet.ends == DEPOT,
        Feature.ENDS_ANYWHERE: fleet.ends == ANYWHERE,
        Feature.DEPOT_HOURS: (depots.opens > 0) | np.isfinite(depots.closes),
        Feature.STOCK_ARRIVALS: len(case.stock_times) > 1,
        Feature.RELEASE: sites.release,
        Feature.PICKUPS: case.items.collected,
        Feature.DAYS: case.horizon is not None,
    }
    return frozenset(feature for feature, cells in used.items() if np.any(cells))


def lacking(case: HasFeatures, taken: Set[Feature]) -> list[str]:
    """Return what messages call each feature that the case uses and that is not in `taken`."""
    missing = case.features - taken
    return [feature.value for feature in Feature if feature in missing]


def refuse_features(who: str, case: HasFeatures, taken: Set[Feature], remedy: str = "") -> None:
    """Raise `Refused` if the case uses a feature that is not in `taken`, and name each."""
    if missing := lacking(case, taken):
        remedy = remedy or "Leave that out of the " + (
            "model." if case.features & EXPRESSIONS else "case."
        )
        raise Refused(f"{who} cannot take {listed(missing, len(missing))}. {remedy}")


def refuse_expressions(model: HasFeatures) -> None:
    """Raise `Refused` for the user's expressions that scenarios or several days rule out."""
    rest = model.features - EXPRESSIONS
    if Feature.DAYS in rest:
        refuse_features("A model with several days", model, rest)
    if Feature.SCENARIOS in rest:
        remedy = "Use max_cost to limit cost, or solve one scenario: model.in_scenario(id)."
        taken = rest | named("OWN_TOTALS OWN_DISTANCE_AND_RISK")
        refuse_features("A model with scenarios", model, taken, remedy)


def refuse_for_method(who: str, case: HasFeatures, taken: Set[Feature] = IN_PROGRAMS) -> None:
    """As `refuse_features`, and point to the search if it takes the case."""
    refuse_features(who, case, taken, "Use ga." if case.features <= IN_SEARCH else "")
