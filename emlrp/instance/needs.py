"""Items, and how much of each the sites need and the depots hold."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from emlrp.errors import InputError
from emlrp.instance.goals import FILLS
from emlrp.instance.parts import PICKUP, Bools, Floats, Ints, Items, StockArrivals, index_of
from emlrp.instance.problems import Origin, Problems
from emlrp.instance.rows import Rows
from emlrp.instance.schema import MOST_CELLS
from emlrp.wording import listed

_RANGE = ("quantity", "low", "high")
_OWN_RANGE = ("demand", "demand_low", "demand_high")


def item_rows(tables: Mapping[str, Rows], problems: Problems) -> Rows:
    """Return the delivered items: the table's, or those that the demand tables imply."""
    listed_items = tables["items"]
    if has_pickups(tables):
        listed_items = listed_items.take(~_is_pickup(listed_items["id"]))
    if len(listed_items):
        return listed_items
    named = [name for t in ("demand", "scenario_demand") for name in tables[t]["item"] if name]
    named = [name for name in named if name.casefold() != PICKUP or not has_pickups(tables)]
    ids = list(dict.fromkeys(named)) or [n for n in tables["stock"]["item"][:1] if n] or ["goods"]
    rows = Rows("items", Origin("items"), len(ids), {"id": np.array(ids, object)})
    if len(ids) > 1:
        problems.note(f"With no items table, one unit of each item weighs 1: {listed(ids)}.")
    sites = tables["sites"]
    if not len(tables["demand"]) and (sites.given("people") & ~sites.given("demand")).any():
        problems.note("With no items table, each person needs one unit, which weighs 1.")
        return rows.with_column("per_person", 1)
    return rows


def has_pickups(tables: Mapping[str, Rows]) -> bool:
    """Return whether any site states a pickup."""
    return bool(tables["sites"].given("pickup").any())


def _is_pickup(ids: Iterable[str]) -> Bools:
    return np.array([name.casefold() == PICKUP for name in ids], bool)


def with_pickup_row(tables: Mapping[str, Rows], delivered: Rows) -> Rows:
    """Return the delivered items and, if a site has a pickup, one more item for pickups."""
    if not tables["sites"]["pickup"].any():
        return delivered
    own = tables["items"].take(_is_pickup(tables["items"]["id"]))
    cells: dict[str, Any] = {"id": PICKUP, "weight": 1.0}
    cells |= {name: own[name][0] for name in ("priority", "shortage_cost") if len(own)}
    return delivered.with_row(cells)


def with_pickup_demand(need: Floats, sites: Rows) -> Floats:
    """Return `build_demand`'s array, with one more item if a site has a pickup."""
    if not sites["pickup"].any():
        return need
    pickups = np.zeros((*need.shape[:-1], 1))
    pickups[:, 0, :, 0] = sites["pickup"]
    return np.concatenate([need, pickups], axis=-1)


def build_items(rows: Rows, shortage_cost: float) -> Items:
    """Return the items. `shortage_cost` is the price of those that state none."""
    price = np.where(rows.given("shortage_cost"), rows["shortage_cost"], shortage_cost)
    return Items(
        ids=tuple(rows["id"]),
        weight=rows["weight"],
        volume=rows["volume"],
        priority=rows["priority"],
        shortage_cost=np.where(price < np.inf, price, np.nan),
        holding_cost=rows["holding_cost"],
        whole=np.ones(len(rows), bool),
    )


def blank_prices(tables: Mapping[str, Rows]) -> Bools:
    """Return which items have no `shortage_cost`, although another item has a price."""
    items, has_default = tables["items"], tables["settings"].given("shortage_cost")[0]
    return ~items.given("shortage_cost") & (items["shortage_cost"] < np.inf).any() & ~has_default


