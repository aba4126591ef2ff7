"""A regret is never negative. The cases are invented."""

from dataclasses import replace

import emlrp
from emlrp.solvers.scenarios import improved_optima, with_optima


def solved():
    case = emlrp.Instance.from_tables(
        depots=[{"id": "D", "x": 0, "y": 0}],
        sites=[{"id": "S", "x": 3, "y": 4, "demand": 1}],
        vehicles=[{"id": "van", "capacity": 5, "fixed_cost": 1e9}],
        scenarios=[{"id": "only", "probability": 1}],
    )
    model = emlrp.Model(case, uncertainty="regret")
    plan = model.solve("ga", iterations=100, threads=1).plan
    return model, plan, plan.scenarios[0].optimum


def test_an_estimate_that_a_plan_beats_slightly_is_replaced():
    model, plan, own = solved()
    estimate = own._replace(objective=own.objective + 6, cost=own.cost + 6)
    assert improved_optima(model, plan, [(estimate, False)]) == [(own, False)]


def test_a_plan_that_delivers_less_for_less_has_no_negative_regret():
    model, plan, own = solved()
    idle = replace(plan, scenarios=(replace(plan.scenarios[0], routes=()),))
    verdict = emlrp.check(model, with_optima(idle, [(own, True)]))
    assert verdict.objective == 0 < verdict.standing.shortage
