"""A transport structure as a minimum-cost flow, solved by OR-Tools on the reduced cost matrix."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from ortools.graph.python.min_cost_flow import SimpleMinCostFlow
from scipy import sparse

from emlrp.errors import Refused
from emlrp.program.program import Floats
from emlrp.solvers.transform.structure import Ints, Structure
from emlrp.tolerances import FEASIBILITY, ROUNDING

SOURCE, SINK = 0, 1


class Limits(NamedTuple):
    """On each arc's flow: first the variables' arcs, then the rows'."""

    lower: Floats
    upper: Floats


class Network:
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
        """The innermost node of each variable, and the parent of each node."""
        innermost, parents, members = np.full(self.size, root), np.zeros_like(nodes), self.members
        for k, node in enumerate(nodes):
            columns = members.indices[members.indptr[node - 2] : members.indptr[node - 1]]
            parents[k], innermost[columns] = innermost[columns[0]], node
        return innermost, parents

    def limits(self, lower: Floats, upper: Floats, row_lower: Floats, row_upper: Floats) -> Limits:
        structure = self.structure
        ends = row_lower / structure.weight, row_upper / structure.weight
        least, most = np.minimum(*ends), np.maximum(*ends)
        lower, upper = lower * structure.scale, upper * structure.scale
        np.maximum.at(lower, self.single_columns, least[structure.singles])
        np.minimum.at(upper, self.single_columns, most[structure.singles])
        lower = np.concatenate([lower, np.maximum(least[self.rows], self.members @ lower)])
        upper = np.concatenate([upper, most[self.rows]])
        return Limits(
            np.where(self.whole, np.ceil(lower - FEASIBILITY), lower),
            np.where(self.whole, np.floor(upper + FEASIBILITY), upper),
        )

    def reduce(self, cost: Floats, limits: Limits) -> tuple[Floats, float]:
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

    def cheapest_flow(self, reduced: Floats, limits: Limits) -> tuple[Floats, float] | None:
        """The variables' values, and how much rounding the costs may have lost. None if no flow."""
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
