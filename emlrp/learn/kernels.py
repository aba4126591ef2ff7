"""Support vector machines and least-squares SVMs, on RBF, polynomial and mixed kernels."""

from collections.abc import Callable, Mapping

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.spatial.distance import cdist
from sklearn.svm import SVC, SVR

from emlrp.instance.parts import Floats
from emlrp.learn.preparation import Predictor, Prepared

Values = Mapping[str, float]
Kernel = Callable[[Floats, Floats, Values], Floats]
Machine = Callable[[Floats, Floats, Values], tuple[Floats, Floats]]

_MOST_STEPS = 30  # for each row: a setting that needs more is one that overfits


def rbf(a: Floats, b: Floats, values: Values) -> Floats:
    """exp(-gamma |a - b|^2 / d), for d columns."""
    return np.exp(cdist(a, b, "sqeuclidean") * (-values["gamma"] / a.shape[1]))


def polynomial(a: Floats, b: Floats, values: Values) -> Floats:
    """((1 + gamma a.b / d) / (1 + gamma)) ^ degree, which is near 1 where a = b."""
    gamma = values["gamma"]
    base = (1 + a @ b.T * (gamma / a.shape[1])) / (1 + gamma)
    return base * base * base if values["degree"] == 3 else base * base


def mixed(a: Floats, b: Floats, values: Values) -> Floats:
    """weight x RBF + (1 - weight) x polynomial. Gamma is the RBF's; the polynomial's is 1."""
    weight = values["weight"]
    return weight * rbf(a, b, values) + (1 - weight) * polynomial(a, b, {**values, "gamma": 1})


def support_vectors(gram: Floats, targets: Floats, values: Values) -> tuple[Floats, Floats]:
    """Each column's weights and bias. With an `epsilon` it is regression; else -1 against 1."""
    weights, bias = np.zeros(targets.shape), targets[0].copy()
    common = {"kernel": "precomputed", "C": values["C"], "max_iter": _MOST_STEPS * len(gram)}
    for column in np.flatnonzero(np.ptp(targets, axis=0)):
        machine = SVR(epsilon=values["epsilon"], **common) if "epsilon" in values else SVC(**common)
        machine.fit(gram, targets[:, column])
        weights[machine.support_, column] = machine.dual_coef_[0]
        bias[column] = machine.intercept_[0]
    return weights, bias


def least_squares(gram: Floats, targets: Floats, values: Values) -> tuple[Floats, Floats]:
    """Suykens's system: (K + I / C) weights + bias = targets, with weights that sum to 0."""
    factor = cho_factor(gram + np.eye(len(gram)) / values["C"], check_finite=False)
    solved = cho_solve(factor, np.column_stack([np.ones(len(gram)), targets]), check_finite=False)
    bias = solved[:, 1:].sum(axis=0) / solved[:, 0].sum()
    return solved[:, 1:] - np.outer(solved[:, 0], bias), bias


def fit_machine(machine: Machine, kernel: Kernel, data: Prepared, values: Values) -> Predictor:
    """Classes are learned one against the rest."""
    classes = data.examples.classes
    targets = 2 * data.examples.marks - 1 if classes else data.y[:, None]
    weights, bias = machine(kernel(data.x, data.x, values), targets, values)

    def predict(x: Floats) -> Floats:
        outputs = kernel(x, data.x, values) @ weights + bias
        if not classes:
            return outputs[:, 0]
        chances = np.logaddexp(0, 4 * (outputs + 1)).clip(1e-300)  # a smooth max(output + 1, 0)
        return chances**2 / (chances**2).sum(axis=1, keepdims=True).clip(1e-300)

    return predict
