"""Minimise any function over a box, by a genetic algorithm or a particle swarm on DEAP."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from deap import algorithms, base, tools
from numpy.typing import ArrayLike

from emlrp.errors import InputError
from emlrp.program.program import Floats
from emlrp.solvers.run import Run, StoppedBy, seeded_random

GA_RESTART, SWARM_RESTART = 30, 40  # generations in which the population's best did not improve
CONSTRICTION, CONSTRICTED_PULL = 0.7298, 2.05  # Clerc and Kennedy's values
INERTIA, PULL, MOMENTUM = 0.6, 2.0, 0.1
COOLING = 50  # generations in which the quantum-behaved spread falls from 1 to a half


class Minimum(NamedTuple):
    """What `minimise` found. `best` is None if no point had a finite value."""

    best: Floats | None
    value: float
    evaluations: int
    logbook: tools.Logbook
    stopped_by: StoppedBy


def simulated_binary_crossover(first: Floats, second: Floats) -> None:
    tools.cxSimulatedBinaryBounded(first, second, eta=5.0, low=0.0, up=1.0)


def polynomial_mutation(point: Floats) -> None:
    tools.mutPolynomialBounded(point, eta=15.0, low=0.0, up=1.0, indpb=1 / max(len(point), 1))


@dataclass(frozen=True)
class GeneticAlgorithm:
    """A (mu + lambda) genetic algorithm with tournaments, which restarts when it stagnates.

    Attributes:
        population: The number of individuals.
        crossover: The probability that a pair is crossed.
        mutation: The probability that a child is mutated.
        mate: Crosses two points in place. It sees the box scaled to the unit cube.
        mutate: Mutates such a point in place.
    """

    population: int = 30
    crossover: float = 0.8
    mutation: float = 0.8
    mate: Callable[[Floats, Floats], object] = simulated_binary_crossover
    mutate: Callable[[Floats], object] = polynomial_mutation

    def run(self, search: "_Search") -> None:
        size, toolbox = self.population, base.Toolbox()
        toolbox.register("clone", _Member.clone)
        toolbox.register("mate", _on_points, self.mate)
        toolbox.register("mutate", _on_points, self.mutate)
        with seeded_random(search.run.seed):
            members, idle = search.random_members(size), 0
            for _ in search.generations():
                leader = max(member.fitness for member in members)
                parents = tools.selTournament(members, size, tournsize=2)
                children = algorithms.varAnd(parents, toolbox, self.crossover, self.mutation)
                search.evaluate(children)
                # One member of each value survives, so that copies of the best do not take over.
                distinct = {member.fitness.values: member for member in members + children}
                members = tools.selBest(list(distinct.values()), size)
                idle = 0 if members[0].fitness > leader else idle + 1
                if idle == GA_RESTART:
                    members, idle = search.random_members(size), 0


@dataclass(frozen=True)
class Swarm:
    """A particle swarm, which restarts when it stagnates.

    Attributes:
        population: The number of particles.
        variant: How particles move: `constriction`, `momentum` or `immune`.
    """

    population: int = 30
    variant: str = "constriction"

    def __post_init__(self) -> None:
        if self.variant not in _MOVES:
            raise InputError(f"variant must be one of {', '.join(_MOVES)}")

    def run(self, search: "_Search") -> None:
        size, move = self.population, _MOVES[self.variant]
        swarm, age, idle = _new_swarm(search, size), 0, 0
        for _ in search.generations():
            (leader,) = tools.selBest([particle.best for particle in swarm], 1)
            centre = np.mean([particle.best.point for particle in swarm], axis=0)
            for particle in swarm:
                point = move(search.rng, particle, _SwarmState(leader.point, centre, age))
                particle.now = _Member(np.clip(point, 0, 1))
                particle.velocity[particle.now.point != point] = 0  # it stops at a face of the cube
                _update_best(search, particle, particle.now)
            if self.variant == "immune":
                _select_clones(search, swarm)
            improved = any(particle.best.fitness > leader.fitness for particle in swarm)
            age, idle = age + 1, 0 if improved else idle + 1
            if idle == SWARM_RESTART:
                swarm, age, idle = _new_swarm(search, size), 0, 0


Method = GeneticAlgorithm | Swarm


def minimise(
    function: Callable[[Floats], float],
    lower: ArrayLike,
    upper: ArrayLike,
    method: Method | None = None,
    *,
    run: Run | None = None,
    most_evaluations: float = math.inf,
    patience: int = 100,
    target: float = -math.inf,
    start: Floats | None = None,
    known: float = math.inf,
) -> Minimum:
    """Search for the least `function(x)` with `lower <= x <= upper`.

    Args:
        function: Returns a point's value, or infinity for an infeasible one. It may overwrite
            the point with a repaired one.
        lower: The least value of each coordinate.
        upper: The greatest value of each coordinate.
        method: The algorithm and its settings. The default is `GeneticAlgorithm()`.
        run: The seed, the time limit and, as `iterations`, a limit on generations.
        most_evaluations: A limit on calls of the function.
        patience: With no limit, the search ends after so many generations without improvement.
        target: The search ends once a value is this low.
        start: The first point to evaluate.
        known: A value that has already been reached. Only points that beat it are reported.

    Returns:
        The best point, its value, the number of evaluations, DEAP's logbook, and why it stopped.

    Raises:
        InputError: The population is empty, or the box is not finite with `lower <= upper`.
    """
    method = method or GeneticAlgorithm()
    corner, far = np.asarray(lower, float), np.asarray(upper, float)
    if corner.ndim != 1 or corner.shape != far.shape or not np.isfinite([corner, far]).all():
        raise InputError("lower and upper must be lists of finite numbers, of one length")
    if (corner > far).any() or method.population < 1:
        raise InputError("lower must not exceed upper, and population must be at least 1")
    limits = most_evaluations, patience, target
    search = _Search(function, corner, far - corner, run or Run(), *limits, start, known)
    method.run(search)
    stopped_by = search.stopped_by or "finished"
    return Minimum(search.best, search.value, search.evaluations, search.logbook, stopped_by)


class _Cost(base.Fitness):
    weights = (-1.0,)


@dataclass(eq=False)
class _Member:
    """An individual, or a particle's position. Its point lies in the unit cube."""

    point: Floats
    fitness: _Cost = field(default_factory=_Cost)

    def clone(self) -> "_Member":
        return _Member(self.point.copy(), _Cost(self.fitness.values))


