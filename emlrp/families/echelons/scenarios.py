"""Chooses stations for all scenarios, by branch and bound with scenario decomposition.

A node fixes some stations open or closed. Each scenario then chooses the others for itself, which
gives a lower bound, since it may act as if it knew the future. Opening every station that some
scenario chose gives a plan. The tree branches on a station about which the scenarios disagree.
"""

import math
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from emlrp.families.echelons.data import EchelonData, EchelonPlan, EchelonScenarioPlan, Tour
from emlrp.families.echelons.solving import NO_PLAN, Methods, by_program, solve
from emlrp.families.echelons.tours import SLACK, OutOfTime, TooManyTours
from emlrp.families.echelons.upper import Upper
from emlrp.families.echelons.verdict import EchelonVerdict
from emlrp.families.programs import minimise
from emlrp.families.rules import direct_minutes, within
from emlrp.instance.parts import Bools, Floats
from emlrp.model.opening import open_depots
from emlrp.program.builder import Builder
from emlrp.solvers.protocol import ModelOutcome
from emlrp.solvers.run import Run, StoppedBy, share_of
from emlrp.solvers.vetting import comes_before
from emlrp.uncertainty import Regret, ScenarioAttitude

_SOLVES = 4  # the time or iterations left are divided among this many solves of each scenario
_PATIENCE = 12  # nodes without improvement, once no proof is possible and there is no limit
_USABLE_SHARES = (1.0, 0.95, 0.85, 0.7, 0.5, 0.3, 0.1)  # of the capacities, tried in this order
_LEAST_SECONDS = 0.3  # for a step, so that no site is left out for lack of solving time
_NODES = 200


class ScenarioTrips(NamedTuple):
    """One scenario's trips. Its objective and cost leave out the opening of stations."""

    plan: EchelonPlan
    used: Bools
    unmet: float
    objective: float
    cost: float


class _Node(NamedTuple):
    opened: Bools
    closed: Bools
    recourses: tuple[ScenarioTrips | None, ...]  # those of its parent that are still optimal


