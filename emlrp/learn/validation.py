"""Tunes each learner, measures it on held-out rows, and fits the best.

The rows are dealt into folds, and the folds into two halves. A fold is predicted by a learner that
was trained on all other folds, with parameters tuned on the other half alone. So no row has a say
in its own prediction, as in nested cross-validation, at the price of two tunings.
"""

import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.linalg import LinAlgWarning
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from emlrp.instance.parts import Floats
from emlrp.learn.examples import Examples
from emlrp.learn.kernels import Values
from emlrp.learn.learners import LEARNERS, Learner
from emlrp.learn.method import Method
from emlrp.learn.preparation import SCALES, Predictor, Prepared
from emlrp.learn.trial import MEAN, Trial, Validation
from emlrp.learn.tuners import tune, values_at

TUNING_FOLDS = 3
TUNING_ROWS, FINAL_TUNING_ROWS = 300, 600
_MOST_UPLIFT = 1.5


class Settings(NamedTuple):
    scale: str
    values: Values
    uplift: float  # undoing a root or log gives a median, which this lifts to a mean
    curve: Floats


class Folds:
    """Rows in folds. Each fold's training rows are prepared once, for all learners."""

    def __init__(self, examples: Examples, count: int, method: Method) -> None:
        self.examples, self.method = examples, method
        self.fold = examples.folds(count, method.seed)
        self.numbers = np.unique(self.fold).tolist()
        self._prepared = cache(self._prepare)

    def _prepare(self, fold: int, scale: str, most_rows: int) -> Prepared:
        training = self.examples[self.fold != fold].at_most(most_rows, self.method.seed)
        return Prepared(training, scale, self.method.pca, self.method.seed)

    def predictor(self, learner: Learner, scale: str, values: Values, fold: int = -1) -> Predictor:
        """Trained on all rows but the fold's."""
        data = self._prepared(fold, scale, min(learner.most_rows, len(self.examples)))
        return partial(data.predict, learner.fit(data, values), straight=learner.straight)

    def held_out(self, predictors: Mapping[int, Predictor]) -> Floats:
        parts = [predictors[k](self.examples.x[self.fold == k]) for k in self.numbers]
        return np.concatenate(parts)[np.argsort(np.argsort(self.fold, kind="stable"))]

    def tuned(self, learner: Learner, tuner: str) -> Settings:
        """The scale is chosen first, with the parameters in the middle of their ranges."""
        examples, method = self.examples, self.method
        parameters = learner.parameters_for(bool(examples.classes))
        middle = values_at(parameters, [0.5] * len(parameters))
        scales = SCALES[::2] if examples.classes else SCALES
        scale = min(scales, key=lambda scale: self._judged(learner, scale, middle)[0])
        values, errors = tune(
            tuner,
            lambda values: self._judged(learner, scale, values)[0],
            parameters,
            method.evaluations or learner.evaluations,
            method.seed,
        )
        uplift = self._judged(learner, scale, values)[1]
        return Settings(scale, values, uplift, np.minimum.accumulate(errors))

    def _judged(self, learner: Learner, scale: str, values: Values) -> tuple[float, float]:
        predicted = self.held_out(
            {k: self.predictor(learner, scale, values, k) for k in self.numbers}
        )
        uplift = 1.0
        if scale != "plain" and not self.examples.classes and predicted.any():
            uplift = float(np.clip(self.examples.y.sum() / predicted.sum(), 1, _MOST_UPLIFT))
        return self.examples.smooth_error(uplift * predicted), uplift


def validate(
    examples: Examples,
    method: Method,
    rules: Mapping[str, Predictor] | None = None,
    insist: str | None = None,
) -> tuple[Validation, Predictor]:
    """`rules` need no training, and compete too. `insist` names the learner to use regardless."""
    folds = Folds(examples, 10 if len(examples) <= 500 else 6, method)
    halves = [_for_tuning(examples[folds.fold % 2 != h], TUNING_ROWS, method) for h in (0, 1)]
    means = {k: _mean_of(examples[folds.fold != k]) for k in folds.numbers}
    plain = {MEAN: _mean_of(examples), **(rules or {})}
    trials = []
    for name, rule in plain.items():
        predicted = folds.held_out(means) if name == MEAN else rule(examples.x)
        trials.append(Trial(name, "", examples.error(predicted), predicted))
    mean = trials[0]
    trials += [_trial(*pair, folds, halves) for pair in product(method.learners, method.tuners)]
    trials.sort(key=lambda trial: (trial.error, examples.smooth_error(trial.predicted)))
    best = next(trial for trial in trials if insist in (None, trial.learner))
    beats = _clearly_better(examples, best, mean)
    chosen = best if beats or insist else mean
    if chosen.learner in plain:
        return Validation(examples, trials, chosen, beats, {}), plain[chosen.learner]
    learner = LEARNERS[chosen.learner]
    settings = _for_tuning(examples, FINAL_TUNING_ROWS, method).tuned(learner, chosen.tuner)
    parameters: dict[str, float | str] = {"scale": settings.scale, **settings.values}
    return Validation(examples, trials, chosen, beats, parameters), _fit(folds, learner, settings)


@contextmanager
def quietly() -> Iterator[None]:
    """Poor settings are tried on purpose, and matrices this small are quickest on one thread."""
    checks = config_context(assume_finite=True, skip_parameter_validation=True)
    with warnings.catch_warnings(), checks, threadpool_limits(1):
        for kind in (ConvergenceWarning, LinAlgWarning):
            warnings.simplefilter("ignore", kind)
        warnings.filterwarnings("ignore", "The number of unique classes")
        yield


def _for_tuning(examples: Examples, most_rows: int, method: Method) -> Folds:
    rows = examples.at_most(most_rows, method.seed)
    if len(np.unique(rows.groups)) < TUNING_FOLDS or np.bincount(rows.groups).max() > len(rows) / 2:
        rows = rows.ungrouped()
    return Folds(rows, TUNING_FOLDS, method)


def _trial(name: str, tuner: str, folds: Folds, halves: list[Folds]) -> Trial:
    started, learner = time.process_time(), LEARNERS[name]
    settings = [half.tuned(learner, tuner) for half in halves]
    predicted = folds.held_out({k: _fit(folds, learner, settings[k % 2], k) for k in folds.numbers})
    longest = max(len(each.curve) for each in settings)
    curves = [np.pad(each.curve, (0, longest - len(each.curve)), "edge") for each in settings]
    curve = tuple(np.mean(curves, axis=0).tolist())
    seconds = time.process_time() - started
    return Trial(name, tuner, folds.examples.error(predicted), predicted, seconds, curve)


def _fit(folds: Folds, learner: Learner, settings: Settings, fold: int = -1) -> Predictor:
    predictor = folds.predictor(learner, settings.scale, settings.values, fold)
    return lambda x: settings.uplift * predictor(x)


def _mean_of(examples: Examples) -> Predictor:
    mean = (examples.marks if examples.classes else examples.y).mean(axis=0)
    return lambda x: np.repeat([mean], len(x), axis=0)


def _clearly_better(examples: Examples, trial: Trial, mean: Trial) -> bool:
    """Of many learners, one beats the mean by luck. Ask for a wide margin, or a steady one."""
    gains = examples.losses(mean.predicted) - examples.losses(trial.predicted)
    steady = gains.mean() > 2 * gains.std() / len(gains) ** 0.5
    wide = trial.error < (0.5 if examples.classes else 0.8) * mean.error
    return bool(np.ptp(examples.y) and (wide or (steady and trial.error < 0.99 * mean.error)))
