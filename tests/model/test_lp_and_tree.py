"""The warm LP and the best-first tree that the exact methods share. The programs are invented."""

import math

import numpy as np
import pytest
from milp_programs import knapsacks, program

from emlrp.solvers.best_first import BestFirst
from emlrp.solvers.lp import Relaxation, WarmLp
from emlrp.solvers.run import Run


@pytest.mark.parametrize("iterations", [None, 5], ids=["in slices", "by callback"])
def test_an_lp_is_solved_again_until_the_run_is_interrupted(iterations):
    run = Run(iterations=iterations)
    lp = WarmLp(run, knapsacks(60, 5))
    assert lp.solve() == "optimal"
    lp.set_bounds(range(60), [1] * 60, [1] * 60)
    assert lp.solve() == "infeasible"
    run.interrupt.set()
    assert Relaxation(knapsacks(60, 5), run).solve() is None
    if iterations:
        assert WarmLp(run, knapsacks(60, 5)).solve() == "stopped"


def packing_lp():
    matrix = np.random.default_rng(0).random((150, 150))
    return program(-np.ones(150), matrix, row_upper=1, upper=1, whole=False)


def test_an_iteration_limit_covers_all_slices_of_a_solve(monkeypatch):
    monkeypatch.setattr("emlrp.solvers.lp._SLICE", 1e-4)
    lp = WarmLp(Run(), packing_lp(), simplex_iteration_limit=40)
    assert (lp.solve(), lp.iterations) == ("stopped", 40)
    assert lp.highs.getOptionValue("simplex_iteration_limit")[1] == 40


def test_slices_too_short_for_one_iteration_grow(monkeypatch):
    monkeypatch.setattr("emlrp.solvers.lp._SLICE", 1e-9)
    assert WarmLp(Run(time_limit=60), packing_lp()).solve() == "optimal"


def test_a_second_goal_keeps_the_optimum_of_the_first():
    lp = Relaxation(program([-1, -1], [[1, 1]], row_upper=3e6, upper=2e6, whole=False), Run())
    assert lp.solve().value == pytest.approx(-3e6)
    lp.fix_optimal_face()
    lp.set_costs(np.array([1.0, 0]))
    assert lp.solve().values == pytest.approx([1e6, 2e6])


@pytest.mark.parametrize(("newest_first", "order"), [(False, "abc"), (True, "acb")])
def test_nodes_come_by_bound_until_the_cutoff(newest_first, order):
    tree = BestFirst(newest_first)
    assert tree.bound == math.inf
    tree.add(2, "b", "c")
    tree.add(5, "d")
    tree.add(1, "a")
    assert not list(tree.explore(lambda: True))
    assert "".join(node for _, node in tree.explore(lambda: False, lambda: 5)) == order
    assert tree.bound == 5
