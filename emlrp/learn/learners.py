"""The learners and their parameters' ranges, with the kernels and clusterings that they use."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve
from scipy.spatial.distance import cdist
from sklearn import config_context
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.cluster import KMeans, kmeans_plusplus
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.svm import SVC, SVR

from emlrp.errors import InputError
from emlrp.instance.parts import Floats, Ints
from emlrp.learn.preparation import MOST_TRAINING_ROWS, Predictor, Prepared

Values = Mapping[str, float]
Kernel = Callable[[Floats, Floats, Values], Floats]
Machine = Callable[[Floats, Floats, Values], tuple[Floats, Floats]]

_MOST_STEPS = 30  # solver iterations for each training row; a setting that needs more overfits


def rbf(a: Floats, b: Floats, values: Values) -> Floats:
    """Return exp(-gamma |a - b|^2 / d), for d columns."""
    return np.exp(cdist(a, b, "sqeuclidean") * (-values["gamma"] / a.shape[1]))


def polynomial(a: Floats, b: Floats, values: Values) -> Floats:
    """Return ((1 + gamma a.b / d) / (1 + gamma)) ^ degree, which is near 1 where a = b."""
    gamma = values["gamma"]
    base = (1 + a @ b.T * (gamma / a.shape[1])) / (1 + gamma)
    return base * base * base if values["degree"] == 3 else base * base


def mixed(a: Floats, b: Floats, values: Values) -> Floats:
    """Return weight x RBF + (1 - weight) x polynomial. The polynomial's gamma is 1."""
    weight = values["weight"]
    return weight * rbf(a, b, values) + (1 - weight) * polynomial(a, b, {**values, "gamma": 1})


def support_vectors(gram: Floats, targets: Floats, values: Values) -> tuple[Floats, Floats]:
    """Return each target column's weights and bias: by SVR if there is an `epsilon`, else SVC."""
    weights, bias = np.zeros(targets.shape), targets[0].copy()
    common = {"kernel": "precomputed", "C": values["C"], "max_iter": _MOST_STEPS * len(gram)}
    for column in np.flatnonzero(np.ptp(targets, axis=0)):
        machine = SVR(epsilon=values["epsilon"], **common) if "epsilon" in values else SVC(**common)
        machine.fit(gram, targets[:, column])
        weights[machine.support_, column] = machine.dual_coef_[0]
        bias[column] = machine.intercept_[0]
    return weights, bias


def least_squares(gram: Floats, targets: Floats, values: Values) -> tuple[Floats, Floats]:
    """Solve Suykens's system: (K + I / C) weights + bias = targets, with weights that sum to 0."""
    factor = cho_factor(gram + np.eye(len(gram)) / values["C"], check_finite=False)
    solved = cho_solve(factor, np.column_stack([np.ones(len(gram)), targets]), check_finite=False)
    bias = solved[:, 1:].sum(axis=0) / solved[:, 0].sum()
    return solved[:, 1:] - np.outer(solved[:, 0], bias), bias


def fit_machine(machine: Machine, kernel: Kernel, data: Prepared, values: Values) -> Predictor:
    """Fit a kernel machine, and return its predictor. Classes are learned one against the rest."""
    classes = data.examples.classes
    targets = 2 * data.examples.one_hot - 1 if classes else data.y[:, None]
    weights, bias = machine(kernel(data.x, data.x, values), targets, values)

    def predict(x: Floats) -> Floats:
        outputs = kernel(x, data.x, values) @ weights + bias
        if not classes:
            return outputs[:, 0]
        support = np.logaddexp(0, 4 * (outputs + 1)).clip(1e-300)  # a smooth max(output + 1, 0)
        return support**2 / (support**2).sum(axis=1, keepdims=True).clip(1e-300)

    return predict


ANTS, ROUNDS = 8, 20
EVAPORATION = 0.3
LEAST_PHEROMONE = 0.02  # the floor keeps every assignment possible


