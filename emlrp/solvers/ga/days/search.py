"""An evolution strategy over policies. Each is judged by the checked plan that its pass gives."""

from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

import highspy
import numpy as np

from emlrp.checker import DailyVerdict, Verdict, check
from emlrp.instance.parts import Bools, Floats, Ints
from emlrp.model import Model
from emlrp.plan import Plan
from emlrp.program.builder import Builder
from emlrp.program.highs import quiet_highs, relaxation
from emlrp.solvers.ga.budget import DEFAULT_SECONDS, IterationBudget
from emlrp.solvers.ga.days.aggregate import Aggregate, AggregatePlan
from emlrp.solvers.ga.days.operation import Operation
from emlrp.solvers.ga.days.policy import NO_OVERRUN, Policy, mutated
from emlrp.solvers.ga.days.quantities import can_reallocate, reallocated
from emlrp.solvers.ga.days.state import Trip, Vehicle
from emlrp.solvers.ga.days.sweep import Effort, sweep
from emlrp.solvers.protocol import ModelOutcome
from emlrp.solvers.run import Run, StoppedBy, share_of
from emlrp.solvers.vetting import ranks_before

_ROUNDS = 14  # that a large case's budget is planned for
_FIRST_ROUNDS = 2  # in which a large case compares policies from nothing
_WIDTH = 2  # passes in a round, if the run is not limited by the clock
_HOT, _WARM = (0.8, 0.03), (0.15, 0.015)
_LP_SHARE = 0.15  # of the time that is left, for one aggregate plan
_REALLOCATION_SHARE = 0.06  # of the time limit
_REALLOCATION_SECONDS = 0.2  # the least that it gets, since the last pass may run over


class Candidate(NamedTuple):
    policy: Policy
    verdict: Verdict
    left_out_loss: float  # see `Operation.left_out_loss`

    @property
    def lack(self) -> float:
        """0 for a valid plan, the need unmet if only `shortfall` forbids it, or else infinity."""
        if any(violation.rule != "shortfall" for violation in self.verdict.violations):
            return np.inf
        return 0.0 if self.verdict.ok else float(self.verdict.ledger.unmet.sum())

    def beats(self, other: "Candidate") -> bool:
        if self.lack != other.lack:
            return self.lack < other.lack
        if self.left_out_loss != other.left_out_loss:
            mine, theirs = (
                each.verdict.standing._replace(
                    shortage=each.verdict.standing.shortage + each.left_out_loss
                )
                for each in (self, other)
            )
            return mine.precedes(theirs)
        return self.lack < np.inf and ranks_before(self.verdict, other.verdict)


def search(model: Model, run: Run, start: Plan | None) -> ModelOutcome:
    """Search a model with several days."""
    operation = Operation(model)
    size = model.sites_in_need * operation.horizon.days
    patience = min(1_200_000, 15_000 + 300 * size * model.sites_in_need)
    reallocates = can_reallocate(operation)
    passes = share_of(run, 1 - _REALLOCATION_SHARE * reallocates)
    with closing(IterationBudget(passes, patience, size)) as budget:
        budget.width = budget.width if budget.by_clock else _WIDTH
        budget.minimum *= operation.small
        searching = _Search(operation, budget)
        stopped_by = searching.evolve(start)
    if reallocates:
        searching.reallocate(run.at_least(_REALLOCATION_SECONDS))
    best, stats = searching.best, {"iterations": budget.spent, "passes": searching.passes}
    if best is None or best.lack:
        note = "The search found no plan that keeps every rule, but did not prove that none exists."
        return ModelOutcome(status="unknown", stopped_by=stopped_by, stats=stats, notes=(note,))
    verdict = best.verdict
    if start is not None and ranks_before(given := check(model, start), verdict):
        verdict = given
    return ModelOutcome(
        status="feasible", stopped_by=stopped_by, objective=verdict.objective, plan=verdict.plan,
        stats=stats,
    )  # fmt: skip


