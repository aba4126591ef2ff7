"""A finished comparison, with its gaps, means and significance tests."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from pathlib import Path
from statistics import fmean, stdev
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from emlrp.plan import Standing
from emlrp.studies.compare.best_known import BestKnown
from emlrp.studies.compare.cases import StudyCase
from emlrp.studies.compare.methods import StudyMethod
from emlrp.studies.compare.row import Row

if TYPE_CHECKING:
    from pandas import DataFrame

TOLERANCE = 1e-6
LEVEL = 0.05
FEWEST_PAIRS = 6  # with fewer, no outcome is significant
_NO_PLAN = 1e5  # the test uses ranks, so this only has to exceed every gap


@dataclass(frozen=True)
class ReferenceValue:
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
        """Whether a bound shows that no plan is as good as the best known value."""
        if self.value is None or self.bound is None:
            return False
        return self.sign * (self.bound - self.value) > self.rounding

    def gap(self, objective: float) -> float:
        """Return how much worse an objective is than the reference value, as a share of it."""
        assert self.value is not None
        return _share(self.sign * (objective - self.value), self.value)


@dataclass(frozen=True)
class Score:
    """One run, measured against its case's reference."""

    row: Row
    size: int
    reference: ReferenceValue

    @property
    def short(self) -> bool:
        """Whether its plan has more shortage than another's, so its objective is not comparable."""
        return self.row.objective is not None and not _serves(self.row, self.reference.shortage)

    @property
    def counts(self) -> bool:
        """Whether it has a plan whose objective is comparable."""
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
        """Whether it claims a proof that no other run's plan refutes."""
        row, best = self.row, self.reference.best
        if row.status == "optimal" and row.objective is not None and best is not None:
            return self.counts and _same(row.objective, best)
        return row.status == "infeasible" and best is None

    @property
    def reached(self) -> bool:
        """Whether it matches or beats the reference value."""
        return self._excess <= self.reference.rounding

    @property
    def record(self) -> bool:
        """Whether it beats the best known value."""
        return self.reference.kind == "best known" and self._excess < -self.reference.rounding

    @property
    def _excess(self) -> float:
        objective, value = self.row.objective, self.reference.value
        if objective is None or value is None or self.short:
            return math.inf
        return self.reference.sign * (objective - value)


@dataclass(frozen=True)
class Tally:
    """Totals over a set of runs of one method."""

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
        """The number of comparable plans and proofs of infeasibility."""
        return sum(score.counts or score.proved for score in self.scores)

    @property
    def gap(self) -> float | None:
        return mean(score.gap for score in self.scores)

    @property
    def objectives(self) -> list[float]:
        """The comparable objective values, best first."""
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
    """Return the mean of the values that are not None, or None if there are none."""
    present = [value for value in values if value is not None]
    return fmean(present) if present else None


def deviation(values: Iterable[float | None]) -> float | None:
    """Return the sample standard deviation, or None if there are fewer than two values."""
    present = [value for value in values if value is not None]
    return stdev(present) if len(present) > 1 else None


def reference(case: StudyCase, rows: Sequence[Row], known: BestKnown | None) -> ReferenceValue:
    """Return what the runs on a case are measured against."""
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
    return ReferenceValue(value, kind, slack, found, valid_bound, least, sign, refuted)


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


class PairwiseTest(NamedTuple):
    """The outcome of a paired test of two methods' gaps."""

    better: str
    worse: str
    wins: int
    ties: int
    losses: int
    p: float  # adjusted for the number of tests


def pairs_needed(methods: int) -> int:
    """Return the fewest untied pairs with which any difference can be significant.

    With n pairs, p is at least 2 / 2^n. Holm's method multiplies it by the number of tests.
    """
    return math.floor(math.log2(math.comb(methods, 2) / LEVEL)) + 2