def ant_centres(x: Floats, count: int, seed: int) -> Floats:
    """Return `count` cluster centres, found by ant colony optimisation.

    Each ant assigns every row to a cluster, weighted by pheromone times closeness to the best
    centres so far. It also moves one centre to a distant row, so that the colony can leave a local
    optimum. The best clustering lays pheromone on its pairs of row and cluster.
    """
    rng, rows = np.random.default_rng(seed), np.arange(len(x))
    best = kmeans_plusplus(x, count, random_state=seed)[0]
    trail = np.ones((len(x), count))
    for _ in range(ROUNDS):
        gaps = cdist(x, best, "sqeuclidean") + 1e-12
        nearest = gaps.min(axis=1)
        found = [best]
        for ant, far in enumerate(rng.choice(len(x), ANTS, p=nearest / nearest.sum())):
            centres, appeal = best.copy(), trail.copy()
            if ant:
                moved = rng.integers(count)
                centres[moved], appeal[:, moved] = x[far], 1
            appeal = (appeal / (cdist(x, centres, "sqeuclidean") + 1e-12) ** 4).cumsum(axis=1)
            centres = _means(x, (appeal < rng.random((len(x), 1)) * appeal[:, -1:]).sum(1), centres)
            found.append(_means(x, _nearest(x, centres), centres))
        best = min(found, key=lambda centres: scatter(x, centres))
        trail *= 1 - EVAPORATION
        trail[rows, _nearest(x, best)] += EVAPORATION
        np.maximum(trail, LEAST_PHEROMONE, out=trail)
    return best


def kmeans_centres(x: Floats, count: int, seed: int) -> Floats:
    return KMeans(count, n_init=10, random_state=seed).fit(x).cluster_centers_


def scatter(x: Floats, centres: Floats) -> float:
    """Return the mean squared distance to the nearest centre, which both methods minimise."""
    return float(cdist(x, centres, "sqeuclidean").min(axis=1).mean())


def _nearest(x: Floats, centres: Floats) -> Ints:
    return cdist(x, centres, "sqeuclidean").argmin(axis=1)


def _means(x: Floats, clusters: Ints, before: Floats) -> Floats:
    """Return each cluster's mean. An empty cluster keeps its centre from `before`."""
    members = clusters == np.arange(len(before))[:, None]
    sizes = members.sum(axis=1, keepdims=True)
    return np.where(sizes > 0, members @ x / np.maximum(sizes, 1), before)


CLUSTERINGS = {"ants": ant_centres, "kmeans": kmeans_centres}


_TREES = 40


class Hyperparameter(NamedTuple):
    name: str
    low: float
    high: float
    choices: tuple[int, ...] = ()

    def at(self, share: float) -> float:
        """Return the value at `share` of the range: on a log scale, unless it starts at 0."""
        if self.choices:
            return self.choices[min(int(share * len(self.choices)), len(self.choices) - 1)]
        return self.low * (self.high / self.low) ** share if self.low else self.high * share


@dataclass(frozen=True)
class Learner:
    fit: Callable[[Prepared, Values], Predictor]
    parameters: tuple[Hyperparameter, ...]
    evaluations: int  # a tuner's default budget
    extrapolates: bool = False  # if false, a linear trend continues it beyond the training range
    most_rows: int = MOST_TRAINING_ROWS

    def tuners(self, asked: tuple[str, ...]) -> tuple[str, ...]:
        """Return the tuners to use. The default is a grid for one parameter, and PSO for more."""
        if not self.parameters:
            return ("",)
        return asked or ("grid" if len(self.parameters) == 1 else "pso",)

    def parameters_for(self, classes: bool) -> list[Hyperparameter]:
        return [p for p in self.parameters if not (classes and p.name == "epsilon")]


def _one_of(name: str, *choices: int) -> Hyperparameter:
    return Hyperparameter(name, min(choices), max(choices), choices)


def _ridge(basis: Callable[[Floats], Floats], data: Prepared, penalty: float) -> Predictor:
    design = basis(data.x)
    mean = design.mean(axis=0)
    design = design - mean
    normal = design.T @ design + penalty * np.eye(len(mean))
    weights = solve(normal, design.T @ data.y, assume_a="pos")
    return lambda x: (basis(x) - mean) @ weights


