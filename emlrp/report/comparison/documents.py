"""A comparison as plain text, CSV, a data frame, Markdown and LaTeX."""

import re
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Any

from emlrp.report.comparison.cautions import cautions
from emlrp.report.comparison.finding import findings, reaches
from emlrp.report.comparison.spelling import design
from emlrp.report.comparison.tables import TitledTable, failures, methods, tables
from emlrp.report.summary import aligned, joined
from emlrp.report.tables import Table, write_table
from emlrp.studies.compare import Comparison

if TYPE_CHECKING:
    from pandas import DataFrame

_SHORTAGE = ("below_min_share", "shortage", "unmet_weight", "fair_share")
_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # they would extend a row's \\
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
    """Gaps are in percent."""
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
    """Each table's label is tab:STEM-NAME, so that several reports can go into one document."""
    stem = re.sub("[^A-Za-z0-9]+", "-", stem).strip("-") or "report"
    parts = [r"% For \input. Needs \usepackage{booktabs,longtable}."]
    parts += [_latex(paragraph) for paragraph in _opening(study)]
    parts += [_latex_table(table, f"tab:{stem}-{name}") for name, table in tables(study).items()]
    path.write_text("\n\n".join(parts) + "\n", encoding="utf-8")


def title(study: Comparison) -> str:
    return study.title[:1].upper() + study.title[1:] or "Which method to use"


def _opening(study: Comparison) -> list[str]:
    return [design(study), *map(" ".join, findings(study)), *reaches(study), *cautions(study)]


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
