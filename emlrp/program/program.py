"""A sparse mixed 0-1 linear program with named blocks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Block:
    """A run of neighbouring variables or rows that mean one kind of thing."""

    start: int
    stop: int
    label: Callable[[int], str] | None = None  # names a member, by its position in the block


@dataclass(frozen=True, eq=False)
class Program:
    """Minimise cost @ x + offset, with row_lower <= matrix @ x <= row_upper, lower <= x <= upper."""

    cost: Floats
    matrix: sparse.csr_array
    row_lower: Floats
    row_upper: Floats
    lower: Floats
    upper: Floats
    whole: NDArray[np.bool_]
    variables: Mapping[str, Block]
    rows: Mapping[str, Block]
    offset: float = 0.0
    name: str = "program"

    @property
    def binary(self) -> NDArray[np.bool_]:
        return self.whole & (self.lower >= 0) & (self.upper <= 1)
