"""Two measures of a route that add up over its legs: its hazard, and its road segments.

Hazard is -log(1 - risk), so a route's risk of interruption is 1 - exp(-hazard).
"""

from typing import Any

import numpy as np

from emlrp.instance.parts import Floats, Settings

_SUREST = 1 - 1e-12  # a risk of 1 would give an infinite hazard
_TIE_BREAK = 1e-6, 1e-7  # minutes; of equally fast paths, the less exposed is taken
_LEAST_RATE = 1e-6  # money per km
RISK_SETTINGS = (
    "risk_cost",
    "segment_cost",
    "max_road_risk",
    "max_route_risk",
    "max_route_segments",
)


def hazard_of(risk: Any) -> Any:
    """Return -log(1 - risk), which adds up along a route."""
    return -np.log1p(-np.minimum(risk, _SUREST))


def risk_of(hazard: Any) -> Any:
    """Return the risk that has this hazard. It is the inverse of `hazard_of`."""
    return -np.expm1(-hazard)


def prices(settings: Settings) -> Floats:
    """Return the price of a unit of hazard, and that of a segment."""
    return np.array([settings.risk_cost, settings.segment_cost])


def trip_limits(settings: Settings) -> Floats | None:
    """Return a trip's most hazard and most segments, or None if neither is limited."""
    most_hazard = hazard_of(settings.max_route_risk) if settings.max_route_risk < 1 else np.inf
    limits = np.array([most_hazard, settings.max_route_segments])
    return limits if np.isfinite(limits).any() else None


def aversion(settings: Settings, speed: float, cost_per_km: float) -> tuple[float, float]:
    """Return the minutes of driving that cost as much as a unit of hazard, and as a segment."""
    if not prices(settings).any() and trip_limits(settings) is None:
        return 0.0, 0.0
    minutes = prices(settings) / max(cost_per_km, _LEAST_RATE) * 60 / speed + _TIE_BREAK
    return float(minutes[0]), float(minutes[1])
