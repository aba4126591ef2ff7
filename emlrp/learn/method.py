"""The choice of learners and tuners, and the record of how each did on held-out rows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from numbers import Integral
from typing import Any

from emlrp.errors import InputError, Refused
from emlrp.instance.parts import Floats
from emlrp.learn.dataset import Examples
from emlrp.solvers.limits import valid_limits
from emlrp.wording import suggestion

TUNERS = ("grid", "ga", "pso", "pso-momentum")
USUAL_LEARNERS = (
    "linear",
    *(f"{family}-{kernel}" for family in ("svm", "lssvm") for kernel in ("rbf", "poly", "mixed")),
    "network",
    "forest",
)
RADIAL_NETWORKS = ("rbf-ants", "rbf-kmeans")
_MOST_EVALUATIONS = 10_000

Names = str | Sequence[str] | None


@dataclass(frozen=True)
class LearningOptions:
    learners: tuple[str, ...]
    tuners: tuple[str, ...]  # empty if each learner uses its default
    evaluations: int | None = None
    pca: int | None = None
    seed: int = 0
    estimators: Mapping[str, Any] = field(default_factory=dict)  # the user's own, by name

    @classmethod
    def of(
        cls, learners: Any, tuners: Names, evaluations: int | None, pca: int | None, seed: int
    ) -> "LearningOptions":
        if find_spec("sklearn") is None:
            raise Refused("learning needs scikit-learn. Install it: pip install scikit-learn")
        problems: list[str] = []
        known = USUAL_LEARNERS + RADIAL_NETWORKS
        named, estimators = _split_learners(learners, problems)
        built_in = _among("learner", named, known, USUAL_LEARNERS, problems)
        method = cls(
            (*built_in, *estimators) or USUAL_LEARNERS,
            _among("tuner", names(tuners), TUNERS, TUNERS, problems),
            evaluations,
            pca,
            valid_limits({"seed": seed})["seed"],
            estimators,
        )
        problems += out_of_range("evaluations", evaluations, _MOST_EVALUATIONS)
        problems += out_of_range("pca", pca, 1000)
        if problems:
            raise InputError(*problems)
        return method


def names(given: Names) -> list[str]:
    """Return the distinct names in a list, or in one text with commas."""
    parts = given.split(",") if isinstance(given, str) else () if given is None else given
    return list(dict.fromkeys(filter(None, (str(part).strip() for part in parts))))


def _split_learners(given: Any, problems: list[str]) -> tuple[list[str], dict[str, Any]]:
    """Separate learners' names from estimators, which are named after their classes."""
    many = isinstance(given, Iterable) and not isinstance(given, str) and not hasattr(given, "fit")
    named, estimators = list[str](), dict[str, Any]()
    for each in given if many else [given]:
        if each is None or isinstance(each, str):
            named += names(each)
        elif isinstance(each, type) or not (hasattr(each, "fit") and hasattr(each, "predict")):
            problems.append(
                f"a learner is a name, or a scikit-learn estimator such as Ridge(), not {each!r}"
            )
        else:
            kind = type(each).__name__
            earlier = sum(name.split()[0] == kind for name in estimators)
            estimators[f"{kind} {earlier + 1}" if earlier else kind] = each
    return named, estimators


def out_of_range(name: str, value: int | None, most: int) -> list[str]:
    if value is None or (isinstance(value, Integral) and 1 <= value <= most):
        return []
    return [f"{name} must be a whole number from 1 to {most:,}, not {value!r}"]


def _among(
    what: str, asked: list[str], known: tuple[str, ...], every: tuple[str, ...], problems: list[str]
) -> tuple[str, ...]:
    asked = [one for name in map(str.lower, asked) for one in (every if name == "all" else [name])]
    problems += [
        f"there is no {what} {name!r}{suggestion(name, known)}. There are: {', '.join(known)}"
        for name in asked
        if name not in known
    ]
    return tuple(dict.fromkeys(asked))


MEAN, LAST = "mean", "last value"


@dataclass(frozen=True, eq=False)
class Trial:
    learner: str
    tuner: str  # blank if nothing is tuned
    error: float  # root mean square, or the share of wrong classes
    predicted: Floats = field(repr=False)  # for each row of `Validation.examples`
    seconds: float = 0.0
    curve: tuple[float, ...] = field(default=(), repr=False)  # the tuner's least error so far

    @property
    def evaluations(self) -> int:
        return len(self.curve)

    def to_dict(self) -> dict[str, Any]:
        shown = ("learner", "tuner", "error", "evaluations", "seconds")
        return {name: getattr(self, name) for name in shown}


@dataclass(frozen=True, eq=False)
class Validation:
    examples: Examples = field(repr=False)  # the rows that were held out
    trials: list[Trial]  # the best first
    chosen: Trial
    baseline: Trial  # the last value in a forecast; otherwise the mean, or the commonest class
    beats_mean: bool  # whether the chosen trial is significantly better than the mean
    beats_baseline: bool
    rolling: bool  # each row was predicted from earlier rows alone
    parameters: Mapping[str, float | str]  # the chosen learner's, tuned again on all rows
