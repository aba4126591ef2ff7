"""Improves one individual with the annealing kernel."""

from dataclasses import dataclass, replace

import numpy as np

from emlrp.objective import Objective
from emlrp.search.anneal import anneal
from emlrp.search.layout import NONE, Array, Task, Work
from emlrp.search.transfer import BEST, LAST
from emlrp.search.workspace import empty_plan
from emlrp.solvers.ga.individual import Individual
from emlrp.solvers.ga.problem import Problem

FROM_HOT = (1.0, 0.02)  # first and last temperatures that forget the starting routes
LENIENCY = 0.75  # the share of a lenient lesson after which overdrafts are only paid back
TIE_BREAK = 1e-5  # the weight of cost beside time


@dataclass(frozen=True, eq=False)
class Lesson:
    """One run of the kernel on one individual."""

    pupil: Individual
    iterations: int
    hot: float
    cold: float
    seed: int
    objective: Objective
    floor: Array
    goal: float = 0.0
    settle: bool = False  # under a time objective, hold the times and anneal the cost
    squeeze: float = 0.0
    lenient: bool = False  # let depots be overdrawn at first
    first_kind: int = NONE  # of vehicle, to favour for the sites that the pupil leaves short
    pressure: float = 1.0  # multiplies the first prices of faults
    timer: Array | None = None  # paces the cooling by the clock
    demand: Array | None = None  # for a region: that of its own sites


class Teacher:
    def __init__(self, problem: Problem, stop: Array) -> None:
        self.problem, self.stop = problem, stop
        kinds, wanted = problem.case.kinds, problem.wanted
        trips = problem.round_trips[wanted]
        self.trip_km = (
            float(np.mean(trips, where=np.isfinite(trips))) if np.isfinite(trips).any() else 1.0
        )
        self.trip_km = self.trip_km or 1.0
        self.trip_cost = float((kinds["rate"] * self.trip_km + kinds["fixed"]).mean()) or 1.0
        self.trip_minutes = float((60 / problem.instance.vehicles.speed).mean() * self.trip_km)

    def teach(self, lesson: Lesson) -> tuple[Individual, int]:
        """The best plan that the lesson finds, and the iterations that it took."""
        problem, pupil = self.problem, lesson.pupil
        task, prices = self._task(lesson)
        row_value = problem.rows.on_open @ pupil.opened
        work = empty_plan(problem.case, task, problem.stock, row_value, prices)
        done = anneal(problem.case, task, work)
        best, last = (self._read(lesson, work, which) for which in (BEST, LAST))
        if task.leniency and last.score["broken"] > best.score["broken"]:
            # Loading a plan takes back the overdrafts that were left, as by an early stop.
            repaired, _ = self.teach(replace(lesson, pupil=last, iterations=0, lenient=False))
            best = repaired if repaired.fitness > best.fitness else best
        best.last = last
        best.promise.values = best.fitness.values
        if not problem.case.relief and not work.broken and not best.score["missing"]:
            energy = min(last.score["energy"], best.score["energy"]) * lesson.objective.cost
            best.promise.values = (0, 0, 0, energy, energy)
        return best, done

    def _task(self, lesson: Lesson) -> tuple[Task, Array]:
        problem, pupil, objective = self.problem, lesson.pupil, lesson.objective
        aim = (float(objective.cost), float(objective.arrival), float(objective.latest))
        # The kernel steers in units of cost, so a trip weighs about the same under any objective.
        trip = aim[0] * self.trip_cost + (aim[1] + aim[2]) * self.trip_minutes
        steer = heat = (
            max(aim[0] * self.trip_cost / trip, TIE_BREAK),
            aim[1] * self.trip_cost / trip,
            aim[2] * self.trip_cost / trip,
        )
        if lesson.settle:
            steer, heat = (1.0, steer[1] / TIE_BREAK, steer[2] / TIE_BREAK), (1.0, 0.0, 0.0)
        prices, price_range = self._prices(lesson)
        demand = problem.demand if lesson.demand is None else lesson.demand
        seeds = pupil.changed
        if seeds is None or not len(seeds):
            seeds = problem.wanted if lesson.demand is None else np.flatnonzero(demand.any(axis=1))
        task = Task(
            visits=pupil.visits,
            amounts=pupil.amounts,
            opened=pupil.opened,
            fleet=problem.fleet if pupil.fleet is None else pupil.fleet,
            demand=demand,
            floor=lesson.floor,
            seeds=seeds.astype(np.int32),
            iterations=int(lesson.iterations),
            hot=float(lesson.hot),
            cold=float(lesson.cold),
            aim=aim,
            steer=steer,
            heat=heat,
            objective_price=self.trip_cost / trip / (TIE_BREAK if lesson.settle else 1),
            first_kind=lesson.first_kind,
            regional=lesson.demand is not None,
            km_price=float(
                problem.case.kinds["rate"].mean() * steer[0]
                + (1 - min(steer[0], 1)) * self.trip_cost / self.trip_km
            ),
            price_range=price_range,
            leniency=LENIENCY * (lesson.lenient and problem.may_overdraw),
            first_fine=self.trip_cost / problem.site_bulk,
            squeeze=float(lesson.squeeze),
            goal=float(lesson.goal),
            random=np.uint64(lesson.seed),
            timer=np.zeros(1) if lesson.timer is None else lesson.timer,
            stop=self.stop,
        )
        return task, prices

    def _prices(self, lesson: Lesson) -> tuple[Array, Array]:
        """The first price of each fault, and the range within which it adapts."""
        unit = self.trip_cost / self.problem.site_bulk
        if self.problem.case.relief:
            unit /= TIE_BREAK if lesson.settle else 1
            first = 30 * unit * np.array([1, 10 * self.problem.site_bulk]) * lesson.pressure
            return first, np.outer(first / lesson.pressure, [1e-4, 1e7]) * [[1, 1], [1, 1e3]]
        first = np.full(2, 0.3 * unit) if lesson.pupil.prices is None else lesson.pupil.prices
        return first * lesson.pressure, unit * np.array([[1e-3, 1e6], [1e-3, 1e6]])

    def _read(self, lesson: Lesson, work: Work, which: int) -> Individual:
        problem, score = self.problem, work.scores[which].copy()
        rows = np.s_[which, : score["visits"]]
        plan = Individual(
            lesson.pupil.opened,
            work.saved_visits[rows].copy(),
            work.saved_amounts[rows].copy(),
            prices=work.prices,
            score=score,
        )
        opening = problem.instance.depots.open_cost @ problem.paid_for(plan.opened, plan.visits)
        score["cost"] += opening
        score["energy"] += opening
        score["objective"] += opening * lesson.objective.cost
        # Rounding makes ties of totals that differ only by the order in which they were summed.
        grain = 10 * problem.case.crumb
        plan.fitness.values = (
            round(score["broken"], 9),
            round(score["missing"] / grain),
            round(score["fairness"], 9),
            float(f"{score['objective']:.9g}"),
            float(f"{score['cost']:.9g}"),
        )
        return plan
