"""The search where vehicles are too few. The cases are invented."""

import brute_force
import numpy as np
import pytest
from tiny_cases import scarce_model

import emlrp


def villages(seed, sites=40):
    """Two vehicles and three depots, for about four times the need that they can carry."""
    draw = np.random.default_rng(seed)
    xy = draw.uniform(0, 80, (sites + 3, 2)).round(1)
    return emlrp.Instance.from_tables(
        depots={"id": ["A", "B", "C"], "x": xy[:3, 0], "y": xy[:3, 1], "load_time": 20},
        sites={
            "id": [f"S{number}" for number in range(sites)],
            "x": xy[3:, 0],
            "y": xy[3:, 1],
            "people": draw.integers(20, 400, sites),
            "service_time": 10,
        },
        items={"id": ["water", "medicine"], "weight": [20, 1], "per_person": [0.3, 0.05]},
        vehicles=[{"id": "truck", "capacity": 2000, "count": 2, "speed": 40, "shift": 600}],
    )


def test_deprivation_is_far_below_that_of_the_plan_with_most_weight():
    case = villages(1)
    fair = emlrp.Model(case).solve("ga", iterations=8000).verdict
    by_weight = case.with_tables(settings={"shortage": "weight"})
    heavy = emlrp.Model(by_weight).solve("ga", iterations=8000).verdict
    assert fair.deprivation < 0.75 * heavy.deprivation
    assert fair.sites_with_nothing < heavy.sites_with_nothing
    assert heavy.unmet_weight < fair.unmet_weight


def test_seeds_agree_on_deprivation():
    model = emlrp.Model(villages(2, sites=30))
    found = [model.solve("ga", iterations=90_000, seed=seed).deprivation for seed in range(3)]
    assert max(found) < 1.03 * min(found)


@pytest.mark.parametrize("seed", range(2000, 2020))
def test_reaches_the_optimum_under_the_shortage_controls(seed):
    model = scarce_model(seed)
    if brute_force.size(model) > 72:
        model = scarce_model(seed, sites=2, most=2)
    best, verdict = brute_force.best(model), model.solve("ga", threads=1).verdict
    assert (tuple(verdict.standing) if verdict else None) == (best and pytest.approx(tuple(best)))
