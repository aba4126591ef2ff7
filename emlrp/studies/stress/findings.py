"""What a stress test finds. Each figure has a 95% confidence interval."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from emlrp.checker import Verdict
from emlrp.instance.parts import Floats

_Z = 1.959964


class SampleEstimate(NamedTuple):
    value: float
    low: float
    high: float


def chance(hits: float, count: int) -> SampleEstimate:
    """Return a proportion with Wilson's interval, which stays valid near 0 and 1."""
    share, pull = hits / count, _Z**2 / count
    middle = (share + pull / 2) / (1 + pull)
    half = _Z * np.sqrt(share * (1 - share) / count + pull / (4 * count)) / (1 + pull)
    return SampleEstimate(
        float(share),
        float(max(0, min(share, middle - half))),
        float(min(1, max(share, middle + half))),
    )


def mean_from_sums(total: float, squares: float, count: int) -> SampleEstimate:
    """Return a mean with Student's interval, for a quantity that is never negative."""
    from scipy.special import stdtrit

    average = float(total / count)
    variance = max(squares - total * average, 0) / (count - 1)
    half = float(stdtrit(count - 1, 0.975) * np.sqrt(variance / count))
    return SampleEstimate(average, max(average - half, 0.0), average + half)


def mean(values: Floats) -> SampleEstimate:
    return mean_from_sums(values.sum(), float(values @ values), len(values))


def quantile(values: Floats, level: float) -> SampleEstimate:
    """Return a quantile with an interval from order statistics, open-ended if they are few."""
    half = _Z * np.sqrt(level * (1 - level) / len(values))
    levels = np.clip([level, level - half, level + half], 0, 1)
    found = SampleEstimate(*np.quantile(values, levels, method="inverted_cdf").tolist())
    return found._replace(high=np.inf) if level + half >= 1 else found


def tail_mean(values: Floats, level: float) -> SampleEstimate:
    """Return the mean of the worst 1 - level of the values, with its interval."""
    edge = quantile(values, level)
    excess = mean(np.maximum(values - edge.value, 0) / (1 - level))
    found = SampleEstimate(*(edge.value + part for part in excess))
    return edge._replace(value=found.value) if edge.high == np.inf else found


@dataclass
class Moments:
    """Running sums for each row, over columns of samples."""

    total: Any = 0.0
    squares: Any = 0.0
    hits: Any = 0

    def add(self, values: Floats, rows: Any, size: int) -> None:
        parts = (
            values.sum(axis=1),
            np.einsum("ij,ij->i", values, values),
            np.count_nonzero(values, axis=1),
        )
        total, squares, hits = (np.bincount(rows, part, size) for part in parts)
        self.total, self.squares, self.hits = (
            self.total + total,
            self.squares + squares,
            self.hits + hits,
        )


TAIL = 0.95


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Unmet weight and deprivation over samples."""

    unmet: Floats = field(repr=False)  # by sample
    shortage_chance: SampleEstimate  # the probability that some site goes short
    worse_chance: SampleEstimate  # the probability that more is unmet than the plan foresaw
    mean: SampleEstimate
    quantile: SampleEstimate  # the unmet weight that 5% of samples exceed
    tail_mean: SampleEstimate  # the mean unmet weight of those samples
    deprivation: SampleEstimate  # the mean deprivation

    @staticmethod
    def of(unmet: Floats, foreseen: Floats, deprivation: Floats) -> "Outcomes":
        return Outcomes(
            unmet,
            chance(int((unmet > 0).sum()), len(unmet)),
            chance(int((unmet > foreseen * (1 + 1e-6)).sum()), len(unmet)),
            mean(unmet),
            quantile(unmet, TAIL),
            tail_mean(unmet, TAIL),
            mean(np.round(deprivation, 12)),
        )

    @property
    def samples(self) -> int:
        return len(self.unmet)


class WeakPoint(NamedTuple):
    """A site that goes short, or a road or depot whose failure alone leaves sites short."""

    id: str
    name: str
    chance: SampleEstimate  # the probability that it goes short, or fails
    mean: SampleEstimate  # the weight that is unmet there, or that making it safe would save


class Rerouted(NamedTuple):
    outcomes: Outcomes
    fixed: Outcomes  # the same samples, with the plan held fixed
    cost: SampleEstimate
    sites: tuple[WeakPoint, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Stress:
    """A stress test's findings. `sites`, `roads` and `depots` are weak points, the worst first."""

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
