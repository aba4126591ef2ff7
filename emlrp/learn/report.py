"""An answer and its evidence, as text and as a page."""

import textwrap
from collections.abc import Iterator

from emlrp.instance.problems import quoted
from emlrp.learn.answer import Answer
from emlrp.learn.demand import Estimate
from emlrp.learn.scores import Scores
from emlrp.learn.trial import MEAN, Trial
from emlrp.report import summary
from emlrp.report.comparison.tables import Table
from emlrp.report.pages import render
from emlrp.wording import counted, listed, number, share

_PRINTED_ROWS, _PAGE_ROWS = 8, 2000
_ORDER = ("learners", "fit", "tuning", "centres", "rows", "setup")


def text(answer: Answer) -> str:
    paragraphs = [_design(answer), " ".join(_finding(answer)), *_evidence(answer)]
    learners, rows = _learners(answer), _rows(answer)
    return summary.joined(
        [
            *(textwrap.wrap(paragraph, 100) for paragraph in paragraphs),
            summary.aligned([learners.columns, *learners.rows]),
            summary.table(rows.columns, rows.rows, _PRINTED_ROWS),
            summary.note_lines(answer.notes),
        ]
    )


def page(answer: Answer) -> str:
    from emlrp.learn.charts import figures

    rows = _rows(answer)
    if len(rows.rows) > _PAGE_ROWS:
        rows = rows._replace(note=f"The first {_PAGE_ROWS:,} rows.", rows=rows.rows[:_PAGE_ROWS])
    tables = {"learners": _learners(answer), "rows": rows, "setup": _setup(answer)}
    if isinstance(answer, Scores):
        tables["centres"] = _centres(answer)
    return render(
        "comparison/page.html",
        title=f"Learning {answer.question.target}",
        design=_design(answer),
        findings=[_finding(answer)],
        reaches=list(_evidence(answer)),
        cautions=answer.notes,
        tables=tables,
        figures=figures(answer),
        order=_ORDER,
    )


def _design(answer: Answer) -> str:
    question = answer.question
    return (
        f"{quoted(question.target)} for {counted(len(question.now), 'row')}, learned from"
        f" {len(question.examples):,} by {listed((f.name for f in question.features), 12)}."
    )


def _finding(answer: Answer) -> tuple[str, str]:
    validation = answer.validation
    chosen, best = validation.chosen, validation.trials[0]
    plain = "the commonest class" if validation.examples.classes else "the plain mean"
    errors = f"Its held-out error is {_error(answer, chosen)}"
    if chosen.learner == MEAN:
        return f"Nothing beats {plain} by more than chance, so every row gets it.", f"{errors}."
    errors += f", against {_error(answer, validation.mean)} for {plain}."
    if best is not chosen:
        errors += f" {_name(answer, best)} did better, at {_error(answer, best)}."
    if not validation.beats_mean:
        return f"{chosen.learner} is used, but does not beat {plain} by more than chance.", errors
    return f"{chosen.learner} {'validates best' if best is chosen else 'is used'}.", errors


def _evidence(answer: Answer) -> Iterator[str]:
    if isinstance(answer, Estimate):
        yield (
            f"The {100 * answer.coverage:g}% intervals covered {share(answer.held_out_coverage)} of"
            f" held-out rows. The estimates add up to {number(answer.demand.sum())}."
        )
    if isinstance(answer, Scores):
        ants, kmeans = answer.centres
        yield (
            f"With {counted(len(ants.points), 'centre')}, the mean squared distance to the nearest"
            f" is {ants.scatter:.4g} by the ant colony, and {kmeans.scatter:.4g} by k-means."
        )


def _name(answer: Answer, trial: Trial) -> str:
    commonest = trial.learner == MEAN and answer.question.examples.classes
    return "commonest class" if commonest else trial.learner


def _error(answer: Answer, trial: Trial) -> str:
    return f"{trial.error:.1%}" if answer.question.examples.classes else number(trial.error)


def _learners(answer: Answer) -> Table:
    rows = [
        [_name(answer, t), t.tuner, _error(answer, t)]
        + ([f"{t.evaluations:,}", f"{t.seconds:.2f}"] if t.tuner else ["", ""])
        for t in answer.trials
    ]
    classes = answer.question.examples.classes
    note = (
        f"The error is the {'share of wrong classes' if classes else 'root mean square'}, over rows"
        " that had no part in training, scaling or tuning. Evaluations are those of one tuning."
        " Seconds are processor time, for two tunings and the validation."
    )
    header = ["Learner", "Tuner", ">Held-out error", ">Evaluations", ">Seconds"]
    return Table("Learners and tuners", note, header, rows)


def _rows(answer: Answer) -> Table:
    added = answer.added
    header = [name if isinstance(cells[0], str) else f">{name}" for name, cells in added.items()]
    rows = [list(map(_spelled, row)) for row in zip(answer.ids, *added.values())]
    return Table("Results", "", ["id", *header], rows)


def _centres(scores: Scores) -> Table:
    header = [
        f">{name}"
        for feature in scores.question.features
        for name in [f"{feature.name}: {word}" for word in feature.categories] or [feature.name]
    ]
    rows = [
        ["" if position else centres.clustering, *map(number, point.round(2))]
        for centres in scores.centres
        for position, point in enumerate(centres.points)
    ]
    note = "Each method's clusters of the rated examples. A category's value is its share of one."
    return Table("Centres", note, ["Method", *header], rows)


def _setup(answer: Answer) -> Table:
    settings = {"learner": answer.learner, **answer.validation.parameters}
    rows = [[name, _spelled(value)] for name, value in settings.items()]
    return Table(
        "Final settings", "Tuned once more, for the final fit.", ["Setting", "Value"], rows
    )


def _spelled(cell: str | float) -> str:
    return cell if isinstance(cell, str) else number(cell)
