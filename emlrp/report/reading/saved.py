"""A plan as a file holds it."""

from dataclasses import dataclass, field
from typing import Any

from emlrp.plan import Plan

WHOLE_NEED = "A stop without quantities brings all that its site needs."


@dataclass(frozen=True)
class Saved:
    plan: Plan
    options: dict[str, Any] = field(default_factory=dict)  # those that the plan was priced under
    objective: float | None = None  # as the file states it
    constraints: tuple[str, ...] = ()  # those of which the file holds only the names
    original: Plan | None = None  # what a workbook held when it was written
    notes: tuple[str, ...] = ()
