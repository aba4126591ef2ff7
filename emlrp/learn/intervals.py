"""Intervals and samples, from the errors that a learner made on held-out rows."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np

from emlrp.instance.parts import Floats, Ints

_QUANTILES = 99  # of the errors, where they are mixed with other doubt


def fewest_rows(coverage: float) -> int:
    """With fewer errors, even their extremes would cover less than is asked."""
    return max(20, math.ceil(2 / (1 - coverage) - 1 - 1e-9))


@dataclass(frozen=True, eq=False)
class Spread:
    """Cross-conformal errors, each divided by (prediction + offset) ^ power.

    The power says how errors grow with the prediction: from 0, not at all, to 1, in proportion.
    """

    errors: Floats
    groups: Ints
    offset: float
    power: float

    @classmethod
    def of(cls, predicted: Floats, actual: Floats, groups: Ints) -> "Spread":
        def unlikeliness(shape: tuple[float, float]) -> float:  # under Laplace errors
            sizes = (predicted + shape[0]) ** shape[1]
            return (
                np.log(np.abs((actual - predicted) / sizes).mean() + 1e-300) + np.log(sizes).mean()
            )

        typical = float(actual.mean()) or 1.0
        shapes = product((0.02 * typical, 0.2 * typical), (0, 0.25, 0.5, 0.75, 1))
        offset, power = min(shapes, key=unlikeliness)
        return cls((actual - predicted) / (predicted + offset) ** power, groups, offset, power)

    def interval(self, guesses: Floats, coverage: float) -> Floats:
        """Low and high, for rows that each have one prediction or several equally likely ones."""
        tails = [(1 - coverage) / 2, (1 + coverage) / 2]
        ends = self._shifted(
            guesses[:, 0], np.quantile(self.errors, tails, method="weibull")[:, None]
        )
        steps = np.arange(1, _QUANTILES + 1) / (_QUANTILES + 1)
        errors = np.quantile(self.errors, steps, method="weibull")
        for row in np.flatnonzero(np.ptp(guesses, axis=1)):
            ends[:, row] = np.quantile(self._shifted(guesses[row, :, None], errors), tails)
        return ends

    def sample(self, guesses: Floats, count: int, seed: int) -> Floats:
        """Sample x row. With groups, a sample's errors all come from one, so they move together."""
        rng, rows = np.random.default_rng(seed), np.arange(len(guesses))
        grouped = len(np.unique(self.groups)) < len(self.groups)
        samples = []
        for group in rng.choice(self.groups, count):
            errors = self.errors[self.groups == group] if grouped else self.errors
            guess = guesses[rows, rng.integers(guesses.shape[1], size=len(rows))]
            samples.append(self._shifted(guess, rng.choice(errors, len(rows))))
        return np.array(samples)

    def _shifted(self, predicted: Floats, errors: Floats) -> Floats:
        return np.maximum(predicted + errors * (predicted + self.offset) ** self.power, 0)
