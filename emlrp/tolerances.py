"""The numerical tolerances that checks and proofs rest on.

Each is relative, or applies to a program that `emlrp.program.scaling` has scaled, so none depends
on the units of a case.
"""

import math

# Plans

ROUNDING = 1e-10  # a total may pass its limit by this share, which covers the rounding of decimals
TIE = 1e-9  # two values of a goal that differ by no more than this share are equal
SUM_ERROR = 1e-13  # the floating-point error of a sum, as a share of the size of its terms

# Proofs

PROOF_TOLERANCE = 1e-6  # "optimal" means that no plan is better by more than this share
PRUNING_GAP = 1e-8  # a tree search drops a node whose bound is within this share of the incumbent
HEURISTIC_GAP = 1e-7  # a heuristic stops when its incumbent is within this share of a bound
SOLVER_GAP = 1e-10  # the relative gap that solvers are asked for; their defaults reach 1e-4

# The relative and absolute differences within which two values tie. Deprivation lies between 0 and
# 1, and one unit for a small site may change it by less than a millionth.
STANDING_TIES = {
    "below_min_share": (10 * TIE, 10 * TIE),
    "shortage": (10 * TIE, TIE / 100),
    "unfairness": (PROOF_TOLERANCE, PROOF_TOLERANCE),
    "objective": (PROOF_TOLERANCE, TIE),
    "cost": (PROOF_TOLERANCE, TIE),
}

# Scaled programs

ABSOLUTE_GAP = 1e-6  # HiGHS prunes this far below its incumbent, whatever gap it is given
FEASIBILITY = 1e-9  # for rows, bounds and integrality, where a solver's default is too loose
LP_FEASIBILITY = 1e-6  # for rows with continuous variables, in a solution that a library returns
DUAL_FEASIBILITY = 1e-7  # a smaller reduced cost counts as zero
WHOLE_TOLERANCE = 1e-5  # a solver's value this close to a whole number is rounded to it
SMALLEST_COEFFICIENT = 1e-12  # HiGHS drops smaller ones, and this is the least it can be set to


def agree(one: float, other: float, size: float = 0.0) -> bool:
    """Return whether two objective values or bounds are equal for the purposes of a proof.

    Where the values are differences, such as regrets, `size` is that of the numbers subtracted.
    """
    return math.isclose(one, other, rel_tol=PROOF_TOLERANCE, abs_tol=TIE * size)
