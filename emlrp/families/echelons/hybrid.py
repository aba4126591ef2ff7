"""The hybrid genetic algorithm: race stations and upper tours on the true total, then breed."""

import copy
import math
from dataclasses import replace
from typing import Any

import numpy as np
from deap import base, tools

from emlrp.families.base.family import Found
from emlrp.families.echelons.chain import Chain, Tutor
from emlrp.families.echelons.plan import EchelonPlan, Tour, plan_of
from emlrp.families.echelons.scouting import Proposal, Scout
from emlrp.families.echelons.terms import Terms
from emlrp.families.echelons.upper import Upper
from emlrp.instance.parts import Bools, Floats
from emlrp.model import Model
from emlrp.objective import Objective
from emlrp.solvers.ga.individual import Individual
from emlrp.solvers.ga.problem import Problem
from emlrp.solvers.ga.school import School, open_school
from emlrp.solvers.ga.siting import interleave
from emlrp.solvers.ga.survival import survivors
from emlrp.solvers.ga.variation import cross, other_depots, relocate, retire_vehicle
from emlrp.solvers.run import Run

RACE, FOUNDING, FOLLOWING = 0.3, 0.25, 0.25  # shares of the budget that is left at the time
RACE_HEAT, FOUNDING_HEAT, BREEDING_HEAT = (0.4, 0.04), (0.5, 0.02), (0.2, 0.02)
FOUNDERS = (0, 1, 0, 2, 0, 1, 3, 0, 1, 2, 4, 5)  # places in the race
_UNPROVED = "The local routes are the cheapest found for their supplies, but not proved so."


def search(settings: Any, terms: Terms, run: Run, start: EchelonPlan | None) -> Found:
    """`settings` are those of `ga`."""
    goal, depots = Objective(cost=1) if terms.bilevel else terms.objective, terms.local.depots
    usable = replace(depots, locked_closed=~terms.supplied & ~depots.locked_open)
    problem = Problem(Model(replace(terms.local, depots=usable), goal))
    with open_school(problem, goal, run) as school:
        hybrid = Hybrid(settings, Upper(terms), school)
        hybrid.evolve(start)
    budget, best = school.budget, hybrid.best
    return Found(
        status="feasible",
        stopped_by=budget.ended() or "no_improvement",
        plan=None if best is None else plan_of(terms, best.tours, best.local_tours()),
        stats={"iterations": budget.spent, "generations": hybrid.generations},
        notes=(_UNPROVED,) * (terms.bilevel and best is not None),
    )


