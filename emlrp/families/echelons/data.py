"""A case split into its two echelons, and a two-echelon plan."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from emlrp.families.rules import refuse_rules
from emlrp.instance import Instance
from emlrp.instance.parts import Bools, Floats, Vehicles
from emlrp.instance.problems import Problems
from emlrp.objective import Objective
from emlrp.plan import Plan, Route, Stop
from emlrp.wording import plain


@dataclass(frozen=True, eq=False)
class EchelonData:
    """What the case and the model's options say about the two echelons."""

    instance: Instance
    hub: Bools  # by depot
    upper: Bools  # by vehicle row
    transfer_time: Floats  # by depot, as is the next
    transfer_cost: Floats
    objective: Objective  # the leader's, in the bilevel form
    bilevel: bool
    left_out: Bools | None = None  # sites in reach that a scenario's plan does not serve

    def in_scenario(self, scenario: int) -> "EchelonData":
        """Return the case in one scenario. A depot that has failed has no capacity."""
        case = self.instance.in_scenarios[scenario]
        depots = replace(case.depots, stock=self.instance.depots.stock)
        return replace(self, instance=replace(case, depots=depots))

    def with_stations(self, opened: Bools, closed: Bools) -> "EchelonData":
        """Return the case with stations locked open and closed.

        An open station that cannot be supplied is closed, but counts against the limits.
        """
        case, idle = self.instance, opened & ~self.supplied
        locked_closed = case.depots.locked_closed | closed | idle
        depots = replace(case.depots, locked_open=opened & ~idle, locked_closed=locked_closed)
        settings = replace(
            case.settings,
            max_depots=case.settings.max_depots - int(idle.sum()),
            budget=max(0.0, case.settings.budget - float(depots.open_cost @ idle)),
        )
        return replace(self, instance=replace(case, depots=depots, settings=settings))

    def serving(self, routes: Iterable[Route]) -> "EchelonData":
        """Return the case without the sites that these local routes do not visit."""
        visited = {stop.site for route in routes for stop in route.stops}
        return replace(self, left_out=np.array([s not in visited for s in self.instance.sites.ids]))

    @cached_property
    def bases(self) -> list[tuple[int, int]]:
        """The upper vehicle rows, each with a hub that it may leave."""
        working = self.hub & (self.instance.depots.capacity > 0)
        pairs = np.argwhere(self.instance.bases & self.upper[:, None] & working)
        return [(row, hub) for row, hub in pairs.tolist()]

    @cached_property
    def supplied(self) -> Bools:
        """The stations that an upper vehicle can reach and return from."""
        found, depots = np.zeros(len(self.hub), bool), slice(len(self.hub))
        for row, hub in self.bases:
            found |= np.isfinite(
                self.instance.time(row, hub, depots) + self.instance.time(row, depots, hub)
            )
        table = self.instance.depots
        return found & ~self.hub & ~table.locked_closed & (table.capacity > 0)

    @cached_property
    def cut_off(self) -> Bools:
        """The sites in need that no local vehicle can serve from a `supplied` station."""
        case, found = self.instance, np.zeros(len(self.instance.sites), bool)
        depots, sites = slice(len(self.hub)), slice(len(self.hub), None)
        for row in np.flatnonzero(~self.upper).tolist():
            way = np.isfinite(case.time(row, depots, sites) + case.time(row, sites, depots).T)
            found |= way[self.supplied & case.bases[row]].any(axis=0) & case.sites.admits[:, row]
        return ~found & case.sites.demand.any(axis=1)

    @cached_property
    def local(self) -> Instance:
        """The lower echelon as a location-routing case, with all goods at the stations at once."""
        case, rows = self.instance, np.flatnonzero(~self.upper)
        columns = {f.name: getattr(case.vehicles, f.name) for f in fields(Vehicles)}
        columns = {
            name: tuple(cells[r] for r in rows) if isinstance(cells, tuple) else cells[rows]
            for name, cells in columns.items()
        }
        used, columns["network"] = np.unique(columns["network"], return_inverse=True)
        columns["trips"] = np.minimum(columns["trips"], 1)
        unserved = self.cut_off if self.left_out is None else self.cut_off | self.left_out
        demand = case.sites.demand * ~(unserved & case.settings.shortfall)[:, None]
        depots = case.depots
        return replace(
            case,
            depots=replace(
                depots,
                locked_open=depots.locked_open & ~self.hub,
                locked_closed=depots.locked_closed | self.hub,
            ),
            sites=replace(case.sites, demand=demand, admits=case.sites.admits[:, rows]),
            vehicles=Vehicles(**columns),
            networks=tuple(case.networks[n] for n in used),
            settings=replace(case.settings, split_deliveries=False, shortfall=False),
            tables={},
        )

    @cached_property
    def weight(self) -> Floats:
        """The weight that each site is to get."""
        return self.local.sites.demand @ self.local.items.weight

    @cached_property
    def urgency(self) -> Floats:
        """By site: the weight of its need times its priority, which is lost if it is not served."""
        case = self.instance
        weight = np.where(case.items.weight > 0, case.items.weight, 1e-3 * case.items.weight.max())
        return case.sites.demand @ weight * case.sites.priority

    @cached_property
    def timed(self) -> bool:
        """Whether the time at which goods reach a station affects a rule or the objective."""
        limits = np.concatenate([self.local.sites.latest, self.instance.vehicles.shift])
        return self.objective.timed or bool(np.isfinite(limits).any())


