"""Tunes each learner, measures it on held-out rows, and fits the one that is selected.

Rows without a time are dealt into folds, and the folds into two halves. A fold is predicted by a
learner that was trained on all other folds, with parameters tuned on the other half alone. Rows
with a time are validated by rolling origin: training and tuning use only earlier folds. Either
way, no row influences its own prediction, and each learner is tuned twice.
"""

import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.linalg import LinAlgWarning
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from emlrp.instance.parts import Bools, Floats, Ints
from emlrp.learn.dataset import Examples
from emlrp.learn.learners import LEARNERS, Learner, Values, from_estimator
from emlrp.learn.method import LAST, MEAN, LearningOptions, Trial, Validation
from emlrp.learn.preparation import Predictor, Prepared
from emlrp.learn.tuners import tune, values_at

TUNING_FOLDS = 3
TUNING_ROWS, FINAL_TUNING_ROWS = 300, 600
_MOST_SMEARING = 10.0
_ALL_ROWS = 1_000_000  # a fold that is later than all others, and holds no row


class TunedSettings(NamedTuple):
    scale: str
    values: Values
    smearing: float  # undoing a root or log gives a median, which this factor turns into a mean
    curve: Floats


class Folds:
    """Rows in folds. Each fold's training rows are prepared once, for all learners.

    If `rolling`, a fold is trained on the earlier folds alone, and fold 0 is never held out.
    """

    def __init__(
        self, examples: Examples, fold: Ints, method: LearningOptions, rolling: bool = False
    ):
        self.examples, self.fold, self.method, self.rolling = examples, fold, method, rolling
        self.numbers = np.unique(fold).tolist()[rolling:]
        self.tested = examples[np.isin(fold, self.numbers)]
        self._prepared = cache(self._prepare)

    def training(self, fold: int) -> Bools:
        return self.fold < fold if self.rolling else self.fold != fold

    def _prepare(self, fold: int, scale: str, most_rows: int) -> Prepared:
        training = self.examples[self.training(fold)].at_most(most_rows)
        return Prepared(training, scale, self.method.pca, self.method.seed)

    def predictor(self, learner: Learner, scale: str, values: Values, fold: int) -> Predictor:
        """Train the learner on the fold's training rows."""
        data = self._prepared(fold, scale, min(learner.most_rows, len(self.examples)))
        return partial(data.predict, learner.fit(data, values), extrapolates=learner.extrapolates)

    def held_out(self, predictors: Mapping[int, Predictor]) -> Floats:
        """Predict each row of `tested` by its fold's predictor."""
        parts = [predictors[k](self.examples.x[self.fold == k]) for k in self.numbers]
        fold = self.fold[np.isin(self.fold, self.numbers)]
        return np.concatenate(parts)[np.argsort(np.argsort(fold, kind="stable"))]

    def tuning_sets(self) -> dict[int, "Folds"]:
        """Return the rows on which each fold's parameters are tuned. Folds share two such sets."""
        if self.rolling:
            first, middle = self.numbers[0], self.numbers[len(self.numbers) // 2]
            which = {k: first if k < middle else middle for k in self.numbers}
            rows = {k: self.fold < k for k in (first, middle)}
        else:
            which = {k: position % 2 for position, k in enumerate(self.numbers)}
            rows = {h: np.isin(self.fold, self.numbers[1 - h :: 2]) for h in (0, 1)}
        sets = {k: _for_tuning(self.examples[r], TUNING_ROWS, self.method) for k, r in rows.items()}
        return {k: sets[which[k]] for k in self.numbers}

    def tuned(self, learner: Learner, tuner: str) -> TunedSettings:
        """Choose the scale with the parameters at mid-range, and then tune the parameters."""
        examples, method = self.examples, self.method
        parameters = learner.parameters_for(bool(examples.classes))
        if not parameters:
            return TunedSettings("plain", {}, 1.0, np.zeros(0))
        middle = values_at(parameters, [0.5] * len(parameters))
        scales = ("plain", "log") if examples.classes else ("plain", "root", "log")
        scale = min(scales, key=lambda scale: self._cross_validated(learner, scale, middle)[0])
        values, errors = tune(
            tuner,
            lambda values: self._cross_validated(learner, scale, values)[0],
            parameters,
            method.evaluations or learner.evaluations,
            method.seed,
        )
        smearing = self._cross_validated(learner, scale, values)[1]
        return TunedSettings(scale, values, smearing, np.minimum.accumulate(errors))

    def _cross_validated(self, learner: Learner, scale: str, values: Values) -> tuple[float, float]:
        """Return the held-out error, and the smearing factor that corrects the held-out total."""
        predicted = self.held_out(
            {k: self.predictor(learner, scale, values, k) for k in self.numbers}
        )
        smearing = 1.0
        if scale != "plain" and not self.examples.classes and predicted.any():
            smearing = float(np.clip(self.tested.y.sum() / predicted.sum(), 1, _MOST_SMEARING))
        return self.tested.smooth_error(smearing * predicted), smearing


def validate(
    examples: Examples,
    method: LearningOptions,
    fewest: int,
    last_value: Predictor | None = None,
    required: str | None = None,
) -> tuple[Validation, Predictor]:
    """Compare the method's learners on at least `fewest` held-out rows, and fit the selected one.

    A learner must clearly beat the baseline, which is `last_value` if it is given, and otherwise
    the mean. `required` names a learner to use regardless.
    """
    count = 10 if len(examples) <= 500 else 6
    rolling = examples.rolling_folds(count, fewest)
    fold = examples.folds(count) if rolling is None else rolling
    folds = Folds(examples, fold, method, rolling is not None)
    tested, sets = folds.tested, folds.tuning_sets()
    learners = LEARNERS | {
        name: from_estimator(name, estimator, bool(examples.classes))
        for name, estimator in method.estimators.items()
    }
    rules = {MEAN: _mean_of(examples)}
    means = folds.held_out({k: _mean_of(examples[folds.training(k)]) for k in folds.numbers})
    trials = [Trial(MEAN, "", tested.error(means), means)]
    if last_value:
        rules[LAST], repeated = last_value, last_value(tested.x)
        trials.append(Trial(LAST, "", tested.error(repeated), repeated))
    mean, baseline = trials[0], trials[-1]
    trials += [
        _trial(name, learners[name], tuner, folds, sets)
        for name in method.learners
        for tuner in learners[name].tuners(method.tuners)
    ]
    trials.sort(key=lambda trial: (trial.error, tested.smooth_error(trial.predicted)))
    chosen = select(tested, trials, baseline, required)
    parameters: dict[str, float | str] = {}
    if chosen.learner in rules:
        predictor = rules[chosen.learner]
    else:
        learner = learners[chosen.learner]
        settings = _for_tuning(examples, FINAL_TUNING_ROWS, method).tuned(learner, chosen.tuner)
        parameters = {"scale": settings.scale, **settings.values}
        predictor = _fit(folds, learner, settings, _ALL_ROWS)
    beats_mean, beats = (is_clearly_better(tested, chosen, other) for other in (mean, baseline))
    found = Validation(
        tested, trials, chosen, baseline, beats_mean, beats, folds.rolling, parameters
    )
    return found, predictor


@contextmanager
def quiet_single_thread() -> Iterator[None]:
    """Silence the warnings that poor settings cause, and use one thread, as matrices are small."""
    checks = config_context(assume_finite=True, skip_parameter_validation=True)
    with warnings.catch_warnings(), checks, threadpool_limits(1):
        for kind in (ConvergenceWarning, LinAlgWarning):
            warnings.simplefilter("ignore", kind)
        warnings.filterwarnings("ignore", "The number of unique classes")
        yield


def _for_tuning(examples: Examples, most_rows: int, method: LearningOptions) -> Folds:
    rows = examples.at_most(most_rows)
    if len(np.unique(rows.groups)) < TUNING_FOLDS or np.bincount(rows.groups).max() > len(rows) / 2:
        rows = rows.ungrouped()
    return Folds(rows, rows.folds(TUNING_FOLDS), method)


def _trial(name: str, learner: Learner, tuner: str, folds: Folds, sets: dict[int, Folds]) -> Trial:
    started = time.process_time()
    settings = {rows: rows.tuned(learner, tuner) for rows in dict.fromkeys(sets.values())}
    predicted = folds.held_out({k: _fit(folds, learner, settings[sets[k]], k) for k in sets})
    curves = [each.curve for each in settings.values()]
    longest = max(map(len, curves))
    padded = [np.pad(curve, (0, longest - len(curve)), "edge") for curve in curves]
    curve, seconds = tuple(np.mean(padded, axis=0).tolist()), time.process_time() - started
    return Trial(name, tuner, folds.tested.error(predicted), predicted, seconds, curve)


def _fit(folds: Folds, learner: Learner, settings: TunedSettings, fold: int) -> Predictor:
    predictor = folds.predictor(learner, settings.scale, settings.values, fold)
    return lambda x: settings.smearing * predictor(x)


def _mean_of(examples: Examples) -> Predictor:
    mean = (examples.one_hot if examples.classes else examples.y).mean(axis=0)
    return lambda x: np.repeat([mean], len(x), axis=0)


# Learners whose fit varies least with the sample and the seed come first.
_SIMPLEST_FIRST = (MEAN, LAST, "linear", "forest", "lssvm-rbf", "svm-rbf", "lssvm-mixed")
_CLOSE = 1.1  # a simpler learner is preferred only if its error is at most this times the best
_CONFIDENCE = 0.98  # one-sided, and high because several learners are tried
_MANY_GROUPS = 15


def select(
    examples: Examples, trials: list[Trial], baseline: Trial, required: str | None = None
) -> Trial:
    """Apply the one-standard-error rule to the trials that clearly beat the baseline.

    `trials` are sorted by error. The result is the baseline if none beats it. With `required`, it
    is that learner's best trial.
    """
    if required:
        return next(trial for trial in trials if trial.learner == required)
    better = [trial for trial in trials if is_clearly_better(examples, trial, baseline)]
    if not better:
        return baseline
    best, rank = better[0], {name: n for n, name in enumerate(_SIMPLEST_FIRST)}
    close = [
        trial
        for trial in better
        if trial.error <= _CLOSE * best.error and _t_statistic(examples, best, trial) <= 1
    ]
    return min(close, key=lambda trial: rank.get(trial.learner, len(rank)))


def is_clearly_better(examples: Examples, trial: Trial, other: Trial) -> bool:
    """Return whether the gain is significant in a paired t-test over the groups, or very large."""
    groups = len(np.unique(examples.groups))
    if not np.ptp(examples.y) or groups < 2 or trial.error >= 0.99 * other.error:
        return False
    large = 0.3 if groups < _MANY_GROUPS else 0.5 if examples.classes else 0.8
    significant = _t_statistic(examples, trial, other) > stats.t.ppf(_CONFIDENCE, groups - 1)
    return bool(significant or trial.error < large * other.error)


def _t_statistic(examples: Examples, trial: Trial, other: Trial) -> float:
    """Return the mean gain of `trial` over `other` in standard errors, with groups as samples."""
    gains = examples.losses(other.predicted) - examples.losses(trial.predicted)
    totals = np.bincount(np.unique(examples.groups, return_inverse=True)[1], gains)
    return float(totals.mean() / (stats.sem(totals) or 1e-300))
