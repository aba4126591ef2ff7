"""Scales a program's variables, rows and objective to the range that solvers' tolerances suit.

Every factor is a power of two, so scaling rounds nothing. Whole variables are never scaled, and
neither is anything that is already in range.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from emlrp.program.program import Floats, Program
from emlrp.tolerances import SUM_ERROR

_USUAL = 1.0, 2.0**10  # for a continuous variable's value, and a row's largest coefficient
_SMALLEST_ENTRY, _LARGEST_ENTRY = 2.0**-10, 2.0**20  # in a row whose coefficients differ widely
_USUAL_COST = 2.0**4, 2.0**16  # for the median cost
LARGEST_COST = 2.0**34
_CANCELLING = 1e3  # an offset of so many median costs is rewritten, as it would hide them
_WIDE = 1e5  # a ratio between two numbers at which the smaller is lost in a default tolerance


@dataclass(frozen=True)
class Scaling:
    """A scaled program, and the way between its solutions and those of the original."""

    program: Program
    units: Floats  # original value = scaled value * unit
    factor: float  # scaled objective = original objective * factor
    slacks: sparse.csr_array  # rows that gained a slack variable, which follows the others
    slack_limits: Floats

    @classmethod
    def of(cls, program: Program, variables: bool = True) -> "Scaling":
        """Scale a program. With `variables` false, only its rows and objective change."""
        rows = np.zeros(0, int)
        original = program
        if variables:
            program, rows = _without_cancellation(program)
        units = variable_units(program) if variables else np.ones(len(program.cost))
        program = with_scaled_rows(in_units(program, units))
        factor = cost_factor(program.cost)
        program = replace(program, cost=program.cost * factor, offset=program.offset * factor)
        return cls(program, units, factor, original.matrix[rows], original.row_upper[rows])

    def scaled(self, values: Floats) -> Floats:
        slack = np.maximum(self.slack_limits - self.slacks @ values, 0)
        return np.append(values, slack) / self.units

    def original(self, values: Floats) -> Floats:
        return (values * self.units)[: self.slacks.shape[1]]


def objective_factor(original: Program, scaled: Program) -> float:
    """Return the factor between the objectives of a program and any scaled version of it."""
    first = Scaling.of(original)
    priced = np.flatnonzero(scaled.cost)
    ratios = scaled.cost[priced] / first.program.cost[priced]
    return first.factor * float(ratios.max(initial=1.0))


def cost_factor(cost: Floats) -> float:
    """Return the factor that brings the median cost into range, as far as the largest allows."""
    sizes = np.abs(cost[cost != 0])
    if not len(sizes):
        return 1.0
    usual = _into_range(np.median(sizes), *_USUAL_COST)
    return float(min(usual, power_of_two(LARGEST_COST / sizes.max())))


def with_scaled_rows(program: Program) -> Program:
    """Return a program with the same variables and solutions, and its rows in range."""
    matrix = program.tidy_matrix()
    largest, smallest = (_by_row(each, matrix, 1.0) for each in (np.maximum, np.minimum))
    factors = np.maximum(_into_range(largest, *_USUAL), power_of_two(_SMALLEST_ENTRY / smallest))
    factors = np.minimum(factors, power_of_two(_LARGEST_ENTRY / largest))
    matrix.data *= np.repeat(factors, np.diff(matrix.indptr))
    lower, upper = program.row_lower * factors, program.row_upper * factors
    return replace(program, matrix=matrix, row_lower=lower, row_upper=upper)


def in_units(program: Program, units: Floats) -> Program:
    """Return the program with each variable counted in multiples of its unit."""
    if (units == 1).all():
        return program
    return replace(
        program,
        cost=program.cost * units,
        matrix=sparse.csr_array(program.matrix @ sparse.diags_array(units)),
        lower=program.lower / units,
        upper=program.upper / units,
    )


def variable_units(program: Program) -> Floats:
    """Return a unit for each variable, in which its likely values are in range.

    A continuous variable's likely value is the geometric mean of those at which it would match the
    largest known term of each of its rows. Its bounds only cap that, as they may be far too wide.
    """
    limit = np.maximum(np.abs(program.lower), np.abs(program.upper))
    likely, known = program.whole.astype(float), program.whole | (limit == 0)
    if known.all():
        return np.ones(len(known))
    entries = abs(program.tidy_matrix()).tocoo()
    sides = np.abs([program.row_lower, program.row_upper])
    sides = np.where(np.isfinite(sides), sides, 0).max(axis=0)
    for _ in range(3):
        term = sides.copy()
        np.maximum.at(term, entries.row, entries.data * likely[entries.col])
        usable = ~known[entries.col] & (term[entries.row] > 0)
        column, ratio = entries.col[usable], term[entries.row[usable]] / entries.data[usable]
        count = np.bincount(column, minlength=len(known))
        found = count > 0
        mean = np.bincount(column, np.log2(ratio), len(known))[found] / count[found]
        likely[found] = np.minimum(np.exp2(mean), limit[found])
        known = known | found
    likely = np.where(known, likely, np.minimum(limit, 1))
    return 1 / _into_range(np.where(likely > 0, likely, 1.0), *_USUAL)


def is_ill_conditioned(program: Program) -> bool:
    """Return whether a row turns on differences as small as a solver's default tolerances.

    That is so if its coefficients differ widely in size. It is also so if its variables are whole,
    and its coefficients are large whole numbers or nearly round ones, such as 8.000001.
    """
    matrix = program.tidy_matrix()
    largest, smallest = (_by_row(each, matrix, 1.0) for each in (np.maximum, np.minimum))

    def rounding_error(step: Floats) -> Floats:
        steps, errors = np.repeat(step, np.diff(matrix.indptr)), matrix.copy()
        errors.data -= (matrix.data / steps).round() * steps
        return _by_row(np.maximum, errors, 0.0) / largest

    error = rounding_error(10.0 ** (np.floor(np.log10(largest)) - 2))
    nearly_round = (error > SUM_ERROR) & (error < 1 / _WIDE)
    large = (largest > _WIDE) & (error > SUM_ERROR) & (rounding_error(np.ones(len(error))) == 0)
    whole = abs(matrix) @ ~program.whole == 0
    return bool(((largest > _WIDE * smallest) | (whole & (nearly_round | large))).any())


def power_of_two(value: ArrayLike) -> Floats:
    """Round down to a power of two."""
    return np.ldexp(0.5, np.frexp(value)[1])


def _into_range(size: Floats, least: float, most: float) -> Floats:
    return power_of_two(np.clip(size, least, most)) / power_of_two(size)


def _by_row(combine: np.ufunc, matrix: sparse.csr_array, empty: float) -> Floats:
    """Combine the absolute values of each row's entries."""
    combined, filled = np.full(matrix.shape[0], empty), np.diff(matrix.indptr) > 0
    combined[filled] = combine.reduceat(np.abs(matrix.data), matrix.indptr[:-1][filled])
    return combined


