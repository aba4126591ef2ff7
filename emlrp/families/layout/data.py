"""A case as the layout model reads it, and a layout in the user's own ids."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from emlrp.families.rules import response_times
from emlrp.instance import Instance
from emlrp.instance.parts import Bools, Floats, Ints, index_of
from emlrp.instance.problems import Problems
from emlrp.report.reading.from_json import RecordReader
from emlrp.uncertainty import ScenarioAttitude

TOTALS = ("cost", "time", "unmet")


class LayoutScenario(NamedTuple):
    """The case in one scenario."""

    id: str
    case: Instance
    need: Floats  # site x item
    response_time: Floats  # by site
    failed: Bools  # by depot


class Sizes(NamedTuple):
    """One row for each size that each depot may have."""

    depot: Ints
    name: list[str]
    capacity: Floats
    open_cost: Floats


@dataclass(frozen=True, eq=False)
class LayoutData:
    """What the case and the model's options say about a layout."""

    instance: Instance
    states: list[LayoutScenario]
    probability: Floats
    attitude: ScenarioAttitude
    sizes: Sizes
    supply: Floats  # by item
    fixed: Floats | None  # depot x item, where the stock is given
    weights: Mapping[str, float]  # of the totals in the objective
    at_most: Mapping[str, float]  # other totals that count, and their limits

    @cached_property
    def counted(self) -> set[str]:
        """The totals that are in the objective or have a limit."""
        return {name for name, weight in self.weights.items() if weight} | set(self.at_most)

    @cached_property
    def price(self) -> Floats:
        """The price of a unit of shortage, by item. It is 0 for an item that is not `priced`."""
        return np.nan_to_num(self.instance.items.shortage_cost) * self.priced

    @cached_property
    def priced(self) -> Bools:
        """The items whose shortage is a cost. There are none unless only cost counts."""
        return ~np.isnan(self.instance.items.shortage_cost) & (self.counted == {"cost"})

    @cached_property
    def urgency(self) -> Floats:
        """Priority times weight, by site and item. A weightless item gets a small weight."""
        weight = self.instance.items.weight
        weight = np.where(weight > 0, weight, 1e-3 * (weight.max() or 1))
        return np.outer(self.instance.sites.priority, weight)

    @cached_property
    def surely_open(self) -> Bools:
        """The depots that some optimum opens: those locked open, with fixed stock, or free."""
        depots = self.instance.depots
        if self.fixed is not None:
            return depots.locked_open | self.fixed.any(axis=1)
        free = (depots.open_cost == 0) & ~np.isin(np.arange(len(depots)), self.sizes.depot)
        free &= ~depots.locked_closed & (self.instance.settings.max_depots >= len(depots))
        return depots.locked_open | free

    @property
    def pairs(self) -> int:
        """The number of pairs of a depot and a need, over all scenarios."""
        return len(self.instance.depots) * sum(int(np.count_nonzero(s.need)) for s in self.states)

    @property
    def unmet_first(self) -> bool:
        """Whether unpriced shortage is minimised before the objective."""
        free = self.instance.settings.shortfall and not self.priced.all()
        return free and "unmet" not in self.counted


def sizes_of(instance: Instance, problems: Problems) -> Sizes:
    """Return each depot's sizes: its own rows if it has any, or else those that name no depot."""
    rows = instance.tables["sizes"]
    owner = rows.lookup("depot", instance.depots.index, "depots", problems)
    if len(rows):
        rows.refuse_repeats("size", list(zip(owner, rows["size"])), "the size", problems)
    pairs = [
        (depot, row)
        for depot in range(len(instance.depots) if len(rows) else 0)
        for row in np.flatnonzero(owner == (depot if depot in owner else -1))
    ]
    depot, row = np.array(pairs, np.int64).reshape(-1, 2).T
    return Sizes(depot, list(rows["size"][row]), rows["capacity"][row], rows["open_cost"][row])


