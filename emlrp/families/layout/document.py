"""What is shown of a stock layout."""

from collections import defaultdict
from typing import Any

import numpy as np

from emlrp.families.layout.data import Shipment
from emlrp.families.layout.verdict import SHORTAGE_COLUMNS, LayoutVerdict
from emlrp.report.document import SchematicDocument, document_of
from emlrp.report.headline import Fact
from emlrp.report.maps.schematic import Line, Place, PlanMap
from emlrp.report.tables import Table
from emlrp.report.units import Units
from emlrp.wording import amount_of, counted, duration, listed, number, plain, share

_LABELS = {"served": "Served in full", "short": "Short in some scenario", "idle": "Never in need"}
_BY_SCENARIO = ["id", "probability", "objective", "cost", "time", "unpriced_unmet", "weight_short"]


@document_of.register(LayoutVerdict)
class LayoutDocument(SchematicDocument):
    """The stock of each depot, and each scenario's totals, shipments and shortages."""

    verdict: LayoutVerdict

    def headline(self) -> str:
        verdict = self.verdict
        return (
            f"Stock {counted(len(verdict.open), 'depot')}. "
            f"They meet {share(verdict.met)} of the need, "
            f"in {duration(verdict.mean_minutes)} on average."
        )

    def facts(self) -> list[Fact]:
        verdict = self.verdict
        parts = ", ".join(f"{part} {number(cost)}" for part, cost in verdict.costs.items() if cost)
        unpriced = (
            f"; {Units.of(self.instance).weight(verdict.unmet_weight)} short that has no price"
        )
        facts = [
            Fact("Cost", Units.of(self.instance).money(verdict.cost), parts),
            self.open_fact(),
            Fact(
                "Need met",
                f"{verdict.met:.1%}",
                f"by weight{unpriced * bool(verdict.unmet_weight)}",
            ),
            Fact(
                "Mean response",
                duration(verdict.mean_minutes),
                f"at most {duration(verdict.latest)}",
            ),
        ]
        if verdict.objective not in (verdict.cost, verdict.time):
            facts.append(Fact("Objective", number(verdict.objective), verdict.goal))
        if (today := verdict.today) is not None:
            worse = (
                f"{today.objective / verdict.objective - 1:+.1%}, " if verdict.objective > 0 else ""
            )
            detail = f"{worse}{today.met:.1%} met, in {duration(today.mean_minutes)} on average"
            facts.append(Fact("With today's positions", number(today.objective), detail))
        return facts

    def tables(self) -> dict[str, Table]:
        verdict = self.verdict
        depots, items, stock = self.instance.depots, self.instance.items, verdict.ledger.stock
        now = depots.stock if np.isfinite(depots.stock).all() else None
        held: list[Any] = [
            [
                depots.ids[d],
                verdict.plan.sizes.get(depots.ids[d], ""),
                plain(stock[d] @ items.weight),
            ]
            + ([] if now is None else [plain(now[d] @ items.weight)])
            + [plain(quantity) for quantity in stock[d]]
            for d in np.flatnonzero(verdict.opened | (False if now is None else now.any(axis=1)))
        ]
        held.sort(key=lambda row: -float(row[2]))
        header = ["depot", "size", "weight", *["weight_today"] * (now is not None), *items.ids]
        if not verdict.plan.sizes:
            header, *held = ([row[0], *row[2:]] for row in (header, *held))
        short = [(outcome.short @ items.weight).sum() for outcome in verdict.outcomes]
        figures = np.column_stack(
            [verdict.data.probability, verdict.scores, verdict.by_scenario, short]
        )
        scenarios = [
            [s.id, *map(plain, row)] for s, row in zip(verdict.data.states, figures) if s.id
        ]
        return {
            "stock": Table(header, held),
            "scenarios": Table(_BY_SCENARIO, scenarios),
            "shipments": Table(list(Shipment._fields), [list(s) for s in verdict.plan.shipments]),
            "shortages": Table(SHORTAGE_COLUMNS, [list(line.values()) for line in verdict.unmet]),
        }

    def totals(self) -> dict[str, Any]:
        verdict = self.verdict
        header, rows = self.tables()["scenarios"]
        totals: dict[str, Any] = {
            "cost": verdict.cost,
            "costs": verdict.costs,
            "time": verdict.time,
            "unmet_weight": verdict.unmet_weight,
        }
        if verdict.today is not None:
            totals["today"] = verdict.today.totals | {"objective": verdict.today.objective}
        return totals | {
            "open": verdict.open,
            "sizes": verdict.plan.sizes,
            "stock": verdict.plan.stock,
            "scenarios": [dict(zip(header, row)) for row in rows],
            "shipments": [line._asdict() for line in verdict.plan.shipments],
            "unmet": verdict.unmet,
        }

    def plan_map(self) -> PlanMap:
        """Return a line for each supply in any scenario. A site has its main depot's colour."""
        verdict = self.verdict
        instance, flows = self.instance, defaultdict[tuple[int, int, int], float](float)
        for probability, outcome in zip(verdict.data.probability, verdict.outcomes):
            for key, weight in outcome.flows.items():
                flows[key] += probability * weight
        main = {key[1]: key for key in sorted(flows, key=flows.__getitem__)}
        places = [
            Place("depot" if is_open else "unused", self._holds(name), depot)
            for depot, (name, is_open) in enumerate(zip(instance.depots.ids, verdict.opened))
        ]
        hit = np.sum([outcome.state.need.any(axis=1) for outcome in verdict.outcomes], axis=0)
        short = np.sum([outcome.short.any(axis=1) for outcome in verdict.outcomes], axis=0)
        for site, (needs, lacks) in enumerate(zip(hit.tolist(), short.tolist())):
            kind = "unserved" if site not in main else "short" if lacks else "served"
            facts = [f"In need in {counted(needs, 'scenario')}, and short in {lacks:,}"]
            places.append(Place(kind if needs else "idle", facts, main.get(site, (-1,))[0]))
        lines = [
            Line(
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
        return PlanMap(instance, verdict.opened, places, lines, _LABELS)

    def _holds(self, depot: str) -> list[str]:
        verdict = self.verdict
        held = listed(amount_of(q, item) for item, q in verdict.plan.stock.get(depot, {}).items())
        size = verdict.plan.sizes.get(depot)
        return [*([f"Size: {size}"] if size else []), f"Holds {held or 'nothing'}"]
