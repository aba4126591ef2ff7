"""The arrays that the search reads and writes.

Kernels see `Case`, `Task` and `Work` through one reference, `s`, which has the fields of all three.
Each trip is a ring of nodes: its visits, and a head that stands for the depot.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Search = Any
Array = NDArray[Any]
Record = Any

NONE = -1


def _record(floats: str = "", ints: str = "", links: str = "") -> np.dtype:
    # Links are unsigned, which spares the test for a negative index when following them.
    kinds = (("f8", floats), ("i4", ints), ("u4", links))
    return np.dtype([(name, kind) for kind, names in kinds for name in names.split()], align=True)


# `remoteness` is the way to the nearest depot and back, and `haul` a unit of bulk's share of that.
SITE = _record("priority service earliest latest haul remoteness", "first_slot slots", "place")
DEPOT = _record("capacity load_time")
# `rate` is the cost per km, and `pace` turns the time matrix into minutes.
KIND = _record("capacity volume fixed rate pace ready shift", "trips home start", "network")
# `bulk` compares amounts of different items; `price` is that of a unit short, if it is priced.
ITEM = _record("weight volume bulk price", "whole")
# A plan is a table of these. Neighbouring rows with the same label share a trip or a vehicle.
VISIT = _record(ints="site trip vehicle kind depot")
SCORE = _record(
    "broken missing deficit fairness objective cost arrival latest switching energy", "visits"
)

NODE = _record("leg", "trip site", "next previous place spare")  # `leg`: km from the previous node
# For a head, `arrival` is the return and `leave` the departure. `due` is the last arrival that
# keeps the rest of the day in time, and `behind` the priority that a delay here would hold up.
TIMES = _record("arrival leave due behind")
TRIP = _record(
    "room space rate",
    "size depot kind vehicle next_trip previous_trip position seen ruined unguarded under_way",
    "head network",
)
VEHICLE = _record(
    "finish due behind", "depot kind trips first_trip last_trip next_vehicle position stale"
)
SITE_STATE = _record("weight rise last_arrival", "visits slots_used pooled")
DEPOT_STATE = _record("room", "first_vehicle")
# `inner` is the smallest rise that is wholly reserved for, and `outer` the next.
# `ties` counts the further sites of a depot whose rise equals `outer`.
GUARD = _record("reserve inner outer", "stale ties")
CHANGE = _record("quantity", "action visit other")


class Case(NamedTuple):
    """What holds for a whole solve."""

    relief: bool  # False for the classic rules: one kind of vehicle and one whole visit a site
    timed: bool  # arrival times matter
    split: bool
    partial: bool  # a visit may bring less than its site lacks
    repeats: bool  # some vehicles may make several trips
    under_way: bool  # some vehicles start elsewhere, on a trip that has already begun
    gamma: float  # how many sites of a trip or depot may rise at once
    dust: float  # an overload below this is rounding
    crumb: float  # and so is this little missing
    distance: Array  # network x from x to
    distance_to: Array  # network x to x from, so that both ways are read along a row
    time: Array
    time_to: Array
    exposure: Array  # network x limit x from x to: risk or road segments, which add up over a trip
    most_exposure: Array
    sites: Array
    depots: Array
    kinds: Array
    items: Array
    neighbours: Array  # site x the nearest sites, itself first
    near_depots: Array  # site x depots, nearest first
    admits: Array  # site x kind
    carries: Array  # kind x item
    bases: Array  # kind x depot
    rise_rate: Array  # site x item: the rise for each unit of demand
    switch_cost: Array  # site x kind: steers a visit away from a vehicle; empty if none does
    worth: Array  # site x item: what a unit short adds to `missing`
    group: Array  # site x item: the group within which shares are fair, or NONE
    # The user's constraints. Each decision that they name has a column of coefficients.
    serves_column: Array  # kind x site
    departs_column: Array  # kind x depot
    assign_column: Array  # site x depot
    column_start: Array
    column_row: Array
    column_value: Array
    row_lower: Array
    row_upper: Array


class Task(NamedTuple):
    """One run of the annealer."""

    visits: Array  # the plan to start from; it may be incomplete or break rules
    amounts: Array  # visit x item
    opened: Array
    fleet: Array  # vehicles of each kind
    demand: Array  # site x item
    floor: Array  # site x item: the fair share to reach before anyone gets more
    seeds: Array  # sites around which to ruin
    iterations: int
    hot: float  # the first and last temperature, as shares of the objective per visit
    cold: float
    aim: tuple[float, float, float]  # the weights of cost, arrival and latest that rank plans
    steer: tuple[float, float, float]  # the weights that the annealing follows
    heat: tuple[float, float, float]  # the weights that set the temperature
    objective_price: float  # what a unit of the objective adds to the steered one
    km_price: float  # about what a kilometre adds to the steered objective
    price_range: Array  # fault x (lowest, highest)
    leniency: float  # the share of the run in which depots may be overdrawn
    first_fine: float  # for a unit of bulk
    squeeze: float  # vehicles that finish within this share of the last one count against `latest`
    first_kind: int  # the kind of vehicle to favour in completing the plan, or NONE
    regional: bool  # the demand is one region's, and the last plan kept is the last legal one
    goal: float  # as little as this may be missing
    random: np.uint64
    timer: Array  # another thread may keep its one element at the share of the time that is used
    stop: Array  # another thread sets its one element to end the run


class Work(NamedTuple):
    """A run's changing state."""

    nodes: Array  # every site's slots for visits, then the trips' heads
    times: Array
    cargo: Array  # visit x item
    trips: Array
    trip_order: Array  # the first `trip_count` are in use
    vehicles: Array
    vehicle_order: Array
    stale: Array  # the first `stale_count` are vehicles whose times are out of date
    in_use: Array  # vehicles of each kind that have a visit
    site_state: Array
    depot_state: Array
    delivered: Array  # site x item
    stock: Array  # depot x item: what is left
    supply: Array  # item: what is left in all open depots
    trip_exposure: Array  # trip x limit
    trip_guards: Array
    depot_guards: Array
    visit_rise: Array  # visit x limit
    depot_rise: Array  # depot x limit x site
    unguarded: Array  # the first `unguarded_count` are trips whose reserves are out of date
    largest: Array
    margins: Array
    begun: Array  # kind: its trip that is under way, or NONE
    column_count: Array  # visits that make each decision 1
    row_value: Array
    journal: Array  # this iteration's changes, for undoing them
    pool: Array  # sites to serve again
    pool_key: Array
    cut: Array  # trips that have lost a string
    openings: Array  # nodes after which every site in the pool is tried
    string: Array
    string_cargo: Array
    short: Array  # sites that lack something, those below their floor first
    want: Array  # by item, for the site being served
    take: Array
    useful: Array  # by kind
    item_order: Array
    least_fill: Array  # by group
    fines: Array  # depot x limit: for a unit overdrawn
    prices: Array  # of the two faults, which adapt
    scores: Array  # of the best plan and the last one
    saved_visits: Array
    saved_amounts: Array
    trip_count: int = 0
    vehicle_count: int = 0
    stale_count: int = 0
    unguarded_count: int = 0
    visit_count: int = 0
    used_trips: int = 0
    journal_size: int = 0
    pool_size: int = 0
    cut_count: int = 0
    opening_count: int = 0
    short_count: int = 0
    below_floor_count: int = 0
    tick: int = 0  # stamps what one insertion has seen
    turn: int = 0  # stamps what one iteration has seen
    travel: float = 0.0
    fixed: float = 0.0
    shortage: float = 0.0  # its price
    switching: float = 0.0
    overdrawn: float = 0.0  # bulk shipped beyond what depots hold
    fined: float = 0.0
    lenient: bool = False  # overdrafts may still grow
    arrival: float = 0.0
    latest: float = 0.0
    horizon: float = np.inf
    overload: float = 0.0  # of trips and of depots, under the classic rules
    depot_overload: float = 0.0
    missing: float = 0.0  # weight times priority or, under the classic rules, sites
    deficit: float = 0.0  # below the floors
    broken: float = 0.0  # by how much the user's constraints are
    scale: float = 0.0  # the objective per visit
    least_shortfall: float = 0.0  # so far in this run
    # How this iteration rebuilds
    wide: bool = False  # try every trip, not only those nearby
    thrifty: bool = False  # leave priced demand short unless the visit pays for itself
    strict: bool = False  # never break a constraint further
    may_overdraw: bool = False
    split_penalty: float = 0.0
    haul_factor: float = 1.0
    favoured: int = NONE  # the kind of vehicle whose new trips seem cheap
    fixed_share: float = 1.0  # of a new vehicle's fixed cost that its first site answers for
    # The best offer so far for the site being served
    wanted_bulk: float = 0.0
    least_weight: float = 0.0
    gain: float = 0.0
    fine: float = 0.0
    offer: float = np.inf
    offer_node: int = NONE  # insert after this node, or else start a trip:
    offer_depot: int = NONE
    offer_kind: int = NONE
    offer_vehicle: int = NONE  # NONE for a new vehicle
    offer_trip: int = NONE  # the trip to follow, or NONE to go first
