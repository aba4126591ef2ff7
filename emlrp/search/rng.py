"""Random numbers from a generator of the run's own, so that threads never share one."""

import numpy as np

from emlrp.compiled import inline
from emlrp.search.state import Generator


@inline
def _bits(rng: Generator) -> int:
    """Return 32 bits from a 64-bit linear congruential generator with Knuth's constants."""
    rng.state = rng.state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64(rng.state >> np.uint64(32))  # type: ignore[return-value]


@inline
def uniform(rng: Generator) -> float:
    """Return a number strictly between 0 and 1."""
    return (_bits(rng) + 0.5) * 2.0**-32


@inline
def below(rng: Generator, count: int) -> int:
    """Return a whole number from 0 to `count` - 1."""
    return (_bits(rng) * count) >> 32
