"""A routing plan as JSON values, and the spelling of JSON files."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from emlrp.checker import DailyVerdict, ScenarioVerdict, Verdict
from emlrp.checker.shortage import Advice
from emlrp.instance import schema
from emlrp.plan import OBJECTIVE, Response, Route
from emlrp.report.days import day_records
from emlrp.report.replanned import replan_record
from emlrp.uncertainty import Regret

FORMAT = schema.FORMAT


def plan_record(verdict: Verdict | None, advice: Sequence[Advice] | None = None) -> dict[str, Any]:
    totals = ["cost", "total_arrival", "latest", "costs", "unmet_weight", "deprivation"]
    totals.append("sites_with_nothing")
    if verdict is not None and verdict.people_with_nothing is not None:
        totals.append("people_with_nothing")
    if verdict is None:
        return dict.fromkeys(totals) | {"open": [], "routes": [], "unmet": [], "would_help": []}
    if isinstance(verdict, ScenarioVerdict):
        figures = {key: getattr(verdict, key) for key in totals}
        return plan_record(None) | figures | _scenarios_record(verdict)
    advice = verdict.shortage.remedies() if advice is None else advice
    return {key: getattr(verdict, key) for key in totals} | {
        "open": list(verdict.plan.open),
        "routes": [route_record(route) for route in verdict.plan.routes],
        "unmet": [{k: v for k, v in vars(x).items() if v is not None} for x in verdict.unmet],
        "would_help": [{"remedy": each.remedy, "share": each.share} for each in advice],
        **replan_record(verdict),
        **({"variables": dict(verdict.plan.variables)} if verdict.plan.variables else {}),
        **({"days": day_records(verdict)} if isinstance(verdict, DailyVerdict) else {}),
    }


def _scenarios_record(verdict: ScenarioVerdict) -> dict[str, Any]:
    chances, scenarios = verdict.case.scenarios.probability.tolist(), []
    excesses = verdict.table[:, OBJECTIVE].tolist()
    for response, chance, excess in zip(verdict.responses, chances, excesses):
        part = verdict.scenarios[response.id]
        record = {"id": response.id, "probability": chance, "objective": part.objective}
        if isinstance(verdict.attitude, Regret):
            record |= {"regret": excess, **optimum_record(response)}
        scenarios.append(record | {k: v for k, v in plan_record(part).items() if k != "open"})
    stock = {"stock": verdict.plan.stock} if verdict.plan.stock else {}
    return {"open": list(verdict.plan.open), **stock, "scenarios": scenarios}


def optimum_record(response: Response) -> dict[str, Any]:
    if response.optimum is None:
        return {}
    figures = {name: float(value) for name, value in response.optimum._asdict().items()}
    by_weight = {"by_weight": True} if response.by_weight else {}
    return {"optimum": figures | {"proved": bool(response.proved)} | by_weight}


def route_record(route: Route) -> dict[str, Any]:
    stops = [
        ({"site": stop.site} if stop.depot is None else {"depot": stop.depot})
        | ({} if stop.day is None else {"day": stop.day})
        | {"arrival": stop.arrival, "delivered": dict(stop.delivered)}
        | ({"collected": stop.collected} if stop.collected else {})
        | ({"path": list(stop.path)} if stop.path else {})
        for stop in route.stops
    ]
    record: dict[str, Any] = {} if route.day is None else {"day": route.day}
    record |= {"vehicle": route.vehicle, "depot": route.depot, "stops": stops}
    record |= {} if route.end is None else {"end": route.end}
    times = {"departure": route.departure, "back": route.back, "distance": route.distance}
    if route.risk is not None:
        times |= {"risk": route.risk, "segments": route.segments}
    return record | times | ({"path_back": list(route.path_back)} if route.path_back else {})


def dumps(record: Mapping[str, Any], ascii_only: bool = False) -> str:
    """Return JSON with a line for each key and each record in a list, to read and diff well."""
    encode = json.JSONEncoder(ensure_ascii=ascii_only, allow_nan=False).encode

    def spell(value: Any) -> str:
        if value and isinstance(value, list) and isinstance(value[0], dict):
            return "[\n  " + ",\n  ".join(map(encode, value)) + "\n ]"
        return encode(value)

    lines = (f" {encode(key)}: {spell(value)}" for key, value in record.items())
    return "{\n" + ",\n".join(lines) + "\n}"


def jsonable(value: Any) -> Any:
    """Return a value with plain Python types, and None in place of infinity and NaN."""
    if isinstance(value, (np.generic, np.ndarray)):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): jsonable(member) for key, member in value.items()}
    if isinstance(value, (list, tuple)):
        return [jsonable(member) for member in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, (str, int)) else str(value)
