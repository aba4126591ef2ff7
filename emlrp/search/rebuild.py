"""One move: take part of the plan apart, and serve its sites again."""

from emlrp.compiled import inline, step
from emlrp.search.cargo import CRUMB
from emlrp.search.chance import below, uniform
from emlrp.search.edits import queue
from emlrp.search.insert_portions import serve
from emlrp.search.insert_whole import insert_whole, list_openings
from emlrp.search.layout import NONE, Search
from emlrp.search.rehome import rehome
from emlrp.search.ruin import remove_other_visits, remove_strings, remove_vehicle
from emlrp.search.score import classic_energy
from emlrp.search.timing import retime

# The chances, in one iteration, of moving a whole trip, of emptying a vehicle, and of clearing
# sites of all their visits.
REHOME, FREE_VEHICLE, MERGE = 0.08, 0.02, 0.2
WIDE = 5  # every trip is tried often enough to add about this many to an average insertion


@step
def take_apart(s: Search, seed: int) -> None:
    if s.short_count and uniform(s) < 0.2:
        seed = s.short[below(s, s.below_floor_count or s.short_count)]
    visit = s.sites[seed].first_slot + below(s, s.site_state[seed].slots_used)
    draw, strings = uniform(s), True
    if s.nodes[visit].trip != NONE:
        if draw < REHOME:
            rehome(s, visit)
            strings = uniform(s) < 0.5
        elif s.repeats and draw > 1 - FREE_VEHICLE and _few_visits_a_vehicle(s):
            remove_vehicle(s, visit)
    if strings:
        remove_strings(s, seed)
    if s.split and uniform(s) < MERGE:
        remove_other_visits(s)
    if s.timed:
        retime(s)
    if s.short_count:
        _queue_short_sites(s, seed)


@inline
def _few_visits_a_vehicle(s: Search) -> bool:
    """Freeing a busy vehicle is slow and seldom pays, so the busier they are, the rarer it is."""
    return uniform(s) * s.visit_count < 20 * s.vehicle_count


@inline
def _queue_short_sites(s: Search, seed: int) -> None:
    """Let sites that go short compete for what was freed: some nearby, and some anywhere."""
    for site in s.neighbours[seed, : 1 + below(s, 10)]:
        if lacks(s, site, False):
            queue(s, site)
    for _ in range(below(s, 4)):
        queue(s, s.short[below(s, s.below_floor_count or s.short_count)])


@step
def lacks(s: Search, site: int, to_floor: bool) -> bool:
    for item in range(len(s.items)):
        target = s.floor[site, item] if to_floor else s.demand[site, item]
        if s.delivered[site, item] < target - CRUMB * s.demand[site, item]:
            return True
    return False


@step
def list_short_sites(s: Search) -> None:
    s.short_count = s.below_floor_count = 0
    for site in s.seeds:
        if lacks(s, site, False):
            s.short[s.short_count] = site
            if lacks(s, site, True):
                s.short[s.short_count] = s.short[s.below_floor_count]
                s.short[s.below_floor_count] = site
                s.below_floor_count += 1
            s.short_count += 1


@step
def sort_pool(s: Search) -> None:
    """At random, largest first, farthest first, nearest first, or by deadline."""
    draw = below(s, 13 if s.timed else 11)
    by_priority = s.short_count > 0 and uniform(s) < 0.7
    for position in range(s.pool_size):
        site = s.pool[position]
        if draw < 4:
            key = uniform(s)
        elif draw < 8:
            key = -s.site_state[site].weight
        elif draw < 11:
            key = s.sites[site].remoteness * (1 if draw == 10 else -1)
        else:
            key = s.sites[site].latest * (1 + 1e-9 * uniform(s))
        while position:
            ahead = s.pool[position - 1]
            lead = s.sites[ahead].priority - s.sites[site].priority if by_priority else 0.0
            if lead > 0 or (lead == 0 and s.pool_key[position - 1] <= key):
                break
            s.pool[position], s.pool_key[position] = ahead, s.pool_key[position - 1]
            position -= 1
        s.pool[position], s.pool_key[position] = site, key


@step
def serve_whole(s: Search, give_up_at: float) -> bool:
    """Serve the pool under the classic rules. False if the energy passes `give_up_at` first."""
    s.wide = uniform(s) * s.trip_count < WIDE
    alone = uniform(s) < 0.01
    list_openings(s)
    for site in s.pool[: s.pool_size]:
        if s.nodes[site].trip == NONE:
            insert_whole(s, site, alone)
            alone = False
            if classic_energy(s) > give_up_at:
                return False
    return True


@step
def serve_portions(s: Search, vary: bool) -> None:
    """Serve the pool under the relief rules: floors first, then the rest.

    If `vary`, each choice that greed would always make the same way is left to chance.
    """
    s.wide = vary and uniform(s) * s.trip_count < WIDE
    s.may_overdraw = s.lenient and uniform(s) < 0.7
    s.thrifty = vary and uniform(s) < 0.5
    s.strict = not vary or uniform(s) < 0.5
    s.haul_factor = s.km_price * (0.5 + 2.5 * uniform(s))
    s.split_penalty = s.scale * (uniform(s) if vary and uniform(s) < 0.8 else 3.0)
    alone = vary and uniform(s) < 0.05
    # One site never pays for a large vehicle or a new one, though its neighbours together may.
    s.favoured, s.fixed_share = s.first_kind, 0.1
    if vary:
        s.favoured = below(s, len(s.kinds)) if uniform(s) < 0.1 else NONE
        s.fixed_share = uniform(s) if uniform(s) < 0.1 else 1.0
    held_back = 0.3 if vary and s.partial and uniform(s) < 0.1 else 0.0
    for position in range(1, len(s.items)):
        other = below(s, position + 1)
        s.item_order[position], s.item_order[other] = s.item_order[other], s.item_order[position]
    floors_first = s.partial and (not vary or uniform(s) < 0.85)
    for to_floor in (True, False):
        if to_floor and not floors_first:
            continue
        for site in s.pool[: s.pool_size]:
            share = uniform(s) if held_back and uniform(s) < held_back else 1.0
            serve(s, site, to_floor, alone, share)
            alone = False
