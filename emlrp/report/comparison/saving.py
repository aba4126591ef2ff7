"""Saving a comparison in the format that a file name asks for."""

import re
from collections.abc import Iterable
from pathlib import Path

from emlrp.errors import InputError
from emlrp.files import whole_file
from emlrp.report.comparison import documents, page
from emlrp.report.formats import check_target
from emlrp.report.record import dumps
from emlrp.studies.compare import Comparison
from emlrp.wording import listed

FIGURES = ("growth", "profiles", "convergence", "maps")
_PICTURES = (".svg", ".pdf", ".png")
_WRITERS = {
    ".html": page.write,
    ".csv": documents.write_csv,
    ".md": documents.write_markdown,
}


def check_output(path: Path, figure: str | None, inputs: Iterable[Path]) -> None:
    check_target(path, [*_WRITERS, ".tex", *_PICTURES], inputs)
    if figure is not None and figure not in FIGURES:
        raise InputError(f"there is no figure {figure!r}. There are {listed(FIGURES)}")


def save(study: Comparison, path: Path, figure: str | None) -> list[Path]:
    check_output(path, figure, study.inputs)
    with whole_file(path) as draft:
        if (suffix := path.suffix.lower()) in _PICTURES:
            from emlrp.report.comparison import figures

            figures.write(study, draft, figure)
        elif suffix == ".tex":
            documents.write_latex(study, draft, path.stem)
        else:
            _WRITERS[suffix](study, draft)
    return [path, *save_records(study, path.with_suffix(".records"))]


def save_records(study: Comparison, folder: Path) -> list[Path]:
    """The value is in each name, so that a later record never replaces a better one."""
    paths = []
    for row in (score.row for score in study.records):
        name = re.sub(r"[^\w-]", "_", row.case)[:60]
        paths.append(folder / f"{name}-{row.objective:.12g}.json")
        with whole_file(paths[-1]) as draft:
            folder.mkdir(exist_ok=True)
            draft.write_text(dumps(row.result or {}) + "\n", encoding="utf-8")
    return paths
