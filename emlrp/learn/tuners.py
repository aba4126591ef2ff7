"""Tunes a learner's parameters, each of which is scaled to the range from 0 to 1."""

import math
import sys
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from emlrp.instance.parts import Bools, Floats
from emlrp.learn.learners import Hyperparameter, Values
from emlrp.solvers.heuristics import box
from emlrp.solvers.run import Run

GRID_FACTOR = 5  # the grid has at least this many times the others' evaluations
_EXPLORING = 2 / 3  # the share of evaluations for the global search; Nelder-Mead gets the rest
_MARGIN = 0.1  # the search extends this far beyond the ranges, so that it often tries their ends
_STEP = 0.12
_METHODS: dict[str, Callable[..., box.Method]] = {
    "ga": box.GeneticAlgorithm,
    "pso": box.Swarm,
    "pso-momentum": partial(box.Swarm, variant="momentum"),
}

Evaluate = Callable[[Floats], float]


class Tuned(NamedTuple):
    values: Values
    errors: list[float]  # of each evaluation, in order


def values_at(parameters: Sequence[Hyperparameter], point: Sequence[float] | Floats) -> Values:
    return {p.name: p.at(float(share)) for p, share in zip(parameters, point)}


def tune(
    tuner: str,
    error: Callable[[Values], float],
    parameters: Sequence[Hyperparameter],
    evaluations: int,
    seed: int,
) -> Tuned:
    """Return the best setting found. The GA and PSO try at most `evaluations` distinct ones."""
    tried: dict[tuple[float, ...], float] = {}
    most = math.inf if tuner == "grid" else evaluations

    def evaluate(point: Sequence[float] | Floats) -> float:
        values = values_at(parameters, np.clip(point, 0, 1))
        if (key := tuple(values.values())) not in tried and len(tried) < most:
            tried[key] = error(values)
        return tried.get(key, sys.float_info.max)

    if tuner == "grid":
        for point in product(*_grid(parameters, GRID_FACTOR * evaluations)):
            evaluate(point)
    else:
        best = _explore(tuner, evaluate, len(parameters), evaluations, seed)
        _polish(evaluate, best, np.array([not p.choices for p in parameters]), evaluations)
    names = [p.name for p in parameters]
    return Tuned(dict(zip(names, min(tried, key=tried.__getitem__))), list(tried.values()))


def _explore(tuner: str, evaluate: Evaluate, sides: int, evaluations: int, seed: int) -> Floats:
    ones, share = np.ones(sides), math.ceil(_EXPLORING * evaluations)
    found = box.minimise(
        evaluate,
        -_MARGIN * ones,
        ones + _MARGIN,
        _METHODS[tuner](population=max(4, round(math.sqrt(evaluations)))),
        run=Run(seed=seed),
        most_evaluations=share,
        start=ones / 2,
    )
    return np.clip(ones / 2 if found.best is None else found.best, 0, 1)


def _polish(evaluate: Evaluate, start: Floats, free: Bools, evaluations: int) -> None:
    """Refine the continuous parameters by Nelder-Mead, which suits strongly correlated ones."""

    def moved(shares: Floats) -> float:
        point = start.copy()
        point[free] = shares
        return evaluate(point)

    corner = start[free]
    simplex = np.vstack([corner, corner + np.diag(np.where(corner > 0.5, -_STEP, _STEP))])
    options = {"maxfev": evaluations, "initial_simplex": simplex, "xatol": 0, "fatol": 0}
    minimize(moved, corner, method="Nelder-Mead", options=options)


def _grid(parameters: Sequence[Hyperparameter], points: int) -> list[Floats]:
    """Return each parameter's grid values: all its choices, or evenly spaced values."""
    choices = [len(p.choices) for p in parameters]
    each = (points / math.prod(filter(None, choices))) ** (1 / choices.count(0))
    steps = max(2, math.ceil(each - 1e-9))
    return [np.linspace(0, 1, count or steps) for count in choices]
