"""An answer as text, JSON, a page, a workbook, CSV, GeoJSON or a figure."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from emlrp import __version__
from emlrp.errors import InputError
from emlrp.families.base.answer import Answer
from emlrp.families.base.review import Review
from emlrp.files import new_workbook, whole_file
from emlrp.report import formats, summary
from emlrp.report.headline import status_line
from emlrp.report.record import FORMAT, dumps, jsonable
from emlrp.report.tables import Table, write_table
from emlrp.wording import counted, number

_MOST_PAGE_ROWS = 200
_MOST_TEXT_COLUMNS = 8
_CLAIMS = ("solver", "status", "stopped_by", "seconds", "objective", "bound")
_EVERY_RECORD = {"cost": None, "total_arrival": None, "open": (), "routes": (), "unmet": ()}


def answer_record(answer: Answer) -> dict[str, Any]:
    head = {"format": FORMAT, "model": answer.family, "case": answer.name}
    head |= {key: getattr(answer, key) for key in _CLAIMS} | {"seconds": round(answer.seconds, 3)}
    body = _EVERY_RECORD | ({} if answer.review is None else answer.review.record())
    tail = {key: getattr(answer, key) for key in ("notes", "options", "stats", "trace")}
    return jsonable(head | body | tail)


def review_record(review: Review) -> dict[str, Any]:
    violations = [violation._asdict() for violation in review.violations]
    head = {"format": FORMAT, "ok": review.ok, "violations": violations}
    return jsonable(head | {"objective": review.objective} | _EVERY_RECORD | review.record())


def answer_summary(answer: Answer) -> str:
    plan = [] if answer.review is None else _blocks(answer.review)
    first = [f"{answer.name}: {status_line(answer)}"]
    return summary.joined([first, *plan, summary.note_lines(answer.notes), summary.effort(answer)])


def review_summary(review: Review) -> str:
    broken = [f"  {violation}" for violation in review.violations]
    state = f"fails the check, with {counted(len(broken), 'violation')}" if broken else "is valid"
    first = [f"{review.instance.name}: the plan {state}", *broken[: summary.MOST_VIOLATIONS]]
    return summary.joined([first, *_blocks(review)])


def _blocks(review: Review) -> list[list[str]]:
    header, rows = next(iter(review.tables().values()))
    cells = [[_spelt(cell) for cell in row[:_MOST_TEXT_COLUMNS]] for row in rows]
    return [
        summary.aligned(review.facts()),
        summary.table(_titles(review, header)[:_MOST_TEXT_COLUMNS], cells),
    ]


def _titles(review: Review, header: Sequence[str]) -> list[str]:
    """Items keep the user's own spelling."""
    items = review.instance.items.index
    return [name if name in items else name.replace("_", " ").capitalize() for name in header]


def _spelt(cell: Any) -> str:
    return "" if cell is None else cell if isinstance(cell, str) else number(cell)


def save(answer: Answer, path: Path, **options: Any) -> None:
    assert answer.instance is not None
    formats.check_target(path, formats.WRITERS, answer.instance.sources)
    suffix = path.suffix.lower()
    if answer.review is None and suffix not in formats.NEED_NO_PLAN:
        raise InputError(f"{path}: there is no plan to write: the status is {answer.status}")
    formats.check_suits(path, answer.instance)
    with whole_file(path) as draft:
        _WRITERS.get(suffix, _figure)(answer, draft, **options)


def _json(answer: Answer, path: Path) -> None:
    path.write_text(dumps(answer_record(answer)) + "\n", encoding="utf-8")


def _csv(answer: Answer, path: Path, table: str | None = None) -> None:
    tables = answer.reviewed.tables()
    if table is not None and table not in tables:
        raise InputError(f"there is no table {table!r}. Choose from {', '.join(tables)}")
    write_table(tables[table or next(iter(tables))], path)


def _workbook(answer: Answer, path: Path) -> None:
    from emlrp.report.book import Book

    review = answer.reviewed
    with new_workbook(path) as workbook:
        book = Book(workbook, [], ["Summary"])
        facts = (
            [label, f"{value} ({more})" if more else value] for label, value, more in review.facts()
        )
        notes = (["Note", note] for note in answer.notes)
        book.summary([[answer.name], ["Status", status_line(answer)], *facts, *notes])
        for name, table in review.tables().items():
            book.sheet(name.capitalize(), name.capitalize(), "", table)


def _geojson(answer: Answer, path: Path) -> None:
    from emlrp.report.geojson import write_features

    write_features(answer, answer.reviewed.picture().features(), path)


def _figure(answer: Answer, path: Path) -> None:
    from emlrp.report.maps.figure import write

    write(answer, path)


def _page(answer: Answer, path: Path) -> None:
    from emlrp.report.brief.sections import Section
    from emlrp.report.maps.svg import map_assets, scene_map
    from emlrp.report.pages import render

    review, sections = answer.review, []
    if review is not None:
        sections.append(Section("Map", scene_map(review.picture().scene())))
        sections += [
            Section(n.capitalize(), _table(review, t)) for n, t in review.tables().items() if t.rows
        ]
    if answer.notes:
        sections.append(Section("Assumptions and notes", render("notes.html", notes=answer.notes)))
    page = render(
        "brief.html",
        name=answer.name,
        headline="There is no plan." if review is None else review.headline(),
        status=status_line(answer),
        objective="" if review is None else f"{review.goal}, at {number(review.objective)}",
        facts=[] if review is None else review.facts(),
        sections=[section for section in sections if section.html],
        map_assets=map_assets(),
        version=__version__,
    )
    path.write_text(page, encoding="utf-8")


def _table(review: Review, table: Table) -> str:
    from emlrp.report.pages import render

    shown = table.rows[:_MOST_PAGE_ROWS]
    return render(
        "family_table.html",
        header=_titles(review, table.header),
        numeric=[not any(isinstance(cell, str) for cell in column) for column in zip(*shown)],
        rows=[[_spelt(cell) for cell in row] for row in shown],
        hidden=len(table.rows) - len(shown),
    )


def notebook_view(answer: Answer) -> str:
    from emlrp.report.maps.svg import scene_map
    from emlrp.report.pages import render

    review = answer.review
    return str(
        render(
            "notebook.html",
            name=answer.name,
            status=status_line(answer),
            facts=[] if review is None else review.facts(),
            map=scene_map(None if review is None else review.picture().scene()),
            summary=str(answer),
        )
    )


_WRITERS: dict[str, Any] = {
    ".json": _json,
    ".html": _page,
    ".xlsx": _workbook,
    ".csv": _csv,
    ".geojson": _geojson,
}
