"""A two-echelon plan as the genetic algorithm holds it, improves it and scores it."""

import copy
from dataclasses import dataclass, fields, replace

import numpy as np

from emlrp.families.echelons.data import Tour
from emlrp.families.echelons.tours import SLACK
from emlrp.families.echelons.upper import StationNeeds, Tours, Upper
from emlrp.instance.parts import Floats, Ints
from emlrp.solvers.ga.annealer import AnnealParams
from emlrp.solvers.ga.context import SearchContext
from emlrp.solvers.ga.individual import Individual

HOT = 0.5, 0.02  # a run's first and last temperature
_BINDING = {"pressure": 1e4}  # prices so high that no station ships more than its supply


@dataclass(eq=False)
class TwoEchelonSolution(Individual):
    """Local routes, with the upper tours that supply their stations."""

    tours: Tours = ()
    room: Floats | None = None  # what each station may ship in the next run
    steered: bool = False  # `room` was chosen to move load between stations

    @classmethod
    def of(cls, local: Individual, tours: Tours, room: Floats | None) -> "TwoEchelonSolution":
        return cls(
            **{f.name: getattr(local, f.name) for f in fields(Individual)}, tours=tours, room=room
        )

    @property
    def feasible(self) -> bool:
        return not any(self.fitness.values[:3])

    def trips(self) -> list[slice]:
        starts = np.flatnonzero(np.diff(self.visits["trip"], prepend=-1)).tolist()
        return [slice(*span) for span in zip(starts, [*starts[1:], len(self.visits)])]

    def local_tours(self) -> list[Tour]:
        trips = (self.visits[rows] for rows in self.trips())
        return [
            Tour(int(t["kind"][0]), int(t["depot"][0]), tuple(t["site"].tolist())) for t in trips
        ]


