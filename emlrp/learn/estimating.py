"""Estimates demand or disaster levels from past areas, and forecasts the next period."""

from collections.abc import Callable
from typing import Any

import numpy as np

from emlrp.errors import InputError
from emlrp.instance.parts import Floats, Ints
from emlrp.instance.problems import Problems, quoted, suggestion
from emlrp.instance.sheet import Sheet
from emlrp.learn.columns import (
    InputColumn,
    event_column,
    read_groups,
    read_periods,
    read_target,
    read_times,
    shared_features,
    time_column,
    winsorised,
)
from emlrp.learn.dataset import Dataset, load_dataset
from emlrp.learn.demand import Estimate, fewest_rows, valid_coverage
from emlrp.learn.method import (
    LAST,
    RADIAL_NETWORKS,
    LearningOptions,
    Names,
    Validation,
    names,
    out_of_range,
)
from emlrp.learn.prediction import Levels
from emlrp.learn.tables import InputTable, category, row_ids
from emlrp.wording import counted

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
    """Learn a column from past rows, and predict it for the present ones.

    docs/estimate.md describes the learners and tuners.

    Args:
        past: The rows to learn from: a file, records, a data frame or a dict of columns.
        now: The rows to predict, in any of the same forms.
        target: The column of `past` to learn.
        coverage: The probability that an interval holds the true value.
        kind: Whether the target is a `number` or a `class`. `auto` decides from its values.
        features: The columns to learn from. By default they are those that both tables have.
        ignore: Columns that are not features.
        categories: Columns whose numbers are codes.
        group: A column, such as the disaster. Rows with one value in it are held out together.
        time: A column of times. Held-out rows are then predicted from earlier rows only.
        learners: The learners to compare, as names or scikit-learn estimators.
        tuners: The methods that tune their parameters.
        evaluations: The number of parameter settings that a tuner may try.
        pca: The number of principal components to reduce the features to.
        seed: The seed of the learners and tuners.

    Returns:
        An `Estimate` for numbers, and `Levels` for classes.

    Raises:
        InputError: A table or option is faulty.
        Refused: scikit-learn is not installed.
    """
    method, coverage = (
        LearningOptions.of(learners, tuners, evaluations, pca, seed),
        valid_coverage(coverage),
    )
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
    """Return the columns that are not features. Earlier estimates count, unless they are chosen."""
    earlier = () if names(features) else filter(None, map(past.find, LEARNED))
    return [target, *past.require(names(ignore)), *earlier]


def learn(
    dataset: Dataset,
    method: LearningOptions,
    last_value: Callable[[Floats], Floats] | None = None,
    required: str | None = None,
) -> tuple[Validation, Floats]:
    """Validate the learners, and predict each present row for each imputation of its blanks."""
    from emlrp.learn.preparation import predict_imputed
    from emlrp.learn.validation import quiet_single_thread, validate

    required = method.learners[0] if len(method.learners) == 1 else required
    with quiet_single_thread():
        validation, predictor = validate(
            dataset.examples, method, dataset.fewest_rows, last_value, required
        )
        return validation, predict_imputed(predictor, dataset.examples, dataset.x, method.seed)


USUAL_LAGS, MOST_LAGS = 12, 100


