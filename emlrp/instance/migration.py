"""Brings the tables of a case that an earlier release saved up to the present format."""

import numpy as np

from emlrp.instance.needs import blank_prices
from emlrp.instance.rows import Rows
from emlrp.instance.schema import FORMAT


def migrated(tables: dict[str, Rows]) -> dict[str, Rows]:
    """Return tables with the same meaning in the present format.

    In format 1, a blank `shortage_cost` beside a price meant what `inf` means now.
    """
    settings, items = tables["settings"], tables["items"]
    if settings["format"][0] == FORMAT:
        return tables
    if (blank := blank_prices(tables)).any():
        items = items.with_column("shortage_cost", np.where(blank, np.inf, items["shortage_cost"]))
    return tables | {"items": items, "settings": settings.with_column("format", FORMAT)}
