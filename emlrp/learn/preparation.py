"""Scaling, imputation and PCA, all fitted to the training rows alone."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from sklearn.decomposition import PCA
from sklearn.linear_model import RidgeCV
from sklearn.metrics.pairwise import nan_euclidean_distances

from emlrp.instance.parts import Floats
from emlrp.learn.dataset import Examples

MOST_TRAINING_ROWS = 2000  # a kernel matrix grows with the square of the rows
_CHUNK = 2000  # rows predicted at once
_FARTHEST = 1e4  # a prediction is at most this times the largest past value
# a trend is followed freely beyond a feature's past range by this share of that range
_MARGIN = 0.25

Predictor = Callable[[Floats], Floats]


class Prepared:
    """Standardised training rows, and the same transformation and its inverse for other rows.

    On the root and log scales, the target and the features that are sizes, such as a population,
    are transformed alike, so that a need in proportion to size is a straight line.
    """

    def __init__(self, examples: Examples, scale: str, components: int | None, seed: int) -> None:
        self.examples, self.scale, self.seed = examples, scale, seed
        self.centres: dict[object, Floats] = {}  # a cache of RBF networks' centres
        x, known = examples.x, ~np.isnan(examples.x)
        least = np.min(x, axis=0, where=known, initial=np.inf)
        most = np.max(x, axis=0, where=known, initial=-np.inf)
        self._sizes = examples.measured & (least >= 0) & (most > np.maximum(20, 3 * least))
        self._varies = most > least
        least, most = np.where(self._varies, [least, most], 0)
        margin = _MARGIN * (most - least)
        if examples.time_column is not None:
            margin[examples.time_column] = self._sizes[examples.time_column] = 0
        self._supported = least - margin, most + margin
        self._smallest = np.maximum(least[self._sizes], 1e-300)
        x = np.ma.masked_invalid(self._transformed(x))
        self._mean = x.mean(axis=0).filled(0)
        self._spread = np.where(examples.measured & self._varies, x.std(axis=0).filled(1), 1)
        self._pca: PCA | None = None
        standard = self.standard(examples.x)
        self._box = standard.min(axis=0), standard.max(axis=0)
        if components and self._varies.any():
            self._pca = PCA(min(components, *standard.shape), svd_solver="full").fit(standard)
        self.x = self._projected(standard)
        self._floor = 0.02 * float(examples.y.mean()) or 1.0
        transformed = self._forward(examples.y, self._floor)
        self.level, self.unit = transformed.mean(), transformed.std() or 1.0
        self.y = examples.y if examples.classes else (transformed - self.level) / self.unit

    def standard(self, x: Floats) -> Floats:
        """Return the rows in standard units. Unknown cells take the training mean."""
        return np.nan_to_num((self._transformed(x) - self._mean) / self._spread) * self._varies

    def in_own_units(self, standard: Floats) -> Floats:
        """Undo `standard`, for data on the plain scale."""
        return standard * self._spread + self._mean

    def predict(self, predictor: Predictor, x: Floats, extrapolates: bool = False) -> Floats:
        """Predict in the target's own units, or each class's probability.

        A trend in time stops at the training range. Any other is followed for a margin beyond it.
        Further out, the prediction changes at most in proportion to the features. It is at
        least half the least past value, scaled down for a row that is smaller than any past one.
        """
        edge = np.clip(x, *self._supported)
        predicted = self._on_trend(predictor, edge, extrapolates)
        if self.examples.classes:
            return predicted
        smaller = (np.fmin(x[:, self._sizes].clip(1e-300), self._smallest) / self._smallest).prod(
            axis=1
        )
        predicted = np.maximum(predicted, 0.5 * self.examples.y.min() * smaller)
        far = self._varies & self.examples.measured & (x != edge) & (x > 0) & (edge > 0)
        if self.examples.time_column is not None:
            far[:, self.examples.time_column] = False
        if (rows := far.any(axis=1)).any():
            ratios = np.divide(x, edge, out=np.ones(x.shape), where=far)[rows]
            most = np.maximum(ratios, 1 / ratios).prod(axis=1)
            trend = self._on_trend(predictor, np.where(far, x, edge)[rows], extrapolates)
            predicted[rows] = np.clip(trend, predicted[rows] / most, predicted[rows] * most)
        return predicted

    def _on_trend(self, predictor: Predictor, x: Floats, extrapolates: bool) -> Floats:
        """Predict, and continue a learner that does not extrapolate by a linear trend."""
        standard = self.standard(x)
        inside = self._projected(standard if extrapolates else np.clip(standard, *self._box))
        raw = np.concatenate([predictor(inside[k : k + _CHUNK]) for k in range(0, len(x), _CHUNK)])
        if self.examples.classes:
            return raw
        if not extrapolates:
            raw = raw + (self._projected(standard) - inside) @ self._slopes
        ceiling = self._forward(self.examples.y.max() * _FARTHEST, self._floor)
        transformed = np.minimum(raw * self.unit + self.level, ceiling)
        if self.scale == "log":
            return np.maximum(np.exp(transformed) - self._floor, 0)
        return np.maximum(transformed, 0) ** (2 if self.scale == "root" else 1)

    @cached_property
    def _slopes(self) -> Floats:
        return RidgeCV(alphas=(0.01, 1, 10, 100)).fit(self.x, self.y).coef_

    def _projected(self, standard: Floats) -> Floats:
        return self._pca.transform(standard) if self._pca else standard

    def _transformed(self, x: Floats) -> Floats:
        if self.scale == "plain":
            return x
        return np.where(self._sizes, self._forward(np.maximum(x, 0), 1), x)

    def _forward(self, values: Floats, floor: float) -> Floats:
        if self.scale == "log":
            return np.log(values + floor)
        return np.sqrt(values) if self.scale == "root" else values


_DONORS = 60
_IMPUTED_AT_ONCE = 1000


def predict_imputed(predictor: Predictor, examples: Examples, x: Floats, seed: int) -> Floats:
    """Predict by row and imputation. Each imputation fills unknown cells from a similar past row.

    A row that lacks an important feature thus gets a wide interval.
    """
    count = min(_DONORS, len(examples) // 3) if np.isnan(x).any() else 1
    found = np.repeat(predictor(x)[:, None], count, axis=1)
    donors = examples.at_most(MOST_TRAINING_ROWS)
    units = Prepared(donors, "log", None, seed)
    unknown, known = np.isnan(x), ~np.isnan(donors.x)
    theirs = np.where(known, units.standard(donors.x), np.nan)
    incomplete = np.flatnonzero(unknown.any(axis=1))
    for start in range(0, len(incomplete), _IMPUTED_AT_ONCE):
        rows = incomplete[start : start + _IMPUTED_AT_ONCE]
        own = np.where(unknown[rows], np.nan, units.standard(x[rows]))
        distance = np.nan_to_num(nan_euclidean_distances(own, theirs))
        distance += 1e-6 * np.random.default_rng(seed).random(len(donors))  # random tie-breaking
        distance += 1e6 * (unknown[rows].astype(float) @ ~known.T)  # a donor must have those cells
        nearest = np.argpartition(distance, count, axis=1)[:, :count]
        filled = np.where(unknown[rows, None], donors.x[nearest], x[rows, None])
        predicted = predictor(filled.reshape(-1, x.shape[1]))
        found[rows] = predicted.reshape(len(rows), count, *predicted.shape[1:])
    return found
