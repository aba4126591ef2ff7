"""The tables and columns of a case. Readers, checks and the template all follow this."""

from dataclasses import dataclass
from math import inf, nan
from typing import Literal

FORMAT = 2  # of saved cases and results
READABLE_FORMATS = ("1", "2")
MOST_COLUMNS = 1000
MOST_PLACES = 25_000  # their travel matrix takes 5 GB
MOST_DAYS = 366
MOST_ROWS = 5_000_000
MOST_CELLS = 50_000_000  # in any array of sites by items, vehicle types or scenarios
LARGEST = 1e15  # beyond it, floating point no longer holds every whole number


@dataclass(frozen=True)
class Column:
    kind: Literal["text", "number", "whole", "flag"]
    meaning: str
    default: float | str = nan  # a limit that is not set is infinity
    required: bool = False
    least: float = 0
    most: float = LARGEST
    positive: bool = False
    unit: str = ""
    choices: tuple[str, ...] = ()
    moment: bool = False  # minutes from the start, which may be written as a clock time
    day: bool = False  # a day's number, which may be written as a date
    unlimited: bool = False  # it may be inf, although that is not its default


def _text(meaning: str, required: bool = False) -> Column:
    return Column("text", meaning, "", required)


def _choice(meaning: str, *choices: str) -> Column:
    return Column("text", meaning, choices[0], choices=choices)


def _moment(meaning: str, default: float = 0) -> Column:
    return Column("number", meaning, default, unit="minutes", moment=True)


def _day(meaning: str, default: float = 1) -> Column:
    return Column("whole", meaning, default, least=1, day=True)


_PLACE = {
    "x": Column("number", "Position east on a flat map", least=-LARGEST, unit="km"),
    "y": Column("number", "Position north on a flat map", least=-LARGEST, unit="km"),
    "lat": Column("number", "Latitude in decimal degrees", least=-90, most=90),
    "lon": Column("number", "Longitude in decimal degrees", least=-180, most=180),
}
_NAMED_PLACE = {
    "id": _text("A name or code that no other row has", required=True),
    "name": _text("What maps and sheets call it"),
    **_PLACE,
    "node": _text("Its node in roads or travel, if that is not its id"),
}
_NEED = {
    "site": _text("An id from sites", required=True),
    "item": _text("An id from items; not needed with one item"),
    "quantity": Column("number", "Units needed"),
    "low": Column("number", "The least that may be needed"),
    "high": Column("number", "The most that may be needed"),
}
_LEG = {
    "from": _text("A depot, site or junction"),
    "to": _text("A depot, site or junction"),
    "distance": Column("number", "Length", unit="km"),
    "time": Column("number", "Travel time, which overrides a vehicle's speed", unit="minutes"),
    "mode": _text("The modes that may use it; road if blank"),
}
_SCENARIO = _text("An id from scenarios", required=True)
_ECHELON = _choice("Two echelons: upper for hubs and their vehicles", "local", "upper")
_SLOWDOWN = Column("number", "A factor on travel time", 1, positive=True)
# The kinds of vehicle that have their own roads and speeds.
PROFILES = ("truck", "car", "4x4", "motorbike", "foot", "boat")
LANGUAGES = ("en", "fr", "es", "ar", "zh")
# The words on drivers' sheets, which the table `labels` may replace.
LABELS = (
    *("vehicle", "depot", "trip", "stop", "site", "name", "departure", "arrival", "back"),
    *("deliver", "collected", "trip_load", "loading_order", "load_last_first", "distance"),
    *("contact", "remarks", "received_by", "done", "broken_down"),
    *("day", "do_not_use", "detour", "notice"),
)
_CLOSURE = {
    "from": _text("One end of a road that closes or slows"),
    "to": _text("Its other end"),
    "road": _text("The name or ref of a road that closes or slows"),
    "area": _text("Roads inside it are hit: a WKT POLYGON, or the name of a map file"),
    **_PLACE,
    "radius": Column("number", "Roads this near to the point are hit", positive=True, unit="km"),
    "mode": _text("The mode that is hit, if it is not the roads"),
    "slowdown": _SLOWDOWN,
}

