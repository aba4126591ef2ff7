"""Says which defaults a case relies on, so that every plan can repeat them."""

from collections.abc import Mapping

from emlrp.instance.rows import Rows
from emlrp.wording import listed

_DEFAULTS = {
    "depots": {
        "open_cost": "no opening cost",
        "capacity": "unlimited capacity",
        "load_time": "no loading time",
    },
    "sites": {"priority": "priority 1", "service_time": "no service time", "latest": "no deadline"},
    "vehicles": {
        "count": "as many as needed",
        "fixed_cost": "no fixed cost",
        "cost_per_km": "a cost of 1 per km",
        "speed": "60 km/h",
        "trips": "any number of trips",
        "shift": "no end of shift",
    },
    "items": {"weight": "a weight of 1"},
}
_SETTINGS = {
    "split_deliveries": "a site may get several deliveries",
    "shortfall": "demand may go unmet",
}
_ROUNDING = {
    "nearest": "Each distance is rounded to the nearest whole number.",
    "up": "Each distance is rounded up to a whole number.",
    "tenths": "Each distance is cut to one decimal.",
    "tenfold": "A leg costs 10 times its length, rounded up. Its time is its plain length.",
    "hundredfold": "A leg costs 100 times its length, rounded up. Its time is its plain length.",
}


def rounding_note(rule: str) -> tuple[str, ...]:
    return (_ROUNDING[rule],) if rule in _ROUNDING else ()


def assumed_defaults(tables: Mapping[str, Rows]) -> list[str]:
    said = {
        table: [
            words + _blanks(tables[table], column)
            for column, words in defaults.items()
            if not tables[table].given(column).all()
        ]
        for table, defaults in _DEFAULTS.items()
    }
    if tables["roads"].given("road_class").any():
        said["vehicles"] = [
            w.replace("km/h", "km/h where no road class sets the speed") for w in said["vehicles"]
        ]
    if not len(tables["stock"]):
        said["depots"].append("unlimited stock")
    if tables["vehicles"].given("volume").any() and not tables["items"].given("volume").all():
        said["items"].append("no volume" + _blanks(tables["items"], "volume"))
    said["the plan"] = [w for name, w in _SETTINGS.items() if not tables["settings"].given(name)[0]]
    return [f"Assumed for {what}: {'; '.join(words)}." for what, words in said.items() if words]


def _blanks(rows: Rows, column: str) -> str:
    given = rows.given(column)
    return f" ({listed(rows['id'][~given], 3)})" if given.any() else ""
