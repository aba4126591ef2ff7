"""Ruin and recreate under simulated annealing, with prices on faults that adapt."""

import numpy as np

from emlrp.compiled import inline, kernel, step
from emlrp.search.chance import below, uniform
from emlrp.search.edits import queue, undo
from emlrp.search.fleet import sweep
from emlrp.search.layout import Case, Search, Task, Work
from emlrp.search.overdraft import adapt_fines, in_overdraft
from emlrp.search.rebuild import (
    lacks,
    list_short_sites,
    serve_portions,
    serve_whole,
    sort_pool,
    take_apart,
)
from emlrp.search.reference import by_reference
from emlrp.search.score import beats, energy, shortfall
from emlrp.search.timing import retime
from emlrp.search.transfer import BEST, LAST, load, save

PERIOD = 100  # iterations between changes of price


@kernel
def anneal(case: Case, task: Task, work: Work) -> int:
    """Improve the task's plan, leaving the best and the last in `work`. Returns the iterations."""
    return _anneal(by_reference((case, task, work)))


@step
def _anneal(s: Search) -> int:
    _complete(s)
    temperature = 0.0
    cooling = (s.cold / s.hot) ** (1 / max(1, s.iterations))
    current, focus, done = energy(s), 0, 0
    first_sound = second_sound = saved_at = 0
    while done < s.iterations and len(s.seeds) and s.timer[0] < 1 and not s.stop[0]:
        if done % PERIOD == 0:
            progress = max(done / s.iterations, s.timer[0])
            temperature = s.scale * s.hot * (s.cold / s.hot) ** progress
            if done:
                # Overloads let trips be repacked early on; towards the end, plans must be legal.
                target = 0.5 if s.relief else 0.125 + 0.375 * progress
                _adapt(s, 0, target - first_sound / PERIOD)
                _adapt(s, 1, target - second_sound / PERIOD)
            first_sound = second_sound = 0
            focus = s.seeds[below(s, len(s.seeds))]
            if s.leniency:
                adapt_fines(s, progress, s.iterations / PERIOD, focus)
            energy(s)
            s.horizon = s.latest * (1 - s.squeeze)
            current = energy(s)
        if s.relief and done % (1 + len(s.seeds) // 8) == 0:
            list_short_sites(s)
        threshold = current - temperature * np.log(uniform(s))
        current = _iterate(s, _pick_seed(s, focus), current, threshold)
        first, second = _sound(s)
        first_sound, second_sound = first_sound + first, second_sound + second
        # Regions are joined and cut anew, and a fault handed on might have no cure in its new one.
        if s.regional and first and second and done >= saved_at + PERIOD:
            saved_at = done
            energy(s)
            save(s, LAST)
        temperature *= cooling
        done += 1
    if not s.regional:
        energy(s)
        save(s, LAST)
    return done


@inline
def _complete(s: Search) -> None:
    """Load the plan, and serve the sites that it leaves short."""
    s.turn = 1
    load(s)
    _begin(s)
    for site in range(len(s.sites)):
        if lacks(s, site, False) and (s.relief or s.nodes[site].trip < 0):
            queue(s, site)
    _set_scale(s)
    s.short_count = s.pool_size
    sort_pool(s)
    s.short_count = 0
    if s.relief:
        serve_portions(s, False)
    else:
        serve_whole(s, np.inf)
    s.least_shortfall = shortfall(s)
    _set_scale(s)
    save(s, BEST)
    save(s, LAST)


@inline
def _sound(s: Search) -> tuple[bool, bool]:
    """Whether the plan is free of each fault."""
    if s.relief:
        return shortfall(s) <= min(s.least_shortfall, s.goal) + s.crumb, s.broken < 1e-9
    return s.overload < s.dust, s.depot_overload < s.dust


@step
def _set_scale(s: Search) -> None:
    energy(s)
    visits = max(1, s.visit_count)
    cost = s.travel if s.travel > 0 else s.fixed
    total = s.heat[0] * cost + s.heat[1] * s.arrival + s.heat[2] * s.latest * s.vehicle_count
    s.scale = total / visits if total > 0 else 1.0


@inline
def _begin(s: Search) -> None:
    s.turn += 1
    s.pool_size = s.journal_size = s.cut_count = 0


@inline
def _pick_seed(s: Search, focus: int) -> int:
    """Large cases stay near a focus for a while, which keeps their distances in the cache."""
    if len(s.seeds) > 700:
        return s.neighbours[focus, below(s, s.neighbours.shape[1] // 2)]
    return s.seeds[below(s, len(s.seeds))]


@inline
def _iterate(s: Search, seed: int, current: float, threshold: float) -> float:
    """Make one move, and keep it if its energy is below the threshold. Returns the energy."""
    _begin(s)
    take_apart(s, seed)
    sort_pool(s)
    accepted = False
    if s.relief:
        serve_portions(s, True)
    if s.relief or serve_whole(s, threshold):
        new = energy(s)
        accepted = new < threshold
        if beats(s, s.scores[BEST]):
            save(s, BEST)
        legal = s.relief and s.broken == 0 and not in_overdraft(s)
        if legal and shortfall(s) < s.least_shortfall - s.crumb:
            s.least_shortfall, accepted = shortfall(s), True
            new = energy(s)
        if accepted:
            current = new
    if not accepted:
        undo(s)
        if s.timed:
            retime(s)
    sweep(s)
    return current


@inline
def _adapt(s: Search, fault: int, too_few_sound: float) -> None:
    """Raise a fault's price while too few states are free of it, and lower it otherwise."""
    price = s.prices[fault] * np.exp((0.5 if s.relief else 0.3) * too_few_sound)
    s.prices[fault] = min(max(price, s.price_range[fault, 0]), s.price_range[fault, 1])
