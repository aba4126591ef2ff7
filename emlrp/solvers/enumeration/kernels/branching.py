"""Which variable to branch on."""

import numpy as np

from emlrp.compiled import inline, step
from emlrp.solvers.enumeration.kernels.basis import Basis, shelve, unshelve
from emlrp.solvers.enumeration.kernels.domain import Domain
from emlrp.solvers.enumeration.kernels.problem import NEAR_WHOLE, Problem
from emlrp.solvers.enumeration.kernels.simplex import EMPTY, dual_simplex
from emlrp.solvers.enumeration.kernels.tree import Tree

TRIALS = 8  # candidates tried out at one node
TRIAL_PIVOTS = 25
TRIAL_DEPTH = 10
TRUSTED_AFTER = 2


@inline
def first_free(domain: Domain, tree: Tree) -> int:
    for j in tree.order:
        if domain.lower[j] < domain.upper[j]:
            return j
    return -1


@inline
def balas_choice(problem: Problem, domain: Domain, tree: Tree) -> int:
    """The free 0-1 variable whose flip leaves the trial least short of keeping the rows."""
    size, columns = len(problem.whole), problem.columns
    for row in range(len(tree.totals)):
        tree.totals[row] = 0.0
    for j in range(size):
        for k in range(columns.start[j], columns.start[j + 1]):
            tree.totals[columns.place[k]] += columns.value[k] * tree.trial[j]
    best, least = -1, np.inf
    for j in range(size):
        if not problem.binary[j] or domain.lower[j] == domain.upper[j]:
            continue
        change = 0.0
        for k in range(columns.start[j], columns.start[j + 1]):
            row = columns.place[k]
            lower, upper = domain.lower[size + row], domain.upper[size + row]
            old = tree.totals[row]
            new = old + columns.value[k] * (1 - 2 * tree.trial[j])
            change += max(lower - new, new - upper, 0.0) - max(lower - old, old - upper, 0.0)
        if change < least:
            best, least = j, change
    return best


@step
def learn(tree: Tree, j: int, split: float, up: int, rise: float) -> None:
    """Record how far the bound rose when j was pushed up or down from `split`."""
    distance = abs(np.floor(split) + up - split)
    if 0 <= rise < np.inf and distance > 1e-4:
        for row in (j, len(tree.gains) - 1):
            tree.gains[row, up] += rise / distance
            tree.tries[row, up] += 1


@step
def expected_rise(tree: Tree, j: int, split: float, up: int) -> float:
    row = j if tree.tries[j, up] else len(tree.gains) - 1
    rate = tree.gains[row, up] / max(tree.tries[row, up], 1.0)
    return (rate + 1e-6 * tree.state[0].unit) * abs(np.floor(split) + up - split)


@inline
def pseudo_cost_choice(problem: Problem, domain: Domain, basis: Basis, tree: Tree) -> int:
    """The fractional variable in `trial` that promises to raise both children's bounds most."""
    count, rank = 0, 0
    for j in range(len(problem.whole)):
        if problem.whole[j] and abs(tree.trial[j] - np.rint(tree.trial[j])) > NEAR_WHOLE:
            if tree.rank[j] > rank:
                count, rank = 0, tree.rank[j]
            tree.candidates[count] = j
            count += tree.rank[j] == rank
    if count:
        shelve(basis, tree.state[0].depth)
    may_try = count > 1 and len(basis.inverse) and tree.state[0].depth < TRIAL_DEPTH
    best, highest, trials = -1, -1.0, TRIALS if may_try else 0
    for j in tree.candidates[:count]:
        if trials and min(tree.tries[j, 0], tree.tries[j, 1]) < TRUSTED_AFTER:
            trials -= 1
            _try_out(problem, domain, basis, tree, j)
        split = tree.trial[j]
        score = 1.0
        for up in range(2):
            score *= expected_rise(tree, j, split, up)
        if score > highest:
            best, highest = j, score
    return best


@inline
def _try_out(problem: Problem, domain: Domain, basis: Basis, tree: Tree, j: int) -> None:
    state, split = tree.state[0], tree.trial[j]
    lower, upper = domain.lower[j], domain.upper[j]
    for up in range(2):
        domain.lower[j] = np.ceil(split) if up else lower
        domain.upper[j] = upper if up else np.floor(split)
        outcome = dual_simplex(problem, domain, basis, state.cutoff, np.int64(TRIAL_PIVOTS))
        reached = state.cutoff if outcome == EMPTY else basis.progress[0].objective
        learn(tree, j, split, up, max(min(reached, state.cutoff) - state.bound, 0.0))
        unshelve(basis, state.depth)
    domain.lower[j], domain.upper[j] = lower, upper
