"""Solves a program as one minimum-cost flow for each setting of its switches.

Its rows must be plain sums in two families, such as sites and depots. Within a family, any two
sums are disjoint or nested, as a depot's trips lie inside the fleet's. Each family is then a tree,
and each variable is an arc from one tree to the other.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from ortools.graph.python.min_cost_flow import SimpleMinCostFlow
from scipy import sparse

from emlrp.errors import Refused
from emlrp.program.program import Floats, Program
from emlrp.program.structure import MOST_SETTINGS, find_switches, settings_of
from emlrp.solvers.protocol import ProgramOutcome, Status
from emlrp.solvers.run import Run, StoppedBy
from emlrp.tolerances import FEASIBILITY, PROOF_TOLERANCE, ROUNDING

Ints = NDArray[np.int64]
UNEQUAL = "weighs its variables unequally"
CROSSING = "shares variables with rows on both sides, as when a trip serves several sites"
SOURCE, SINK = 0, 1
PENALTIES = (0.0, *(4.0**power for power in range(-2, 11)))  # on a side row, in largest costs


@dataclass(frozen=True)
class Structure:
    """A program's rows as two families of nested sums, and the rows that do not fit."""

    scale: Floats  # flow = scale * variable
    weight: Floats  # of each row: its total = weight * the sum of its flows
    singles: Ints  # rows with one variable, which are only bounds
    families: tuple[Ints, Ints]  # their rows, longest first
    side_rows: dict[int, str]  # the other rows, and why each is no part of the network


def find_structure(
    matrix: sparse.csr_array, whole: NDArray[np.bool_], essential: NDArray[np.bool_]
) -> Structure:
    """Fit the `essential` rows first, and stop at the first of them that does not fit."""
    lengths = np.diff(matrix.indptr)
    scale = np.ones(matrix.shape[1])
    uneven = matrix[~_common_weights(matrix)[1]].tocoo()
    scale[uneven.col[::-1]] = np.abs(uneven.data[::-1])  # a share of a need becomes a quantity
    scale[whole] = 1.0
    weight, even = _common_weights(matrix @ sparse.diags_array(1 / scale))
    side_rows = dict.fromkeys(np.flatnonzero(~even).tolist(), UNEQUAL)
    sums = np.flatnonzero(even & (lengths > 1))
    sums = sums[np.argsort(~essential[sums], kind="stable")]
    side = _sides((matrix[sums] != 0).astype(np.int64), essential[sums])
    side_rows |= dict.fromkeys(sums[side == -1].tolist(), CROSSING)
    first, second = (sums[side == k] for k in range(2))
    return Structure(
        scale=scale,
        weight=weight,
        singles=np.flatnonzero(lengths == 1),
        families=(first[np.argsort(-lengths[first])], second[np.argsort(-lengths[second])]),
        side_rows=side_rows,
    )


def _common_weights(matrix: sparse.csr_array) -> tuple[Floats, NDArray[np.bool_]]:
    """Return one coefficient of each row, and whether all of that row's are the same."""
    entries = matrix.tocoo()
    weight, even = np.ones(matrix.shape[0]), np.ones(matrix.shape[0], bool)
    weight[entries.row] = entries.data
    even[entries.row[~np.isclose(entries.data, weight[entries.row], rtol=1e-12, atol=0)]] = False
    return weight, even


def _sides(members: sparse.csr_array, essential: NDArray[np.bool_]) -> Ints:
    """Put each sum in family 0 or 1, so that crossing sums differ. It is -1 if neither fits."""
    count, lengths = members.shape[0], np.diff(members.indptr)
    by_column, side = members.T.tocsr(), np.full(count, -2)
    part = np.arange(count)  # sums whose sides are tied to each other
    for row in range(count):
        span = members.indices[members.indptr[row] : members.indptr[row + 1]]
        others, shared = np.unique(by_column[span].indices, return_counts=True)
        crossed = others[(shared < np.minimum(lengths[others], lengths[row])) & (side[others] >= 0)]
        parts = [np.unique(part[crossed[side[crossed] == k]]) for k in range(2)]
        if len(np.intersect1d(parts[0], parts[1])):
            side[row] = -1
            if essential[row]:
                break
            continue
        turned = np.isin(part, parts[0])
        part[turned | np.isin(part, parts[1])] = row
        side[turned], side[row] = 1 - side[turned], 0
    return side


