"""What is done at one node: propagate, bound, filter, and accept a solution or branch."""

import numpy as np

from emlrp.compiled import inline, step
from emlrp.solvers.enumeration.kernels import bounds, branching
from emlrp.solvers.enumeration.kernels import tree as t
from emlrp.solvers.enumeration.kernels.basis import Basis
from emlrp.solvers.enumeration.kernels.domain import Domain, has_room, propagate
from emlrp.solvers.enumeration.kernels.problem import NEAR_WHOLE, Problem, keeps_rows
from emlrp.solvers.enumeration.kernels.simplex import (
    CUT_OFF,
    EMPTY,
    FAILED,
    UNSOLVED,
    dual_simplex,
)
from emlrp.tolerances import PRUNING_GAP, SOLVER_GAP

UNDECIDED = -1  # the next test is to be tried
ROUND_OF_PIVOTS = 100


@inline
def screen(problem: Problem, domain: Domain, tree: t.Tree) -> int:
    """The tests that need no LP."""
    state = tree.state[0]
    if state.verdict == t.FRESH:
        if not propagate(problem, domain):
            return t.BROKEN
        state.bound = max(state.bound, bounds.cheapest(problem, domain))
        if state.mode == t.BLIND:
            j = branching.first_free(domain, tree)
            if j >= 0:
                return _branch(domain, tree, j, 0.5, True)
            if not state.depth or problem.binary[tree.path[state.depth - 1].variable]:
                state.combinations += 1
        if state.bound > state.cutoff:
            return t.FILTERED
        if state.mode == t.ADDITIVE:
            return _additive(problem, domain, tree)
    return UNDECIDED


@inline
def _additive(problem: Problem, domain: Domain, tree: t.Tree) -> int:
    """Balas's step: try the cheapest completion, and otherwise flip what helps the rows most."""
    finite = True
    for j in range(len(tree.trial)):
        end = domain.upper[j] if problem.cost[j] < 0 else domain.lower[j]
        finite &= abs(end) < np.inf
        tree.trial[j] = end if abs(end) < np.inf else 0.0
    if finite and keeps_rows(problem, domain.lower, domain.upper, tree.trial, 1.0):
        return accept(problem, tree)
    j = branching.balas_choice(problem, domain, tree)
    return _branch(domain, tree, j, 0.5, not tree.trial[j]) if j >= 0 else UNDECIDED


@inline
def relax(problem: Problem, domain: Domain, basis: Basis, tree: t.Tree) -> int:
    """Bound by LP. What the compiled simplex cannot show is asked of an outside solver."""
    state = tree.state[0]
    outcome, outside = state.answer, state.answer != UNSOLVED
    if not outside:
        state.attempts += 1
        if not len(basis.inverse) or state.attempts > 10 + len(basis.basic) // 10:
            return t.NEEDS_LP
        outcome = dual_simplex(problem, domain, basis, state.cutoff, np.int64(ROUND_OF_PIVOTS))
    if outcome == UNSOLVED:
        return t.UNFINISHED
    if outcome == FAILED:
        return _split_anything(problem, domain, basis, tree)
    if outcome == EMPTY:
        return t.BROKEN if outside or bounds.shows_empty(problem, domain, basis) else _doubt(basis)
    bound = bounds.lagrangian(problem, domain, basis, 1.0)
    if state.depth:
        parent = tree.path[state.depth - 1]
        rise = min(bound, state.cutoff) - parent.bound
        branching.learn(tree, parent.variable, parent.split, parent.up, max(rise, 0.0))
    state.bound = max(state.bound, state.answer_value if outside else bound)
    if state.bound > state.cutoff:
        return t.FILTERED
    if not outside and (outcome == CUT_OFF or bound == -np.inf):
        return _doubt(basis)
    if bound > -np.inf and state.cutoff < np.inf:
        bounds.fix_by_reduced_cost(problem, domain, basis, max(state.cutoff - bound, 0.0))
        if not propagate(problem, domain):
            return t.FILTERED
    return UNDECIDED


