"""Predictions for rows with unknown cells."""

import numpy as np
from sklearn.metrics.pairwise import nan_euclidean_distances

from emlrp.instance.parts import Floats
from emlrp.learn.examples import Examples
from emlrp.learn.learners import MOST_TRAINING_ROWS
from emlrp.learn.preparation import Predictor, Prepared

_DONORS = 60
_CHUNK = 1000


def predict_imputed(predictor: Predictor, examples: Examples, x: Floats, seed: int) -> Floats:
    """Predictions by row and imputation. Each fills unknown cells from a similar past row.

    So a row that lacks a telling feature gets a wide interval, and not a confident average.
    """
    count = min(_DONORS, len(examples) // 3) if np.isnan(x).any() else 1
    found = np.repeat(predictor(x)[:, None], count, axis=1)
    donors = examples.at_most(MOST_TRAINING_ROWS)
    units = Prepared(donors, "log", None, seed)
    unknown, known = np.isnan(x), ~np.isnan(donors.x)
    theirs = np.where(known, units.standard(donors.x), np.nan)
    incomplete = np.flatnonzero(unknown.any(axis=1))
    for start in range(0, len(incomplete), _CHUNK):
        rows = incomplete[start : start + _CHUNK]
        own = np.where(unknown[rows], np.nan, units.standard(x[rows]))
        distance = np.nan_to_num(nan_euclidean_distances(own, theirs))
        distance += 1e-6 * np.random.default_rng(seed).random(len(donors))  # ties fall at random
        distance += 1e6 * (unknown[rows].astype(float) @ ~known.T)  # it must have what is lacking
        nearest = np.argpartition(distance, count, axis=1)[:, :count]
        filled = np.where(unknown[rows, None], donors.x[nearest], x[rows, None])
        predicted = predictor(filled.reshape(-1, x.shape[1]))
        found[rows] = predicted.reshape(len(rows), count, *predicted.shape[1:])
    return found
