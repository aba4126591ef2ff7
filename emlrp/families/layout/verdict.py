"""The check of a layout: what it costs and delivers in each scenario, and what it breaks."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from emlrp.checker.ledger import Violation
from emlrp.families.layout.data import TOTALS, LayoutData, LayoutPlan, LayoutScenario, Shipment
from emlrp.families.rules import RankedVerdict, direct_minutes, opening_violations, within
from emlrp.instance.parts import Bools, Floats
from emlrp.objective import spelt
from emlrp.tolerances import ROUNDING
from emlrp.wording import exact, plain

NOISE = 1e-7  # quantities come from an LP, so limits on them hold to this share
SHORTAGE_COLUMNS = ["scenario", "site", "item", "quantity", "reason"]


def beyond(amount: Any, limit: Any) -> Any:
    """Return where an amount exceeds its limit by more than the LP's numerical error."""
    return amount > limit * (1 + NOISE) + NOISE


@dataclass(eq=False)
class ScenarioLedger:
    """The shipments of one scenario, added up."""

    state: LayoutScenario
    received: Floats  # site x item
    drawn: Floats  # depot x item
    flows: dict[tuple[int, int, int], float] = field(default_factory=lambda: defaultdict(float))
    transport: float = 0.0
    time: float = 0.0
    latest: float = 0.0

    @property
    def short(self) -> Floats:
        return np.where(beyond(self.state.need, self.received), self.state.need - self.received, 0)


