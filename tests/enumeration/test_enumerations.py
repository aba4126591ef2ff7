import math
import threading
from dataclasses import replace

import milp_programs
import numpy as np
import pytest
from programs import brute_force, make, market_split, one_machine, partitions, random_program

import emlrp
from emlrp.errors import InputError, Refused
from emlrp.program import Program
from emlrp.solvers.enumeration import Exhaustive, Implicit, depth_first
from emlrp.solvers.enumeration.groups import Groups
from emlrp.solvers.run import Run

SOLVERS = [Exhaustive(), Implicit(), Implicit(steps=True), Implicit(textbook=True)]
BELL = {4: 15, 8: 4140, 12: 4_213_597, 14: 190_899_322}


def assert_all_find(program, optimum):
    for solver in SOLVERS:
        outcome = solver.solve_program(program, Run())
        if optimum is None:
            assert (outcome.status, outcome.values) == ("infeasible", None)
        else:
            assert outcome.status == "optimal"
            assert outcome.objective == outcome.bound == pytest.approx(optimum, rel=1e-7, abs=1e-9)
            assert program.value(outcome.values) == pytest.approx(optimum, rel=1e-7, abs=1e-9)
            assert not program.violations(outcome.values)


@pytest.fixture(params=["compiled simplex", "HiGHS"])
def either_lp(request, monkeypatch):
    if request.param == "HiGHS":
        monkeypatch.setattr(depth_first, "MOST_DENSE_ROWS", 0)


@pytest.mark.parametrize("kinds", [(9, 0, 0), (5, 3, 0), (3, 1, 2)])
def test_random_programs_agree_with_brute_force(kinds, either_lp):
    optima = []
    for seed in range(40):
        program = random_program(seed, *kinds)
        optima.append(brute_force(program))
        assert_all_find(program, optima[-1])
    assert 0 < optima.count(None) < len(optima)


@pytest.mark.parametrize("big", [1e2, 1e5, 1e8])
def test_big_m_timing_rows(big, either_lp):
    assert_all_find(*one_machine(1, 5, big))


@pytest.mark.parametrize(
    ("program", "optimum"),
    [
        (make([], []), 0),
        (make([], [[]], 1, 1), None),
        (make([1, -2], []), -2),
        (make([1], [], lower=0.2, upper=0.8), None),
        (make([-1, -1], [[0.1, 0.2]], row_upper=0.3), -2),
        (make([-1, -1], [[0.1, 0.2000001]], row_upper=0.3), -1),
        (make([1, 1], [[2, 3]], 7.5, lower=0, upper=np.inf), 3),
        (make([1], [[2]], -7, lower=-np.inf, upper=np.inf), -3),
        (make([1e9, 1e9 + 1, 1], [[1, 1, 0]], 1, 1), 1e9),
        (make([3, 2, 5], [[1, 1, -1]], 0, 0, lower=[0, 0, 1]), 7),
    ],
)
def test_edge_programs(program, optimum):
    assert_all_find(program, optimum)


def test_an_unbounded_program_is_an_error():
    program = make([-1, 1], [[1, -1]], 0, upper=[np.inf, 1], whole=[False, True])
    with pytest.raises(InputError, match="without end"):
        Implicit().solve_program(program, Run())


@pytest.mark.parametrize("sites", [4, 8])
def test_exhaustive_visits_each_partition_once(sites):
    stats = Exhaustive().solve_program(partitions(sites), Run()).stats
    assert stats["visited"] == stats["combinations"] == stats["feasible"] == BELL[sites]


def test_exhaustive_visits_infeasible_combinations_too():
    stats = Exhaustive().solve_program(make([1] * 10, [[1] * 10], row_upper=1), Run()).stats
    assert (stats["visited"], stats["feasible"]) == (1024, 11)


def test_exhaustive_handles_more_groups_than_a_word_has_bits():
    chain = np.eye(130, 131) + np.eye(130, 131, 1)
    outcome = Exhaustive().solve_program(make([1] * 131, chain, 1, 1), Run())
    assert (outcome.objective, outcome.stats["visited"]) == (65, 2)


def test_skipping_what_rows_forbid_loses_no_optimum():
    skipped = 0
    for seed in range(80):
        program = random_program(seed, 11)
        every = Exhaustive().solve_program(program, Run())
        try:
            some = Exhaustive(every.stats["combinations"] - 1).solve_program(program, Run())
        except Refused:
            continue
        assert (some.status, some.objective) == (every.status, pytest.approx(every.objective))
        skipped += some.stats["visited"] < every.stats["visited"]
    assert skipped > 20


def test_counts_are_exact_or_near():
    assert Groups.of(partitions(12)).count() == (BELL[12], True)
    count = Groups.of(partitions(14)).count()
    assert not count.exact
    assert 0.5 < count.number / BELL[14] < 2


