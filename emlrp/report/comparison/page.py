"""The report: one HTML file that asks for nothing else."""

from pathlib import Path
from typing import Any

from emlrp.report.comparison.cautions import cautions
from emlrp.report.comparison.documents import title
from emlrp.report.comparison.finding import findings, reaches
from emlrp.report.comparison.spelling import design
from emlrp.report.comparison.tables import tables
from emlrp.report.pages import render
from emlrp.studies.compare import Comparison


def write(study: Comparison, path: Path) -> None:
    from emlrp.report.comparison.figures import inline_figures

    page = render(
        "comparison/page.html", figures=inline_figures(study), other_forms=True, **_content(study)
    )
    path.write_text(page, encoding="utf-8")


def fragment(study: Comparison) -> str:
    """The finding and the first table, for a notebook."""
    return str(render("comparison/fragment.html", **_content(study)))


def _content(study: Comparison) -> dict[str, Any]:
    return {
        "title": title(study),
        "design": design(study),
        "findings": findings(study),
        "reaches": list(reaches(study)),
        "cautions": list(cautions(study)),
        "tables": tables(study),
    }
