"""Small programs for tests, and their optima by brute force."""

import itertools

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from emlrp.program import Program


def make(cost, matrix, row_lower=-np.inf, row_upper=np.inf, lower=0, upper=1, whole=True, **more):
    size = len(cost)
    matrix = np.array(matrix, float).reshape(len(matrix), size)
    return Program(
        cost=np.array(cost, float),
        matrix=sparse.csr_array(matrix),
        row_lower=np.full(len(matrix), row_lower, float),
        row_upper=np.full(len(matrix), row_upper, float),
        lower=np.full(size, lower, float),
        upper=np.full(size, upper, float),
        whole=np.full(size, whole, bool),
        **{"variables": {}, "rows": {}} | more,
    )


def random_program(seed, binaries=9, integers=0, continuous=0):
    """Knapsack, covering, equality and overlapping "exactly one" rows; often infeasible."""
    rng = np.random.default_rng(seed)
    size, height = binaries + integers + continuous, rng.integers(1, 6)
    whole = np.arange(size) < binaries + integers
    lower = np.where(np.arange(size) < binaries, rng.random(size) < 0.05, rng.integers(-2, 1, size))
    upper = np.where(np.arange(size) < binaries, rng.random(size) < 0.95, lower + 3)
    upper = np.maximum(lower, upper)
    matrix = rng.integers(-9, 10, (height, size)) * (rng.random((height, size)) < 0.6) / 10
    totals = matrix @ rng.integers(lower, upper + 1)
    row_lower = totals - rng.choice([0, 0.3, np.inf, np.inf], height)
    row_upper = totals + rng.choice([0, 0.2, 1, np.inf], height)
    groups = (rng.random((rng.integers(0, 4), size)) < 0.4) & (np.arange(size) < binaries)
    cost = rng.integers(-20, 40, size) * rng.choice([1, 0.25, np.pi, 1e-4, 1e6])
    ones = np.ones(len(groups))
    return make(
        cost,
        np.vstack([matrix, groups]),
        np.r_[row_lower, ones],
        np.r_[row_upper, ones],
        lower,
        upper,
        whole,
        offset=float(rng.integers(-5, 5)),
    )


def brute_force(program):
    """The optimum, or None if there is no solution."""
    whole, matrix = program.whole, program.matrix.toarray()
    ranges = [range(int(a), int(b) + 1) for a, b in zip(program.lower[whole], program.upper[whole])]
    points = np.array(list(itertools.product(*ranges)), float)
    totals, costs = points @ matrix[:, whole].T, points @ program.cost[whole] + program.offset
    if whole.all():
        kept = (totals >= program.row_lower - 1e-9) & (totals <= program.row_upper + 1e-9)
        return min(costs[kept.all(axis=1)], default=None)
    values, rest = [], np.vstack([matrix[:, ~whole], -matrix[:, ~whole]])
    bounds = np.column_stack([program.lower, program.upper])[~whole]
    for total, cost in zip(totals, costs):
        room = np.r_[program.row_upper - total, total - program.row_lower]
        finite = np.isfinite(room)
        if (room >= np.minimum(rest * bounds[:, 0], rest * bounds[:, 1]).sum(axis=1) - 1e-9).all():
            lp = linprog(program.cost[~whole], rest[finite], room[finite], bounds=bounds)
            values += [cost + lp.fun] if lp.success else []
    return min(values, default=None)


def one_machine(seed, jobs, big=1e4):
    """Order jobs by big-M rows for the least weighted sum of start times, and that least sum."""
    rng = np.random.default_rng(seed)
    length, weight, release = rng.uniform(1, 9, (3, jobs))
    pairs = list(itertools.combinations(range(jobs), 2))
    matrix, limits = np.zeros((2 * len(pairs), len(pairs) + jobs)), []
    for k, (a, b) in enumerate(pairs):
        matrix[2 * k, [k, len(pairs) + a, len(pairs) + b]] = big, 1, -1
        matrix[2 * k + 1, [k, len(pairs) + a, len(pairs) + b]] = -big, -1, 1
        limits += [big - length[a], -length[b]]
    none, whole = np.zeros(len(pairs)), np.arange(matrix.shape[1]) < len(pairs)
    upper = np.where(whole, 1, np.inf)
    program = make(np.r_[none, weight], matrix, -np.inf, limits, np.r_[none, release], upper, whole)

    def total(order):
        free_at = value = 0.0
        for job in order:
            value += weight[job] * max(free_at, release[job])
            free_at = max(free_at, release[job]) + length[job]
        return value

    return program, min(map(total, itertools.permutations(range(jobs))))


def partitions(sites, seed=0):
    """Choose subsets that hold each site once."""
    subsets = np.arange(1, 2**sites) >> np.arange(sites)[:, None] & 1
    return make(np.random.default_rng(seed).uniform(1, 2, 2**sites - 1), subsets, 1, 1)


def market_split(rows, seed=0):
    """Small, and far too hard to finish: split goods evenly, at a cost for each unit missed."""
    goods = np.random.default_rng(seed).integers(0, 100, (rows, 10 * rows))
    half, size = goods.sum(axis=1) // 2, goods.shape[1]
    matrix = np.hstack([goods, np.eye(rows), -np.eye(rows)])
    missed = np.arange(matrix.shape[1]) >= size
    return make(missed, matrix, half, half, 0, np.where(missed, 5000, 1), offset=10.0)
