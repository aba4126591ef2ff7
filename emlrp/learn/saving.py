"""Predictions as files: rows, a report, or scenario tables."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from emlrp.errors import InputError
from emlrp.files import whole_file
from emlrp.instance.headers import table_named
from emlrp.io.grid import Layout
from emlrp.io.saving import csv_cell
from emlrp.io.table_files import SUFFIXES as TABLE_SUFFIXES
from emlrp.io.table_files import read_table
from emlrp.learn.demand import SAMPLE, Estimate
from emlrp.learn.prediction import Prediction
from emlrp.learn.report import page
from emlrp.report.formats import check_target
from emlrp.report.record import dumps
from emlrp.report.tables import Table, write_table

SUFFIXES = (".csv", ".html", ".json")
_SCENARIO_IDS = {"scenarios": "id", "scenario_demand": "scenario"}


def save(prediction: Prediction, path: Path) -> None:
    check_target(path, SUFFIXES, _inputs(prediction))
    with whole_file(path) as draft:
        if (suffix := path.suffix.lower()) == ".csv":
            _write_csv(prediction.records(), draft)
        else:
            text = page(prediction) if suffix == ".html" else dumps(prediction.to_dict()) + "\n"
            draft.write_text(text, encoding="utf-8")


def save_scenarios(estimate: Estimate, folder: Path, count: int) -> list[Path]:
    paths = scenario_paths(folder, _inputs(estimate))
    for path, records in zip(paths, estimate.scenarios(count).values()):
        with whole_file(path) as draft:
            _write_csv(records, draft)
    return paths


def scenario_paths(folder: Path, inputs: Iterable[Path]) -> list[Path]:
    """Where samples go, provided that the folder holds no scenarios of the user's own."""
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
    cells = dict(read_table(path, Layout(table))[table].columns)
    return column in cells and all(name.startswith(SAMPLE) for name in cells[column])


def _inputs(prediction: Prediction) -> list[Path]:
    return [table.path for table in (prediction.dataset.past, prediction.dataset.now) if table.path]


def _write_csv(records: list[dict[str, Any]], path: Path) -> None:
    rows = [list(map(csv_cell, record.values())) for record in records]
    write_table(Table(list(records[0]), rows), path)
