"""What a stress test finds."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from emlrp.checker import Verdict
from emlrp.instance.parts import Floats
from emlrp.studies.stress import estimates
from emlrp.studies.stress.estimates import Estimate

TAIL = 0.95


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Unmet weight and deprivation over samples."""

    unmet: Floats = field(repr=False)  # by sample
    shortage_chance: Estimate  # that some site goes short
    worse_chance: Estimate  # that more is unmet than the plan foresaw
    mean: Estimate
    quantile: Estimate  # exceeded in 5% of samples
    tail_mean: Estimate  # of those
    deprivation: Estimate  # its mean

    @staticmethod
    def of(unmet: Floats, foreseen: Floats, deprivation: Floats) -> "Outcomes":
        return Outcomes(
            unmet,
            estimates.chance(int((unmet > 0).sum()), len(unmet)),
            estimates.chance(int((unmet > foreseen * (1 + 1e-6)).sum()), len(unmet)),
            estimates.mean(unmet),
            estimates.quantile(unmet, TAIL),
            estimates.tail_mean(unmet, TAIL),
            estimates.mean(np.round(deprivation, 12)),
        )

    @property
    def samples(self) -> int:
        return len(self.unmet)


class WeakPoint(NamedTuple):
    """A site that goes short, or a road or depot whose failure alone leaves sites short."""

    id: str
    name: str
    chance: Estimate  # of that
    mean: Estimate  # the weight that is unmet there, or that making it safe would save


class Rerouted(NamedTuple):
    outcomes: Outcomes
    fixed: Outcomes  # the same samples, with the plan held fixed
    cost: Estimate
    sites: tuple[WeakPoint, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Stress:
    """Weak points come gravest first. `sites`, `roads` and `depots` are with the plan fixed."""

    verdict: Verdict
    fixed: Outcomes
    sites: tuple[WeakPoint, ...]
    roads: tuple[WeakPoint, ...]
    depots: tuple[WeakPoint, ...]
    rerouted: Rerouted | None
    need: float  # the weight of the stated demand
    foreseen: float  # the part of it that the plan leaves unmet when nothing fails
    options: dict[str, Any]
    notes: tuple[str, ...]
    seconds: float
    mean_need: float  # the expected weight of a sample's demand
    road_rows: tuple[int, ...]  # of each of `roads`, in the case's roads

    def save(self, path: str | Path) -> None:
        """Write .json, the weak points as .csv, or the plan's brief with this test as .html."""
        from emlrp.report.stress import save

        save(self, Path(path))

    def to_dict(self) -> dict[str, Any]:
        from emlrp.report.stress import record

        return record(self)

    def __str__(self) -> str:
        from emlrp.report.stress import text

        return text(self)

    def __repr__(self) -> str:
        short = f"{self.fixed.shortage_chance.value:.1%} chance of shortage"
        return f"<Stress of {self.verdict.instance.name}: {self.fixed.samples:,} samples, {short}>"
