"""What a case and the model's options say about coverage."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from emlrp.families.rules import direct_minutes, within
from emlrp.instance import Instance
from emlrp.instance.parts import Bools, Floats, Ints

GA_DEFAULTS = {"population": 16, "crossover": 0.8, "mutation": 0.6}


class State(NamedTuple):
    """The case in one scenario."""

    probability: float
    people: Floats
    minutes: Floats  # depot x site, by the quickest vehicle
    reaches: Bools  # depot x site


@dataclass(frozen=True, eq=False)
class CoverageData:
    instance: Instance  # with the limits on depots
    states: list[State]
    needed: Ints  # by site
    call_chance: Floats  # by site
    available: Floats  # by depot
    share: float | None  # of the people, which must be covered; None to cover the most
    response_time: Floats  # by site, in minutes

    @cached_property
    def people(self) -> Floats:
        """By site, expected over the scenarios."""
        return np.sum([state.probability * state.people for state in self.states], axis=0)

    @cached_property
    def price(self) -> Floats:
        """What set covering minimises: opening costs, or with none, the number of depots."""
        cost = self.instance.depots.open_cost
        return cost if cost.any() else np.ones(len(cost))

    @property
    def target(self) -> float:
        return (self.share or 0.0) * float(self.people.sum())


def states_of(base: Instance, planned: Instance, response_time: Floats) -> Iterator[State]:
    """`planned` is the case with its demands as the attitude to uncertainty takes them."""
    scenarios, rows = planned.scenarios, base.tables["sites"]
    for number in range(len(scenarios) or 1):
        case = planned.in_scenario(number) if len(scenarios) else planned
        minutes = np.min([direct_minutes(case, row) for row in range(len(case.vehicles))], axis=0)
        if len(scenarios):
            minutes[scenarios.failed[number]] = np.inf
        need, usual = (each.sites.demand.sum(axis=1) for each in (case, base))
        # A head count stands for a site's usual demand, and changes in proportion with it.
        scale = np.divide(need, usual, out=np.ones(len(need)), where=usual > 0)
        people = np.where(rows.given("people"), rows["people"] * scale, need)
        probability = float(scenarios.probability[number]) if len(scenarios) else 1.0
        yield State(
            probability, people * base.sites.priority, minutes, within(minutes, response_time)
        )
