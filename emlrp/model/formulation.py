"""A model's program, with its goals in order and the way back to a plan."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from emlrp.errors import InputError, Refused
from emlrp.instance.features import refuse_for_method
from emlrp.instance.parts import Floats
from emlrp.model import fleet, opening, own_rules, shortage, supply
from emlrp.model.arcs import MOST_ARCS
from emlrp.model.flows import flow_along_arcs
from emlrp.model.model import Model
from emlrp.model.own_rules import OwnRules
from emlrp.model.plans import to_journeys, to_plan, without_needless_delays
from emlrp.model.routes import distance_follows_cost, select_routes
from emlrp.model.routing import Routing
from emlrp.model.scope import Scope, TooLarge, refuse_too_many_loads
from emlrp.model.tours import MOST_SITES
from emlrp.model.trips import index_by_trip
from emlrp.plan import Plan
from emlrp.program import Program
from emlrp.program.builder import Builder
from emlrp.program.expression import Linear
from emlrp.wording import listed

Formulate = Callable[[Builder, Scope], Routing]
FORMULATIONS: dict[str, Formulate] = {
    "routes": select_routes,
    "arcs": flow_along_arcs,
    "trips": index_by_trip,
}
_IN_WORDS = {"cost": "cost", "distance": "distance", "used": "vehicles", "arrival": "delay"}


@dataclass(frozen=True)
class Operations:
    """The second-stage decisions, which follow the choice of depots. Each scenario has its own."""

    routing: Routing
    shortage: dict[str, Linear]  # goals that come before the objective
    cost: Linear
    own: OwnRules
    unmet_weight: Linear  # 0 if the objective has no price for it


@dataclass(frozen=True)
class Formulation:
    name: str
    scope: Scope
    program: Program  # it minimises the first goal
    goals: dict[str, Linear]  # in order of precedence; only a user's objective can be negative
    is_open: Linear
    operations: Operations

    @property
    def caveat(self) -> str | None:
        """Why the program's optimum may differ from the case's, or None if it cannot."""
        scope, settings = self.scope, self.scope.instance.settings
        # With one stop at each site, the program has every way to share trips among vehicles.
        if more := scope.own.rewarded_effort - ({"used"} if scope.once else set()):
            what = listed(sorted(_IN_WORDS[family] for family in more))
            return f"an expression gains from more {what}, and the program omits detours and waits"
        if settings.split_deliveries and not scope.metric and len(scope.sites) > 1:
            return "some legs are shorter by way of another place, so passing stops may pay"
        if scope.whole and not (
            scope.uncapacitated and (scope.droppable or not settings.split_deliveries)
        ):
            if settings.split_deliveries:
                return "the program brings each site its whole need in one stop"
            if scope.need[~scope.pressing].any():
                return "the program brings each site all of its need or none"
        return self.operations.routing.caveat

    def decode(self, values: Floats) -> Plan:
        """Return a solution's plan. A depot with no trips stays open only for a row or a goal."""
        journeys = self.operations.routing.decode(values)
        busy = {self.scope.bases[journey.base].depot for journey in journeys}
        objective = self.goals["objective"]
        for depot in sorted({*np.flatnonzero(self.is_open.value(values) > 0.5)} - busy):
            closed = values.copy()
            closed[self.is_open.columns[depot]] = 0
            pays = objective.value(closed)[0] > objective.value(values)[0]
            values = values if pays or self.program.violations(closed, 1e-9) else closed
        plan = to_plan(self.scope, self.is_open.value(values) > 0.5, journeys)
        plan = replace(plan, variables=self.operations.own.decode(values))
        return without_needless_delays(self.scope, plan)

    def direct_trips_only(self) -> Program:
        routing, upper = self.operations.routing, self.program.upper.copy()
        upper[routing.choices.columns[~routing.direct]] = 0
        return replace(self.program, upper=upper)

    def pinned_to(self, plan: Plan) -> Program | None:
        """Return the program with the plan's depots and routes fixed, or None if it lacks them."""
        routing, journeys = self.operations.routing, to_journeys(self.scope, plan)
        choices = None if journeys is None else routing.encode(journeys)
        if choices is None or (choices > self.program.upper[routing.choices.columns]).any():
            return None
        lower, upper = self.program.lower.copy(), self.program.upper.copy()
        for bound in (lower, upper):
            bound[routing.choices.columns] = choices
            bound[self.is_open.columns] = np.isin(self.scope.instance.depots.ids, plan.open)
        return replace(self.program, lower=lower, upper=upper)


def first_formulation(model: Model, name: str | None) -> Formulation:
    whole = Scope(model, whole=True)
    try:
        return formulate(whole if whole.may_suffice else Scope(model), name)
    except TooLarge:
        raise too_large(model, name) from None


def too_large(model: Model, name: str | None = None) -> Refused:
    name, instance = name or model.formulation, model.instance
    what, instead = ("a 0-1 program", "ga") if name != "routes" else ("routes", "arcs or ga")
    return Refused(
        f"{instance.name}, with {len(instance.sites):,} sites and {len(instance.depots):,} depots, "
        f"is too large to formulate as {what}. Use {instead}."
    )