def _fit_classifier(classifier: Any, data: Prepared) -> Predictor:
    """Fit a classifier. Its predictor gives each class's probability, even one not in training."""
    present = np.eye(len(data.examples.classes))[np.unique(data.y).astype(int)]
    if len(present) == 1:
        return lambda x: np.repeat(present, len(x), axis=0)
    classifier.fit(data.x, data.y)
    if not hasattr(classifier, "predict_proba"):
        return lambda x: np.eye(present.shape[1])[classifier.predict(x).astype(int)]
    return lambda x: classifier.predict_proba(x) @ present


def _linear(data: Prepared, values: Values) -> Predictor:
    if data.examples.classes:
        return _fit_classifier(LogisticRegression(C=1 / values["penalty"], max_iter=60), data)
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
        return _fit_classifier(MLPClassifier(**settings), data)
    return MLPRegressor(**settings).fit(data.x, data.y).predict


def _forest(data: Prepared, values: Values) -> Predictor:
    """Fit extremely randomised trees, whose leaves hold at least `leaf` rows."""
    settings = {"min_samples_leaf": round(values["leaf"]), "random_state": data.seed}
    if data.examples.classes:
        return _fit_classifier(ExtraTreesClassifier(_TREES, **settings), data)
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
                    return _fit_classifier(copy, data)
                copy.fit(data.x, data.examples.y)
        except (TypeError, ValueError) as error:
            raise InputError(f"{name} cannot be fitted: {error}") from error
        return lambda x: (np.ravel(copy.predict(x)) - data.level) / data.unit

    return Learner(fit, (), 0, extrapolates=True, most_rows=50_000)


def centres_of(data: Prepared, clustering: str, count: float) -> Floats:
    if (clustering, count) not in data.centres:
        possible = min(int(count), math.ceil(len(np.unique(data.x, axis=0)) / 2))
        data.centres[clustering, count] = CLUSTERINGS[clustering](data.x, possible, data.seed)
    return data.centres[clustering, count]


def _radial_network(clustering: str, data: Prepared, values: Values) -> Predictor:
    """Fit Gaussian units at the cluster centres, with a linear output layer."""
    centres = centres_of(data, clustering, values["centres"])
    return _ridge(lambda x: rbf(x, centres, values), data, values["penalty"])


_GAMMA, _DEGREE = Hyperparameter("gamma", 0.003, 10), _one_of("degree", 2, 3)
_KERNELS = {
    "rbf": (rbf, (_GAMMA,)),
    "poly": (polynomial, (_GAMMA, _DEGREE)),
    "mixed": (mixed, (_GAMMA, _DEGREE, Hyperparameter("weight", 0, 1))),
}
_MACHINES = {
    "svm": (support_vectors, (Hyperparameter("C", 0.1, 300), Hyperparameter("epsilon", 0.01, 0.8))),
    "lssvm": (least_squares, (Hyperparameter("C", 0.1, 1e4),)),
}
_RADIAL = (_one_of("centres", 6, 12, 24), _GAMMA, Hyperparameter("penalty", 1e-6, 10))

LEARNERS = {
    "linear": Learner(_linear, (Hyperparameter("penalty", 1e-5, 1e3),), 5, True, 50_000),
    **{
        f"{family}-{name}": Learner(partial(fit_machine, machine, kernel), own + more, 45)
        for family, (machine, own) in _MACHINES.items()
        for name, (kernel, more) in _KERNELS.items()
    },
    "forest": Learner(_forest, (Hyperparameter("leaf", 1, 25),), 1, most_rows=10_000),
    "network": Learner(
        _network, (_one_of("units", 4, 8, 16), Hyperparameter("penalty", 0.01, 30)), 10
    ),
    **{f"rbf-{name}": Learner(partial(_radial_network, name), _RADIAL, 60) for name in CLUSTERINGS},
}