class ArcBounds(NamedTuple):
    """The bounds on each arc's flow: first the variables' arcs, then the rows'."""

    lower: Floats
    upper: Floats


class FlowNetwork:
    """The structure as a flow network, solved by OR-Tools on the reduced cost matrix."""

    def __init__(
        self,
        structure: Structure,
        matrix: sparse.csr_array,
        whole: NDArray[np.bool_],
        is_equation: NDArray[np.bool_],
    ) -> None:
        self.structure, self.size = structure, matrix.shape[1]
        self.rows = np.concatenate(structure.families)
        members = (matrix != 0).astype(float)
        self.members = members[self.rows]
        self.single_columns = matrix.indices[matrix.indptr[structure.singles]]
        self.whole = np.concatenate([whole, self.members @ ~whole == 0])
        nodes, split = 2 + np.arange(len(self.rows)), len(structure.families[0])
        leaving, above = self._tree(nodes[:split], SOURCE)
        entering, below = self._tree(nodes[split:], SINK)
        self.tails = np.concatenate([leaving, above, nodes[split:], [SINK]])
        self.heads = np.concatenate([entering, nodes[:split], below, [SOURCE]])
        equations = is_equation[self.rows]
        layers = [np.setdiff1d(nodes[:split], above), np.setdiff1d(nodes[split:], below)]
        self.lines = [(k, self.members[k]) for k in (n[equations[n - 2]] - 2 for n in layers)]

    def _tree(self, nodes: Ints, root: int) -> tuple[Ints, Ints]:
        """Return the innermost node of each variable, and the parent of each node."""
        innermost, parents, members = np.full(self.size, root), np.zeros_like(nodes), self.members
        for k, node in enumerate(nodes):
            columns = members.indices[members.indptr[node - 2] : members.indptr[node - 1]]
            parents[k], innermost[columns] = innermost[columns[0]], node
        return innermost, parents

    def limits(
        self, lower: Floats, upper: Floats, row_lower: Floats, row_upper: Floats
    ) -> ArcBounds:
        structure = self.structure
        ends = row_lower / structure.weight, row_upper / structure.weight
        least, most = np.minimum(*ends), np.maximum(*ends)
        lower, upper = lower * structure.scale, upper * structure.scale
        np.maximum.at(lower, self.single_columns, least[structure.singles])
        np.minimum.at(upper, self.single_columns, most[structure.singles])
        lower = np.concatenate([lower, np.maximum(least[self.rows], self.members @ lower)])
        upper = np.concatenate([upper, most[self.rows]])
        return ArcBounds(
            np.where(self.whole, np.ceil(lower - FEASIBILITY), lower),
            np.where(self.whole, np.floor(upper + FEASIBILITY), upper),
        )

    def reduce(self, cost: Floats, limits: ArcBounds) -> tuple[Floats, float]:
        """Take each row's least cost out of it, then each column's, as the Hungarian method does.

        Returns the reduced costs, by unit of flow, and a lower bound on the cost of any flow.
        """
        reduced, taken = cost / self.structure.scale, 0.0
        lower, upper = limits.lower[: self.size], limits.upper[: self.size]
        for positions, members in self.lines:
            if len(positions):
                usable = np.where(upper > 0, reduced, np.inf)[members.indices]
                least = np.minimum.reduceat(usable, members.indptr[:-1])
                least[np.isinf(least)] = 0.0
                reduced[members.indices] -= np.repeat(least, np.diff(members.indptr))
                taken += least @ limits.upper[self.size + positions]
        return reduced, float(taken + reduced @ np.where(reduced < 0, upper, lower))

    def cheapest_flow(self, reduced: Floats, limits: ArcBounds) -> tuple[Floats, float] | None:
        """Return the variables' values and a bound on the rounding error, or None if infeasible."""
        unit = _decimal_unit(np.concatenate(limits))
        lower, upper = np.rint(limits.lower * unit), np.rint(limits.upper * unit)
        if (lower > upper).any():
            return None
        endless = 1 + np.abs(lower).sum() + np.abs(upper[np.isfinite(upper)]).sum()
        if endless * len(lower) > 2**62:
            raise Refused("its quantities are too large for a flow routine")
        floor = np.append(lower, lower[: self.size].sum())
        room = np.append(np.where(np.isfinite(upper), upper - lower, endless), endless)
        nodes, reduced = len(self.rows) + 2, np.where(room[: self.size] > 0, reduced, 0.0)
        # OR-Tools needs whole costs, and multiplies them by about the nodes squared.
        precision = 2.0 ** (58 - math.frexp(np.abs(reduced).max(initial=1e-200) * nodes**2)[1])
        costs = np.append(np.rint(reduced * precision), np.zeros(nodes - 1))
        supplies = np.bincount(self.heads, floor, nodes) - np.bincount(self.tails, floor, nodes)
        solver = SimpleMinCostFlow()
        arcs = solver.add_arcs_with_capacity_and_unit_cost(
            self.tails, self.heads, room.astype(np.int64), costs.astype(np.int64)
        )
        solver.set_nodes_supplies(np.arange(nodes), supplies.astype(np.int64))
        status = solver.solve()
        if status == solver.INFEASIBLE:
            return None
        flows = solver.flows(arcs) if status == solver.OPTIMAL else None
        if flows is None or flows[-1] >= endless:
            raise Refused("its cost can fall without end, or its numbers are too large")
        rounding = np.abs(costs[: self.size] / precision - reduced).max(initial=0.0)
        values = (flows + floor)[: self.size] / unit / self.structure.scale
        return values, 2 * rounding * flows[-1] / unit