def forecast(
    past: Any,
    now: Any = None,
    *,
    target: str,
    period: str,
    lags: int | None = None,
    coverage: float = 0.9,
    features: Names = None,
    ignore: Names = None,
    categories: Names = None,
    learners: Any = None,
    tuners: Names = None,
    evaluations: int | None = None,
    pca: int | None = None,
    seed: int = 0,
) -> Estimate:
    """Forecast each site's value in the period after the last.

    One learner serves all sites. Each site keeps its last value unless a learner clearly does
    better. The parameters that are not listed here are those of `estimate`.

    Args:
        past: A table with a row for each site and period.
        now: The sites to forecast; by default all. Its columns that `past` also has are features.
        target: The column to forecast.
        period: The column that puts the rows in order of time.
        lags: The number of a site's latest values that are features.

    Returns:
        An `Estimate` with a row for each site.

    Raises:
        InputError: A table or option is faulty.
        Refused: scikit-learn is not installed.
    """
    method, coverage = (
        LearningOptions.of(learners, tuners, evaluations, pca, seed),
        valid_coverage(coverage),
    )
    problems = Problems()
    problems.errors += out_of_range("lags", lags, MOST_LAGS)
    before = InputTable.of(past, "past", "sites", [target, period])
    target, period = before.require([target, period])
    y = read_target(before, target, "number", problems)[0]
    when, last = read_periods(before, period, problems)
    site, sites = _sites(before, period, when, problems)
    if now is None:
        present = InputTable("sites", Sheet.of(before.source, {"id": sites}))
    else:
        present = InputTable.of(now, "now", "sites", [*before.headers, "id", "name"])
    asked = _find_sites(present, sites, problems)
    problems.raise_any()
    lags = lags or _usual_lags(when, fewest_rows(coverage))
    shared = _earlier_values(y, (site, when), asked, lags, target)
    if now is not None:
        reserved = [period, *reserved_columns(before, target, ignore, features)]
        own = shared_features(
            before, present, problems, reserved, names(features), names(categories)
        )
        shared += own
    changes = _changes_in_total(y, shared[0].past[:, 0], when)
    y = np.where((when < lags) | np.isnan(shared[0].past[:, 0]), np.nan, y)
    problems.note(
        f"This is the period after {quoted(last)}, from the last {counted(lags, 'value')}."
    )
    dataset = load_dataset(
        before, present, target, shared, y, problems, fewest_rows(coverage), when, time=when
    )
    typical = dataset.examples.y.mean()
    validation, imputed = learn(dataset, method, lambda x: _latest_known(x[:, :lags], typical))
    last_values = _latest_known(dataset.x[:, :lags], typical)
    if (
        len(shared) == lags
        and len(set(asked)) == len(sites)
        and validation.chosen.learner != LAST
        and imputed.any()
    ):
        # If the lags are the only features, limit the total's change to the range seen in the past.
        total = imputed.mean(axis=1).sum()
        imputed *= (
            np.clip(total, *(last_values.sum() * changes)) / total if last_values.any() else 1
        )
    return Estimate(dataset, validation, imputed, coverage, method.seed, shared_shock=True)


def _latest_known(lagged: Floats, otherwise: float) -> Floats:
    """Return each row's first value that is not NaN."""
    first = np.isnan(lagged).argmin(axis=1)
    return np.nan_to_num(lagged[np.arange(len(lagged)), first], nan=otherwise)


def _changes_in_total(y: Floats, previous: Floats, when: Ints) -> Floats:
    """Return the least and the greatest ratio of one period's total to the last, enclosing 1."""
    both = ~np.isnan(y + previous)
    after, before = (np.bincount(when[both], values[both]) for values in (y, previous))
    ratios = np.append(after[before > 0] / before[before > 0], 1)
    return np.array([ratios.min(), np.inf if after[before == 0].any() else ratios.max()])


def _sites(past: InputTable, period: str, when: Ints, problems: Problems) -> tuple[Ints, list[str]]:
    """Return each row's site, and the sites' ids. Without a column of ids, there is one site."""
    header = past.header_for("id", "name")
    ids = row_ids(past) if header else ["S1"] * len(past)
    problems.cells(past.origin, header or "", [not name for name in ids], "is missing")
    spelling: dict[str, str] = {}
    for name in ids:
        spelling.setdefault(category(name), name)
    number = {key: k for k, key in enumerate(spelling)}
    site = np.array([number[category(name)] for name in ids])
    repeated = np.ones(len(past), bool)
    repeated[np.unique([site, when], axis=1, return_index=True)[1]] = False
    if repeated.any() and not header:
        raise InputError(f"{past.source}: periods repeat, but no column 'site' or 'id' names sites")
    problems.cells(past.origin, period, repeated, lambda r: f"is given twice for {quoted(ids[r])}")
    return site, list(spelling.values())


def _find_sites(now: InputTable, sites: list[str], problems: Problems) -> Ints:
    ids, number = row_ids(now), {category(name): k for k, name in enumerate(sites)}
    found = np.array([number.get(category(name), -1) for name in ids])
    problems.cells(
        now.origin,
        now.header_for("id", "name") or "",
        found < 0,
        lambda r: f"{quoted(ids[r])} has no history{suggestion(ids[r], sites)}",
    )
    return found


def _usual_lags(when: Ints, fewest: int) -> int:
    """Return the default lags: a third of the periods, or fewer to leave enough rows to learn."""
    lags = range(min((when.max() + 1) // 3, USUAL_LAGS), 1, -1)
    return next((count for count in lags if (when >= count).sum() >= 2 * fewest), 1)


def _earlier_values(
    y: Floats, rows: tuple[Ints, Ints], asked: Ints, lags: int, target: str
) -> list[InputColumn]:
    site, when = rows
    value = dict(zip(zip(site.tolist(), when.tolist()), y.tolist()))

    def back(sites: Ints, periods: Ints) -> Floats:
        return np.array([[value.get(key, np.nan)] for key in zip(sites.tolist(), periods.tolist())])

    coming = np.full(len(asked), when.max() + 1)
    return [
        InputColumn(f"{target} {lag} back", back(site, when - lag), back(asked, coming - lag))
        for lag in range(1, lags + 1)
    ]
