"""Travel between places. Places are numbered depots first, then sites."""

from functools import cached_property
from typing import Any

import numpy as np

from emlrp.instance.digest import digest
from emlrp.instance.geometry import all_apart
from emlrp.instance.parts import Floats, Ints

Matrices = tuple[Floats, Floats | None]


def _read_only(matrices: Matrices) -> Matrices:
    for matrix in matrices:
        if matrix is not None:
            matrix.flags.writeable = False
    return matrices


class Network:
    """Each leg's length and duration, from row to column; infinity where there is no way.

    This class holds ready matrices. Its subclasses compute theirs when first asked.
    """

    def __init__(self, distance: Floats, time: Floats | None = None) -> None:
        self._ready = distance, time

    @property
    def distance(self) -> Floats:
        """C-contiguous, with a zero diagonal."""
        return self._matrices[0]

    @property
    def time(self) -> Floats | None:
        """None where time follows from distance and the vehicle's speed."""
        return self._matrices[1]

    @cached_property
    def exposure(self) -> Floats:
        """(hazard, segments) x from x to. Without roads, a leg is one segment."""
        apart = 1 - np.eye(len(self.distance))
        return np.array([0 * apart, apart])

    def path(self, origin: int, destination: int) -> tuple[str, ...]:
        """Return the road nodes that a leg passes, ends included; none without roads."""
        return ()

    def segments(self, origin: int, destination: int) -> Ints:
        """Return the rows of `Instance.roads` that a leg follows, in order."""
        return np.zeros(0, np.int64)

    def risks(self, origin: int, destination: int) -> Floats:
        """Return the chance that each of a leg's segments is interrupted."""
        return np.zeros(0)

    def line(self, origin: int, destination: int) -> Floats:
        """Return the points of a leg's roads, or none if the leg is drawn straight."""
        return np.zeros((0, 2))

    @cached_property
    def fingerprint(self) -> str:
        """A digest that is equal for networks made from the same data."""
        return digest(type(self).__name__, self._inputs())

    @cached_property
    def _matrices(self) -> Matrices:
        return _read_only(self._measure())

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        _read_only(state.get("_matrices", ()))

    def _measure(self) -> Matrices:
        return self._ready

    def _inputs(self) -> Any:
        return self._ready


class StraightNetwork(Network):
    """Straight lines times a detour factor, rounded by a benchmark's rule if it has one."""

    def __init__(self, points: Floats, geographic: bool, detour: float, rule: str) -> None:
        self.points, self.geographic, self.detour, self.rule = points, geographic, detour, rule

    def __reduce__(self) -> tuple[Any, ...]:
        return StraightNetwork, self._inputs()  # the matrix is quicker to compute than to send

    def _inputs(self) -> Any:
        return self.points, self.geographic, self.detour, self.rule

    def _measure(self) -> Matrices:
        matrix = all_apart(self.points, self.geographic)
        if self.detour != 1:
            matrix *= self.detour
        if self.rule.endswith("fold"):  # a cost, while time stays the plain distance
            cost = (10 if self.rule == "tenfold" else 100) * matrix
            return np.ceil(cost, out=cost), matrix
        if self.rule == "nearest":
            matrix += 0.5
            np.floor(matrix, out=matrix)
        elif self.rule == "up":
            np.ceil(matrix, out=matrix)
        elif self.rule == "tenths":
            matrix *= 10
            np.floor(matrix, out=matrix)
            matrix /= 10
        return matrix, None
