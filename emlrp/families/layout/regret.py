"""Each scenario's own optimum, against which regret is measured."""

import math
from dataclasses import replace

import numpy as np

from emlrp.families.layout.data import LayoutData
from emlrp.families.layout.solving import by_program, by_search, is_large, quiet
from emlrp.families.layout.verdict import LayoutVerdict
from emlrp.solvers.protocol import ModelOutcome
from emlrp.solvers.run import Run
from emlrp.solvers.shares import share_of
from emlrp.solvers.vetting import comes_before
from emlrp.uncertainty import Expected, Regret

_SEARCHING, _PROVING = 0.4, 0.6  # shares of the time that is left
_PROOF_SECONDS = 3.0  # in a large case, proofs are tried only with this long for each
_NO_OPTIMA = np.zeros((1, 2))


class ScenarioOptima:
    """`values` holds each scenario's least unmet weight and objective under regret, or zeros."""

    def __init__(self, data: LayoutData) -> None:
        self.data, self.values = data, np.zeros((len(data.states), 2))
        self.proved = np.full(len(data.states), not isinstance(data.attitude, Regret))
        self.known = self.proved.copy()  # a layout has been found for the scenario alone

    def improve(self, run: Run) -> None:
        """Find the values that are not yet proved, and leave part of the time for the layout."""
        large = is_large(self.data) and run.time_limit < math.inf
        part, rows = share_of(quiet(run), _SEARCHING), np.flatnonzero(~self.known & large).tolist()
        for done, row in enumerate(rows):
            own = share_of(part, 1 / (len(rows) - done)).at_least(0.05)
            self._record(row, by_search(self._alone(row), _NO_OPTIMA, own, prove=False))
        part, rows = share_of(quiet(run), _PROVING), np.flatnonzero(~self.proved).tolist()
        if large and self.known.all() and part.remaining() < _PROOF_SECONDS * len(rows):
            return
        for done, row in enumerate(rows):
            own = share_of(part, min(1, 2 / (len(rows) - done + 1)))
            self._record(row, by_program(self._alone(row), _NO_OPTIMA, None, own))

    def _alone(self, row: int) -> LayoutData:
        return replace(
            self.data,
            states=[self.data.states[row]],
            probability=np.ones(1),
            attitude=Expected(),
            at_most=dict.fromkeys(self.data.at_most, math.inf),
        )

    def _record(self, row: int, found: ModelOutcome) -> None:
        self.proved[row] = found.status in ("optimal", "infeasible")
        if found.plan is not None:
            verdict = LayoutVerdict(self._alone(row), found.plan, _NO_OPTIMA)
            first = 0 if self.data.unmet_first else 1
            values = verdict.unmet_weight, verdict.objective
            better = comes_before(values[first:], self.values[row, first:])
            if better or self.proved[row] or not self.known[row]:
                self.values[row] = values
        self.known[row] |= self.proved[row] or found.plan is not None
