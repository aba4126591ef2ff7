"""Each genetic operator does its work, and each method uses a start. The cases are invented."""

from contextlib import contextmanager

import numpy as np
import pytest
from milp_programs import knapsacks

import emlrp
from emlrp.solvers import registry
from emlrp.solvers.ga import Genetic
from emlrp.solvers.ga.breeding import HEAT, Breeder
from emlrp.solvers.ga.context import search_context
from emlrp.solvers.ga.individual import Individual
from emlrp.solvers.ga.problem import Problem
from emlrp.solvers.heuristics.binary import BinaryOperators, Repairer
from emlrp.solvers.heuristics.box import GeneticAlgorithm, minimise
from emlrp.solvers.run import Run


def trips(individual):
    visits = individual.visits
    return {tuple(visits["site"][visits["trip"] == trip]) for trip in set(visits["trip"])}


@contextmanager
def breeding(**rates):
    """Two parents, the better first, and 80 of their offspring before any local search."""
    model = emlrp.Model(emlrp.generate(30, 5, seed=2))
    with search_context(Problem(model), model.objective, Run(iterations=10**6)) as context:
        settings, everywhere = context.steering, np.ones(5, bool)
        runs = [
            context.params(
                Individual.empty(everywhere, 1),
                n,
                HEAT,
                **settings.at_first(model.objective, everywhere),
            )
            for n in (3000, 0)
        ]
        parents = context.improve_and_record(runs)
        assert parents[0].fitness > parents[1].fitness
        breeder = Breeder(Genetic(**rates), context)
        yield parents, [child for _ in range(20) for child in breeder.breed(parents)[0]]


def test_selection_favours_the_better_parent():
    with breeding(crossover=0, mutation=0) as (parents, children):
        copies = [sum(trips(child) == trips(parent) for child in children) for parent in parents]
    assert sum(copies) == len(children)
    assert copies[0] > 1.5 * copies[1]


def test_crossover_gives_a_child_trips_of_both_parents():
    with breeding(crossover=1, mutation=0) as (parents, children):
        one, other = map(trips, parents)
    mixed = [c for c in children if trips(c) & (one - other) and trips(c) & (other - one)]
    assert len(mixed) > len(children) / 2


def test_mutation_changes_the_depots():
    with breeding(crossover=0, mutation=1) as (parents, children):
        moved = [c for c in children if all((c.opened != p.opened).any() for p in parents)]
    assert len(moved) > len(children) / 3


def test_ga_itself_returns_no_less_than_its_start():
    model = emlrp.Model(emlrp.generate(40, 4, seed=1))
    good = model.solve("ga", iterations=20_000, threads=1)
    cold, warm = (Genetic().solve_model(model, Run(iterations=1), s) for s in (None, good.plan))
    assert warm.objective <= good.objective * (1 + 1e-9) < cold.objective


@pytest.mark.parametrize("name", ["ga-binary", "pso", "implicit", "highs", "scip", "cbc", "cpsat"])
def test_a_program_solver_itself_returns_no_less_than_its_start(name):
    case = knapsacks(40, 5)
    good = registry.create("highs").solve_program(case, Run())
    warm = registry.create(name).solve_program(case, Run(iterations=1), good.values)
    assert warm.objective == good.objective


def test_binary_crossover_swaps_genes_and_mutation_flips_them():
    bits = BinaryOperators(Repairer(knapsacks(40, 2), Run()))
    first, second, point = np.zeros(40), np.ones(40), np.zeros(40)
    bits.mate(first, second)
    assert 5 < first.sum() < 35 and (first + second == 1).all()
    for _ in range(5):
        bits.mutate(point)
    assert point.any()


@pytest.mark.parametrize("rates", [(1, 0), (0, 1)], ids=["crossover", "mutation"])
def test_each_operator_alone_improves_on_the_first_generation(rates):
    def best(crossover, mutation):
        method = GeneticAlgorithm(20, crossover, mutation)
        return minimise(np.sum, [0] * 8, [1] * 8, method, run=Run(iterations=15)).value

    assert best(*rates) < 0.9 * best(0, 0)
