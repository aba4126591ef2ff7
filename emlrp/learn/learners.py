"""Every learner, with the ranges in which its parameters are tuned."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import solve
from sklearn import config_context
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier, MLPRegressor

from emlrp.errors import InputError
from emlrp.instance.parts import Floats
from emlrp.learn import kernels
from emlrp.learn.clustering import CLUSTERINGS
from emlrp.learn.kernels import Values
from emlrp.learn.preparation import Predictor, Prepared

MOST_TRAINING_ROWS = 2000  # kernels grow with the square of it
_TREES = 40


class Parameter(NamedTuple):
    name: str
    low: float
    high: float
    choices: tuple[int, ...] = ()

    def at(self, share: float) -> float:
        """The value a share of the way along its range, by ratios unless that starts at 0."""
        if self.choices:
            return self.choices[min(int(share * len(self.choices)), len(self.choices) - 1)]
        return self.low * (self.high / self.low) ** share if self.low else self.high * share


@dataclass(frozen=True)
class Learner:
    fit: Callable[[Prepared, Values], Predictor]
    parameters: tuple[Parameter, ...]
    evaluations: int  # a tuner's default budget
    straight: bool = False  # it is asked itself about rows beyond the training range
    most_rows: int = MOST_TRAINING_ROWS

    def tuners(self, asked: tuple[str, ...]) -> tuple[str, ...]:
        """By default one parameter is tuned on a grid, which does not depend on the seed."""
        if not self.parameters:
            return ("",)
        return asked or ("grid" if len(self.parameters) == 1 else "pso",)

    def parameters_for(self, classes: bool) -> list[Parameter]:
        return [p for p in self.parameters if not (classes and p.name == "epsilon")]


def _one_of(name: str, *choices: int) -> Parameter:
    return Parameter(name, min(choices), max(choices), choices)


def _ridge(basis: Callable[[Floats], Floats], data: Prepared, penalty: float) -> Predictor:
    design = basis(data.x)
    mean = design.mean(axis=0)
    design = design - mean
    normal = design.T @ design + penalty * np.eye(len(mean))
    weights = solve(normal, design.T @ data.y, assume_a="pos")
    return lambda x: (basis(x) - mean) @ weights


def _chances(classifier: Any, data: Prepared) -> Predictor:
    """With a column for each class, even one that the training rows lack."""
    present = np.eye(len(data.examples.classes))[np.unique(data.y).astype(int)]
    if len(present) == 1:
        return lambda x: np.repeat(present, len(x), axis=0)
    classifier.fit(data.x, data.y)
    if not hasattr(classifier, "predict_proba"):
        return lambda x: np.eye(present.shape[1])[classifier.predict(x).astype(int)]
    return lambda x: classifier.predict_proba(x) @ present


def _linear(data: Prepared, values: Values) -> Predictor:
    if data.examples.classes:
        return _chances(LogisticRegression(C=1 / values["penalty"], max_iter=60), data)
    return _ridge(lambda x: x, data, values["penalty"])


def _network(data: Prepared, values: Values) -> Predictor:
    settings = {
        "hidden_layer_sizes": (int(values["units"]),),
        "alpha": values["penalty"],
        "activation": "tanh",
        "solver": "lbfgs",
        "max_iter": 60,
        "random_state": data.seed,
    }
    if data.examples.classes:
        return _chances(MLPClassifier(**settings), data)
    return MLPRegressor(**settings).fit(data.x, data.y).predict


def _forest(data: Prepared, values: Values) -> Predictor:
    """Extremely randomised trees, whose leaves hold at least `leaf` rows."""
    settings = {"min_samples_leaf": round(values["leaf"]), "random_state": data.seed}
    if data.examples.classes:
        return _chances(ExtraTreesClassifier(_TREES, **settings), data)
    return ExtraTreesRegressor(_TREES, **settings).fit(data.x, data.y).predict


def from_estimator(name: str, estimator: Any, classes: bool) -> Learner:
    """Wrap a scikit-learn estimator. Copies of it are fitted to the target in its own units.

    Raises InputError if it is of the wrong kind for the target, or when its fit fails.
    """
    if hasattr(estimator, "__sklearn_tags__") and (is_regressor if classes else is_classifier)(
        estimator
    ):
        wanted = "classes, and needs a classifier" if classes else "numbers, and needs a regressor"
        raise InputError(f"{name} cannot be used: the target holds {wanted}")

    def fit(data: Prepared, _: Values) -> Predictor:
        try:
            copy = clone(estimator)
            unset = [key for key, value in copy.get_params().items() if value is None]
            copy.set_params(**{key: data.seed for key in unset if key.endswith("random_state")})
            with config_context(skip_parameter_validation=False):
                if classes:
                    return _chances(copy, data)
                copy.fit(data.x, data.examples.y)
        except (TypeError, ValueError) as error:
            raise InputError(f"{name} cannot be fitted: {error}") from error
        return lambda x: (np.ravel(copy.predict(x)) - data.level) / data.unit

    return Learner(fit, (), 0, straight=True, most_rows=50_000)


def centres_of(data: Prepared, clustering: str, count: float) -> Floats:
    if (clustering, count) not in data.centres:
        possible = min(int(count), math.ceil(len(np.unique(data.x, axis=0)) / 2))
        data.centres[clustering, count] = CLUSTERINGS[clustering](data.x, possible, data.seed)
    return data.centres[clustering, count]


def _radial_network(clustering: str, data: Prepared, values: Values) -> Predictor:
    """Gaussian units at the centres, and a linear output layer."""
    centres = centres_of(data, clustering, values["centres"])
    return _ridge(lambda x: kernels.rbf(x, centres, values), data, values["penalty"])


_GAMMA, _DEGREE = Parameter("gamma", 0.003, 10), _one_of("degree", 2, 3)
_KERNELS = {
    "rbf": (kernels.rbf, (_GAMMA,)),
    "poly": (kernels.polynomial, (_GAMMA, _DEGREE)),
    "mixed": (kernels.mixed, (_GAMMA, _DEGREE, Parameter("weight", 0, 1))),
}
_MACHINES = {
    "svm": (kernels.support_vectors, (Parameter("C", 0.1, 300), Parameter("epsilon", 0.01, 0.8))),
    "lssvm": (kernels.least_squares, (Parameter("C", 0.1, 1e4),)),
}
_RADIAL = (_one_of("centres", 6, 12, 24), _GAMMA, Parameter("penalty", 1e-6, 10))

LEARNERS = {
    "linear": Learner(_linear, (Parameter("penalty", 1e-5, 1e3),), 5, True, 50_000),
    **{
        f"{family}-{name}": Learner(partial(kernels.fit_machine, machine, kernel), own + more, 45)
        for family, (machine, own) in _MACHINES.items()
        for name, (kernel, more) in _KERNELS.items()
    },
    "forest": Learner(_forest, (Parameter("leaf", 1, 25),), 1, most_rows=10_000),
    "network": Learner(_network, (_one_of("units", 4, 8, 16), Parameter("penalty", 0.01, 30)), 10),
    **{f"rbf-{name}": Learner(partial(_radial_network, name), _RADIAL, 60) for name in CLUSTERINGS},
}