def test_exhaustive_refuses_with_the_count_and_a_remedy():
    with pytest.raises(Refused, match=r"1,099,511,627,776 combinations.*implicit"):
        Exhaustive().solve_program(make([1] * 40, [[1] * 40], 3), Run())
    with pytest.raises(Refused, match=r"about 1\.1e602"):
        Exhaustive().solve_program(make([1] * 2000, [[1] * 2000], 3), Run())


def test_named_sums_add_no_combinations():
    model = emlrp.Model(emlrp.generate(5, 2, seed=1))
    exhaustive, implicit = model.solve("exhaustive"), model.solve("implicit")
    assert exhaustive.stats["visited"] == implicit.stats["combinations"] <= 454 * 4
    assert exhaustive.objective == pytest.approx(implicit.objective)


def test_implicit_rules_out_nearly_everything():
    result = emlrp.Model(emlrp.generate(12, 4, seed=0)).solve("implicit")
    assert result.status == "optimal"
    assert result.stats["nodes"] * 1000 < result.stats["combinations"]
    assert result.stats["ruled_out"] > 0.999


def test_the_table_of_steps():
    rows = [[-1, 3, -5, -1, 4], [2, -6, 3, 2, -2], [0, 1, -2, 1, 1]]
    program = make([5, 7, 10, 3, 1], rows, row_upper=[-2, 0, -1])
    outcome = Implicit(steps=True).solve_program(program, Run())
    assert outcome.objective == 17
    assert len(outcome.stats["steps"]) == outcome.stats["nodes"]
    assert outcome.notes[0].split()[:6] == [
        "step",
        "chosen",
        "forced",
        "bound",
        "filter",
        "decision",
    ]
    assert "feasible at 17" in outcome.notes[0]


def test_bounds_hold_wherever_the_walk_is_stopped():
    program, optimum = one_machine(2, 6, 100)
    for solver in SOLVERS:
        for nodes in (1, 2, 5, 17, 60):
            outcome = solver.solve_program(program, Run(iterations=nodes))
            assert outcome.stopped_by == "iterations"
            assert outcome.status in ("feasible", "unknown")
            assert outcome.bound <= optimum + 1e-9 <= (outcome.objective or math.inf) + 2e-9


@pytest.mark.parametrize(
    ("solver", "program"),
    [(Implicit(), market_split(6)), (Exhaustive(1e13), make(np.arange(40) - 20, [[1] * 40], 3))],
)
def test_limits_and_interrupts_stop_the_search(solver, program):
    timed = solver.solve_program(program, Run(time_limit=0.3))
    assert timed.stopped_by == "time_limit"
    assert timed.status != "optimal"
    interrupt = threading.Event()
    run = Run(interrupt=interrupt, on_progress=lambda _: interrupt.set())
    stopped = solver.solve_program(program, run)
    assert (stopped.status, stopped.stopped_by) == ("feasible", "interrupt")
    assert stopped.bound <= stopped.objective


def test_a_start_is_kept_and_a_bad_one_ignored():
    program, optimum = one_machine(3, 6, 100)
    cold = Implicit().solve_program(program, Run())
    warm = Implicit().solve_program(program, Run(iterations=1), cold.values)
    assert warm.objective == pytest.approx(optimum)
    misled = Implicit().solve_program(program, Run(), np.zeros_like(cold.values))
    assert misled.objective == pytest.approx(optimum)


@pytest.mark.parametrize(
    ("name", "optimum"),
    {"p0033": 3089, "stein27": 18, "lseu": 1120, "enigma": 0, "mod008": 307, "p0201": 7615}.items(),
)
def test_implicit_proves_miplib(shared, name, optimum):
    program = Program.read(shared / "data/reference/miplib3_binary" / f"{name}.mps")
    outcome = Implicit().solve_program(replace(program, offset=0.5), Run())
    assert (outcome.status, outcome.objective) == ("optimal", optimum + 0.5)


def test_the_textbook_method_uses_no_lp_and_fewer_nodes_than_exhaustive():
    model = emlrp.Model(emlrp.generate(6, 3, seed=1))  # invented
    every, bounded = model.solve("exhaustive"), model.solve("implicit")
    balas = model.solve("implicit", textbook=True)
    assert balas.status == "optimal" and balas.objective == pytest.approx(every.objective)
    assert balas.stats["pivots"] == 0 < bounded.stats["pivots"]
    assert {stage["method"] for stage in balas.stats["stages"]} <= {"implicit", "local search"}
    assert balas.stats["combinations"] == every.stats["visited"]
    assert bounded.stats["nodes"] < balas.stats["nodes"] < every.stats["visited"] / 10
    assert f"{balas.stats['nodes']:,} nodes" in balas.notes[0]


def test_the_ceiling_test_fixes_what_would_break_the_filter():
    program = milp_programs.program([5, 6, 7, 8], [[1, 1, 1, 1]], row_lower=1)
    outcome = Implicit(textbook=True).solve_program(program, Run(), np.array([1.0, 0, 0, 0]))
    assert (outcome.status, outcome.stats["nodes"]) == ("optimal", 1)
