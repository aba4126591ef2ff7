"""What a driver's sheet says, in the brief and in the workbook, and its labels by language."""

import csv
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from emlrp.checker import Verdict
from emlrp.checker.ledger import Trip
from emlrp.errors import InputError
from emlrp.instance import Instance
from emlrp.instance.parts import Floats
from emlrp.instance.schema import LANGUAGES
from emlrp.report import replanned
from emlrp.report.days import visits
from emlrp.report.units import Units, stated_setting
from emlrp.wording import amount_of, listed

if TYPE_CHECKING:
    from emlrp.report.directions import LegDirections


class DriverStop(NamedTuple):
    """One stop. Its time is in real minutes from the start."""

    number: int  # counted through all of its vehicle's trips, from 1
    place: int  # among the depots and then the sites
    name: str
    arrival: float
    delivers: str
    collects: str
    contact: str
    remarks: str
    at_depot: bool
    done: bool  # by the last replan


class DriverTrip(NamedTuple):
    """One trip, in real minutes."""

    trip: Trip
    origin: str
    destination: str
    load: str  # by item, and then its weight if the case names the unit
    stops: list[DriverStop]


def driver_trips(verdict: Verdict) -> dict[str, list[DriverTrip]]:
    """Return the trips of each vehicle, in driving order."""
    instance, units = verdict.instance, Units.of(verdict.instance)
    now, names = replanned.present_minute(verdict), (*instance.depots.names, *instance.sites.names)
    contacts, remarks = _site_details(instance)
    ids, collected = [""] * len(instance.depots) + [*instance.sites.ids], instance.items.collected
    found: dict[str, list[DriverTrip]] = {}
    for vehicle, trips in verdict.ledger.real_vehicles.items():
        found[vehicle], before = [], 0
        for trip in trips:
            stops = [
                DriverStop(
                    number=number,
                    place=place,
                    name=names[place],
                    arrival=arrival,
                    delivers=goods(instance, quantities),
                    collects=units.weight(back) if (back := quantities[collected].sum()) else "",
                    contact=contacts.get(ids[place], ""),
                    remarks=remarks.get(ids[place], ""),
                    at_depot=place < len(instance.depots),
                    done=now is not None and arrival <= now,
                )
                for number, (place, arrival, quantities) in enumerate(visits(trip), before + 1)
            ]
            load, before = goods(instance, trip.load), before + len(stops)
            if load and units.weight_unit:
                load += f" ({units.weight(float(trip.load @ instance.items.weight))})"
            ends = names[trip.depot], names[trip.places[-1]]
            found[vehicle].append(DriverTrip(trip, *ends, load, stops))
    return found


def goods(instance: Instance, quantities: Floats) -> str:
    """Return the quantities as a list with no English words but the items' names."""
    lines = zip(instance.items.ids, instance.items.collected.tolist(), quantities.tolist())
    return ", ".join(amount_of(q, item) for item, collected, q in lines if q and not collected)


def road_directions(verdict: Verdict) -> "dict[tuple[str, int, int], LegDirections]":
    """Return the legs that follow roads, by vehicle, trip number and position in the trip."""
    if verdict.instance.roads is None:
        return {}
    from emlrp.report.directions import directions

    return {
        (trip.vehicle, trip.trip, leg.position): leg
        for trip in directions(verdict)
        for leg in trip.legs
        if any(step.road for step in leg.manoeuvres)
    }


def _site_details(instance: Instance) -> tuple[dict[str, str], dict[str, str]]:
    """Return the contacts with their phones, and the remarks, by site id."""
    if (rows := instance.tables.get("sites")) is None:
        return {}, {}
    contacts = (", ".join(filter(None, pair)) for pair in zip(rows["contact"], rows["phone"]))
    return dict(zip(rows["id"], contacts)), dict(zip(rows["id"], rows["remarks"]))


def labels_of(instance: Instance, language: str | None = None) -> dict[str, str]:
    """Return the text of each label of drivers' sheets.

    Args:
        instance: The case. Its table `labels` overrides the labels of its setting `language`.
        language: A language to use in place of both.

    Raises:
        InputError: No labels are supplied for `language`.
    """
    chosen = language or stated_setting(instance, "language") or LANGUAGES[0]
    if chosen not in LANGUAGES:
        raise InputError(f"there are no labels in {chosen!r}, only in {listed(LANGUAGES)}")
    file = Path(__file__).with_name("labels") / f"{chosen}.csv"
    labels = dict(list(csv.reader(file.read_text(encoding="utf-8").splitlines()))[1:])
    if language is None and (own := instance.tables.get("labels")):
        pairs = zip(own["label"], own["text"])
        labels |= {label: text for label, text in pairs if text or label == "notice"}
    return labels
