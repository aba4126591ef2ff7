"""What is minimised: a weighted sum of cost, times and unmet need, or a user's expression."""

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from emlrp.errors import InputError

if TYPE_CHECKING:
    from emlrp.constraint import Terms
    from emlrp.instance import Instance
    from emlrp.instance.parts import Bools, Floats

_TERM = re.compile(r"\s*(?:(\d*\.?\d+(?:e-?\d+)?|\d+\.)\s*\*?\s*)?([a-z]+)\s*")
_TOTALS = ("cost", "arrival", "latest", "unmet")


@dataclass(frozen=True)
class Objective:
    """The weight of each total, and the other terms of an expression that `Model.minimise` took.

    Attributes:
        cost: The weight of cost.
        arrival: That of the total arrival time.
        latest: That of the last arrival.
        unmet: The price of a unit of weight that is not delivered to a site of priority 1.
        terms: The coefficient of each other term.
        constant: The expression's constant.
        name: What reports call the expression. It is empty if there is none.
    """

    cost: float = 0.0
    arrival: float = 0.0
    latest: float = 0.0
    unmet: float = 0.0
    terms: "Terms" = field(default_factory=dict, hash=False)
    constant: float = 0.0
    name: str = ""

    def __post_init__(self) -> None:
        _require_weights([*(getattr(self, total) for total in _TOTALS), len(self.terms)])

    @classmethod
    def parse(cls, spec: "str | Mapping[str, float] | Objective") -> "Objective":
        """Return the objective `"arrival"`, `"cost + 0.5*arrival"` or `{"cost": 1, "arrival": 2}`.

        Raises:
            InputError: A name is unknown, a weight is negative, or all weights are 0.
        """
        if isinstance(spec, Objective):
            return spec
        if not isinstance(spec, str | Mapping):
            raise InputError("objective: give a name, or pass an expression to model.minimise")
        weights: dict[str, Any] = weights_in(spec, _TOTALS)
        return cls(**weights)

    @property
    def is_expression(self) -> bool:
        """Whether it is more than a weighted sum of cost, total arrival and latest."""
        return bool(self.terms or self.constant or self.unmet)

    @cached_property
    def counts_arrivals(self) -> bool:
        """Whether it counts the time of arrival at some sites, and not just the last of all."""
        return self.arrival > 0 or any(term.family == "arrival" for term in self.terms)

    @property
    def timed(self) -> bool:
        """Whether it counts time."""
        return self.counts_arrivals or self.latest > 0

    @property
    def is_cost(self) -> bool:
        """Whether it is a multiple of cost. Otherwise cost breaks ties."""
        return not (self.timed or self.is_expression)

    def costed_items(self, instance: "Instance") -> "Bools":
        """Return the items whose `shortage_cost` is part of the cost.

        There are none if the objective counts time, or does not count cost.
        """
        return ~np.isnan(instance.items.shortage_cost) & (self.cost > 0 and not self.timed)

    def shortage_prices(self, instance: "Instance") -> "Floats":
        """Return site x item: what a unit that is not delivered adds, apart from any cost."""
        prices = self.unmet * np.outer(instance.sites.priority, instance.items.weight)
        for term, coefficient in self.terms.items():
            if term.family in ("unmet", "delivered"):
                prices[term.rows] += coefficient if term.family == "unmet" else -coefficient
        return prices

    def priced_items(self, instance: "Instance") -> "Bools":
        """Return the items whose shortage counts in the objective, and in no goal before it.

        They are the costed items, and those that have a price at every site that needs them.
        """
        if not self.is_expression:
            return self.costed_items(instance)
        prices = self.shortage_prices(instance) > 0
        everywhere = (prices | (instance.sites.demand == 0)).all(axis=0) & prices.any(axis=0)
        return self.costed_items(instance) | everywhere

    def value(self, cost: float, total_arrival: float, latest: float) -> float:
        """Return the weighted sum of these three totals, without any other term."""
        return self.cost * cost + self.arrival * total_arrival + self.latest * latest

    def __str__(self) -> str:
        return self.name or spelt({total: getattr(self, total) for total in _TOTALS})


def weights_in(spec: str | Mapping[str, float], names: tuple[str, ...]) -> dict[str, float]:
    """Return the weight of each of `names` in a sum or a mapping, or raise `InputError`."""
    weights = dict.fromkeys(names, 0.0)
    if isinstance(spec, str):
        matches = [_TERM.fullmatch(term) for term in spec.lower().split("+")]
        terms = [(m[2], float(m[1] or 1)) if m else ("", 0.0) for m in matches]
    else:
        terms = list(spec.items())
    for name, weight in terms:
        if name not in weights:
            raise InputError(
                f"objective {spec!r}: use {', '.join(names)}, "
                f"or a sum such as '{names[0]} + 0.5*{names[1]}'"
            )
        weights[name] += weight
    _require_weights(weights.values())
    return weights


def spelt(weights: Mapping[str, float]) -> str:
    """Return weights as a sum, such as `cost + 0.5*arrival`."""
    return " + ".join(name if w == 1 else f"{w:.12g}*{name}" for name, w in weights.items() if w)


def _require_weights(weights: Collection[float]) -> None:
    if not all(0 <= weight < math.inf for weight in weights) or not any(weights):
        raise InputError("objective: no weight may be negative, and one must be above 0")