def refuse_blank_prices(tables: Mapping[str, Rows], problems: Problems) -> None:
    """Add a problem for each item that has no `shortage_cost` while another has one."""
    items = tables["items"]
    problems.cells(
        items.origin,
        "shortage_cost",
        blank_prices(tables),
        lambda row: (
            f"{items['id'][row]} has none, but another item has a price. "
            "Give it a price, or inf to deliver it before any priced item"
        ),
    )


def for_demand(items: Items, demand: Floats) -> Items:
    """Return the items, each marked as whole if all of its needs in `demand` are."""
    return replace(items, whole=(demand == np.floor(demand)).reshape(-1, len(items)).all(axis=0))


def refuse_size(source: str, what: str, *lengths: int) -> None:
    """Raise `InputError` if an array with these lengths would pass `MOST_CELLS`."""
    if np.prod(lengths, dtype=float) > MOST_CELLS:
        sizes = " x ".join(f"{length:,}" for length in lengths)
        raise InputError(f"{source}: {what} is {sizes}; the limit is {MOST_CELLS:,} in all")


def build_demand(tables: Mapping[str, Rows], items: Rows, days: int, problems: Problems) -> Floats:
    """Return (nominal, low, high) x day x site x item: the need that waits until it is met.

    On the first day, the demand table has the last word.
    """
    sites, lines = tables["sites"], tables["demand"]
    refuse_size(sites.origin.source, "sites x items", len(sites), len(items))
    if days > 1:
        sizes = days, len(sites), len(items), 2 * len(FILLS)
        refuse_size(sites.origin.source, "days x sites x items x pieces of loss", *sizes)
    by_day = np.zeros((3, days, len(sites), len(items)))
    need = by_day[:, 0]
    need[:] = for_people(sites["people"], items["per_person"])
    counted = sites.given("people") & items.given("per_person").any()
    own = np.any([sites.given(column) for column in _OWN_RANGE], axis=0)
    if len(items) > 1:
        cause = "does not say which item; with several items use people or the demand table"
        for column in _OWN_RANGE:
            problems.cells(sites.origin, column, sites.given(column), cause)
    elif own.any():
        nominal = np.where(counted, need[0, :, 0], np.nan)
        need[:, own, 0] = ranges(sites, _OWN_RANGE, problems, nominal)[:, own]
    site = lines.lookup("site", index_of(sites["id"]), "sites", problems)
    item = item_column(lines, index_of(items["id"]), problems)
    day = np.nan_to_num(lines["day"], nan=1).astype(np.int64) - 1
    known = pairs_once(lines, "site", problems, site, item, day) & (day < days)
    by_day[:, day[known], site[known], item[known]] = listed_ranges(lines, problems)[:, known]
    counted |= sites.given("people") & items.given("per_person_day").any()
    _report_unstated(tables, items, own | counted | np.isin(np.arange(len(sites)), site), problems)
    return np.nan_to_num(by_day)


def for_people(people: Floats, per_person: Floats) -> Floats:
    """Return site x item: people times the need of one person, rounded up."""
    need = np.nan_to_num(np.outer(people, per_person))
    return np.ceil(need * (1 - 1e-14))  # so that 100 x 0.07 rounds up to 7, not 8


def _report_unstated(
    tables: Mapping[str, Rows], items: Rows, stated: np.ndarray, problems: Problems
) -> None:
    sites = tables["sites"]
    stated = stated | (sites.given("pickup") & ~sites.given("people"))
    elsewhere = len(tables["demand"]) or len(tables["scenario_demand"])
    rated = (items.given("per_person") | items.given("per_person_day")).any()
    if "people" in sites.columns and not rated and not elsewhere:
        if (sites.given("people") & ~stated).any():
            problems.add(f"{items.origin.source}: sites give people, but no item has a per_person")
        stated = stated | sites.given("people")
    column = next((c for c in ("demand", "people", *_OWN_RANGE) if c in sites.columns), None)
    if elsewhere:
        if len(tables["demand"]) and not stated.all():
            problems.note(f"No demand is listed for {listed(sites['id'][~stated])}.")
    elif column:
        problems.cells(sites.origin, column, ~stated, "is missing; write 0 if nothing is needed")
    elif not stated.all():
        hint = "rename the one that holds them, or map it in a case file. Households are not people"
        problems.add(f"{sites.origin.source}: has no column 'demand' or 'people'; {hint}")