class LayoutLedger:
    """A layout's stock and shipments as arrays, with the rules that they break."""

    def __init__(self, data: LayoutData, plan: LayoutPlan) -> None:
        self.data, self.instance, self.plan = data, data.instance, plan
        depots = self.instance.depots
        self.faults: list[Violation] = []
        self.opened = np.array([name in plan.open for name in depots.ids])
        self.capacity, self.opening = depots.capacity.copy(), float(depots.open_cost @ self.opened)
        self._choose_sizes()
        self.faults += opening_violations(self.instance, plan.open, self.opened, self.opening)
        self.stock = np.zeros(depots.stock.shape)
        self._place_stock()
        self.outcomes = [
            ScenarioLedger(s, np.zeros(s.need.shape), np.zeros(self.stock.shape))
            for s in data.states
        ]
        scenarios = {state.id: number for number, state in enumerate(data.states)}
        for shipment in plan.shipments:
            self._ship(shipment, scenarios)
        for outcome in self.outcomes:
            self.faults += self._balances(outcome)

    def _fault(self, rule: str, message: str) -> None:
        self.faults.append(Violation(rule, message))

    def _rows(self, **named: tuple[str, Mapping[str, int]]) -> list[int] | None:
        for kind, (name, index) in named.items():
            if name not in index:
                self._fault("unknown_id", f"the case has no {kind} {name!r}")
                return None
        return [index[name] for name, index in named.values()]

    def _is_quantity(self, quantity: Any, where: str) -> bool:
        if not (valid := isinstance(quantity, Real) and 0 <= float(quantity) < math.inf):
            self._fault("quantity", f"{where}: {quantity!r} is not a quantity")
        return valid

    def _choose_sizes(self) -> None:
        sizes, ids = self.data.sizes, self.instance.depots.ids
        offered = {(ids[d], name): n for n, (d, name) in enumerate(zip(sizes.depot, sizes.name))}
        for depot in np.flatnonzero(self.opened):
            name = self.plan.sizes.get(ids[depot])
            if (row := offered.get((ids[depot], name or ""))) is not None:
                self.capacity[depot] = min(self.capacity[depot], sizes.capacity[row])
                self.opening += sizes.open_cost[row]
            elif name or depot in sizes.depot:
                self._fault("size", f"depot {ids[depot]} cannot have the size {name!r}")

    def _place_stock(self) -> None:
        depots, items, data = self.instance.depots, self.instance.items, self.data
        for depot, held in self.plan.stock.items():
            for item, quantity in held.items():
                rows = self._rows(depot=(depot, depots.index), item=(item, items.index))
                if rows and self._is_quantity(quantity, f"{item} at {depot}"):
                    self.stock[tuple(rows)] = quantity
        for row in np.flatnonzero(self.stock.any(axis=1) & ~self.opened):
            self._fault("depot_not_open", f"depot {depots.ids[row]} holds stock, but is not open")
        for rule, ids, amounts, limits in (
            ("capacity", depots.ids, self.stock @ items.weight, self.capacity),
            ("supply", items.ids, self.stock.sum(axis=0), data.supply),
        ):
            for row in np.flatnonzero(beyond(amounts, limits)):
                amount, limit = exact(amounts[row]), exact(limits[row])
                self._fault(rule, f"{ids[row]}: the stock is {amount}, over the {rule} of {limit}")
        if data.fixed is not None and not np.allclose(self.stock, data.fixed, NOISE, NOISE):
            self._fault("stock", "the stock is not today's")

    def _ship(self, line: Shipment, scenarios: Mapping[str, int]) -> None:
        known, where = (
            self.instance,
            f"{line.scenario} {line.item}, {line.depot} to {line.site}".strip(),
        )
        rows = self._rows(
            scenario=(line.scenario, scenarios),
            depot=(line.depot, known.depots.index),
            site=(line.site, known.sites.index),
            item=(line.item, known.items.index),
            vehicle=(line.vehicle, known.vehicles.index),
        )
        if not rows or not self._is_quantity(line.quantity, where) or not line.quantity:
            return
        outcome, (depot, site, item, row) = self.outcomes[rows[0]], rows[1:]
        case, place, fleet = outcome.state.case, len(known.depots) + site, known.vehicles
        minutes = float(case.depots.load_time[depot] + case.time(row, depot, place))
        broken = {
            "failed": (outcome.state.failed[depot], "the depot has failed"),
            "no_road": (math.isinf(minutes), "there is no open way"),
            "response_time": (
                minutes > outcome.state.response_time[site] * (1 + ROUNDING),
                f"it arrives too late, at minute {exact(minutes)}",
            ),
            "access": (
                not (
                    case.bases[row, depot]
                    and case.sites.admits[site, row]
                    and fleet.carries[row, item]
                ),
                f"{line.vehicle} may not take it",
            ),
        }
        self.faults += [
            Violation(rule, f"{where}: {why}") for rule, (bad, why) in broken.items() if bad
        ]
        outcome.received[site, item] += line.quantity
        outcome.drawn[depot, item] += line.quantity
        if math.isfinite(minutes):
            weight, volume = case.items.weight[item], case.items.volume[item]
            loads = line.quantity * max(weight / fleet.capacity[row], volume / fleet.volume[row])
            outcome.transport += loads * fleet.cost_per_km[row] * case.distance(row, depot, place)
            outcome.time += line.quantity * self.data.urgency[site, item] * minutes
            outcome.latest = max(outcome.latest, minutes)
            outcome.flows[depot, site, row] += line.quantity * weight

    def _balances(self, outcome: ScenarioLedger) -> Iterator[Violation]:
        depots, sites, items = (
            self.instance.depots.ids,
            self.instance.sites.ids,
            self.instance.items.ids,
        )
        need, settings = outcome.state.need, self.instance.settings
        when = f"{outcome.state.id}: " if outcome.state.id else ""
        for depot, item in np.argwhere(beyond(outcome.drawn, self.stock)):
            drawn, held = exact(outcome.drawn[depot, item]), exact(self.stock[depot, item])
            yield Violation(
                "stock", f"{when}{depots[depot]} ships {drawn} {items[item]} and holds {held}"
            )
        lacking = (outcome.short > 0) & (not settings.shortfall)
        for rule, wrong in (("surplus", beyond(outcome.received, need)), ("shortfall", lacking)):
            for site, item in np.argwhere(wrong):
                gets, needs = exact(outcome.received[site, item]), exact(need[site, item])
                yield Violation(
                    rule, f"{when}{sites[site]} gets {gets} {items[item]} and needs {needs}"
                )
        if not settings.split_deliveries:
            sources = np.bincount([site for _, site in {key[:2] for key in outcome.flows}] or [0])
            for site in np.flatnonzero(sources > 1):
                message = f"{when}{sites[site]} has several sources, and split_deliveries is off"
                yield Violation("split_deliveries", message)


