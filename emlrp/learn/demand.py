"""Estimates of demand, with intervals and scenarios from the errors on held-out rows."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from emlrp.errors import InputError
from emlrp.instance.parts import Floats, Ints
from emlrp.instance.schema import MOST_ROWS
from emlrp.learn.method import out_of_range
from emlrp.learn.prediction import Prediction
from emlrp.learn.tables import Columns, as_records, with_columns

# the number that represent the errors when they are combined with imputations or shocks
_QUANTILES = 99


def fewest_rows(coverage: float) -> int:
    """Return the least number of held-out errors whose range reaches `coverage`, at least 20."""
    return max(20, math.ceil(2 / (1 - coverage) - 1 - 1e-9))


class VarianceModel(NamedTuple):
    """The errors' variance, as constant, linear and quadratic terms in the prediction."""

    typical: float
    fixed: float
    counting: float
    proportional: float

    def size(self, predicted: Floats) -> Floats:
        ratio = predicted / self.typical
        return np.sqrt(self.fixed + self.counting * ratio + self.proportional * ratio**2)


@dataclass(frozen=True, eq=False)
class Residuals:
    """Cross-conformal errors, each divided by the modelled spread at its prediction."""

    errors: Floats
    groups: Ints
    shape: VarianceModel

    @classmethod
    def of(cls, predicted: Floats, actual: Floats, groups: Ints) -> "Residuals":
        def negative_log_likelihood(shape: VarianceModel) -> float:  # under Laplace errors
            sizes = shape.size(predicted)
            scaled = np.abs((actual - predicted) / sizes)
            return np.log(scaled.mean() + 1e-300) + np.log(sizes).mean()

        typical = float(actual.mean()) or 1.0
        shapes = [VarianceModel(typical, 1, 0, 0)]
        parts = product((0.001, 0.02, 0.2), (0, 1), (0, 0.3, 1, 3))
        shapes += [VarianceModel(typical, *each) for each in parts]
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
        """Return (low, high) for rows that each have one or more equally likely predictions."""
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
        """Return samples, as sample x row. With groups, each sample draws its errors from one."""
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


SAMPLE = "sample-"  # begins the id of each sampled scenario
_ENOUGH_COMPLETE = 100  # with this many complete rows, intervals are calibrated on them alone


def valid_coverage(coverage: float) -> float:
    """Return the coverage as a share, given a share or a percentage. Raises InputError."""
    if not isinstance(coverage, Real) or not (0.5 <= coverage <= 0.999 or 50 <= coverage <= 99.9):
        raise InputError(f"coverage must be from 0.5 to 0.999, not {coverage!r}")
    return coverage / 100 if coverage > 1 else coverage


@dataclass(frozen=True, eq=False, repr=False)
class Estimate(Prediction):
    imputed: Floats  # by row and imputation; they differ where a row has unknown cells
    coverage: float
    seed: int
    shared_shock: bool = False  # the rows are of one period, and their errors have a common part

    @cached_property
    def demand(self) -> Floats:
        return self._rounded(self.imputed.mean(axis=1))

    @property
    def demand_low(self) -> Floats:
        return self._interval[0]

    @property
    def demand_high(self) -> Floats:
        return self._interval[1]

    @property
    def added(self) -> Columns:
        return {n: getattr(self, n).tolist() for n in ("demand", "demand_low", "demand_high")}

    def scenarios(self, count: int) -> dict[str, list[dict[str, Any]]]:
        """Return `count` equally likely samples, as tables `scenarios` and `scenario_demand`."""
        ids = self.ids
        if problems := out_of_range("scenarios", count, MOST_ROWS // len(ids) - 1):
            raise InputError(*problems)
        names = [f"{SAMPLE}{number}" for number in range(1, count + 1)]
        samples = self._rounded(self.residuals.sample(self.imputed, count, self.seed))
        lines = {"scenario": [name for name in names for _ in ids], "site": ids * count}
        return {
            "scenarios": as_records({"id": names}),
            "scenario_demand": as_records(with_columns(lines, {"quantity": samples.flat})),
        }

    def save_scenarios(self, folder: str | Path, count: int) -> list[Path]:
        """Write scenarios.csv and scenario_demand.csv. Only earlier samples are replaced."""
        from emlrp.learn.report import save_scenarios

        return save_scenarios(self, Path(folder), count)

    @cached_property
    def residuals(self) -> Residuals:
        return self._residuals_of(np.ones(len(self.validation.examples), bool))

    @cached_property
    def held_out_interval(self) -> Floats:
        """Return each held-out row's interval as (low, high), calibrated on the other folds."""
        folds = self.validation.examples.folds(10)
        ends = np.zeros((2, len(folds)))
        for fold in np.unique(folds):
            predicted = self.validation.chosen.predicted[folds == fold, None]
            ends[:, folds == fold] = self._ends(self._residuals_of(folds != fold), predicted)
        return ends

    @property
    def held_out_coverage(self) -> float:
        (low, high), actual = self.held_out_interval, self.validation.examples.y
        return float(((low <= actual) & (actual <= high)).mean())

    def to_dict(self) -> dict[str, Any]:
        measured = {"coverage": self.coverage, "held_out_coverage": self.held_out_coverage}
        return super().to_dict() | measured

    def _residuals_of(self, rows: np.ndarray) -> Residuals:
        """Calibrate on complete rows if there are enough, since imputation allows for blanks."""
        examples, predicted = self.validation.examples, self.validation.chosen.predicted
        complete = rows & ~np.isnan(examples.x).any(axis=1)
        rows = complete if complete.sum() >= max(_ENOUGH_COMPLETE, rows.sum() / 2) else rows
        residuals = Residuals.of(predicted[rows], examples.y[rows], examples.groups[rows])
        return residuals.with_random_effect() if self.shared_shock else residuals

    @cached_property
    def _interval(self) -> Floats:
        return self._ends(self.residuals, self.imputed)

    def _ends(self, residuals: Residuals, imputed: Floats) -> Floats:
        low, high = residuals.interval(imputed, self.coverage)
        # With whole values, rounding the ends inwards loses no coverage.
        inward = 0.45 if self._decimals == 0 else -0.5 * 10.0**-self._decimals
        middle = self._rounded(imputed.mean(axis=1))
        low, high = self._rounded(np.maximum(low + inward, 0)), self._rounded(high - inward)
        return np.array([np.minimum(low, middle), np.maximum(high, middle)])

    @cached_property
    def _decimals(self) -> int:
        past = self.dataset.examples.y
        return 0 if (past % 1 == 0).all() else max(2, 4 - int(np.log10(past.mean())))

    def _rounded(self, values: Floats) -> Floats:
        return np.round(values, self._decimals) + 0.0