def states_of(
    base: Instance, planned: Instance, response_time: float | None, problems: Problems
) -> list[LayoutScenario]:
    """Return the case in each scenario. `planned` has the demands that the attitude gives."""
    levels, scenarios = base.tables["levels"], planned.scenarios
    hit, level = _hit_sites(base, problems)
    problems.raise_any()
    factor, limit = np.append(levels["factor"], 1), np.append(levels["response_time"], np.inf)
    usual, states = response_times(base, response_time), []
    for number, name in enumerate(scenarios.ids or [""]):
        case = planned.in_scenarios[number] if name else planned
        demand, minutes = case.sites.demand, limit[level[number]]
        need = demand * (factor[level[number]] * hit[number])[:, None]
        need = np.where(case.items.whole, np.ceil(need * (1 - 1e-14)), need)
        own = scenarios.demand.scenario == number  # scenario_demand overrides the levels
        stated = scenarios.demand.site[own], scenarios.demand.item[own]
        need[stated] = demand[stated]
        minutes = np.where(np.isfinite(minutes), np.minimum(minutes, base.sites.latest), usual)
        failed = scenarios.failed[number] if name else np.zeros(len(base.depots), bool)
        states.append(LayoutScenario(name, case, need, minutes, failed))
    return states


def _hit_sites(instance: Instance, problems: Problems) -> tuple[Bools, Ints]:
    """Return, by scenario and site, whether it is hit, and its row in `levels` or -1."""
    sites, rows = instance.tables["sites"], instance.tables["scenario_groups"]
    levels, count = index_of(instance.tables["levels"]["id"]), len(instance.scenarios) or 1
    level = np.tile(sites.lookup("level", levels, "levels", problems), (count, 1))
    if not len(rows):
        return np.ones(level.shape, bool), level
    cause = "is missing, and scenario_groups says by group who is hit"
    problems.cells(sites.origin, "group", ~sites.given("group"), cause)
    groups = index_of(dict.fromkeys(filter(None, sites["group"])))
    member = sites.lookup("group", groups, "sites", problems)
    group = rows.lookup("group", groups, "the sites' groups", problems)
    scenario = rows.lookup("scenario", instance.scenarios.index, "scenarios", problems)
    keys = [pair if min(pair) >= 0 else None for pair in zip(scenario, group)]
    rows.refuse_repeats("group", keys, "in this scenario, the group", problems)
    hit = np.zeros(level.shape, bool)
    for when, which, how in zip(scenario, group, rows.lookup("level", levels, "levels", problems)):
        hit[when, member == which] = True
        if how >= 0:
            level[when, member == which] = how
    return hit, level


class Shipment(NamedTuple):
    """A quantity of one item that a depot sends directly to a site in one scenario."""

    scenario: str  # blank in a case without scenarios
    depot: str
    site: str
    item: str
    quantity: float
    vehicle: str  # its type


@dataclass(frozen=True)
class LayoutPlan:
    """The open depots, their stock and sizes, and the shipments of every scenario."""

    open: tuple[str, ...]
    stock: Mapping[str, Mapping[str, float]]  # by depot and item
    shipments: tuple[Shipment, ...]
    sizes: Mapping[str, str] = field(default_factory=dict)  # by depot


def plan_in(record: Any, reader: RecordReader) -> LayoutPlan:
    """Return the layout in a saved result. Faults are added to `reader`."""

    def shipment(line: Any, where: str) -> Shipment:
        ids = (name for name in Shipment._fields if name != "quantity")
        named = {name: reader.member(line, name, str, where) for name in ids}
        # the checker validates it
        quantity: Any = line.get("quantity") if isinstance(line, dict) else 0
        return Shipment(quantity=quantity, **named)

    held = reader.member(record, "stock", dict, "the plan")
    lines = enumerate(reader.member(record, "shipments", list, "the plan"), 1)
    return LayoutPlan(
        tuple(map(str, reader.member(record, "open", list, "the plan"))),
        {depot: reader.member(held, depot, dict, "stock") for depot in held},
        tuple(shipment(line, f"shipment {number}") for number, line in lines),
        {
            d: str(s)
            for d, s in reader.member({"sizes": {}} | record, "sizes", dict, "the plan").items()
        },
    )