def listed_ranges(rows: Rows, problems: Problems) -> Floats:
    """Return (nominal, low, high) x row. A row without a quantity is added to `problems`."""
    need = ranges(rows, _RANGE, problems, np.full(len(rows), np.nan))
    problems.cells(rows.origin, "quantity", np.isnan(need[0]), "is missing")
    return np.nan_to_num(need)


def ranges(rows: Rows, columns: tuple[str, ...], problems: Problems, fallback: Floats) -> Floats:
    """Return each row's nominal, low and high value. The nominal defaults to the midpoint."""
    nominal, low, high = (rows[column] for column in columns)
    nominal = np.where(np.isnan(nominal), fallback, nominal)
    problems.cells(
        rows.origin, columns[1], low > high, lambda r: f"{low[r]:g} is above high, {high[r]:g}"
    )
    middle = (low + high) / 2
    middle = np.where((low % 1 == 0) & (high % 1 == 0), np.ceil(middle), middle)
    if (unstated := np.isnan(nominal) & (low <= high)).any():
        problems.note(f"{rows.origin.source}: a blank {columns[0]} is midway from low to high.")
        nominal = np.where(unstated, middle, nominal)
    lone = np.isnan(nominal) & (np.isnan(low) != np.isnan(high))
    problems.cells(rows.origin, columns[0], lone, "is missing")
    for column, bound, wrong, side in (
        (columns[1], low, low > nominal, "above"),
        (columns[2], high, (high < nominal) & ~(low > high), "below"),
    ):
        causes = {
            r: f"{bound[r]:g} is {side} the demand, {nominal[r]:g}"
            for r in np.flatnonzero(wrong).tolist()
        }
        problems.cells(rows.origin, column, wrong, causes.__getitem__)
    return np.array([nominal, np.fmin(low, nominal), np.fmax(high, nominal)])


def build_stock(
    rows: Rows, depots: Rows, items: Items, minutes: Floats, problems: Problems
) -> StockArrivals:
    """Return the stock by time. Rows add up, and depots take any amount of collected items.

    `minutes` has the working minute at which each row arrives, or infinity if it never does.
    """
    depot = rows.lookup("depot", index_of(depots["id"]), "depots", problems)
    item = item_column(rows, items.index, problems)
    known = (depot >= 0) & (item >= 0) & (minutes != np.inf)
    arrives = np.append(0.0, minutes[known])
    times, when = np.unique(arrives, return_inverse=True)
    what = "times of arrival x depots x items"
    refuse_size(rows.origin.source, what, len(times), len(depots), len(items))
    stock = np.full((len(times), len(depots), len(items)), 0.0 if len(rows) else np.inf)
    np.add.at(stock, (when[1:], depot[known], item[known]), rows["quantity"][known])
    stock[:, :, items.collected] = np.inf
    return StockArrivals(times, stock.cumsum(axis=0))


def item_column(rows: Rows, items: Mapping[str, int], problems: Problems) -> Ints:
    """Return each row's item. It may be blank only if the case has one item."""
    item = rows.lookup("item", items, "items", problems)
    if len(items.keys() - {PICKUP}) <= 1:
        return np.where(rows.given("item"), item, 0)
    problems.cells(rows.origin, "item", ~rows.given("item"), "is missing")
    return item


def pairs_once(rows: Rows, column: str, problems: Problems, *keys: Ints) -> np.ndarray:
    """Report rows with the same keys, and return which rows have all of theirs."""
    known = np.all([key >= 0 for key in keys], axis=0)
    joined = [key if ok else None for ok, key in zip(known, zip(*(k.tolist() for k in keys)))]
    rows.refuse_repeats(column, joined, "this item for", problems)
    return known
