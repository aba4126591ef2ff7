"""A two-echelon plan as the genetic algorithm holds it, improves it and scores it."""

import copy
from dataclasses import dataclass, fields, replace

import numpy as np

from emlrp.families.echelons.data import Tour
from emlrp.families.echelons.tours import SLACK
from emlrp.families.echelons.upper import Needs, Tours, Upper
from emlrp.instance.parts import Floats, Ints
from emlrp.solvers.ga.annealer import AnnealParams
from emlrp.solvers.ga.context import SearchContext
from emlrp.solvers.ga.individual import Individual

HOT = 0.5, 0.02  # a run's first and last temperature
_BINDING = {"pressure": 1e4}  # prices so high that no station ships more than its supply


@dataclass(eq=False)
class Chain(Individual):
    tours: Tours = ()
    room: Floats | None = None  # what each station may ship in the next run
    steered: bool = False  # `room` was chosen to move load between stations

    @classmethod
    def of(cls, local: Individual, tours: Tours, room: Floats | None) -> "Chain":
        return cls(
            **{f.name: getattr(local, f.name) for f in fields(Individual)}, tours=tours, room=room
        )

    @property
    def sound(self) -> bool:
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
    """The routing search sees the upper echelon as each station's capacity and starting time."""

    def __init__(self, upper: Upper, context: SearchContext) -> None:
        self.upper, self.context, self.data = upper, context, upper.data
        self.sites = len(context.problem.wanted)
        self.best: Chain | None = None
        self.improved_at = 0  # iterations

    def load(self, chain: Individual) -> Floats:
        return self.needs(chain.visits["site"], chain.visits["depot"]).load

    def needs(self, sites: Ints, stations: Ints) -> Needs:
        data, count = self.data, len(self.data.hub)
        load, priority = (
            np.bincount(stations, each[sites], count).astype(float)
            for each in (data.weight, data.local.sites.priority)
        )
        return Needs(load, priority, np.full(count, np.inf))

    def rooms(self, tours: Tours, load: Floats, shares: Floats | float | None = 1.0) -> Floats:
        """A bilevel leader steers by supply, so it leaves the follower little to spare."""
        room = self.upper.rooms(tours, load, None if shares is None else shares + 0 * load)
        spare = self.data.weight.max() * self.context.rng.random() if self.data.bilevel else np.inf
        return np.minimum(room, load + spare)

    def improve(
        self, initials: list[Chain], iterations: float, heat: tuple[float, float], **settings: float
    ) -> list[Chain]:
        chains, budget = self._annealed(initials, iterations, heat, **settings), self.context.budget
        for n, chain in enumerate(chains):
            if self.data.bilevel and self._leads(chain):
                # Suboptimal follower routes can understate arrival time, so solve them again.
                chain = chains[n] = self.answered(chain, min(3 * iterations, budget.left() / 20))
            if self._leads(chain):
                self.best, self.improved_at = copy.deepcopy(chain), budget.spent
                budget.run.report(chain.fitness.objective)
        return chains

    def answered(self, chosen: Chain, iterations: float) -> Chain:
        """The leader's choice stands, with the cheapest routes that the follower finds for it."""
        budget, chosen.room = self.context.budget, self.load(chosen)
        if budget.ended():
            return chosen
        initials = [copy.deepcopy(chosen) for _ in range(budget.width)]
        answers = self._annealed(initials, iterations / budget.width, HOT)
        sound = [chosen, *(chain for chain in answers if chain.sound)]
        return min(sound, key=lambda chain: round(float(chain.score["cost"]), 6))

    def _leads(self, chain: Chain) -> bool:
        return chain.sound and (self.best is None or chain.fitness > self.best.fitness)

    def _annealed(
        self, initials: list[Chain], iterations: float, heat: tuple[float, float], **settings: float
    ) -> list[Chain]:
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
        chains = [self._scored(chain) for chain, _ in improved]
        budget.charge(sum(max(done, 1) for _, done in improved), budget.run.elapsed() - started)
        return chains

    def _improve(self, task: tuple[AnnealParams, Floats]) -> tuple[Chain, int]:
        (params, ready), problem = task, self.context.problem
        initial = params.initial
        assert isinstance(initial, Chain) and initial.room is not None
        depots = problem.case.depots.copy()
        depots["capacity"] = initial.room * (1 if problem.rules.portions else SLACK)
        depots["load_time"] += ready
        best, done = self.context.annealer.run(replace(params, depots=depots))
        assert best.last is not None
        best.last = Chain.of(best.last, initial.tours, initial.room)
        return Chain.of(best, initial.tours, initial.room), done

    def _scored(self, chain: Chain) -> Chain:
        """Fit the tours to the loads that the routes came to, and score the true total."""
        data, upper, goal, planned = self.data, self.upper, self.data.objective, chain.tours
        needs = self.needs(chain.visits["site"], chain.visits["depot"])
        load, priority = needs.load, needs.priority
        arrival, ready_by = self._timing(chain) if data.timed else (0.0, needs.ready_by)
        used = np.flatnonzero(priority).tolist()
        chain.tours, faults = upper.fitted(planned, used, replace(needs, ready_by=ready_by))
        faults += (ready_by < 0).sum() + (load > upper.capacity * SLACK).sum()
        arrival += float(priority @ upper.ready(chain.tours))
        handling = load @ data.transfer_cost
        cost = chain.score["cost"] + handling + upper.cost(chain.tours)
        broken, _, missing = chain.fitness.values[:3]
        totals = (float(f"{x:.10g}") for x in (goal.value(cost, arrival, 0), cost))
        hoped = chain.penalised.values
        chain.fitness.values = (broken + faults, 0, missing, 0, *totals)
        chain.penalised.values = chain.fitness.values
        if not goal.timed and not any(hoped[:3]):
            upper_cost = upper.cost(planned if broken or faults else chain.tours)
            value = hoped[-2] + goal.cost * (handling + upper_cost)
            sound = not faults or (broken and not self._planning_faults(planned))
            chain.penalised.values = (0 if sound else faults, 0, 0, 0, value, value)
        chain.opened = (priority > 0) | data.local.depots.locked_open
        return chain

    def _planning_faults(self, tours: Tours) -> bool:
        rooms = self.upper.rooms(tours, *[np.ones(len(self.data.hub))] * 2)
        return bool(rooms.sum() * SLACK < self.upper.total)

    def _timing(self, chain: Chain) -> tuple[float, Floats]:
        """The total arrival if all goods were at hand, and the latest that each station's may be.

        A bilevel follower drives a trip backwards where that is sooner and costs no more.
        """
        total, ready_by, order = (
            0.0,
            np.full(len(self.data.hub), np.inf),
            np.arange(len(chain.visits)),
        )
        ready = self.upper.ready(chain.tours)
        for rows, tour in zip(chain.trips(), chain.local_tours()):
            km, arrival, leeway = self._drive(tour)
            if self.data.bilevel:
                back = self._drive(tour._replace(stops=tour.stops[::-1]))
                if back[0] <= km * SLACK and back[1] < arrival and back[2] >= ready[tour.depot]:
                    (km, arrival, leeway), order[rows] = back, order[rows][::-1]
            total += arrival
            ready_by[tour.depot] = min(ready_by[tour.depot], leeway)
        chain.keep(order)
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