class Evaluator:
    """Anneals and scores plans. Upper tours enter as each station's capacity and start time."""

    def __init__(self, upper: Upper, context: SearchContext) -> None:
        self.upper, self.context, self.data = upper, context, upper.data
        self.sites = len(context.problem.wanted)
        self.best: TwoEchelonSolution | None = None
        self.improved_at = 0  # iterations

    def load(self, solution: Individual) -> Floats:
        return self.needs(solution.visits["site"], solution.visits["depot"]).load

    def needs(self, sites: Ints, stations: Ints) -> StationNeeds:
        data, count = self.data, len(self.data.hub)
        load, priority = (
            np.bincount(stations, each[sites], count).astype(float)
            for each in (data.weight, data.local.sites.priority)
        )
        return StationNeeds(load, priority, np.full(count, np.inf))

    def rooms(self, tours: Tours, load: Floats, shares: Floats | float | None = 1.0) -> Floats:
        """Return what each station may ship. Under bilevel that is little more than its load."""
        room = self.upper.rooms(tours, load, None if shares is None else shares + 0 * load)
        spare = self.data.weight.max() * self.context.rng.random() if self.data.bilevel else np.inf
        return np.minimum(room, load + spare)

    def improve(
        self,
        initials: list[TwoEchelonSolution],
        iterations: float,
        heat: tuple[float, float],
        **settings: float,
    ) -> list[TwoEchelonSolution]:
        solutions, budget = (
            self._annealed(initials, iterations, heat, **settings),
            self.context.budget,
        )
        for n, solution in enumerate(solutions):
            if self.data.bilevel and self._is_best(solution):
                # Suboptimal follower routes can understate arrival time, so solve them again.
                solution = solutions[n] = self.reoptimise_follower(
                    solution, min(3 * iterations, budget.left() / 20)
                )
            if self._is_best(solution):
                self.best, self.improved_at = copy.deepcopy(solution), budget.spent
                budget.run.report(solution.fitness.objective)
        return solutions

    def reoptimise_follower(
        self, chosen: TwoEchelonSolution, iterations: float
    ) -> TwoEchelonSolution:
        """Return the leader's choice with the cheapest local routes found for its supplies."""
        budget, chosen.room = self.context.budget, self.load(chosen)
        if budget.ended():
            return chosen
        initials = [copy.deepcopy(chosen) for _ in range(budget.width)]
        answers = self._annealed(initials, iterations / budget.width, HOT)
        feasible = [chosen, *(solution for solution in answers if solution.feasible)]
        return min(feasible, key=lambda solution: round(float(solution.score["cost"]), 6))

    def _is_best(self, solution: TwoEchelonSolution) -> bool:
        return solution.feasible and (self.best is None or solution.fitness > self.best.fitness)

    def _annealed(
        self,
        initials: list[TwoEchelonSolution],
        iterations: float,
        heat: tuple[float, float],
        **settings: float,
    ) -> list[TwoEchelonSolution]:
        context, budget = self.context, self.context.budget
        runs = [
            context.params(
                p,
                iterations,
                heat,
                **context.steering.at_first(context.objective, p.opened),
                **(_BINDING if self.data.bilevel or p.steered else {}) | settings,
            )
            for p in initials
        ]
        started = budget.run.elapsed()
        improved = budget.map(
            self._improve,
            [(params, self.upper.ready(p.tours)) for params, p in zip(runs, initials)],
        )
        solutions = [self._scored(solution) for solution, _ in improved]
        budget.charge(sum(max(done, 1) for _, done in improved), budget.run.elapsed() - started)
        return solutions

    def _improve(self, task: tuple[AnnealParams, Floats]) -> tuple[TwoEchelonSolution, int]:
        (params, ready), problem = task, self.context.problem
        initial = params.initial
        assert isinstance(initial, TwoEchelonSolution) and initial.room is not None
        depots = problem.case.depots.copy()
        depots["capacity"] = initial.room * (1 if problem.rules.portions else SLACK)
        depots["load_time"] += ready
        best, done = self.context.annealer.run(replace(params, depots=depots))
        assert best.last is not None
        best.last = TwoEchelonSolution.of(best.last, initial.tours, initial.room)
        return TwoEchelonSolution.of(best, initial.tours, initial.room), done

    def _scored(self, solution: TwoEchelonSolution) -> TwoEchelonSolution:
        """Fit the upper tours to the routes' loads, and score the whole plan."""
        data, upper, goal, planned = self.data, self.upper, self.data.objective, solution.tours
        needs = self.needs(solution.visits["site"], solution.visits["depot"])
        load, priority = needs.load, needs.priority
        arrival, ready_by = self._timing(solution) if data.timed else (0.0, needs.ready_by)
        used = np.flatnonzero(priority).tolist()
        solution.tours, faults = upper.fitted(planned, used, replace(needs, ready_by=ready_by))
        faults += (ready_by < 0).sum() + (load > upper.capacity * SLACK).sum()
        arrival += float(priority @ upper.ready(solution.tours))
        handling = load @ data.transfer_cost
        cost = solution.score["cost"] + handling + upper.cost(solution.tours)
        broken, _, missing = solution.fitness.values[:3]
        totals = (float(f"{x:.10g}") for x in (goal.value(cost, arrival, 0), cost))
        penalised = solution.penalised.values
        solution.fitness.values = (broken + faults, 0, missing, 0, *totals)
        solution.penalised.values = solution.fitness.values
        if not goal.timed and not any(penalised[:3]):
            upper_cost = upper.cost(planned if broken or faults else solution.tours)
            value = penalised[-2] + goal.cost * (handling + upper_cost)
            feasible = not faults or (broken and not self._planning_faults(planned))
            solution.penalised.values = (0 if feasible else faults, 0, 0, 0, value, value)
        solution.opened = (priority > 0) | data.local.depots.locked_open
        return solution

    def _planning_faults(self, tours: Tours) -> bool:
        rooms = self.upper.rooms(tours, *[np.ones(len(self.data.hub))] * 2)
        return bool(rooms.sum() * SLACK < self.upper.total)

    def _timing(self, solution: TwoEchelonSolution) -> tuple[float, Floats]:
        """Return the total arrival without waiting for supplies, and each station's deadline.

        A bilevel follower drives a trip backwards where that is sooner and costs no more.
        """
        total, ready_by, order = (
            0.0,
            np.full(len(self.data.hub), np.inf),
            np.arange(len(solution.visits)),
        )
        ready = self.upper.ready(solution.tours)
        for rows, tour in zip(solution.trips(), solution.local_tours()):
            km, arrival, leeway = self._drive(tour)
            if self.data.bilevel:
                back = self._drive(tour._replace(stops=tour.stops[::-1]))
                if back[0] <= km * SLACK and back[1] < arrival and back[2] >= ready[tour.depot]:
                    (km, arrival, leeway), order[rows] = back, order[rows][::-1]
            total += arrival
            ready_by[tour.depot] = min(ready_by[tour.depot], leeway)
        solution.keep(order)
        return total, ready_by

    def _drive(self, tour: Tour) -> tuple[float, float, float]:
        case, (row, depot, _), sites = self.data.local, tour, np.array(tour.stops)
        places = np.concatenate([[depot], sites + len(case.depots), [depot]])
        steps = case.time(row, places[:-1], places[1:]) + np.append(
            0, case.sites.service_time[sites]
        )
        times = case.depots.load_time[depot] + np.minimum(steps, 1e15).cumsum()
        limits = np.append(case.sites.latest[sites], case.vehicles.shift[row]) * SLACK
        km = case.distance(row, places[:-1], places[1:]).sum()
        return km, times[:-1] @ case.sites.priority[sites], (limits - times).min()
