"""A comparison's tables, as text that each format lays out in its own way."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from emlrp.report.comparison.findings import (
    STATUS,
    percent,
    reference_name,
    seconds,
    size_unit,
)
from emlrp.report.units import whole
from emlrp.studies.compare import Comparison
from emlrp.studies.compare.comparison import (
    LEVEL,
    PairwiseTest,
    Tally,
    deviation,
    mean,
    paired_by,
    pairs_needed,
)
from emlrp.wording import listed, number


class TitledTable(NamedTuple):
    title: str
    note: str
    header: list[str]  # a leading ">" aligns a column to the right
    rows: list[list[str]]

    @property
    def columns(self) -> list[str]:
        return [name.removeprefix(">") for name in self.header]

    @property
    def numeric(self) -> list[bool]:
        return [name.startswith(">") for name in self.header]


def tables(study: Comparison) -> dict[str, TitledTable]:
    """Return, by name, the tables that have any rows."""
    makers = methods, cases, tests, failures, setup, sources
    return {make.__name__: table for make in makers if (table := make(study)).rows}


def methods(study: Comparison) -> TitledTable:
    rows = []
    for name, tally in study.by_method.items():
        gaps = [
            [s.gap for s in study.by_case[c.name, name].scores if s.gap is not None]
            for c in study.cases
        ]
        reached = sum(score.reached for score in tally.scores)
        rows.append(
            [
                name,
                *(f"{count:,}/{tally.runs:,}" for count in (tally.plans, reached, tally.proofs)),
                _partial(tally, percent(tally.gap)),
                _partial(tally, percent(deviation(score.gap for score in tally.scores))),
                _partial(tally, percent(mean(map(min, filter(None, gaps))))),
                _partial(tally, percent(max(map(max, filter(None, gaps)), default=None))),
                *_effort(tally),
            ]
        )
    seeds = " Best seed is the mean gap of each case's best run." * (len(study.seeds) > 1)
    note = (
        f"Gaps are to {reference_name(study)}; Reached counts the runs that got there. SD is the "
        f"sample standard deviation of the runs' gaps.{seeds} Times are means, and memory is the "
        f"peak, over the runs that returned.{_partial_note(study)}"
    )
    header = ["Method", ">Plans", ">Reached", ">Proved", ">Mean gap", ">SD", ">Best seed", ">Worst"]
    return _without_blanks(
        TitledTable("By method", note, [*header, *_EFFORT], rows), study, ["Best seed"]
    )


def cases(study: Comparison) -> TitledTable:
    rows = []
    for case in study.cases:
        found = study.references[case.name]
        lead = [case.name, whole(case.size), _value(found.value), found.kind]
        for method in study.methods:
            tally = study.by_case[case.name, method.name]
            best = _value(next(iter(tally.objectives), None))
            rows.append(
                [
                    *lead,
                    method.name,
                    _outcomes(tally),
                    best + " (record)" * any(score.record for score in tally.scores),
                    _partial(tally, _value(mean(tally.objectives))),
                    _partial(tally, _value(deviation(tally.objectives))),
                    _partial(tally, percent(tally.gap)),
                    _value(tally.bound),
                    _partial(tally, percent(mean(score.bound_gap for score in tally.scores))),
                    whole(tally.mean_of("nodes")),
                    *_effort(tally),
                ]
            )
            lead = [""] * len(lead)
    note = "Gap is the mean gap to the reference."
    note += " SD is the sample standard deviation over the seeds." * (len(study.seeds) > 1)
    if any(row.bound is not None for row in study.rows):
        note += " Bound is the best that the method itself proved."
    if any(found.bound is not None for found in study.references.values()):
        note += " To bound is the mean gap to the best bound that any run proved on the case."
    note += _partial_note(study)
    header = [
        "Case",
        f">{size_unit(study).capitalize()}",
        ">Reference",
        "Kind",
        "Method",
        "Outcome",
    ]
    header += [">Best", ">Mean", ">SD", ">Gap", ">Bound", ">To bound", ">Nodes", *_EFFORT]
    return _without_blanks(TitledTable("By case", note, header, rows), study, ["Mean"])


def tests(study: Comparison) -> TitledTable:
    rows = [
        [
            *(test.better, test.worse, *map(whole, (test.wins, test.ties, test.losses))),
            f"{test.p:.2g}",
            _conclusion(study, test),
        ]
        for test in study.pairwise_tests
    ]
    pairs = "each case's mean gap"
    if paired_by(len(study.cases), len(study.seeds)) == "run":
        pairs = "the gaps of runs with the same case and seed, so it speaks for these cases alone"
    note = (
        f"Wilcoxon's two-sided signed-rank test of {pairs}. A run without a plan loses to any with "
        f"one. p is adjusted for the number of pairs by Holm's method, and the level is {LEVEL}."
    )
    header = ["Ahead", "Behind", ">Wins", ">Ties", ">Losses", ">p", "Difference"]
    return TitledTable("Paired tests", note, header, rows)


def _conclusion(study: Comparison, test: PairwiseTest) -> str:
    if test.p < LEVEL or not test.wins:
        return "significant" if test.wins else "all tied"
    needed = pairs_needed(len(study.methods))
    too_few = test.wins + test.losses < needed
    return f"too few to tell; needs {needed} untied" if too_few else "could be chance"


def failures(study: Comparison) -> TitledTable:
    seeds = defaultdict(list)
    for score in study.scores:
        row = score.row
        if score.short:
            below = f"Below min_share {row.below_min_share:.4g}. " * (row.below_min_share > 0)
            reason = f"{below}Shortage {row.shortage:,.6g}, fair share {number(row.fair_share)}."
            seeds[row.case, row.method, "served less", reason].append(str(row.seed))
        elif not score.counts and row.status != "not_run":
            reason = row.reason or f"None found (stopped by: {row.stopped_by.replace('_', ' ')})."
            seeds[row.case, row.method, STATUS[row.status], reason].append(str(row.seed))
    rows = [[*key[:2], listed(numbers, most=6), *key[2:]] for key, numbers in seeds.items()]
    return TitledTable(
        "Runs without a plan", "", ["Case", "Method", "Seeds", "Outcome", "Reason"], rows
    )


def setup(study: Comparison) -> TitledTable:
    return TitledTable(
        "How it was run", "", ["Part", "Detail"], list(map(list, dict.fromkeys(_setup(study))))
    )


def sources(study: Comparison) -> TitledTable:
    named = defaultdict(list)
    for case, known in study.best_known.items():
        named[known.source].append(case)
    rows = [[source, ", ".join(names)] for source, names in named.items()]
    return TitledTable("Sources of the best known values", "", ["Source", "Cases"], rows)


def _setup(study: Comparison) -> Iterator[tuple[str, str]]:
    yield "Repeat with", study.command
    yield "Seeds", ", ".join(map(str, study.seeds))
    reused = f" ({study.reused:,} of the runs had been saved earlier)" if study.reused else ""
    yield "Run on", study.ran_on + reused
    yield (
        "Timing",
        (
            "Each run had its own process. Its clock covers building the model, solving and "
            "checking, but not reading the case, loading libraries or compiling."
        ),
    )
    yield from (part for row in study.rows for part in row.machine.items())
    yield from ((f"Method {m.name}", m.summary or m.refusal) for m in study.methods)
    goals = (getattr(case.problem, "objective", None) for case in study.cases)
    if named := listed(dict.fromkeys(map(str, filter(None, goals)))):
        yield "Objective", named
    instances = (getattr(case.problem, "instance", None) for case in study.cases)
    yield from (("Note", note) for instance in filter(None, instances) for note in instance.notes)


_EFFORT = [">Time", ">To best", ">Memory"]


def _effort(tally: Tally) -> list[str]:
    peak = max((score.row.memory_mb or 0 for score in tally.scores), default=0)
    times = (seconds(tally.mean_of(field)) for field in ("seconds", "time_to_best"))
    return [*times, f"{peak:,.0f} MB" if peak else ""]


def _outcomes(tally: Tally) -> str:
    words = ["served less" if score.short else STATUS[score.row.status] for score in tally.scores]
    kinds = dict.fromkeys(words)
    return words[0] if len(kinds) == 1 else ", ".join(f"{words.count(k)} {k}" for k in kinds)


def _value(value: float | None) -> str:
    return "" if value is None else number(value)


def _partial(tally: Tally, figure: str) -> str:
    return figure + "*" * (bool(figure) and tally.plans < tally.runs)


def _partial_note(study: Comparison) -> str:
    if all(score.counts for score in study.scores):
        return ""
    return " A figure marked * covers only the runs that gave a plan, and so flatters the method."


def _without_blanks(table: TitledTable, study: Comparison, need_seeds: list[str]) -> TitledTable:
    """Drop empty columns, and with one seed also the columns in `need_seeds`."""
    kept = [
        i
        for i, name in enumerate(table.columns)
        if any(row[i] for row in table.rows) and (len(study.seeds) > 1 or name not in need_seeds)
    ]
    header, *rows = ([row[i] for i in kept] for row in [table.header, *table.rows])
    return table._replace(header=header, rows=rows)