def plainly_too_large(scope: Scope) -> bool:
    """Return whether counting the legs between sites shows that no formulation would fit."""
    sizes = [len(base.sites) for base in scope.bases]
    return max(sizes, default=0) > MOST_SITES and sum(size**2 for size in sizes) > MOST_ARCS


def formulate(scope: Scope, name: str | None = None) -> Formulation:
    """Build the named formulation, or else the tightest that states the rules and is not too large.

    Raises:
        TooLarge: if no formulation fits its limit on size.
        Refused: if the named formulation cannot state a rule of the case.
    """
    refuse_for_method("a 0-1 program", scope.model)
    refuse_too_many_loads(scope.instance)
    name = name or scope.model.formulation
    if name is not None and name not in FORMULATIONS:
        raise InputError(f"formulation {name!r}: use routes, arcs or trips")
    if scope.trip_rules and name not in (None, "trips"):
        rules = listed(sorted(rule.value for rule in scope.trip_rules), len(scope.trip_rules))
        raise Refused(f"The formulation {name} cannot take {rules}. Use trips.")
    if plainly_too_large(scope):
        raise TooLarge
    choices = [name] if name else ["trips"] if scope.trip_rules else ["routes", "arcs"]
    lacks = {choice: _unstated(scope, choice) for choice in choices}
    if all(lacks.values()):
        raise Refused(f"The formulation {choices[0]} cannot take {lacks[choices[0]]}. Try ga.")
    for choice in choices:
        if not lacks[choice]:
            with suppress(TooLarge):
                return _build(replace(scope, by_trip=True) if choice == "trips" else scope, choice)
    raise TooLarge


def _unstated(scope: Scope, name: str) -> str | None:
    """Return what a formulation cannot state of the user's expressions, if anything.

    Except on routes with one stop at each site, a program only bounds times from below.
    """
    more = scope.own.rewarded_effort
    if "arrival" in more and not (name == "routes" and scope.once):
        unless = " with split deliveries" * (name == "routes")
        return f"an expression that gains from a later arrival{unless}"
    if name == "trips" and more & {"cost", "distance"}:
        return "an expression that gains from more cost or distance"
    if name == "routes" and not distance_follows_cost(scope):
        return "distance in an expression, where travel is free or its risk is priced"
    return None


def _build(scope: Scope, name: str) -> Formulation:
    builder = Builder()
    is_open = opening.open_depots(builder, scope.instance)
    operations = add_operations(builder, scope, FORMULATIONS[name], is_open)
    routing = operations.routing
    cost = is_open.sum(scope.instance.depots.open_cost) + operations.cost
    objective = scope.value(
        cost, routing.arrivals.sum(scope.instance.sites.priority), routing.latest
    )
    if scope.model.objective.is_expression:
        objective += (
            operations.own.objective + operations.unmet_weight * scope.model.objective.unmet
        )
    goals = {**operations.shortage, "objective": objective}
    if not scope.model.objective.is_cost:
        goals["cost"] = cost
    program = builder.build(next(iter(goals.values())), scope.instance.name)
    program = replace(program, first_stage=("open", "placed")[: 1 + (scope.holding is not None)])
    return Formulation(name, scope, program, goals, is_open, operations)


def add_operations(builder: Builder, scope: Scope, route: Formulate, is_open: Linear) -> Operations:
    """Add routes, vehicles, supplies and the user's constraints around given `open` variables."""
    routing = route(builder, scope)
    cargo = routing.cargo
    if scope.once:
        whole_deliveries = supply.assignment(builder, scope, routing, is_open)
        cargo = cargo or whole_deliveries
    assert cargo is not None
    if not scope.once:
        supply.calls_from_open_depots(builder, scope, routing, is_open)
        supply.suppliers_are_open(builder, scope, cargo, is_open)
    if routing.depot_use is not None:
        opening.used_depots_are_open(builder, routing.depot_use, is_open)
    supply.depot_supplies(builder, scope, cargo, is_open)
    received = Linear.of(scope.need.ravel())
    if not scope.routes_only:
        received = supply.demand_met(builder, scope, cargo)
    used = fleet.vehicles_used(builder, scope, routing)
    cost = routing.travel + used.sum(scope.instance.vehicles.fixed_cost)
    if scope.holding is not None:
        cost += supply.holding_cost(builder, scope, cargo)
    opening.cost_limit(builder, scope.instance, is_open, cost)
    opening.enough_depots(builder, scope, is_open)
    fleet.enough_trips(builder, scope, routing)
    cost += shortage.shortage_cost(scope, received)
    known = {"open": is_open, **own_rules.quantity_totals(scope, cargo, received)}
    if scope.own.beyond_decisions:
        opening_cost = is_open.sum(scope.instance.depots.open_cost)
        known |= {"cost": opening_cost + cost, "used": used, "arrival": routing.arrivals}
        known |= {"distance": routing.distance()} if "distance" in scope.own.families else {}
    own = own_rules.own_constraints(builder, scope.model, known)
    own_rules.decisions_follow_trips(builder, scope, routing, own)
    goals = {}
    if scope.may_go_short and not scope.routes_only:
        shares = shortage.fair_shares(builder, scope, received)
        goals = shortage.goals(builder, scope, received, shares)
    unmet = shortage.unmet_weight(scope, received) if scope.model.objective.unmet else Linear.of(0)
    return Operations(routing, goals, cost, own, unmet)
