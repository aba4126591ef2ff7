"""The depth-first search: at each node it propagates, bounds, and accepts a solution or branches.

Python calls `search` repeatedly, and checks the time limit between calls.
"""

import numpy as np

from emlrp.compiled import inline, kernel, step
from emlrp.solvers.enumeration.kernels import tree as t
from emlrp.solvers.enumeration.kernels.domain import (
    NEAR_WHOLE,
    Domain,
    Problem,
    has_room,
    keep_within,
    keeps_rows,
    narrow,
    propagate,
    undo,
)
from emlrp.solvers.enumeration.kernels.simplex import (
    CUT_OFF,
    EMPTY,
    FAILED,
    UNSOLVED,
    Basis,
    dual_simplex,
    priced,
    restore_basis,
    save_basis,
)
from emlrp.tolerances import PRUNING_GAP, SOLVER_GAP

UNDECIDED = -1  # the next test is to be tried
ROUND_OF_PIVOTS = 100
TRIALS = 8  # candidates tried out at one node
TRIAL_PIVOTS = 25
TRIAL_DEPTH = 10
TRUSTED_AFTER = 2


@kernel
def search(problem: Problem, domain: Domain, basis: Basis, tree: t.Tree) -> None:
    """Search until the work or the nodes run out, or the verdict is one for Python to act on."""
    state, progress = tree.state[0], basis.progress[0]
    while progress.work > 0:
        if state.verdict >= t.BRANCHED:
            if not _advance(tree):
                state.verdict = t.EXHAUSTED
                return
            _enter(problem, domain, basis, tree)
        if state.nodes >= state.node_limit:
            return
        progress.work -= 5 * len(basis.x) + len(problem.rows.value) + 200
        verdict = screen(problem, domain, tree)
        if verdict == UNDECIDED:
            verdict = relax(problem, domain, basis, tree)
        if verdict == UNDECIDED:
            verdict = follow(problem, domain, basis, tree)
        state.verdict, state.answer = verdict, UNSOLVED
        state.nodes += state.verdict >= t.BRANCHED
        if state.verdict == t.ABANDONED:
            state.abandoned = min(state.abandoned, state.bound)
        if state.verdict == t.IMPROVED or state.verdict == t.NEEDS_LP:
            return


@inline
def _advance(tree: t.Tree) -> bool:
    """Make the path end in the next node: a first child, or the deepest second one."""
    state = tree.state[0]
    if state.verdict == t.BRANCHED:
        state.depth += 1
        return True
    while state.depth:
        choice = tree.path[state.depth - 1]
        if choice.pending and (state.mode != t.BOUNDED or choice.bound <= state.cutoff):
            choice.up, choice.pending = 1 - choice.up, False
            return True
        state.depth -= 1
    return False


@inline
def _enter(problem: Problem, domain: Domain, basis: Basis, tree: t.Tree) -> None:
    state = tree.state[0]
    choice = tree.path[state.depth - 1]
    undo(problem, domain, choice.mark)
    if not choice.pending and (state.mode == t.BOUNDED or not problem.binary[choice.variable]):
        restore_basis(basis, state.depth - 1)
    j, floor = choice.variable, np.floor(choice.split)
    lower, upper = (floor + 1, domain.upper[j]) if choice.up else (domain.lower[j], floor)
    narrow(problem, domain, j, lower, upper)
    state.verdict, state.bound, state.attempts = t.FRESH, choice.bound, 0


@kernel
def offer(problem: Problem, domain: Domain, tree: t.Tree) -> bool:
    """Take `trial` as the incumbent, if it keeps the rows and is better."""
    kept = keeps_rows(problem, domain.lower, domain.upper, tree.trial, 2.0)
    return kept and accept(problem, tree) == t.IMPROVED


@kernel
def settle(problem: Problem, domain: Domain) -> bool:
    """Propagate the queued rows. Return False if one cannot be satisfied."""
    return propagate(problem, domain)


@inline
def screen(problem: Problem, domain: Domain, tree: t.Tree) -> int:
    """Apply the tests that need no LP, and return the verdict on the node."""
    state = tree.state[0]
    if state.verdict == t.FRESH:
        if not propagate(problem, domain):
            return t.BROKEN
        state.bound = max(state.bound, cheapest(problem, domain))
        if state.mode == t.EXHAUSTIVE:
            j = first_free(domain, tree)
            if j >= 0:
                return _branch(domain, tree, j, 0.5, True)
            if not state.depth or problem.binary[tree.path[state.depth - 1].variable]:
                state.combinations += 1
        if state.bound > state.cutoff:
            return t.FILTERED
        if state.mode == t.ADDITIVE:
            if not _ceiling_test(problem, domain, state.cutoff):
                return t.FILTERED
            return _additive(problem, domain, tree)
    return UNDECIDED


