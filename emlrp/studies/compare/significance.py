"""Whether one method's plans are better than another's by more than chance."""

from collections.abc import Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np

from emlrp.studies.compare.scores import TOLERANCE, Tally

LEVEL = 0.05
FEWEST_PAIRS = 6  # with fewer, no outcome is significant
_NO_PLAN = 1e5  # the test uses ranks, so this only has to exceed every gap


class Duel(NamedTuple):
    better: str
    worse: str
    wins: int
    ties: int
    losses: int
    p: float  # adjusted for the number of duels


def paired_by(cases: int, seeds: int) -> str | None:
    """Seeds of one case are not independent evidence about other cases, so cases come first."""
    if cases >= FEWEST_PAIRS:
        return "case"
    return "run" if seeds >= FEWEST_PAIRS else None


def duels(tallies: Mapping[str, Tally], seeds: int) -> list[Duel]:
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
        found.append(_duel(one, other, lead.mean(axis=1) if unit == "case" else lead.ravel()))
    found.sort(key=lambda duel: (duel.p, -duel.wins))
    adjusted = np.maximum.accumulate([(len(found) - i) * duel.p for i, duel in enumerate(found)])
    return [duel._replace(p=min(1.0, float(p))) for duel, p in zip(found, adjusted)]


def _duel(one: str, other: str, lead: np.ndarray) -> Duel:
    from scipy.stats import rankdata, wilcoxon

    decided = lead[np.abs(lead) > TOLERANCE]
    if np.sign(decided) @ rankdata(np.abs(decided)) < 0:
        one, other, decided = other, one, -decided
    p = float(wilcoxon(decided).pvalue) if len(decided) > 1 else 1.0
    wins = int((decided > 0).sum())
    return Duel(one, other, wins, len(lead) - len(decided), len(decided) - wins, p)
