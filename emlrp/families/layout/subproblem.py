"""The LP that remains once depots and sizes are chosen, and the Benders cut that its duals give.

An option is a depot at one of its sizes. A selection is a set of options, at most one a depot.
"""

from typing import Any, NamedTuple

import highspy
import numpy as np
from scipy import sparse

from emlrp.families.layout.data import LayoutData
from emlrp.families.layout.formulation import LayoutFormulation
from emlrp.instance.parts import Floats, Ints
from emlrp.program.expression import Linear
from emlrp.solvers.lp import WarmLp
from emlrp.solvers.run import Run

Selection = frozenset[int]
_SCALE = 1e3  # the scaled cost of a typical variable at its upper bound
_ALL_SCENARIOS = 0.01  # the weight of the scenarios' mean, where the attitude ignores some


class Options(NamedTuple):
    """The ways to open a depot: one row for each depot and size."""

    depot: Ints
    size: Ints  # a row of `LayoutData.sizes`, or -1 for a depot without sizes
    capacity: Floats
    open_cost: Floats

    @classmethod
    def of(cls, data: LayoutData) -> "Options":
        depots, sizes = data.instance.depots, data.sizes
        unsized = np.setdiff1d(np.arange(len(depots)), sizes.depot)
        depot = np.concatenate([sizes.depot, unsized])
        size = np.concatenate([np.arange(len(sizes.depot)), np.full(len(unsized), -1)])
        capacity = np.minimum(depots.capacity[depot], np.append(sizes.capacity, np.inf)[size])
        open_cost = depots.open_cost[depot] + np.append(sizes.open_cost, 0)[size]
        usable = ~depots.locked_closed[depot]
        return cls(depot[usable], size[usable], capacity[usable], open_cost[usable])


class Evaluation(NamedTuple):
    """Any other selection's value is at least `constant` plus the `slopes` of its options."""

    selection: Selection
    value: float
    constant: float
    slopes: Floats
    columns: Ints  # of the LP, which `basis` refers to
    basis: Any


