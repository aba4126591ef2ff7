"""What is minimised: cost, total arrival time, the last arrival, or a weighted sum of them."""

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass

from emlrp.errors import InputError

_TERM = re.compile(r"\s*(?:(\d*\.?\d+(?:e-?\d+)?|\d+\.)\s*\*?\s*)?([a-z]+)\s*")


@dataclass(frozen=True)
class Objective:
    """The weights of cost, total arrival time and the last arrival.

    Raises:
        InputError: A weight is negative, or all are 0.
    """

    cost: float = 0.0
    arrival: float = 0.0
    latest: float = 0.0

    def __post_init__(self) -> None:
        _require_weights(asdict(self).values())

    @classmethod
    def parse(cls, spec: "str | Mapping[str, float] | Objective") -> "Objective":
        """Read `"cost + 0.5*arrival"` or a mapping. Raises `InputError` for unknown names."""
        if isinstance(spec, Objective):
            return spec
        return cls(**weights_in(spec, ("cost", "arrival", "latest")))

    @property
    def timed(self) -> bool:
        """Whether time has a weight. If so, all shortage is unpriced, and cost breaks ties."""
        return self.arrival > 0 or self.latest > 0

    def value(self, cost: float, total_arrival: float, latest: float) -> float:
        """Return the weighted sum of a plan's totals."""
        return self.cost * cost + self.arrival * total_arrival + self.latest * latest

    def __str__(self) -> str:
        return spelt(asdict(self))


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
