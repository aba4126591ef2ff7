"""Takes tables in whatever form they are given, and returns every table as validated rows."""

from collections.abc import Mapping
from typing import Any

from emlrp.errors import InputError
from emlrp.instance.cells import texts
from emlrp.instance.headers import column_named, squeeze, table_named
from emlrp.instance.matrices import as_legs, is_matrix, matrix_legs
from emlrp.instance.network.graphs import graph_sheets
from emlrp.instance.network.tags import with_roads_read
from emlrp.instance.network.weights import with_weight_unit
from emlrp.instance.parse import parse
from emlrp.instance.problems import Origin, Problems, quoted, suggestion
from emlrp.instance.rows import Rows
from emlrp.instance.schema import MOST_PLACES, REQUIRED, TABLES
from emlrp.instance.sheet import Sheet
from emlrp.instance.wide import by_item
from emlrp.wording import listed

_ANY_VEHICLE = {"id": "truck", "capacity": 1}


def gather(source: str, given: Mapping[str, Any], problems: Problems) -> dict[str, Rows]:
    named = _by_table(source, given, problems)
    matrix = named.pop("travel") if is_matrix(named.get("travel")) else None
    sheets: dict[str, Sheet] = {}
    unread = set()
    for table, content in named.items():
        try:
            if isinstance(content, InputError):  # a file that its reader could not open
                raise content
            if not isinstance(content, Rows):
                made = _sheets(table, content)
                sheets |= {t: sheet for t, sheet in made.items() if t == table or t not in named}
        except InputError as error:
            problems.errors += error.problems
            unread.add(table)
    placed = [sheets.get(table, named.get(table)) for table in ("depots", "sites")]
    count = sum(len(table) for table in placed if isinstance(table, Sheet | Rows))
    if count > MOST_PLACES:
        raise InputError(f"{source}: has {count:,} depots and sites; the limit is {MOST_PLACES:,}")
    tables = {table: Rows.none(table) for table in TABLES}
    tables |= {table: rows for table, rows in named.items() if isinstance(rows, Rows)}
    tables |= parse(by_item(sheets, named, problems), problems)
    if not len(tables["settings"]):
        tables["settings"] = Rows("settings", Origin("settings"), 1, {})
    tables["settings"] = with_weight_unit(tables)
    if problems.saved:  # kept in the tables, so that the case can be built from them again
        tables["settings"] = tables["settings"].with_column("format", problems.format)
    problems.saved = bool(tables["settings"].given("format")[0])
    if "vehicles" not in named and tables["settings"]["model"][0] in ("coverage", "layout"):
        named["vehicles"] = _ANY_VEHICLE  # these models use its speed and cost alone
        tables |= parse(_sheets("vehicles", _ANY_VEHICLE), problems)
    for table in REQUIRED:
        if table not in named:
            problems.add(f"{source}: has no {table} table")
        elif table not in unread and not len(tables[table]):
            problems.add(f"{tables[table].origin.source}: has no rows")
    if unread or not all(
        "id" in tables[table].columns and len(tables[table]) for table in REQUIRED
    ):
        problems.raise_any()
    if matrix is not None:
        ids = [*tables["depots"]["id"], *tables["sites"]["id"]]
        tables |= parse({"travel": matrix_legs("travel", matrix, ids)}, problems)
    return tables


def _by_table(source: str, given: Mapping[str, Any], problems: Problems) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for name, content in given.items():
        table = table_named(name)
        if table is None:
            hint = suggestion(name, TABLES) or f" ({listed(TABLES, 20)})"
            problems.add(f"{source}: {quoted(name)} is not a table{hint}")
        elif table in named:
            problems.add(f"{source}: the {table} table is given twice")
        elif content is not None:
            named[table] = content
    return named


def _sheets(table: str, content: Any) -> dict[str, Sheet]:
    if table == "roads":
        graph = hasattr(content, "is_directed")
        return with_roads_read(
            graph_sheets(table, content) if graph else {table: Sheet.of(table, content)}
        )
    if table == "travel":
        return {table: as_legs(table, content)}
    sheet = Sheet.of(table, content)
    return {table: _one_row(sheet) if table == "settings" else sheet}


def _one_row(sheet: Sheet) -> Sheet:
    """Settings may run across, as one row, or down, as names beside values."""
    if not sheet.columns or (len(sheet) == 1 and not _runs_down(sheet)):
        return sheet
    if not len(sheet) and not column_named("settings", sheet.columns[0][0]):
        return Sheet(sheet.source, [], ())
    if len(sheet.columns) < 2:
        raise InputError(f"{sheet.source}: needs two columns, the setting and its value")
    columns = sorted(sheet.columns, key=lambda column: -_settings_in(column[1]))
    first, names = columns.pop(0)
    second, values = next((pair for pair in columns if squeeze(pair[0]) == "value"), columns[0])
    pairs = [(name, [value]) for name, value in zip(texts(names), values)]
    if column_named("settings", first):  # there is no header
        pairs.insert(0, (first, [second]))
    return Sheet(sheet.source, pairs, [1], sheet.comma_locale)


def _settings_in(cells: Any) -> int:
    return sum(bool(column_named("settings", text)) for text in texts(cells)[:100])


def _runs_down(sheet: Sheet) -> bool:
    headers = [column_named("settings", header) for header, _ in sheet.columns]
    named = any(_settings_in(cells) for _, cells in sheet.columns)
    return len(headers) > 1 and not headers[1] and named