class _Search:
    def __init__(self, operation: Operation, budget: IterationBudget) -> None:
        self.operation, self.budget, self.run = operation, budget, budget.run
        self.rng = np.random.default_rng(self.run.seed)
        self.aggregate = Aggregate(operation)
        self.sites = max(operation.model.sites_in_need, 1)
        self.small = operation.small
        self.guides: dict[bytes, AggregatePlan] = {}
        self.best: Candidate | None = None
        self.passes = self.improved_at = 0

    def evolve(self, start: Plan | None) -> StoppedBy:
        """Search until the budget ends, or a small case has long stopped improving."""
        budget, model, first = self.budget, self.operation.model, self._first_policies()
        if not first:
            return "finished"
        if start is not None:
            opened = np.isin(model.instance.depots.ids, start.open)
            given = Policy.default(self.operation, opened, 0 * first[0].homes)
            self._record(self._judged(given, start))
        waiting, current, rounds = list(first), self.best, 0
        while not rounds or not (reason := budget.ended() or self._stalled()):
            tasks: list[tuple[Policy, Verdict | None, Effort]] = []
            for _ in range(budget.width):
                if waiting and (self.small or rounds < _FIRST_ROUNDS):
                    tasks.append((waiting.pop(0), None, self._effort(rounds, _HOT)))
                else:
                    tasks.append(self._offspring(current or self.best, first, rounds, not tasks))
            began = self.run.elapsed()
            found = budget.map(lambda task: self._pass(*task), tasks)
            days = self.operation.horizon.days
            budget.charge(
                sum(task[2].iterations * days for task in tasks), self.run.elapsed() - began
            )
            self.passes, rounds = self.passes + len(found), rounds + 1
            for candidate in filter(None, found):
                self._record(candidate)
                # A small case sometimes walks on from a worse plan, to leave a local optimum.
                walks = self.small and candidate.lack < np.inf and self.rng.random() < 0.1
                current = (
                    candidate if walks or not (current and current.beats(candidate)) else current
                )
            current = self.best if self.rng.random() < 0.1 else current
        if self.best is None or self.best.lack == np.inf:
            ids = model.instance.depots.ids
            kept = (
                model.instance.depots.locked_open | first[0].opened & self.operation.rows.kept_open
            )
            empty = Plan(tuple(ids[depot] for depot in np.flatnonzero(kept)), ())
            self._record(self._judged(first[0], empty))
        return reason

    def reallocate(self, run: Run) -> None:
        """Give the best plan's stops the best quantities, if it leaves any need unmet."""
        for relaxed in (True, False)[not self.operation.horizon.coverable.any() :]:
            best = self.best
            if best and best.lack < np.inf and isinstance(verdict := best.verdict, DailyVerdict):
                short = verdict.ledger.trips and verdict.ledger.unmet.any() and not run.must_stop()
                if short and (plan := reallocated(self.operation, verdict, run, relaxed)):
                    self._record(self._judged(best.policy, plan))

    def _judged(self, policy: Policy, plan: Plan) -> Candidate:
        verdict = check(self.operation.model, plan)
        return Candidate(policy, verdict, float(self.operation.left_out_loss @ verdict.left_out))

    def _record(self, candidate: Candidate) -> None:
        if self.best is None or candidate.beats(self.best):
            self.best, self.improved_at = candidate, self.passes
            if not candidate.lack:
                self.run.report(candidate.verdict.objective)

    def _stalled(self) -> StoppedBy | None:
        size, idle = self.sites * self.operation.horizon.days, self.passes - self.improved_at
        if self.run.iterations is not None:
            return None
        if self.budget.open_ended and not self.budget.left() and idle > _ROUNDS:
            return "no_improvement"
        return "no_improvement" if idle > 60 * size else None

    def _effort(self, rounds: int, heat: tuple[float, float]) -> Effort:
        """Early rounds, which compare policies from nothing, get fewer iterations."""
        budget, days = self.budget, self.operation.horizon.days
        each = budget.left() / (budget.width * days * max(_ROUNDS - rounds, 1.3))
        each *= 0.2 if budget.by_clock and not rounds else 0.5 if rounds < _FIRST_ROUNDS else 1
        most = 100 + 10 * self.sites**2 if self.small else 600 * self.sites
        least = most if self.small else min(5 * self.sites, budget.left() // days + 1)
        iterations = int(np.clip(each, least, most))
        return Effort(iterations, heat, int(self.rng.integers(2**63)), budget.stop)

    def _offspring(
        self, parent: Candidate | None, first: list[Policy], rounds: int, steady: bool
    ) -> tuple[Policy, Verdict | None, Effort]:
        """In a large case, the `steady` pass of each round keeps its parent's policy."""
        rng = self.rng
        fresh = parent is None or (self.small and rng.random() < 0.15)
        policy = first[rng.integers(len(first))] if parent is None or fresh else parent.policy
        for _ in range(rng.geometric(0.45) if self.small else rng.integers(1, 3) * (not steady)):
            policy = mutated(policy, self.operation, rng, self.small)
        earlier = None if parent is None or fresh else parent.verdict
        return policy, earlier, self._effort(rounds, _HOT if self.small else _WARM)

    def _pass(self, policy: Policy, earlier: Verdict | None, effort: Effort) -> Candidate | None:
        def abandon() -> bool:
            return bool(effort.stop[0]) and self.best is not None

        guide = self._guide(policy.opened, policy.homes)
        state = sweep(self.operation, policy, guide, _trips(earlier), effort, abandon)
        if state is None:
            return None
        untrimmed = state.plan()
        if state.trim_transfers():
            trimmed = self._judged(policy, state.plan())
            if trimmed.lack < np.inf:
                return trimmed
        return self._judged(policy, untrimmed)

    def _guide(self, opened: Bools, homes: Ints | None) -> AggregatePlan:
        key = opened.tobytes() + (b"" if homes is None else homes.tobytes())
        if key not in self.guides:
            seconds = DEFAULT_SECONDS if self.budget.open_ended else self.run.remaining()
            self.guides[key] = self.aggregate.solve(opened, homes, max(_LP_SHARE * seconds, 0.5))
        return self.guides[key]

    def _first_policies(self) -> list[Policy]:
        """Round the aggregate plan's depots and vehicles in several ways."""
        operation, depots = self.operation, self.operation.case.depots
        free = self._guide(~depots.locked_closed, None)
        used = free.loads.any(axis=(0, 2))
        use = np.where(used, np.maximum(free.opened, 0.01), 0)
        sets = [
            self._depot_set(w) for w in (use - 0.005, use - 0.4 * (use < use.max()), use + 0.01)
        ]
        policies: list[Policy] = []
        for opened in {each.tobytes(): each for each in sets if each is not None}.values():
            same = (opened >= used).all() or len(policies)
            vehicles = (free if same else self._guide(opened, None)).vehicles * opened
            policies.append(Policy.default(operation, opened, self._homes(vehicles)))
        if not policies:
            return []
        base, last = policies[0], policies[-1]
        direct = replace(last, homes=0 * last.homes).with_every_day(transfer=0)
        return [
            base,
            base.with_every_day(overrun=0.3),
            *policies[1:2],
            direct,
            *policies[2:],
            base.with_every_day(overrun=NO_OVERRUN, ahead=0, trust=1),
            direct.with_every_day(saving=0, overrun=0.5, early=True),
            direct.with_every_day(saving=0, overrun=NO_OVERRUN, pace=0.6),
        ]

    def _depot_set(self, worth: Floats) -> Bools | None:
        """The depots of greatest total worth that keep the limits on opening, if any do."""
        rows, depots, build = self.operation.rows, self.operation.case.depots, Builder()
        chosen = build.variables("open", len(worth), depots.locked_open, ~depots.locked_closed)
        build.between("limits", rows.lower, chosen.mix(rows.on_open), rows.upper)
        lp, highs = relaxation(build.build(chosen.sum(-worth))), quiet_highs()
        lp.integrality_ = [highspy.HighsVarType.kInteger] * len(worth)
        highs.passModel(lp)
        highs.run()
        solved = highs.getModelStatus() == highspy.HighsModelStatus.kOptimal
        return np.array(highs.getSolution().col_value) > 0.5 if solved else None

    def _homes(self, vehicles: Floats) -> Ints:
        """Round each row's vehicles up, or if they are too few, by largest remainders."""
        homes = np.ceil(vehicles - 1e-6).astype(np.int64)
        for row, count in enumerate(self.operation.case.vehicles.count):
            while homes[row].sum() > count:
                homes[row, np.where(homes[row] > 0, homes[row] - vehicles[row], -1).argmax()] -= 1
            homes[row] *= count < np.inf
        return homes


def _trips(verdict: Verdict | None) -> list[Trip] | None:
    if not isinstance(verdict, DailyVerdict):
        return None
    ledger = verdict.ledger
    vehicles = {
        name: Vehicle(name, own[0].row, own[0].depot) for name, own in ledger.vehicles.items()
    }
    return [
        Trip(
            vehicles[trip.vehicle], trip.day, trip.depot, trip.departure, trip.places[1:-1],
            np.array([call.quantities for call in trip.calls]), trip.places[-1],
            [call.day for call in trip.calls],
        )
        for trip in ledger.dated_trips
    ]  # fmt: skip
