"""Writes a prediction and its evidence as text, a page, rows or scenario tables."""

import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from emlrp.errors import InputError
from emlrp.files import whole_file, write_csv
from emlrp.instance.headers import table_named
from emlrp.instance.problems import quoted
from emlrp.io.grid import TableHints
from emlrp.io.saving import unambiguous
from emlrp.io.table_files import SUFFIXES as TABLE_SUFFIXES
from emlrp.io.table_files import read_table
from emlrp.learn.demand import SAMPLE, Estimate
from emlrp.learn.method import MEAN, Trial
from emlrp.learn.prediction import Prediction
from emlrp.learn.scoring import Scores
from emlrp.report import summary
from emlrp.report.comparison.tables import TitledTable
from emlrp.report.formats import check_target
from emlrp.report.pages import render
from emlrp.report.record import dumps
from emlrp.wording import counted, listed, number, share

_PRINTED_ROWS, _PAGE_ROWS = 8, 2000
_ORDER = ("learners", "fit", "tuning", "centres", "rows", "setup")


def text(prediction: Prediction) -> str:
    paragraphs = [_design(prediction), " ".join(_finding(prediction)), *_evidence(prediction)]
    learners, rows = _learners(prediction), _rows(prediction)
    return summary.joined(
        [
            *(textwrap.wrap(paragraph, 100) for paragraph in paragraphs),
            summary.aligned([learners.columns, *learners.rows]),
            summary.table(rows.columns, rows.rows, _PRINTED_ROWS),
            summary.note_lines(prediction.notes),
        ]
    )


def page(prediction: Prediction) -> str:
    from emlrp.learn.charts import figures

    rows = _rows(prediction)
    if len(rows.rows) > _PAGE_ROWS:
        rows = rows._replace(note=f"The first {_PAGE_ROWS:,} rows.", rows=rows.rows[:_PAGE_ROWS])
    tables = {"learners": _learners(prediction), "rows": rows, "setup": _setup(prediction)}
    if isinstance(prediction, Scores):
        tables["centres"] = _centres(prediction)
    return render(
        "comparison/page.html",
        kind="estimate",
        title=f"Learning {prediction.dataset.target}",
        design=_design(prediction),
        findings=[_finding(prediction)],
        reaches=list(_evidence(prediction)),
        cautions=prediction.notes,
        tables=tables,
        figures=figures(prediction),
        order=_ORDER,
    )


def _design(prediction: Prediction) -> str:
    dataset = prediction.dataset
    return (
        f"{quoted(dataset.target)} for {counted(len(dataset.now), 'row')}, learned from"
        f" {len(dataset.examples):,} by {listed((f.name for f in dataset.features), 12)}."
    )


def _finding(prediction: Prediction) -> tuple[str, str]:
    validation = prediction.validation
    chosen, best, baseline = validation.chosen, validation.trials[0], validation.baseline
    plain = "the commonest class" if validation.examples.classes else "the plain mean"
    plain = plain if baseline.learner == MEAN else "the last value"
    errors = f"Its held-out error is {_error(prediction, chosen)}"
    if chosen is baseline:
        return f"Nothing beats {plain} by more than chance, so every row gets it.", f"{errors}."
    errors += f", against {_error(prediction, baseline)} for {plain}."
    if best is not chosen:
        errors += f" The least is {_error(prediction, best)}, by {_name(prediction, best)}."
    if not validation.beats_baseline:
        return f"{chosen.learner} is used, but does not beat {plain} by more than chance.", errors
    return f"{chosen.learner} {'validates best' if best is chosen else 'is used'}.", errors


def _evidence(prediction: Prediction) -> Iterator[str]:
    if prediction.validation.rolling:
        count = len(prediction.validation.examples)
        yield f"The latest {count:,} past rows were held out, each predicted from earlier ones."
    if isinstance(prediction, Estimate):
        covered = share(prediction.held_out_coverage)
        yield (
            f"The {100 * prediction.coverage:g}% intervals covered {covered} of"
            f" held-out rows. The estimates add up to {number(prediction.demand.sum())}."
        )
    if isinstance(prediction, Scores):
        ants, kmeans = prediction.centres
        yield (
            f"With {counted(len(ants.points), 'centre')}, the mean squared distance to the nearest"
            f" is {ants.scatter:.4g} by the ant colony, and {kmeans.scatter:.4g} by k-means."
        )


