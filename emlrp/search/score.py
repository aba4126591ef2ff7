"""Two views of a plan: the energy that annealing follows, and the rank that picks the best."""

from emlrp.compiled import inline, step
from emlrp.search.edits import update_last_arrival
from emlrp.search.layout import NONE, Record, Search
from emlrp.search.overdraft import in_overdraft
from emlrp.search.protection import guard_loads, protected

TIE = 1e-10  # totals within this share of each other are equal


@inline
def classic_energy(s: Search) -> float:
    if protected(s):
        guard_loads(s)
    return s.travel + s.fixed + s.prices[0] * s.overload + s.prices[1] * s.depot_overload


@inline
def shortfall(s: Search) -> float:
    return s.missing + 0.5 * s.deficit


@step
def energy(s: Search) -> float:
    """The objective, steered, plus the price of each fault. It also brings `latest` up to date."""
    if not s.relief:
        classic_energy(s)
        if s.overload < s.dust:
            s.overload = 0.0
        if s.depot_overload < s.dust:
            s.depot_overload = 0.0
        return classic_energy(s)
    if s.broken < 1e-9:
        s.broken = 0.0
    value = s.steer[0] * (s.travel + s.fixed + s.shortage) + s.steer[1] * s.arrival
    value += s.objective_price * s.switching + s.fined
    if s.aim[2] > 0:
        s.latest = overtime = 0.0
        for index in s.vehicle_order[: s.vehicle_count]:
            s.latest = max(s.latest, s.vehicles[index].finish)
            overtime += max(0.0, s.vehicles[index].finish - s.horizon)
        value += s.steer[2] * (overtime if s.squeeze > 0 else s.latest)
    return value + s.prices[0] * (shortfall(s) - s.least_shortfall) + s.prices[1] * s.broken


@inline
def _compare(new: float, old: float, noise: float) -> int:
    margin = noise + TIE * abs(new)
    return -1 if new < old - margin else 1 if new > old + margin else 0


@step
def fairness(s: Search) -> float:
    """The sum, over groups, of the smallest fill rate."""
    for group in range(len(s.least_fill)):
        s.least_fill[group] = 1.0
    for site in range(len(s.sites)):
        for item in range(len(s.items)):
            group = s.group[site, item]
            if group != NONE and s.demand[site, item] > 0:
                fill = s.delivered[site, item] / s.demand[site, item]
                s.least_fill[group] = min(s.least_fill[group], fill)
    total = 0.0
    for fill in s.least_fill:
        total += fill
    return total


@inline
def _totals(s: Search) -> tuple[float, float, float]:
    """How far the plan is from legal, its objective, and its cost."""
    cost = s.travel + s.fixed + s.shortage
    objective = s.aim[0] * cost + s.aim[1] * s.arrival + s.aim[2] * s.latest + s.switching
    return s.broken + s.overload + s.depot_overload + in_overdraft(s), objective, cost


@step
def beats(s: Search, best: Record) -> bool:
    """Rank by legality, what is missing, fairness, the objective, then cost."""
    broken, objective, cost = _totals(s)
    order = _compare(broken, best.broken, 0.0) or _compare(s.missing, best.missing, s.crumb)
    if order:
        return order < 0
    order = _compare(objective, best.objective, 0.0) or _compare(cost, best.cost, 0.0)
    hint = _compare(s.deficit, best.deficit, s.crumb) or order
    if len(s.least_fill) == 0:
        return hint < 0
    # Fairness takes a pass over all sites, so on large cases the floors must hint at a gain.
    if hint >= 0 and (s.delivered.size > 100 or best.fairness >= len(s.least_fill) - 1e-9):
        return False
    return (_compare(-fairness(s), -best.fairness, 1e-9) or order) < 0


@step
def record(s: Search, score: Record) -> None:
    score.broken, score.objective, score.cost = _totals(s)
    score.missing, score.deficit, score.fairness = (
        s.missing,
        s.deficit,
        fairness(s) if s.relief else 0.0,
    )
    if s.timed and s.steer[1] == 0:  # arrivals are otherwise totalled edit by edit
        for site in range(len(s.sites)):
            update_last_arrival(s, site)
    score.arrival, score.latest, score.visits = s.arrival, s.latest, s.visit_count
    score.switching, score.energy = s.switching, energy(s)
