"""Solves one after another, within one time limit and until one Ctrl-C."""

import math
from threading import Event
from typing import Any

from emlrp import clock
from emlrp.checker import check
from emlrp.plan import Plan
from emlrp.result import Result
from emlrp.solvers import presets, registry, solve
from emlrp.solvers.limits import valid_limits


class Series:
    def __init__(self, solver: str, options: dict[str, Any]) -> None:
        self.solver, self.options = solver, options
        given = options.pop("time_limit", None)
        limit = None if given is None else valid_limits({"time_limit": given})["time_limit"]
        self.ends = (options.pop("started", None) or clock.now()) + (limit or math.inf)
        self.interrupt = options.setdefault("interrupt", Event())

    @property
    def ended(self) -> bool:
        return clock.now() >= self.ends or self.interrupt.is_set()

    def solve(self, model: Any, share: float, start: Plan | None = None) -> Result:
        """In a share of the time that is left. A start that does not suit is dropped."""
        seconds = None if self.ends == math.inf else max(0.05, share * (self.ends - clock.now()))
        start = start if start and self._takes_a_start and check(model, start) else None
        return solve(
            model, self.solver, time_limit=seconds, start=start, advice=False, **self.options
        )

    @property
    def _takes_a_start(self) -> bool:
        return registry.create(presets.resolve(self.solver).solver).supports.warm_start
