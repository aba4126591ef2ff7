"""Builds a program from named blocks of variables and rows."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from emlrp.program.expression import Linear
from emlrp.program.program import Block, Floats, Program

Label = Callable[[int], str] | None


@dataclass
class Builder:
    """Collects named blocks of variables and rows, and builds a `Program` of them."""

    prefix: str = ""
    _variables: dict[str, Block] = field(default_factory=dict)
    _domains: list[Floats] = field(default_factory=list)  # lower bounds, upper bounds, integrality
    _rows: dict[str, tuple[Linear, Floats, Floats, Label]] = field(default_factory=dict)

    def within(self, part: str) -> "Builder":
        """Return a builder of the same program that names its blocks `part.block`."""
        return replace(self, prefix=f"{self.prefix}{part}.")

    def variables(
        self,
        name: str,
        count: int,
        lower: ArrayLike = 0.0,
        upper: ArrayLike = 1.0,
        whole: ArrayLike = True,
        label: Label = None,
    ) -> Linear:
        """Add a block of variables, and return them as a `Linear`.

        Args:
            name: The block's name, which no other block of variables has.
            count: The number of variables.
            lower: The lower bound of all, or of each.
            upper: The upper bound of all, or of each.
            whole: Whether they are integers. By default the variables are 0-1.
            label: Gives a variable's label from its position in the block.

        Raises:
            ValueError: The name is taken.
        """
        if not count:
            return Linear.of([])
        start = self._width()
        self._variables[self._fresh(name, self._variables)] = Block(start, start + count, label)
        self._domains.append(
            np.array([np.broadcast_to(part, count) for part in (lower, upper, whole)], float)
        )
        entries = (np.ones(count), np.arange(start, start + count), np.arange(count + 1))
        return Linear(sparse.csr_array(entries, shape=(count, start + count)), np.zeros(count))

    def between(
        self, name: str, lower: ArrayLike, middle: Linear, upper: ArrayLike, label: Label = None
    ) -> None:
        """Add the rows lower <= middle <= upper, leaving out those that always hold.

        `label` gives a row's label from its position. Raises `ValueError` if the name is taken.
        """
        low, high = np.asarray(lower) - middle.constant, np.asarray(upper) - middle.constant
        empty = (np.diff(middle.matrix.indptr) == 0) & (low <= 0) & (high >= 0)
        kept = np.flatnonzero(~empty & (np.isfinite(low) | np.isfinite(high)))
        if len(kept):
            rows = middle if len(kept) == len(middle) else middle[kept]
            relabel = (lambda row: label(int(kept[row]))) if label else None
            self._rows[self._fresh(name, self._rows)] = (rows, low[kept], high[kept], relabel)

    def at_most(
        self, name: str, left: Linear, right: Linear | ArrayLike, label: Label = None
    ) -> None:
        """Add the rows left <= right. The other arguments are as in `between`."""
        self.between(name, -np.inf, *_sides(left, right), label)

    def at_least(
        self, name: str, left: Linear, right: Linear | ArrayLike, label: Label = None
    ) -> None:
        """Add the rows left >= right. The other arguments are as in `between`."""
        middle, lower = _sides(left, right)
        self.between(name, lower, middle, np.inf, label)

    def equal(
        self, name: str, left: Linear, right: Linear | ArrayLike, label: Label = None
    ) -> None:
        """Add the rows left = right. The other arguments are as in `between`."""
        self.between(name, 0.0, left - right, 0.0, label)

    def build(self, objective: Linear, name: str = "program") -> Program:
        """Return the program that minimises `objective`, a `Linear` with one member."""
        nothing = Linear.of([])
        families = list(self._rows.values()) or [
            (nothing, nothing.constant, nothing.constant, None)
        ]
        expressions, lows, highs, labels = zip(*families)
        matrix = Linear.join(expressions).widened(self._width())
        matrix.eliminate_zeros()
        matrix.sort_indices()
        ends = np.cumsum([0, *map(len, expressions)]).tolist()
        lower, upper, whole = np.hstack(self._domains)
        program = Program(
            cost=np.zeros(len(lower)),
            matrix=matrix,
            row_lower=np.concatenate(lows),
            row_upper=np.concatenate(highs),
            lower=lower,
            upper=upper,
            whole=whole > 0,
            variables=dict(self._variables),
            rows=dict(zip(self._rows, map(Block, ends, ends[1:], labels))),
            name=name,
        )
        return minimising(program, objective)

    def _width(self) -> int:
        return sum(domain.shape[1] for domain in self._domains)

    def _fresh(self, name: str, taken: dict) -> str:
        if self.prefix + name in taken:
            raise ValueError(f"the program already has a block named {self.prefix + name!r}")
        return self.prefix + name


def _sides(left: Linear, right: Linear | ArrayLike) -> tuple[Linear, ArrayLike]:
    return (left - right, 0.0) if isinstance(right, Linear) else (left, right)


def minimising(program: Program, objective: Linear) -> Program:
    """Return the program with another objective."""
    cost = objective.widened(len(program.cost)).toarray()[0]
    return replace(program, cost=cost, offset=float(objective.constant[0]))


def capped(program: Program, name: str, total: Linear, most: float) -> Program:
    """Return the program with added rows: total <= most."""
    rows = program.matrix.shape[0]
    matrix = sparse.vstack([program.matrix, total.widened(len(program.cost))], format="csr")
    matrix.eliminate_zeros()
    matrix.sort_indices()
    return replace(
        program,
        matrix=matrix,
        row_lower=np.append(program.row_lower, np.full(len(total), -np.inf)),
        row_upper=np.append(program.row_upper, most - total.constant),
        rows={**program.rows, name: Block(rows, rows + len(total))},
    )


def costing_at_most(program: Program, most: float) -> Program:
    total = Linear(sparse.csr_array(program.cost[None]), np.array([program.offset]))
    return capped(program, "cutoff", total, most)
