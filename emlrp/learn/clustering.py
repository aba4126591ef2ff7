"""Centres for an RBF network: by an ant colony, or by k-means."""

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans, kmeans_plusplus

from emlrp.instance.parts import Floats, Ints

ANTS, ROUNDS = 8, 20
EVAPORATION = 0.3
FAINTEST = 0.02  # no trail dies out, so no assignment is ever ruled out


def ant_centres(x: Floats, count: int, seed: int) -> Floats:
    """Each ant puts every row in a cluster, by pheromone times closeness to the best centres.

    Each also moves one centre to a badly served row, so that the colony can leave a local optimum.
    The best clustering so far lays pheromone on its pairs of row and cluster.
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
        np.maximum(trail, FAINTEST, out=trail)
    return best


def kmeans_centres(x: Floats, count: int, seed: int) -> Floats:
    return KMeans(count, n_init=10, random_state=seed).fit(x).cluster_centers_


def scatter(x: Floats, centres: Floats) -> float:
    """The mean squared distance to the nearest centre, which both methods minimise."""
    return float(cdist(x, centres, "sqeuclidean").min(axis=1).mean())


def _nearest(x: Floats, centres: Floats) -> Ints:
    return cdist(x, centres, "sqeuclidean").argmin(axis=1)


def _means(x: Floats, clusters: Ints, before: Floats) -> Floats:
    """An empty cluster keeps its centre."""
    members = clusters == np.arange(len(before))[:, None]
    sizes = members.sum(axis=1, keepdims=True)
    return np.where(sizes > 0, members @ x / np.maximum(sizes, 1), before)


CLUSTERINGS = {"ants": ant_centres, "kmeans": kmeans_centres}
