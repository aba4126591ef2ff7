"""One part of the search."""

from dataclasses import dataclass

import numpy as np

from emlrp.solvers.exact.kernels.layout import Array, Routes, Rows


@dataclass(eq=False)
class Node:
    """Children share these arrays, so each is replaced and never changed."""

    must_open: Array
    may_open: Array
    rows: Rows
    routes: Routes  # those in the linear program
    allowed: Array  # depot x place x place: the legs that a better plan may use
    bound: float = 0.0
    listed: Routes | None = None  # every route that a better plan may use, once they are few
    gap_when_sifted: float = np.inf
    cut_rounds: int = 0
    stalls: int = 0

    @property
    def depots_decided(self) -> bool:
        return bool((self.must_open == self.may_open).all())
