"""An answer as text, JSON, a page, a workbook, CSV, GeoJSON or a figure."""

from pathlib import Path
from typing import Any

from emlrp.errors import InputError
from emlrp.families.base.answer import Answer
from emlrp.families.base.review import Review
from emlrp.files import new_workbook, whole_file
from emlrp.report import formats, summary
from emlrp.report.headline import Fact, claim, portable_notes, status_line
from emlrp.report.record import FORMAT, dumps, jsonable
from emlrp.report.tables import Table, write_table
from emlrp.report.units import readable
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
    header, rows = readable(next(iter(review.tables().values())), review.instance)
    cells = [row[:_MOST_TEXT_COLUMNS] for row in rows]
    return [summary.aligned(review.facts()), summary.table(header[:_MOST_TEXT_COLUMNS], cells)]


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
        notes = (["Note", note] for note in portable_notes(answer))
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
    from emlrp.report.brief.page import Heading, document
    from emlrp.report.brief.sections import Section
    from emlrp.report.maps.svg import scene_map

    heading, sections, method = Heading("There is no plan.", "", []), [], []
    if (review := answer.review) is not None:
        heading = Heading(review.headline(), claim(answer), review.facts())
        method = [Fact("Objective", number(review.objective), review.goal)]
        sections.append(Section("Map", scene_map(review.picture().scene())))
        sections += [
            Section(n.capitalize(), _table(review, t)) for n, t in review.tables().items() if t.rows
        ]
    path.write_text(document(answer, heading, sections, method), encoding="utf-8")


def _table(review: Review, table: Table) -> str:
    from emlrp.report.pages import render

    header, rows = readable(Table(table.header, table.rows[:_MOST_PAGE_ROWS]), review.instance)
    texts = {cell for row in table.rows[:_MOST_PAGE_ROWS] for cell in row if isinstance(cell, str)}
    return render(
        "family_table.html",
        header=header,
        numeric=[not texts & set(column) - {""} for column in zip(*rows)],
        rows=rows,
        hidden=len(table.rows) - len(rows),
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
