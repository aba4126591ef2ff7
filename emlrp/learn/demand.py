"""An estimate of each row's demand, with its interval and scenarios."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from emlrp.errors import InputError
from emlrp.instance.parts import Floats
from emlrp.instance.schema import MOST_ROWS
from emlrp.learn.intervals import Residuals
from emlrp.learn.method import out_of_range
from emlrp.learn.prediction import Prediction
from emlrp.learn.rewriting import Columns, as_records, with_columns

SAMPLE = "sample-"  # begins the id of each sampled scenario
_ENOUGH_COMPLETE = 100  # rows


def valid_coverage(coverage: float) -> float:
    """A share, or a percentage."""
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
        """Equally likely samples, as the tables `scenarios` and `scenario_demand`."""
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
        from emlrp.learn.saving import save_scenarios

        return save_scenarios(self, Path(folder), count)

    @cached_property
    def residuals(self) -> Residuals:
        return self._residuals_of(np.ones(len(self.validation.examples), bool))

    @cached_property
    def held_out_interval(self) -> Floats:
        """Low and high for each held-out row, calibrated on other rows."""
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
        # Where values are whole, those inside an interval are just as likely as the interval.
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
