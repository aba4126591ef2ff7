"""The state of a depth-first search, which Python can stop, read and resume."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from emlrp.solvers.enumeration.kernels.domain import Floats, Ints

# While 0-1 variables are free: bound by LP; use Balas's additive tests; or use no bound at all.
BOUNDED, ADDITIVE, EXHAUSTIVE = range(3)
# What became of a node. From BRANCHED on it is finished, and from BROKEN on so is its subtree.
FRESH, UNFINISHED, NEEDS_LP, BRANCHED, BROKEN, FILTERED, IMPROVED, ABANDONED, EXHAUSTED = range(9)

CHOICE = np.dtype(
    [
        ("variable", "i8"),
        ("split", "f8"),  # one child has `variable <= floor(split)`, the other lies above that
        ("up", "i8"),  # the child being searched
        ("pending", "i8"),  # whether the other child is still to come
        ("bound", "f8"),
        ("mark", "i8"),  # the trail's length before either child
    ]
)
STATE = np.dtype(
    [
        ("mode", "i8"),
        ("verdict", "i8"),  # on the current node
        ("answer", "i8"),  # HiGHS's outcome at this node
        ("answer_value", "f8"),
        ("attempts", "i8"),  # rounds of simplex at this node
        ("depth", "i8"),
        ("nodes", "i8"),
        ("node_limit", "i8"),
        ("combinations", "i8"),  # complete 0-1 choices met by an exhaustive search
        ("bound", "f8"),  # of the current node
        ("abandoned", "f8"),  # the least bound of a node that could not be settled
        ("best", "f8"),
        ("cutoff", "f8"),  # the filter constraint: cost <= cutoff
        ("grain", "f8"),  # every solution's cost is a multiple of this, unless it is 0
        ("unit", "f8"),  # costs nearer to zero than this are compared absolutely
        ("offset", "f8"),  # the constant in the objective
    ]
)


class Tree(NamedTuple):
    path: NDArray[Any]  # of CHOICE
    state: NDArray[Any]  # one STATE
    best: Floats
    trial: Floats
    order: Ints  # of the 0-1 variables in an exhaustive search
    rank: Ints  # a fractional variable of a higher rank is branched on first
    gains: Floats  # [variable, up]: the bound's rise per unit moved, summed; last, over all
    tries: Floats
    candidates: Ints
    totals: Floats  # one for each row
