"""Figures and table columns with the units that a case names."""

from collections.abc import Callable
from typing import Any, NamedTuple

from emlrp.instance import Instance
from emlrp.report.tables import Table
from emlrp.wording import duration, number


class Units(NamedTuple):
    """The settings `weight_unit` and `currency`. Each is blank unless the case gives it."""

    weight_unit: str
    currency: str

    @classmethod
    def of(cls, instance: Instance) -> "Units":
        """Return the units of a case."""
        return cls(stated_setting(instance, "weight_unit"), stated_setting(instance, "currency"))

    def weight(self, value: float) -> str:
        """Return a weight, as `1,250 kg`."""
        return f"{number(value)} {self.weight_unit}".rstrip()

    def money(self, value: float) -> str:
        """Return a cost, as `1,250 USD`."""
        return f"{number(value)} {self.currency}".rstrip()


def stated_setting(instance: Instance, name: str) -> str:
    """Return a text setting, or a blank if the case leaves it to its default."""
    settings = instance.tables.get("settings")
    return str(settings[name][0]) if settings and settings.given(name)[0] else ""


def with_unit(title: str, unit: str) -> str:
    """Return a column's title, followed by its unit in brackets if it has one."""
    return f"{title} ({unit})" if unit else title


def whole(value: float | None) -> str:
    """Return a count or a mean count, such as of people, rounded. None gives a blank."""
    return "" if value is None else f"{value:,.0f}"


def _percent(value: float) -> str:
    return f"{value:.1%}".replace(".0%", "%")


# By column of a data table: its title for readers, and the kind of value that it holds.
_COLUMNS = {
    "id": ("Scenario", ""),
    "people": ("People", "count"),
    "in_reach": ("Depots in reach", ""),
    "chance": ("Chance of cover", "share"),
    "probability": ("Chance", "share"),
    "available": ("Time free", "share"),
    "minutes": ("Nearest depot", "duration"),
    "open_cost": ("Opening cost", "money"),
    "cost": ("Cost", "money"),
    "weight": ("Weight", "weight"),
    "weight_today": ("Weight held today", "weight"),
    "weight_short": ("Weight short", "weight"),
    "unpriced_unmet": ("Unpriced shortage, times priority", "weight"),
    "time": ("Weight × minutes of travel", "count"),
    "quantity": ("Quantity (units)", ""),
    "arrival": ("Arrives", "moment"),
    "ready": ("Goods ready", "moment"),
    "latest": ("Last arrival", "moment"),
}


def column_title(name: str, instance: Instance) -> str:
    """Return the title of a data table's column, with its unit. Items keep their own spelling."""
    if name in instance.items.index:
        return f"{name} (units)"
    title, kind = _COLUMNS.get(name, (name.replace("_", " ").capitalize(), ""))
    units = Units.of(instance)
    return with_unit(title, {"money": units.currency, "weight": units.weight_unit}.get(kind, ""))


def readable(table: Table, instance: Instance) -> Table:
    """Return a data table as text, with titles and units and without coordinates."""
    by_kind: dict[str, Callable[[Any], str]] = {
        "count": whole,
        "share": _percent,
        "duration": duration,
        "moment": instance.calendar.spell,
    }

    def spelt(name: str, cell: Any) -> str:
        if cell is None or isinstance(cell, str):
            return cell or ""
        kind = "" if name in instance.items.index else _COLUMNS.get(name, ("", ""))[1]
        return by_kind.get(kind, number)(cell)

    names = table.header
    kept = [n for n, name in enumerate(names) if name not in ("lat", "lon", "x", "y")]
    own = names.index("name") if "name" in names else 0
    if own and all(row[own] == row[own - 1] for row in table.rows):  # it repeats the ids
        kept.remove(own)
    return Table(
        [column_title(names[n], instance) for n in kept],
        [[spelt(names[n], row[n]) for n in kept] for row in table.rows],
    )
