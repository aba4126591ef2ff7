"""The past and present tables, read and checked, as features and a target."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from emlrp.errors import InputError
from emlrp.instance.parts import Floats
from emlrp.instance.problems import Problems, quoted
from emlrp.learn.examples import Examples
from emlrp.learn.features import Feature
from emlrp.learn.rewriting import Columns, plain_columns
from emlrp.learn.tables import InputTable
from emlrp.wording import counted, listed

MOST_INPUTS = 500  # numbers and categories


@dataclass(frozen=True, eq=False)
class Dataset:
    past: InputTable
    now: InputTable
    target: str
    features: Sequence[Feature]
    examples: Examples
    rows: Columns  # of `now`, as they will be written
    notes: tuple[str, ...]
    fewest_rows: int  # that must be held out to measure the error

    @property
    def x(self) -> Floats:
        return np.hstack([feature.now for feature in self.features])


def load_dataset(
    past: InputTable,
    now: InputTable,
    target: str,
    features: Sequence[Feature],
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
    now: InputTable, features: Sequence[Feature], rows: Columns, problems: Problems
) -> None:
    """A footnote or a row of units would otherwise be given a demand."""
    unknown = np.isnan(np.hstack([feature.now for feature in features])).all(axis=1)
    wordy = [all(isinstance(cell, str | None) for cell in row) for row in zip(*rows.values())]
    remarks = np.logical_and(unknown, wordy)
    problems.cells(now.origin, "", remarks, "has nothing to go by; fill it in or remove it")
