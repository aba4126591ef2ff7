"""Keeps a start that one method made for another from counting as the other's result."""

from dataclasses import replace

from emlrp.studies.compare.row import Row
from emlrp.tolerances import agree
from emlrp.wording import number

_START_MAKERS = ("greedy", "ga")


def without_start(row: Row) -> Row:
    """Return the row, less its plan if that is an unimproved start.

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
