"""A table of stops with a column that says which scenario each is for."""

from dataclasses import replace

from emlrp.instance.cells import text_of
from emlrp.instance.headers import squeeze
from emlrp.instance.problems import Problems
from emlrp.instance.rows import unknown
from emlrp.io.grid import HEADER_WITHIN, Grid
from emlrp.plan import Response
from emlrp.report.reading.names import Names
from emlrp.report.reading.stop_table import read_routes


def scenario_header(grid: Grid) -> tuple[int, int] | None:
    """Return the row and column that head the scenarios' ids."""
    for row, cells in enumerate(grid.rows[:HEADER_WITHIN]):
        words = [squeeze(text_of(cell)) for cell in cells]
        if "scenario" in words and sum(map(bool, words)) > 2:
            return row, words.index("scenario")
    return None


def read_responses(grid: Grid, names: Names, problems: Problems) -> tuple[Response, ...]:
    """Read each scenario's trips. A blank id repeats the one above."""
    header, column = scenario_header(grid) or (0, 0)
    scenarios = names.instance.scenarios
    spelt = {squeeze(name): name for name in scenarios.ids} | {n: n for n in scenarios.ids}
    rest = [[*cells[:column], *cells[column + 1 :]] for cells in grid.rows]
    own: dict[str, set[int]] = {}
    name = ""
    for row in range(header + 1, len(rest)):
        if any(map(text_of, rest[row])):
            name = "".join(map(text_of, grid.rows[row][column : column + 1])) or name
            known = spelt.get(name) or spelt.get(squeeze(name))
            if known is None:
                cause = unknown(name, "scenarios", scenarios.index) if name else "has no scenario"
                problems.add(f"{grid.source}, row {row + 1}: {cause}")
            own.setdefault(known or "", set()).add(row)
    responses = []
    for name in scenarios.ids:
        # Other scenarios' rows are blanked, so that messages keep the file's row numbers.
        kept = own.get(name, set())
        rows = [cells if row <= header or row in kept else [] for row, cells in enumerate(rest)]
        stops = replace(grid, rows=rows, ragged=True)
        responses.append(Response(name, tuple(read_routes(stops, names, problems)) if kept else ()))
    return tuple(responses)
