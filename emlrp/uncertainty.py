"""Attitudes to what is not known: one to each site's demand, and one to the scenarios."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from emlrp.errors import InputError
from emlrp.wording import suggestion

Floats = NDArray[np.float64]

ESTIMATED_REGRET = "The regret is an estimate, since a scenario's own optimum is not proved."


@dataclass(frozen=True)
class Attitude:
    """An attitude to uncertainty. Raises `InputError` if its number is out of range."""

    word: ClassVar[str]
    example: ClassVar[str] = ""  # of its number, if it takes one
    most: ClassVar[float] = 1.0

    def __post_init__(self) -> None:
        for level in self._levels():
            if not (isinstance(level, Real) and 0 <= float(level) <= self.most):
                span = "0 or more" if self.most > 1 else "from 0 to 1"
                raise InputError(f"uncertainty {self.word}: its number must be {span}, not {level}")

    def _levels(self) -> list[float]:
        return [getattr(self, each.name) for each in fields(self) if each.compare]

    def __str__(self) -> str:
        return ":".join([self.word, *(repr(float(x)).removesuffix(".0") for x in self._levels())])


class DemandAttitude(Attitude):
    """An attitude to demand that lies between a low and a high value."""

    def planned(self, demand: Floats, low: Floats, high: Floats) -> Floats:
        """Return the demand to plan for."""
        return demand


class Box(DemandAttitude):
    """Every demand at its high value."""

    word = "box"

    def planned(self, demand: Floats, low: Floats, high: Floats) -> Floats:
        return high


@dataclass(frozen=True)
class Budget(DemandAttitude):
    """Each trip and depot has room for any `gamma` of its sites to rise (Bertsimas and Sim)."""

    gamma: float
    word, example, most = "budget", "2", 1e300


@dataclass(frozen=True)
class Fuzzy(DemandAttitude):
    """Triangular demand (low, demand, high) is met with this credibility."""

    credibility: float
    word, example = "fuzzy", "0.8"

    def planned(self, demand: Floats, low: Floats, high: Floats) -> Floats:
        end = high if self.credibility >= 0.5 else low
        return _between(demand, end, abs(2 * self.credibility - 1))


@dataclass(frozen=True)
class Grey(DemandAttitude):
    """Each interval grey number is taken at low + weight x (high - low)."""

    weight: float
    word, example = "grey", "0.5"

    def planned(self, demand: Floats, low: Floats, high: Floats) -> Floats:
        return _between(low, high, self.weight)


def _between(start: Floats, end: Floats, share: float) -> Floats:
    """Interpolate, and round any result that is whole but for floating-point error."""
    point = start + share * (end - start)
    return np.where(abs(point - point.round()) <= 1e-13 * (start + end), point.round(), point)


def sum_to_one(chances: Floats) -> bool:
    """Return whether probabilities add up to 1, allowing for rounding at their last decimal."""
    decimals = next((d for d in range(2, 7) if np.allclose(chances, chances.round(d), 0, 1e-12)), 6)
    return bool(abs(chances.sum() - 1) < min(len(chances) * 0.5 * 10.0**-decimals, 0.025) - 1e-12)


class ScenarioAttitude(Attitude):
    """An attitude to scenarios: a weighted mean whose weights may depend on the totals."""

    meaning: ClassVar[str]

    def weights(self, totals: Floats, probability: Floats) -> Floats:
        """Return each scenario's weight, given its total and its probability."""
        return probability

    def value(self, totals: Floats, probability: Floats) -> float:
        """Return the weighted mean of the scenarios' totals."""
        weights = self.weights(totals, probability)
        return math.fsum(weights[weights > 0] * totals[weights > 0])


class Expected(ScenarioAttitude):
    """The mean total."""

    word, meaning = "expected", "the mean over the scenarios"


@dataclass(frozen=True)
class CVaR(ScenarioAttitude):
    """The mean total of the worst 1 - `level` of probability."""

    level: float
    word, example, meaning = "cvar", "0.9", "the mean over the worst scenarios"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.level == 1:
            raise InputError("uncertainty cvar: its number must be below 1; for 1, write worst")

    def weights(self, totals: Floats, probability: Floats) -> Floats:
        order, weights = np.argsort(-totals, kind="stable"), np.zeros(len(totals))
        tail = np.minimum(np.cumsum(probability[order]) / (1 - self.level), 1)
        weights[order] = np.diff(tail, prepend=0)
        return weights


@dataclass(frozen=True)
class Worst(ScenarioAttitude):
    """The largest total, however unlikely. With `relax`, exact methods add scenarios as needed."""

    relax: bool = field(default=True, compare=False, kw_only=True)
    word, meaning = "worst", "in the worst scenario"

    def weights(self, totals: Floats, probability: Floats) -> Floats:
        return (np.arange(len(totals)) == totals.argmax()).astype(float)


class Regret(Worst):
    """The largest excess of a scenario's total over that scenario's own optimum."""

    word, meaning = "regret", "the largest excess over a scenario's own optimum"


_KINDS: dict[str, type[Attitude]] = {
    kind.word: kind for kind in (Box, Budget, Fuzzy, Grey, Expected, CVaR, Worst, Regret)
}


@dataclass(frozen=True)
class Uncertainty:
    """At most one attitude to demand, and one to scenarios."""

    demand: DemandAttitude | None = None
    scenarios: ScenarioAttitude | None = None

    @classmethod
    def parse(cls, spec: "Spec") -> "Uncertainty":
        """Read `"grey:0.5,expected"`, `Budget(2)` or `[Grey(0.5), Expected()]`.

        Raises:
            InputError: An attitude is unknown, or two are of the same kind.
        """
        if isinstance(spec, Uncertainty):
            return spec
        if isinstance(spec, str):
            spec = [part for part in spec.split(",") if part.strip()]
        parts = spec if isinstance(spec, Iterable) else [] if spec is None else [spec]
        attitudes = [part if isinstance(part, Attitude) else _read(str(part)) for part in parts]
        demand = [each for each in attitudes if isinstance(each, DemandAttitude)]
        scenarios = [each for each in attitudes if isinstance(each, ScenarioAttitude)]
        for rivals in (demand, scenarios):
            if len(rivals) > 1:
                raise InputError(
                    f"uncertainty: {rivals[0]} and {rivals[1]} do not combine. Give at most one "
                    "attitude to demand and one to scenarios, as in grey:0.5,expected"
                )
        return cls(next(iter(demand), None), next(iter(scenarios), None))

    def __bool__(self) -> bool:
        return bool(self.demand or self.scenarios)

    def __str__(self) -> str:
        return ",".join(str(part) for part in (self.demand, self.scenarios) if part)


Spec = str | Attitude | Iterable[str | Attitude] | Uncertainty | None


def _read(text: str) -> Attitude:
    word, colon, level = (part.strip() for part in text.lower().partition(":"))
    if word not in _KINDS:
        choices = (f"{k.word}:{k.example}".rstrip(":") for k in _KINDS.values())
        raise InputError(
            f"uncertainty {text.strip()!r} is not known{suggestion(word, _KINDS)}. "
            f"Write it like one of {', '.join(choices)}, with a point for decimals"
        )
    kind = _KINDS[word]
    if not kind.example:
        if colon:
            raise InputError(f"uncertainty {text.strip()!r}: {word} takes no number")
        return kind()
    try:
        number = float(level)
    except ValueError:
        raise InputError(
            f"uncertainty {text.strip()!r}: give it a number, as in {word}:{kind.example}"
        ) from None
    return kind(*[number])
