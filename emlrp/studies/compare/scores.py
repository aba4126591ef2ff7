"""Gaps and means. A run without a comparable plan is counted as such, never left out unseen."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

from emlrp.plan import Standing
from emlrp.studies.compare.cases import Case
from emlrp.studies.compare.known import Known
from emlrp.studies.compare.row import Row

TOLERANCE = 1e-6


@dataclass(frozen=True)
class Reference:
    """What the runs on one case are measured against."""

    value: float | None
    kind: str  # best known, optimum, best found, or nothing
    rounding: float
    best: float | None  # of any run, as is the bound
    bound: float | None
    shortage: Standing  # the best figures of any run on the goals before the objective
    sign: int
    contradiction: bool  # a plan refutes a bound or a claim of infeasibility

    @property
    def out_of_reach(self) -> bool:
        """A bound says that no plan is as good as the best known value."""
        if self.value is None or self.bound is None:
            return False
        return self.sign * (self.bound - self.value) > self.rounding

    def gap(self, objective: float) -> float:
        assert self.value is not None
        return _share(self.sign * (objective - self.value), self.value)


@dataclass(frozen=True)
class Score:
    row: Row
    size: int
    reference: Reference

    @property
    def short(self) -> bool:
        """Its plan delivers less than another's, or less fairly, so its objective means little."""
        return self.row.objective is not None and not _serves(self.row, self.reference.shortage)

    @property
    def counts(self) -> bool:
        return self.row.objective is not None and not self.short

    @property
    def gap(self) -> float | None:
        objective = self.row.objective
        return None if objective is None or self.short else self.reference.gap(objective)

    @property
    def bound_gap(self) -> float | None:
        objective, bound = self.row.objective, self.reference.bound
        if objective is None or bound is None or self.short:
            return None
        return _share(max(0.0, self.reference.sign * (objective - bound)), bound)

    @property
    def proved(self) -> bool:
        """It claims a proof, and no other run's plan refutes that."""
        row, best = self.row, self.reference.best
        if row.status == "optimal" and row.objective is not None and best is not None:
            return self.counts and _same(row.objective, best)
        return row.status == "infeasible" and best is None

    @property
    def reached(self) -> bool:
        return self._excess <= self.reference.rounding

    @property
    def record(self) -> bool:
        return self.reference.kind == "best known" and self._excess < -self.reference.rounding

    @property
    def _excess(self) -> float:
        objective, value = self.row.objective, self.reference.value
        if objective is None or value is None or self.short:
            return math.inf
        return self.reference.sign * (objective - value)


@dataclass(frozen=True)
class Tally:
    """Some runs of one method."""

    scores: Sequence[Score]

    @property
    def runs(self) -> int:
        return len(self.scores)

    @property
    def plans(self) -> int:
        return sum(score.counts for score in self.scores)

    @property
    def proofs(self) -> int:
        return sum(score.proved for score in self.scores)

    @property
    def answers(self) -> int:
        """Plans, and proofs that there is none."""
        return sum(score.counts or score.proved for score in self.scores)

    @property
    def gap(self) -> float | None:
        return mean(score.gap for score in self.scores)

    @property
    def objectives(self) -> list[float]:
        """Best first."""
        values = [s.row.objective for s in self.scores if s.counts and s.row.objective is not None]
        return sorted(values, reverse=self.scores[0].reference.sign < 0)

    @property
    def bound(self) -> float | None:
        """The strongest bound that these runs proved. They are all on one case."""
        bounds = [s.row.bound for s in self.scores if s.row.bound is not None and not s.short]
        return (max if self.scores[0].reference.sign > 0 else min)(bounds, default=None)

    def mean_of(self, field: str) -> float | None:
        return mean(getattr(score.row, field) for score in self.scores)


def mean(values: Iterable[float | None]) -> float | None:
    present = [value for value in values if value is not None]
    return fmean(present) if present else None


def deviation(values: Iterable[float | None]) -> float | None:
    """The sample standard deviation, or None if there are fewer than two values."""
    present = [value for value in values if value is not None]
    return stdev(present) if len(present) > 1 else None


def reference(case: Case, rows: Sequence[Row], known: Known | None) -> Reference:
    sign, planned = case.sign, [row for row in rows if row.objective is not None]
    least = _shortage(planned[0]) if planned else Standing(0, 0, 0, 0, 0)
    for own in map(_shortage, planned):
        least = own if own.precedes(least) else least
    serving = [row for row in planned if _serves(row, least)]
    best = min((sign * row.objective for row in serving if row.objective is not None), default=None)
    bounded = serving + [row for row in rows if row.objective is None]
    bound = max((sign * row.bound for row in bounded if row.bound is not None), default=None)
    slack = max(TOLERANCE * abs(best or 0.0), 1e-9)
    refuted = best is not None and (
        (bound is not None and bound > best + slack)
        or any(row.status == "infeasible" for row in rows)
        or any(row.status == "optimal" and not _serves(row, least) for row in planned)
    )
    if known:
        value, kind, slack = known.value, "best known", max(known.rounding, slack)
    elif best is None:
        value, kind = None, ""
    else:
        proved = bound is not None and bound >= best - slack and not refuted
        value, kind = sign * best, "optimum" if proved else "best found"
    valid_bound = None if bound is None or refuted else sign * bound
    found = None if best is None else sign * best
    return Reference(value, kind, slack, found, valid_bound, least, sign, refuted)


def _shortage(row: Row) -> Standing:
    return Standing(row.below_min_share, row.shortage, -row.fair_share, 0.0, 0.0)


def _serves(row: Row, least: Standing) -> bool:
    return not least.precedes(_shortage(row))


def _same(one: float, other: float) -> bool:
    return math.isclose(one, other, rel_tol=TOLERANCE, abs_tol=1e-9)


def _share(excess: float, of: float) -> float:
    if abs(excess) <= 1e-9 * max(abs(of), 1e-3):
        return 0.0
    return excess / (abs(of) or abs(excess))  # any excess over 0 counts as 100%
