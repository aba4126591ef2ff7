"""One more stop on a path."""

from collections.abc import Callable
from typing import cast

import numpy as np
from numba.cpython.unsafe import numbers

from emlrp.compiled import inline, kernel
from emlrp.solvers.exact.kernels.layout import BITS, LEVELS, Array, Rules

trailing_zeros = cast(Callable[[int], int], numbers.trailing_zeros)


@inline
def level(load: float, capacity: float) -> int:
    """Never decreases with the load, and forgives the rounding of a difference."""
    return min(int(load / capacity * (LEVELS - 1) + 1e-6), LEVELS - 1)


@inline
def remembers(rules: Rules, memory: int, here: int, site: int) -> bool:
    bit = rules.bit_of[here, site]
    return bit >= 0 and (memory >> bit) & 1 == 1


@inline
def carried(rules: Rules, memory: int, here: int, site: int) -> int:
    """The memory after going on to a site."""
    kept = 1
    while memory:
        bit = rules.bit_of[site, rules.near[here, trailing_zeros(memory)]]
        if bit >= 0:
            kept |= 1 << bit
        memory &= memory - 1
    return kept


@inline
def penalties(rules: Rules, word: int, bits: int) -> float:
    total = 0.0
    while bits:
        total += rules.penalty[word * BITS + trailing_zeros(bits)]
        bits &= bits - 1
    return total


@inline
def count_stop(rules: Rules, odd: Array, before: int, after: int, site: int) -> float:
    """Write the odd counts that follow a stop, and return what its completed pairs cost."""
    total = 0.0
    for word in range(rules.counts.shape[1]):
        bits, counted = odd[before, word], rules.counts[site, word]
        total += penalties(rules, word, bits & counted)
        odd[after, word] = (bits & rules.keeps[site, word]) ^ counted
    return total


@kernel
def traced(labels: Array, ends: Array, home: int) -> Array:
    """The stops of the paths that end in these labels. Label 0 is the depot."""
    lengths = np.zeros(len(ends), np.int64)
    longest = 0
    for path in range(len(ends)):
        label = ends[path]
        while label:
            lengths[path] += 1
            label = labels[label].parent
        longest = max(longest, lengths[path])
    stops = np.full((len(ends), longest + 1), home, np.int16)
    for path in range(len(ends)):
        label = ends[path]
        for position in range(lengths[path] - 1, -1, -1):
            stops[path, position] = labels[label].site
            label = labels[label].parent
    return stops
