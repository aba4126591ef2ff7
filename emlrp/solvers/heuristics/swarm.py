"""A particle swarm on DEAP, in three variants."""

from dataclasses import dataclass

import numpy as np
from deap import base, tools

from emlrp.program.program import Floats
from emlrp.solvers.heuristics.quest import Member, Quest

CONSTRICTION, CONSTRICTED_PULL = 0.7298, 2.05  # Clerc and Kennedy's values
INERTIA, PULL, MOMENTUM = 0.6, 2.0, 0.1
COOLING = 50  # generations in which the quantum spread falls from 1 to a half
RESTART_AFTER = 40  # generations in which the swarm's best stood still


@dataclass(eq=False)
class Particle:
    now: Member
    best: Member
    velocity: Floats


def fly(quest: Quest, particles: int = 30, variant: str = "constriction") -> Quest:
    """Returns the quest, finished. The variants are constriction, momentum and immune."""
    moves = {"constriction": _constricted, "momentum": _with_momentum, "immune": _quantum}
    toolbox = base.Toolbox()
    toolbox.register("move", moves[variant], quest.rng)
    toolbox.register("select", tools.selBest)
    swarm, age, standing = _scatter(quest, particles), 0, 0
    for _ in quest.generations():
        (leader,) = toolbox.select([particle.best for particle in swarm], 1)
        centre = np.mean([particle.best.point for particle in swarm], axis=0)
        for particle in swarm:
            point = toolbox.move(particle, _View(leader.point, centre, age))
            particle.now = Member(np.clip(point, 0, 1))
            particle.velocity[particle.now.point != point] = 0  # it stops at a wall
            _remember(quest, particle, particle.now)
        if variant == "immune":
            _select_clones(quest, swarm)
        improved = any(particle.best.fitness > leader.fitness for particle in swarm)
        age, standing = age + 1, 0 if improved else standing + 1
        if standing == RESTART_AFTER:
            swarm, age, standing = _scatter(quest, particles), 0, 0
    return quest


@dataclass(frozen=True)
class _View:
    """What every particle knows of the swarm."""

    leader: Floats
    centre: Floats  # of the particles' own bests
    age: int


def _scatter(quest: Quest, count: int) -> list[Particle]:
    return [Particle(one, one, np.zeros_like(one.point)) for one in quest.newcomers(count)]


def _remember(quest: Quest, particle: Particle, member: Member) -> None:
    quest.judge([member])
    if member.fitness >= particle.best.fitness:
        particle.best = member


def _pull(rng: np.random.Generator, particle: Particle, view: _View) -> Floats:
    own, social = rng.random((2, len(view.leader)))
    point = particle.now.point
    return own * (particle.best.point - point) + social * (view.leader - point)


def _constricted(rng: np.random.Generator, particle: Particle, view: _View) -> Floats:
    pull = CONSTRICTED_PULL * _pull(rng, particle, view)
    particle.velocity = CONSTRICTION * (particle.velocity + pull)
    return particle.now.point + particle.velocity


def _with_momentum(rng: np.random.Generator, particle: Particle, view: _View) -> Floats:
    """The step blends the new velocity with the last, which damps the swing about an optimum."""
    last = particle.velocity
    particle.velocity = INERTIA * last + PULL * _pull(rng, particle, view)
    return particle.now.point + (1 - MOMENTUM) * particle.velocity + MOMENTUM * last


def _quantum(rng: np.random.Generator, particle: Particle, view: _View) -> Floats:
    """No velocity: the particle appears near an attractor, the nearer as the swarm agrees."""
    share = rng.random(len(view.leader))
    attractor = share * particle.best.point + (1 - share) * view.leader
    spread = (1 - view.age % COOLING / (2 * COOLING)) * np.abs(view.centre - particle.now.point)
    return attractor + rng.laplace(size=len(share)) * spread


def _select_clones(quest: Quest, swarm: list[Particle]) -> None:
    """Clone the best, mutating the better ones less, and replace the most crowded of the rest."""
    swarm.sort(key=lambda particle: particle.best.fitness, reverse=True)
    elite, size = max(len(swarm) // 10, 1), len(swarm[0].velocity)
    for rank, particle in enumerate(swarm[:elite], start=1):
        for _ in range(max(elite // rank, 1)):
            noise = quest.rng.normal(0, 0.05 * rank, size) * (quest.rng.random(size) * size < 2)
            _remember(quest, particle, Member(np.clip(particle.best.point + noise, 0, 1)))
    points = np.array([particle.best.point for particle in swarm])
    room = [np.abs(points[:k] - points[k]).sum(axis=1).min() for k in range(elite, len(swarm))]
    if room:
        swarm[elite + int(np.argmin(room))] = _scatter(quest, 1)[0]
