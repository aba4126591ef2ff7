"""The stock that some trips leave for others, at each time."""

from dataclasses import replace

import numpy as np

from emlrp.checker.ledger import Ledger
from emlrp.instance import Instance
from emlrp.instance.parts import Floats, StockArrivals
from emlrp.tolerances import ROUNDING


def with_stock_left(done: Ledger) -> Instance:
    """Return the case with the stock that other trips can load without delaying a ledger's."""
    case, spare = done.instance, spare_stock(done.instance, done)
    arrivals = case.stock_arrivals and StockArrivals(case.stock_times, spare)
    return replace(case, depots=replace(case.depots, stock=spare[-1]), stock_arrivals=arrivals)


def spare_stock(case: Instance, done: Ledger) -> Floats:
    """Return time x depot x item: what is spare from each of `stock_times` on, after a ledger."""
    drawn = np.tile(done.shipped, (len(case.stock_times), 1, 1))
    for trip in done.trips if case.stock_arrivals else ():
        drawn[: stock_time(case, done.loading(trip)), trip.depot] -= trip.load
    return tidy(np.minimum.accumulate((case.stock_by_time - drawn)[::-1])[::-1])


def stock_time(case: Instance, minute: float) -> int:
    """Return the position of the last of `stock_times` that is not after a minute."""
    return int(np.searchsorted(case.stock_times, minute * (1 + ROUNDING), "right")) - 1


def tidy(amounts: Floats) -> Floats:
    """Round amounts that are within rounding error of a whole number, and raise negatives to 0."""
    whole = amounts.round()
    with np.errstate(invalid="ignore"):
        return np.maximum(np.where(abs(amounts - whole) < 1e-11, whole, amounts), 0)
