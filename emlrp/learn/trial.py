"""How one learner, tuned one way, did on rows that it had not seen."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from emlrp.instance.parts import Floats
from emlrp.learn.examples import Examples

MEAN, LAST = "mean", "last value"


@dataclass(frozen=True, eq=False)
class Trial:
    learner: str
    tuner: str  # blank if nothing is tuned
    error: float  # root mean square, or the share of wrong classes
    predicted: Floats = field(repr=False)  # for each row of `Validation.examples`
    seconds: float = 0.0
    curve: tuple[float, ...] = field(default=(), repr=False)  # tuning's best error so far

    @property
    def evaluations(self) -> int:
        return len(self.curve)

    def to_dict(self) -> dict[str, Any]:
        shown = ("learner", "tuner", "error", "evaluations", "seconds")
        return {name: getattr(self, name) for name in shown}


@dataclass(frozen=True, eq=False)
class Validation:
    examples: Examples = field(repr=False)  # the rows that were held out
    trials: list[Trial]  # the best first
    chosen: Trial
    baseline: Trial  # the last value in a forecast; otherwise the mean, or the commonest class
    beats_mean: bool  # the chosen one does, by more than chance would give
    beats_baseline: bool
    rolling: bool  # each row was predicted from earlier rows alone
    parameters: Mapping[str, float | str]  # the chosen one's, tuned again on all rows
