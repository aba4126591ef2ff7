"""The check of a two-echelon plan with scenarios: each scenario's check, and their totals."""

from dataclasses import replace
from typing import Any

import numpy as np

from emlrp.checker.ledger import Violation
from emlrp.families.base.picture import Picture
from emlrp.families.base.review import Review
from emlrp.families.echelons.plan import EchelonPlan, EchelonScenarioPlan
from emlrp.families.echelons.review import EchelonReview
from emlrp.families.echelons.terms import Terms
from emlrp.instance.parts import Floats
from emlrp.report.headline import Fact
from emlrp.report.tables import Table
from emlrp.report.units import Units
from emlrp.uncertainty import ScenarioAttitude
from emlrp.wording import counted, listed, number, plain

_NO_TRIPS = EchelonPlan(open=(), routes=(), supply=())
_COLUMNS = ["scenario", "probability", "cost", "last_arrival", "sites_left_out", "stations_used"]


class EchelonScenarioReview(Review):
    """`scenarios` holds each scenario's review by id. Totals follow the attitude to scenarios."""

    def __init__(
        self, terms: Terms, attitude: ScenarioAttitude, plan: EchelonScenarioPlan, optima: Floats
    ) -> None:
        self.terms, self.instance, table = terms, terms.instance, terms.instance.scenarios
        self.scenarios: dict[str, EchelonReview] = {}
        faults = [
            Violation("unknown_id", f"the case has no scenario {name!r}")
            for name in plan.scenarios
            if name not in table.index
        ]
        opened = np.isin(self.instance.depots.ids, plan.open)
        for row, name in enumerate(table.ids):
            own = replace(plan.scenarios.get(name, _NO_TRIPS), open=plan.open)
            review = EchelonReview(terms.in_scenario(row).serving(own.routes), own)
            self.scenarios[name] = review
            faults += [Violation(v.rule, f"{name}: {v.message}") for v in review.violations]
            if name not in plan.scenarios:
                faults.append(Violation("scenario", f"the plan has no scenario {name}"))
        self.violations, self.opened, reviews = tuple(faults), opened, self.scenarios.values()

        def over(total: str, less: Floats | float = 0.0) -> float:
            totals = np.array([getattr(review, total) for review in reviews])
            return attitude.value(totals - less, table.probability)

        self.plan = EchelonScenarioPlan(self.open, {n: r.plan for n, r in self.scenarios.items()})
        self.cost, self.total_arrival = over("cost"), over("total_arrival")
        self.unmet_weight, self.objective = over("unmet_weight"), over("objective", optima[:, 1])
        self.latest = max(review.latest for review in reviews)
        self._shortage = over("unmet_weight", optima[:, 0]), sum(r.unmet_weight for r in reviews)
        self._likeliest = table.ids[int(table.probability.argmax())]
        self.goal = f"{self.scenarios[self._likeliest].goal} ({attitude})"

    @property
    def rank(self) -> tuple[float, ...]:
        return *self._shortage, self.objective, self.cost

    def headline(self) -> str:
        short = [name for name, review in self.scenarios.items() if review.unmet]
        every = f"Every site is served in {counted(len(self.scenarios), 'scenario')}."
        outcome = f"Some sites get nothing in {listed(short)}." if short else every
        return f"Open {counted(len(self.open), 'station')}. {outcome}"

    def facts(self) -> list[Fact]:
        costs = [review.cost for review in self.scenarios.values()]
        span = f"from {number(min(costs))} to {number(max(costs))} by scenario"
        lost = list(dict.fromkeys(line.site for r in self.scenarios.values() for line in r.unmet))
        return [
            Fact("Cost", Units.of(self.instance).money(self.cost), span),
            self.open_fact("Open stations"),
            Fact(
                "Last arrival", self.instance.calendar.spell(self.latest), "in the slowest scenario"
            ),
            *([Fact("Sites at risk", f"{len(lost):,}", listed(lost))] if lost else []),
            Fact("Scenarios", f"{len(costs):,}", f"the map shows {self._likeliest}"),
        ]

    def tables(self) -> dict[str, Table]:
        overview, fleet = [], self.instance.vehicles
        for (name, review), chance in zip(self.scenarios.items(), self._probabilities):
            supply = review.plan.supply
            stations = sorted(stop.site for route in supply for stop in route.stops)
            rows = sorted({fleet.row_of(route.vehicle) or 0 for route in supply})
            figures = map(plain, (chance, review.cost, review.latest))
            lost = len({line.site for line in review.unmet})
            modes = ", ".join(fleet.ids[row] for row in rows)
            overview.append([name, *figures, lost, ", ".join(stations), modes])
        found = {"scenarios": Table([*_COLUMNS, "supplied_by"], overview)}
        each = {name: review.tables() for name, review in self.scenarios.items()}
        for title, table in each[self._likeliest].items():
            lines = [[name, *row] for name, own in each.items() for row in own[title].rows]
            found[title] = Table(["scenario", *table.header], lines)
        short = [
            [name, line.site, line.item, line.quantity, line.reason]
            for name, review in self.scenarios.items()
            for line in review.unmet
        ]
        return found | {"unmet": Table(["scenario", "site", "item", "quantity", "reason"], short)}

    def record(self) -> dict[str, Any]:
        totals = ("cost", "total_arrival", "latest", "unmet_weight", "open")
        scenarios = [
            {"id": name, "probability": chance, "objective": review.objective, **review.record()}
            for (name, review), chance in zip(self.scenarios.items(), self._probabilities)
        ]
        return {key: getattr(self, key) for key in totals} | {"scenarios": scenarios}

    def picture(self) -> Picture:
        return self.scenarios[self._likeliest].picture()

    @property
    def _probabilities(self) -> list[float]:
        return self.instance.scenarios.probability.tolist()
