"""How a program solver solves a case with several days.

A relaxation pools the trips of each day, and bounds every goal. An exact program then gives its
routes to vehicles. A plan is optimal if the checker finds that it reaches those bounds.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from emlrp.errors import Refused
from emlrp.instance.parts import Floats
from emlrp.model.days.program import DailyProgram, unstated
from emlrp.model.days.routes import DatedRoute, RowRoutes
from emlrp.model.days.vehicles import Pool
from emlrp.model.formulation import too_large
from emlrp.model.scope import Scope, TooLarge
from emlrp.plan import Standing
from emlrp.solvers.mip_driver import conflicts
from emlrp.solvers.mip_driver.incumbent import Incumbent
from emlrp.solvers.mip_driver.stages import Stages, lexicographic_minimise
from emlrp.solvers.protocol import ProgramSolver
from emlrp.solvers.refusals import refuse_unsupported
from emlrp.solvers.run import Run, share_of
from emlrp.solvers.scenarios import without_idle_depots
from emlrp.wording import listed

_MOST_PLACES, _MOST_STOPS = 40, 300  # the second is places x days
# The most vehicles of a row, and trips of a day, that each of two relaxations tells apart.
_FEW, _MANY = (2, 2), (6, 12)
_TOO_LARGE = "the case is too large to formulate"
_UNREACHED = "no plan was found that reaches the bound of a relaxation"


def solve_days(solver: ProgramSolver, found: Incumbent, run: Run) -> None:
    """Improve and try to prove the incumbent of a model with several days.

    Raises:
        Refused: if the program lacks a rule, or the case is too large and there is no start.
    """
    model, case = found.model, found.model.instance
    assert case.horizon is not None
    if rules := unstated(model):
        raise Refused(f"Over several days, a 0-1 program cannot take {listed(rules)}. Try ga.")
    try:
        scope, places = Scope(model), len(case.depots) + len(case.sites)
        scope.spend(max(places / _MOST_PLACES, places * case.horizon.days / _MOST_STOPS), 1)
        listing = replace(scope, must_stop=share_of(run, 0.3).must_stop)
        rows = [RowRoutes(listing, row) for row in np.flatnonzero(case.bases.any(axis=1)).tolist()]
        _Steps(solver, found, run, scope, rows).take()
    except TooLarge:
        if not (found.plan or run.must_stop()):
            raise too_large(model) from None
        found.doubt = found.doubt or (None if run.must_stop() else _TOO_LARGE)
    found.stopped_by = run.must_stop() or found.stopped_by


class _Steps:
    def __init__(
        self, solver: ProgramSolver, found: Incumbent, run: Run, scope: Scope, rows: list[RowRoutes]
    ) -> None:
        self.solver, self.found, self.run, self.scope = solver, found, run, scope
        self.caveat = next((row.caveat for row in rows if row.caveat), None)
        # Each row's routes, apart by depot unless a vehicle can load at several.
        self.fleets = [
            (row, routes)
            for row in rows
            for depot in ([None] if row.roams else row.origins)
            if (routes := [route for route in row.routes if depot in (None, route.depot)])
        ]
        self.floors: dict[str, float] = {}  # the goals that the last relaxation proved
        self.bound: float | None = None  # on the objective, for plans that reach the other floors

    def take(self) -> None:
        tried = None
        try:
            for limits in (_FEW, _MANY):
                pools = list(self._pools(*limits))
                shape = [(pool.size, pool.slots) for pool in pools]
                is_new = shape != tried or len(self.scope.instance.items) > 1
                if not is_new or not self._relax_and_assign(pools, first=tried is None):
                    break
                tried = shape
        except TooLarge:
            self.found.doubt = self.found.doubt or _TOO_LARGE
        if not (self.found.plan or self.found.conflict or self.run.must_stop()):
            self._solve_exactly(list(self._direct_trips()), 1)

    def _relax_and_assign(self, pools: list[Pool], first: bool) -> bool:
        """Solve a relaxation, and seek a plan as good. Return whether a tighter one may help."""
        found, relaxed = self.found, DailyProgram(self.scope, pools, False, not first)
        stages = self._minimise(relaxed, share_of(self.run, 0.6), "bound")
        found.doubt = self.caveat or (_UNREACHED if stages.stopped_by == "finished" else None)
        if stages.infeasible and not (self.caveat or found.plan):
            found.conflict = conflicts.explain(self.solver, relaxed.program, self.run)
        if (values := stages.values) is None:
            return False
        if len(stages.proved) >= len(self.floors):
            self.floors = {
                name: float(relaxed.goals[name].value(values)[0]) for name in stages.proved
            }
            self.bound = stages.bound
        for any_route in (False, True) if first else (False,):
            if self._reaches_floors() or self.run.must_stop():
                return False
            self._solve_exactly(list(self._vehicles(relaxed, values, any_route)), 0.7)
        finished = stages.stopped_by == "finished"
        return not (self._reaches_floors() or self.caveat or self.run.must_stop()) and finished

    def _solve_exactly(self, vehicles: list[Pool], share: float) -> None:
        exact = DailyProgram(self.scope, vehicles, exact=True)
        values = self._minimise(exact, share_of(self.run, share), "minimise").values
        if values is not None:
            self.found.offer(without_idle_depots(self.found.model, exact.decode(values)).plan)

    def _direct_trips(self) -> Iterator[Pool]:
        """Yield a few single vehicles that make one stop on each trip."""
        for row, routes in self.fleets:
            count = min(self.scope.instance.vehicles.count[row.row], _FEW[0])
            if direct := [route for route in routes if route.exact and len(route.stops) == 1]:
                slots = min(_most_trips(row, direct), len(self.scope.sites))
                yield from [Pool(row, direct, 1, max(int(slots), 1))] * int(count)

    def _minimise(self, daily: DailyProgram, run: Run, task: str) -> Stages:
        refuse_unsupported(self.solver, daily.program)
        floors, found = list(self.floors.values()), self.found
        stages = lexicographic_minimise(
            self.solver, daily.program, daily.goals, run, None, None, floors, task, found.least
        )
        found.notes += stages.notes
        found.stats = {"formulation": "days", **stages.stats}
        if stages.stopped_by != "finished":
            found.stopped_by = stages.stopped_by
        return stages

    def _reaches_floors(self) -> bool:
        """Record what the floors prove of the best plan. Return whether the steps can stop."""
        found, floors = self.found, self.floors
        if found.verdict is None or self.bound is None:
            return False
        names, own = ("below_min_share", "shortage", "fair shares"), found.verdict.standing
        below, shortage, unfairness = (floors.get(name, mine) for name, mine in zip(names, own))
        least = Standing(below, shortage, unfairness, 0.0, 0.0)
        if not least.ties(own.before_objective):
            return self.caveat is not None and not least.precedes(own.before_objective)
        if self.caveat:
            return found.attains(self.bound)
        found.raise_bound(self.bound)
        return found.settled

    def _pools(self, most_vehicles: int, most_slots: int) -> Iterator[Pool]:
        """Yield the pools of a relaxation. Vehicles and trips are told apart where they are few."""
        for row, routes in self.fleets:
            count, slots = self.scope.instance.vehicles.count[row.row], _most_trips(row, routes)
            if count > most_vehicles:
                yield Pool(row, routes, count, int(slots == 1))
            else:
                yield from [Pool(row, routes, 1, int(slots) if slots <= most_slots else 0)] * int(
                    count
                )

    def _vehicles(self, relaxed: DailyProgram, values: Floats, any_route: bool) -> Iterator[Pool]:
        """Yield enough single vehicles for the trips of a relaxation's solution.

        They have its routes alone or, with `any_route`, every exact route and room for more trips.
        """
        for row, routes in self.fleets:
            made: Counter[DatedRoute] = Counter()
            vehicles, each = 0, 1
            for own in (own for own in relaxed.vehicles if own.pool.routes is routes):
                trips = own.trips.value(values).round().astype(int)
                for choice in np.flatnonzero(trips):
                    made[own.routes[choice]] += trips[choice]
                days = np.arange(own.days)[:, None]
                under_way = ((own.of("day") <= days) & (days <= own.of("back_day"))) @ trips
                working = np.minimum(own.works.value(values).round(), under_way)
                vehicles += trips.sum() if row.roams and own.pool.size > 1 else working.max()
                each = max(
                    each, np.ceil(under_way / np.maximum(working, 1)).max() + (working.max() > 1)
                )
            count = min(vehicles + any_route, self.scope.instance.vehicles.count[row.row])
            if chosen := [route for route in (routes if any_route else made) if route.exact]:
                slots = min(each + any_route, _most_trips(row, chosen))
                yield from [Pool(row, chosen, 1, int(slots))] * int(count)


def _most_trips(row: RowRoutes, routes: list[DatedRoute]) -> float:
    """Return the most trips that one vehicle can begin and end on one day, and at least 1."""
    fleet = row.case.vehicles
    shortest = min((r.minutes for r in routes if r.day == r.back_day), default=math.inf)
    minutes = min(row.clock.length.max(), fleet.duty[row.row]) * (1 + 1e-9)
    return float(max(min(fleet.trips[row.row], minutes // shortest if shortest else math.inf), 1))
