"""A checked layout's totals, tables and map."""

from functools import cached_property
from typing import Any

import numpy as np

from emlrp.checker.ledger import Violation
from emlrp.families.layout.data import TOTALS, LayoutData
from emlrp.families.layout.ledger import LayoutLedger, ScenarioLedger, beyond
from emlrp.families.layout.plan import LayoutPlan
from emlrp.families.rules import RankedVerdict, direct_minutes, within
from emlrp.instance.parts import Bools, Floats
from emlrp.objective import spelt
from emlrp.wording import exact, plain

SHORTAGE_COLUMNS = ["scenario", "site", "item", "quantity", "reason"]


class LayoutVerdict(RankedVerdict):
    """`cost`, `time` and `unmet_weight` are over the scenarios, by the attitude to them."""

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
        """Scenario x (needed, delivered), by weight times priority."""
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
        delivered = self.data.probability @ self._weights[:, 1]
        return float(self.data.probability @ self.by_scenario[:, 1] / (delivered or 1))

    @cached_property
    def unmet(self) -> list[dict[str, Any]]:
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
        """Depot x site x item."""
        state, carries = outcome.state, self.instance.vehicles.carries
        in_time = [
            within(direct_minutes(state.case, r), state.response_time) for r in range(len(carries))
        ]
        return np.tensordot(np.array(in_time), carries, (0, 0)) & ~state.failed[:, None, None]