TABLES: dict[str, dict[str, Column]] = {
    "depots": {
        **_NAMED_PLACE,
        "open_cost": Column("number", "The cost of opening it", 0),
        "capacity": Column("number", "The total weight that it can ship", inf, unit="weight"),
        "status": _choice("Whether the choice is already made", "candidate", "open", "closed"),
        "load_time": Column("number", "Loading before each trip", 0, unit="minutes"),
        "opens": _moment("No loading starts before this"),
        "closes": _moment("All loading ends by this", inf),
        "risk": Column("number", "The chance that it fails", 0, most=1),
        "busy": Column("number", "Coverage: the chance that it is busy elsewhere", 0, most=1),
        "echelon": _ECHELON,
        "transfer_time": Column("number", "Two echelons: handing goods over", 0, unit="minutes"),
        "transfer_cost": Column("number", "Two echelons: per unit of weight handed over", 0),
    },
    "sites": {
        **_NAMED_PLACE,
        "demand": Column("number", "Units needed, if there is one item"),
        "people": Column("number", "People, who need each item's per_person"),
        "demand_low": _NEED["low"],
        "demand_high": _NEED["high"],
        "priority": Column("number", "Weight on its shortage and its wait", 1, positive=True),
        "district": _text("The area that its totals are reported under"),
        "contact": _text("Whom drivers ask for"),
        "phone": _text("The contact's number"),
        "remarks": _text("What drivers should know about it"),
        "service_time": Column("number", "Time spent at each stop", 0, unit="minutes"),
        "earliest": _moment("No service starts before this"),
        "latest": _moment("No service starts after this", inf),
        "release": _moment("No trip that serves it leaves before this"),
        "pickup": Column("number", "Weight to bring back to a depot", 0, unit="weight"),
        "vehicles": _text("The vehicle ids that may call, with ; between; all if blank"),
        "depots_needed": Column("whole", "Coverage: the depots that must answer", 1, least=1),
        "call_chance": Column("number", "Coverage: the chance that it is calling", 0, most=1),
        "group": _text("Stock layout: the group of areas that it is hit with"),
        "level": _text("Stock layout: an id from levels"),
    },
    "vehicles": {
        "id": _text("The name of a type of vehicle", required=True),
        "capacity": Column("number", "Weight per trip", inf, True, positive=True, unit="weight"),
        "weight": Column("number", "Its weight when empty", 0, unit="weight"),
        "volume": Column("number", "Volume per trip", inf, positive=True, unit="volume"),
        "count": Column("whole", "How many there are, over all depots", inf),
        "depot": _text("Their home depot; any if blank"),
        "fixed_cost": Column("number", "Paid once for each vehicle used", 0),
        "cost_per_km": Column("number", "Running cost", 1),
        "speed": Column("number", "Mean speed", 60, positive=True, unit="km/h"),
        "trips": Column("whole", "The most trips that each makes", inf),
        "available_from": _moment("When it can start loading"),
        "shift": Column("number", "Working time from then until it is back", inf, unit="minutes"),
        "duty": Column("number", "From first loading to last return, at most", inf, unit="minutes"),
        "range": Column("number", "The longest trip", inf, positive=True, unit="km"),
        "unload_rate": Column(
            "number", "Weight unloaded in an hour", inf, positive=True, unit="weight/h"
        ),
        "cost_per_hour": Column("number", "The cost of an hour on duty", 0),
        "reloads": _choice("The depots at which it may load between trips", "home", "any"),
        "ends": _choice("Where its last trip ends", "home", "depot", "anywhere"),
        "overnight": Column("flag", "A trip may end on a later day than it leaves", 1),
        "first_day": _day("The first day on which it can be used"),
        "last_day": _day("The last day on which it can be used", inf),
        "mode": _text("The network that it travels, such as air or boat; road if blank"),
        "items": _text("The item ids that it may carry, with ; between; all if blank"),
        "echelon": _ECHELON,
    },
    "items": {
        "id": _text("The name of a relief item", required=True),
        "weight": Column("number", "Weight of one unit", 1, unit="weight"),
        "volume": Column("number", "Volume of one unit", 0, unit="volume"),
        "per_person": Column("number", "Units that one person needs"),
        "per_person_day": Column("number", "Units that one person needs on each day"),
        "ahead": Column("whole", "The further days that a delivery may cover", 0),
        "priority": Column("number", "Weight on its shortage", 1, positive=True),
        "shortage_cost": Column(
            "number", "The price of a unit not delivered, or inf", unlimited=True
        ),
        "holding_cost": Column("number", "The price of placing one unit in a depot", 0),
        "supply": Column("number", "Stock layout: the units that there are to place", inf),
    },
    "demand": {**_NEED, "day": _day("The day on whose morning the need arises")},
    "stock": {
        "depot": _text("An id from depots", required=True),
        "item": _NEED["item"],
        "quantity": Column("number", "Units held; what is not listed is not held", inf, True),
        "available_from": _moment("When it arrives"),
        "day": _day("The day on which it arrives"),
    },
    "roads": {
        **_LEG,
        "oneway": Column("flag", "Passable in the given direction only", 0),
        "status": _choice("Its state now", "open", "closed", "slowed"),
        "slowdown": _SLOWDOWN,
        "risk": Column("number", "The chance that it is interrupted", 0, most=1),
        "max_weight": Column("number", "The heaviest loaded vehicle it bears", inf, unit="weight"),
        "max_tonnes": Column("number", "The same in tonnes, whatever the unit of weight", inf),
        "max_speed": Column("number", "Its speed limit", inf, positive=True, unit="km/h"),
        "name": _text("What directions and closures call it"),
        "alt_name": _text("Another name for it"),
        "ref": _text("Its route numbers, with ; between"),
        "road_class": _text("Its class, then its conditions, such as primary;unpaved"),
        "barred": _text("The profiles that may not use it, with ; between"),
        "allowed": _text("The profiles that may use it although its class bars them"),
        "grade_level": Column("whole", "Above 0 for a bridge, below for a tunnel", 0, least=-9),
        "exact_nodes": Column("flag", "Its line shares a vertex with just the roads it meets", 0),
        "geometry": _text("Its course on maps, as a WKT LINESTRING"),
    },
    "closures": {**_CLOSURE, "note": _text("A remark")},
    "speeds": {
        "road_class": _text("A class or condition of road", required=True),
        **{name: Column("number", "Its speed there; 0 bars it", unit="km/h") for name in PROFILES},
    },
    "base_map": {
        "kind": _choice(
            "What it is", "village", "city", "town", "hamlet", "river", "lake", "coast", "credit"
        ),
        "name": _text("What maps call it, or the text of a credit"),
        "geometry": _text("Where it is, as WKT"),
    },
    "nodes": {
        "id": _text("A junction in roads", required=True),
        **_PLACE,
        "through": Column("flag", "Paths may pass through it", 1),
    },
    "travel": _LEG,
    "scenarios": {
        "id": _text("The name of one possible outcome", required=True),
        "probability": Column("number", "Its chance; all are equal if blank", most=1),
    },
    "scenario_demand": {"scenario": _SCENARIO, **_NEED},
    "scenario_outages": {
        "scenario": _SCENARIO,
        "depot": _text("A depot that fails"),
        **_CLOSURE,
    },
    "sizes": {
        "depot": _text("Stock layout: the depot that may have this size; any if blank"),
        "size": _text("The name of a size of depot", required=True),
        "capacity": Column("number", "The weight that it holds", inf, True, unit="weight"),
        "open_cost": Column("number", "Paid beside the depot's own open_cost", 0),
    },
    "levels": {
        "id": _text("Stock layout: the name of a level of disaster", required=True),
        "factor": Column("number", "Its need, as a multiple of an area's demand", 1),
        "response_time": Column("number", "Help arrives within this", inf, unit="minutes"),
    },
    "scenario_groups": {
        "scenario": _SCENARIO,
        "group": _text("Stock layout: a group that is hit", required=True),
        "level": _text("An id from levels; each area's own if blank"),
    },
    "labels": {
        "label": Column("text", "A label of drivers' sheets", "", True, choices=LABELS),
        "text": _text("Its translation"),
    },
    "settings": {
        "model": _choice("What is planned", "routing", "coverage", "layout", "echelons"),
        "response_time": Column(
            "number", "Coverage and stock layout: help arrives within this", inf, unit="minutes"
        ),
        "start": _text("The time, or date and time, of minute 0"),
        "hours": _text("The daily working periods, such as 06:00-12:00; 13:00-18:00"),
        "days": Column("whole", "The length of the operation in days", least=1, most=MOST_DAYS),
        "split_deliveries": Column("flag", "A site may get several deliveries", 1),
        "shortfall": Column("flag", "Demand may go unmet", 1),
        "shortage": _choice("What is minimised when needs go unmet", "deprivation", "weight"),
        "min_share": Column("number", "The share of each need to meet before any more", 0, most=1),
        "min_drop": Column("number", "The least that one stop brings", 0, unit="weight"),
        "whole_units": Column("flag", "Round uncertain needs up, for items that are whole", 0),
        "max_cost": Column("number", "The most that a plan may cost, but for priced shortage", inf),
        "max_depots": Column("whole", "The most depots that may be open", inf),
        "budget": Column("number", "The most that opening depots may cost", inf),
        "shortage_cost": Column(
            "number", "The price of a unit not delivered, for every item", unlimited=True
        ),
        "risk_cost": Column("number", "The price of a route's risk of interruption", 0),
        "segment_cost": Column("number", "The price of each road segment that is driven", 0),
        "max_road_risk": Column("number", "Riskier roads are not used", 1, most=1),
        "max_route_risk": Column("number", "The most risk that one trip may run", 1, most=1),
        "max_route_segments": Column("whole", "The most road segments in one trip", inf),
        "detour": Column("number", "Ground distance over great-circle distance", 1.3, least=1),
        "snap_limit": Column("number", "The farthest a place may be from a road", 5, unit="km"),
        "join_distance": Column(
            "number", "A dead end joins a road this near", 0.005, most=0.1, unit="km"
        ),
        "weight_unit": _choice("The unit of the case's weights", "kg", "t", "lb"),
        "currency": _text("What reports call the unit of the case's costs, such as USD"),
        "language": _choice("The language of drivers' sheets", *LANGUAGES),
        "distance_rule": _choice(
            "How x, y distances are rounded",
            *("exact", "nearest", "up", "tenths", "tenfold", "hundredfold"),
        ),
        "decimal_mark": _choice("How to read 1,250 and 1.250", "auto", "point", "comma"),
        "note": _text("A remark that every plan repeats"),
        "format": Column("whole", "The version of this layout", FORMAT, least=1, most=FORMAT),
    },
}
_EVENTS = {
    "event": _text("What happens, such as road_closed", required=True),
    **_CLOSURE,
    "depot": _text("The depot that fails, or whose stock is counted"),
    "vehicle": _text("The vehicle that breaks down or is late, as the plan calls it"),
    "delay": Column("number", "How late the vehicle is", 0, unit="minutes"),
    "site": _text("The site that appears, or whose demand or deliveries are reported"),
    "day": _day("The day of a new need or of a delivery, in a case with several days"),
    **{name: _NEED[name] for name in ("item", "quantity")},
    **{name: _NAMED_PLACE[name] for name in ("name", *_PLACE, "node")},
    **{
        name: TABLES["sites"][name]
        for name in ("people", "priority", "service_time", "earliest", "latest", "vehicles")
    },
    "at": _moment("When it happened", nan),
    "note": _text("A remark"),
}
COLUMNS = TABLES | {"events": _EVENTS}  # of every table that is read, in a case or beside one
REQUIRED = ("depots", "sites", "vehicles")