def _decimal_unit(limits: Floats) -> float:
    finite = limits[np.isfinite(limits)]
    for unit in (10.0**power for power in range(9)):
        if np.abs(finite * unit - np.rint(finite * unit)).max(initial=0.0) <= ROUNDING * unit:
            return unit
    raise Refused("its quantities have more than eight decimals")


class TransportSolver:
    """Rows that do not fit the network are left out, and priced into the costs if they are broken.

    That gives a bound for each setting. The answer stands only if it meets all of those bounds.
    """

    def __init__(self, program: Program) -> None:
        self.program, self.switch = program, find_switches(program)
        self.matrix = program.tidy_matrix()
        self.flowing, self.switching = self.matrix[:, ~self.switch], self.matrix[:, self.switch]
        whole, is_equation = program.whole[~self.switch], program.row_lower == program.row_upper
        structure = find_structure(self.flowing, whole, is_equation)
        self.side_rows = structure.side_rows
        for row in self.side_rows:
            if is_equation[row]:
                raise self._refusal(row)
        if np.isinf(program.lower).any():
            raise Refused("a variable has no lower bound")
        self.network = FlowNetwork(structure, self.flowing, whole, is_equation)
        self.best: Floats | None = None
        self.value = math.inf
        self.flows = 0

    def solve(self, run: Run) -> ProgramOutcome:
        """Solve each setting of the switches. `run.iterations` limits their number."""
        settings = settings_of(self.program, self.switch)
        if settings is None:
            raise Refused(f"it has more than {MOST_SETTINGS:,} depot choices to go through")
        stopped_by: StoppedBy | None = None
        unproved = []
        for done, setting in enumerate(settings):
            if stopped_by := "iterations" if done == run.iterations else run.must_stop():
                break
            before = self.value
            bound, broken = self._solve_setting(setting)
            if bound < self._cutoff():
                unproved.append((bound, broken))
            if self.value < before:
                run.report(self.value)
        bound, broken = min(unproved, default=(math.inf, -1))
        if bound < self._cutoff() and not (stopped_by and self.best is not None):
            raise (
                self._refusal(broken)
                if broken in self.side_rows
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

    def _solve_setting(self, setting: NDArray[np.int8]) -> tuple[float, int]:
        """Return a bound for this setting, and the first side row that its flows broke, or -1."""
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
                return math.inf, -1  # a row with no flow in it, so no flow can satisfy it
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

    def _refusal(self, row: int) -> Refused:
        return Refused(f"row {self.program.row_names()[row]} {self.side_rows[row]}")