class Subproblem:
    """Evaluates selections. Goals that come before the objective are large penalties in it."""

    def __init__(self, data: LayoutData, optima: Floats, run: Run) -> None:
        self.run, self.options = run, Options.of(data)
        formulation = LayoutFormulation(data, optima, relaxed=True)
        program, merged = formulation.program, formulation.merged
        self.program, self.matrix = program, sparse.csc_array(program.tidy_matrix())
        self.cost = _penalised_cost(formulation)
        self.weight, depots = data.instance.items.weight, len(data.instance.depots)
        self.open, self.size, self.stock = (_columns(each) for each in formulation.first)
        parts = list(enumerate(formulation.parts))
        self.lane = np.concatenate([_columns(merged.lifted(k, p.shipped)) for k, p in parts])
        self.lane_stock = np.concatenate(
            [p.lanes.depot * len(self.weight) + p.lanes.item for _, p in parts]
        )
        scenario = np.repeat(np.arange(len(parts)), [len(p.lanes.depot) for _, p in parts])
        self.lane_row = self.lane_stock * len(parts) + scenario
        self.owner = np.full(len(self.cost), depots)  # each column's depot, if it has one
        self.owner[self.open], self.owner[self.size] = np.arange(depots), data.sizes.depot
        self.owner[self.stock] = np.arange(len(self.stock)) // len(self.weight)
        self.owner[self.lane] = self.lane_stock // len(self.weight)
        self.coupling = np.ones(len(program.row_lower), bool)  # rows that join several depots
        for name, block in program.rows.items():
            own = name in ("one_size", "capacity") or name.endswith(".stock")
            self.coupling[block.start : block.stop] = not own
        self.lp = WarmLp(run, simplex_dual_edge_weight_strategy=1)  # Devex starts at once

    def evaluate(self, selection: Selection, start: Evaluation | None) -> Evaluation | None:
        """Solve the LP from the basis of `start`. None if it is infeasible, or time ran out."""
        chosen, highs = sorted(selection), self.lp.highs
        columns = self._load(chosen)
        if start is not None:
            highs.setBasis(self._basis(start, columns))
        if self.lp.solve() != "optimal":
            return None
        value = highs.getInfo().objective_function_value
        slopes = self._slopes(np.array(highs.getSolution().row_dual))
        constant = value - slopes[chosen].sum()
        return Evaluation(selection, value, constant, slopes, columns, highs.getBasis())

    def _load(self, chosen: list[int]) -> Ints:
        """Give HiGHS the LP without the columns of closed depots, and return those that it has."""
        program, depot, size = self.program, self.options.depot[chosen], self.options.size[chosen]
        kept = np.zeros(len(self.open) + 1, bool)
        kept[depot] = kept[-1] = True
        columns, lower, upper = np.flatnonzero(kept[self.owner]), program.lower, program.upper
        lower, upper = lower.copy(), upper.copy()
        upper[self.size] = 0
        for ones in (self.open[depot], self.size[size[size >= 0]]):
            lower[ones] = upper[ones] = 1
        part = self.matrix[:, columns]
        self.lp.highs.passModel(
            *(len(columns), part.shape[0], part.nnz),
            *(int(highspy.MatrixFormat.kColwise), int(highspy.ObjSense.kMinimize), 0.0),
            *(self.cost[columns], lower[columns], upper[columns]),
            *(program.row_lower, program.row_upper),
            *(part.indptr.astype(np.int32), part.indices.astype(np.int32), part.data),
            np.zeros(len(columns), np.int32),
        )
        return columns

    def _basis(self, start: Evaluation, columns: Ints) -> Any:
        status = np.full(len(self.cost), highspy.HighsBasisStatus.kLower, object)
        status[start.columns] = start.basis.col_status
        basis = highspy.HighsBasis()
        basis.col_status, basis.row_status = status[columns].tolist(), start.basis.row_status
        basis.alien = True  # HiGHS then completes a basis that has lost columns
        return basis

    def _slopes(self, duals: Floats) -> Floats:
        """Return each option's least cost in the Lagrangian relaxation of the coupling rows.

        A depot's gain is concave in each item's stock, so its best stock is a continuous knapsack.
        """
        options, reduced = self.options, self.cost - self.matrix.T @ (duals * self.coupling)
        stock, units, gain = self._stock_segments(reduced)
        depot, item = np.divmod(stock, len(self.weight))
        weight = np.maximum(self.weight[item], 1e-12)
        order = np.lexsort([-gain / weight, depot])
        load, gained = (np.append(0, (units * each)[order].cumsum()) for each in (weight, gain))
        first, last = (np.searchsorted(depot[order], options.depot, s) for s in ("left", "right"))
        filled = np.minimum(load[first] + options.capacity, load[last])
        fixed = reduced[self.open][options.depot] + np.append(reduced[self.size], 0)[options.size]
        return fixed - (np.interp(filled, load, gained) - gained[first])

    def _stock_segments(self, reduced: Floats) -> tuple[Ints, Floats, Floats]:
        """Return the variable, length and slope of each rising piece of the gain from stock."""
        useful = np.flatnonzero(reduced[self.lane] < -1e-9)
        useful = useful[np.lexsort([reduced[self.lane[useful]], self.lane_row[useful]])]
        row, stock, lane = self.lane_row[useful], self.lane_stock[useful], self.lane[useful]
        # In each scenario, stock goes to the lanes in order of gain. The slope falls after each.
        end, gain = _cumulative(self.program.upper[lane], row), -reduced[lane]
        fall = gain - np.roll(gain, -1) * (np.diff(row, append=-1) == 0)
        order = np.lexsort([end, stock])
        stock, end, fall = stock[order], end[order], fall[order]
        slope = _cumulative(fall[::-1], stock[::-1])[::-1] - reduced[self.stock][stock]
        end = np.minimum(end, self.program.upper[self.stock][stock])
        length = end - np.roll(end, 1) * (np.diff(stock, prepend=-1) == 0)
        rising = (slope > 0) & (length > 0)
        return stock[rising], length[rising], slope[rising]


def _columns(variables: Linear) -> Ints:
    return variables.matrix.indices.astype(np.int64)


def _cumulative(values: Floats, group: Ints) -> Floats:
    """Return running totals that start again wherever `group` changes."""
    totals, starts = values.cumsum(), np.diff(group, prepend=-1) != 0
    return totals - (totals - values)[starts][starts.cumsum() - 1]


def _penalised_cost(formulation: LayoutFormulation) -> Floats:
    """Return the objective, plus penalties larger than any one variable's part in it."""
    upper, scenarios = formulation.program.upper, len(formulation.parts)

    def coefficients(goal: Linear) -> Floats:
        return goal.widened(len(upper)).toarray()[0]

    goals = {name: coefficients(goal) for name, goal in formulation.goals.items()}
    mean = goals["all scenarios"] / scenarios if "all scenarios" in goals else goals["objective"]
    cost = goals["objective"] + _ALL_SCENARIOS * mean
    if "tied cost" in goals and (tied := goals["tied cost"] @ upper):
        cost = cost + goals["tied cost"] * 1e-4 * (mean @ upper or 1) / tied
    parts = mean * upper
    largest, typical = parts.max() or 1.0, np.median(parts[parts > 0]) if parts.any() else 1.0
    unmet = goals.get("all unmet", goals.get("unmet"))
    if unmet is not None and (amounts := (unmet * upper)[unmet * upper > 0]).size:
        penalty = 10 * largest / np.quantile(amounts, 0.1)
        cost = cost + penalty * (unmet + scenarios * goals["unmet"] * ("all unmet" in goals))
    cost = cost + 100 * largest * coefficients(formulation.infeasibility)
    return cost * _SCALE / typical
