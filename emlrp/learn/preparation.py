"""Scaling, filling and PCA. All of it is fitted to training rows alone."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from sklearn.decomposition import PCA
from sklearn.linear_model import RidgeCV

from emlrp.instance.parts import Floats
from emlrp.learn.examples import Examples

SCALES = ("plain", "root", "log")
_CHUNK = 2000  # rows predicted at once
_FARTHEST = 1e4  # times the largest past value

Predictor = Callable[[Floats], Floats]


class Prepared:
    """Training rows in standard units, and the way there and back for other rows.

    On the root and log scales, the target and the features that are sizes, such as a population,
    are transformed alike, so that a need in proportion to size is a straight line.
    """

    def __init__(self, examples: Examples, scale: str, components: int | None, seed: int) -> None:
        self.examples, self.scale, self.seed = examples, scale, seed
        self.centres: dict[object, Floats] = {}  # an RBF network's, kept between evaluations
        x, known = examples.x, ~np.isnan(examples.x)
        least = np.min(x, axis=0, where=known, initial=np.inf)
        most = np.max(x, axis=0, where=known, initial=-np.inf)
        self._sizes = examples.measured & (least >= 0) & (most > np.maximum(20, 3 * least))
        self._varies = most > least
        x = np.ma.masked_invalid(self._bent(x))
        self._mean = x.mean(axis=0).filled(0)
        self._spread = np.where(examples.measured & self._varies, x.std(axis=0).filled(1), 1)
        self._pca: PCA | None = None
        standard = self.standard(examples.x)
        self._box = standard.min(axis=0), standard.max(axis=0)
        if components and self._varies.any():
            self._pca = PCA(min(components, *standard.shape), svd_solver="full").fit(standard)
        self.x = self._projected(standard)
        self._floor = 0.02 * float(examples.y.mean()) or 1.0
        bent = self._forward(examples.y, self._floor)
        self._level, self._unit = bent.mean(), bent.std() or 1.0
        self.y = examples.y if examples.classes else (bent - self._level) / self._unit

    def standard(self, x: Floats) -> Floats:
        """Unknown cells take the training mean."""
        return np.nan_to_num((self._bent(x) - self._mean) / self._spread) * self._varies

    def in_own_units(self, standard: Floats) -> Floats:
        """The inverse of `standard`, on the plain scale."""
        return standard * self._spread + self._mean

    def predict(self, predictor: Predictor, x: Floats, straight: bool = False) -> Floats:
        """In the target's own units, or each class's chance.

        A curved learner knows nothing beyond its training range, so a straight trend takes over.
        """
        standard = self.standard(x)
        inside = self._projected(standard if straight else np.clip(standard, *self._box))
        raw = np.concatenate([predictor(inside[k : k + _CHUNK]) for k in range(0, len(x), _CHUNK)])
        if self.examples.classes:
            return raw
        if not straight:
            raw = raw + (self._projected(standard) - inside) @ self._slopes
        ceiling = self._forward(self.examples.y.max() * _FARTHEST, self._floor)
        bent = np.minimum(raw * self._unit + self._level, ceiling)
        if self.scale == "log":
            return np.maximum(np.exp(bent) - self._floor, 0)
        return np.maximum(bent, 0) ** (2 if self.scale == "root" else 1)

    @cached_property
    def _slopes(self) -> Floats:
        return RidgeCV(alphas=(0.01, 1, 10, 100)).fit(self.x, self.y).coef_

    def _projected(self, standard: Floats) -> Floats:
        return self._pca.transform(standard) if self._pca else standard

    def _bent(self, x: Floats) -> Floats:
        if self.scale == "plain":
            return x
        return np.where(self._sizes, self._forward(np.maximum(x, 0), 1), x)

    def _forward(self, values: Floats, floor: float) -> Floats:
        if self.scale == "log":
            return np.log(values + floor)
        return np.sqrt(values) if self.scale == "root" else values
