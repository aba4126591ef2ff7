"""Solvers that behave, and misbehave, on demand. They take the cases of `emlrp.generate`."""

import os
import random
import time
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from emlrp import Plan, Refused, Route, Stop
from emlrp.solvers.protocol import ModelOutcome, Supports


@dataclass(frozen=True)
class Shuttle:
    """One trip for each site, from a random depot that has room."""

    supports: ClassVar = Supports("a trip for each site", proves=False)
    fault: str = ""
    diary: str = ""  # a folder in which each run leaves a file
    gate: str = ""  # runs with a seed above 2 wait until this file exists

    def solve_model(self, model, run, start=None):
        if self.diary:
            Path(self.diary, f"{run.seed}-{os.getpid()}").touch()
        while self.fault == "hang" or (self.gate and run.seed > 2 and not Path(self.gate).exists()):
            time.sleep(0.02)
        if self.fault == "refuse":
            raise Refused("not <i>today</i>")
        if self.fault == "raise":
            raise RuntimeError("out of luck")
        if self.fault == "die":
            print("last words", flush=True)
            os._exit(3)
        if self.fault == "deny":
            return ModelOutcome(status="infeasible")
        routes = list(_trips(model.instance, random.Random(run.seed)))
        plan = Plan(model.instance.depots.ids, tuple(routes[self.fault == "forget" :]))
        return ModelOutcome(status="feasible", plan=plan)


def _trips(instance, rng):
    room = list(instance.depots.capacity)
    for number, (site, demand) in enumerate(zip(instance.sites.ids, instance.sites.demand[:, 0])):
        depot = rng.choice([depot for depot, left in enumerate(room) if left >= demand])
        room[depot] -= demand
        stop = Stop(site, {"goods": float(demand)})
        yield Route(instance.vehicles.name(0, number + 1), instance.depots.ids[depot], (stop,))
