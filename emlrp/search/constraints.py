"""Keeps count of how far the user's constraints are broken."""

from emlrp.compiled import inline, step
from emlrp.search.state import NONE, Search


@inline
def constrained(s: Search) -> bool:
    return len(s.plan.column_count) > 0


@inline
def _breach(s: Search, row: int) -> float:
    value = s.plan.row_value[row]
    return max(0.0, s.constraints.row_lower[row] - value, value - s.constraints.row_upper[row])


@step
def count_visit(s: Search, site: int, kind: int, depot: int, change: int) -> None:
    """Count one visit more (+1) or less (-1) towards each decision that it makes."""
    rows, plan = s.constraints, s.plan
    for column in (
        rows.serves_column[kind, site],
        rows.departs_column[kind, depot],
        rows.assign_column[site, depot],
    ):
        if column == NONE:
            continue
        plan.column_count[column] += change
        if plan.column_count[column] == (change > 0):
            for entry in range(rows.column_start[column], rows.column_start[column + 1]):
                row = rows.column_row[entry]
                before = _breach(s, row)
                plan.row_value[row] += change * rows.column_value[entry]
                s.totals.broken += _breach(s, row) - before


@step
def breach_by(s: Search, site: int, kind: int, depot: int) -> float:
    """Return how much such a visit would add to `broken`. It is negative if the visit helps."""
    before = s.totals.broken
    count_visit(s, site, kind, depot, 1)
    added = s.totals.broken - before
    count_visit(s, site, kind, depot, -1)
    s.totals.broken = before
    return added
