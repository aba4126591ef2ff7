"""Demand or disaster levels for today's areas, from a table of past ones."""

from collections.abc import Callable
from typing import Any

import numpy as np

from emlrp.errors import InputError
from emlrp.instance.parts import Floats
from emlrp.instance.problems import Problems
from emlrp.learn.dataset import Dataset, load_dataset
from emlrp.learn.demand import Estimate, valid_coverage
from emlrp.learn.features import shared_features
from emlrp.learn.intervals import fewest_rows
from emlrp.learn.levels import Levels
from emlrp.learn.method import RADIAL_NETWORKS, Method, Names, names
from emlrp.learn.tables import InputTable
from emlrp.learn.targets import (
    event_column,
    read_groups,
    read_target,
    read_times,
    time_column,
    winsorised,
)
from emlrp.learn.trial import Validation

LEARNED = ("demand", "demand_low", "demand_high")


def estimate(
    past: Any,
    now: Any,
    target: str,
    *,
    coverage: float = 0.9,
    kind: str = "auto",
    features: Names = None,
    ignore: Names = None,
    categories: Names = None,
    group: str | None = None,
    time: str | None = None,
    learners: Any = None,
    tuners: Names = None,
    evaluations: int | None = None,
    pca: int | None = None,
    seed: int = 0,
) -> Estimate | Levels:
    """Learn `target` from the columns that both tables have, and predict it for `now`.

    Each table is a file, records, a frame or a dict of columns. `kind` is number, class or auto.
    Rows with the same value in `group` are held out together, and are predicted from those that
    are earlier in the column `time`. `categories` names columns whose numbers are codes.
    `learners` are names or scikit-learn estimators. docs/estimate.md describes them and the tuners.

    Returns an Estimate for numbers, and Levels for classes. Raises InputError for faulty tables or
    options, and Refused without scikit-learn.
    """
    method, coverage = Method.of(learners, tuners, evaluations, pca, seed), valid_coverage(coverage)
    before = InputTable.of(past, "past", "sites", [target])
    (target,) = before.require([target])
    present, problems = InputTable.of(now, "now", "sites", before.headers), Problems()
    y, classes = read_target(before, target, kind, problems)
    if classes and set(method.learners) & set(RADIAL_NETWORKS):
        raise InputError(f"an RBF network learns numbers, and {target!r} holds classes")
    group = before.require([group])[0] if group else event_column(before, present)
    groups = read_groups(before, group, ~np.isnan(y), problems) if group else None
    time = before.require([time])[0] if time else time_column(before, present)
    times = read_times(before, time, groups, ~np.isnan(y), problems) if time else None
    groups = times if groups is None else groups
    reserved = reserved_columns(before, target, ignore, features) + ([group] if group else [])
    shared = shared_features(
        before, present, problems, reserved, names(features), names(categories), time
    )
    y = y if classes else winsorised(before, target, y, shared, problems)
    fewest = fewest_rows(0.9 if classes else coverage)
    dataset = load_dataset(
        before, present, target, shared, y, problems, fewest, groups, classes, times
    )
    validation, imputed = learn(dataset, method)
    if classes:
        return Levels(dataset, validation, imputed.mean(axis=1))
    return Estimate(dataset, validation, imputed, coverage, method.seed)


def reserved_columns(past: InputTable, target: str, ignore: Names, features: Names) -> list[str]:
    """Those that are not features. Earlier estimates are among them, unless they are asked for."""
    earlier = () if names(features) else filter(None, map(past.find, LEARNED))
    return [target, *past.require(names(ignore)), *earlier]


def learn(
    dataset: Dataset,
    method: Method,
    last_value: Callable[[Floats], Floats] | None = None,
    required: str | None = None,
) -> tuple[Validation, Floats]:
    """Validate the learners, and predict each present row for each imputation of its blanks."""
    from emlrp.learn.imputation import predict_imputed
    from emlrp.learn.validation import quiet_single_thread, validate

    required = method.learners[0] if len(method.learners) == 1 else required
    with quiet_single_thread():
        validation, predictor = validate(
            dataset.examples, method, dataset.fewest_rows, last_value, required
        )
        return validation, predict_imputed(predictor, dataset.examples, dataset.x, method.seed)
