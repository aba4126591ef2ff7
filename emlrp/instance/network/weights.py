"""Weight limits on roads, in the unit of the case's weights."""

from collections.abc import Mapping

import numpy as np

from emlrp.instance.headers import column_named, unit_size
from emlrp.instance.parts import Floats
from emlrp.instance.problems import Problems
from emlrp.instance.rows import Rows

_KG = {"kg": 1, "t": 1000, "lb": 0.45359237}


def with_weight_unit(tables: Mapping[str, Rows]) -> Rows:
    """The settings, with the `weight_unit` that a header such as `capacity (t)` states."""
    settings = tables["settings"]
    if settings.given("weight_unit")[0] or not tables["roads"].given("max_tonnes").any():
        return settings
    for table, column in (("vehicles", "capacity"), ("vehicles", "weight"), ("items", "weight")):
        header = tables[table].origin.headers.get(column, "")
        size = unit_size("weight", (column_named(table, header) or ("", ""))[1])
        if unit := next((unit for unit, kg in _KG.items() if kg == size), None):
            return settings.with_column("weight_unit", unit)
    return settings


def weight_limits(roads: Rows, settings: Rows, problems: Problems) -> Floats:
    """Each road's limit: the lower of its `max_weight` and its `max_tonnes`."""
    if roads.given("max_tonnes").any() and not settings.given("weight_unit")[0]:
        problems.note(
            "The roads' weight limits are in tonnes, and the case's weights are taken as kg."
            " If they are not, set weight_unit."
        )
    per_tonne = 1000 / _KG[settings["weight_unit"][0]]
    return np.minimum(roads["max_weight"], roads["max_tonnes"] * per_tonne)
