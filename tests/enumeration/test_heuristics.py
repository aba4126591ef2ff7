import random

import numpy as np
import pytest
from programs import brute_force, make, market_split, one_machine, random_program

from emlrp.errors import InputError
from emlrp.solvers.heuristics import BinaryGenetic, ParticleSwarm
from emlrp.solvers.heuristics.box import GeneticAlgorithm, Swarm, minimise
from emlrp.solvers.run import Run

VARIANTS = ["constriction", "momentum", "immune"]
SOLVERS = [BinaryGenetic(population=12), *(ParticleSwarm(v, particles=12) for v in VARIANTS)]


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("kinds", [(8, 0, 0), (4, 2, 0), (3, 0, 2)])
def test_answers_are_solutions_and_claims_are_true(solver, kinds):
    reached = []
    for seed in range(15):
        program = random_program(seed, *kinds)
        optimum, outcome = brute_force(program), solver.solve_program(program, Run(iterations=8))
        if optimum is None:
            assert outcome.status in ("infeasible", "unknown")
            continue
        assert not program.violations(outcome.values)
        assert outcome.objective == pytest.approx(program.value(outcome.values))
        assert outcome.bound <= optimum + 1e-7 * max(abs(optimum), 1)
        reached.append(outcome.objective == pytest.approx(optimum))
        assert reached[-1] or outcome.status == "feasible"
    assert np.mean(reached) > 0.8


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_seed_repeats_and_the_global_generator_is_restored(solver):
    program = one_machine(0, 6, 100)[0]
    state = random.getstate()
    first, second = (solver.solve_program(program, Run(iterations=5, seed=3)) for _ in range(2))
    assert random.getstate() == state
    assert first.values.tolist() == second.values.tolist()
    assert (first.stopped_by, first.stats["generations"]) == ("iterations", 5)


@pytest.mark.parametrize("solver", [BinaryGenetic(patience=3), ParticleSwarm(patience=3)])
def test_stopping(solver):
    program = make([-6, -5, -5], [[5, 4, 4]], row_upper=8.9)
    outcome = solver.solve_program(program, Run())
    assert (outcome.objective, outcome.stopped_by) == (-10, "no_improvement")
    assert solver.solve_program(market_split(6), Run(time_limit=0.2)).stopped_by == "time_limit"


def test_a_start_is_never_lost():
    program = make([-6, -5, -5], [[5, 4, 4]], row_upper=8.5)
    outcome = BinaryGenetic().solve_program(program, Run(time_limit=0), np.array([0.0, 1, 1]))
    assert outcome.objective == -10


@pytest.mark.parametrize("method", [GeneticAlgorithm(), *(Swarm(variant=v) for v in VARIANTS)])
def test_any_function_over_a_box(method):
    seen = []

    def bowl(x):
        seen.append(x.copy())
        return (x[0] - 3) ** 2 + 10 * (x[1] + 0.5) ** 2

    found = minimise(bowl, [-10, -1, 7], [10, 0, 7], method, most_evaluations=900)
    assert len(seen) == found.evaluations == 900
    assert (np.clip(seen, [-10, -1, 7], [10, 0, 7]) == seen).all()
    assert found.best == pytest.approx([3, -0.5, 7], abs=0.05)


def test_bad_parameters():
    with pytest.raises(InputError, match="constriction, momentum, immune"):
        ParticleSwarm(variant="quantum")
    with pytest.raises(InputError, match="from 0 to 1"):
        BinaryGenetic(mutation=2)
    for box in ([0], [1, 2]), ([1], [0]), ([0], [np.inf]):
        with pytest.raises(InputError, match="lower"):
            minimise(np.sum, *box)