class Hybrid:
    def __init__(self, settings: Any, upper: Upper, school: School) -> None:
        self.settings, self.upper, self.school, self.terms = settings, upper, school, upper.terms
        self.budget, self.rng, self.sites = school.budget, school.rng, len(school.problem.wanted)
        self.tutor, self.scout = Tutor(upper, school), Scout(upper, school)
        self.best: Chain | None = None
        self.generations = self.improved_at = 0
        self.toolbox = base.Toolbox()
        self.toolbox.register("select", tools.selTournament, tournsize=2)
        self.toolbox.register("mate", cross, school.surveyor, self.rng)
        self.toolbox.register("retire", retire_vehicle, school.problem, self.rng)

    def evolve(self, start: EchelonPlan | None) -> None:
        budget, population = self.budget, self._found(self._race(start))
        size, progress = (
            max(4, len(population) - 2),
            budget.progress(1 - FOLLOWING * self.terms.bilevel),
        )
        while progress() < 1 and not budget.ended() and not self._stalled():
            brood = [
                self._child(population) for _ in range(budget.width * math.ceil(4 / budget.width))
            ]
            each = min(100 * np.clip(self.sites, 5, 200), budget.left() / len(brood) + 1)
            population += self._teach(brood, each, BREEDING_HEAT)
            population = self._survivors(population, size, 0.15 * max(0.0, 1 - progress()))
            self.generations += 1
        if self.terms.bilevel and self.best is not None:
            self._follow(self.best)

    def _survivors(self, chains: Any, size: int, apart: float) -> Any:
        return survivors(chains, size, apart)

    def _stalled(self) -> bool:
        return (
            self.budget.by_clock
            and self.budget.spent - self.improved_at > 5000 * (self.sites + 2) ** 2
        )

    def _teach(
        self, pupils: list[Chain], each: float, heat: tuple[float, float], **aims: float
    ) -> list[Chain]:
        chains = self.tutor.teach(pupils, each, heat, **aims)
        for chain in chains:
            if not any(chain.fitness.values[:2]) and (
                self.best is None or chain.fitness > self.best.fitness
            ):
                self.best, self.improved_at = copy.deepcopy(chain), self.budget.spent
                self.budget.run.report(chain.fitness.values[3])
        return chains

    def _race(self, start: EchelonPlan | None) -> list[Chain]:
        """Successive halving among proposals, which ends with the best first."""
        budget, sets = self.budget, self.scout.station_sets()
        first = (
            self._newcomer(sets[0], self.scout.proposals(sets[0])[0])
            if start is None
            else self._chain_of(start)
        )
        known = self._teach([first], min(budget.left() // 20, 2000), RACE_HEAT, pressure=1e4)
        count = int(np.clip(RACE * budget.left() / (60 * self.sites), 1, self.settings.depot_sets))
        pupils, scouting = [], budget.progress(0.08)
        for opened in sets[: 2 * count]:
            if not pupils or not (budget.by_clock and scouting() >= 1):
                pupils += [(opened, proposal) for proposal in self.scout.proposals(opened)]
        # The estimate misjudges travel, so each set's own best proposal is raced in turn with it.
        by_estimate = np.argsort([proposal.estimate for _, proposal in pupils], kind="stable")
        leads = [n for n, (opened, p) in enumerate(pupils) if p is self.scout.proposals(opened)[0]]
        order = interleave([list(by_estimate), list(np.array(leads))])[:count]
        racing = [self._newcomer(*pupils[int(n)]) for n in order]
        rounds, ranked, behind = max(1, math.ceil(math.log(count / 2, 3)) + 1), known, list[Chain]()
        for round_ in range(rounds):
            if budget.ended():
                break
            share = RACE / rounds / (1 - RACE * round_ / rounds)
            each = min(share * budget.left() / len(racing), 150 * 3**round_ * self.sites)
            ranked = tools.selBest(self._teach(racing, each, RACE_HEAT), count, fit_attr="promise")
            kept = len(ranked) if round_ == rounds - 1 else max(2, math.ceil(len(ranked) / 3))
            behind, ranked = ranked[kept:] + behind, ranked[:kept]
            racing = [self._resumed(chain) for chain in ranked]
        return (known if start else []) + ranked + behind

    def _found(self, ranked: list[Chain]) -> list[Chain]:
        """Anneal the race's leaders from hot."""
        effort, width = (
            FOUNDING * self.budget.left(),
            self.budget.width if self.budget.by_clock else 1,
        )
        count = int(
            np.clip(
                width * (effort // (600 * self.sites * width)),
                width,
                max(width, self.settings.population),
            )
        )
        pupils = [
            self._resumed(ranked[FOUNDERS[k % len(FOUNDERS)] % len(ranked)]) for k in range(count)
        ]
        each = min(effort / count, 12_000 * self.sites)
        return ([] if self.budget.ended() else self._teach(pupils, each, FOUNDING_HEAT)) + ranked[
            :2
        ]

    def _follow(self, chosen: Chain) -> None:
        """The leader's choice stands, and the follower has the rest of the time to answer it."""
        chosen.room = self.tutor.load(chosen)
        answers = [copy.deepcopy(chosen) for _ in range(self.budget.width)]
        if not self.budget.ended():
            each = min(self.budget.left() / len(answers), 12_000 * self.sites)
            sound = [
                c
                for c in self.tutor.teach(answers, each, FOUNDING_HEAT)
                if not any(c.fitness.values[:2])
            ]
            self.best = min(
                [chosen, *sound], key=lambda chain: round(float(chain.score["cost"]), 6)
            )

    def _newcomer(self, opened: Bools, proposal: Proposal) -> Chain:
        local = Individual.empty(opened, len(self.terms.local.items))
        return Chain.of(
            local, proposal.tours, self._rooms(proposal.tours, proposal.load, np.ones(len(opened)))
        )

    def _chain_of(self, plan: EchelonPlan) -> Chain:
        case = self.terms.instance
        tours = tuple(
            Tour(
                case.vehicles.row_of(r.vehicle) or 0,
                case.depots.index[r.depot],
                tuple(case.depots.index[s.site] for s in r.stops),
            )
            for r in plan.supply
        )
        local = Individual.from_plan(self.terms.local, plan)
        return Chain.of(local, tours, self.tutor.load(local))

    def _resumed(self, chain: Chain) -> Chain:
        """From where its annealing ended, with the vehicles' spare room shared anew."""
        pupil = copy.deepcopy(chain.last)
        assert isinstance(pupil, Chain)
        if not self.terms.bilevel:
            pupil.room = self._rooms(
                pupil.tours, self.tutor.load(pupil), np.ones(len(pupil.opened))
            )
        return pupil

    def _rooms(self, tours: Any, load: Floats, shares: Floats | None) -> Floats:
        """A bilevel leader steers by supply, so it leaves the follower little to spare."""
        room = self.upper.rooms(tours, load, shares)
        return (
            np.minimum(room, load + self.terms.weight.max() * self.rng.uniform(0.5, 1))
            if self.terms.bilevel
            else room
        )

    def _child(self, population: list[Chain]) -> Chain:
        rng, surveyor, (parent, donor) = (
            self.rng,
            self.school.surveyor,
            self.toolbox.select(population, 2),
        )
        child, draw = copy.deepcopy(parent), rng.random()
        load = self.tutor.load(parent)
        if draw < self.settings.mutation:
            opened = other_depots(surveyor, rng, child.opened, surveyor.free)
            if opened is not None:
                relocate(surveyor, child, opened)
        elif draw > 0.88:
            self.toolbox.retire(child)
        elif rng.random() < self.settings.crossover:
            self.toolbox.mate(
                child, donor if donor is not parent else population[rng.integers(len(population))]
            )
        if (child.opened != parent.opened).any() or rng.random() < 0.05:
            proposals = self.scout.proposals(child.opened)
            _, child.tours, load = proposals[min(rng.geometric(0.6), len(proposals)) - 1]
        elif rng.random() < 0.3 + 0.5 * self.terms.bilevel and np.count_nonzero(load) > 1:
            giver, taker = rng.choice(np.flatnonzero(load), 2, replace=False)
            moved = min(load[giver], rng.choice(self.terms.weight, rng.integers(1, 4)).sum())
            load[[giver, taker]] += -moved, moved
        shares = rng.exponential(size=len(load)) ** 2 if rng.random() < 0.7 else None
        child.room, child.changed = self._rooms(child.tours, load, shares), None
        return child
