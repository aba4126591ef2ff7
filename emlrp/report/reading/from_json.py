"""The decisions and options in a saved result."""

import math
from dataclasses import dataclass, field
from typing import Any

from emlrp.errors import InputError
from emlrp.instance import Instance
from emlrp.instance.calendar import ClockTime
from emlrp.instance.cells import text_of
from emlrp.instance.schema import FORMAT, READABLE_FORMATS
from emlrp.plan import Plan, Response, Revision, Route, Standing, Stop
from emlrp.wording import suggestion

WHOLE_NEED = "A stop without quantities brings all that its site needs."


@dataclass(frozen=True)
class SavedPlan:
    plan: Plan
    options: dict[str, Any] = field(default_factory=dict)  # those that the plan was priced under
    objective: float | None = None  # as the file states it
    constraints: tuple[str, ...] = ()  # those of which the file holds only the names
    original: Plan | None = None  # what a workbook held when it was written
    notes: tuple[str, ...] = ()


_KINDS = {list: "a list", dict: "an object", str: "text", int: "a whole number"}
_OPTIONS = {"objective": str, "uncertainty": str, "vehicles": int, "max_depots": int, "rules": str}
_OPTIONS |= {"scenario": str, "settings": dict, "scenarios": int, "scenario_seed": int}
_OPTIONS |= {"expressions": dict}


def from_record(record: Any, source: str, instance: Instance | None = None) -> SavedPlan:
    """Read a saved plan. Given the case, a stop may be a bare id, or omit its quantities."""
    if isinstance(record, dict) and "scenarios" in record and "open" in record:
        record = {"routes": []} | record
    if not isinstance(record, dict) or "routes" not in record:
        raise InputError(f'{source}: not a plan: it has no "routes"')
    if text_of(record.get("format", FORMAT)) not in READABLE_FORMATS:
        raise InputError(f"{source}: format {record['format']!r} needs a newer release of emlrp")
    if record.get("status") in ("infeasible", "unknown") and not record["routes"]:
        raise InputError(f"{source}: holds no plan: its status is {record['status']}")
    reader = RecordReader(source, instance)
    saved = reader.saved(record)
    if reader.problems:
        raise InputError(*reader.problems)
    return saved