def paired_by(cases: int, seeds: int) -> str | None:
    """Return the unit of pairing: `case` if there are enough, or else `run`, or else None.

    Cases are preferred, because the seeds of one case say little about other cases.
    """
    if cases >= FEWEST_PAIRS:
        return "case"
    return "run" if seeds >= FEWEST_PAIRS else None


def pairwise_tests(tallies: Mapping[str, Tally], seeds: int) -> list[PairwiseTest]:
    """Return Wilcoxon's signed-rank test for each two methods, with Holm's adjustment."""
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


K = TypeVar("K", bound=Hashable)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Comparison:
    """A row for every case, method and seed, in that order, and the statistics of those rows."""

    cases: Sequence[StudyCase]
    methods: Sequence[StudyMethod]
    seeds: Sequence[int]
    limits: dict[str, Any]  # time_limit, iterations and threads
    best_known: Mapping[str, BestKnown]
    rows: Sequence[Row] = ()
    inputs: Sequence[Path] = ()  # files that were read, which no output may overwrite
    title: str = ""
    command: str = ""
    ran_on: str = ""
    crowded: bool = False  # more threads ran at once than there were cores
    reused: int = 0  # runs that were saved by an earlier study

    @property
    def complete(self) -> bool:
        return all(row.status != "not_run" for row in self.rows)

    @cached_property
    def references(self) -> dict[str, ReferenceValue]:
        rows = defaultdict(list)
        for row in self.rows:
            rows[row.case].append(row)
        return {c.name: reference(c, rows[c.name], self.best_known.get(c.name)) for c in self.cases}

    @cached_property
    def scores(self) -> list[Score]:
        sizes = {case.name: case.size for case in self.cases}
        return [Score(row, sizes[row.case], self.references[row.case]) for row in self.rows]

    @cached_property
    def by_method(self) -> dict[str, Tally]:
        return self._tallies(lambda score: score.row.method)

    @cached_property
    def by_case(self) -> dict[tuple[str, str], Tally]:
        """The runs of each method on each case, by (case, method)."""
        return self._tallies(lambda score: (score.row.case, score.row.method))

    @cached_property
    def by_size(self) -> dict[tuple[int, str], Tally]:
        """The runs of each method at each size, by (size, method)."""
        return self._tallies(lambda score: (score.size, score.row.method))

    @cached_property
    def pairwise_tests(self) -> list[PairwiseTest]:
        return pairwise_tests(self.by_method, len(self.seeds)) if self.complete else []

    @property
    def records(self) -> list[Score]:
        """The best run on each case where one beats the best known value."""
        beaten = sorted((s for s in self.scores if s.record), key=lambda score: -(score.gap or 0))
        return list({score.row.case: score for score in beaten}.values())

    def save(self, path: str | Path, figure: str | None = None) -> list[Path]:
        """Write .html, .csv, .md or .tex; or the figures, or one by name, as .svg, .pdf or .png.

        Any plan that beats a best known value is saved beside it. Returns the files written.
        """
        return _report().save(self, Path(path), figure)

    def save_records(self, folder: str | Path) -> list[Path]:
        """Write the plans that beat a best known value."""
        return _report().save_records(self, Path(folder))

    def to_frame(self) -> "DataFrame":
        """Return a data frame with a row for each run, as in the CSV file."""
        return _report().frame(self)

    def __str__(self) -> str:
        return _report().text(self)

    def _repr_html_(self) -> str:
        return _report().fragment(self)

    def __repr__(self) -> str:
        shape = f"{len(self.cases)} cases x {len(self.methods)} methods x {len(self.seeds)} seeds"
        return f"<Comparison of {shape}>"

    def _tallies(self, key: Callable[[Score], K]) -> dict[K, Tally]:
        groups = defaultdict(list)
        for score in self.scores:
            groups[key(score)].append(score)
        return {name: Tally(scores) for name, scores in groups.items()}


def _report() -> Any:
    import emlrp.report.comparison as report

    return report
