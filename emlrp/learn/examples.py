"""What a learner learns from, and how it is split for validation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from emlrp.instance.parts import Bools, Floats, Ints
from emlrp.learn.features import Feature


@dataclass(frozen=True, eq=False)
class Examples:
    x: Floats  # row x column; NaN is unknown
    y: Floats  # a number, or the position of a class
    measured: Bools  # by column: it holds a quantity, not a category's mark
    groups: Ints  # rows of one group, such as one disaster, are held out together
    classes: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        features: Sequence[Feature],
        y: Floats,
        groups: Ints | None = None,
        classes: tuple[str, ...] = (),
    ) -> "Examples":
        """The rows whose target is known."""
        x = np.hstack([feature.past for feature in features])
        measured = np.concatenate([[not f.categories] * f.past.shape[1] for f in features])
        groups = np.arange(len(y)) if groups is None else groups
        return cls(x, y, measured, groups, classes)[~np.isnan(y)]

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Bools | Ints) -> "Examples":
        return replace(self, x=self.x[rows], y=self.y[rows], groups=self.groups[rows])

    @property
    def grouped(self) -> bool:
        return len(np.unique(self.groups)) < len(self)

    def ungrouped(self) -> "Examples":
        return replace(self, groups=np.arange(len(self)))

    def at_most(self, count: int, seed: int) -> "Examples":
        if len(self) <= count:
            return self
        return self[np.random.default_rng(seed).choice(len(self), count, replace=False)]

    def folds(self, count: int, seed: int) -> Ints:
        """Each row's fold. Groups stay whole, and each class is dealt out evenly."""
        _, first, group = np.unique(self.groups, return_index=True, return_inverse=True)
        order = np.random.default_rng(seed).permutation(len(first))
        if self.classes:
            order = order[np.argsort(self.y[first][order], kind="stable")]
        return (np.argsort(order) % count)[group]

    def losses(self, predicted: Floats) -> Floats:
        """Each row's squared error, or 1 where its likeliest class is wrong."""
        if self.classes:
            return (predicted.argmax(axis=1) != self.y).astype(float)
        return (predicted - self.y) ** 2

    def error(self, predicted: Floats) -> float:
        """The root mean square error, or the share of wrong classes."""
        mean = float(self.losses(predicted).mean())
        return mean if self.classes else mean**0.5

    def smooth_error(self, predicted: Floats) -> float:
        """For classes the Brier score, which has none of the plateaus that stall a tuner."""
        if not self.classes:
            return self.error(predicted)
        return float(((predicted - self.marks) ** 2).sum(axis=1).mean())

    @property
    def marks(self) -> Floats:
        """Row x class: 1 for its own class."""
        return np.eye(len(self.classes))[self.y.astype(int)]
