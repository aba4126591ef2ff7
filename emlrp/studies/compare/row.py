"""One run, as it is saved and reported."""

import json
import zlib
from dataclasses import dataclass, field
from typing import Any

Trace = tuple[tuple[float, float], ...]

# Beside a result's own four.
NO_RESULT = ("start_only", "refused", "timed_out", "crashed", "failed_check", "not_run")


@dataclass(frozen=True, kw_only=True)
class Row:
    case: str
    method: str
    seed: int
    status: str
    reason: str = ""  # why there is no plan, or what else the solver had to say
    stopped_by: str = ""
    objective: float | None = None
    bound: float | None = None
    below_min_share: float = 0.0
    shortage: float = 0.0  # deprivation or unmet weight, whichever the case minimises
    unmet_weight: float = 0.0
    fair_share: float = 0.0
    seconds: float | None = None
    time_to_best: float | None = None
    nodes: int | None = None
    iterations: int | None = None
    memory_mb: float | None = None
    trace: Trace = field(default=(), repr=False)  # seconds, and the best objective by then
    machine: dict[str, str] = field(default_factory=dict, repr=False)
    packed: bytes = field(default=b"", repr=False)  # thousands of plans are held at once

    @property
    def result(self) -> dict[str, Any] | None:
        """The run's result, as `emlrp solve --json` prints it."""
        return json.loads(zlib.decompress(self.packed)) if self.packed else None


def pack(result: dict[str, Any] | None) -> bytes:
    return zlib.compress(json.dumps(result).encode(), 1) if result else b""