@inline
def follow(problem: Problem, domain: Domain, basis: Basis, tree: t.Tree) -> int:
    """Branch on the LP's solution, or accept it."""
    state, moved, cost = tree.state[0], False, 0.0
    outside = state.answer != UNSOLVED
    for j in range(len(tree.trial)):
        tree.trial[j] = min(max(basis.x[j], domain.lower[j]), domain.upper[j])
        moved |= abs(tree.trial[j] - basis.x[j]) > 10 * NEAR_WHOLE
    if moved and not outside:
        return t.UNFINISHED
    j = branching.pseudo_cost_choice(problem, domain, basis, tree)
    if j >= 0 and has_room(problem, domain, j):
        split = tree.trial[j]
        return _branch(domain, tree, j, split, problem.binary[j] or split % 1 > 0.5)
    for j in range(len(tree.trial)):
        if problem.whole[j]:
            tree.trial[j] = np.rint(tree.trial[j])
        cost += problem.cost[j] * tree.trial[j]
    settles = cost - state.bound <= _gap(tree, cost, 10 * PRUNING_GAP)
    if settles and keeps_rows(problem, domain.lower, domain.upper, tree.trial, 2.0):
        return accept(problem, tree)
    if not outside:
        return _doubt(basis)
    if moved and state.attempts < 1000:
        return t.UNFINISHED
    return _split_anything(problem, domain, basis, tree)


@inline
def _gap(tree: t.Tree, cost: float, share: float) -> float:
    """A share of the objective, which is the cost with the program's offset."""
    state = tree.state[0]
    return max(share * max(abs(cost + state.offset), state.unit), SOLVER_GAP * abs(cost))


@inline
def _doubt(basis: Basis) -> int:
    basis.progress[0].age += len(basis.basic) + 1000  # so that the inverse is rebuilt
    return t.NEEDS_LP


@step
def _split_anything(problem: Problem, domain: Domain, basis: Basis, tree: t.Tree) -> int:
    """With no LP to rely on, narrow the whole variable that is furthest from whole."""
    best, furthest, all_fixed = -1, -1.0, True
    for j in range(len(tree.trial)):
        free, distance = domain.lower[j] < domain.upper[j], abs(basis.x[j] - np.rint(basis.x[j]))
        all_fixed &= not free
        tree.trial[j] = domain.lower[j]
        if free and problem.whole[j] and has_room(problem, domain, j) and distance > furthest:
            best, furthest = j, distance
    if best >= 0:
        floor = min(max(np.floor(basis.x[best]), domain.lower[best]), domain.upper[best] - 1)
        return _branch(domain, tree, best, floor + 0.5, basis.x[best] > floor + 0.5)
    if not all_fixed:
        return t.ABANDONED
    kept = keeps_rows(problem, domain.lower, domain.upper, tree.trial, 1.0)
    return accept(problem, tree) if kept else t.BROKEN


@inline
def _branch(domain: Domain, tree: t.Tree, j: int, split: float, up_first: bool) -> int:
    state = tree.state[0]
    choice = tree.path[state.depth]
    choice.variable, choice.split, choice.up, choice.pending = j, split, up_first, True
    choice.bound, choice.mark = state.bound, domain.sizes[0].trail
    return t.BRANCHED


@step
def accept(problem: Problem, tree: t.Tree) -> int:
    """Take `trial` as the incumbent if it is better, and tighten the filter constraint."""
    state, cost = tree.state[0], 0.0
    for j in range(len(tree.trial)):
        cost += problem.cost[j] * tree.trial[j]
    if cost >= state.best:
        return t.FILTERED
    for j in range(len(tree.trial)):
        tree.best[j] = tree.trial[j]
    state.best = cost
    state.cutoff = cost - max(0.999 * state.grain, _gap(tree, cost, PRUNING_GAP))
    return t.IMPROVED