class ScenarioTree:
    """The branch and bound. `optima` holds each scenario's own optimum under regret."""

    def __init__(
        self, data: EchelonData, attitude: ScenarioAttitude, methods: Methods, run: Run
    ) -> None:
        self.data, self.attitude, self.methods, self.run = data, attitude, methods, run
        self.depots, self.scenarios = data.instance.depots, data.instance.scenarios
        self.optima = np.zeros((len(self.scenarios), 2))  # under regret: unmet and objective
        self.proved = self.optima_proved = True
        self.nodes = self.iterations = 0
        self._plan: EchelonScenarioPlan | None = None
        self._rank: tuple[float, ...] | None = None
        self._notes: list[str] = []
        self._improved, self._solves = 0, float(_SOLVES)

    def root(self) -> _Node | None:
        """Solve each scenario with its own choice of stations. Return None if one has no plan."""
        node = self._solved(self._unsolved_root())
        if node is not None and isinstance(self.attitude, Regret):
            self.optima, self.optima_proved = self._totals(node)[:, :2], self.proved
        return node

    def _unsolved_root(self) -> _Node:
        opened = self.data.local.depots.locked_open
        return _Node(opened, np.zeros_like(opened), (None,) * len(self.scenarios))

    def search(self) -> ModelOutcome:
        """Search the tree depth first, and return the best plan."""
        root = self.root()
        stack, bound = [] if root is None else [root], None
        if root is not None:
            whole = not self._totals(root)[:, 0].any()
            bound = self._rank_of(root)[2] if self.proved and whole else None
            stack += [] if self.proved else self._rounded(root)
            self._offer(root)
        stopped_by = None
        while stack and not (stopped_by := self._must_stop()):
            if (node := self._solved(stack.pop())) is not None:
                self._offer(node)
                if self._rank is None or comes_before(self._rank_of(node), self._rank):
                    stack += self._children(node)
            if not stack and not self.proved and self._is_timed:
                # Time is left, so the tree is searched again with more of it for each solve.
                stack, self._solves = [self._unsolved_root()], max(self._solves / 2, 1)
                self.proved = self.optima_proved
        proved = self.proved and not stack
        stats = {"nodes": self.nodes, "iterations": self.iterations}
        if self._plan is None and proved:
            return ModelOutcome(
                status="infeasible", notes=tuple(self._notes[:1] if root is None else [NO_PLAN])
            )
        return ModelOutcome(
            status="optimal" if proved else "unknown" if self._plan is None else "feasible",
            plan=self._plan,
            bound=None if proved else bound,
            stopped_by=stopped_by
            or ("finished" if proved else self.run.must_stop() or "no_improvement"),
            stats=stats,
        )

    @property
    def _is_timed(self) -> bool:
        return self.run.time_limit < math.inf and self.run.iterations is None

    def _must_stop(self) -> StoppedBy | None:
        run, searching = self.run, self._plan is not None and not self.proved
        if searching and run.iterations is not None and self.iterations >= run.iterations:
            return "iterations"
        if searching and run.time_limit == math.inf and self.nodes > self._improved + _PATIENCE:
            return "no_improvement"
        return run.must_stop()

    def _solved(self, node: _Node) -> _Node | None:
        """Return the node with a recourse for every scenario, or None if one has none."""
        if not self._allowed(node.opened):
            return None
        self.nodes += 1
        recourses = list(node.recourses)
        for scenario, known in enumerate(recourses):
            recourses[scenario] = known or self._recourse(scenario, node)
            if recourses[scenario] is None:
                return None
        return node._replace(recourses=tuple(recourses))

    def _recourse(self, scenario: int, node: _Node) -> ScenarioTrips | None:
        data, solves = self.data.in_scenario(scenario), self._solves * len(self.scenarios)
        deadline = math.inf if self._plan is None else self.run.time_limit
        for share in (1 / solves, 0.5):  # the second only while there is no plan at all
            run = replace(share_of(self.run, share), trace=[], on_progress=None)
            if run.iterations is not None:
                run = replace(run, iterations=math.ceil(run.iterations * share))
            found = solve_scenario(
                data.with_stations(node.opened, node.closed), self.methods, run, deadline
            )
            if found.status != "unknown" or self._plan is not None or self.run.must_stop():
                break
        self.iterations += found.stats.get("iterations", 0)
        self.proved &= found.status in ("optimal", "infeasible")
        if found.plan is None:
            self._notes.append(
                f"In scenario {self.scenarios.ids[scenario]}: {' '.join(found.notes)}"
            )
            return None
        used = np.isin(self.depots.ids, [route.depot for route in found.plan.routes])
        plan = replace(found.plan, open=tuple(np.array(self.depots.ids)[used].tolist()))
        verdict = EchelonVerdict(data.serving(plan.routes), plan)
        opening = float(self.depots.open_cost @ used)
        objective = verdict.objective - data.objective.cost * opening
        return ScenarioTrips(plan, used, verdict.unmet_weight, objective, verdict.cost - opening)

    def _totals(self, node: _Node) -> Floats:
        """Return each scenario's unmet weight, objective and cost, with its own stations."""
        rows = []
        for each in filter(None, node.recourses):
            opening = float(self.depots.open_cost @ (each.used | node.opened))
            objective = each.objective + self.data.objective.cost * opening
            rows.append((each.unmet, objective, each.cost + opening))
        return np.array(rows)

    def _rank_of(self, node: _Node) -> tuple[float, ...]:
        unmet, objective, cost = self._totals(node).T
        over = (unmet - self.optima[:, 0], objective - self.optima[:, 1], cost)
        first, *rest = (self.attitude.value(each, self.scenarios.probability) for each in over)
        return first, float(unmet.sum()), *rest

    def _offer(self, node: _Node) -> None:
        """Open every station that a scenario uses, and keep the plan if it is the best."""
        opened = self._uses(node).any(axis=0) | self.data.local.depots.locked_open
        rank = self._rank_of(node._replace(opened=opened))
        if self._allowed(opened) and (self._rank is None or comes_before(rank, self._rank)):
            names = tuple(np.array(self.depots.ids)[opened].tolist())
            plans = [replace(each.plan, open=names) for each in filter(None, node.recourses)]
            self._plan = EchelonScenarioPlan(names, dict(zip(self.scenarios.ids, plans)))
            self._rank, self._improved = rank, self.nodes
            self.run.report(rank[2])

    def _children(self, node: _Node) -> list[_Node]:
        """Branch on the disputed station that is most used. The likelier child comes last."""
        uses = self._uses(node)
        disputed = uses.any(axis=0) & ~uses.all(axis=0) & ~node.opened
        if not disputed.any():
            return []
        share = self.scenarios.probability @ uses
        station = np.arange(len(share)) == np.where(disputed, share, -1).argmax()
        children = [
            self._fixed(node, node.opened, node.closed | station),
            self._fixed(node, node.opened | station, node.closed),
        ]
        return children if share @ station >= 0.5 or self._plan is None else children[::-1]

    def _rounded(self, node: _Node) -> list[_Node]:
        """Return nodes with every station fixed, by rounding the scenarios' choices."""
        share = self.scenarios.probability @ self._uses(node)
        choices = [node.opened | (share > least) for least in (0, 0.4)]
        choices.append(node.opened | self._uses(node)[self.scenarios.probability.argmax()])
        distinct = {opened.tobytes(): opened for opened in choices}
        return [self._fixed(node, opened, ~opened) for opened in distinct.values()]

    def _fixed(self, node: _Node, opened: Bools, closed: Bools) -> _Node:
        """Return a child node, which keeps each recourse that agrees with the newly fixed."""
        kept = (
            each
            if not (used & closed).any() and not (opened & ~node.opened & ~used).any()
            else None
            for each, used in zip(node.recourses, self._uses(node))
        )
        return _Node(opened, closed, tuple(kept))

    def _uses(self, node: _Node) -> Bools:
        return np.array([each.used for each in filter(None, node.recourses)])

    def _allowed(self, opened: Bools) -> bool:
        settings, cost = self.data.instance.settings, self.depots.open_cost @ opened
        return bool(opened.sum() <= settings.max_depots and cost <= settings.budget * SLACK)


