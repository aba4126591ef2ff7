"""A sparse mixed 0-1 linear program with named blocks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from emlrp.errors import InputError
from emlrp.tolerances import LP_FEASIBILITY, ROUNDING, WHOLE_TOLERANCE

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Block:
    """A run of neighbouring variables or rows that mean one kind of thing."""

    start: int
    stop: int
    label: Callable[[int], str] | None = None  # names a member, by its position in the block


@dataclass(frozen=True, eq=False, repr=False)
class Program:
    """Minimise cost @ x + offset, within bounds on each variable and on each row of matrix @ x."""

    cost: Floats
    matrix: sparse.csr_array
    row_lower: Floats
    row_upper: Floats
    lower: Floats
    upper: Floats
    whole: NDArray[np.bool_]
    variables: Mapping[str, Block]
    rows: Mapping[str, Block]
    offset: float = 0.0
    name: str = "program"
    maximise: bool = False  # its author maximises, so `cost` and `offset` are held negated
    first_stage: tuple[str, ...] = ()  # the blocks that are decided before a scenario is known
    notes: tuple[str, ...] = ()  # how its file was read, where the format leaves a choice
    decoder: Callable[[Floats], Any] | None = None  # from values to a model's checked result

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"decoder": None}  # it holds the whole model, which workers do not need

    @staticmethod
    def read(path: str | Path) -> "Program":
        """Read an MPS or LP file, which may be gzipped. Raises `InputError` if it is malformed."""
        from emlrp.program.reading import read_program

        return read_program(Path(path))

    def save(self, path: str | Path) -> None:
        """Write an MPS or LP file, as the suffix says. Raises `InputError` for another suffix."""
        from emlrp.program.export import write_program

        write_program(self, Path(path))

    def to_pulp(self) -> Any:
        """Return the program as a `pulp.LpProblem`, with names such as `open(A)`."""
        from emlrp.program import export

        return export.to_pulp(self)

    def to_ortools(self, backend: str = "SCIP") -> Any:
        """Return the program as OR-Tools' `pywraplp.Solver`, with names such as `open(A)`.

        Args:
            backend: A name that `pywraplp.Solver.CreateSolver` takes, such as `CBC` or `CP_SAT`.

        Raises:
            InputError: OR-Tools has no such backend.
        """
        from emlrp.program import export

        return export.to_ortools(self, backend)

    def decode(self, solved: Any) -> Any:
        """Return a solution that was found elsewhere, after checking it.

        Args:
            solved: The object from `to_pulp` or `to_ortools` once it is solved, or an array with
                a value for each variable.

        Returns:
            For the program of `model.program()`, a `Result` with the checked plan. Its status is
            `feasible`, as a library's proof is not verified. For any other, the array of values.

        Raises:
            InputError: There is no solution, or it breaks a row or a rule of the case.
        """
        from emlrp.program import export

        values = self._point(export.values_of(self, solved))
        if broken := self.violations(values, WHOLE_TOLERANCE):
            raise InputError(*(f"not a solution of {self.name}: {line}" for line in broken[:10]))
        values = np.where(self.whole, values.round() + 0.0, values.clip(self.lower, self.upper))
        return self.decoder(values) if self.decoder else values

    @property
    def binary(self) -> NDArray[np.bool_]:
        return self.whole & (self.lower >= 0) & (self.upper <= 1)

    def tidy_matrix(self) -> sparse.csr_array:
        """Return a copy of the matrix with sorted, distinct and nonzero entries."""
        matrix = sparse.csr_array(self.matrix, dtype=float, copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        return matrix

    def only(self, kept: NDArray[np.bool_]) -> "Program":
        """Return the program of the kept variables alone, as if the others were 0."""
        return replace(
            self,
            matrix=self.matrix[:, kept],
            variables={},
            **{name: getattr(self, name)[kept] for name in ("cost", "lower", "upper", "whole")},
        )

    def variable_names(self) -> list[str]:
        """Return each variable's name, such as `open[A]`."""
        return _names(self.variables, len(self.cost), "x")

    def row_names(self) -> list[str]:
        """Return each row's name: its block and its label."""
        return _names(self.rows, len(self.row_lower), "row")

    def value(self, x: ArrayLike) -> float:
        """Return the minimised objective at `x`, which is the figure that solvers report."""
        return float(self.cost @ self._point(x) + self.offset)

    def as_written(self, value: float) -> float:
        """Return a minimised value or bound, negated if the program maximises."""
        return 0.0 - value if self.maximise else value

    def violations(self, x: ArrayLike, tolerance: float = LP_FEASIBILITY) -> list[str]:
        """Return a sentence for each bound, row or integrality that `x` violates."""
        point = self._point(x)
        slack = tolerance * np.maximum(1.0, np.abs(point))
        found = _outside(point, self.lower, self.upper, slack, self.variable_names)
        broken = np.flatnonzero(self.whole & (np.abs(point - np.round(point)) > tolerance))
        names = self.variable_names() if len(broken) else []
        found += [f"{names[j]} is {point[j]:.10g}, not a whole number" for j in broken]
        totals, entries = self.matrix @ point, abs(self.matrix)
        unit = np.minimum(entries @ np.ones(len(point)), 1)  # small coefficients get a small slack
        slack = tolerance * np.maximum(unit, np.abs(totals)) + ROUNDING * (entries @ np.abs(point))
        return found + _outside(totals, self.row_lower, self.row_upper, slack, self.row_names)

    def summary(self) -> str:
        """Return the program's size, block by block, as text."""
        lines = [repr(self).strip("<>")]
        for title, blocks in (("variables", self.variables), ("rows", self.rows)):
            lines += [
                f"  {block.stop - block.start:>9,} {title:<9} {name}".rstrip()
                for name, block in blocks.items()
            ]
        return "\n".join(lines)

    def __repr__(self) -> str:
        binary, whole = int(self.binary.sum()), int(self.whole.sum())
        return (
            f"<Program {self.name}: {'maximise' if self.maximise else 'minimise'} over "
            f"{binary:,} 0-1, {whole - binary:,} other whole and {len(self.cost) - whole:,} "
            f"continuous variables; {len(self.row_lower):,} rows, {self.matrix.nnz:,} nonzeros>"
        )

    def _point(self, x: ArrayLike) -> Floats:
        point = np.asarray(x, dtype=float)
        if point.shape != self.cost.shape:
            raise InputError(f"{self.name} has {len(self.cost)} variables, not {point.size}")
        return point


def _names(blocks: Mapping[str, Block], count: int, stem: str) -> list[str]:
    """Return `block[label]` for each member, or the label alone in the block named ""."""
    names = [f"{stem}[{position}]" for position in range(count)]
    for name, block in blocks.items():
        labels = map(block.label or str, range(block.stop - block.start))
        names[block.start : block.stop] = [f"{name}[{text}]" if name else text for text in labels]
    return names


def _outside(
    values: Floats, lower: Floats, upper: Floats, slack: Floats, name: Callable[[], list[str]]
) -> list[str]:
    finite = np.isfinite(values)
    slack = np.where(np.isfinite(slack), slack, 0.0)
    broken = np.flatnonzero(~finite | (values < lower - slack) | (values > upper + slack))
    names = name() if len(broken) else []
    return [
        f"{names[k]} is {values[k]:.10g}, outside {lower[k]:.10g} to {upper[k]:.10g}"
        for k in broken
    ]
