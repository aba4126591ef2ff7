"""The genetic operators for routing plans."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from emlrp.objective import Objective
from emlrp.solvers.ga.annealer import AnnealParams
from emlrp.solvers.ga.context import SearchContext
from emlrp.solvers.ga.driver import GeneticDriver, Genome, StallRule, depot_flags
from emlrp.solvers.ga.individual import Individual
from emlrp.solvers.ga.population import survivors
from emlrp.solvers.ga.variation import (
    cross,
    move_trips,
    move_vehicle,
    other_depots,
    relocate,
    retire_vehicle,
)

if TYPE_CHECKING:
    from emlrp.solvers.ga import Genetic

OFFSPRING, MOST_OFFSPRING = 4, 16  # in a generation
HEAT = (0.25, 0.02)
REBASE = 0.25  # the share of mutations that base a vehicle elsewhere
WHOLE = 250  # above so many sites, a child is annealed only where it differs from its parent


class Breeder(GeneticDriver[Individual]):
    """Crossover exchanges trips between plans. Mutation changes depots or the fleet."""

    def __init__(self, settings: "Genetic", context: SearchContext) -> None:
        self.context, self.sites = context, len(context.problem.wanted)
        stall = StallRule(20_000 * (self.sites + 2) ** 2)
        super().__init__(settings, context.history, context.rng, stall)

    @property
    def improved_at(self) -> int:
        return self.context.improved_at

    def offspring_count(self) -> int:
        # Breeding is serial, so under a time limit each thread gets several children.
        budget = self.budget
        count = min(OFFSPRING * budget.width, MOST_OFFSPRING) if budget.by_clock else OFFSPRING
        return budget.width * math.ceil(count / budget.width)

    def improve(self, children: list[Individual], mutated: bool) -> list[Individual]:
        runs = self.runs(children, mutated, lambda _: self.context.objective)
        return self.context.improve_and_record(runs)

    def survive(self, candidates: list[Individual], size: int, variety: float) -> list[Individual]:
        return survivors(candidates, size, variety)

    def runs(
        self,
        children: list[Individual],
        mutated: bool,
        objective_for: Callable[[Individual], Objective],
    ) -> list[AnnealParams]:
        """Return the parameters of an annealing run for each child."""
        context, budget, sites = self.context, self.budget, self.sites
        # Iterations for each site. A long budget is better spent on them than on more generations.
        sweeps = min(max((budget.spent + budget.left()) / (1500 * sites), 30), 150)
        # Trips take longer to settle around other depots, or into fewer vehicles.
        iterations = sweeps * min(max(sites, 8), 200) * (4 if mutated else 1)
        if not budget.open_ended:
            iterations = min(iterations, budget.left() / len(children) + 1)
        for child in children if sites <= WHOLE else ():
            child.changed = None
        settings = [context.steering.varied(objective_for(c), context.best) for c in children]
        return [context.params(c, iterations, HEAT, **aim) for c, aim in zip(children, settings)]

    def encode(self, individual: Individual) -> Genome:
        """Return the giant tour: the sites in the order of their first visits, unserved last."""
        wanted = self.context.problem.wanted
        genes = np.searchsorted(wanted, individual.visits["site"]).tolist()
        tour = dict.fromkeys([*genes, *range(len(wanted))])
        return Genome(tour, individual.fitness, individual.opened)

    def decode(self, genome: Genome, child: Individual) -> None:
        """Cut the giant tour into trips at the sites that began the child's trips.

        The annealer then takes out visits that break a rule, and inserts what is unserved.
        """
        if sorted(genome) != list(range(self.sites)):
            raise ValueError(f"an individual must be a permutation of 0 to {self.sites - 1}")
        opened = depot_flags(genome.open, len(child.opened))
        if genome != self.encode(child) and len(child.visits):
            _reorder(child, self.context.problem.wanted[genome])
        estimator = self.context.estimator
        opened = np.where(np.isin(range(len(opened)), estimator.free), opened, child.opened)
        if (opened != child.opened).any() and estimator.admissible(opened, child.opened):
            relocate(estimator, child, opened)
        child.changed = None

    def mate(self, child: Individual, donor: Individual) -> None:
        cross(self.context.estimator, self.rng, child, donor)

    def mutate(self, child: Individual) -> None:
        context, rng, estimator = self.context, self.rng, self.context.estimator
        if context.problem.rules.repeats and rng.random() < REBASE:
            move_vehicle(context.problem, rng, child)
            return
        if (
            context.objective.cost
            and rng.random() < 0.35
            and retire_vehicle(context.problem, rng, child)
        ):
            return
        opened = None
        if context.shortlist and rng.random() < 0.6:
            opened = context.shortlist[min(rng.geometric(0.25), len(context.shortlist)) - 1]
        if opened is None or (opened == child.opened).all():
            opened = other_depots(estimator, rng, child.opened, estimator.free)
        if opened is None:
            return
        if context.problem.rules.chained or rng.random() < 0.3:
            relocate(estimator, child, opened)
        else:
            move_trips(context.problem, child, opened)


def _reorder(child: Individual, sites: np.ndarray) -> None:
    """Put the child's first visit to each site in this order, and drop its other visits."""
    child.keep(np.sort(np.unique(child.visits["site"], return_index=True)[1]))
    row_of = {site: row for row, site in enumerate(child.visits["site"].tolist())}
    rows = np.array([row_of[site] for site in sites.tolist() if site in row_of])
    begins = np.diff(child.visits["trip"], prepend=-1) != 0
    rows = np.roll(rows, -begins[rows].argmax())
    heads = rows[begins[rows]][begins[rows].cumsum() - 1]  # by visit: the row that begins its trip
    order = np.argsort(heads, kind="stable")  # each vehicle's trips stay together and in order
    visits = child.visits[heads[order]]
    visits["site"] = child.visits["site"][rows[order]]
    child.visits, child.amounts = visits, child.amounts[rows[order]]
