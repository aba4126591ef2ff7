"""The messages between a solve and its worker: plain arrays, so that the worker starts quickly."""

import math
import time
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


@dataclass(frozen=True, kw_only=True)
class Job:
    """A program with its matrix in sorted compressed rows, and the settings for solving it."""

    library: str  # highs, scip, cpsat, or PuLP's name for a solver
    cost: Floats
    row_starts: NDArray[np.int32]
    columns: NDArray[np.int32]
    coefficients: Floats
    row_lower: Floats
    row_upper: Floats
    lower: Floats
    upper: Floats
    whole: NDArray[np.bool_]
    start: Floats | None = None
    deadline: float = math.inf  # by time.time(), which processes share
    nodes: int | None = None
    seed: int = 0
    threads: int = 1
    careful: bool = False  # tolerances are tightened, since the defaults can let a row be broken
    gap: float = 0.0  # the relative gap at which the library may stop
    log: bool = False  # the library's log is sent back, as text
    options: dict[str, Any] = field(default_factory=dict)  # the library's own

    def seconds_left(self) -> float | None:
        return None if self.deadline == math.inf else max(self.deadline - time.time(), 0.01)


@dataclass(frozen=True, kw_only=True)
class Report:
    """What a library claims, during or after a solve. Nothing here has been verified."""

    claim: Literal["optimal", "infeasible", "no_optimum", "stopped"] = "stopped"
    values: Floats | None = None
    objective: float | None = None  # for progress alone, where the values are not to be had yet
    bound: float = -math.inf
    nodes: int | None = None


def printed_bound(text: str, digits: int) -> float:
    """Return a bound that a log rounded to so many digits, lowered so that it is valid."""
    value = float(text)
    return value - abs(value) * 10.0 ** (1 - digits) if abs(value) < 1e30 else -math.inf
