"""Figures from samples, each with a 95% confidence interval."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from emlrp.instance.parts import Floats

_Z = 1.959964


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def chance(hits: float, count: int) -> Estimate:
    """Wilson's interval, which is sound near 0 and 1."""
    share, pull = hits / count, _Z**2 / count
    middle = (share + pull / 2) / (1 + pull)
    half = _Z * np.sqrt(share * (1 - share) / count + pull / (4 * count)) / (1 + pull)
    return Estimate(
        float(share),
        float(max(0, min(share, middle - half))),
        float(min(1, max(share, middle + half))),
    )


def mean_from_sums(total: float, squares: float, count: int) -> Estimate:
    """Student's interval, for a quantity that is never negative."""
    from scipy.special import stdtrit

    average = float(total / count)
    variance = max(squares - total * average, 0) / (count - 1)
    half = float(stdtrit(count - 1, 0.975) * np.sqrt(variance / count))
    return Estimate(average, max(average - half, 0.0), average + half)


def mean(values: Floats) -> Estimate:
    return mean_from_sums(values.sum(), float(values @ values), len(values))


def quantile(values: Floats, level: float) -> Estimate:
    """From order statistics. With too few samples, there is no upper limit."""
    half = _Z * np.sqrt(level * (1 - level) / len(values))
    levels = np.clip([level, level - half, level + half], 0, 1)
    found = Estimate(*np.quantile(values, levels, method="inverted_cdf").tolist())
    return found._replace(high=np.inf) if level + half >= 1 else found


def tail_mean(values: Floats, level: float) -> Estimate:
    """The mean of the worst 1 - level, as the quantile plus the mean excess over it."""
    edge = quantile(values, level)
    excess = mean(np.maximum(values - edge.value, 0) / (1 - level))
    found = Estimate(*(edge.value + part for part in excess))
    return edge._replace(value=found.value) if edge.high == np.inf else found


@dataclass
class Moments:
    """Running sums for each row, over columns of samples."""

    total: Any = 0.0
    squares: Any = 0.0
    hits: Any = 0

    def add(self, values: Floats, rows: Any, size: int) -> None:
        parts = (
            values.sum(axis=1),
            np.einsum("ij,ij->i", values, values),
            np.count_nonzero(values, axis=1),
        )
        total, squares, hits = (np.bincount(rows, part, size) for part in parts)
        self.total, self.squares, self.hits = (
            self.total + total,
            self.squares + squares,
            self.hits + hits,
        )
