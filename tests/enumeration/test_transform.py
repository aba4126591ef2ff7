import numpy as np
import pytest
from programs import brute_force, make, partitions, random_program
from scipy.optimize import linear_sum_assignment

import emlrp
from emlrp.errors import Refused
from emlrp.solvers.enumeration import Implicit
from emlrp.solvers.run import Run
from emlrp.solvers.transform import Transform


def sums(rows, columns):
    return np.kron(np.eye(rows), np.ones(columns)), np.kron(np.ones(rows), np.eye(columns))


def assert_like_implicit(program):
    outcome, proved = (s.solve_program(program, Run()) for s in (Transform(), Implicit()))
    assert outcome.status == proved.status
    assert outcome.objective == pytest.approx(proved.objective)
    assert outcome.values is None or not program.violations(outcome.values)


def full_loads(seed, **vehicle):
    rng = np.random.default_rng(seed)
    x, y = rng.uniform(0, 50, (2, 11))
    return emlrp.Instance.from_tables(
        depots={"id": list("ABCD"), "x": x[:4], "y": y[:4], "open_cost": 30, "capacity": 65},
        sites={"id": list("abcdefg"), "x": x[4:], "y": y[4:], "demand": 20},
        vehicles=[{"id": "truck", "capacity": 20, "fixed_cost": 7, **vehicle}],
        settings={"split_deliveries": False, "shortfall": False},
    )


@pytest.mark.parametrize("size", [1, 2, 7, 40])
def test_assignment(size):
    cost = np.random.default_rng(size).normal(0, 1e3, (size, size))
    outcome = Transform().solve_program(
        make(cost.ravel(), np.vstack(sums(size, size)), 1, 1), Run()
    )
    assert outcome.status == "optimal"
    assert outcome.objective == pytest.approx(cost[linear_sum_assignment(cost)].sum())


@pytest.mark.parametrize("seed", range(12))
def test_transport_with_shuffled_rows_missing_links_and_decimals(seed):
    rng = np.random.default_rng(seed)
    linked, order, whole = rng.random(20) < 0.7, rng.permutation(9), seed % 2 == 0
    supply, demand = rng.integers(20, 90, 4) / 10, rng.integers(10, 40, 5) / 10
    lower, upper = np.r_[[-np.inf] * 4, demand], np.r_[supply, [np.inf] * 5]
    matrix = np.vstack(sums(4, 5))[order][:, linked]
    cost = rng.uniform(-1, 9, linked.sum())
    assert_like_implicit(make(cost, matrix, lower[order], upper[order], 0, np.inf, whole))


@pytest.mark.parametrize("seed", range(4))
def test_depot_choice_with_shares_of_unequal_demands(seed):
    rng = np.random.default_rng(seed)
    by_depot, by_site = sums(4, 6)
    weights = by_depot * np.tile(rng.integers(5, 30, 6), 4)
    matrix = np.block([[np.zeros((6, 4)), by_site], [-45 * np.eye(4), weights]])
    cost, whole = rng.uniform(10, 90, 28), np.arange(28) < 4
    assert_like_implicit(
        make(cost, matrix, [1] * 6 + [-np.inf] * 4, [1] * 6 + [0] * 4, whole=whole)
    )


@pytest.mark.parametrize("objective", ["cost", "arrival"])
@pytest.mark.parametrize("vehicle", [{"trips": 1}, {"trips": 1, "count": 7}, {"fixed_cost": 0}])
def test_cases_where_each_trip_serves_one_site(objective, vehicle):
    model = emlrp.Model(full_loads(1, **vehicle), objective)
    model.add(model.open["A"] + model.open["B"] <= 1)
    result, proved = model.solve("transform"), model.solve("implicit")
    assert result.status == "optimal"
    assert (result.objective, result.cost) == pytest.approx((proved.objective, proved.cost))


def test_any_answer_on_random_programs_is_right():
    answered = 0
    for seed in range(150):
        program = random_program(seed, 5, 1)
        try:
            outcome = Transform().solve_program(program, Run())
        except Refused:
            continue
        answered += 1
        assert outcome.objective == pytest.approx(brute_force(program)), seed
    assert answered > 20


def test_refusals_say_why():
    with pytest.raises(Refused, match=r"several sites.*Use implicit"):
        Transform().solve_program(partitions(4), Run())
    with pytest.raises(Refused, match="unequally"):
        Transform().solve_program(make([-6, -5, -5], [[5, 4, 4]], row_upper=8.5), Run())
    with pytest.raises(Refused, match="without end"):
        Transform().solve_program(make([-1, 1], [[1, 1]], 1, upper=np.inf), Run())
