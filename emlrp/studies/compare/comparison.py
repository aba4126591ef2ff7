"""A finished study."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from emlrp.studies.compare.best_known import BestKnown
from emlrp.studies.compare.cases import StudyCase
from emlrp.studies.compare.methods import StudyMethod
from emlrp.studies.compare.row import Row
from emlrp.studies.compare.scores import (
    PairwiseTest,
    Reference,
    Score,
    Tally,
    pairwise_tests,
    reference,
)

if TYPE_CHECKING:
    from pandas import DataFrame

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
    def references(self) -> dict[str, Reference]:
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
