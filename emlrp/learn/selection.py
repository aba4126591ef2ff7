"""Selects a learner by its held-out errors, in a way that chance differences do not sway."""

import numpy as np
from scipy import stats

from emlrp.learn.examples import Examples
from emlrp.learn.trial import LAST, MEAN, Trial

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
    """Whether the gain is significant in a paired t-test over the groups, or is very large."""
    groups = len(np.unique(examples.groups))
    if not np.ptp(examples.y) or groups < 2 or trial.error >= 0.99 * other.error:
        return False
    large = 0.3 if groups < _MANY_GROUPS else 0.5 if examples.classes else 0.8
    significant = _t_statistic(examples, trial, other) > stats.t.ppf(_CONFIDENCE, groups - 1)
    return bool(significant or trial.error < large * other.error)


def _t_statistic(examples: Examples, trial: Trial, other: Trial) -> float:
    """The mean gain of `trial` over `other`, in standard errors. A group is one observation."""
    gains = examples.losses(other.predicted) - examples.losses(trial.predicted)
    totals = np.bincount(np.unique(examples.groups, return_inverse=True)[1], gains)
    return float(totals.mean() / (stats.sem(totals) or 1e-300))
