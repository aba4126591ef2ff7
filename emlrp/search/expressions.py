"""The totals in the user's expressions, and how a visit would change the rows that name them.

If the objective is an expression, the first three rows have no limits. They hold what the search's
own cost and objective lack of the true ones, and the part of the objective that steers as well.
"""

import numpy as np

from emlrp.compiled import inline, step
from emlrp.search.constraints import add_to_rows, count_cargo, count_visit, has_totals, most_allowed
from emlrp.search.edits import carry, finite, real_time, remove
from emlrp.search.fleet import NewTrip
from emlrp.search.loads import round_down, too_small
from emlrp.search.needs import NEGLIGIBLE
from emlrp.search.state import NONE, Search

COST_ROW, OBJECTIVE_ROW, STEERING_ROW = range(3)


@inline
def correction(s: Search, row: int) -> float:
    """Return the value of one of the first three rows, or 0 if the objective is no expression."""
    if len(s.constraints.constants) == 0:
        return 0.0
    return s.plan.row_value[row] + s.constraints.constants[row]


@inline
def true_objective(s: Search, own: float) -> float:
    """Return the objective, given the search's own. One that is 0 but for rounding is 0."""
    if len(s.constraints.constants) == 0:
        return own
    objective = own + correction(s, OBJECTIVE_ROW)
    noise = 1e-9 * abs(own) + 1e-13 * abs(s.constraints.constants[OBJECTIVE_ROW])
    return objective if abs(objective) > noise else 0.0


@step
def update_totals(s: Search) -> None:
    """Bring the rows up to date with distances, vehicles, open depots, hire and arrivals."""
    rows, plan = s.constraints, s.plan
    for kind in range(len(s.case.kinds)):
        km = 0.0
        if rows.distance_column[kind] != NONE:
            for index in plan.trip_order[: plan.trip_count]:
                km += plan.trips[index].length if plan.trips[index].kind == kind else 0.0
        _set_total(s, rows.distance_column[kind], km)
        _set_total(s, rows.used_column[kind], float(plan.in_use[kind]))
    for depot in range(len(s.case.depots)):
        _set_total(s, rows.paid_column[depot], 1.0 if _is_paid(s, depot) else 0.0)
    _set_total(s, rows.hire_column[0], s.totals.hire)
    for site in range(len(rows.arrival_column)):
        if rows.arrival_column[site] != NONE:
            first, last = s.case.sites[site].first_slot, 0.0
            for visit in range(first, first + plan.sites[site].slots_used):
                if plan.nodes[visit].trip != NONE:
                    last = max(last, plan.times[visit].arrival)
            _set_total(s, rows.arrival_column[site], real_time(s, site, last))


@inline
def _is_paid(s: Search, depot: int) -> bool:
    return s.plan.depots[depot].users > 0 or s.task.kept_open[depot] > 0


@inline
def _set_total(s: Search, column: int, total: float) -> None:
    if column != NONE:
        add_to_rows(s, column, total - s.plan.column_count[column])
        s.plan.column_count[column] = total


@step
def visit_effect(s: Search, site: int, trip: NewTrip, after: int) -> tuple[float, float]:
    """Return about how much a visit would add to `broken`, and to the steering row.

    The visit is on the trip of node `after`, or on a new trip if that is NONE. It brings
    `move.take`, or under rationing a small part of `move.want`; if the rows allow none of that, it
    counts as a breach. Its effect on times is left out.
    """
    broken, steered = s.totals.broken, correction(s, STEERING_ROW)
    km = _least_detour(s, site, trip, after) if has_totals(s) else 0.0
    for item in range(len(s.case.items) * (has_totals(s) and s.move.rationing)):
        want = s.move.want[item] * s.case.carries[trip.kind, item]
        s.move.take[item] = min(want, 1.0) if s.case.items[item].whole else 1e-3 * want
        if most_allowed(s, site, item, trip.depot, 0.0) < s.move.take[item]:
            s.move.take[item] = 0.0
    _count_trial(s, site, trip, after, km, 1)
    effect = s.totals.broken - broken, correction(s, STEERING_ROW) - steered
    _count_trial(s, site, trip, after, km, -1)
    s.totals.broken = broken
    if has_totals(s) and s.move.rationing and s.move.strict and not _takes_any(s):
        return 1.0, 0.0
    return effect


@inline
def _takes_any(s: Search) -> bool:
    total = 0.0
    for quantity in s.move.take:
        total += quantity
    return total > 0


@step
def _count_trial(s: Search, site: int, trip: NewTrip, after: int, km: float, change: int) -> None:
    rows, kind, depot = s.constraints, trip.kind, trip.depot
    count_visit(s, site, kind, depot, change)
    if not has_totals(s):
        return
    add_to_rows(s, rows.distance_column[kind], change * km)
    if after == NONE and (s.case.kinds[kind].trips == 1 or s.plan.in_use[kind] == 0):
        add_to_rows(s, rows.used_column[kind], float(change))
    if not _is_paid(s, depot):
        add_to_rows(s, rows.paid_column[depot], float(change))
    for item in range(len(s.case.items)):
        count_cargo(s, site, item, depot, change * s.move.take[item])


@inline
def _least_detour(s: Search, site: int, trip: NewTrip, after: int) -> float:
    plan, place, kind = s.plan, s.case.sites[site].place, s.case.kinds[trip.kind]
    there, back = s.travel.distance_to[kind.network, place], s.travel.distance[kind.network, place]
    if s.constraints.distance_column[trip.kind] == NONE:
        return 0.0
    if after == NONE:
        return finite(there[trip.depot] + (0.0 if s.rules.open_ends else back[trip.depot]))
    least, node = np.inf, plan.nodes[after]
    for _ in range(plan.trips[node.trip].stops + 1):
        following = plan.nodes[node.next]
        onward = 0.0 if s.rules.open_ends and following.site == NONE else back[following.entry]
        least, node = min(least, there[node.place] + onward - following.leg), following
    return finite(least)


@step
def trim_cargo(s: Search, every_trip: bool) -> None:
    """Take back the quantities that break rows, on the trips that the move changed or on all."""
    plan, move = s.plan, s.move
    update_totals(s)
    if s.totals.broken < 1e-9 or not s.rules.partial:
        return
    for index in plan.trip_order[: plan.trip_count] if every_trip else move.cut[: move.cut_count]:
        trip = plan.trips[index]
        visit = np.int64(plan.nodes[trip.head].next)
        for _ in range(trip.stops):
            site, following = plan.nodes[visit].site, np.int64(plan.nodes[visit].next)
            move.journal_size *= not every_trip
            for item in range(len(s.case.items)):
                most, cargo = most_allowed(s, site, item, trip.depot, 0.0), plan.cargo[visit, item]
                if cargo > 0 and most < -NEGLIGIBLE * cargo:
                    carry(s, visit, item, round_down(s, item, max(cargo + most, 0.0)) - cargo)  # type: ignore[arg-type]
            if too_small(s, visit):  # type: ignore[arg-type]
                remove(s, visit)  # type: ignore[arg-type]
            visit = following
