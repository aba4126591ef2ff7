"""Keeps the values of the user's linear rows, and how far the constraints among them are broken.

Each decision or total that a row names is a column. Decisions and quantities are counted edit by
edit. `search.expressions` brings the other totals up to date on demand.
"""

import numpy as np

from emlrp.compiled import inline, step
from emlrp.search.state import NONE, Search
from emlrp.tolerances import ROUNDING

ROW_TOLERANCE = ROUNDING / 2  # the share by which the rows' limits are widened


@inline
def constrained(s: Search) -> bool:
    """Tell whether some row names more than the open depots, or the objective is an expression."""
    return len(s.constraints.serves_column) > 0


@inline
def has_totals(s: Search) -> bool:
    """Tell whether some row names a total, or the objective is an expression."""
    return len(s.constraints.shipped_column) > 0


@inline
def _breach(s: Search, row: int) -> float:
    value = s.plan.row_value[row]
    return max(0.0, s.constraints.row_lower[row] - value, value - s.constraints.row_upper[row])


@step
def add_to_rows(s: Search, column: int, amount: float) -> None:
    """Update the rows and `broken` for a rise in a column's value. The column may be NONE."""
    rows = s.constraints
    if column == NONE or amount == 0:
        return
    for entry in range(rows.column_start[column], rows.column_start[column + 1]):
        row = rows.column_row[entry]
        before = _breach(s, row)
        s.plan.row_value[row] += amount * rows.column_value[entry]
        s.totals.broken += _breach(s, row) - before


@step
def count_visit(s: Search, site: int, kind: int, depot: int, change: int) -> None:
    """Count one visit more (+1) or less (-1) towards each decision that it makes."""
    rows, plan = s.constraints, s.plan
    for column in (
        rows.serves_column[kind, site],
        rows.departs_column[kind, depot],
        rows.assign_column[site, depot],
    ):
        if column != NONE:
            plan.column_count[column] += change
            if plan.column_count[column] == (change > 0):
                add_to_rows(s, np.int64(column), float(change))  # type: ignore[arg-type]


@step
def count_cargo(s: Search, site: int, item: int, depot: int, quantity: float) -> None:
    """Count a quantity more, or less, that a depot sends to a site."""
    goods = s.case.items[item]
    add_to_rows(s, s.constraints.delivered_column[site, item], quantity)
    if not goods.collected:
        add_to_rows(s, s.constraints.shipped_column[depot], quantity * goods.weight)


@step
def most_allowed(s: Search, site: int, item: int, depot: int, loaded: float) -> float:
    """Return the most of an item that the rows let a depot add for a site.

    `loaded` is a weight that is about to be shipped too. The result is negative if less is needed.
    """
    goods = s.case.items[item]
    most = _headroom(s, s.constraints.delivered_column[site, item])
    if goods.weight > 0 and not goods.collected:
        most = min(
            most, (_headroom(s, s.constraints.shipped_column[depot]) - loaded) / goods.weight
        )
    return most


@inline
def _headroom(s: Search, column: int) -> float:
    """Return the rise in a column's value at which a row reaches the limit that it moves to."""
    rows, most = s.constraints, np.inf
    if column != NONE:
        for entry in range(rows.column_start[column], rows.column_start[column + 1]):
            row, coefficient = rows.column_row[entry], rows.column_value[entry]
            limit = rows.row_upper[row] if coefficient > 0 else rows.row_lower[row]
            if abs(limit) < np.inf:
                allowance = abs(limit / coefficient) * ROW_TOLERANCE
                most = min(most, (limit - s.plan.row_value[row]) / coefficient - allowance)
    return most
