"""Seeded draws of which depots and roads fail, and scenarios made from them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from emlrp.errors import InputError
from emlrp.instance import needs
from emlrp.instance.instance import Instance
from emlrp.instance.parts import Bools, Floats, Ints
from emlrp.instance.scenarios import NO_SCENARIOS, DemandChanges, Outages, Scenarios
from emlrp.wording import counted

MOST_SCENARIOS = 100_000
_STREAM = 1  # stress tests use another random stream, so that their samples are independent


@dataclass(frozen=True, eq=False)
class Hazards:
    """What can fail, each independently of the rest: the depots, then the roads.

    The two directions of a street that is listed twice, one way each, fail together.
    """

    instance: Instance

    @cached_property
    def of_road(self) -> Ints:
        """Each road's hazard."""
        roads, depots = self.instance.roads, len(self.instance.depots)
        if roads is None:
            return np.zeros(0, np.int64)
        ends = np.sort([roads.tail, roads.head], axis=0)
        alone = np.where(roads.oneway, -1, np.arange(len(roads)))
        mode = np.unique(roads.mode.astype(str), return_inverse=True)[1]
        keys = np.column_stack([*ends, roads.distance.round(6), mode, alone])
        return depots + np.unique(keys, axis=0, return_inverse=True)[1].ravel()

    @cached_property
    def risk(self) -> Floats:
        depots, roads = self.instance.depots, self.instance.roads
        risk = np.zeros(self.of_road.max(initial=len(depots) - 1) + 1)
        risk[: len(depots)] = np.where(depots.locked_closed, 0, depots.risk)
        if roads is not None:
            np.maximum.at(risk, self.of_road, np.where(roads.closed, 0, roads.risk))
        return risk

    def draw(self, random: np.random.Generator) -> Bools:
        """Return which of the hazards occur in one random draw."""
        return random.random(len(self.risk)) < self.risk

    def applied(self, instance: Instance, failing: Bools) -> Instance:
        """Return the case with the failing depots out of use and the failing roads closed."""
        closing = failing[self.of_road]
        factors = np.where(closing, np.inf, 1) if closing.any() else None
        return instance.disrupted(failing[: len(instance.depots)], factors)


def with_sampled_scenarios(case: Instance, count: int, seed: int) -> Instance:
    """Return the case with sampled scenarios, each based on one of its own if it has any."""
    hazards, given = Hazards(case), case.scenarios
    if case.family != "routing":
        raise InputError(
            f"{case.name} is a case of {case.family}, and scenarios are sampled only for "
            "location-routing"
        )
    if not 1 <= count <= MOST_SCENARIOS:
        raise InputError(f"scenarios must number from 1 to {MOST_SCENARIOS:,}, not {count:,}")
    if not hazards.risk.any():
        raise InputError(f"{case.name}: no depot or road has a risk, so there is nothing to sample")
    needs.refuse_size(case.name, "scenarios x roads and depots", count, len(hazards.risk))
    random = np.random.default_rng([seed, _STREAM])
    bases = random.choice(len(given), count, p=given.probability) if len(given) else [-1] * count
    draws: dict[tuple[int, bytes], list[Bools]] = {}
    for base in bases:
        failing = hazards.draw(random)
        draws.setdefault((int(base), failing.tobytes()), []).append(failing)
    ranked = sorted(draws.items(), key=lambda pair: (-len(pair[1]), pair[1][0].sum()))
    base = np.array([key[0] for key, _ in ranked])
    failed = np.array([alike[0] for _, alike in ranked])
    scenario, road = np.nonzero(failed[:, hazards.of_road])
    closures = Outages(scenario, road, *(np.full(len(road), cell) for cell in (0.0, 1.0, np.inf)))
    inherited = _inherited(given, base, len(case.depots))
    sampled = replace(
        inherited,
        ids=tuple(f"{given.ids[b] if b >= 0 else 'sample'}-{n}" for n, b in enumerate(base, 1)),
        probability=np.array([len(alike) for _, alike in ranked]) / count,
        failed=inherited.failed | failed[:, : len(case.depots)],
        roads=Outages._make(map(np.concatenate, zip(inherited.roads, closures))),
    )
    note = (
        f"{counted(count, 'draw')} from the risks of depots and roads, with seed {seed}, "
        f"gave {counted(len(sampled), 'scenario')}."
    )
    return replace(case, scenarios=sampled, notes=(*case.notes, note), tables={})


def _inherited(given: Scenarios, base: Ints, depots: int) -> Scenarios:
    """Return, for each sample, a copy of the scenario that it is based on."""
    if not len(given):
        return replace(NO_SCENARIOS, failed=np.zeros((len(base), depots), bool))

    def copied(entries: DemandChanges | Outages) -> list[np.ndarray]:
        sample, entry = np.nonzero(base[:, None] == entries.scenario)
        return [sample, *(column[..., entry] for column in entries[1:])]

    return replace(
        given,
        failed=given.failed[base],
        demand=DemandChanges._make(copied(given.demand)),
        roads=Outages._make(copied(given.roads)),
        legs=Outages._make(copied(given.legs)),
    )
