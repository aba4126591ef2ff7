"""Whether one method's plans are better than another's by more than chance."""

import math
from collections.abc import Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np

from emlrp.studies.compare.scores import TOLERANCE, Tally

LEVEL = 0.05
FEWEST_PAIRS = 6  # with fewer, no outcome is significant
_NO_PLAN = 1e5  # the test uses ranks, so this only has to exceed every gap


class PairwiseTest(NamedTuple):
    better: str
    worse: str
    wins: int
    ties: int
    losses: int
    p: float  # adjusted for the number of tests


def pairs_needed(methods: int) -> int:
    """The fewest untied pairs with which any difference can be significant.

    With n pairs, p is at least 2 / 2^n. Holm's method multiplies it by the number of tests.
    """
    return math.floor(math.log2(math.comb(methods, 2) / LEVEL)) + 2


def paired_by(cases: int, seeds: int) -> str | None:
    """Seeds of one case are not independent evidence about other cases, so cases come first."""
    if cases >= FEWEST_PAIRS:
        return "case"
    return "run" if seeds >= FEWEST_PAIRS else None


def pairwise_tests(tallies: Mapping[str, Tally], seeds: int) -> list[PairwiseTest]:
    """Wilcoxon's signed-rank test of the gaps for each two methods, with Holm's adjustment."""
    gaps = {
        name: np.array([_NO_PLAN if s.gap is None else s.gap for s in tally.scores]).reshape(
            -1, seeds
        )
        for name, tally in tallies.items()
    }
    unit = paired_by(len(next(iter(gaps.values()))), seeds)
    if unit is None:
        return []
    found = []
    for one, other in combinations(gaps, 2):
        lead = gaps[other] - gaps[one]
        found.append(_wilcoxon(one, other, lead.mean(axis=1) if unit == "case" else lead.ravel()))
    found.sort(key=lambda test: (test.p, -test.wins))
    adjusted = np.maximum.accumulate([(len(found) - i) * test.p for i, test in enumerate(found)])
    return [test._replace(p=min(1.0, float(p))) for test, p in zip(found, adjusted)]


def _wilcoxon(one: str, other: str, lead: np.ndarray) -> PairwiseTest:
    from scipy.stats import rankdata, wilcoxon

    decided = lead[np.abs(lead) > TOLERANCE]
    if np.sign(decided) @ rankdata(np.abs(decided)) < 0:
        one, other, decided = other, one, -decided
    p = float(wilcoxon(decided).pvalue) if len(decided) > 1 else 1.0
    wins = int((decided > 0).sum())
    return PairwiseTest(one, other, wins, len(lead) - len(decided), len(decided) - wins, p)
