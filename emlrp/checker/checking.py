"""The checker's entry point."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Protocol, cast

from emlrp.checker.days.ledger import drive_days
from emlrp.checker.days.rules import broken_daily_rules
from emlrp.checker.days.verdict import DailyVerdict
from emlrp.checker.ledger import Violation, drive
from emlrp.checker.own_constraints import OwnConstraints, saved_expressions
from emlrp.checker.replanned.days.ledger import (
    ReplannedDailyLedger,
    broken_rules_after_events,
    daily_situation_of,
    follow_days,
)
from emlrp.checker.replanned.ledger import (
    ReplannedLedger,
    broken_history_rules,
    follow,
    situation_of,
)
from emlrp.checker.rules import broken_rules, overspending
from emlrp.checker.scenarios import ScenarioVerdict, placed_stock
from emlrp.checker.verdict import Verdict
from emlrp.constraint import Constraint
from emlrp.errors import InputError, Refused
from emlrp.instance import Instance
from emlrp.instance.planning import holding_costs, planning
from emlrp.objective import Objective
from emlrp.plan import Plan, Response
from emlrp.uncertainty import Regret, Uncertainty
from emlrp.wording import listed


class ModelLike(Protocol):
    @property
    def instance(self) -> Instance: ...
    @property
    def objective(self) -> Objective: ...
    @property
    def constraints(self) -> Sequence[Constraint]: ...


class ResultLike(Protocol):
    @property
    def checked(self) -> Verdict: ...


def check(case: Instance | ModelLike, plan: Plan | ResultLike) -> Verdict:
    """Check a plan against every rule of a case, and work out its totals.

    Only the plan's decisions are read: its times, paths and unmet lines are worked out anew.

    Args:
        case: An `Instance`, or a `Model`, which adds its objective, its attitude to uncertainty and
            the user's constraints. With an `Instance`, the attitude is the plan's own, and a plan
            read from a file brings the expressions that were saved with it.
        plan: A `Plan`, or a `Result` that has one.

    Returns:
        The `Verdict`. A plan that breaks a rule raises nothing: the verdict lists its violations.

    Raises:
        InputError: An argument has the wrong type, or the plan has scenarios or events that do not
            fit the case.
        Refused: The case has scenarios, and the plan has none.
    """
    if not (isinstance(case, Instance) or hasattr(case, "instance")):
        raise InputError(f"check takes an Instance or a Model first, not {type(case).__name__}")
    plan = plan.checked.plan if hasattr(plan, "checked") else plan
    if not isinstance(plan, Plan):
        raise InputError(
            f"check takes a Plan, such as result.plan, and got {type(plan).__name__}. "
            "emlrp.read_plan makes one from a file or a JSON record."
        )
    if isinstance(case, Instance):
        goal, own = Objective(cost=1), list[Constraint]()
        if plan.expressions:
            goal, own = saved_expressions(plan.expressions, case)
        instance, given, attitude = case, case, Uncertainty.parse(plan.uncertainty)
    else:
        instance, goal, own = case.instance, case.objective, list(case.constraints)
        given, attitude = (
            getattr(case, "case", instance),
            getattr(case, "uncertainty", Uncertainty()),
        )
    if plan.revisions and given.horizon:
        ledger = follow_days(daily_situation_of(given, attitude, plan.revisions), plan)
        return daily_verdict(ledger, goal, tuple(own), plan.variables)
    if plan.revisions:
        day = follow(
            situation_of(given, attitude, plan.revisions), plan, least_hire=not goal.counts_arrivals
        )
        return day_verdict(day, goal, tuple(own), plan.variables)
    return _check(instance, attitude, goal, tuple(own), plan)


def day_verdict(
    day: ReplannedLedger,
    goal: Objective,
    own: tuple[Constraint, ...],
    variables: Mapping[str, float] | None = None,
) -> Verdict:
    """Return the verdict on a replanned day, given the values of the user's own variables."""
    constraints = OwnConstraints(day, own, variables or {})
    violations = (*broken_rules(day), *broken_history_rules(day))
    verdict = Verdict(day, goal, constraints, violations, uncertainty=day.situation.attitude)
    # Events can push the cost of trips already begun past `max_cost`. Then no new trip may start.
    starts_trips = any(trip.loaded is None for trips in day.driven.values() for trip in trips)
    return _with_own_rules(_with_cost_limit(verdict) if starts_trips else verdict)


def daily_verdict(
    ledger: ReplannedDailyLedger,
    goal: Objective,
    own: tuple[Constraint, ...],
    variables: Mapping[str, float] | None = None,
) -> DailyVerdict:
    """Return the verdict on a replanned operation of several days."""
    constraints = OwnConstraints(ledger, own, variables or {})
    violations = tuple(broken_rules_after_events(ledger))
    verdict: Verdict = DailyVerdict(
        ledger, goal, constraints, violations, ledger.situation.attitude
    )
    if not all(trip.begun for trip in ledger.trips):
        verdict = _with_cost_limit(verdict)
    return cast(DailyVerdict, _with_own_rules(verdict))


