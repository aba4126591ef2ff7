"""The depth-first walk. Python calls it again and again, and looks at the clock in between."""

import numpy as np

from emlrp.compiled import inline, kernel
from emlrp.solvers.enumeration.kernels import tree as t
from emlrp.solvers.enumeration.kernels.basis import Basis, unshelve
from emlrp.solvers.enumeration.kernels.domain import Domain, narrow, propagate, undo
from emlrp.solvers.enumeration.kernels.node import UNDECIDED, accept, follow, relax, screen
from emlrp.solvers.enumeration.kernels.problem import Problem, keeps_rows
from emlrp.solvers.enumeration.kernels.simplex import UNSOLVED


@kernel
def search(problem: Problem, domain: Domain, basis: Basis, tree: t.Tree) -> None:
    """Walk until the work or the nodes run out, or the verdict is one for Python to act on."""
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
        unshelve(basis, state.depth - 1)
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
    """Draw the consequences of the queued rows."""
    return propagate(problem, domain)
