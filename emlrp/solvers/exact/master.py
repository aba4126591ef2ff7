"""The linear program over the routes found so far.

Its columns are `open` for each depot, an artificial one that meets every row at a high price, and
the routes. Costs are divided by `unit`, so that HiGHS's tolerances suit any currency.
"""

import numpy as np

from emlrp.solvers.exact.classic import Classic
from emlrp.solvers.exact.kernels.layout import Array, Routes, Rows
from emlrp.solvers.exact.kernels.rows import coefficients
from emlrp.solvers.exact.tables import Node, join_routes, join_rows, take
from emlrp.solvers.lp import LpStatus, WarmLp
from emlrp.solvers.run import Run

SIZE = 1e4  # the best plan's cost, in units
_DUAL, _PRIMAL = 1, 4


class Unsolved(Exception):
    """The time is up, or HiGHS or the pricing could not finish."""


class Master:
    """The restricted master problem. It keeps the node's `routes` and `rows` equal to its own."""

    values: Array  # by route, after `solve`, as are the reduced costs
    prices: Array
    duals: Array  # by row
    slack: Array

    def __init__(self, case: Classic, node: Node, unit: float, run: Run) -> None:
        self.case, self.node, self.unit, self.run = case, node, unit, run
        self.lp = WarmLp(run, simplex_scale_strategy=0)
        self.highs = self.lp.highs
        self.first = case.depots + 1  # the first route's column
        self.artificial_price = 3 * SIZE
        self.highs.addVars(self.first, np.append(node.must_open, 0), np.append(node.may_open, 1e30))
        self.lp.set_costs(np.append(case.open_cost / unit, self.artificial_price))
        self._send_rows(node.rows, take(node.routes, slice(0)))
        self._send_routes(node.routes)
        self._method = _DUAL

    def add_routes(self, routes: Routes) -> None:
        self._send_routes(routes)
        self.node.routes = join_routes(self.node.routes, routes)
        self._method = _PRIMAL

    def add_rows(self, rows: Rows) -> None:
        self._send_rows(rows, self.node.routes)
        self.node.rows = join_rows(self.node.rows, rows)
        self._method = _DUAL

    def keep_routes(self, kept: Array) -> None:
        self.lp.delete_columns(self.first + np.flatnonzero(~kept))
        self.node.routes = take(self.node.routes, kept)
        self.values, self.prices = self.values[kept], self.prices[kept]

    def keep_rows(self, kept: Array) -> None:
        self.lp.delete_rows(np.flatnonzero(~kept))
        self.node.rows = take(self.node.rows, kept)
        self.duals, self.slack = self.duals[kept], self.slack[kept]

    def raise_artificial_price(self) -> None:
        self.artificial_price *= 30
        self.highs.changeColCost(self.first - 1, self.artificial_price)

    def solve(self) -> bool:
        """Solve the LP. Return False if it is infeasible, and raise `Unsolved` if it fails."""
        status = self._run()
        if status == "infeasible":
            return False
        if status != "optimal":
            raise Unsolved
        solution, rows = self.highs.getSolution(), self.node.rows
        values, duals = np.array(solution.col_value), np.array(solution.row_dual)
        self.objective = self.highs.getObjectiveValue()
        self.opened, self.artificial = values[: self.first - 1], values[self.first - 1]
        self.values, self.prices = values[self.first :], np.array(solution.col_dual)[self.first :]
        self.duals = np.where(np.isfinite(np.where(duals > 0, rows.lower, rows.upper)), duals, 0.0)
        activity = np.array(solution.row_value)
        self.slack = np.minimum(activity - rows.lower, rows.upper - activity)
        return True

    def dual_value(self, duals: Array) -> tuple[float, Array]:
        """Return the Lagrangian bound without the routes' part, and the depots' reduced costs."""
        rows, node = self.node.rows, self.node
        limits = np.where(duals > 0, rows.lower, np.where(duals < 0, rows.upper, 0))
        opening = self.case.open_cost / self.unit - (duals[:, None] * rows.opening).sum(axis=0)
        opened = np.where(opening > 0, node.must_open, node.may_open)
        return float(duals @ limits + opening @ opened), opening

    def trial(self, row: Rows, limits: list[tuple[float, float]]) -> list[float]:
        """Estimate the objective with one more row, under each pair of limits, without pricing."""
        basis, last, objectives = self.highs.getBasis(), len(self.node.rows.kind), []
        self._method = _DUAL
        self.highs.setOptionValue("simplex_iteration_limit", 100)
        for lower, upper in limits:
            self._send_rows(row._replace(lower=np.array([lower]), upper=np.array([upper])))
            self._run()
            objectives.append(self.highs.getObjectiveValue())
            self.lp.delete_rows([last])
            self.highs.setBasis(basis)
        self.highs.setOptionValue("simplex_iteration_limit", 2**31 - 1)
        return objectives

    def support(self) -> tuple[Routes, Array]:
        """Return the routes with a positive value, and those values."""
        used = self.values > 1e-7
        return take(self.node.routes, used), self.values[used]

    def _run(self) -> LpStatus:
        self.highs.setOptionValue("simplex_strategy", self._method)
        if self.run.must_stop() or (
            (status := self.lp.solve()) == "stopped" and self.run.must_stop()
        ):
            raise Unsolved
        return status

    def _send_routes(self, routes: Routes) -> None:
        count, matrix = len(routes.cost), coefficients(routes, self.node.rows, self.case.capacity)
        lower, upper = np.zeros(count), np.full(count, np.inf)
        self.highs.addCols(count, routes.cost / self.unit, lower, upper, *_sparse(matrix))

    def _send_rows(self, rows: Rows, routes: Routes | None = None) -> None:
        on_routes = coefficients(routes or self.node.routes, rows, self.case.capacity).T
        artificial = np.where(rows.depots.any(axis=1), np.maximum(rows.lower, 0), 0)
        matrix = np.column_stack([rows.opening, artificial, on_routes])
        self.highs.addRows(len(matrix), rows.lower, rows.upper, *_sparse(matrix))


def _sparse(matrix: Array) -> tuple[int, Array, Array, Array]:
    filled = np.flatnonzero(matrix != 0)
    starts = np.searchsorted(filled, np.arange(len(matrix)) * matrix.shape[1])
    indices = filled % matrix.shape[1]
    return len(filled), starts.astype(np.int32), indices.astype(np.int32), matrix.ravel()[filled]