@dataclass(eq=False)
class _Search:
    """Evaluates members, keeps the best point, and decides when to stop."""

    function: Callable[[Floats], float]
    corner: Floats
    sides: Floats
    run: Run
    most_evaluations: float
    patience: int
    target: float
    start: Floats | None
    value: float

    def __post_init__(self) -> None:
        self.rng, self.logbook = np.random.default_rng(self.run.seed), tools.Logbook()
        self.best: Floats | None = None
        self.evaluations = self.idle = 0
        self.stopped_by: StoppedBy | None = None

    def random_members(self, count: int) -> list[_Member]:
        """Return evaluated members. The very first is the start, if there is one."""
        members = [_Member(self.rng.random(len(self.sides))) for _ in range(count)]
        if self.start is not None and not self.evaluations:
            members[0].point = self._in_unit_cube(self.start)
        self.evaluate(members)
        return members

    def evaluate(self, members: list[_Member]) -> None:
        """Give a fitness to members that have none. After the search has ended, it is infinite."""
        for member in members:
            if not member.fitness.valid:
                member.fitness.values = (math.inf if self._ended() else self._value(member),)

    def generations(self) -> Iterator[int]:
        """Yield each generation's number until the search ends, and log each."""
        run = self.run
        limited = min(run.time_limit, self.most_evaluations) < math.inf
        while not self._ended():
            if reason := run.limit_reached(len(self.logbook)):
                self.stopped_by = reason
            elif not limited and run.iterations is None and self.idle >= self.patience:
                self.stopped_by = "no_improvement"
            else:
                self.idle += 1
                yield len(self.logbook)
                self.logbook.record(evaluations=self.evaluations, best=self.value)

    def _ended(self) -> bool:
        if self.value <= self.target:
            self.stopped_by = "finished"
        elif self.evaluations >= self.most_evaluations:
            self.stopped_by = "iterations"
        self.stopped_by = self.stopped_by or self.run.must_stop()
        return self.stopped_by is not None

    def _value(self, member: _Member) -> float:
        x = self.corner + self.sides * member.point
        value = float(self.function(x))
        member.point = self._in_unit_cube(x)
        self.evaluations += 1
        if value < self.value:
            if self.value - value > 1e-9 * max(abs(value), 1e-3):
                self.idle = 0
            self.best, self.value = x, value
            self.run.report(value)
        return math.inf if math.isnan(value) else value

    def _in_unit_cube(self, x: Floats) -> Floats:
        return np.clip((x - self.corner) / np.where(self.sides, self.sides, 1.0), 0, 1)


