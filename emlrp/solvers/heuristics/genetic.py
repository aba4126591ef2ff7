"""A plain genetic algorithm on DEAP: tournaments, crossover, mutation, and the best survive."""

from collections.abc import Callable

from deap import algorithms, base, tools

from emlrp.program.program import Floats
from emlrp.solvers.heuristics.quest import Member, Quest
from emlrp.solvers.run import seeded_random

RESTART_AFTER = 30  # generations in which the population's best stood still


def blend(first: Floats, second: Floats) -> None:
    tools.cxSimulatedBinaryBounded(first, second, eta=5.0, low=0.0, up=1.0)


def nudge(point: Floats) -> None:
    tools.mutPolynomialBounded(point, eta=15.0, low=0.0, up=1.0, indpb=1 / max(len(point), 1))


def evolve(
    quest: Quest,
    population: int = 30,
    crossover: float = 0.8,
    mutation: float = 0.8,
    mate: Callable[[Floats, Floats], None] = blend,
    mutate: Callable[[Floats], None] = nudge,
) -> Quest:
    """Returns the quest, finished. `mate` and `mutate` change points of the unit box in place."""
    toolbox = base.Toolbox()
    toolbox.register("clone", Member.clone)
    toolbox.register("mate", _on_members, mate)
    toolbox.register("mutate", _on_members, mutate)
    with seeded_random(quest.run.seed):
        members, standing = quest.newcomers(population), 0
        for _ in quest.generations():
            leader = max(member.fitness for member in members)
            parents = tools.selTournament(members, population, tournsize=2)
            children = algorithms.varAnd(parents, toolbox, crossover, mutation)
            quest.judge(children)
            # One member of each value, so that copies of the best do not take over.
            distinct = {member.fitness.values: member for member in members + children}
            members = tools.selBest(list(distinct.values()), population)
            standing = 0 if members[0].fitness > leader else standing + 1
            if standing == RESTART_AFTER:
                members, standing = quest.newcomers(population), 0
    return quest


def _on_members(operator: Callable[..., None], *members: Member) -> tuple[Member, ...]:
    operator(*(member.point for member in members))
    return members
