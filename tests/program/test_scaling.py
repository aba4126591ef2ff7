"""Programs whose numbers differ widely in size. All are invented."""

import itertools

import numpy as np
import pytest
from milp_programs import program

import emlrp
from emlrp.program.scaling import Scaling, is_ill_conditioned
from emlrp.solvers import solve

PROVERS = ("highs", "cbc", "scip", "implicit", "exhaustive")
BITS = np.array(list(itertools.product([0, 1], repeat=11)))


def least(cost, matrix, lower, upper):
    totals = BITS @ matrix.T
    kept = ((totals >= lower) & (totals <= upper)).all(axis=1)
    return (BITS @ cost)[kept].min() if kept.any() else None


def nearly_tight(seed):
    rng = np.random.default_rng(seed)
    matrix = rng.integers(-3, 11, (2, 11)) * 10**6 + rng.integers(0, 3, (2, 11))
    matrix *= rng.random((2, 11)) < 0.65
    lower = matrix @ rng.integers(0, 2, 11) + rng.integers(-2, 3, 2)
    upper = lower + rng.choice([0, 3e6, np.inf], 2)
    return rng.integers(1, 60, 11), matrix, lower, upper


@pytest.mark.parametrize("name", PROVERS)
def test_rows_of_millions_that_turn_on_one_unit(name):
    for seed in range(40 if name == "highs" else 10):
        parts = nearly_tight(seed)
        result, best = solve(program(*parts), name), least(*parts)
        status = "infeasible" if best is None else "optimal"
        assert (result.status, result.objective) == (status, best), seed


@pytest.mark.parametrize("name", PROVERS)
@pytest.mark.parametrize("dear", [1, 6])
def test_tiny_costs_beside_huge_ones(name, dear):
    rng = np.random.default_rng(dear)
    cost = (1 + rng.random(11) / 100) * np.where(np.arange(11) < dear, 1e3, 1e-9)
    matrix = rng.integers(1, 9, (2, 11))
    parts = cost, matrix, matrix[:, dear:].sum(axis=1) // 2, np.inf
    result = solve(program(*parts), name)
    assert (result.status, result.objective) == ("optimal", pytest.approx(least(*parts), 1e-7, 0))


def test_a_tiny_coefficient_on_a_huge_variable():
    case = program([-1, 0], [[1, -1e-10]], row_upper=0, upper=[np.inf, 1e12], whole=False)
    assert solve(case, "highs").objective == pytest.approx(-100)


def test_scaling_keeps_solutions_and_their_values():
    matrix = [[1e-7, 2e-7, 0], [1, 1, 0], [0, 1, -4e8]]
    case = program(
        [-1e9, -1e9, 7], matrix, row_upper=[60, 5e8, 0], upper=[5e8, 5e8, 1], whole=[0, 0, 1]
    )
    case = type(case)(**vars(case) | {"offset": 5e17, "whole": case.whole > 0})
    scaling, values = Scaling.of(case), np.array([4e8, 1e8, 1])
    scaled = scaling.scaled(values)
    assert scaling.program.violations(scaled) == []
    assert scaling.program.value(scaled) / scaling.factor == 7
    assert scaled.max() <= 2048
    assert scaling.original(scaled).tolist() == values.tolist()


@pytest.mark.parametrize(
    ("row", "ill"),
    [([6, 8.000001], True), ([1234567, 7654321], True), ([1e-6, 1], True), ([6e6, 8e6], False)],
)
def test_which_rows_are_ill_conditioned(row, ill):
    assert is_ill_conditioned(program([1, 1], [row])) == ill


def line(demands, **tables):
    sites = [
        {"id": f"S{k}", "x": 3 * k - 4, "y": k % 2, "demand": q} for k, q in enumerate(demands)
    ]
    return emlrp.Instance.from_tables(
        **{"depots": [{"id": "D", "x": 0, "y": 5}], "sites": sites}
        | {"vehicles": [{"id": "van", "capacity": 10}]}
        | tables
    )


@pytest.mark.parametrize("name", ["highs", "cbc", "implicit"])
@pytest.mark.parametrize("split", [True, False])
def test_a_huge_price_hides_no_saving(name, split):
    demands, settings = [1.2, 0.6, 8.2, 0.6], {"split_deliveries": split}
    best = solve(line(demands, settings=settings), "highs")
    result = solve(line(demands, settings=settings | {"shortage_cost": 1e9}), name)
    assert (result.status, result.objective) == ("optimal", pytest.approx(best.objective))


@pytest.mark.parametrize("name", ["auto", "cbc", "implicit"])
def test_a_light_item_is_delivered(name):
    case = emlrp.Instance.from_tables(
        depots=[{"id": f"D{y}", "x": 0, "y": y, "capacity": 0.006} for y in (0, 9)],
        sites=[{"id": "A", "x": 5, "y": 20}, {"id": "B", "x": 20, "y": 5}],
        vehicles=[{"id": "van", "capacity": 0.01}],
        items=[{"id": "rice", "weight": 0.001}, {"id": "pills", "weight": 1e-6}],
        demand={"site": ["A", "B"] * 2, "item": ["rice"] * 2 + ["pills"] * 2}
        | {"quantity": [6, 5, 3, 1]},
    )
    result = solve(case, name)
    assert (result.status, result.unmet) == ("optimal", ())