@inline
def _ceiling_test(problem: Problem, domain: Domain, cutoff: float) -> bool:
    """Fix 0-1 variables whose dearer value breaks the filter. Return False if a row then fails."""
    while cutoff < np.inf:
        room, mark = cutoff - cheapest(problem, domain), domain.sizes[0].trail
        for j in range(len(problem.whole)):
            free = problem.binary[j] and domain.lower[j] < domain.upper[j]
            if free and abs(problem.cost[j]) > room:
                keep_within(problem, domain, j, problem.cost[j] > 0, 0.0)
        if room < 0 or not propagate(problem, domain):
            return False
        if domain.sizes[0].trail == mark:
            break
    return True


@inline
def _additive(problem: Problem, domain: Domain, tree: t.Tree) -> int:
    """Apply Balas's step: try the cheapest completion, or flip the most helpful variable."""
    finite = True
    for j in range(len(tree.trial)):
        end = domain.upper[j] if problem.cost[j] < 0 else domain.lower[j]
        finite &= abs(end) < np.inf
        tree.trial[j] = end if abs(end) < np.inf else 0.0
    if finite and keeps_rows(problem, domain.lower, domain.upper, tree.trial, 1.0):
        return accept(problem, tree)
    j = balas_choice(problem, domain, tree)
    return _branch(domain, tree, j, 0.5, not tree.trial[j]) if j >= 0 else UNDECIDED


@inline
def relax(problem: Problem, domain: Domain, basis: Basis, tree: t.Tree) -> int:
    """Bound the node by LP. If the compiled simplex cannot, return `NEEDS_LP` to call HiGHS."""
    state = tree.state[0]
    outcome, by_highs = state.answer, state.answer != UNSOLVED
    if not by_highs:
        state.attempts += 1
        if not len(basis.inverse) or state.attempts > 10 + len(basis.basic) // 10:
            return t.NEEDS_LP
        outcome = dual_simplex(problem, domain, basis, state.cutoff, np.int64(ROUND_OF_PIVOTS))
    if outcome == UNSOLVED:
        return t.UNFINISHED
    if outcome == FAILED:
        return _split_anything(problem, domain, basis, tree)
    if outcome == EMPTY:
        return (
            t.BROKEN
            if by_highs or shows_empty(problem, domain, basis)
            else _recheck_by_highs(basis)
        )
    bound = lagrangian(problem, domain, basis, 1.0)
    if state.depth:
        parent = tree.path[state.depth - 1]
        rise = min(bound, state.cutoff) - parent.bound
        update_pseudo_cost(tree, parent.variable, parent.split, parent.up, max(rise, 0.0))
    state.bound = max(state.bound, state.answer_value if by_highs else bound)
    if state.bound > state.cutoff:
        return t.FILTERED
    if not by_highs and (outcome == CUT_OFF or bound == -np.inf):
        return _recheck_by_highs(basis)
    if bound > -np.inf and state.cutoff < np.inf:
        fix_by_reduced_cost(problem, domain, basis, max(state.cutoff - bound, 0.0))
        if not propagate(problem, domain):
            return t.FILTERED
    return UNDECIDED


@inline
def follow(problem: Problem, domain: Domain, basis: Basis, tree: t.Tree) -> int:
    """Branch on the LP's solution, or accept it."""
    state, moved, cost = tree.state[0], False, 0.0
    by_highs = state.answer != UNSOLVED
    for j in range(len(tree.trial)):
        tree.trial[j] = min(max(basis.x[j], domain.lower[j]), domain.upper[j])
        moved |= abs(tree.trial[j] - basis.x[j]) > 10 * NEAR_WHOLE
    if moved and not by_highs:
        return t.UNFINISHED
    j = pseudo_cost_choice(problem, domain, basis, tree)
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
    if not by_highs:
        return _recheck_by_highs(basis)
    if moved and state.attempts < 1000:
        return t.UNFINISHED
    return _split_anything(problem, domain, basis, tree)


@inline
def _gap(tree: t.Tree, cost: float, share: float) -> float:
    """Return a share of the objective, which is the cost plus the program's offset."""
    state = tree.state[0]
    return max(share * max(abs(cost + state.offset), state.unit), SOLVER_GAP * abs(cost))


@inline
def _recheck_by_highs(basis: Basis) -> int:
    basis.progress[0].age += len(basis.basic) + 1000  # so that the inverse is rebuilt
    return t.NEEDS_LP


@step
def _split_anything(problem: Problem, domain: Domain, basis: Basis, tree: t.Tree) -> int:
    """Branch on the most fractional whole variable, when the LP cannot be relied on."""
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


@inline
def cheapest(problem: Problem, domain: Domain) -> float:
    """Return Balas's bound: the cost with each variable at its cheaper bound, ignoring the rows."""
    total = 0.0
    for j in range(len(problem.whole)):
        cost = problem.cost[j]
        if cost:
            total += cost * (domain.lower[j] if cost > 0 else domain.upper[j])
    return total


