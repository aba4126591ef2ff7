"""Random numbers from the search's own state, so that threads never share a generator."""

import numpy as np

from emlrp.compiled import inline
from emlrp.search.layout import Search


@inline
def _bits(s: Search) -> int:
    """32 bits from a 64-bit linear congruential generator (Knuth's constants)."""
    s.random = s.random * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64(s.random >> np.uint64(32))  # type: ignore[return-value]


@inline
def uniform(s: Search) -> float:
    """Strictly between 0 and 1."""
    return (_bits(s) + 0.5) * 2.0**-32


@inline
def below(s: Search, count: int) -> int:
    return (_bits(s) * count) >> 32
