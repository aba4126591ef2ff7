"""A checked layout's totals, tables and map."""

from collections import defaultdict
from functools import cached_property
from typing import Any

import numpy as np

from emlrp.checker.ledger import Violation
from emlrp.families.base.picture import Picture, Spot, Way
from emlrp.families.base.review import Review
from emlrp.families.base.travel import direct_minutes, within
from emlrp.families.layout.account import Account, Outcome, beyond
from emlrp.families.layout.plan import LayoutPlan, Shipment
from emlrp.families.layout.terms import TOTALS, Terms
from emlrp.instance.parts import Bools, Floats
from emlrp.objective import spelt
from emlrp.report.headline import Fact
from emlrp.report.tables import Table
from emlrp.report.units import Units
from emlrp.wording import amount_of, counted, duration, exact, listed, number, plain, share

_LABELS = {"served": "Served in full", "short": "Short in some scenario", "idle": "Never in need"}
_SHORT = ["scenario", "site", "item", "quantity", "reason"]
_BY_SCENARIO = ["id", "probability", "objective", "cost", "time", "unpriced_unmet", "weight_short"]


class LayoutReview(Review):
    """`cost`, `time` and `unmet_weight` are over the scenarios, by the attitude to them."""

    def __init__(
        self, terms: Terms, plan: LayoutPlan, optima: Floats, today: "LayoutReview | None" = None
    ) -> None:
        self.terms, self.instance, self.plan, self.today = terms, terms.instance, plan, today
        self.account = account = Account(terms, plan)
        self.opened, self.outcomes = account.opened, account.outcomes
        self.holding = float(account.stock.sum(axis=0) @ self.instance.items.holding_cost)
        self.by_scenario = np.array([self._totals(outcome) for outcome in self.outcomes])
        self.scores = self.by_scenario @ [terms.weights[name] for name in TOTALS]
        self.totals = {n: self._over(each) for n, each in zip(TOTALS, self.by_scenario.T)}
        self.cost, self.time, self.unmet_weight = self.totals.values()
        self.objective = self._over(self.scores - optima[:, 1])
        self._shortage = self._over(self.by_scenario[:, 2] - optima[:, 0]) * terms.unmet_first
        self.goal = spelt(terms.weights) + (f" ({terms.attitude})" if terms.states[0].id else "")
        self.latest = max(outcome.latest for outcome in self.outcomes)
        self.violations = (
            *account.faults,
            *(
                Violation("at_most", f"{name} is {exact(self.totals[name])}, over {exact(most)}")
                for name, most in terms.at_most.items()
                if beyond(self.totals[name], most)
            ),
        )

    def _totals(self, outcome: Outcome) -> tuple[float, float, float]:
        terms, short = self.terms, outcome.short
        cost = self.account.opening + self.holding + outcome.transport
        unmet = (short * terms.urgency)[:, ~terms.priced].sum()
        return cost + short.sum(axis=0) @ terms.price, outcome.time, unmet

    def _over(self, totals: Floats) -> float:
        return self.terms.attitude.value(totals, self.terms.probability)

    @property
    def costs(self) -> dict[str, float]:
        """The parts of `cost`."""
        weights = self.terms.attitude.weights(self.by_scenario[:, 0], self.terms.probability)
        later = [(o.transport, o.short.sum(axis=0) @ self.terms.price) for o in self.outcomes]
        transport, shortage = (weights @ np.array(later)).tolist()
        first = {"opening": self.account.opening, "holding": self.holding}
        return first | {"transport": transport, "shortage": shortage}

    @property
    def rank(self) -> tuple[float, ...]:
        return self._shortage, self.objective, self.cost

    @cached_property
    def _weights(self) -> Floats:
        """Scenario x (needed, delivered), by weight times priority."""
        urgency = self.terms.urgency
        return np.array(
            [[(o.state.need * urgency).sum(), (o.received * urgency).sum()] for o in self.outcomes]
        )

    @property
    def met(self) -> float:
        """The expected share of the need that is delivered."""
        needed, delivered = self.terms.probability @ self._weights
        return float(min(delivered / needed, 1)) if needed else 1.0

    @property
    def mean_minutes(self) -> float:
        delivered = self.terms.probability @ self._weights[:, 1]
        return float(self.terms.probability @ self.by_scenario[:, 1] / (delivered or 1))

    def headline(self) -> str:
        return (
            f"Stock {counted(len(self.open), 'depot')}. They meet {share(self.met)} of the need, "
            f"in {duration(self.mean_minutes)} on average."
        )

    def facts(self) -> list[Fact]:
        parts = ", ".join(f"{part} {number(cost)}" for part, cost in self.costs.items() if cost)
        unpriced = f"; {Units.of(self.instance).weight(self.unmet_weight)} short that has no price"
        facts = [
            Fact("Cost", Units.of(self.instance).money(self.cost), parts),
            self.open_fact(),
            Fact("Need met", f"{self.met:.1%}", f"by weight{unpriced * bool(self.unmet_weight)}"),
            Fact("Mean response", duration(self.mean_minutes), f"at most {duration(self.latest)}"),
        ]
        if self.objective not in (self.cost, self.time):
            facts.append(Fact("Objective", number(self.objective), self.goal))
        if (today := self.today) is not None:
            worse = f"{today.objective / self.objective - 1:+.1%}, " if self.objective > 0 else ""
            detail = f"{worse}{today.met:.1%} met, in {duration(today.mean_minutes)} on average"
            facts.append(Fact("With today's positions", number(today.objective), detail))
        return facts

    def tables(self) -> dict[str, Table]:
        depots, items, stock = self.instance.depots, self.instance.items, self.account.stock
        now = depots.stock if np.isfinite(depots.stock).all() else None
        held: list[Any] = [
            [depots.ids[d], self.plan.sizes.get(depots.ids[d], ""), plain(stock[d] @ items.weight)]
            + ([] if now is None else [plain(now[d] @ items.weight)])
            + [plain(quantity) for quantity in stock[d]]
            for d in np.flatnonzero(self.opened | (False if now is None else now.any(axis=1)))
        ]
        held.sort(key=lambda row: -float(row[2]))
        header = ["depot", "size", "weight", *["weight_today"] * (now is not None), *items.ids]
        if not self.plan.sizes:
            header, *held = ([row[0], *row[2:]] for row in (header, *held))
        short = [(outcome.short @ items.weight).sum() for outcome in self.outcomes]
        figures = np.column_stack([self.terms.probability, self.scores, self.by_scenario, short])
        scenarios = [[s.id, *map(plain, row)] for s, row in zip(self.terms.states, figures) if s.id]
        return {
            "stock": Table(header, held),
            "scenarios": Table(_BY_SCENARIO, scenarios),
            "shipments": Table(list(Shipment._fields), [list(s) for s in self.plan.shipments]),
            "shortages": Table(_SHORT, [list(line.values()) for line in self.unmet]),
        }

    @cached_property
    def unmet(self) -> list[dict[str, Any]]:
        sites, items, lines = self.instance.sites.ids, self.instance.items.ids, []
        for outcome in self.outcomes:
            state, short = outcome.state, outcome.short
            reach = self._reach(outcome) if short.any() else np.zeros(0, bool)
            spare = beyond(self.account.stock, outcome.drawn)
            for site, item in np.argwhere(short):
                reason = self._why_short(reach[:, site, item], spare[:, item])
                cells = state.id, sites[site], items[item], plain(short[site, item]), reason
                lines.append(dict(zip(_SHORT, cells)))
        return lines

    def _why_short(self, in_reach: Bools, has_spare: Bools) -> str:
        if not in_reach.any():
            return "no depot reaches it in time"
        if not (in_reach & self.opened).any():
            return "no open depot reaches it in time"
        if (in_reach & has_spare).any() and self.instance.settings.split_deliveries:
            return "a delivery is not worth its cost"
        return "the stock in reach runs out"

    def _reach(self, outcome: Outcome) -> Any:
        """Depot x site x item."""
        state, carries = outcome.state, self.instance.vehicles.carries
        in_time = [
            within(direct_minutes(state.case, r), state.response_time) for r in range(len(carries))
        ]
        return np.tensordot(np.array(in_time), carries, (0, 0)) & ~state.failed[:, None, None]

    def record(self) -> dict[str, Any]:
        header, rows = self.tables()["scenarios"]
        totals: dict[str, Any] = {
            "cost": self.cost,
            "costs": self.costs,
            "time": self.time,
            "unmet_weight": self.unmet_weight,
        }
        if self.today is not None:
            totals["today"] = self.today.totals | {"objective": self.today.objective}
        return totals | {
            "open": self.open,
            "sizes": self.plan.sizes,
            "stock": self.plan.stock,
            "scenarios": [dict(zip(header, row)) for row in rows],
            "shipments": [line._asdict() for line in self.plan.shipments],
            "unmet": self.unmet,
        }

    def picture(self) -> Picture:
        """Return a line for each supply in any scenario. A site has its main depot's colour."""
        instance, flows = self.instance, defaultdict[tuple[int, int, int], float](float)
        for probability, outcome in zip(self.terms.probability, self.outcomes):
            for key, weight in outcome.flows.items():
                flows[key] += probability * weight
        main = {key[1]: key for key in sorted(flows, key=flows.__getitem__)}
        spots = [
            Spot("depot" if is_open else "unused", self._holds(name), depot)
            for depot, (name, is_open) in enumerate(zip(instance.depots.ids, self.opened))
        ]
        hit = np.sum([outcome.state.need.any(axis=1) for outcome in self.outcomes], axis=0)
        short = np.sum([outcome.short.any(axis=1) for outcome in self.outcomes], axis=0)
        for site, (needs, lacks) in enumerate(zip(hit.tolist(), short.tolist())):
            kind = "unserved" if site not in main else "short" if lacks else "served"
            facts = [f"In need in {counted(needs, 'scenario')}, and short in {lacks:,}"]
            spots.append(Spot(kind if needs else "idle", facts, main.get(site, (-1,))[0]))
        ways = [
            Way(
                f"{instance.depots.ids[depot]} to {instance.sites.ids[site]}",
                row,
                [depot, len(instance.depots) + site],
                [
                    f"{instance.depots.names[depot]} to {instance.sites.names[site]}",
                    f"Mean weight {Units.of(instance).weight(flows[depot, site, row])}",
                ],
            )
            for depot, site, row in flows
        ]
        return Picture(instance, self.opened, spots, ways, _LABELS)

    def _holds(self, depot: str) -> list[str]:
        held = listed(amount_of(q, item) for item, q in self.plan.stock.get(depot, {}).items())
        size = self.plan.sizes.get(depot)
        return [*([f"Size: {size}"] if size else []), f"Holds {held or 'nothing'}"]
