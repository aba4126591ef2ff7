"""Intervals and samples, from the errors that a learner made on held-out rows."""

import math
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from emlrp.instance.parts import Floats, Ints

_QUANTILES = 99  # of the errors, where they are combined with imputations or shocks


def fewest_rows(coverage: float) -> int:
    """With fewer errors, even their extremes would cover less than is asked."""
    return max(20, math.ceil(2 / (1 - coverage) - 1 - 1e-9))


class Shape(NamedTuple):
    """An error's variance has a fixed part, one as in counting, and one in proportion to size."""

    typical: float
    fixed: float
    counting: float
    proportional: float

    def size(self, predicted: Floats) -> Floats:
        ratio = predicted / self.typical
        return np.sqrt(self.fixed + self.counting * ratio + self.proportional * ratio**2)


@dataclass(frozen=True, eq=False)
class Residuals:
    """Cross-conformal errors, each divided by the size that is usual at its prediction."""

    errors: Floats
    groups: Ints
    shape: Shape

    @classmethod
    def of(cls, predicted: Floats, actual: Floats, groups: Ints) -> "Residuals":
        def negative_log_likelihood(shape: Shape) -> float:  # under Laplace errors
            sizes = shape.size(predicted)
            scaled = np.abs((actual - predicted) / sizes)
            return np.log(scaled.mean() + 1e-300) + np.log(sizes).mean()

        typical = float(actual.mean()) or 1.0
        shapes = [Shape(typical, 1, 0, 0)]
        parts = product((0.001, 0.02, 0.2), (0, 1), (0, 0.3, 1, 3))
        shapes += [Shape(typical, *each) for each in parts]
        shape = min(shapes, key=negative_log_likelihood)
        return cls((actual - predicted) / shape.size(predicted), groups, shape)

    def with_random_effect(self) -> "Residuals":
        """Model each error as its group's shock plus a part of its own.

        A few past groups understate how large the next shock may be. So shocks follow Student's t,
        with as many degrees of freedom as there are groups.
        """
        from scipy.special import stdtrit

        _, group, sizes = np.unique(self.groups, return_inverse=True, return_counts=True)
        if len(sizes) > len(group) / 2:
            return self
        means = np.bincount(group, self.errors) / sizes
        own = (self.errors - means[group]) * math.sqrt(len(group) / (len(group) - len(sizes)))
        variance = max(np.mean(means**2 - own.var() / sizes), 0)
        steps = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
        shocks = math.sqrt(variance) * stdtrit(len(sizes), steps)
        errors = shocks[:, None] + np.quantile(own, steps, method="weibull")
        return replace(self, errors=errors.ravel(), groups=np.arange(errors.size) // _QUANTILES)

    def interval(self, imputed: Floats, coverage: float) -> Floats:
        """Low and high, for rows that each have one prediction or several equally likely ones."""
        tails = [(1 - coverage) / 2, (1 + coverage) / 2]
        ends = self._shifted(
            imputed[:, 0], np.quantile(self.errors, tails, method="weibull")[:, None]
        )
        steps = np.arange(1, _QUANTILES + 1) / (_QUANTILES + 1)
        errors = np.quantile(self.errors, steps, method="weibull")
        for row in np.flatnonzero(np.ptp(imputed, axis=1)):
            ends[:, row] = np.quantile(self._shifted(imputed[row, :, None], errors), tails)
        return ends

    def sample(self, imputed: Floats, count: int, seed: int) -> Floats:
        """Sample x row. With groups, a sample's errors all come from one, so they move together."""
        rng, rows = np.random.default_rng(seed), np.arange(len(imputed))
        grouped = len(np.unique(self.groups)) < len(self.groups)
        samples = []
        for group in rng.choice(self.groups, count):
            errors = self.errors[self.groups == group] if grouped else self.errors
            guess = imputed[rows, rng.integers(imputed.shape[1], size=len(rows))]
            samples.append(self._shifted(guess, rng.choice(errors, len(rows))))
        return np.array(samples)

    def _shifted(self, predicted: Floats, errors: Floats) -> Floats:
        return np.maximum(predicted + errors * self.shape.size(predicted), 0)
