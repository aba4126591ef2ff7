"""The lines that roads follow on the ground."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from emlrp.instance.geometry import apart
from emlrp.instance.parts import Floats, Ints

_LINESTRING = re.compile(r"(?:MULTI)?LINESTRING\s*Z?\s*\(+([^()]*)\)+", re.IGNORECASE)


def from_wkt(text: str) -> list[float] | None:
    """The x and y of each vertex in turn, or None if the text is not one line."""
    match = _LINESTRING.fullmatch(text)
    vertices = [vertex.split()[:2] for vertex in match[1].split(",")] if match else []
    try:
        values = [float(value) for vertex in vertices for value in vertex]
    except ValueError:
        return None
    return values if len(values) == 2 * len(vertices) >= 4 else None


def to_wkt(vertices: Sequence[Sequence[float]]) -> str:
    return f"LINESTRING ({', '.join(f'{vertex[0]} {vertex[1]}' for vertex in vertices)})"


@dataclass(frozen=True, eq=False)
class Polylines:
    """Road r passes `vertices[offsets[r] : offsets[r + 1]]`: at least two, NaN if unknown."""

    vertices: Floats
    offsets: Ints
    geographic: bool

    @cached_property
    def road(self) -> Ints:
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))

    @cached_property
    def along(self) -> Floats:
        """Kilometres to each vertex, along all roads laid end to end."""
        steps = np.nan_to_num(apart(self.vertices[:-1], self.vertices[1:], self.geographic))
        steps[self.offsets[1:-1] - 1] = 1  # a gap keeps one road's end from the next one's start
        return np.concatenate([[0], np.cumsum(steps)])

    @cached_property
    def length(self) -> Floats:
        return self.along[self.offsets[1:] - 1] - self.along[self.offsets[:-1]]

    def share(self, vertex: Ints) -> Floats:
        """How far along its road each vertex lies, from 0 to 1."""
        road = self.road[vertex]
        covered = self.along[vertex] - self.along[self.offsets[road]]
        return covered / np.maximum(self.length[road], 1e-12)

    def point(self, road: Ints, share: Floats) -> Floats:
        first, last = self.offsets[road], self.offsets[road + 1] - 1
        at = self.along[first] + share * self.length[road]
        before = np.clip(np.searchsorted(self.along, at, "right") - 1, first, last - 1)
        step = np.maximum(self.along[before + 1] - self.along[before], 1e-12)
        start, end = self.vertices[before], self.vertices[before + 1]
        return start + ((at - self.along[before]) / step)[:, None] * (end - start)

    def line(self, road: int, start: float = 0, end: float = 1) -> Floats:
        """The part of a road between two shares of its length, in that direction."""
        if start > end:
            return self.line(road, end, start)[::-1]
        vertex = np.arange(self.offsets[road], self.offsets[road + 1])
        if (start, end) == (0, 1):
            return self.vertices[vertex]
        share = self.share(vertex)
        ends = self.point(np.array([road, road]), np.array([start, end]))
        return np.vstack([ends[0], self.vertices[vertex[(start < share) & (share < end)]], ends[1]])
