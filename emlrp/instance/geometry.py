"""Straight-line distance, on a flat map or on the globe."""

from typing import Any

import numpy as np

from emlrp.instance.parts import Floats

EARTH_RADIUS = 6371.0088  # the mean, in km


def in_space(points: Floats, geographic: bool) -> Floats:
    """Points between which the nearest in space is the nearest on the ground."""
    if not geographic:
        return points
    lon, lat = np.radians(points[..., 0]), np.radians(points[..., 1])
    unit = [np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)]
    return EARTH_RADIUS * np.stack(unit, axis=-1)


def on_ground(chord: Any, geographic: bool) -> Any:
    """The ground distance between points that are this far apart in space."""
    if not geographic:
        return chord
    return 2 * EARTH_RADIUS * np.arcsin(np.minimum(chord / (2 * EARTH_RADIUS), 1))


def apart(first: Floats, second: Floats, geographic: bool) -> Floats:
    """Kilometres between (x, y) or (lon, lat) points, pair by pair."""
    gap = in_space(first, geographic) - in_space(second, geographic)
    return on_ground(np.sqrt((gap**2).sum(axis=-1)), geographic)


def all_apart(points: Floats, geographic: bool) -> Floats:
    """Kilometres between all points, in blocks small enough to stay in the processor's cache."""
    axes = np.ascontiguousarray(in_space(points, geographic).T)
    matrix = np.empty((len(points), len(points)))
    step = max(1, 12_000 // len(points))
    for start in range(0, len(points), step):
        squares = sum(np.square(axis[start : start + step, None] - axis) for axis in axes)
        matrix[start : start + step] = on_ground(np.sqrt(squares), geographic)
    return matrix
