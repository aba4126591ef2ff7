"""Each site's demand in the next period, from its own latest values."""

from typing import Any

import numpy as np

from emlrp.errors import InputError
from emlrp.instance.parts import Floats, Ints
from emlrp.instance.problems import Problems, quoted, suggestion
from emlrp.instance.sheet import Sheet
from emlrp.learn.dataset import load_dataset
from emlrp.learn.demand import Estimate, valid_coverage
from emlrp.learn.estimating import learn, reserved_columns
from emlrp.learn.features import Feature, shared_features
from emlrp.learn.intervals import fewest_rows
from emlrp.learn.method import Method, Names, names, out_of_range
from emlrp.learn.periods import read_periods
from emlrp.learn.rewriting import row_ids
from emlrp.learn.tables import InputTable, category
from emlrp.learn.targets import read_target
from emlrp.learn.trial import LAST
from emlrp.wording import counted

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
    """Forecast the period after the last, from a row for each site and period.

    One learner serves all sites. Its features are a site's last `lags` values, and any columns
    that `now` shares with `past`. Without `now`, every site in `past` is forecast. Each site
    keeps its last value unless a learner clearly does better. The other options, the result and
    the errors are those of `estimate`.
    """
    method, coverage = Method.of(learners, tuners, evaluations, pca, seed), valid_coverage(coverage)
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
        # With nothing but history to go by, the total changes by no more than it has before.
        total = imputed.mean(axis=1).sum()
        imputed *= (
            np.clip(total, *(last_values.sum() * changes)) / total if last_values.any() else 1
        )
    return Estimate(dataset, validation, imputed, coverage, method.seed, shared_shock=True)


def _latest_known(lagged: Floats, otherwise: float) -> Floats:
    """Each row's first value that is not NaN."""
    first = np.isnan(lagged).argmin(axis=1)
    return np.nan_to_num(lagged[np.arange(len(lagged)), first], nan=otherwise)


def _changes_in_total(y: Floats, previous: Floats, when: Ints) -> Floats:
    """The least and the greatest ratio of a period's total to the one before. They enclose 1."""
    both = ~np.isnan(y + previous)
    after, before = (np.bincount(when[both], values[both]) for values in (y, previous))
    ratios = np.append(after[before > 0] / before[before > 0], 1)
    return np.array([ratios.min(), np.inf if after[before == 0].any() else ratios.max()])


def _sites(past: InputTable, period: str, when: Ints, problems: Problems) -> tuple[Ints, list[str]]:
    """Each row's site, and the sites' ids. With no column of ids, all rows are one site's."""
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
    """A third of the periods, if that leaves enough rows to learn from."""
    lags = range(min((when.max() + 1) // 3, USUAL_LAGS), 1, -1)
    return next((count for count in lags if (when >= count).sum() >= 2 * fewest), 1)


def _earlier_values(
    y: Floats, rows: tuple[Ints, Ints], asked: Ints, lags: int, target: str
) -> list[Feature]:
    site, when = rows
    value = dict(zip(zip(site.tolist(), when.tolist()), y.tolist()))

    def back(sites: Ints, periods: Ints) -> Floats:
        return np.array([[value.get(key, np.nan)] for key in zip(sites.tolist(), periods.tolist())])

    coming = np.full(len(asked), when.max() + 1)
    return [
        Feature(f"{target} {lag} back", back(site, when - lag), back(asked, coming - lag))
        for lag in range(1, lags + 1)
    ]
