"""The examples that a learner trains on, their folds, and the rows to predict.

No split into folds depends on the seed.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from emlrp.errors import InputError
from emlrp.instance.parts import Bools, Floats, Ints
from emlrp.instance.problems import Problems, quoted
from emlrp.learn.columns import InputColumn
from emlrp.learn.tables import Columns, InputTable, plain_columns
from emlrp.wording import counted, listed

_FEWEST_TRAINING_ROWS = 8


@dataclass(frozen=True, eq=False)
class Examples:
    x: Floats  # row x column; NaN marks an unknown value
    y: Floats  # a number, or the index of a class
    measured: Bools  # by column: true for a quantity, and false for a category's 0-1 indicator
    groups: Ints  # rows of one group, such as one disaster, are held out together
    classes: tuple[str, ...] = ()
    time: Ints | None = None  # each row's position in time, which is the same within a group
    time_column: int | None = None  # the time's column in `x`, if it is also a feature

    @classmethod
    def of(
        cls,
        features: Sequence[InputColumn],
        y: Floats,
        groups: Ints | None = None,
        classes: tuple[str, ...] = (),
        time: Ints | None = None,
    ) -> "Examples":
        """Build the examples from the rows whose target is known."""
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
        """Return each row's fold. Two or more groups stay whole, and classes are stratified."""
        groups = self.groups if np.ptp(self.groups) else np.arange(len(self))
        _, first, group = np.unique(groups, return_index=True, return_inverse=True)
        order = np.random.default_rng(0).permutation(len(first))
        if self.classes:
            order = order[np.argsort(self.y[first][order], kind="stable")]
        return (np.argsort(order) % count)[group]

    def rolling_folds(self, count: int, fewest: int) -> Ints | None:
        """Return each row's fold in order of time. Fold 0, about the first third, only trains.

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
        """Return each row's squared error, or for classes 1 where the predicted class is wrong."""
        if self.classes:
            return (predicted.argmax(axis=1) != self.y).astype(float)
        return (predicted - self.y) ** 2

    def error(self, predicted: Floats) -> float:
        """Return the root mean square error, or the share of wrong classes."""
        mean = float(self.losses(predicted).mean())
        return mean if self.classes else mean**0.5

    def smooth_error(self, predicted: Floats) -> float:
        """Return the error to tune on. For classes it is the Brier score, which has no plateaus."""
        if not self.classes:
            return self.error(predicted)
        return float(((predicted - self.one_hot) ** 2).sum(axis=1).mean())

    @property
    def one_hot(self) -> Floats:
        """The one-hot encoding of the classes, as row x class."""
        return np.eye(len(self.classes))[self.y.astype(int)]


MOST_INPUTS = 500  # columns of the design matrix: one for each number, and one for each category


@dataclass(frozen=True, eq=False)
class Dataset:
    past: InputTable
    now: InputTable
    target: str
    features: Sequence[InputColumn]
    examples: Examples
    rows: Columns  # the rows of `now`, as they will be written
    notes: tuple[str, ...]
    fewest_rows: int  # the least number of held-out rows that can measure the error

    @property
    def x(self) -> Floats:
        return np.hstack([feature.now for feature in self.features])


def load_dataset(
    past: InputTable,
    now: InputTable,
    target: str,
    features: Sequence[InputColumn],
    y: Floats,
    problems: Problems,
    fewest_rows: int,
    groups: np.ndarray | None = None,
    classes: tuple[str, ...] = (),
    time: np.ndarray | None = None,
) -> Dataset:
    """Assemble the dataset. Raises InputError with all of `problems`, or if it is too small."""
    rows = plain_columns(now, [feature.name for feature in features], problems)
    if features and len(rows) > 1:
        _refuse_remarks(now, features, rows, problems)
    problems.raise_any()
    if (count := int((~np.isnan(y)).sum())) < fewest_rows:
        raise InputError(
            f"{past.source}: has {counted(count, 'row')} with {quoted(target)} to learn from."
            f" At least {fewest_rows:,} are needed to tell how far off an estimate may be."
        )
    if not features:
        none = f"{past.source} and {now.source} share no column that could tell {quoted(target)}."
        raise InputError(none, *problems.notes)
    examples = Examples.of(features, y, groups, classes, time)
    if (width := examples.x.shape[1]) > MOST_INPUTS:
        many = f"{width:,} numbers and categories; the limit is {MOST_INPUTS}"
        raise InputError(f"{past.source}: its features are {many}. Choose some with --features.")
    if gaps := int(np.isnan(examples.x).any(axis=1).sum()):
        problems.note(f"{past.source}: blank cells in {counted(gaps, 'row')} take the mean.")
    if lacking := [feature for feature in features if np.isnan(feature.now).any()]:
        gaps = int(np.isnan(np.hstack([feature.now for feature in lacking])).any(axis=1).sum())
        problems.note(
            f"{now.source}: {listed(quoted(feature.name) for feature in lacking)} unknown in"
            f" {counted(gaps, 'row')}. Similar past rows stand in, which is less sure."
        )
    return Dataset(past, now, target, features, examples, rows, tuple(problems.notes), fewest_rows)


def _refuse_remarks(
    now: InputTable, features: Sequence[InputColumn], rows: Columns, problems: Problems
) -> None:
    """Report rows that hold only text and no known feature, such as footnotes or units."""
    unknown = np.isnan(np.hstack([feature.now for feature in features])).all(axis=1)
    wordy = [all(isinstance(cell, str | None) for cell in row) for row in zip(*rows.values())]
    remarks = np.logical_and(unknown, wordy)
    problems.cells(now.origin, "", remarks, "has nothing to go by; fill it in or remove it")
