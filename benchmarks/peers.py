"""Other programs as plug-in solvers. The first two are loaded from $EMLRP_DATA/tools."""

import math
import sys
from collections import Counter
from dataclasses import dataclass
from importlib import import_module
from itertools import product
from typing import Any, ClassVar

import numpy as np
import sets

from emlrp import Instance, Model, Plan, Refused, Route, Stop
from emlrp.solvers.protocol import ModelOutcome, Supports
from emlrp.solvers.run import Run

SCALE = 10_000  # PyVRP takes whole numbers


def tool(name: str) -> Any:
    if (folder := str(sets.data_folder() / "tools")) not in sys.path:
        sys.path.append(folder)
    return import_module(name)


@dataclass(frozen=True)
class PeerPyvrp:
    supports: ClassVar = Supports("peer_pyvrp.py: depots by MILP, routes by PyVRP", proves=False)

    def warm_up(self) -> None:
        tool("peer_pyvrp")

    def solve_model(self, model: Model, run: Run, start: Plan | None = None) -> ModelOutcome:
        """The peer gives the whole limit to routing, so it takes longer than the others."""
        peer = tool("peer_pyvrp")
        routings = _recording(peer, "route")
        if peer.solve(_classic(model, run), run.time_limit) == math.inf:
            return ModelOutcome(status="unknown", stopped_by="time_limit")
        plan = _plan(model.instance, [(0, *route) for route in routings[-1]])
        return ModelOutcome(status="feasible", stopped_by="time_limit", plan=plan)


@dataclass(frozen=True)
class PeerMilp:
    supports: ClassVar = Supports("peer_milp.py: a two-index flow model", proves=True)
    engine: str = "HIGHS"

    def warm_up(self) -> None:
        tool("peer_milp")

    def solve_model(self, model: Model, run: Run, start: Plan | None = None) -> ModelOutcome:
        peer = tool("peer_milp")
        results = _recording(peer.mathopt, "solve")
        cost, bound = peer.solve(_classic(model, run), self.engine, run.time_limit)
        if cost == math.inf:
            return ModelOutcome(status="unknown", stopped_by="time_limit", bound=bound)
        proved = math.isclose(cost, bound, rel_tol=1e-6)
        return ModelOutcome(
            status="optimal" if proved else "feasible",
            stopped_by="finished" if proved else "time_limit",
            objective=cost,
            bound=bound,
            plan=_plan(model.instance, _driven(model.instance, results[-1].variable_values())),
        )


@dataclass(frozen=True)
class Pyvrp:
    supports: ClassVar = Supports("PyVRP, for routing from depots that are free", proves=False)

    def warm_up(self) -> None:
        import_module("pyvrp.stop")

    def solve_model(self, model: Model, run: Run, start: Plan | None = None) -> ModelOutcome:
        import pyvrp

        instance, depots = model.instance, model.instance.depots
        if depots.open_cost.any() or np.isfinite(depots.capacity).any() or model.objective.timed:
            raise Refused("PyVRP takes the objective cost, and depots with no cost or capacity")
        bases = np.argwhere(instance.bases).tolist()
        data = _pyvrp_data(instance, bases)
        stop = pyvrp.stop.MaxRuntime(run.remaining())
        if run.iterations is not None:
            stop = pyvrp.stop.MaxIterations(run.iterations)
        best = pyvrp.solve(data, stop, seed=run.seed, collect_stats=False, display=False).best
        stopped_by = "time_limit" if run.iterations is None else "iterations"
        if not best.is_feasible():
            return ModelOutcome(status="unknown", stopped_by=stopped_by)
        routes = [
            (*bases[route.vehicle_type()], [a.idx for a in route.schedule() if a.is_client()])
            for route in best.routes()
        ]
        return ModelOutcome(status="feasible", stopped_by=stopped_by, plan=_plan(instance, routes))


PEERS = {"peer-pyvrp": PeerPyvrp(), "peer-milp": PeerMilp(), "pyvrp": Pyvrp()}