def _with_own_rules(verdict: Verdict) -> Verdict:
    """Return the verdict with the user's constraints and variables checked at its present cost."""
    if not (verdict.constraints.all or verdict.goal.terms):
        return verdict
    own = replace(verdict.constraints, cost=verdict.cost)
    others = (each for each in verdict.violations if each.rule not in ("constraint", "variable"))
    return replace(
        verdict, constraints=own, violations=(*others, *own.violations(verdict.goal.terms))
    )


def _with_cost_limit(verdict: Verdict) -> Verdict:
    """Return the verdict with `max_cost` checked at its present cost."""
    if verdict.instance.settings.max_cost == math.inf:
        return verdict
    others = (violation for violation in verdict.violations if violation.rule != "max_cost")
    return replace(verdict, violations=(*others, *overspending(verdict.instance, verdict.spending)))


def _check(
    case: Instance, attitude: Uncertainty, goal: Objective, own: tuple[Constraint, ...], plan: Plan
) -> Verdict:
    if plan.scenarios and not len(case.scenarios):
        raise InputError(
            f"The plan has routes for each scenario, and {case.name} has no scenarios. "
            "Check one of them: plan.in_scenario(id)."
        )
    instance, attitude, protection = planning(case, attitude)
    if len(instance.scenarios):
        return _check_scenarios(instance, attitude, goal, own, plan)
    if instance.horizon:
        ledger = drive_days(instance, plan, protection)
        constraints, violations = (
            OwnConstraints(ledger, own, plan.variables),
            broken_daily_rules(ledger),
        )
        verdict: Verdict = DailyVerdict(ledger, goal, constraints, (*violations,), attitude)
    else:
        one_day = drive(instance, plan, protection, least_hire=not goal.counts_arrivals)
        constraints = OwnConstraints(one_day, own, plan.variables)
        verdict = Verdict(one_day, goal, constraints, (*broken_rules(one_day),), attitude)
    return _with_own_rules(_with_cost_limit(verdict))


def _check_scenarios(
    case: Instance, attitude: Uncertainty, goal: Objective, own: tuple[Constraint, ...], plan: Plan
) -> ScenarioVerdict:
    ids = case.scenarios.ids
    if not plan.scenarios:
        raise Refused(
            f"{case.name} has scenarios, and this plan is for one state of the world. "
            "Check it against one of them: --scenario ID, or instance.in_scenario(id)."
        )
    given = {response.id: response for response in plan.scenarios}
    responses = [given.get(name, Response(name, ())) for name in ids]
    if isinstance(attitude.scenarios, Regret) and not all(r.optimum for r in responses):
        raise InputError(
            "Regret is measured from each scenario's own optimum, and this plan does not record "
            "them. Solve under regret, with this plan as the start."
        )
    plans = (Plan(plan.open, response.routes, variables=plan.variables) for response in responses)
    parts = [
        _check(scenario, Uncertainty(attitude.demand), goal, own, known)
        for scenario, known in zip(case.in_scenarios, plans)
    ]
    stock = placed_stock(case, parts)
    if holding := float(stock.sum(axis=0) @ holding_costs(case)):
        parts = [
            _with_own_rules(_with_cost_limit(replace(part, holding=holding))) for part in parts
        ]
    shown = parts[case.scenarios.probability.argmax()]
    return ScenarioVerdict(
        shown.ledger,
        goal,
        shown.constraints,
        (*_mismatches(case, plan), *_by_scenario(ids, parts)),
        uncertainty=attitude,
        holding=holding,
        case=case,
        scenarios=dict(zip(ids, parts)),
        responses=tuple(responses),
        stock=stock,
    )


def _mismatches(case: Instance, plan: Plan) -> list[Violation]:
    named = [response.id for response in plan.scenarios]
    faults = {
        "the case has no scenario": [name for name in named if name not in case.scenarios.index],
        "the plan says nothing of scenario": sorted(set(case.scenarios.ids) - set(named)),
        "the plan repeats scenario": sorted({name for name in named if named.count(name) > 1}),
        "routes belong to no scenario, from": sorted({route.depot for route in plan.routes}),
    }
    return [Violation("scenario", f"{what} {listed(ids)}") for what, ids in faults.items() if ids]


def _by_scenario(ids: Sequence[str], parts: Sequence[Verdict]) -> list[Violation]:
    where: dict[Violation, list[str]] = {}
    for name, part in zip(ids, parts):
        for violation in part.violations:
            where.setdefault(violation, []).append(name)
    return [
        Violation(rule, f"in {listed(names, most=4)}: {message}")
        for (rule, message), names in where.items()
    ]
