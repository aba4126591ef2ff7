"""The search reaches what brute force or a proof says is best."""

import brute_force
import pytest
from tiny_cases import classic_model, mixed_model


def ranks(result):
    verdict = result.verdict
    return verdict and tuple(verdict.standing)


@pytest.mark.parametrize("seed", range(1000, 1060))
def test_reaches_the_optimum_of_mixed_rules(seed):
    model = mixed_model(seed)
    if brute_force.size(model) > 72:
        model = mixed_model(seed, sites=2, most=2)
    best, result = brute_force.best(model), model.solve("ga", threads=1)
    if best is None:
        assert result.plan is None
    else:
        assert ranks(result) == pytest.approx(tuple(best))


@pytest.mark.parametrize("objective", ["cost", "arrival", "latest"])
@pytest.mark.parametrize("seed", range(3))
def test_reaches_the_proved_optimum_of_classic_rules(seed, objective):
    model = classic_model(seed, objective, sites=6, depots=3)
    proof, result = model.solve("highs"), model.solve("ga", threads=1)
    assert proof.status in ("optimal", "infeasible")
    assert result.objective == pytest.approx(proof.objective)


@pytest.mark.parametrize("seed", range(12))
def test_fractional_demand_leaves_no_dust(seed):
    model = mixed_model(seed, whole=False, sites=7, constraints=0, split=True)
    plan = model.solve("ga", iterations=4000).plan
    stops = [stop for route in plan.routes for stop in route.stops] if plan else []
    assert all(amount > 1e-9 for stop in stops for amount in stop.delivered.values())