def _name(prediction: Prediction, trial: Trial) -> str:
    commonest = trial.learner == MEAN and prediction.dataset.examples.classes
    return "commonest class" if commonest else trial.learner


def _error(prediction: Prediction, trial: Trial) -> str:
    return f"{trial.error:.1%}" if prediction.dataset.examples.classes else number(trial.error)


def _learners(prediction: Prediction) -> TitledTable:
    rows = [
        [_name(prediction, t), t.tuner, _error(prediction, t)]
        + ([f"{t.evaluations:,}", f"{t.seconds:.2f}"] if t.tuner else ["", ""])
        for t in prediction.trials
    ]
    classes = prediction.dataset.examples.classes
    note = (
        f"The error is the {'share of wrong classes' if classes else 'root mean square'}, over rows"
        " that had no part in training, scaling or tuning. Evaluations are those of one tuning."
        " Seconds are processor time, for two tunings and the validation. Of learners that differ"
        " by less than a standard error, the simplest is used."
    )
    header = ["Learner", "Tuner", ">Held-out error", ">Evaluations", ">Seconds"]
    return TitledTable("Learners and tuners", note, header, rows)


def _rows(prediction: Prediction) -> TitledTable:
    added = prediction.added
    header = [name if isinstance(cells[0], str) else f">{name}" for name, cells in added.items()]
    rows = [list(map(_spelled, row)) for row in zip(prediction.ids, *added.values())]
    return TitledTable("Results", "", ["id", *header], rows)


def _centres(scores: Scores) -> TitledTable:
    header = [
        f">{name}"
        for feature in scores.dataset.features
        for name in [f"{feature.name}: {word}" for word in feature.categories] or [feature.name]
    ]
    rows = [
        ["" if position else centres.clustering, *map(number, point.round(2))]
        for centres in scores.centres
        for position, point in enumerate(centres.points)
    ]
    note = "Each method's clusters of the rated examples. A category's value is its share of one."
    return TitledTable("Centres", note, ["Method", *header], rows)


def _setup(prediction: Prediction) -> TitledTable:
    settings = {"learner": prediction.learner, **prediction.validation.parameters}
    rows = [[name, _spelled(value)] for name, value in settings.items()]
    return TitledTable(
        "Final settings", "Tuned once more, for the final fit.", ["Setting", "Value"], rows
    )


def _spelled(cell: str | float) -> str:
    return cell if isinstance(cell, str) else number(cell)


SUFFIXES = (".csv", ".html", ".json")
_SCENARIO_IDS = {"scenarios": "id", "scenario_demand": "scenario"}


def save(prediction: Prediction, path: Path) -> None:
    check_target(path, SUFFIXES, _inputs(prediction))
    with whole_file(path) as draft:
        if (suffix := path.suffix.lower()) == ".csv":
            _write_records(prediction.records(), draft)
        else:
            text = page(prediction) if suffix == ".html" else dumps(prediction.to_dict()) + "\n"
            draft.write_text(text, encoding="utf-8")


def save_scenarios(estimate: Estimate, folder: Path, count: int) -> list[Path]:
    paths = scenario_paths(folder, _inputs(estimate))
    for path, records in zip(paths, estimate.scenarios(count).values()):
        with whole_file(path) as draft:
            _write_records(records, draft)
    return paths


def scenario_paths(folder: Path, inputs: Iterable[Path]) -> list[Path]:
    """Return the paths for sampled scenarios. Raises InputError if the folder has other ones."""
    paths, inputs = [folder / f"{table}.csv" for table in _SCENARIO_IDS], list(inputs)
    for path in paths:
        check_target(path, [".csv"], inputs)
    for file in folder.iterdir():
        is_table = table_named(file.stem) in _SCENARIO_IDS and file.suffix.lower() in TABLE_SUFFIXES
        if is_table and not (file in paths and _holds_samples(file)):
            raise InputError(f"{file}: holds scenarios already, and is left as it is")
    return paths


def _holds_samples(path: Path) -> bool:
    table, column = path.stem, _SCENARIO_IDS[path.stem]
    cells = dict(read_table(path, TableHints(table))[table].columns)
    return column in cells and all(name.startswith(SAMPLE) for name in cells[column])


def _inputs(prediction: Prediction) -> list[Path]:
    return [table.path for table in (prediction.dataset.past, prediction.dataset.now) if table.path]


def _write_records(records: list[dict[str, Any]], path: Path) -> None:
    rows = [list(map(unambiguous, record.values())) for record in records]
    write_csv([records[0].keys(), *rows], path)
