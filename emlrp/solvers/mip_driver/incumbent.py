"""The best plan so far, and what is proved about the case, across several programs."""

import math
from dataclasses import dataclass, field
from typing import Any

from emlrp.checker import Verdict, check
from emlrp.model import Model
from emlrp.model.formulation import Formulation
from emlrp.model.own_terms import OwnTerms
from emlrp.model.scope import Scope
from emlrp.plan import Plan
from emlrp.solvers.mip_driver.stages import Stages
from emlrp.solvers.protocol import ModelOutcome
from emlrp.solvers.run import Progress, Run, StoppedBy
from emlrp.solvers.vetting import objective_size, ranks_before, repaired
from emlrp.tolerances import agree

UNIMPROVED = "The method did not improve on its start, a plan of trips to the nearest site. Try ga."


@dataclass
class Incumbent:
    model: Model
    run: Run
    plan: Plan | None = None
    verdict: Verdict | None = None
    greedy: Verdict | None = None  # of a first plan that was not the method's own
    bound: float | None = None
    least_cost: float | None = None  # among optimal plans, where cost breaks ties
    conflict: str | None = None  # why there is no plan, once that is proved
    doubt: str | None = None  # why the plan may not be optimal
    stopped_by: StoppedBy = "finished"
    stats: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.began = self.run.elapsed()
        self.least = OwnTerms(self.model).least_objective

    def offer(self, plan: Plan) -> Verdict:
        verdict = check(self.model, plan)
        if not verdict.ok:
            self.notes.append(
                repaired(f"A solution was dropped, as it fails the check: {verdict.violations[0]}.")
            )
        elif self.verdict is None or not ranks_before(self.verdict, verdict):
            self.plan, self.verdict = plan, verdict
        return verdict

    def take(self, formulation: Formulation, stages: Stages) -> None:
        """Keep a program's plan, and its proof if that holds for the case."""
        before = self.verdict
        verdict = None if stages.values is None else self.offer(formulation.decode(stages.values))
        self.stopped_by, self.doubt = stages.stopped_by, formulation.caveat
        if not (self.stats and before) or (verdict and ranks_before(verdict, before)):
            self.stats = {"formulation": formulation.name, **stages.stats}  # of what found the plan
        self.notes += stages.notes
        scope = formulation.scope
        in_scope = self.meets_need or not (scope.whole and scope.instance.settings.shortfall)
        if formulation.caveat is None and in_scope:
            bound = stages.bound
            if scope.routes is not None and before:  # they are only the routes of better plans
                bound = math.inf if stages.infeasible else bound
                bound = None if bound is None else min(bound, before.objective)
            self.raise_bound(bound)
            if verdict and "cost" in stages.proved:
                self.least_cost = verdict.cost

    def raise_bound(self, bound: float | None) -> None:
        if bound is not None:
            self.bound = max(bound, self.least if self.bound is None else self.bound)

    def hear(self, progress: Progress, bounds_hold: bool) -> None:
        self.run.report(progress.objective, progress.bound if bounds_hold else self.bound)

    @property
    def objective(self) -> float | None:
        return self.verdict.objective if self.verdict else None

    @property
    def meets_need(self) -> bool:
        """The plan leaves no pressing need unmet."""
        unmet = None if self.verdict is None else self.verdict.ledger.unmet
        return unmet is not None and not unmet[Scope(self.model).pressing].any()

    @property
    def optimal(self) -> bool:
        return self.attains(self.bound)

    def attains(self, bound: float | None) -> bool:
        verdict = self.verdict
        return verdict is not None and _meets(
            verdict.objective, bound, objective_size(verdict), self.least
        )

    @property
    def settled(self) -> bool:
        """The objective and the cost that breaks its ties are proved, or infeasibility is."""
        if self.verdict is None or not self.optimal:
            return self.conflict is not None
        return self.model.objective.is_cost or _meets(self.verdict.cost, self.least_cost)

    def outcome(self) -> ModelOutcome:
        notes = list(dict.fromkeys(self.notes))
        if self.verdict is None and self.conflict:
            return ModelOutcome(status="infeasible", stats=self.stats, notes=(self.conflict,))
        if self.doubt and not self.optimal:
            claim = "proved optimal" if self.verdict else "found, nor proved impossible"
            notes.append(f"No plan is {claim}: {self.doubt}.")
        if self.greedy and self.verdict and not self.optimal:
            notes += [UNIMPROVED] * (not ranks_before(self.verdict, self.greedy))
        if self.optimal and not self.settled:
            notes.append("The objective is proved optimal, but a cheaper plan may tie with it.")
        return ModelOutcome(
            status="optimal" if self.optimal else "feasible" if self.verdict else "unknown",
            stopped_by="finished" if self.settled else self.stopped_by,
            objective=self.objective,
            bound=self.bound and max(self.bound, self.least),
            plan=self.plan,
            stats=self.stats,
            notes=tuple(notes),
        )


def _meets(value: float, bound: float | None, size: float = 0.0, least: float = 0.0) -> bool:
    return bound is not None and agree(value, max(bound, least), size)
