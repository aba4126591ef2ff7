"""A plan for every scenario, and its totals under an attitude."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from emlrp.checker.verdict import Verdict
from emlrp.instance import Instance
from emlrp.instance.parts import Floats
from emlrp.instance.planning import holding_costs
from emlrp.plan import Plan, Response, Standing, Unmet
from emlrp.uncertainty import Regret, ScenarioAttitude
from emlrp.wording import plain


def placed_stock(case: Instance, parts: Sequence[Verdict]) -> Floats:
    """Return depot x item: the most that any scenario draws of items with a holding cost."""
    held = holding_costs(case) > 0
    if not held.any():
        return np.zeros(case.depots.stock.shape)
    drawn = np.max([part.ledger.shipped + part.ledger.reserved[:, 1:] for part in parts], axis=0)
    return drawn * held


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ScenarioVerdict(Verdict):
    """The verdict over all scenarios, by the attitude. `ledger` is the likeliest scenario's.

    Under regret, only `objective` and `standing` are regrets: other totals are the largest.
    """

    case: Instance
    scenarios: Mapping[str, Verdict]
    responses: tuple[Response, ...]
    stock: Floats

    @property
    def instance(self) -> Instance:
        return self.case

    @property
    def attitude(self) -> ScenarioAttitude:
        assert self.uncertainty.scenarios is not None
        return self.uncertainty.scenarios

    @property
    def likeliest(self) -> str:
        return self.case.scenarios.ids[self.case.scenarios.probability.argmax()]

    @cached_property
    def table(self) -> Floats:
        """Scenario x the figures of a `Standing`, less the scenario's own optimum under regret."""
        figures = np.array([part.standing for part in self.scenarios.values()])
        if isinstance(self.attitude, Regret):
            return figures - np.array([self._optimum(response) for response in self.responses])
        return figures

    def _optimum(self, response: Response) -> Standing:
        """Return a scenario's optimum. Shortage has no regret if its measure differs."""
        assert response.optimum is not None
        own = self.scenarios[response.id].standing.shortage
        recorded = response.optimum_for(self.case.settings.shortage)
        return recorded or response.optimum._replace(shortage=own)

    @cached_property
    def standing(self) -> Standing:
        return Standing(*map(self._over_scenarios, self.table.T))

    @property
    def objective(self) -> float:
        """The objective by the attitude. A negative regret, from delivering less, is 0."""
        value = self.standing.objective
        return max(value, 0.0) if isinstance(self.attitude, Regret) else value

    def value(self, expression: Any) -> float:
        """Return an expression's value over the scenarios, by the attitude."""
        return self._over_scenarios(
            np.array([p.value(expression) for p in self.scenarios.values()])
        )

    @property
    def estimated(self) -> bool:
        """Whether the objective is a regret from some optimum that is not proved."""
        proved = (r.proved and r.optimum_for(self.case.settings.shortage) for r in self.responses)
        return isinstance(self.attitude, Regret) and not all(proved)

    @cached_property
    def costs(self) -> dict[str, float]:
        parts = self.scenarios.values()
        weights = self.attitude.weights(self._each("cost"), self.case.scenarios.probability)
        counted = [(weight, part.costs) for weight, part in zip(weights, parts) if weight]
        return {key: float(sum(w * costs[key] for w, costs in counted)) for key in counted[0][1]}

    @cached_property
    def total_arrival(self) -> float:
        return self._over_scenarios(self._each("total_arrival"))

    @property
    def latest(self) -> float:
        return self._over_scenarios(self._each("latest"))

    @cached_property
    def unmet_weight(self) -> float:
        return self._over_scenarios(self._each("unmet_weight"))

    @cached_property
    def deprivation(self) -> float:
        return self._over_scenarios(self._each("deprivation"))

    @property
    def spending(self) -> float:
        """The most that any scenario spends."""
        return float(self._each("spending").max())

    @property
    def sites_with_nothing(self) -> float:
        return self._over_scenarios(self._each("sites_with_nothing"))

    @property
    def people_with_nothing(self) -> float | None:
        if np.isnan(self.case.sites.people).all():
            return None
        return self._over_scenarios(self._each("people_with_nothing"))

    @cached_property
    def fair_share(self) -> float:
        return -self._over_scenarios(-self._each("fair_share"))

    @property
    def unmet(self) -> tuple[Unmet, ...]:
        """Empty, since each scenario has its own unmet needs."""
        return ()

    @cached_property
    def plan(self) -> Plan:
        depots, items = self.case.depots.ids, self.case.items.ids
        responses = tuple(
            replace(response, routes=part.plan.routes, unmet=part.unmet)
            for response, part in zip(self.responses, self.scenarios.values())
        )
        stock = {
            depot: {item: plain(amount) for item, amount in zip(items, amounts) if amount}
            for depot, amounts in zip(depots, self.stock)
            if amounts.any()
        }
        opened = tuple(depots[depot] for depot in np.flatnonzero(self.ledger.open))
        plan = Plan(opened, (), (), str(self.uncertainty), responses, stock)
        return replace(plan, variables=self.constraints.variables)

    def _each(self, figure: str) -> Floats:
        return np.array([getattr(part, figure) for part in self.scenarios.values()])

    def _over_scenarios(self, totals: Floats) -> float:
        return self.attitude.value(totals, self.case.scenarios.probability)
