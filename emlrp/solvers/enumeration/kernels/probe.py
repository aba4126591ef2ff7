"""Knuth's estimate of a tree's size, from one random path through it."""

from emlrp.compiled import kernel
from emlrp.solvers.enumeration.kernels.domain import Domain, can_fix, undo
from emlrp.solvers.enumeration.kernels.problem import Floats, Ints, Problem


@kernel
def probe(
    problem: Problem, domain: Domain, order: Ints, group_ends: Ints, coins: Floats, rate: float
) -> float:
    """The nodes of a blind walk in `order`, in the mean over random `coins`.

    A variable in no group is set to 1 at the given rate.
    """
    root, weight, nodes = domain.sizes[0].trail, 1.0, 1.0
    for position in range(len(order)):
        j = order[position]
        if domain.lower[j] == domain.upper[j]:
            continue
        nodes += 2 * weight
        mark = domain.sizes[0].trail
        if can_fix(problem, domain, j, 0.0):
            undo(problem, domain, mark)
            if can_fix(problem, domain, j, 1.0):
                undo(problem, domain, mark)
                rivals = 0  # so that each free member of a group is as likely to be chosen
                for other in order[position + 1 : group_ends[position]]:
                    rivals += domain.lower[other] < domain.upper[other]
                chance = 1 / (1 + rivals) if rivals else rate
                chosen = coins[position] < chance
                weight /= chance if chosen else 1 - chance
                can_fix(problem, domain, j, 1.0 if chosen else 0.0)
            else:
                can_fix(problem, domain, j, 0.0)
        elif not can_fix(problem, domain, j, 1.0):
            break
        if nodes > 1e30:
            break
    undo(problem, domain, root)
    return nodes
