"""What a learner learns from, and how it is split for validation. No split depends on the seed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from emlrp.instance.parts import Bools, Floats, Ints
from emlrp.learn.features import Feature

_FEWEST_TRAINING_ROWS = 8


@dataclass(frozen=True, eq=False)
class Examples:
    x: Floats  # row x column; NaN is unknown
    y: Floats  # a number, or the position of a class
    measured: Bools  # by column: it holds a quantity, not a category's mark
    groups: Ints  # rows of one group, such as one disaster, are held out together
    classes: tuple[str, ...] = ()
    time: Ints | None = None  # each row's position in time, which is the same within a group
    time_column: int | None = None  # of `x`, if the time is also a feature

    @classmethod
    def of(
        cls,
        features: Sequence[Feature],
        y: Floats,
        groups: Ints | None = None,
        classes: tuple[str, ...] = (),
        time: Ints | None = None,
    ) -> "Examples":
        """The rows whose target is known."""
        x = np.hstack([feature.past for feature in features])
        measured = np.concatenate([[not f.categories] * f.past.shape[1] for f in features])
        groups = np.arange(len(y)) if groups is None else groups
        starts = np.cumsum([0, *(feature.past.shape[1] for feature in features)]).tolist()
        column = next((start for start, f in zip(starts, features) if f.is_time), None)
        return cls(x, y, measured, groups, classes, time, column)[~np.isnan(y)]

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Bools | Ints) -> "Examples":
        time = None if self.time is None else self.time[rows]
        return replace(self, x=self.x[rows], y=self.y[rows], groups=self.groups[rows], time=time)

    @property
    def grouped(self) -> bool:
        return len(np.unique(self.groups)) < len(self)

    def ungrouped(self) -> "Examples":
        return replace(self, groups=np.arange(len(self)), time=None)

    def at_most(self, count: int) -> "Examples":
        if len(self) <= count:
            return self
        return self[np.random.default_rng(0).choice(len(self), count, replace=False)]

    def folds(self, count: int) -> Ints:
        """Each row's fold. Two or more groups stay whole, and each class is dealt out evenly."""
        groups = self.groups if np.ptp(self.groups) else np.arange(len(self))
        _, first, group = np.unique(groups, return_index=True, return_inverse=True)
        order = np.random.default_rng(0).permutation(len(first))
        if self.classes:
            order = order[np.argsort(self.y[first][order], kind="stable")]
        return (np.argsort(order) % count)[group]

    def rolling_folds(self, count: int, fewest: int) -> Ints | None:
        """Each row's fold in order of time. Fold 0 is about the first third, and only trains.

        None if the rows have no time, or if fewer than `fewest` could be held out.
        """
        if self.time is None:
            return None
        _, position, sizes = np.unique(self.time, return_inverse=True, return_counts=True)
        earlier = sizes.cumsum() - sizes
        possible = earlier[(earlier >= _FEWEST_TRAINING_ROWS) & (earlier <= len(self) - fewest)]
        if not len(possible):
            return None
        first = possible[np.abs(possible - len(self) / 3).argmin()]
        fold = 1 + (earlier - first) * count // (len(self) - first)
        return np.where(earlier < first, 0, fold)[position]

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
