"""One run of a comparison, as it is saved and reported."""

import json
import zlib
from dataclasses import dataclass, field, replace
from typing import Any

from emlrp.tolerances import agree
from emlrp.wording import number

Trace = tuple[tuple[float, float], ...]

_START_MAKERS = ("greedy", "ga")


@dataclass(frozen=True, kw_only=True)
class Row:
    """The outcome of one method on one case with one seed."""

    case: str
    method: str
    seed: int
    # That of a result, or start_only, refused, timed_out, crashed, failed_check or not_run.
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
    packed: bytes = field(default=b"", repr=False)  # the result, compressed to save memory

    @property
    def result(self) -> dict[str, Any] | None:
        """The run's result, as `emlrp solve --json` prints it."""
        return json.loads(zlib.decompress(self.packed)) if self.packed else None


def pack(result: dict[str, Any] | None) -> bytes:
    """Return a result's record, compressed."""
    return zlib.compress(json.dumps(result).encode(), 1) if result else b""


def without_start(row: Row) -> Row:
    """Return the row, without its plan if that is a start that another method made.

    A start that the method proved optimal counts, from the time of the proof.
    """
    result = row.result or {}
    stats, objective = result.get("stats", {}), row.objective
    if objective is None or "assisted_by" not in stats:
        return row
    makers = [
        stage["method"]
        for stage in stats["stages"]
        if stage["method"] in _START_MAKERS and stage["method"] != result["solver"]
        if stage["value"] is not None and agree(stage["value"], objective)
    ]
    if not makers:
        return row
    if row.status == "optimal":
        return replace(row, time_to_best=row.seconds, trace=((row.seconds or 0.0, objective),))
    reason = f"It did not improve on the start that {makers[0]} gave it, of {number(objective)}."
    return replace(
        row, status="start_only", reason=reason, objective=None, time_to_best=None, trace=()
    )