@dataclass
class RecordReader:
    source: str
    instance: Instance | None = None
    problems: list[str] = field(default_factory=list)
    assumed: bool = False  # some stop gave no quantities

    def saved(self, record: dict[str, Any]) -> SavedPlan:
        listed = enumerate(self.member(record, "routes", list, "the plan"), 1)
        routes = tuple(self.route(route, f"route {number}") for number, route in listed)
        record = {"open": list(dict.fromkeys(r.depot for r in routes)), "options": {}} | record
        opened = tuple(map(str, self.member(record, "open", list, "the plan")))
        given = {"constraints": []} | self.member(record, "options", dict, "the plan")
        options = {
            key: self.member(given, key, dict if _by_vehicle(given, key) else kind, "options")
            for key, kind in _OPTIONS.items()
            if given.get(key) is not None
        }
        constraints = tuple(map(str, self.member(given, "constraints", list, "options")))
        if expressions := options.get("expressions"):
            constraints = ()
            if not isinstance(expressions.get("objective"), str):
                options["objective"] = None  # it is only the expression's name
        variables = self.member({"variables": {}} | record, "variables", dict, "the plan")
        for name, value in variables.items():
            if not _finite(value):
                self.note("variables", f"{name} must be a number, not {value!r:.40}")
        stated = record.get("objective")
        return SavedPlan(
            Plan(
                opened,
                routes,
                (),
                options.get("uncertainty", ""),
                self.responses(record),
                revisions=self.revisions(record),
                variables=variables,
                expressions=expressions,
            ),
            options,
            stated if _finite(stated) else None,
            constraints,
            notes=(WHOLE_NEED,) * self.assumed,
        )

    def responses(self, record: dict[str, Any]) -> tuple[Response, ...]:
        listed = self.member({"scenarios": []} | record, "scenarios", list, "the plan")
        return tuple(self.response(r, f"scenario {n}") for n, r in enumerate(listed, 1))

    def response(self, record: Any, where: str) -> Response:
        listed = enumerate(self.member(record, "routes", list, where), 1)
        routes = tuple(self.route(route, f"{where}, route {n}") for n, route in listed)
        name = self.member(record, "id", str, where)
        if not (isinstance(record, dict) and "optimum" in record):
            return Response(name, routes)
        optimum = self.member(record, "optimum", dict, where)
        if "unmet_weight" in optimum:  # format 1, in which unmet weight was the first goal
            optimum |= {
                "below_min_share": 0,
                "shortage": optimum["unmet_weight"],
                "by_weight": True,
            }
        figures = [optimum.get(figure, math.nan) for figure in Standing._fields]
        if not all(map(_finite, figures)):
            self.note(where, f'"optimum" needs a number for each of {", ".join(Standing._fields)}')
        flags = (optimum.get(flag) is True for flag in ("proved", "by_weight"))
        return Response(name, routes, (), Standing(*figures), *flags)

    def revisions(self, record: dict[str, Any]) -> tuple[Revision, ...]:
        listed = self.member({"revisions": []} | record, "revisions", list, "the plan")
        return tuple(self.revision(r, f"revision {n}") for n, r in enumerate(listed, 1))

    def revision(self, record: Any, where: str) -> Revision:
        events, opened, routes, recalled = (
            self.member(record, key, list, where)
            for key in ("events", "open", "routes", "recalled")
        )
        at = record.get("at") if isinstance(record, dict) else None
        if not _finite(at):
            self.note(where, '"at" must be a number')
        driven = (self.route(route, f"{where}, route {n}") for n, route in enumerate(routes, 1))
        return Revision(
            at or 0, (*events,), (*map(str, opened),), (*driven,), (*map(str, recalled),)
        )

    def route(self, record: Any, where: str) -> Route:
        vehicle, depot = (self.member(record, key, str, where) for key in ("vehicle", "depot"))
        listed = enumerate(self.member(record, "stops", list, where), 1)
        stops = tuple(self.stop(stop, f"{where}, stop {n}") for n, stop in listed)
        given = record if isinstance(record, dict) else {}
        end = None if given.get("end") is None else self.member(record, "end", str, where)
        day = None if given.get("day") is None else self.member(record, "day", int, where)
        departure = self.departure(given.get("departure"), where, day)
        return Route(vehicle, depot, stops, departure, end=end, day=day)

    def departure(self, stated: Any, where: str, day: int | None) -> float | None:
        """Read a departure in minutes or, given the case, as a clock time on its day."""
        if isinstance(stated, str) and self.instance:
            try:
                calendar, later = self.instance.calendar, day and self.instance.horizon
                midnight = calendar.minutes_to(ClockTime(0, day)) if later else 0.0
                return calendar.read(stated, midnight)
            except ValueError as fault:
                self.note(where, f'"departure" {stated!r:.40} {fault}')
        elif stated is not None and not _finite(stated):
            self.note(where, f'"departure" must be a number of minutes, not {stated!r:.40}')
        return stated if _finite(stated) and stated > 0 else None

    def stop(self, record: Any, where: str) -> Stop:
        if self.instance:
            record = self.spelt_out(record, self.instance)
        collected = record.get("collected") or 0 if isinstance(record, dict) else 0
        record = {"delivered": {}} | record if collected else record
        delivered = self.member(record, "delivered", dict, where)
        for item, quantity in [*delivered.items(), ("what is collected", collected)]:
            if not _finite(quantity):
                self.note(where, f"the quantity of {item} must be a number, not {quantity!r:.40}")
        if isinstance(record, dict) and record.get("depot") is not None and not record.get("site"):
            depot = self.member(record, "depot", str, where)
            return Stop("", delivered, collected=collected, depot=depot)
        return Stop(self.member(record, "site", str, where), delivered, collected=collected)

    def spelt_out(self, stop: Any, instance: Instance) -> Any:
        stop = {"site": stop} if isinstance(stop, str | int) else stop
        if not isinstance(stop, dict):
            return stop
        items, sites = instance.items.ids, instance.sites
        if (~instance.items.collected).sum() == 1 and _finite(stop.get("delivered")):
            return stop | {"delivered": {items[0]: stop["delivered"]}}
        if stop.keys() - {"arrival", "path"} != {"site"}:  # another key may be a misspelling
            return stop
        row, self.assumed = sites.index.get(str(stop["site"])), True
        need = {} if row is None else dict(zip(items, sites.demand[row].tolist()))
        return stop | {"delivered": need}

    def member(self, record: Any, key: str, kind: type, where: str) -> Any:
        if not isinstance(record, dict):
            self.note(where, "must be an object")
        elif key not in record:
            hint = suggestion(key, record).replace("did you mean", "misspelt as")
            self.note(where, f'has no "{key}"{hint}')
        elif isinstance(record[key], kind) or (kind is str and type(record[key]) is int):
            return kind(record[key])
        else:
            self.note(where, f'"{key}" must be {_KINDS[kind]}, not {record[key]!r:.40}')
        return kind()

    def note(self, where: str, cause: str) -> None:
        problem = f"{self.source}: {where}: {cause}"
        if problem not in self.problems[-1:]:
            self.problems.append(problem)


def _by_vehicle(options: dict[str, Any], key: str) -> bool:
    return key == "vehicles" and isinstance(options[key], dict)


def _finite(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e300 and not math.isnan(value)
