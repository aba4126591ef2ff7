"""Keeps count of how far the user's constraints are broken."""

from emlrp.compiled import inline, step
from emlrp.search.layout import NONE, Search


@inline
def constrained(s: Search) -> bool:
    return len(s.column_count) > 0


@inline
def _breach(s: Search, row: int) -> float:
    return max(0.0, s.row_lower[row] - s.row_value[row], s.row_value[row] - s.row_upper[row])


@step
def count_visit(s: Search, site: int, kind: int, depot: int, change: int) -> None:
    """Count one visit more (+1) or less (-1) towards each decision that it makes."""
    for column in (
        s.serves_column[kind, site],
        s.departs_column[kind, depot],
        s.assign_column[site, depot],
    ):
        if column == NONE:
            continue
        s.column_count[column] += change
        if s.column_count[column] == (change > 0):
            for entry in range(s.column_start[column], s.column_start[column + 1]):
                row = s.column_row[entry]
                before = _breach(s, row)
                s.row_value[row] += change * s.column_value[entry]
                s.broken += _breach(s, row) - before


@inline
def breach_by(s: Search, site: int, kind: int, depot: int) -> float:
    """How much such a visit would add to `broken`; negative where it mends a constraint."""
    before = s.broken
    count_visit(s, site, kind, depot, 1)
    added = s.broken - before
    count_visit(s, site, kind, depot, -1)
    s.broken = before
    return added
