"""Solving the flow problem of each setting of the switches."""

import math

import numpy as np
from numpy.typing import NDArray

from emlrp.errors import Refused
from emlrp.program.program import Floats, Program
from emlrp.program.switches import MOST_SETTINGS, find_switches, settings_of
from emlrp.solvers.protocol import ProgramOutcome, Status
from emlrp.solvers.run import Run, StoppedBy
from emlrp.solvers.transform.network import Network
from emlrp.solvers.transform.structure import find_structure
from emlrp.tolerances import FEASIBILITY, PROOF_TOLERANCE

PENALTIES = (0.0, *(4.0**power for power in range(-2, 11)))  # in costs' worth of a misfit row


class Sweep:
    """Rows that do not fit the network are left out, and priced into the costs if they are broken.

    That gives a bound for each setting. The answer stands only if it meets all of those bounds.
    """

    def __init__(self, program: Program) -> None:
        self.program, self.switch = program, find_switches(program)
        self.matrix = program.tidy_matrix()
        self.flowing, self.switching = self.matrix[:, ~self.switch], self.matrix[:, self.switch]
        whole, is_equation = program.whole[~self.switch], program.row_lower == program.row_upper
        structure = find_structure(self.flowing, whole, is_equation)
        self.misfits = structure.misfits
        for row in self.misfits:
            if is_equation[row]:
                raise self._misfit(row)
        if np.isinf(program.lower).any():
            raise Refused("a variable has no lower bound")
        self.network = Network(structure, self.flowing, whole, is_equation)
        self.best: Floats | None = None
        self.value = math.inf
        self.flows = 0

    def solve(self, run: Run) -> ProgramOutcome:
        """`run.iterations` counts settings."""
        settings = settings_of(self.program, self.switch)
        if settings is None:
            raise Refused(f"it has more than {MOST_SETTINGS:,} depot choices to go through")
        stopped_by: StoppedBy | None = None
        doubts = []
        for done, setting in enumerate(settings):
            if stopped_by := "iterations" if done == run.iterations else run.must_stop():
                break
            before = self.value
            bound, broken = self._settle(setting)
            if bound < self._cutoff():
                doubts.append((bound, broken))
            if self.value < before:
                run.report(self.value)
        bound, broken = min(doubts, default=(math.inf, -1))
        if bound < self._cutoff() and not (stopped_by and self.best is not None):
            raise (
                self._misfit(broken)
                if broken in self.misfits
                else Refused("its flows are not exact")
            )
        found = self.best is not None
        status: Status = "optimal" if found else "infeasible"
        if stopped_by:
            status = "feasible" if found else "unknown"
        return ProgramOutcome(
            status=status,
            stopped_by=stopped_by or "finished",
            objective=self.value if found else None,
            bound=self.value if status == "optimal" else None,
            values=self.best,
            stats={"depot_choices": len(settings), "flow_problems": self.flows},
        )

    def _cutoff(self) -> float:
        return (
            self.value - PROOF_TOLERANCE / 2 * abs(self.value)
            if self.best is not None
            else math.inf
        )

    def _settle(self, setting: NDArray[np.int8]) -> tuple[float, int]:
        """A bound for this setting, and the first row that its flows broke (or -1)."""
        program, flowing, network = self.program, ~self.switch, self.network
        shift = self.switching @ setting
        ends = program.row_lower - shift, program.row_upper - shift
        limits = network.limits(program.lower[flowing], program.upper[flowing], *ends)
        x = np.zeros(len(program.cost))
        x[self.switch] = setting
        fixed_cost, bound, first_broken = program.value(x), -math.inf, -1
        pull = np.zeros(len(shift))  # + on rows found too high, - on rows found too low
        for penalty in PENALTIES:
            cost, constant = program.cost[flowing], fixed_cost
            if penalty:
                cost = cost + penalty * pull @ self.flowing
                constant -= penalty * pull @ np.select([pull < 0, pull > 0], ends)
            reduced, least = network.reduce(cost, limits)
            if constant + least >= self._cutoff():
                return math.inf, -1
            self.flows += 1
            if (flow := network.cheapest_flow(reduced, limits)) is None:
                return math.inf, -1
            x[flowing], rounding = flow
            bound = max(bound, float(constant + cost @ x[flowing]) - rounding)
            excess = self._excess(x)
            if not excess.any():
                self._offer(x)
                break
            broken = np.flatnonzero(excess)
            if not np.diff(self.flowing.indptr)[broken].all():
                return math.inf, -1  # a row with no flow in it, so none can mend it
            first_broken = first_broken if penalty else int(broken[0])
            worth = np.abs(program.cost).max() or 1.0
            pull[broken] = (
                np.sign(excess[broken]) * worth / abs(self.matrix[broken]).max(axis=1).data
            )
        return bound, first_broken

    def _excess(self, x: Floats) -> Floats:
        totals = self.matrix @ x
        excess = totals - np.clip(totals, self.program.row_lower, self.program.row_upper)
        return np.where(
            np.abs(excess) > 2 * FEASIBILITY * np.maximum(np.abs(totals), 1), excess, 0.0
        )

    def _offer(self, x: Floats) -> None:
        if self.program.value(x) < self.value and not self.program.violations(x):
            self.best, self.value = x.copy(), self.program.value(x)

    def _misfit(self, row: int) -> Refused:
        return Refused(f"row {self.program.row_names()[row]} {self.misfits[row]}")
