"""How a program solver solves a model with scenarios.

The extensive form of whole deliveries comes first, as it often covers the case. Under `worst` and
`regret` it starts with one scenario and gains the one that fares worst, until none fares worse.
What that leaves unproved is settled by branching on the depots or, where stock is placed
beforehand, by the extensive form of any deliveries.

A scenario's own optimum under a node's locks bounds it in every plan below (Caroe and Schultz).
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from emlrp.checker import ScenarioVerdict, check
from emlrp.errors import Refused
from emlrp.instance.parts import Bools, Floats
from emlrp.instance.planning import holding_costs
from emlrp.model import Model
from emlrp.model.extensive import Extensive, formulate_all, scenario_scopes
from emlrp.model.formulation import too_large
from emlrp.model.scope import Scope, TooLarge
from emlrp.plan import FIGURES, OBJECTIVE, Plan, Response, Standing
from emlrp.solvers.best_first import BestFirst
from emlrp.solvers.mip_driver.incumbent import Incumbent
from emlrp.solvers.mip_driver.stages import Stages, lexicographic_minimise
from emlrp.solvers.protocol import ModelOutcome, ProgramSolver
from emlrp.solvers.refusals import refuse_unsupported
from emlrp.solvers.run import Progress, Run, share_of
from emlrp.solvers.scenarios import (
    Optimum,
    Recourse,
    ScenarioSolution,
    Solve,
    foreseen,
    is_regret,
    solve_scenario,
    unservable,
    with_optima,
    with_placed_stock,
    without_idle_depots,
)
from emlrp.uncertainty import Expected, Worst


@dataclass
class DepotBranching:
    recourse: Recourse
    optima: Floats  # scenario x figure; zero unless the attitude is regret
    offer: Callable[[Plan], None]
    incumbent: Callable[[], Standing | None]
    exact: bool = True  # every scenario's solution so far is proved
    conflict: str | None = None
    nodes: int = 0
    waiting: BestFirst[tuple[Bools, Bools]] = field(default_factory=BestFirst)

    def explore(self, run: Run) -> None:
        depots = self.recourse.model.instance.depots
        self.waiting = BestFirst(newest_first=True)
        self.waiting.add(Standing(*[-np.inf] * FIGURES), (depots.locked_open, depots.locked_closed))
        for bound, (opened, closed) in self.waiting.explore(
            lambda: run.must_stop() or self.conflict
        ):
            solutions = (
                self._solutions(opened, closed, run) if self._hopeful(bound, opened) else None
            )
            if run.must_stop():
                self.waiting.add(bound, (opened, closed))
            if solutions is not None:
                bound = self._aggregate(np.array([each.standing for each in solutions]))
                self.waiting.add(bound, *self._children(solutions, opened, closed))
        if self.exact and not (self.waiting or self.conflict or self.incumbent()):
            self.conflict = "Each scenario has a plan, but no one choice of depots suits them all."

    def bound(self) -> float | None:
        """Return a bound on the objective of plans with as little shortage as the best."""
        best = self.incumbent()
        if best is None or not self.exact:
            return None
        floors = [self._floor(bound, opened) for bound, (opened, _) in self.waiting]
        floors = [floor for floor in floors if floor.precedes(best)]
        if any(floor.before_objective.precedes(best.before_objective) for floor in floors):
            return None
        least = min([best.objective, *(floor.objective for floor in floors)])
        return least if np.isfinite(least) else None

    def _solutions(self, opened: Bools, closed: Bools, run: Run) -> list[ScenarioSolution] | None:
        """Solve each scenario with these depots fixed. Return None if one has no plan."""
        self.nodes += 1
        solutions, scenarios = [], len(self.optima)
        for scenario in range(scenarios):
            part = share_of(run, 0.6 / (scenarios - scenario))
            solutions.append(found := self.recourse.best(scenario, opened, closed, part))
            self.exact &= found.proved or bool(run.must_stop())
            if found.plan is None:
                if found.proved and self.nodes == 1:
                    self.conflict = unservable(self.recourse.model, scenario, found)
                return None
        return None if run.must_stop() else solutions

    def _children(
        self, solutions: list[ScenarioSolution], opened: Bools, closed: Bools
    ) -> list[tuple[Bools, Bools]]:
        plans = [each.plan for each in solutions if each.plan]
        votes = np.mean([self.recourse.opens(plan) for plan in plans], axis=0)
        doubt = np.where(opened | closed, -1, np.minimum(votes, 1 - votes) + 1e-6 * votes)
        if ((votes == 0) | (votes == 1)).all():
            ids = self.recourse.model.instance.scenarios.ids
            responses = tuple(Response(name, plan.routes) for name, plan in zip(ids, plans))
            self.offer(Plan(plans[0].open, (), scenarios=responses))
        if doubt.max() < 0:
            return []
        here = np.arange(len(votes)) == doubt.argmax()
        children = [(opened, closed | here), (opened | here, closed)]
        # first open every depot that any scenario chose
        if self.incumbent() is None and self.nodes == 1:
            children.append((votes > 0, votes == 0))
        return children

    def _aggregate(self, figures: Floats) -> Standing:
        model = self.recourse.model
        attitude, chances = model.uncertainty.scenarios, model.instance.scenarios.probability
        assert attitude is not None
        return Standing(*(attitude.value(each, chances) for each in (figures - self.optima).T))

    def _hopeful(self, bound: Standing, opened: Bools) -> bool:
        best = self.incumbent()
        return best is None or self._floor(bound, opened).precedes(best)

    def _floor(self, bound: Standing, opened: Bools) -> Standing:
        """Return a lower bound on the standing of the plans below a node.

        Only the expected value keeps the lexicographic order of the scenarios' figures. Under
        another attitude, a scenario that does not bind on one figure may do worse on it, and so
        better on the next, unless no scenario has any slack.
        """
        model, best = self.recourse.model, self.incumbent()
        if isinstance(model.uncertainty.scenarios, Expected) or best is None:
            return bound
        opening = float(model.instance.depots.open_cost @ opened)
        least = self._aggregate(
            np.array([*Standing(0, 0, 0, model.objective.cost * opening, opening)])
        )
        none = Standing(0, 0, 0, 0, 0)
        if none.precedes(none._replace(below_min_share=best.below_min_share)):
            return least._replace(below_min_share=bound.below_min_share)
        if none.precedes(best.before_objective):
            return least._replace(below_min_share=bound.below_min_share, shortage=bound.shortage)
        return bound._replace(cost=least.cost) if model.objective.timed else bound


_PATIENCE = 60.0  # seconds for a proof, with a plan in hand and no limit given


def solve_model(
    solver: ProgramSolver, solve: Solve, model: Model, run: Run, start: Plan | None
) -> ModelOutcome:
    """Solve a model with scenarios. `solve` applies the same solver to one scenario alone."""
    proof = _Proof(solver, solve, model, run)
    if proof.find_optima(start, run):
        if start is not None:
            proof.offer(start)
        proof.prove(run)
    outcome = proof.found.outcome()
    if proof.found.verdict and not all(proved for _, proved in proof.optima):
        return replace(outcome, status="feasible", bound=None)
    return outcome


class _Proof:
    def __init__(self, solver: ProgramSolver, solve: Solve, model: Model, run: Run) -> None:
        self.solver, self.model, self.found = solver, model, Incumbent(model, run)
        self.solve = solve
        self.recourse = Recourse(self.solve, model)
        self.scenarios, self.attitude = model.instance.scenarios, model.uncertainty.scenarios
        self.held = holding_costs(model.instance) > 0
        self.optima: list[Optimum] = []
        self.offsets = np.zeros((len(self.scenarios), FIGURES))

    def find_optima(self, start: Plan | None, run: Run) -> bool:
        """Under regret, find each scenario's own optimum. Return False if one has no plan."""
        count, allowed = len(self.scenarios), share_of(run, 0.4)
        for k in range(count * is_regret(self.model)):
            own = self._foreseen(k, share_of(allowed, min(1, 2 / (count - k))))
            for share in (0.7 / (count - k), 1):  # no regret can be measured without it
                if own.plan is None and not own.proved and run.time_limit < math.inf:
                    own = self._foreseen(k, share_of(run, share))
            shortage = self.model.instance.settings.shortage
            known = start.scenarios[k].optimum_for(shortage) if start else None
            if known and not own.proved and known.precedes(own.standing):
                own = own._replace(standing=known)
            elif own.plan is None:
                self.found.conflict = unservable(self.model, k, own) if own.proved else None
                self.found.stopped_by = run.must_stop() or "finished"
                return False
            self.optima.append((own.standing, own.proved))
            self.offsets[k] = own.standing
        return True

    def _foreseen(self, scenario: int, run: Run) -> ScenarioSolution:
        if self.held.any():
            return solve_scenario(self.solve, foreseen(self.model, scenario), run)
        depots = self.model.instance.depots
        return self.recourse.best(scenario, depots.locked_open, depots.locked_closed, run)

    def offer(self, plan: Plan) -> None:
        before = self.found.verdict
        plan = with_optima(plan, self.optima)
        self.found.offer(without_idle_depots(self.model, plan).plan)
        if self.found.verdict and self.found.verdict is not before:
            self.found.run.report(self.found.verdict.objective, self.found.bound)

    def incumbent(self) -> Standing | None:
        return self.found.verdict.standing if self.found.verdict else None

    def prove(self, run: Run) -> None:
        found, branches = self.found, self.solver.supports.proves and not self.held.any()
        scopes = self._scopes(True, run)
        # An enumeration would multiply the scenarios' combinations, where branching adds them.
        if not branches or (hasattr(self.solver, "library") and all(s.whole for s in scopes)):
            self._extensive(scopes, run)
        if found.plan and run.time_limit == math.inf and run.iterations is None:
            run = share_of(run, 1, _PATIENCE)
        if not (found.settled or run.must_stop()):
            if branches:
                self._branch(run)
            elif any(s.whole for s in scopes) and (self.solver.supports.proves or not found.plan):
                self._extensive(self._scopes(False, run), run)
        found.stopped_by = run.must_stop() or found.stopped_by

    def _scopes(self, whole: bool, run: Run) -> list[Scope]:
        discrete, must_stop = not self.solver.supports.continuous, share_of(run, 0.5).must_stop
        like = Scope(self.model, discrete=discrete, must_stop=must_stop)
        return scenario_scopes(self.model, whole, like)

    def _extensive(self, scopes: list[Scope], run: Run) -> None:
        try:
            parts = formulate_all(scopes)
        except TooLarge:
            if self.found.plan or run.interrupt.is_set():
                return
            raise too_large(self.model) from None
        caveat = next((part.caveat for part in parts.values() if part.caveat), None)
        if any(scope.whole for scope in scopes) and not self._shortage_is_ruled_out(scopes):
            caveat = "the program leaves no need unmet in a scenario that could spare some"
        self.found.doubt, exact = caveat, caveat is None and self.solver.supports.proves
        relax = exact and isinstance(self.attitude, Worst) and self.attitude.relax
        chosen = [self._heaviest(scopes)] if relax and not self.held.any() else list(parts)
        while not (run.must_stop() or self.found.settled):
            form = Extensive.of(self.model, {k: parts[k] for k in chosen}, self.offsets)
            final = exact and isinstance(self.attitude, Expected)
            stages = self._minimise(
                form, exact, share_of(run, 1 if final else 0.7 if exact else 0.4)
            )
            if stages.values is None:
                if stages.infeasible and exact and not any(scope.whole for scope in scopes):
                    self.found.conflict = self._why_not(run)
                return
            proved = exact and stages.proved == list(form.goals)
            done = proved and final and bool(self.scenarios.probability.all())
            worst = self._complete(form.decode(stages.values), done, run)
            if exact:
                self._learn(form, stages)
            if worst in chosen:
                return
            chosen.append(worst)

    def _shortage_is_ruled_out(self, scopes: list[Scope]) -> bool:
        """Return whether the optimum leaves no shortage, provided that some plan leaves none."""
        if not any(Scope(scope.model).may_go_short for scope in scopes):
            return True
        in_reach = all((scope.need == scope.instance.sites.demand).all() for scope in scopes)
        each_counts = isinstance(self.attitude, Expected) or is_regret(self.model) or in_reach
        possible = all(scope.whole for scope in scopes) and self.scenarios.probability.all()
        return bool(each_counts and possible)

    def _heaviest(self, scopes: list[Scope]) -> int:
        return int(np.argmax([(s.need @ s.instance.items.weight).sum() for s in scopes]))

    def _minimise(self, form: Extensive, exact: bool, run: Run) -> Stages:
        def hear(step: Progress) -> None:
            if len(form.parts) == len(self.scenarios) and not self.optima:
                self.found.hear(step, exact and next(iter(form.goals)) == "objective")

        try:
            refuse_unsupported(self.solver, form.program)
            stages = lexicographic_minimise(self.solver, form.program, form.goals, run, listen=hear)
        except Refused:
            if self.found.plan or (self.solver.supports.proves and not self.held.any()):
                return Stages()  # it may still take the scenarios one at a time
            raise
        self.found.stopped_by = stages.stopped_by
        self.found.stats = {"scenarios_in_program": len(form.parts), **stages.stats}
        return stages

    def _complete(self, plan: Plan, done: bool, run: Run) -> int:
        """Offer the depots with each scenario routed as well as they allow. Returns the worst."""
        given: Mapping[str, Response] = {response.id: response for response in plan.scenarios}
        recourse, responses = self.recourse, []
        if len(given) == len(self.scenarios):
            self.offer(plan)
            if done:
                return 0
            verdict = check(self.model, with_optima(plan, self.optima))
            if self.held.any() and isinstance(verdict, ScenarioVerdict):
                stocked = with_placed_stock(self.model, verdict.stock, self.held)
                recourse = Recourse(self.solve, stocked)
        opened, solutions = recourse.opens(plan), list[ScenarioSolution]()
        for k, name in enumerate(self.scenarios.ids):
            start = Plan(plan.open, given[name].routes) if name in given else None
            part = share_of(run, 0.7 / (len(self.scenarios) - k))
            solutions.append(own := recourse.best(k, opened, ~opened, part, start))
            if own.plan is None:
                return k
            responses.append(Response(name, own.plan.routes))
        self.offer(replace(plan, scenarios=tuple(responses)))
        figures = (np.array([own.standing for own in solutions]) - self.offsets).round(9)
        return int(np.lexsort(figures.T[::-1])[-1])

    def _learn(self, form: Extensive, stages: Stages) -> None:
        """Take the program's bound, if the best plan has as little shortage as its solution."""
        assert stages.values is not None
        best, floor = self.incumbent(), form.standing(stages.values)
        if best is None or stages.bound is None:
            return
        if floor.before_objective.precedes(best.before_objective):
            return
        if "objective" not in stages.proved:
            offset = self.offsets[list(form.parts), OBJECTIVE].max()
            floor = floor._replace(objective=stages.bound - offset)
        attained = not floor._replace(cost=best.cost).precedes(best)
        self.found.bound = best.objective if attained else floor.objective
        if self.found.verdict and "cost" in stages.proved and not floor.precedes(best):
            self.found.least_cost = self.found.verdict.cost

    def _branch(self, run: Run) -> None:
        tree, found = (
            DepotBranching(self.recourse, self.offsets, self.offer, self.incumbent),
            self.found,
        )
        try:
            tree.explore(run)
        except Refused:
            if found.plan is None:
                raise
            return
        found.stats = {**found.stats, "depot_nodes": tree.nodes}
        found.conflict, found.doubt = tree.conflict, None
        if not tree.exact:
            found.doubt = "some scenario's own routes are not proved"
        if (bound := tree.bound()) is not None:
            found.bound = bound if found.bound is None else max(bound, found.bound)
        if found.verdict and tree.exact and not tree.waiting:
            found.least_cost = found.verdict.cost

    def _why_not(self, run: Run) -> str:
        for k in range(len(self.scenarios)):
            own = solve_scenario(self.solve, self.model.in_scenario(k), share_of(run, 0.5))
            if own.plan is None and own.proved:
                return unservable(self.model, k, own)
        return "No one choice of depots suits every scenario."
