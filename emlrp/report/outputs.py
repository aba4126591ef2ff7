"""A result or a verdict of any model as text, JSON, tables or a figure, from its `Document`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from emlrp.checker import BaseVerdict
from emlrp.report import summary
from emlrp.report.document import document_of
from emlrp.report.headline import outcome, status_line
from emlrp.report.record import FORMAT, dumps, jsonable, plan_record
from emlrp.report.tables import write_table
from emlrp.result import Result
from emlrp.wording import counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame


def result_record(result: Result) -> dict[str, Any]:
    """Return the record that a .json file holds."""
    head = {
        "format": FORMAT,
        **({} if result.family == "routing" else {"model": result.family}),
        "solver": result.solver,
        "status": result.status,
        "stopped_by": result.stopped_by,
        "seconds": round(result.seconds, 3),
        "objective": result.objective,
        "bound": result.bound,
        "deprivation_bound": result.deprivation_bound,
    }
    body: dict[str, Any]
    if result.program is not None:
        body = {"program": result.program.name, "values": result.named_values}
    elif result.verdict is None:
        body = {"case": result.name, **plan_record(None)}
    else:
        body = {"case": result.name, **document_of(result.verdict).record(result.would_help)}
    tail = {key: getattr(result, key) for key in ("notes", "options", "stats", "trace")}
    tail["stats"] = {name: value for name, value in result.stats.items() if name != "logbook"}
    return jsonable(head) | body | jsonable(tail)


def verdict_record(verdict: BaseVerdict) -> dict[str, Any]:
    """Return a verdict as JSON values: its violations, then the plan and its totals."""
    violations = [violation._asdict() for violation in verdict.violations]
    head = {"format": FORMAT, "ok": verdict.ok, "violations": violations}
    return jsonable(head | {"objective": verdict.objective} | document_of(verdict).record(None))


def result_summary(result: Result) -> str:
    """Return a result as text, whose length does not grow with the case."""
    blocks, footer = [[f"{result.name}: {outcome(result)}"]], []
    if result.verdict is not None:
        document = document_of(result.verdict)
        blocks, footer = blocks + document.paragraphs(result.would_help), document.footer()
    elif result.named_values is not None and result.objective is not None:
        values = [(name, f"{value:.12g}") for name, value in result.named_values.items()]
        table = summary.table(("Variable", "Value"), values)
        blocks += [[f"Objective  {result.objective:.12g}"], table]
    notes, assumed = result.notes, result.instance.notes if result.instance else ()
    if result.objective is None:  # the reason that there is no plan comes first
        blocks.append([note for note in notes if note not in assumed])
        notes = tuple(note for note in notes if note in assumed)
    if result.stopped_by != "checked":
        footer = [*footer, f"Status: {status_line(result)}"]
    return summary.joined([*blocks, summary.note_lines(notes), [*footer, *summary.effort(result)]])


def verdict_summary(verdict: BaseVerdict) -> str:
    """Return a verdict as text: its violations, then the plan."""
    broken, document = [f"  {violation}" for violation in verdict.violations], document_of(verdict)
    state = f"fails the check, with {counted(len(broken), 'violation')}" if broken else "is valid"
    first = [f"{verdict.instance.name}: the plan {state}"]
    first += summary.shortened(broken, summary.MOST_VIOLATIONS)
    return summary.joined([first, *document.paragraphs(None), document.footer()])


def frames(verdict: BaseVerdict) -> dict[str, "DataFrame"]:
    """Return a plan's tables by name."""
    from pandas import DataFrame

    tables = document_of(verdict).tables().items()
    return {name: DataFrame(table.rows, columns=table.header) for name, table in tables}


def plot(verdict: BaseVerdict, ax: "Axes | None" = None) -> "Axes":
    """Draw a plan's map. Raises `InputError` if the case has no coordinates."""
    from emlrp.report.maps.figure import draw

    document = document_of(verdict)
    return draw(document.scene(), verdict.instance.name, document.caption(), ax)


def write_json(result: Result, path: Path) -> None:
    path.write_text(dumps(result_record(result)) + "\n", encoding="utf-8")


def write_csv(result: Result, path: Path, table: str | None = None) -> None:
    write_table(document_of(result.checked).csv_table(table), path)


def write_workbook(result: Result, path: Path, **options: Any) -> None:
    document_of(result.checked).write_workbook(result, path, **options)


def write_geojson(result: Result, path: Path) -> None:
    from emlrp.report.geojson import write_features

    write_features(result, document_of(result.checked).features(), path)