def _on_points(operator: Callable[..., object], *members: _Member) -> tuple[_Member, ...]:
    operator(*(member.point for member in members))
    return members


@dataclass(eq=False)
class _Particle:
    now: _Member
    best: _Member
    velocity: Floats


class _SwarmState(NamedTuple):
    leader: Floats  # the best position of any particle
    centre: Floats  # the mean of the particles' best positions
    age: int  # generations since the last restart


def _new_swarm(search: _Search, count: int) -> list[_Particle]:
    return [_Particle(one, one, np.zeros_like(one.point)) for one in search.random_members(count)]


def _update_best(search: _Search, particle: _Particle, member: _Member) -> None:
    search.evaluate([member])
    if member.fitness >= particle.best.fitness:
        particle.best = member


def _pull(rng: np.random.Generator, particle: _Particle, swarm: _SwarmState) -> Floats:
    own, social = rng.random((2, len(swarm.leader)))
    point = particle.now.point
    return own * (particle.best.point - point) + social * (swarm.leader - point)


def _constricted(rng: np.random.Generator, particle: _Particle, swarm: _SwarmState) -> Floats:
    pull = CONSTRICTED_PULL * _pull(rng, particle, swarm)
    particle.velocity = CONSTRICTION * (particle.velocity + pull)
    return particle.now.point + particle.velocity


def _with_momentum(rng: np.random.Generator, particle: _Particle, swarm: _SwarmState) -> Floats:
    """Move by a blend of the new velocity and the last, which damps oscillation."""
    last = particle.velocity
    particle.velocity = INERTIA * last + PULL * _pull(rng, particle, swarm)
    return particle.now.point + (1 - MOMENTUM) * particle.velocity + MOMENTUM * last


def _quantum(rng: np.random.Generator, particle: _Particle, swarm: _SwarmState) -> Floats:
    """Sample a position around an attractor, with a spread that shrinks as the swarm converges."""
    share = rng.random(len(swarm.leader))
    attractor = share * particle.best.point + (1 - share) * swarm.leader
    spread = (1 - swarm.age % COOLING / (2 * COOLING)) * np.abs(swarm.centre - particle.now.point)
    return attractor + rng.laplace(size=len(share)) * spread


_MOVES = {"constriction": _constricted, "momentum": _with_momentum, "immune": _quantum}


def _select_clones(search: _Search, swarm: list[_Particle]) -> None:
    """Clone the best, mutating the better ones less, and replace the most crowded of the rest."""
    swarm.sort(key=lambda particle: particle.best.fitness, reverse=True)
    elite, size = max(len(swarm) // 10, 1), len(swarm[0].velocity)
    for rank, particle in enumerate(swarm[:elite], start=1):
        for _ in range(max(elite // rank, 1)):
            noise = search.rng.normal(0, 0.05 * rank, size) * (search.rng.random(size) * size < 2)
            _update_best(search, particle, _Member(np.clip(particle.best.point + noise, 0, 1)))
    points = np.array([particle.best.point for particle in swarm])
    room = [np.abs(points[:k] - points[k]).sum(axis=1).min() for k in range(elite, len(swarm))]
    if room:
        swarm[elite + int(np.argmin(room))] = _new_swarm(search, 1)[0]
