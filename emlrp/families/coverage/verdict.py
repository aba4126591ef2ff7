"""The check of a coverage plan, site by site."""

from dataclasses import dataclass

import numpy as np

from emlrp.checker.ledger import Violation, exceeds
from emlrp.families.coverage.data import CoverageData, CoverageScenario
from emlrp.families.rules import RankedVerdict, opening_violations
from emlrp.instance.parts import Floats
from emlrp.wording import exact


@dataclass(frozen=True)
class CoveragePlan:
    """The ids of the open depots."""

    open: tuple[str, ...]


class CoverageVerdict(RankedVerdict):
    """The verdict on a coverage plan.

    Attributes:
        chance: The probability that each site is covered.
        covered: The expected number of people covered, weighted by priority.
        people: The number of people in all, weighted likewise.
    """

    family = "coverage"

    def __init__(self, data: CoverageData, plan: CoveragePlan) -> None:
        self.data, self.instance, self.plan = data, data.instance, plan
        depots = self.instance.depots
        self.opened = np.array([name in plan.open for name in depots.ids])
        self.cost = float(depots.open_cost @ self.opened)
        chances = [self._chances(state) for state in data.states]
        self.chance: Floats = np.array([s.probability for s in data.states]) @ np.array(chances)
        by_state = (s.probability * s.people @ chance for s, chance in zip(data.states, chances))
        self.covered, self.people = float(sum(by_state)), float(data.people.sum())
        faults = list(opening_violations(self.instance, plan.open, self.opened, self.cost))
        if exceeds(data.target, self.covered):
            message = f"{exact(self.covered)} are covered, and the share asks {exact(data.target)}"
            faults.append(Violation("share", message))
        self.violations = tuple(faults)
        if data.share is None:
            self.goal, self.objective = "people covered", self.covered
        else:
            self.goal = "opening cost" if depots.open_cost.any() else "open depots"
            self.objective = float(data.price @ self.opened)
        self.rank = (-self.covered if data.share is None else self.objective,)

    @property
    def share(self) -> float:
        """The share of the people who are covered."""
        return self.covered / self.people if self.people else 1.0

    def _chances(self, state: CoverageScenario) -> Floats:
        """Return each site's chance that enough depots are free once other calls are met."""
        data, reaches = self.data, state.reaches[self.opened]
        # left[site, n]: the chance that n depots are still free. Negative counts are dropped.
        left = np.zeros((len(data.needed), reaches.sum(axis=0).max() + 1))
        left[:, 0] = 1
        for reached, free in zip(reaches, data.available[self.opened]):
            left[reached] = (1 - free) * left[reached] + free * np.roll(left[reached], 1, axis=1)
        for caller in np.flatnonzero(data.call_chance * state.people * state.reaches.any(axis=0)):
            others = state.reaches[state.minutes[:, caller].argmin()].copy()
            others[caller] = False
            before, taken = left[others], min(data.needed[caller], left.shape[1])
            after = np.pad(before[:, taken:], ((0, 0), (0, taken)))
            left[others] = before + data.call_chance[caller] * (after - before)
        return (left * (np.arange(left.shape[1]) >= data.needed[:, None])).sum(axis=1)