class LayoutVerdict(RankedVerdict):
    """The verdict on a layout. Its totals are over the scenarios, by the attitude to them.

    Attributes:
        totals: `cost`, `time` and `unmet` by name. The last is also `unmet_weight`.
        scores: The objective in each scenario.
        today: With `stock="moved"`, the verdict on today's positions, if it was computed.
    """

    family = "layout"

    def __init__(
        self,
        data: LayoutData,
        plan: LayoutPlan,
        optima: Floats,
        today: "LayoutVerdict | None" = None,
    ) -> None:
        self.data, self.instance, self.plan, self.today = data, data.instance, plan, today
        self.ledger = ledger = LayoutLedger(data, plan)
        self.opened, self.outcomes = ledger.opened, ledger.outcomes
        self.holding = float(ledger.stock.sum(axis=0) @ self.instance.items.holding_cost)
        self.by_scenario = np.array([self._totals(outcome) for outcome in self.outcomes])
        self.scores = self.by_scenario @ [data.weights[name] for name in TOTALS]
        self.totals = {n: self._over(each) for n, each in zip(TOTALS, self.by_scenario.T)}
        self.cost, self.time, self.unmet_weight = self.totals.values()
        self.objective = self._over(self.scores - optima[:, 1])
        shortage = self._over(self.by_scenario[:, 2] - optima[:, 0]) * data.unmet_first
        self.rank = shortage, self.objective, self.cost
        self.goal = spelt(data.weights) + (f" ({data.attitude})" if data.states[0].id else "")
        self.latest = max(outcome.latest for outcome in self.outcomes)
        self.violations = (
            *ledger.faults,
            *(
                Violation("at_most", f"{name} is {exact(self.totals[name])}, over {exact(most)}")
                for name, most in data.at_most.items()
                if beyond(self.totals[name], most)
            ),
        )

    def _totals(self, outcome: ScenarioLedger) -> tuple[float, float, float]:
        data, short = self.data, outcome.short
        cost = self.ledger.opening + self.holding + outcome.transport
        unmet = (short * data.urgency)[:, ~data.priced].sum()
        return cost + short.sum(axis=0) @ data.price, outcome.time, unmet

    def _over(self, totals: Floats) -> float:
        return self.data.attitude.value(totals, self.data.probability)

    @property
    def costs(self) -> dict[str, float]:
        """The parts of `cost`."""
        weights = self.data.attitude.weights(self.by_scenario[:, 0], self.data.probability)
        later = [(o.transport, o.short.sum(axis=0) @ self.data.price) for o in self.outcomes]
        transport, shortage = (weights @ np.array(later)).tolist()
        first = {"opening": self.ledger.opening, "holding": self.holding}
        return first | {"transport": transport, "shortage": shortage}

    @cached_property
    def _weights(self) -> Floats:
        """The need and the delivery in each scenario, by weight times priority."""
        urgency = self.data.urgency
        return np.array(
            [[(o.state.need * urgency).sum(), (o.received * urgency).sum()] for o in self.outcomes]
        )

    @property
    def met(self) -> float:
        """The expected share of the need that is delivered."""
        needed, delivered = self.data.probability @ self._weights
        return float(min(delivered / needed, 1)) if needed else 1.0

    @property
    def mean_minutes(self) -> float:
        """The mean time of a shipment, by weight times priority."""
        delivered = self.data.probability @ self._weights[:, 1]
        return float(self.data.probability @ self.by_scenario[:, 1] / (delivered or 1))

    @cached_property
    def unmet(self) -> list[dict[str, Any]]:
        """A record for each scenario, site and item that is short, with the reason."""
        sites, items, lines = self.instance.sites.ids, self.instance.items.ids, []
        for outcome in self.outcomes:
            state, short = outcome.state, outcome.short
            reach = self._reach(outcome) if short.any() else np.zeros(0, bool)
            spare = beyond(self.ledger.stock, outcome.drawn)
            for site, item in np.argwhere(short):
                reason = self._why_short(reach[:, site, item], spare[:, item])
                cells = state.id, sites[site], items[item], plain(short[site, item]), reason
                lines.append(dict(zip(SHORTAGE_COLUMNS, cells)))
        return lines

    def _why_short(self, in_reach: Bools, has_spare: Bools) -> str:
        if not in_reach.any():
            return "no depot reaches it in time"
        if not (in_reach & self.opened).any():
            return "no open depot reaches it in time"
        if (in_reach & has_spare).any() and self.instance.settings.split_deliveries:
            return "a delivery is not worth its cost"
        return "the stock in reach runs out"

    def _reach(self, outcome: ScenarioLedger) -> Any:
        """Return, by depot, site and item, whether a shipment would arrive in time."""
        state, carries = outcome.state, self.instance.vehicles.carries
        in_time = [
            within(direct_minutes(state.case, r), state.response_time) for r in range(len(carries))
        ]
        return np.tensordot(np.array(in_time), carries, (0, 0)) & ~state.failed[:, None, None]