@step
def lagrangian(problem: Problem, domain: Domain, basis: Basis, cost_weight: float) -> float:
    """Return the least `cost_weight * cost - prices @ columns` in the domain, and set `reduced`."""
    noise = 10 * basis.progress[0].dual_tolerance if cost_weight else 1e-11
    total, size = 0.0, 0.0
    for j in range(len(basis.x)):
        lower, upper = domain.lower[j], domain.upper[j]
        if not (lower or upper):
            continue
        reduced = cost_weight * problem.cost[j] - priced(problem, basis.prices, j)
        end = lower if reduced > 0 else upper
        if abs(end) == np.inf and abs(reduced) <= noise:
            reduced = end = 0.0
        basis.reduced[j] = reduced
        total += reduced * end
        size += abs(reduced * end)
    return total - 1e-14 * size


@inline
def shows_empty(problem: Problem, domain: Domain, basis: Basis) -> bool:
    """Return whether the surrogate row, the priced sum of the rows, is infeasible."""
    size, allowed = len(problem.whole), 0.0
    for row in range(len(basis.prices)):
        allowed += abs(basis.prices[row]) * problem.tolerance[size + row]
    return lagrangian(problem, domain, basis, 0.0) > allowed


@inline
def fix_by_reduced_cost(problem: Problem, domain: Domain, basis: Basis, gap: float) -> None:
    """Rule out each move from a bound that would alone use up the gap to the filter."""
    for j in range(len(problem.whole)):
        span, reduced = domain.upper[j] - domain.lower[j], basis.reduced[j]
        if span and problem.whole[j] and abs(reduced) * span > gap and has_room(problem, domain, j):
            keep_within(problem, domain, j, reduced > 0, np.floor(gap / abs(reduced) + 1e-9))


@inline
def first_free(domain: Domain, tree: t.Tree) -> int:
    for j in tree.order:
        if domain.lower[j] < domain.upper[j]:
            return j
    return -1


@inline
def balas_choice(problem: Problem, domain: Domain, tree: t.Tree) -> int:
    """Return the free 0-1 variable whose flip most reduces the trial's total infeasibility."""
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
def update_pseudo_cost(tree: t.Tree, j: int, split: float, up: int, rise: float) -> None:
    """Record how far the bound rose when j was pushed up or down from `split`."""
    distance = abs(np.floor(split) + up - split)
    if 0 <= rise < np.inf and distance > 1e-4:
        for row in (j, len(tree.gains) - 1):
            tree.gains[row, up] += rise / distance
            tree.tries[row, up] += 1


@step
def expected_rise(tree: t.Tree, j: int, split: float, up: int) -> float:
    row = j if tree.tries[j, up] else len(tree.gains) - 1
    rate = tree.gains[row, up] / max(tree.tries[row, up], 1.0)
    return (rate + 1e-6 * tree.state[0].unit) * abs(np.floor(split) + up - split)


@inline
def pseudo_cost_choice(problem: Problem, domain: Domain, basis: Basis, tree: t.Tree) -> int:
    """Return the fractional variable in `trial` with the best product of pseudo-costs."""
    count, rank = 0, 0
    for j in range(len(problem.whole)):
        if problem.whole[j] and abs(tree.trial[j] - np.rint(tree.trial[j])) > NEAR_WHOLE:
            if tree.rank[j] > rank:
                count, rank = 0, tree.rank[j]
            tree.candidates[count] = j
            count += tree.rank[j] == rank
    if count:
        save_basis(basis, tree.state[0].depth)
    may_try = count > 1 and len(basis.inverse) and tree.state[0].depth < TRIAL_DEPTH
    best, highest, trials = -1, -1.0, TRIALS if may_try else 0
    for j in tree.candidates[:count]:
        if trials and min(tree.tries[j, 0], tree.tries[j, 1]) < TRUSTED_AFTER:
            trials -= 1
            _strong_branch(problem, domain, basis, tree, j)
        split = tree.trial[j]
        score = 1.0
        for up in range(2):
            score *= expected_rise(tree, j, split, up)
        if score > highest:
            best, highest = j, score
    return best


@inline
def _strong_branch(problem: Problem, domain: Domain, basis: Basis, tree: t.Tree, j: int) -> None:
    state, split = tree.state[0], tree.trial[j]
    lower, upper = domain.lower[j], domain.upper[j]
    for up in range(2):
        domain.lower[j] = np.ceil(split) if up else lower
        domain.upper[j] = upper if up else np.floor(split)
        outcome = dual_simplex(problem, domain, basis, state.cutoff, np.int64(TRIAL_PIVOTS))
        reached = state.cutoff if outcome == EMPTY else basis.progress[0].objective
        update_pseudo_cost(tree, j, split, up, max(min(reached, state.cutoff) - state.bound, 0.0))
        restore_basis(basis, state.depth)
    domain.lower[j], domain.upper[j] = lower, upper
