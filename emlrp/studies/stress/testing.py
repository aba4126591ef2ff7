"""Draws the samples, and sums up what becomes of the plan in them."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from numbers import Integral, Real
from typing import Any

import numpy as np

from emlrp import clock
from emlrp.errors import InputError
from emlrp.instance import Instance
from emlrp.model import Model
from emlrp.model.model import model_and_plan
from emlrp.plan import Plan
from emlrp.result import Result
from emlrp.studies.stress import estimates
from emlrp.studies.stress.estimates import Moments
from emlrp.studies.stress.findings import Outcomes, Rerouted, Stress, WeakPoint
from emlrp.studies.stress.worlds import World, checked, worlds_of

MOST_SAMPLES, MOST_REROUTED = 10_000_000, 100_000
_FIXED_STREAM, _REROUTED_STREAM = 2, 3  # sampled scenarios use another
_BLOCK_CELLS = 60_000  # numbers in one array, which then stays in the processor's cache
_ITERATIONS_PER_SITE = 100


def stress(
    case: Model | Instance,
    plan: Plan | Result,
    samples: int = 10_000,
    *,
    correlation: float = 0.0,
    spread: float = 0.0,
    reroute: int = 0,
    iterations: int | None = None,
    seed: int = 0,
    executor: Any = None,
    scheduler: str | None = None,
    jobs: int | None = None,
) -> Stress:
    """Test a plan on samples of demand, and of failing depots and roads.

    `samples` hold the plan fixed. In `reroute` more, `ga` plans the routes anew from the same
    depots, in `iterations` each: on `jobs` threads, in an `executor`, or at a Dask `scheduler`.
    `correlation` links the sites' demands. `spread` gives a range to demands that have none.
    """
    started = clock.now()
    options = {"samples": samples, "correlation": correlation, "spread": spread}
    options |= {"reroute": reroute, "seed": seed}
    _refuse_options(options | {"iterations": iterations or 1, "jobs": 1 if jobs is None else jobs})
    if not reroute and (executor is not None or scheduler is not None):
        raise InputError("a cluster or executor is for rerouting: say how many samples to reroute")
    model, plan = model_and_plan(case, plan)
    verdict = checked(model, plan)
    worlds, notes = worlds_of(model, verdict, correlation, spread)
    fixed, sites, hazards = _held_fixed(
        worlds, samples, np.random.default_rng([seed, _FIXED_STREAM])
    )
    rerouted = None
    if reroute:
        effort = iterations or _ITERATIONS_PER_SITE * max(20, len(model.case.sites))
        random = np.random.default_rng([seed, _REROUTED_STREAM])
        rerouted = _rerouted(model, worlds, reroute, effort, random, (executor, scheduler, jobs))
    depots, count = model.case.depots, len(model.case.depots)
    ids, names = (*depots.ids, *_road_names(worlds[0])), (*depots.names, *_road_names(worlds[0]))
    roads = _weak_points(hazards, samples, ids, names, slice(count, None))
    row_of = dict(zip(ids[count:], _first_roads(worlds[0]).tolist()))
    return Stress(
        verdict,
        fixed,
        _weak_points(sites, samples, model.case.sites.ids, model.case.sites.names),
        roads,
        _weak_points(hazards, samples, ids, names, slice(count)),
        rerouted,
        sum(w.probability * float(w.case.sites.demand.sum(axis=0) @ w.held.weight) for w in worlds),
        sum(w.probability * w.held.foreseen for w in worlds),
        options,
        (*notes, *_cautions(worlds)),
        clock.now() - started,
        sum(w.probability * float(w.demand.mean @ w.held.weight[w.demand.item]) for w in worlds),
        tuple(row_of[road.id] for road in roads),
    )


def _refuse_options(options: dict[str, Any]) -> None:
    ranges = {"samples": (2, MOST_SAMPLES), "reroute": (0, MOST_REROUTED), "seed": (0, 2**31 - 1)}
    ranges |= {"iterations": (1, 10**9), "jobs": (1, 1024)}
    problems = []
    for name, value in options.items():
        kind, (low, high) = (Integral, ranges[name]) if name in ranges else (Real, (0, 1))
        if not (isinstance(value, kind) and low <= float(value) <= high):
            what = "a whole number" if kind is Integral else "a number"
            problems.append(f"{name} must be {what} from {low} to {high:,}, not {value!r}")
    if options["reroute"] == 1:
        problems.append("reroute must be 2 or more, since one sample gives no interval")
    if problems:
        raise InputError(*problems)


def _shared_out(
    worlds: list[World], count: int, random: np.random.Generator
) -> list[tuple[World, int]]:
    counts = random.multinomial(count, [world.probability for world in worlds])
    return [(world, int(share)) for world, share in zip(worlds, counts) if share]


def _held_fixed(
    worlds: list[World], samples: int, random: np.random.Generator
) -> tuple[Outcomes, Moments, Moments]:
    sites, hazards, totals, foreseen, deprivations = Moments(), Moments(), [], [], []
    for world, count in _shared_out(worlds, samples, random):
        held, risk = world.held, world.hazards.risk
        block = max(32, _BLOCK_CELLS // max(len(world.demand.site), len(held.hazards), 1))
        for size in np.diff([*range(0, count, block), count]):
            failing = random.random((len(held.hazards), size)) < risk[held.hazards, None]
            unmet, blame, deprivation = held.losses(world.demand.draw(random, size), failing)
            sites.add(unmet, np.arange(len(unmet)), len(unmet))
            hazards.add(blame, held.hazards, len(risk))
            totals.append(unmet.sum(axis=0))
            deprivations.append(deprivation)
        foreseen.append(np.full(count, held.foreseen))
    return Outcomes.of(*map(np.concatenate, (totals, foreseen, deprivations))), sites, hazards


def _rerouted(
    model: Model,
    worlds: list[World],
    count: int,
    iterations: int,
    random: np.random.Generator,
    where: Any,
) -> Rerouted:
    from emlrp.solvers.executors import pool
    from emlrp.studies.stress.rerouting import Task, reroute

    drawn = [world for world, share in _shared_out(worlds, count, random) for _ in range(share)]
    fixed, costs, fixed_deprivation, deprivation = np.zeros((4, count))
    unmet = np.zeros((len(model.case.sites), count))

    def tasks() -> Iterator[Task]:
        for number, world in enumerate(drawn):
            cells, failing = world.demand.draw(random, 1), world.hazards.draw(random)
            losses = world.held.losses(cells, failing[world.held.hazards, None])
            fixed[number], fixed_deprivation[number] = losses.unmet.sum(), losses.deprivation[0]
            rules, demand = (model.objective, model.constraints), world.demand.table(cells[:, 0])
            yield Task(world.case, *rules, world.plan, demand, failing, iterations, number)

    with pool(*where) as workers, closing(workers.completed(reroute, tasks())) as done:
        for task, future in done:
            lacking, costs[task.number], deprivation[task.number] = future.result()
            world = drawn[task.number]
            unmet[:, task.number] = lacking @ world.held.weight
    sites, foreseen = Moments(), np.array([world.held.foreseen for world in drawn])
    sites.add(unmet, np.arange(len(unmet)), len(unmet))
    return Rerouted(
        Outcomes.of(unmet.sum(axis=0), foreseen, deprivation),
        Outcomes.of(fixed, foreseen, fixed_deprivation),
        estimates.mean(costs),
        _weak_points(sites, count, model.case.sites.ids, model.case.sites.names),
    )


def _weak_points(
    sums: Moments, count: int, ids: Sequence[str], names: Sequence[str], part: slice = slice(None)
) -> tuple[WeakPoint, ...]:
    rows = np.flatnonzero(np.isin(np.arange(len(ids)), np.arange(len(ids))[part]) & (sums.hits > 0))
    return tuple(
        WeakPoint(
            ids[row],
            names[row],
            estimates.chance(sums.hits[row], count),
            estimates.mean_from_sums(sums.total[row], sums.squares[row], count),
        )
        for row in rows[np.argsort(-sums.total[rows], kind="stable")]
    )


def _first_roads(world: World) -> np.ndarray:
    """Return the first road of each hazard, since a road's two directions fail together."""
    return np.unique(world.hazards.of_road, return_index=True)[1]


def _road_names(world: World) -> list[str]:
    if (roads := world.case.roads) is None:
        return []
    first = _first_roads(world)
    ends = [f"{roads.nodes[roads.tail[road]]} - {roads.nodes[roads.head[road]]}" for road in first]
    named = (roads.name != "") | (roads.ref != "")
    return [f"{roads.label(road)}, {at}" if named[road] else at for road, at in zip(first, ends)]


def _cautions(worlds: list[World]) -> Iterator[str]:
    if not any(world.demand.varies for world in worlds):
        yield "Demand does not vary: no site has a low or high value, and no spread is given."
    if not any(world.hazards.risk.any() for world in worlds):
        yield "Nothing fails by chance: no depot or road has a risk."
