"""The coverage model."""

from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from emlrp.checker.ledger import exceeds
from emlrp.errors import InputError, Refused
from emlrp.families.coverage.data import GA_DEFAULTS, CoverageData, Reach, states_of
from emlrp.families.coverage.local_search import LocalSearch, moves
from emlrp.families.coverage.program import coverage_program, opened_in
from emlrp.families.coverage.verdict import CoveragePlan, CoverageVerdict
from emlrp.families.model import FamilyModel, require_number
from emlrp.families.programs import solve_program, with_plan
from emlrp.families.rules import response_times
from emlrp.instance import Instance
from emlrp.instance.features import named
from emlrp.instance.parts import Bools
from emlrp.instance.planning import planning
from emlrp.program import Program
from emlrp.report.reading.from_json import RecordReader
from emlrp.solvers.auto import Auto
from emlrp.solvers.exact import Exact
from emlrp.solvers.ga import Genetic
from emlrp.solvers.heuristics import ParticleSwarm
from emlrp.solvers.protocol import ModelOutcome, Solver
from emlrp.solvers.run import Run
from emlrp.uncertainty import Budget, CVaR, Spec, Worst
from emlrp.wording import listed, number


class Coverage(FamilyModel):
    """Choose the depots that reach the most people in time, or a share of them at least cost.

    What is not given comes from the case's settings and columns.

    Args:
        instance: The case.
        objective, formulation: Unused. They let `Model` make this class, and are refused if set.
        uncertainty: `box`, `fuzzy`, `grey` or `expected`.
        response_time: Minutes, for the sites that have no `latest`.
        depots: The most depots that may be open.
        budget: The most that opening them may cost.
        share: Cover this share of the people at the least opening cost. 1 is set covering.
        needed: The number of depots that every site needs, in place of `depots_needed`.
        busy: The chance that a depot is busy, in place of the column `busy`.

    Raises:
        InputError: A number is out of range, or there is no response time or no limit on depots.
        Refused: The case or the attitude has a rule that the model lacks.
    """

    family = "coverage"
    plan_type = CoveragePlan
    features_taken = FamilyModel.features_taken | named("RANGE PICKUPS")
    parameter_defaults: ClassVar = {Genetic: GA_DEFAULTS}

    def __init__(
        self,
        instance: Instance,
        objective: Any = None,
        uncertainty: Spec = None,
        formulation: None = None,
        *,
        response_time: float | None = None,
        depots: int | None = None,
        budget: float | None = None,
        share: float | None = None,
        needed: int | None = None,
        busy: float | None = None,
    ) -> None:
        if objective and objective != "cost":  # which is the default of `Model`
            raise Refused(f"coverage has no objective {objective!r}: use `emlrp cover --share`")
        sizes = {"response_time": response_time, "depots": depots, "budget": budget}
        super().__init__(
            instance,
            formulation,
            **sizes,
            share=share,
            needed=needed,
            busy=busy,
            uncertainty=uncertainty,
        )
        for name, value in (sizes | {"needed": needed, "share": share, "busy": busy}).items():
            require_number(name, value, 1 if name in ("share", "busy") else np.inf)
        if needed is not None and (needed < 1 or needed % 1):
            raise InputError(f"needed must be a whole number, 1 or more, not {needed!r}")
        limited = instance.with_limits(max_depots=depots)
        if budget is not None:
            limited = replace(limited, settings=replace(limited.settings, budget=budget))
        minutes = response_times(instance, response_time)
        _require_limits(limited, minutes, share)
        planned, attitude, _ = planning(instance, uncertainty)
        if isinstance(attitude.demand, Budget) or isinstance(attitude.scenarios, CVaR | Worst):
            raise Refused(
                f"coverage is an expected value, so it cannot take {attitude}. "
                "Use box, fuzzy, grey or expected."
            )
        sites, places = instance.tables["sites"], instance.tables["depots"]
        self.maximise = share is None
        self.data = CoverageData(
            limited,
            list(states_of(instance, planned, minutes)),
            np.full(len(sites), sites["depots_needed"] if needed is None else needed, np.int64),
            sites["call_chance"],
            (1 - places["risk"]) * (1 - (places["busy"] if busy is None else busy)),
            share,
            minutes,
        )
        self.assumptions += _assumptions(self.data)

    @cached_property
    def reach(self) -> Reach:
        return Reach.of(self.data, ~self.instance.depots.locked_closed)

    def _program(self) -> Program:
        program = replace(coverage_program(self.data, self.reach), maximise=self.maximise)
        ids = np.array(self.instance.depots.ids, object)
        return self._decodable(program, lambda x: CoveragePlan(tuple(ids[opened_in(x, self.data)])))

    def _verdict(self, plan: CoveragePlan) -> CoverageVerdict:
        return CoverageVerdict(self.data, plan)

    def _plan_in(self, record: Any, reader: RecordReader) -> CoveragePlan:
        return CoveragePlan(tuple(map(str, reader.member(record, "open", list, "the plan"))))

    def passes_start_to(self, solver: Solver) -> bool:
        return isinstance(solver, Genetic | ParticleSwarm | Auto | Exact)

    def apply(self, solver: Solver, run: Run, start: CoveragePlan | None) -> ModelOutcome:
        if reason := self._why_impossible():
            return ModelOutcome(status="infeasible", notes=(reason,))
        search = LocalSearch(self.data, self.reach, run)
        first = None if start is None else self.check(start).opened
        if isinstance(solver, Genetic | ParticleSwarm):
            from emlrp.families.coverage.search import by_genetics, by_swarm

            least = (by_swarm if isinstance(solver, ParticleSwarm) else by_genetics)(
                search, run, first, vars(solver)
            )
            stats = {"generations": len(least.logbook), "evaluations": least.evaluations}
            found = ModelOutcome(status="feasible", stopped_by=least.stopped_by, stats=stats)
            opened = search.best
        elif isinstance(solver, Auto | Exact):
            from emlrp.families.coverage.proof import prove

            found, opened = prove(search, run, first), search.best
        else:
            outcome = solve_program(solver, self.program(), run)
            found = with_plan(outcome, None)
            opened = None if outcome.values is None else opened_in(outcome.values, self.data)
        if self.maximise and found.bound is not None:
            found = replace(found, bound=max(found.bound, -float(self.reach.gain.sum())))
        if found.status == "infeasible":
            return replace(found, notes=("No set of depots within the limits covers that share.",))
        return (
            found
            if opened is None
            else replace(found, plan=self._plan(search.without_idle(opened)))
        )

    def _plan(self, opened: Bools) -> CoveragePlan:
        return CoveragePlan(tuple(self.instance.depots.ids[d] for d in np.flatnonzero(opened)))

    def _why_impossible(self) -> str | None:
        depots, data = self.instance.depots, self.data
        for fault in self.check(self._plan(depots.locked_open)).violations:
            if fault.rule != "share":
                return f"With only the depots that are locked open, {fault}."
        if data.share is None:
            return None
        most = moves(self.reach, ~depots.locked_closed).covered
        if not exceeds(data.target, most):
            return None
        chance = self.check(self._plan(~depots.locked_closed)).chance
        lost = [
            self.instance.sites.names[s] for s in np.flatnonzero((chance == 0) & (data.people > 0))
        ]
        cause = f" Too few depots reach {listed(lost)}." if lost else ""
        return f"No set of depots covers {number(data.target)} people.{cause}"


def _require_limits(instance: Instance, minutes: Any, share: float | None) -> None:
    settings, problems = instance.settings, []
    if np.isinf(minutes).all():
        problems.append("a response time: --within MINUTES, or the setting response_time")
    if share is None and min(settings.max_depots, settings.budget) == np.inf:
        problems.append("a limit: --depots, --budget or --share, or the setting max_depots")
    if problems:
        raise InputError(*(f"{instance.name}: coverage needs {what}" for what in problems))


def _assumptions(data: CoverageData) -> list[str]:
    tables = data.instance.tables
    said = {
        "People are weighted by priority.": (data.instance.sites.priority != 1).any(),
        "Where no people are given, demand is counted.": not tables["sites"].given("people").all(),
        "Depots are busy or down independently.": (data.available < 1).any(),
        "Vehicles with no speed go at 60 km/h.": not tables["vehicles"].given("speed").all(),
    }
    return ["Coverage counts travel and loading time, but no loads, stock or fleet size."] + [
        note for note, applies in said.items() if applies
    ]