def echelon_data(
    case: Instance, planned: Instance, objective: Objective, bilevel: bool
) -> EchelonData:
    """Split a case into its echelons. `planned` has the demands that the attitude gives.

    Raises:
        InputError: The column `echelon` does not mark both echelons consistently.
        Refused: The case has a rule that the model lacks.
    """
    depots, fleet, problems = case.tables["depots"], case.tables["vehicles"], Problems()
    hub, upper = depots["echelon"] == "upper", fleet["echelon"] == "upper"
    for rows, marked in ((depots, hub), (fleet, upper)):
        if marked.all() or not marked.any():
            problems.add(
                f"{rows.origin.source}: the column echelon must mark some rows upper, not all"
            )
    home = case.vehicles.depot
    problems.cells(
        fleet.origin, "depot", (home >= 0) & (hub[home] != upper), "is of the other echelon"
    )
    problems.raise_any()
    settings = case.tables["settings"]
    refuse_rules(
        "two-echelon",
        {
            "a hub's open_cost": case.depots.open_cost[hub],
            "several trips for one vehicle": fleet.given("trips") & (fleet["trips"] > 1),
            "split_deliveries": settings.given("split_deliveries") & settings["split_deliveries"],
            "an upper vehicle's volume": np.isfinite(case.vehicles.volume[upper]),
            "an upper vehicle's items": ~case.vehicles.carries[upper],
        },
    )
    return EchelonData(
        planned, hub, upper, depots["transfer_time"], depots["transfer_cost"], objective, bilevel
    )


@dataclass(frozen=True, kw_only=True)
class EchelonPlan(Plan):
    """`open` lists the stations, and `routes` are the local trips."""

    supply: tuple[Route, ...]  # each leaves a hub, and its stops are at stations


@dataclass(frozen=True)
class EchelonScenarioPlan:
    """The stations that are opened beforehand, and the trips of each scenario by its id."""

    open: tuple[str, ...]
    scenarios: Mapping[str, EchelonPlan]


class Tour(NamedTuple):
    """One trip by table rows: an upper one calls at depots, and a local one at sites."""

    row: int
    depot: int
    stops: tuple[int, ...]


def plan_of(data: EchelonData, upper: Iterable[Tour], local: Sequence[Tour]) -> EchelonPlan:
    """Return the plan in which each station is sent what its local tours deliver.

    The vehicle rows of local tours are those of `data.local`.
    """
    depots, demand = data.instance.depots, data.local.sites.demand
    sent = np.zeros(depots.stock.shape)
    for tour in local:
        sent[tour.depot] += demand[list(tour.stops)].sum(axis=0)
    opened = np.flatnonzero(sent.any(axis=1) | data.local.depots.locked_open)
    return EchelonPlan(
        open=tuple(depots.ids[depot] for depot in opened),
        routes=_routes(data.local, local, data.instance.sites.ids, demand),
        supply=_routes(data.instance, upper, depots.ids, sent),
    )


def _routes(
    instance: Instance, tours: Iterable[Tour], ids: Sequence[str], goods: Floats
) -> tuple[Route, ...]:
    numbers: Counter[int] = Counter()
    routes = []
    for row, depot, stops in sorted(tours):
        numbers[row] += 1
        calls = tuple(
            Stop(ids[stop], {k: plain(q) for k, q in zip(instance.items.ids, goods[stop]) if q})
            for stop in stops
        )
        routes.append(
            Route(instance.vehicles.name(row, numbers[row]), instance.depots.ids[depot], calls)
        )
    return tuple(routes)
