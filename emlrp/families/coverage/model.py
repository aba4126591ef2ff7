"""The coverage model, and which method does what with it."""

from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from emlrp.checker.ledger import exceeds
from emlrp.errors import InputError, Refused
from emlrp.families.base.family import Family, Found, found_from, solve_program, valid_number
from emlrp.families.base.saved import Reader
from emlrp.families.base.travel import response_times
from emlrp.families.coverage.program import coverage_program, opened_in
from emlrp.families.coverage.reach import Reach
from emlrp.families.coverage.review import CoveragePlan, CoverageReview
from emlrp.families.coverage.swaps import Climber, moves
from emlrp.families.coverage.terms import GA_DEFAULTS, Terms, states_of
from emlrp.instance import Instance
from emlrp.instance.parts import Bools
from emlrp.instance.planning import planning
from emlrp.program import Program
from emlrp.solvers import registry
from emlrp.solvers.protocol import Solver
from emlrp.solvers.run import Run
from emlrp.uncertainty import Budget, CVaR, Spec, Worst
from emlrp.wording import listed, number


class Coverage(Family):
    """Cover the most people with at most `depots` depots, or within a `budget`.

    With `share`, cover that share of the people at the least opening cost; 1 is set covering.
    `response_time` is in minutes, for sites without a `latest`. `needed` and `busy` replace the
    case's `depots_needed` and `busy` columns. What is not given comes from the case's settings.
    """

    kind = "coverage"
    plan_type = CoveragePlan
    ga_defaults: ClassVar = GA_DEFAULTS

    def __init__(
        self,
        instance: Instance,
        *,
        response_time: float | None = None,
        depots: int | None = None,
        budget: float | None = None,
        share: float | None = None,
        needed: int | None = None,
        busy: float | None = None,
        uncertainty: Spec = None,
    ) -> None:
        sizes = {"response_time": response_time, "depots": depots, "budget": budget}
        super().__init__(
            instance, **sizes, share=share, needed=needed, busy=busy, uncertainty=uncertainty
        )
        for name, value in (sizes | {"needed": needed, "share": share, "busy": busy}).items():
            valid_number(name, value, 1 if name in ("share", "busy") else np.inf)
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
        self.terms = Terms(
            limited,
            list(states_of(instance, planned, minutes)),
            np.full(len(sites), sites["depots_needed"] if needed is None else needed, np.int64),
            sites["call_chance"],
            (1 - places["risk"]) * (1 - (places["busy"] if busy is None else busy)),
            share,
            minutes,
        )
        self.notes += _assumptions(self.terms)

    @classmethod
    def of(cls, instance: Instance, objective: Any = None, uncertainty: Any = None) -> Self:
        if objective:
            raise Refused(f"coverage has no objective {objective!r}: use `emlrp cover --share`")
        return cls(instance, uncertainty=uncertainty)

    @cached_property
    def reach(self) -> Reach:
        return Reach.of(self.terms, ~self.instance.depots.locked_closed)

    def program(self) -> Program:
        return replace(coverage_program(self.terms, self.reach), maximise=self.maximise)

    def review(self, plan: CoveragePlan) -> CoverageReview:
        return CoverageReview(self.terms, plan)

    def plan_from(self, record: Any, reader: Reader) -> CoveragePlan:
        return CoveragePlan(tuple(map(str, reader.member(record, "open", list, "the plan"))))

    def passes_start_to(self, method: str) -> bool:
        return method in ("ga", "pso", "auto", "exact")

    def search(self, method: Solver, run: Run, start: CoveragePlan | None) -> Found:
        if reason := self._why_impossible():
            return Found(status="infeasible", notes=(reason,))
        name, climber = registry.name_of(method), Climber(self.terms, self.reach, run)
        first = None if start is None else self.review(start).opened
        if name in ("ga", "pso"):
            from emlrp.families.coverage.search import by_genetics, by_swarm

            quest = (by_swarm if name == "pso" else by_genetics)(climber, run, first, vars(method))
            stats = {"generations": len(quest.logbook), "evaluations": quest.evaluations}
            found = Found(status="feasible", stopped_by=quest.stopped_by or "finished", stats=stats)
            opened = climber.best
        elif name in ("auto", "exact"):
            from emlrp.families.coverage.proof import prove

            found, opened = prove(climber, run, first), climber.best
        else:
            outcome = solve_program(method, self.program(), run)
            found = found_from(outcome, None)
            opened = None if outcome.values is None else opened_in(outcome.values, self.terms)
        if self.maximise and found.bound is not None:
            found = replace(found, bound=max(found.bound, -float(self.reach.gain.sum())))
        if found.status == "infeasible":
            return replace(found, notes=("No set of depots within the limits covers that share.",))
        return found if opened is None else replace(found, plan=self._plan(climber.lean(opened)))

    def _plan(self, opened: Bools) -> CoveragePlan:
        return CoveragePlan(tuple(self.instance.depots.ids[d] for d in np.flatnonzero(opened)))

    def _why_impossible(self) -> str | None:
        depots, terms = self.instance.depots, self.terms
        for fault in self.review(self._plan(depots.locked_open)).violations:
            if fault.rule != "share":
                return f"With only the depots that are locked open, {fault}."
        if terms.share is None:
            return None
        most = moves(self.reach, ~depots.locked_closed).covered
        if not exceeds(terms.target, most):
            return None
        chance = self.review(self._plan(~depots.locked_closed)).chance
        lost = [
            self.instance.sites.names[s] for s in np.flatnonzero((chance == 0) & (terms.people > 0))
        ]
        cause = f" Too few depots reach {listed(lost)}." if lost else ""
        return f"No set of depots covers {number(terms.target)} people.{cause}"


def _require_limits(instance: Instance, minutes: Any, share: float | None) -> None:
    settings, problems = instance.settings, []
    if np.isinf(minutes).all():
        problems.append("a response time: --within MINUTES, or the setting response_time")
    if share is None and min(settings.max_depots, settings.budget) == np.inf:
        problems.append("a limit: --depots, --budget or --share, or the setting max_depots")
    if problems:
        raise InputError(*(f"{instance.name}: coverage needs {what}" for what in problems))


def _assumptions(terms: Terms) -> list[str]:
    tables = terms.instance.tables
    said = {
        "People are weighted by priority.": (terms.instance.sites.priority != 1).any(),
        "Where no people are given, demand is counted.": not tables["sites"].given("people").all(),
        "Depots are busy or down independently.": (terms.available < 1).any(),
        "Vehicles with no speed go at 60 km/h.": not tables["vehicles"].given("speed").all(),
    }
    return ["Coverage counts travel and loading time, but no loads, stock or fleet size."] + [
        note for note, applies in said.items() if applies
    ]
