"""Applies events about needs to a case with several days."""

from dataclasses import replace
from typing import Any

import numpy as np

from emlrp.instance import needs
from emlrp.instance.apply_events import carried_over
from emlrp.instance.calendar import DAY, Calendar
from emlrp.instance.horizon import PASSED, Horizon
from emlrp.instance.instance import Instance
from emlrp.instance.parts import Ints
from emlrp.instance.problems import Problems
from emlrp.instance.rows import Rows

_NEEDS = ("daily", "waiting", "waiting_low", "waiting_high")


def with_sites_of(grown: Instance, earlier: Instance) -> Instance:
    """Return a case as events have left it, with the new sites of `grown` but not their needs."""
    assert grown.horizon is not None and earlier.horizon is not None
    count, columns = len(earlier.sites), dict[str, Any]()
    for name in (*_NEEDS, "earliest", "latest"):
        new = getattr(grown.horizon, name)[:, count:]
        new = np.zeros(new.shape) if name in _NEEDS else new
        columns[name] = np.hstack([getattr(earlier.horizon, name), new])
    case = carried_over(grown, earlier)
    people = np.append(earlier.sites.people, 0 * grown.sites.people[count:])
    return replace(
        case,
        depots=earlier.depots,
        sites=replace(case.sites, people=people),
        vehicles=replace(case.vehicles, count=earlier.vehicles.count),
        settings=earlier.settings,
        stock_arrivals=earlier.stock_arrivals,
        horizon=replace(grown.horizon, **columns),
    )


def event_days(rows: Rows, horizon: Horizon, default: int, problems: Problems) -> Ints:
    """Return each event's `day`, counted from 0."""
    late = rows.given("day") & (rows["day"] > horizon.days)
    problems.cells(rows.origin, "day", late, f"is after the last day, {horizon.days}")
    stated = np.clip(np.nan_to_num(rows["day"], nan=1), 1, horizon.days) - 1
    return np.where(rows.given("day"), stated, default).astype(np.int64)


def event_items(instance: Instance, rows: Rows, problems: Problems) -> Ints:
    """Return each event's item: the case's only one by default, and otherwise -1."""
    item = rows.lookup("item", instance.items.index, "items", problems)
    delivered = np.flatnonzero(~instance.items.collected)
    return np.where(rows.given("item"), item, delivered[0]) if len(delivered) == 1 else item


def with_need_events(
    instance: Instance,
    case: Instance,
    rows: Rows,
    site: Ints,
    item: Ints,
    at: float,
    problems: Problems,
) -> Instance:
    """Return the case with the needs, priorities and deadlines that events state.

    `case` has the tables. `site` and `item` have each event's row of those tables, or -1. Needs
    change from an event's `day`, which by default is the first whose work is not over at `at`.
    """
    horizon, sites, origin = instance.horizon, instance.sites, rows.origin
    assert horizon is not None
    site = np.where(np.isin(rows["event"], ("demand_changed", "site_added")), site, -1)
    day = event_days(rows, horizon, min(int(horizon.day_of(at)), horizon.days - 1), problems)
    counted, listed = rows.given("people") & (site >= 0), rows.given("quantity") & (site >= 0)
    problems.cells(origin, "item", listed & (item < 0) & ~rows.given("item"), "is missing")
    silent = (site >= 0) & ~np.isin(site, site[counted | listed])
    silent &= (rows["event"] == "site_added") | ~(rows.given("priority") | rows.given("latest"))
    silent |= (site >= 0) & rows.given("item") & ~rows.given("quantity")
    problems.cells(origin, "quantity", silent, "is missing; give a quantity, or people")
    needs.pairs_once(rows, "site", problems, np.where(listed, site, -1), item, day)
    rates = needs.with_pickup_row(case.tables, needs.item_rows(case.tables, Problems()))
    once, each_day = (np.nan_to_num(rates[name]) for name in ("per_person", "per_person_day"))
    cause = "no item has a per_person or a per_person_day"
    problems.cells(origin, "people", counted & ~(once + each_day).any(), cause)
    daily, waiting = horizon.daily.copy(), horizon.waiting.copy()
    people, priority = sites.people.copy(), sites.priority.copy()
    for row in sorted(np.flatnonzero(counted), key=day.__getitem__):
        at_site, before = site[row], np.nan_to_num(people[site[row]])
        people[at_site] = rows["people"][row]
        then, now = needs.for_people(np.array([before, people[at_site]]), once)
        daily[day[row] :, at_site] = needs.for_people(people[[at_site]], each_day)
        waiting[day[row], at_site] += np.maximum(now - then, 0)
        so_far = waiting[: day[row] + 1, at_site].cumsum(axis=0)
        so_far = np.minimum(so_far, np.maximum(so_far[-1] - np.maximum(then - now, 0), 0))
        waiting[: day[row] + 1, at_site] = np.diff(so_far, axis=0, prepend=0)
    for row in np.flatnonzero(listed & (item >= 0)):
        need = daily if each_day[item[row]] else waiting
        need[day[row], site[row], item[row]] = rows["quantity"][row]
    given = rows.given("priority") & (site >= 0)
    priority[site[given]] = rows["priority"][given]
    low, high = (
        np.where(waiting == horizon.waiting, end, waiting)
        for end in (horizon.waiting_low, horizon.waiting_high)
    )
    horizon = replace(horizon, daily=daily, waiting=waiting, waiting_low=low, waiting_high=high)
    horizon = _with_windows(horizon, instance.calendar, rows, site, day)
    sites = replace(sites, people=people, priority=priority)
    return with_horizon(replace(instance, sites=sites), horizon)


def _with_windows(
    horizon: Horizon, calendar: Calendar, rows: Rows, site: Ints, day: Ints
) -> Horizon:
    """An event's `earliest` and `latest` are times of day, which hold on each day from its own."""
    earliest, latest = horizon.earliest.copy(), horizon.latest.copy()
    start = calendar.start.minute if calendar.start else 0.0
    midnights = np.arange(horizon.days) * DAY - start
    for row in np.flatnonzero(rows.given("earliest") & (site >= 0)):
        real = midnights + (rows["earliest"][row] + start) % DAY
        earliest[:, site[row]] = calendar.working(np.maximum(real, 0))
    for row in np.flatnonzero(rows.given("latest") & (site >= 0) & np.isfinite(rows["latest"])):
        real = midnights + ((rows["latest"][row] + start) % DAY or DAY)
        passed = real < calendar.real(horizon.mornings[:-1], True)
        minutes = np.where(passed, PASSED, calendar.working(np.maximum(real, 0)))
        latest[day[row] :, site[row]] = minutes[day[row] :]
    return replace(horizon, earliest=earliest, latest=latest)


def day_ending(horizon: Horizon, minute: float) -> int:
    """Return the day on which something ends at a working minute: at night, the day before."""
    return max(0, int(np.searchsorted(horizon.mornings[:-1], minute * (1 - 1e-12))) - 1)


def with_horizon(instance: Instance, horizon: Horizon) -> Instance:
    """Return the case with other needs by day, and with totals that match them."""
    daily, items = horizon.daily.sum(axis=0), instance.items
    demand, low, high = (daily + getattr(horizon, name).sum(axis=0) for name in _NEEDS[1:])
    return replace(
        instance,
        sites=replace(instance.sites, demand=demand, demand_low=low, demand_high=high),
        items=replace(items, whole=items.whole & needs.for_demand(items, horizon.arising).whole),
        horizon=horizon,
        tables={},
    )
