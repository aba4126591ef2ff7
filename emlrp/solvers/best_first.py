"""The open nodes of a best-first branch and bound."""

import heapq
import math
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any, Generic, TypeVar

import numpy as np

from emlrp.instance.parts import Floats

N = TypeVar("N")


class BestFirst(Generic[N]):
    """Nodes in order of their bounds, which are numbers or tuples of them.

    Of nodes with equal bounds the oldest comes first or, with `newest_first`, the newest.
    """

    def __init__(self, newest_first: bool = False) -> None:
        self._heap: list[tuple[Any, int, N]] = []
        self._order = count(0, -1 if newest_first else 1)

    def __len__(self) -> int:
        return len(self._heap)

    def __iter__(self) -> Iterator[tuple[Any, N]]:
        """Yield each open node's bound and the node, in no particular order."""
        return ((bound, node) for bound, _, node in self._heap)

    @property
    def bound(self) -> Any:
        """The least bound of an open node, or infinity if there is none."""
        return self._heap[0][0] if self._heap else math.inf

    def add(self, bound: Any, *nodes: N) -> None:
        for node in nodes:
            heapq.heappush(self._heap, (bound, next(self._order), node))

    def explore(
        self, must_stop: Callable[[], object], cutoff: Callable[[], Any] | None = None
    ) -> Iterator[tuple[Any, N]]:
        """Take out and yield each bound and node, until none is below the cutoff.

        The caller adds a node's children, or the node itself if it could not finish it.
        """
        while self._heap and (cutoff is None or self.bound < cutoff()) and not must_stop():
            bound, _, node = heapq.heappop(self._heap)
            yield bound, node


def branch_on(column: int, lower: Floats, upper: Floats) -> list[tuple[Floats, Floats]]:
    """Return the bounds with a 0-1 variable fixed at 1, and those with it fixed at 0."""
    here = np.arange(len(lower)) == column
    return [(np.where(here, 1, lower), upper), (lower, np.where(here, 0, upper))]
