"""Large neighbourhood search over depots and sizes, guided by Benders cuts.

Each round closes a few neighbouring depots. It then evaluates the replacements for which the cuts
give the least lower bound. Each evaluation is an LP, which adds a cut.

An option is a depot at one of its sizes. A selection is a set of options, at most one a depot.
"""

from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

import highspy
import numpy as np
from scipy import sparse

from emlrp.families.layout.data import LayoutData
from emlrp.families.layout.formulation import LayoutFormulation
from emlrp.instance.parts import Bools, Floats, Ints
from emlrp.program.expression import Linear
from emlrp.solvers.lp import WarmLp
from emlrp.solvers.run import Run
from emlrp.tolerances import ROUNDING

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


_CUTS = 80  # the latest cuts are kept
_BEAM = 6  # partial selections that are extended, at each step
_TRIES = 4  # evaluations in a round that fail to improve, before it ends
_CLOSED = (0.55, 0.35, 0.1)  # the chances of closing one, two and three depots
# While the search stalls, it accepts ever worse selections. After the last level it returns to the
# best one. Each level allows this much more, as a share of the best value.
_THRESHOLD, _LEVELS = 0.003, 10
_PACE = 3  # levels for each stalled round per open depot


class DepotSearch:
    """The search. `best` is the best evaluated selection of depots and sizes."""

    def __init__(self, data: LayoutData, optima: Floats, run: Run) -> None:
        self.instance, self.rng = data.instance, np.random.default_rng(run.seed)
        self.locked = data.surely_open
        self.subproblem = Subproblem(data, optima, run)
        self.options = self.subproblem.options
        self.best: Evaluation | None = None
        self.evaluations = self.rounds = 0
        self._known: dict[Selection, Floats | None] = {}  # each evaluated selection's cut
        self._cuts: deque[Floats] = deque(maxlen=_CUTS)

    def construct(self, run: Run) -> None:
        """From the depots that must be open, add the option of most gain while that improves."""
        options, locked = self.options, np.flatnonzero(self.locked)
        cheapest = {int(options.depot[n]): n for n in np.argsort(-options.open_cost).tolist()}
        current = self._evaluate(frozenset(cheapest[d] for d in locked.tolist()), None)
        while current is not None and not run.must_stop():
            gains = np.where(self._addable(current.selection), current.slopes, np.inf)
            if self.instance.settings.budget < np.inf:
                gains = gains / np.maximum(options.open_cost, 1e-9)
            if gains.min(initial=0) >= 0:
                break
            found = self._evaluate(current.selection | {int(gains.argmin())}, current)
            current = found if found and found.value < current.value else None

    def improve(self, run: Run, patience: int) -> None:
        """Search until `patience` rounds for each open depot bring no better selection."""
        current, improved = self.best, self.rounds
        while current and self.best and not run.must_stop():
            stalled, before = self.rounds - improved, self.best.value
            size = len(current.selection) + 1
            if stalled >= patience * size or self.rounds >= (run.iterations or np.inf):
                break
            level = int(_PACE * stalled / size) % _LEVELS
            current = current if level else self.best
            allowed = before * (1 + _THRESHOLD * level * self.rng.random())
            current = self._round(current, max(current.value, allowed), run)
            self.rounds += 1
            improved = self.rounds if self.best.value < before * (1 - 1e-7) else improved

    def _round(self, current: Evaluation, allowed: float, run: Run) -> Evaluation:
        """Return the best replacement whose value is below `allowed`, or else `current`."""
        closed = self._neighbours(current.selection)
        kept, tries = current.selection - closed, 0
        if (cut := self._known.get(kept)) is not None:
            self._cuts.append(cut)
        elif (found := self._evaluate(kept, current)) and found.value < allowed:
            current, allowed = found, found.value
        while tries < _TRIES + len(closed) - 1 and not run.must_stop():
            cuts = np.array([*self._cuts, np.append(current.slopes, current.constant)])
            candidates = self._completions(kept, len(closed) + 1, cuts)
            bound, selection = min(candidates, key=lambda pair: pair[0], default=(np.inf, kept))
            if bound >= allowed:
                break
            if (found := self._evaluate(selection, current)) and found.value < allowed:
                current, allowed = found, found.value
            else:
                tries += 1
        return current

    def _neighbours(self, selection: Selection) -> Selection:
        """Return a random option of the selection, and up to two that are near it."""
        if not selection:
            return selection
        chosen = self.rng.permutation(sorted(selection))
        depots = self.options.depot[chosen]
        distance = self.instance.distance(0, depots[0], depots) * self.rng.uniform(
            1, 2, len(chosen)
        )
        count = self.rng.choice(len(_CLOSED), p=_CLOSED) + 1
        return frozenset(chosen[np.argsort(distance, kind="stable")[:count]].tolist())

    def _completions(
        self, kept: Selection, most: int, cuts: Floats
    ) -> Iterator[tuple[float, Selection]]:
        """Beam search for new selections of up to `most` more options, each with its bound."""
        slopes, beam = cuts[:, :-1], [kept]
        for _ in range(most):
            levels = np.array([cuts[:, [*each, -1]].sum(axis=1) for each in beam])
            bounds = (levels[:, :, None] + slopes).max(axis=1)
            bounds[~np.array([self._addable(each) for each in beam])] = np.inf
            extended: dict[Selection, float] = {}
            for position in np.argsort(bounds, axis=None)[: 4 * _BEAM].tolist():
                parent, option = divmod(position, slopes.shape[1])
                if bounds[parent, option] < np.inf:
                    extended[beam[parent] | {option}] = bounds[parent, option]
            yield from ((b, s) for s, b in extended.items() if self._is_candidate(s))
            if not (beam := list(extended)[:_BEAM]):
                return

    def _addable(self, selection: Selection) -> Bools:
        """Return the options whose depot is closed and fits within `max_depots` and `budget`."""
        options, settings, chosen = self.options, self.instance.settings, list(selection)
        closed = np.full(len(self.instance.depots), len(chosen) < settings.max_depots)
        closed[options.depot[chosen]] = False
        spent = options.open_cost[chosen].sum() + options.open_cost
        return closed[options.depot] & (spent <= settings.budget * (1 + ROUNDING))

    def _is_candidate(self, selection: Selection) -> bool:
        return selection not in self._known and self._has_locked(selection)

    def _has_locked(self, selection: Selection) -> bool:
        return self.locked[self.options.depot[list(selection)]].sum() == self.locked.sum()

    def _evaluate(self, selection: Selection, start: Evaluation | None) -> Evaluation | None:
        """Record the selection's cut. Return None if it is infeasible."""
        found = self.subproblem.evaluate(selection, start)
        self.evaluations += 1
        self._known[selection] = None
        if found is None:
            return None
        self._known[selection] = cut = np.append(found.slopes, found.constant)
        self._cuts.append(cut)
        if not self._has_locked(selection):
            return None
        if self.best is None or found.value < self.best.value:
            self.best = found
        return found
