"""What is minimised: cost, total arrival time, the last arrival, or a weighted sum of them."""

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass

from emlrp.errors import InputError

_TERM = re.compile(r"\s*(?:(\d*\.?\d+(?:e-?\d+)?|\d+\.)\s*\*?\s*)?([a-z]+)\s*")


@dataclass(frozen=True)
class Objective:
    """The weight of each total."""

    cost: float = 0.0
    arrival: float = 0.0
    latest: float = 0.0

    def __post_init__(self) -> None:
        _vet(asdict(self).values())

    @classmethod
    def parse(cls, spec: "str | Mapping[str, float] | Objective") -> "Objective":
        """From `"arrival"`, `"cost + 0.5*arrival"` or `{"cost": 1, "arrival": 0.5}`."""
        if isinstance(spec, Objective):
            return spec
        return cls(**weights_in(spec, ("cost", "arrival", "latest")))

    @property
    def timed(self) -> bool:
        """Time counts. Then all shortage is unpriced, and cost breaks ties."""
        return self.arrival > 0 or self.latest > 0

    def value(self, cost: float, total_arrival: float, latest: float) -> float:
        return self.cost * cost + self.arrival * total_arrival + self.latest * latest

    def __str__(self) -> str:
        return spelt(asdict(self))


def weights_in(spec: str | Mapping[str, float], names: tuple[str, ...]) -> dict[str, float]:
    """The weight of each named total, from a sum in words or from a mapping."""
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
    _vet(weights.values())
    return weights


def spelt(weights: Mapping[str, float]) -> str:
    return " + ".join(name if w == 1 else f"{w:.12g}*{name}" for name, w in weights.items() if w)


def _vet(weights: Collection[float]) -> None:
    if not all(0 <= weight < math.inf for weight in weights) or not any(weights):
        raise InputError("objective: no weight may be negative, and one must be above 0")
