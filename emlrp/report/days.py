"""The books of a plan for several days, as records and as rows of text."""

from typing import Any

import numpy as np

from emlrp.checker import DailyVerdict
from emlrp.checker.days.ledger import Position
from emlrp.instance import Instance
from emlrp.instance.parts import Floats
from emlrp.wording import number, plain, share


def day_records(verdict: DailyVerdict) -> list[dict[str, Any]]:
    """Return each day's totals by item, and the stock and the vehicles' positions at its close."""
    ledger, case = verdict.ledger, verdict.instance

    def by_item(quantities: Floats) -> dict[str, float]:
        pairs = zip(case.items.ids, quantities.round(9))
        return {item: plain(quantity) for item, quantity in pairs if 0 < quantity < np.inf}

    limited = np.flatnonzero(ledger.open & np.isfinite(case.depots.stock).any(axis=1))
    return [
        {
            "day": day + 1,
            "deprivation": deprivation,
            "need": by_item(ledger.horizon.arising[day].sum(axis=0)),
            "delivered": by_item(ledger.delivered[day].sum(axis=0)),
            "met": by_item(ledger.books.met[day].sum(axis=0)),
            "stock": {case.depots.ids[d]: by_item(ledger.stock[day, d]) for d in limited},
            "vehicles": {
                name: _position(case, nights[day]) for name, nights in ledger.positions.items()
            },
        }
        for day, deprivation in enumerate(verdict.deprivation_by_day)
    ]


def _position(case: Instance, position: Position) -> dict[str, str]:
    def place(row: int) -> str:
        depots = len(case.depots)
        return case.depots.ids[row] if row < depots else case.sites.ids[row - depots]

    if position.towards is None:
        return {"at": place(position.place)}
    return {"from": place(position.place), "to": place(position.towards)}


def day_rows(verdict: DailyVerdict) -> tuple[list[str], list[list[str]]]:
    """Return a header and a row of text for each day. Amounts are weights."""
    ledger, weight = verdict.ledger, verdict.instance.items.weight
    need, met = (
        (part.sum(axis=1) @ weight).cumsum() for part in (ledger.horizon.arising, ledger.books.met)
    )
    columns = {
        "Day": np.arange(ledger.horizon.days) + 1,
        "Vehicles": ledger.vehicle_days.sum(axis=1),
        "Trips": np.bincount([t.day for t in ledger.dated_trips], minlength=len(need)),
        "Sites served": ledger.delivered.any(axis=2).sum(axis=1),
        "Delivered": ledger.delivered.sum(axis=1) @ weight,
    }
    if ledger.transferred.any():
        columns["To depots"] = ledger.transferred.sum(axis=1) @ weight
    fills = [share(got / due if due else 1) for got, due in zip(met, need)]
    rows = zip(zip(*columns.values()), fills, verdict.deprivation_by_day)
    return [*columns, "Need met so far", "Deprivation"], [
        [*map(number, figures), fill, number(loss)] for figures, fill, loss in rows
    ]