def solve_scenario(data: EchelonData, methods: Methods, run: Run, deadline: float) -> ModelOutcome:
    """Serve the most weight, times priority, and then minimise the objective.

    Choosing the sites may take longer than `run` allows, but ends by `deadline` on its clock.
    """

    def extended(share: float, seconds: float) -> Run:
        part = share_of(run, share).at_least(seconds)
        return replace(part, time_limit=min(part.time_limit, deadline))

    found = solve(data, methods, run)
    if found.plan is not None or not data.instance.settings.shortfall:
        return found
    if found.status == "infeasible" and methods.try_exactly(data):
        with suppress(OutOfTime, TooManyTours):
            solver = None if data.bilevel else methods.solver
            partial = by_program(data, solver, run, optional=True)
            if partial.plan is not None and data.bilevel:
                chosen = data.serving(partial.plan.routes)
                partial = _unproved(solve(chosen, methods, extended(1, _LEAST_SECONDS)))
            if partial.plan is not None or partial.status == "infeasible":
                return partial
    tried = [np.zeros(len(data.weight), bool)]
    for share in _USABLE_SHARES if found.status == "infeasible" or methods.genetic else ():
        if extended(1, _LEAST_SECONDS).must_stop():
            break
        left_out = _left_out(data, share, extended(0.3, 1.0))
        if left_out is not None and not any((left_out == each).all() for each in tried):
            tried.append(left_out)
            part = extended(0.7, _LEAST_SECONDS)
            if (found := solve(replace(data, left_out=left_out), methods, part)).plan is not None:
                return _unproved(found)
    return ModelOutcome(status="unknown")


def _unproved(found: ModelOutcome) -> ModelOutcome:
    return replace(found, status="unknown" if found.plan is None else "feasible", bound=None)


def _left_out(data: EchelonData, share: float, run: Run) -> Bools | None:
    """Return the sites that an assignment to stations leaves out, with a share of each capacity.

    The assignment is a relaxation: it takes every trip to be direct, and pools each fleet.
    """
    case, local, upper, builder = data.instance, data.local, Upper(data, run), Builder()
    depots, stations = len(data.hub), np.flatnonzero(data.supplied).tolist()
    trips = [Tour(*base, (station,)) for base in data.bases for station in stations]
    trips = [trip for trip in trips if not upper.timetable(trip).faults]
    row, hub, stop = np.reshape([(*t[:2], *t.stops) for t in trips], (-1, 3)).astype(int).T
    ready, payload = np.full(depots, np.inf), np.zeros(depots)
    np.minimum.at(ready, stop, [upper.timetable(trip).ready[0] for trip in trips])
    np.maximum.at(payload, stop, case.vehicles.capacity[row])
    station, site = np.nonzero(_can_serve(data, ready))
    if not len(site):
        return np.ones(len(data.weight), bool)
    is_open, assign = open_depots(builder, local), builder.variables("assign", len(site))
    total = data.weight.sum()
    sent = builder.variables("sent", len(trips), upper=total, whole=False)
    load = (assign * data.weight[site]).group(station, depots)
    served = assign.group(site, len(data.weight))
    builder.at_most("once", served, 1)
    builder.at_most("link", assign, is_open[station])
    builder.at_most("station", load, share * np.minimum(payload, case.depots.capacity))
    builder.equal("supply", sent.group(stop, depots), load)
    builder.at_most("hub", sent.group(hub, depots), share * case.depots.capacity)
    fleet = case.vehicles.count * case.vehicles.capacity
    builder.at_most("upper_fleet", sent.group(row, len(fleet)), share * fleet)
    builder.at_most("local_fleet", load.sum(), share * min(fleet[~data.upper].sum(), total))
    goal = (1 - served).sum(data.urgency * local.sites.demand.any(axis=1))
    limited = replace(run, iterations=_NODES)
    found = minimise(None, builder.build(goal), {"objective": goal}, limited)
    if found.values is None:
        return None
    return (served.value(found.values) < 0.5) & local.sites.demand.any(axis=1)


def _can_serve(data: EchelonData, ready: np.ndarray) -> Bools:
    """Return, by station and site, whether a direct trip brings the whole need in time."""
    case, sites, fleet = data.local, data.local.sites, data.local.vehicles
    found = np.zeros((len(ready), len(sites)), bool)
    for row in range(len(fleet)):
        arrival = ready[:, None] + direct_minutes(case, row)
        back = case.time(row, slice(len(ready), None), slice(len(ready))).T + sites.service_time
        fits = within(data.weight, fleet.capacity[row])
        fits &= within(sites.demand @ case.items.volume, fleet.volume[row])
        fits &= ~((sites.demand > 0) & ~fleet.carries[row]).any(axis=1)
        found |= fits & within(arrival, sites.latest) & within(arrival + back, fleet.shift[row])
    return found & sites.demand.any(axis=1)