def _classic(model: Model, run: Run) -> Any:
    instance = model.instance
    if str(model.objective) != "cost" or instance.limits or run.time_limit == math.inf:
        raise Refused("this peer takes a location-routing file as it is, and a time limit")
    try:
        return tool("referee").read(instance.sources[0])
    except (ValueError, IndexError, KeyError) as error:
        raise Refused("this peer reads Prodhon's and Schneider's layouts only") from error


def _recording(module: Any, name: str) -> list[Any]:
    """What a function returns from now on. The peers print costs, but a plan must be checked."""
    function, returned = getattr(module, name), []

    def record(*arguments: Any, **keywords: Any) -> Any:
        returned.append(function(*arguments, **keywords))
        return returned[-1]

    setattr(module, name, record)
    return returned


def _driven(instance: Instance, values: dict[Any, float]) -> list[tuple[int, int, list[int]]]:
    """The peer's variables are depots, assignments and then arcs, in that order."""
    depots, sites = len(instance.depots), len(instance.sites)
    places = range(depots + sites)
    arcs = [(i, j) for i, j in product(places, places) if i != j and max(i, j) >= depots]
    by_id = [values[variable] for variable in sorted(values, key=lambda variable: variable.id)]
    used = [arc for arc, value in zip(arcs, by_id[depots * (1 + sites) :]) if value > 0.5]
    after, routes = dict(used), []
    for depot, place in (arc for arc in used if arc[0] < depots):
        routes.append((0, depot, []))
        while place >= depots:
            routes[-1][2].append(place - depots)
            place = after[place]
    return routes


def _plan(instance: Instance, routes: list[tuple[int, int, list[int]]]) -> Plan:
    """From each route's vehicle row, depot and sites."""
    sites, used, trips = instance.sites, Counter[int](), []
    for row, depot, visited in routes:
        used[row] += 1
        stops = tuple(Stop(sites.ids[s], {"goods": float(sites.demand[s, 0])}) for s in visited)
        trips.append(
            Route(instance.vehicles.name(row, used[row]), instance.depots.ids[depot], stops)
        )
    return Plan(tuple(dict.fromkeys(trip.depot for trip in trips)), tuple(trips))


def _pyvrp_data(instance: Instance, bases: list[list[int]]) -> Any:
    import pyvrp

    sites, fleet, depots, every = (
        instance.sites,
        instance.vehicles,
        len(instance.depots),
        slice(None),
    )
    whole_already = not (instance.distance(0, every, every) % 1).any()
    scale = 1 if whole_already and not np.isfinite(fleet.shift).any() else SCALE

    def limit(name: str, value: float) -> dict[str, int]:
        return {name: round(scale * value)} if math.isfinite(value) else {}

    clients = [
        pyvrp.Client(
            depots + site,
            delivery=[round(scale * sites.demand[site, 0])],  # scaled as its penalties need
            **limit("service_duration", sites.service_time[site]),
            **limit("tw_early", sites.earliest[site]),
            **limit("tw_late", sites.latest[site]),
        )
        for site in range(len(sites))
    ]
    vehicles = [
        pyvrp.VehicleType(
            int(min(fleet.count[row], len(sites))),
            [round(scale * fleet.capacity[row])],
            start_depot=depot,
            end_depot=depot,
            **limit("fixed_cost", fleet.fixed_cost[row]),
            **limit("tw_late", fleet.shift[row]),
        )
        for row, depot in bases
    ]
    distance, time = (
        np.rint(scale * measure(0, every, every)).astype(np.int64)
        for measure in (instance.distance, instance.time)
    )
    points = np.zeros((len(time), 2)) if instance.coordinates is None else instance.coordinates
    places = [pyvrp.Location(x, y) for x, y in np.nan_to_num(points)]
    homes = [pyvrp.Depot(depot) for depot in range(depots)]
    return pyvrp.ProblemData(places, clients, homes, vehicles, [distance], [time])
