"""Writes a comparison as text, HTML, CSV, Markdown or LaTeX, or returns it as a data frame."""

import re
import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from emlrp.errors import InputError
from emlrp.files import whole_file
from emlrp.report.comparison.findings import cautions, design, evidence_notes, findings
from emlrp.report.comparison.tables import TitledTable, failures, methods, tables
from emlrp.report.formats import check_target
from emlrp.report.pages import render
from emlrp.report.record import dumps
from emlrp.report.summary import aligned, joined
from emlrp.report.tables import Table, write_table
from emlrp.studies.compare import Comparison
from emlrp.wording import listed

if TYPE_CHECKING:
    from pandas import DataFrame

_SHORTAGE = ("below_min_share", "shortage", "unmet_weight", "fair_share")
_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    # after a row's \\ they would be read as its options
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}
_MARKDOWN = {
    **{character: f"\\{character}" for character in "\\`*_[]|~$"},
    **{"&": "&amp;", "<": "&lt;", ">": "&gt;"},
}
_LONG_CELL = 45  # characters, beyond which LaTeX wraps a column
_MOST_FAILURES_PRINTED = 8


def run_records(study: Comparison) -> list[dict[str, Any]]:
    """Return a record for each run, with gaps in percent."""
    measured = ["stopped_by", "seconds", "time_to_best", "nodes", "iterations", "memory_mb"]
    return [
        {
            "case": (row := score.row).case,
            "size": score.size,
            **{
                name: getattr(row, name)
                for name in ("method", "seed", "status", "objective", "bound")
            },
            "reference": score.reference.value,
            "reference_kind": score.reference.kind,
            "gap_percent": None if score.gap is None else 100 * score.gap,
            "bound_gap_percent": None if score.bound_gap is None else 100 * score.bound_gap,
            "beats_best_known": score.record,
            **{name: getattr(row, name) for name in (*measured, *_SHORTAGE, "reason")},
        }
        for score in study.scores
    ]


def frame(study: Comparison) -> "DataFrame":
    from pandas import DataFrame

    return DataFrame(run_records(study))


def write_csv(study: Comparison, path: Path) -> None:
    records = run_records(study)
    write_table(Table(list(records[0]), [list(record.values()) for record in records]), path)


def text(study: Comparison) -> str:
    summary, failed = methods(study), failures(study).rows
    blocks = [textwrap.wrap(paragraph, 100) for paragraph in _opening(study)]
    blocks += [aligned([summary.columns, *summary.rows]), textwrap.wrap(summary.note, 100)]
    lines = [f"{method} on {case}: {how}. {why}" for case, method, _, how, why in failed]
    hidden = len(lines) - _MOST_FAILURES_PRINTED
    shown = [
        textwrap.shorten(line, 200, placeholder=" ...") for line in lines[:_MOST_FAILURES_PRINTED]
    ]
    return joined([*blocks, shown + [f"... and {hidden:,} more without a plan"] * (hidden > 0)])


def write_markdown(study: Comparison, path: Path) -> None:
    def line(cells: list[str]) -> str:
        return f"| {' | '.join(_escaped(cell, _MARKDOWN) for cell in cells)} |"

    parts = [f"# {_escaped(title(study), _MARKDOWN)}"]
    parts += [_escaped(paragraph, _MARKDOWN) for paragraph in _opening(study)]
    for table in tables(study).values():
        rule = line(["---:" if numeric else "---" for numeric in table.numeric])
        body = "\n".join([line(table.columns), rule, *map(line, table.rows)])
        parts += [f"## {table.title}", body, _escaped(table.note, _MARKDOWN)]
    path.write_text("\n\n".join(filter(None, parts)) + "\n", encoding="utf-8")


def write_latex(study: Comparison, path: Path, stem: str) -> None:
    """Write LaTeX tables labelled tab:STEM-NAME, so that one document can hold several reports."""
    stem = re.sub("[^A-Za-z0-9]+", "-", stem).strip("-") or "report"
    parts = [r"% For \input. Needs \usepackage{booktabs,longtable}."]
    parts += [_latex(paragraph) for paragraph in _opening(study)]
    parts += [_latex_table(table, f"tab:{stem}-{name}") for name, table in tables(study).items()]
    path.write_text("\n\n".join(parts) + "\n", encoding="utf-8")


def title(study: Comparison) -> str:
    return study.title[:1].upper() + study.title[1:] or "Which method to use"


def _opening(study: Comparison) -> list[str]:
    return [
        design(study),
        *map(" ".join, findings(study)),
        *evidence_notes(study),
        *cautions(study),
    ]


def _latex_table(table: TitledTable, label: str) -> str:
    def line(cells: list[str]) -> str:
        return " & ".join(map(_latex, cells)) + r" \\"

    long = [max(map(len, column)) > _LONG_CELL for column in zip(*table.rows)]
    wrapped = rf"p{{{(0.4 if len(long) > 2 else 0.8) / max(1, sum(long)):.2f}\linewidth}}"
    layout = "".join(wrapped if w else "r" if n else "l" for n, w in zip(table.numeric, long))
    size = r"\tiny" if len(long) > 13 else r"\scriptsize" if len(long) > 10 else r"\footnotesize"
    return "\n".join(
        [
            rf"{{{size}\setlength{{\tabcolsep}}{{2.5pt}}",
            rf"\begin{{longtable}}{{{layout}}}",
            rf"\caption{{{_latex(f'{table.title}. {table.note}')}}}\label{{{label}}} \\",
            *(r"\toprule", line(table.columns), r"\midrule", r"\endfirsthead"),
            *(r"\toprule", line(table.columns), r"\midrule", r"\endhead"),
            *map(line, table.rows),
            r"\bottomrule",
            r"\end{longtable}}",
        ]
    )


def _latex(words: str) -> str:
    return re.sub("-(?=-)", "-{}", _escaped(words, _LATEX))  # two hyphens would become a dash


def _escaped(words: str, replacements: dict[str, str]) -> str:
    return "".join(replacements.get(character, character) for character in " ".join(words.split()))


def write_page(study: Comparison, path: Path) -> None:
    from emlrp.report.comparison.figures import inline_figures

    page = render(
        "comparison/page.html", figures=inline_figures(study), other_forms=True, **_content(study)
    )
    path.write_text(page, encoding="utf-8")


def fragment(study: Comparison) -> str:
    """Return HTML with the findings and the first table, for a notebook."""
    return str(render("comparison/fragment.html", **_content(study)))


def _content(study: Comparison) -> dict[str, Any]:
    return {
        "title": title(study),
        "design": design(study),
        "findings": findings(study),
        "reaches": list(evidence_notes(study)),
        "cautions": list(cautions(study)),
        "tables": tables(study),
    }


FIGURES = ("growth", "profiles", "convergence", "maps")
_PICTURES = (".svg", ".pdf", ".png")
_WRITERS = {
    ".html": write_page,
    ".csv": write_csv,
    ".md": write_markdown,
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
            write_latex(study, draft, path.stem)
        else:
            _WRITERS[suffix](study, draft)
    return [path, *save_records(study, path.with_suffix(".records"))]


def save_records(study: Comparison, folder: Path) -> list[Path]:
    """Save the plans that beat a best known value. Each file's name includes the value."""
    paths = []
    for row in (score.row for score in study.records):
        name = re.sub(r"[^\w-]", "_", row.case)[:60]
        paths.append(folder / f"{name}-{row.objective:.12g}.json")
        with whole_file(paths[-1]) as draft:
            folder.mkdir(exist_ok=True)
            draft.write_text(dumps(row.result or {}) + "\n", encoding="utf-8")
    return paths