def _without_cancellation(program: Program) -> tuple[Program, np.ndarray]:
    """Rewrite `price * (limit - total)` in the objective as `price * slack`.

    With a large price, the first form is a difference of huge numbers, in which the other costs
    are lost. Returns an equivalent program, and the inequalities that gained a slack variable.
    """
    cost, offset, matrix = program.cost.copy(), program.offset, program.tidy_matrix()
    if not (cost > 0).any() or offset <= _CANCELLING * np.median(cost[cost > 0]):
        return program, np.zeros(0, int)
    totals = np.isfinite(program.row_upper) & ((matrix < 0).sum(axis=1) == 0)
    prices: dict[int, float] = {}
    for row in np.flatnonzero(totals & (matrix @ (cost < 0) > 0)).tolist():
        span = slice(matrix.indptr[row], matrix.indptr[row + 1])
        columns, weights = matrix.indices[span], matrix.data[span]
        rates = -cost[columns] / weights
        price, equation = rates.max(), program.row_lower[row] == program.row_upper[row]
        priced = np.isclose(rates, price, rtol=SUM_ERROR, atol=0)
        if price > 0 and (priced | (equation & (rates <= 0))).all():
            cost[columns] = np.where(priced, 0, cost[columns] + price * weights)
            offset -= price * program.row_upper[row]
            if not equation:
                prices[row] = price
    if abs(offset) <= SUM_ERROR * program.offset:
        offset = 0.0
    rows = np.array(list(prices), int)
    own, limits = matrix[rows], program.row_upper[rows]
    fractional = own.copy()
    fractional.data = ((own.data % 1 != 0) | ~program.whole[own.indices]).astype(float)
    room = limits - np.maximum(program.row_lower[rows], own @ program.lower)
    slack = sparse.csr_array(
        (np.ones(len(rows)), (rows, np.arange(len(rows)))), shape=(matrix.shape[0], len(rows))
    )
    row_lower = program.row_lower.copy()
    row_lower[rows] = limits
    return replace(
        program,
        cost=np.append(cost, list(prices.values())),
        offset=float(offset),
        matrix=sparse.hstack([matrix, slack], format="csr"),
        row_lower=row_lower,
        lower=np.append(program.lower, np.zeros(len(rows))),
        upper=np.append(program.upper, room),
        whole=np.append(program.whole, (fractional.sum(axis=1) == 0) & (limits % 1 == 0)),
    ), rows
