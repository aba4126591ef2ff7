"""The best plan so far, and the cost that a better one must stay under."""

import math

import numpy as np

from emlrp.checker import check
from emlrp.plan import Plan
from emlrp.solvers.exact.classic import Classic
from emlrp.solvers.exact.kernels.layout import Array, Routes
from emlrp.solvers.exact.master import SIZE
from emlrp.solvers.exact.tables import take, tours_of
from emlrp.tolerances import PROOF_TOLERANCE


class Incumbent:
    def __init__(self, case: Classic, plan: Plan | None) -> None:
        self.case = case
        self.plan: Plan | None = None
        legs = np.where(np.isfinite(case.legs), case.legs, 0)
        self._whole = bool((legs == legs.round()).all() and not (case.open_cost % 1).any())
        dearest = case.open_cost.sum() + 2 * case.sites * legs.max()
        self.cost = float(2 * dearest + (2 if self._whole else dearest))
        self.offer(plan)
        self.unit = self.cost / SIZE or 1.0

    @property
    def cutoff(self) -> float:
        """In units. A bound that reaches this proves the plan optimal, or that there is none."""
        margin = self.cost * PROOF_TOLERANCE / 2
        return (self.cost - max(margin, 0.999 * self._whole)) / self.unit

    def in_money(self, bound: float) -> float:
        """A bound on the plans not yet ruled out, as a bound on all plans."""
        if bound >= self.cutoff:
            return self.cost
        return math.ceil(bound * self.unit - 1e-3) if self._whole else bound * self.unit

    def round_off(self, opened: Array, routes: Routes, values: Array) -> None:
        """Take routes that share no site, the most used first, and keep them if they are better."""
        case, chosen = self.case, []
        calls = np.zeros((len(values), case.sites + 1), int)
        np.add.at(calls, (np.arange(len(values))[:, None], routes.stops), 1)
        served = np.zeros(case.sites, int)
        for route in np.argsort(-values, kind="stable"):
            if (served + calls[route, :-1]).max() <= 1:
                served += calls[route, :-1]
                chosen.append(route)
        routes = take(routes, np.array(chosen, int))
        cost = routes.cost.sum() + case.open_cost @ opened
        if served.all() and cost < self.cost * (1 - 1e-12):
            self.offer(case.plan(opened, tours_of(case, routes)))

    def offer(self, plan: Plan | None) -> None:
        verdict = plan and check(self.case.model, plan)
        if verdict and verdict.objective < self.cost:
            self.plan, self.cost = plan, verdict.objective
