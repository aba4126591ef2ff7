"""Every library gives the true answer, or says that it has none."""

import itertools

import numpy as np
import pytest
from milp_programs import knapsacks, program
from scipy.optimize import linprog

from emlrp import Refused
from emlrp.solvers import registry, solve
from emlrp.solvers.milp import Cbc, CpSat, Highs, Scip, workers
from emlrp.solvers.milp.job import Report
from emlrp.solvers.run import Run

MIXED = [Highs(), Scip(), Cbc()]
every_solver = pytest.mark.parametrize("solver", [*MIXED, CpSat()], ids=repr)
mixed_solvers = pytest.mark.parametrize("solver", MIXED, ids=repr)


def random_program(seed, continuous=0):
    rng = np.random.default_rng(seed)
    columns, rows = (4 if continuous else 8) + continuous, rng.integers(1, 6)
    matrix = rng.integers(-9, 10, (rows, columns)) * (rng.random((rows, columns)) < 0.6) / 10
    middle = matrix @ rng.integers(0, 2, columns) + (rng.random(rows) < 0.2)
    return program(
        rng.normal(size=columns) * 10.0 ** rng.integers(-9, 13),
        matrix,
        middle - rng.choice([0, 0.3, np.inf], rows),
        middle + rng.choice([0, 0.3, np.inf], rows),
        whole=np.arange(columns) >= continuous,
    )


def solutions(case):
    """The best point for each choice of the 0-1 variables."""
    free = (~case.whole).sum()
    matrix = case.matrix.toarray()
    sides = np.r_[case.row_upper, -case.row_lower]
    matrix, sides = np.r_[matrix, -matrix][np.isfinite(sides)], sides[np.isfinite(sides)]
    for bits in itertools.product([0.0, 1.0], repeat=case.whole.sum()):
        room = sides - matrix[:, free:] @ bits
        if free:
            cost = case.cost[:free] / np.abs(case.cost).max()
            found = linprog(cost, matrix[:, :free], room, bounds=(0, 1))
            if found.success:
                yield np.r_[found.x, bits]
        elif (room >= -1e-12).all():
            yield np.array(bits)


def agrees_with_brute_force(case, solvers):
    points = sorted(solutions(case), key=case.cost.dot)
    for solver, start in itertools.product(solvers, [None, *points[:1], *points[-1:]]):
        outcome = solver.solve_program(case, Run(), start)
        assert outcome.status == ("optimal" if points else "infeasible"), (solver, outcome)
        if points:
            best = pytest.approx(case.cost @ points[0], rel=1e-8, abs=1e-9 * abs(case.cost).max())
            assert outcome.objective == case.cost @ outcome.values == best, solver


# With CBC's own settings, the last three give two false optima and a crash.
@pytest.mark.parametrize("seed", [*range(10), 113, 329, 387])
def test_0_1_programs_of_any_scale(seed):
    agrees_with_brute_force(random_program(seed), [*MIXED, CpSat()])


@pytest.mark.parametrize("seed", range(8))
def test_mixed_programs(seed):
    agrees_with_brute_force(random_program(seed, continuous=2), MIXED)


@every_solver
def test_optimal_is_not_claimed_inside_a_default_gap(solver):
    small = knapsacks(12, 2, seed=3)
    best = min(map(small.cost.dot, solutions(small)))
    matrix = np.c_[small.matrix.toarray(), np.zeros(2)]
    case = program([*small.cost, 1e8], matrix, row_upper=small.row_upper, lower=[0] * 12 + [1])
    assert solver.solve_program(case, Run()).objective == 1e8 + best


@every_solver
def test_a_row_is_not_broken_within_a_tolerance(solver):
    case = program([-2, -3], [[0.5, 0.50000003]], row_upper=1)
    outcome = solver.solve_program(case, Run())
    assert (outcome.status, outcome.objective) == ("optimal", -3)


@mixed_solvers
def test_continuous_values_are_exact(solver):
    case = program([1, 1], [[3, 1]], row_lower=1, whole=[False, True], offset=5.0)
    outcome = solver.solve_program(case, Run())
    assert outcome.values.tolist() == pytest.approx([1 / 3, 0], abs=1e-15)
    assert (outcome.status, outcome.objective) == ("optimal", pytest.approx(5 + 1 / 3))


@mixed_solvers
def test_an_unbounded_program_is_not_called_infeasible(solver):
    outcome = solver.solve_program(program([-1, 0], [[1, -1]], 0, 0, upper=np.inf), Run())
    assert (outcome.status, outcome.bound) == ("feasible", None)
    assert "unbounded" in outcome.notes[0]


@every_solver
@pytest.mark.parametrize(
    ("case", "objective"),
    [
        (program([], np.zeros((0, 0)), offset=4.0), 4),
        (program([1, -2], np.zeros((0, 2))), -2),
        (program([0, 0], [[1, 1]], row_lower=1), 0),
        (program([1, 0], [[1, 0]], row_lower=0.5, lower=[0, 2.5], upper=[1, 7]), 1),
        (program([-1], [[1]], row_upper=3e7, upper=1e9), -3e7),
        (program([1], [[0]], row_lower=1), None),
        (program([1], [[1]], lower=0.2, upper=0.8), None),
        (program([1, 1], [[2, 2]], 1, 1), None),
    ],
)
def test_degenerate_programs(solver, case, objective):
    outcome = solver.solve_program(case, Run())
    assert outcome.status == ("infeasible" if objective is None else "optimal")
    assert outcome.objective == objective


@pytest.mark.parametrize(
    ("change", "kind"), [({"whole": False}, "continuous"), ({"upper": np.inf}, "unbounded")]
)
def test_cpsat_refuses_what_it_would_round_or_cap(change, kind):
    with pytest.raises(Refused, match=rf"{kind} variables .*\(x\)"):
        CpSat().solve_program(program([1], [[2]], 1, **change), Run())


def test_any_solver_that_pulp_finds():
    case = knapsacks(8, 2)
    result = solve(case, "pulp:highs")
    assert (result.status, result.objective) == (
        "optimal",
        min(map(case.cost.dot, solutions(case))),
    )
    with pytest.raises(Refused, match=r"It finds .*pulp:PULP_CBC_CMD"):
        registry.create("pulp:nothing").solve_program(case, Run())


@pytest.mark.parametrize(
    "lie",
    [
        Report(claim="infeasible"),
        Report(claim="optimal", values=np.array([0.0, 1.0]), bound=30),
        Report(claim="optimal", values=np.array([0.0, 0.0]), bound=0),
    ],
)
@pytest.mark.repairs
def test_a_false_claim_is_not_passed_on(monkeypatch, lie):
    monkeypatch.setattr(workers, "work", lambda job, interrupt, listen: listen(lie))
    outcome = Highs().solve_program(program([20, 30], [[1, 1]], 1), Run(), np.array([1.0, 0.0]))
    assert (outcome.status, outcome.objective, outcome.bound) == ("feasible", 20, 0)
    assert "could not be verified" in outcome.notes[0]
